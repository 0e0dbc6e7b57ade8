"""Reads a user's DOLFINx function at the points of a rod."""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
from dolfinx import geometry

from rodfem.algebra import Array
from rodfem.errors import InputError

MARGIN = 1e-4  # of the mesh's size; differences for the Jacobian may step just outside


class Probe:
    """Collective over the function's mesh, whose ranks need not be those that have the points.

    Attributes:
        values: The degrees of freedom that it reads: the user's own, or a copy of them.
    """

    def __init__(self, function: Any) -> None:
        self._mesh = mesh = function.function_space.mesh
        if mesh.topology.dim != 3:
            raise InputError(f"rf.field needs a function on a mesh of three dimensions, not {mesh.topology.dim}")
        corners = mesh.geometry.x
        padding = MARGIN * max(mesh.comm.allgather(np.ptp(corners, axis=0).max() if len(corners) else 0))
        self._tree, self._size = geometry.bb_tree(mesh, 3, padding=padding), int(np.prod(function.ufl_shape))
        self._function, self.values = function, function.x.array
        # All copies of the values take turns in one function, since each function holds MPI communicators.
        self._spare, self._in_spare = function.copy(), [None]

    def with_values(self, values: Array) -> Probe:
        probe = copy(self)
        probe._function, probe.values = self._spare, values
        return probe

    def __call__(self, points: Array) -> Array:
        function, comm, size = self._function, self._mesh.comm, self._size
        if function is self._spare and self._in_spare[0] is not self.values:
            function.x.array[:] = self._in_spare[0] = self.values
        asked = comm.allgather(points.T)
        everywhere = np.ascontiguousarray(np.vstack(asked))
        candidates = geometry.compute_collisions_points(self._tree, everywhere)
        inside = geometry.compute_colliding_cells(self._mesh, candidates, everywhere)
        totals = np.zeros((len(everywhere), size + 1))
        for cells, weight in ((candidates, 1e-30), (inside, 1.0)):  # a cell nearby counts only where none holds it
            found = np.flatnonzero(np.diff(cells.offsets))
            values = function.eval(everywhere[found], cells.array[cells.offsets[found]]).reshape(len(found), size)
            totals[found] = weight * np.column_stack([values, np.ones(len(found))])
        totals = comm.allreduce(totals)
        if not totals[:, -1].all():
            outside = everywhere[totals[:, -1].argmin()].round(6).tolist()
            raise InputError(f"the rod is at {outside}, outside the mesh of the field: make that mesh larger")
        first = sum(map(len, asked[: comm.rank]))
        return (totals[:, :-1] / totals[:, -1:])[first : first + points.shape[1]].T
