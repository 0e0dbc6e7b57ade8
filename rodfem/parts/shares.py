"""The shares that loads have in the resultants, because they work on the strains."""

from collections.abc import Callable, Sequence

import numpy as np

from rodfem.algebra import Array, unrotate
from rodfem.fem.assembly import KernelTerm
from rodfem.fem.space import Space
from rodfem.parts.sites import BoundTerm, Site, Sites
from rodfem.polynomials import at_sample_points, gauss_rule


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

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self.terms: list[BoundTerm] = []

    def at(self, q: Array, states: Sequence[Array]) -> Array:
        """Their sum, as `stress_in_rows` gives it."""
        if not self.terms:
            return np.zeros((2, 3, 1, 1))
        sites = self._sites
        stresses = [KernelTerm(t.compiled.stress, t.block, t.data) for t in self.terms if t.compiled.stress]
        rows = sites.assembly_of(stresses).vector(states)
        return stress_in_rows(sites.space, rows, np.diff(sites.present_vertices()), q)

    def at_end(self, end: Site, frames: Callable[[Array], Array], x: Array, slopes: bool) -> dict[str, Array]:
        """The shares at an end, as data for a term there. Its Jacobian lacks how they change, which matters only as
        much as the square of the speed over that of axial waves."""
        if not end.block.size:
            return {}
        cell, point = (0, 0) if end.data["side"] < 0 else (-1, 1)
        return {"share of loads": self.at(frames(x), [x])[:, :, cell, point].reshape(6, 1, 1)}
