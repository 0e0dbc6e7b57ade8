"""The shares that loads have in the resultants, because they work on the strains."""

from collections.abc import Callable, Sequence

import numpy as np

from rodfem.algebra import Array, unrotate
from rodfem.fem.profile import at_sample_points
from rodfem.fem.space import Space
from rodfem.fem.terms import Term
from rodfem.forms.fields import gauss_rule


def stress_in_rows(space: Space, rows: Array, lengths: Array, q: Array) -> Array:
    """A force and a moment in director components, at the ends and the Gauss points of the cells.

    Args:
        rows: A residual whose rows of `n` and `M` hold them, times the weights of the Gauss points.
        lengths: The present ones of the cells.
        q: The frames at those points.
    """
    weights = np.outer(lengths, gauss_rule(space.degree)[1])
    force, moment = (at_sample_points(space.get(rows, name) / weights, nodal=False) for name in ("n", "M"))
    return np.array([unrotate(q, force), moment])


class Shares:
    """Not collective.

    Attributes:
        terms: Those of the loads that have a share.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.terms: list[Term] = []

    def at(self, q: Array, lengths: Array, states: Sequence[Array]) -> Array:
        """Their sum, as `stress_in_rows` gives it."""
        if not self.terms:
            return np.zeros((2, 3, 1, 1))
        ids = self.space.groups[0][0]
        blocks, rows = np.zeros(ids.shape), np.zeros(self.space.size)
        for term in self.terms:
            term.stress().add(blocks, states, {"weight": 1.0}, None)
        rows[ids] = blocks
        return stress_in_rows(self.space, rows, lengths, q)


class ShareAtEnd:
    """Reads the shares for a term at an end. The Jacobian lacks how they change, which matters only as much as the
    square of the speed over that of axial waves.

    Args:
        side: -1 at the start and 1 at the end.
        mine: Whether this rank has that end.
        vertices: Gives the present arclengths of this rank's.
    """

    def __init__(self, shares: Shares, side: int, mine: bool, vertices: Callable[[], Array]) -> None:
        self._shares, self._mine, self._vertices = shares, mine, vertices
        self._cell, self._point = (0, 0) if side < 0 else (-1, 1)

    def read(self, x: Array, slopes: bool) -> dict[str, Array]:
        if not self._mine:
            return {}
        space = self._shares.space
        shares = self._shares.at(at_sample_points(space.frames(x)), np.diff(self._vertices()), [x])
        return {"share of loads": shares[:, :, self._cell, self._point].reshape(6, 1, 1)}
