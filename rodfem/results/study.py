"""The outcome of a convergence study."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fixed import Fixed
from rodfem.io import files, plot
from rodfem.model.problem import default_comm

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = {".txt": "text", ".csv": "csv", ".tex": "latex"}
ROUNDING = 2e-14  # of the limit; a smaller error is put down to rounding
STALLED_ERROR = 1e-9  # of the limit; so is an error below this
STALLED_RATIO = 0.7  # that is still more than this part of the error before


class Study(Fixed):
    """Attributes:
    settings, results: What `run` was given, and what it returned.
    errors: The largest absolute difference of each result from the `limit`, exact or extrapolated.
    orders: One for each refinement: the slope of log error over log size. For degrees, the digits gained by each.
    rounded: For each result, whether rounding has taken over.
    """

    def __init__(
        self, name: str, settings: list[Any], sizes: Array, results: list[Any], errors: Array, limit: Array, size: float
    ) -> None:
        self.name = name
        self.settings = settings
        self.results = results
        self.errors = errors
        self.limit = limit

        with np.errstate(all="ignore"):
            steps = np.log(10) * np.diff(settings) if name == "degree" else -np.diff(np.log(sizes))
            self.orders = -np.diff(np.log(errors)) / steps

        stalled = (errors[1:] < STALLED_ERROR * size) & (errors[1:] > STALLED_RATIO * errors[:-1])
        rounded = (errors < ROUNDING * size) | np.append(False, stalled)
        self.rounded = np.maximum.accumulate(rounded)  # once it has taken over, it stays

    def table(self, style: str = "text") -> str:
        """As `"text"`, `"csv"` or `"latex"`."""
        if style not in FORMATS.values():
            raise InputError(f"style must be one of {', '.join(FORMATS.values())}, not {style!r}")

        rows = self._rows()
        if style == "latex":
            lines = [" & ".join(row) + r" \\" for row in rows]
            return "\n".join([r"\begin{tabular}{rrrl}", lines[0], r"\hline", *lines[1:], r"\end{tabular}", ""])
        if style == "csv":
            lines = [",".join(row) for row in rows]
        else:
            lines = ["{:>8} {:>10} {:>6} {}".format(*row).rstrip() for row in rows]
        return "\n".join(lines) + "\n"

    def _rows(self) -> list[tuple[str, str, str, str]]:
        rows = [(self.name, "error", "digits" if self.name == "degree" else "order", "note")]
        orders = [np.nan, *self.orders]
        for setting, error, order, rounded in zip(self.settings, self.errors, orders, self.rounded, strict=True):
            shown_order = f"{order:.2f}" if np.isfinite(order) else ""
            note = "rounding" if rounded else ""
            rows.append((f"{setting:g}", f"{error:.3e}", shown_order, note))
        return rows

    def plot(self, ax: Axes | None = None, label: str | None = None) -> Figure:
        """The errors on logarithmic axes, hollow where rounding has taken over. Returns the Matplotlib figure."""
        ax = ax or plot.new_axes()
        errors = np.where(self.errors > 0, self.errors, np.nan)
        (line,) = ax.plot(self.settings, errors, "o-", label=label)
        rounded = np.array(self.settings)[self.rounded]
        ax.plot(rounded, errors[self.rounded], "o", color=line.get_color(), markerfacecolor="white")

        ax.set(xscale="linear" if self.name == "degree" else "log", yscale="log", xlabel=self.name, ylabel="error")
        ax.set_xticks(self.settings, [f"{setting:g}" for setting in self.settings])
        ax.set_xticks([], minor=True)
        if label:
            ax.legend(frameon=False)
        return ax.figure

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table (`.txt`, `.csv`, `.tex`) or the plot (`.png`, `.pdf`, `.svg`) from rank 0. Collective."""
        comm = default_comm.get()
        target = files.checked_target(comm, path, [*FORMATS, ".png", ".pdf", ".svg"])
        if style := FORMATS.get(target.suffix.lower()):
            files.write(comm, target, lambda partial: partial.write_text(self.table(style)))
        else:
            files.write(comm, target, lambda partial: self.plot(plot.new_axes(managed=False)).savefig(partial, dpi=150))

    def __str__(self) -> str:
        return self.table()
