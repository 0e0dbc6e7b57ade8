"""A solved rod."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from rodfem.adaptive.verdict import is_stable
from rodfem.algebra import Array
from rodfem.io import export, plot
from rodfem.queries.places import Places
from rodfem.queries.state import RodState

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class State(RodState):
    """A solved rod. Later solves and changes of parameters leave it as it is.

    Queries take an unstretched arclength, an array of them, `"start"` or `"end"`. They are collective,
    and give every rank the whole answer, with the components last. Where a field jumps, at a support or
    a point load, it is taken just after the place, or just before it with `side=-1`.

    Attributes:
        length: The unstretched length.
        speed, acceleration: `v` and `v_t`, at the start of the rod.
        time: Zero for a steady state.
        statistics: How it was found.
    """

    @cached_property
    def stable(self) -> bool:
        """The verdict of `modes` on a steady state, worked out when it is first asked for. Collective."""
        self.solution.check_lasts("stable")
        return is_stable(self.solution)

    def table(self, s: Places | None = None) -> dict[str, Array]:
        """All results as named columns, at `s` or at a few points in each cell."""
        return export.table(self, s)

    def plot(self, color: str = "tension", ax: Axes | None = None) -> Figure:
        """Draw the rod, coloured by a column of `table`. Returns the Matplotlib figure on every rank."""
        return plot.draw(self, self.table(export.rows_to_plot(self)), color, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the solid rod for ParaView (`.vtu`), a checkpoint (`.npz`), the table (`.csv`) or
        the plot (`.png`, `.pdf`, `.svg`)."""
        export.save(self, path)
