"""The outcome of a convergence study."""

import os
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fixed import Fixed
from rodfem.io import files, plot
from rodfem.model.problem import default_comm

FORMATS = {".txt": "text", ".csv": "csv", ".tex": "latex"}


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
        self.name, self.settings, self.results, self.errors, self.limit = name, settings, results, errors, limit
        with np.errstate(all="ignore"):
            steps = np.log(10) * np.diff(settings) if name == "degree" else -np.diff(np.log(sizes))
            self.orders = -np.diff(np.log(errors)) / steps
        stalled = np.append(False, (errors[1:] < 1e-9 * size) & (errors[1:] > 0.7 * errors[:-1]))
        self.rounded = np.maximum.accumulate((errors < 2e-14 * size) | stalled)

    def table(self, style: str = "text") -> str:
        """As `"text"`, `"csv"` or `"latex"`."""
        if style not in FORMATS.values():
            raise InputError(f"style must be one of {', '.join(FORMATS.values())}, not {style!r}")
        rows = [(self.name, "error", "digits" if self.name == "degree" else "order", "note")]
        for setting, error, order, rounded in zip(
            self.settings, self.errors, [np.nan, *self.orders], self.rounded, strict=True
        ):
            rows.append(
                (
                    f"{setting:g}",
                    f"{error:.3e}",
                    f"{order:.2f}" if np.isfinite(order) else "",
                    "rounding" * int(rounded),
                )
            )
        if style == "latex":
            lines = [" & ".join(row) + r" \\" for row in rows]
            return "\n".join([r"\begin{tabular}{rrrl}", lines[0], r"\hline", *lines[1:], r"\end{tabular}", ""])
        return "".join(
            (",".join(row) if style == "csv" else "{:>8} {:>10} {:>6} {}".format(*row).rstrip()) + "\n" for row in rows
        )

    def plot(self, ax: Any = None, label: str | None = None) -> Any:
        """The errors on logarithmic axes, hollow where rounding has taken over. Returns the Matplotlib figure."""
        ax, errors = ax or plot.new_axes(), np.where(self.errors > 0, self.errors, np.nan)
        (line,) = ax.plot(self.settings, errors, "o-", label=label)
        ax.plot(
            np.array(self.settings)[self.rounded],
            errors[self.rounded],
            "o",
            color=line.get_color(),
            markerfacecolor="white",
        )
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
