"""A compiled loop over the nodes of a line."""

import numpy as np

from rodfem.algebra import Array
from rodfem.jit import compiled_loop


@compiled_loop()
def largest_motions(changes: Array, positions: Array, tangents: Array, frames: Array) -> tuple[float, float, float]:
    """Over the rows of `changes`: the largest displacement, that across the tangents, and the change of a quaternion.

    What is not a number counts as infinite.
    """
    moved = across = turned = check = 0.0
    for change in changes:
        for node in range(len(positions)):
            along = 0.0
            for i in range(positions.shape[1]):
                along += change[positions[node, i]] * tangents[node, i]
            check += along
            for i in range(positions.shape[1]):
                moved = max(moved, abs(change[positions[node, i]]))
                across = max(across, abs(change[positions[node, i]] - along * tangents[node, i]))
        for unknown in frames:
            turned = max(turned, abs(change[unknown]))
    return (moved, across, turned) if np.isfinite(check) else (np.inf, np.inf, np.inf)
