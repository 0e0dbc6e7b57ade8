"""Tells when the loads wind a rod up further than its mesh can follow."""

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.mesh import Mesh
from rodfem.fem.space import Space
from rodfem.polynomials import lobatto_rule

MOST_TURN = 0.8  # in radians from one node to the next, on average over a cell
MOST_PARTS = 8  # that a cell is split into at once, since the rod may not go on winding at its present rate
SPLIT_MARGIN = 1.5  # over the parts that the winding expected under the full loads would need


class Outgrown(Exception):
    """The solve must start again, on this finer mesh."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh


def check_winding(space: Space, x: Array, fraction: float) -> float:
    """The angle by which the rod has wound, at this fraction of its loads. Collective.

    Raises:
        Outgrown: If the mesh is not the user's, and is too coarse for that.
    """
    steps = np.diff(x[space.index["P"]][:, :, np.argsort(lobatto_rule(space.degree)[0])], axis=2)
    turns = 2 * np.sqrt((steps * steps).sum(axis=0)).sum(axis=1)
    total = space.distribution.sum(turns.sum())
    most = MOST_TURN * space.degree

    # Less than a whole turn is a corner or a boundary layer, which the mesh adapts to afterwards.
    if space.rod.cells is None and total > 2 * np.pi and space.distribution.max(turns.max(initial=0)) > most:
        expected = np.concatenate(space.mesh.comm.allgather(turns)) / fraction
        parts = np.ceil(SPLIT_MARGIN * expected / most).clip(1, MOST_PARTS).astype(int)
        raise Outgrown(space.mesh.split(parts))
    return float(total)
