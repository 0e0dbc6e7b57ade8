"""The unknowns of a line by name, and where each stands in a run of them."""

from functools import cache
from typing import NamedTuple

import numpy as np

AT_NODES = ("r", "P", "multiplier")
AT_GAUSS_POINTS = ("n", "M")
AT_VERTICES = ("n_upwind", "M_upwind")  # only if it is viscous: what the material brings from the cell before
AT_STATION = ("point_force", "point_moment")
AT_SUPPORT = ("reaction_force", "reaction_moment")
OF_A_STATION = ("r", "P", *AT_STATION)
OF_A_SUPPORT = (*OF_A_STATION, *AT_SUPPORT)

# The number of components of each, in space and in a plane.
SIZES = {
    "r": (3, 2),
    "P": (4, 2),
    "multiplier": (1, 1),
    "n": (3, 2),
    "M": (3, 1),
    "n_upwind": (3, 2),
    "M_upwind": (3, 1),
    "point_force": (3, 2),
    "point_moment": (3, 1),
    "reaction_force": (3, 2),
    "reaction_moment": (3, 1),
}
OF_FRAMES = ("P", "multiplier", "M", "M_upwind", "point_moment", "reaction_moment")


class Layout(NamedTuple):
    """Attributes:
    framed: Whether the line has frames. If not, the unknowns that go with them have no components.
    scalars: The name and the count of each set of unknowns that are the same all along.
    """

    planar: bool
    framed: bool = True
    viscous: bool = False
    scalars: tuple[tuple[str, int], ...] = ()

    @property
    def at_points(self) -> "Layout":
        """Without what only cells have."""
        return Layout(self.planar, self.framed)

    @property
    def scalar_count(self) -> int:
        return sum(count for _, count in self.scalars)

    def size(self, name: str) -> int:
        if name in OF_FRAMES and not self.framed:
            return 0
        in_space, in_plane = SIZES[name]
        return in_plane if self.planar else in_space

    def slots(self, names: tuple[str, ...]) -> dict[str, range]:
        return _slots(self, names)

    def count(self, names: tuple[str, ...]) -> int:
        return self.slots(names)[names[-1]].stop

    def scalar_slots(self, first: int) -> dict[str, range]:
        """Of all together, and of each set."""
        slots = {"scalars": range(first, first + self.scalar_count)}
        for name, count in self.scalars:
            slots[name] = range(first, first + count)
            first += count
        return slots

    def cell_size(self, degree: int) -> int:
        upwind = 2 * self.count(AT_VERTICES) if self.viscous else 0
        return (degree + 1) * self.count(AT_NODES) + degree * self.count(AT_GAUSS_POINTS) + upwind + self.scalar_count


@cache
def _slots(layout: Layout, names: tuple[str, ...]) -> dict[str, range]:
    ends = np.cumsum([0] + [layout.size(name) for name in names]).tolist()
    return {name: range(ends[i], ends[i + 1]) for i, name in enumerate(names)}
