"""Fits the mesh of a steady state to its fields, whose features move along the rod as its shape changes."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.functions.survey import survey_fields
from rodfem.fem.mesh import BESIDE_BREAK, Mesh, merge, nearest
from rodfem.model.problem import Problem

NEAR_VERTEX = 0.01  # of the tolerance: how far a break may be from its vertex, over the length


class FieldMesh:
    """All methods are collective.

    Args:
        positions: Gives those of a first shape at an array of arclengths.
    """

    def __init__(self, problem: Problem, tol: float, positions: Callable[[Array], Array]) -> None:
        self._problem = problem
        self._tol = tol
        self._length = problem.rod.length
        self._added = np.zeros(0)  # the vertices that are there for breaks
        self.look_along(positions)

    def look_along(self, positions: Callable[[Array], Array]) -> None:
        self._survey = survey_fields(self._problem, self._length, positions)

    def fitted(self, mesh: Mesh) -> Mesh:
        """A mesh that suits the latest shape: the given one if it does, else one with vertices at the breaks."""
        breaks = self._survey.breaks
        astray = np.abs(nearest(mesh.vertices, breaks) - breaks).max(initial=0) / self._length
        if astray > max(NEAR_VERTEX * self._tol, BESIDE_BREAK):
            own = np.setdiff1d(mesh.vertices, self._added)
            mesh = Mesh(merge(own, breaks, self._length), mesh.comm, mesh.degree)
            self._added = np.setdiff1d(mesh.vertices, own)
        if self._problem.rod.cells is None:
            return self._survey.resolving(mesh, self._tol)
        return mesh
