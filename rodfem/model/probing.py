"""Reads a user's DOLFINx function at the points of a rod."""

from collections.abc import Callable
from typing import Any

import numpy as np
from dolfinx import geometry

from rodfem.algebra import Array
from rodfem.errors import InputError

MARGIN = 1e-4  # of the mesh's size; differences for the Jacobian may step just outside


def probing(function: Any) -> Callable[[Array], Array]:
    """Collective over the function's mesh, whose ranks need not be those that have the points."""
    mesh = function.function_space.mesh
    if mesh.topology.dim != 3:
        raise InputError(f"rf.field needs a function on a mesh of three dimensions, not {mesh.topology.dim}")
    comm, corners = mesh.comm, mesh.geometry.x
    padding = MARGIN * max(comm.allgather(np.ptp(corners, axis=0).max() if len(corners) else 0))
    tree, size = geometry.bb_tree(mesh, 3, padding=padding), int(np.prod(function.ufl_shape))

    def probe(points: Array) -> Array:
        asked = comm.allgather(points.T)
        everywhere = np.ascontiguousarray(np.vstack(asked))
        candidates = geometry.compute_collisions_points(tree, everywhere)
        inside = geometry.compute_colliding_cells(mesh, candidates, everywhere)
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

    return probe
