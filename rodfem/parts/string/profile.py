"""The recovered fields of a string. Its frames are the drawn ones, turned by the least angle onto its tangent."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rodfem.algebra import Array, cross, dot, product, unrotate
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile, error_rules
from rodfem.forms.string import TINY, unit
from rodfem.model.rod import Rod

TURNING = {"U": "slope'", "W": "r_t'", "Omega": "V'"}  # each rate of the frames, and that of the slope behind it
OPPOSED = 1e-12  # one plus the cosine, where the tangent is so nearly reversed that no least turn is determined
AT_A_FOLD = 4  # what is left there does not vanish at the ends of the cell, but is passed on


class StringProfile(Profile):
    """Args:
    only_pulls: Whether no load has a share in its force, which then cannot push.
    """

    def __init__(self, rod: Rod, mesh: Mesh, origin: Array, fields: dict[str, Array], only_pulls: bool) -> None:
        super().__init__(rod, mesh, origin, fields)
        self._only_pulls = only_pulls

    def in_cells(self, s: Array, cells: Array, names: Sequence[str]) -> list[Array]:
        return [self._field(s, cells, name) for name in names]

    def _stored(self, s: Array, cells: Array, name: str) -> Array:
        return super().in_cells(s, cells, [name])[0]

    def _field(self, s: Array, cells: Array, name: str) -> Array:
        if name == "U'":  # it counts only with rotary inertia
            return np.zeros((3, len(s)))
        if name in TURNING:
            slope, change = self._stored(s, cells, "slope"), self._stored(s, cells, TURNING[name])
            return unrotate(self.frames(s, cells), cross(slope, change) / (dot(slope, slope) + TINY))
        field = self._stored(s, cells, name)
        if name == "n" and self._only_pulls:  # a polynomial overshoots where the tension ends
            return field * (dot(field, self._stored(s, cells, "slope")) > 0)
        return field

    def frames(self, s: Array, cells: Array) -> Array:
        drawn = self.rod.frames(self.as_drawn(s, cells))
        x, y, z = unrotate(drawn, unit(self._stored(s, cells, "slope")))
        turn = np.array([1 + z, -y, x, 0 * z])
        turn[:, 1 + z < OPPOSED] = np.array([[0], [1], [0], [0]])
        return product(drawn, unit(turn))

    @cached_property
    def cell_errors(self) -> Array:
        sizes, (slopes, _, bump) = np.diff(self.mesh.local)[:, None], error_rules(self.mesh.degree)
        mismatch = self.fields["r"] @ slopes - sizes * self.fields["slope"][:, :, :2]
        positions = bump * np.sqrt(dot(mismatch, mismatch)).max(axis=1) / self.mesh.vertices[-1]
        ends = self.fields["slope"][:, :, :2]
        positions[dot(ends[:, :, 0], ends[:, :, 1]) < 0] *= AT_A_FOLD
        return np.array([positions, np.zeros_like(positions)])
