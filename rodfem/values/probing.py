"""Reads a user's DOLFINx function at the points of a rod."""

from __future__ import annotations

from copy import copy

import numpy as np
from dolfinx import fem, geometry

from rodfem.algebra import Array
from rodfem.errors import InputError

MESH_MARGIN = 1e-4  # of the mesh's size; differences for the Jacobian may step just outside
NEARBY_WEIGHT = 1e-30  # so small that a cell nearby counts only where none holds the point


class Probe:
    """Collective over the function's mesh, whose ranks need not be those that have the points.

    Attributes:
        values: The degrees of freedom that it reads: the user's own, or a copy of them.
    """

    def __init__(self, function: fem.Function) -> None:
        self._mesh = mesh = function.function_space.mesh
        if mesh.topology.dim != 3:
            raise InputError(f"rf.field needs a function on a mesh of three dimensions, not {mesh.topology.dim}")

        corners = mesh.geometry.x
        extent = np.ptp(corners, axis=0).max() if len(corners) else 0
        padding = MESH_MARGIN * max(mesh.comm.allgather(extent))
        self._tree = geometry.bb_tree(mesh, 3, padding=padding)
        self._size = int(np.prod(function.ufl_shape))
        self._function = function
        self.values = function.x.array

        # All copies of the values take turns in one function, since each function holds MPI communicators.
        self._spare = function.copy()
        self._in_spare = [None]  # whose turn it is; a list, so that the copies share it

    def with_values(self, values: Array) -> Probe:
        probe = copy(self)
        probe._function = self._spare
        probe.values = values
        return probe

    def __call__(self, points: Array) -> Array:
        if self._function is self._spare and self._in_spare[0] is not self.values:
            self._spare.x.array[:] = self.values
            self._in_spare[0] = self.values

        comm = self._mesh.comm
        asked = comm.allgather(points.T)
        everywhere = np.ascontiguousarray(np.vstack(asked))
        totals = comm.allreduce(self._weighted_values(everywhere))
        sums, weights = totals[:, :-1], totals[:, -1:]
        if not weights.all():
            outside = everywhere[weights.argmin()].round(6).tolist()
            raise InputError(f"the rod is at {outside}, outside the mesh of the field: make that mesh larger")

        first = sum(map(len, asked[: comm.rank]))
        return (sums / weights)[first : first + points.shape[1]].T

    def _weighted_values(self, everywhere: Array) -> Array:
        """For each point, the value in this rank's cells times a weight, and then that weight. Zero if it has none."""
        function = self._function
        size = self._size
        candidates = geometry.compute_collisions_points(self._tree, everywhere)
        inside = geometry.compute_colliding_cells(self._mesh, candidates, everywhere)

        totals = np.zeros((len(everywhere), size + 1))
        for cells, weight in ((candidates, NEARBY_WEIGHT), (inside, 1.0)):
            found = np.flatnonzero(np.diff(cells.offsets))
            values = function.eval(everywhere[found], cells.array[cells.offsets[found]]).reshape(len(found), size)
            totals[found] = weight * np.column_stack([values, np.ones(len(found))])
        return totals
