"""The resultants at an end where the section runs out to nothing, as that of a whisker or a fishing rod does."""

from collections.abc import Iterator

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.mesh import Mesh
from rodfem.polynomials import at_sample_points

VANISHED = 1e3  # the compliance at such an end, over that at the nearest Gauss point
UNLOADED = 1e-6  # of the largest resultant in the cell; less is what the equations leave of a zero


def tips(mesh: Mesh, compliance: Array) -> Iterator[tuple[int, int, Array]]:
    """For each such end on this rank: its cell, its end of that cell, and the components whose stiffness vanishes."""
    if compliance.shape[2] == 1 or not compliance.size:
        return

    ends = []  # the cell, and the sample points at its end and at the Gauss point nearest to that
    if mesh.first == 0:
        ends.append((0, 0, 2))
    if mesh.last == mesh.cells:
        ends.append((-1, 1, -1))

    for cell, end, nearest in ends:
        vanished = compliance[:, cell, end] > VANISHED * compliance[:, cell, nearest]
        if vanished.any():
            yield cell, end, vanished


def settle_tips(mesh: Mesh, resultant: Array, compliance: Array) -> None:
    """At an unloaded tip, set the resultant so that the strain continues that inside the cell. In place.

    The resultant there is zero only up to its error, and that error over a vanishing stiffness would be a huge strain.
    """
    for cell, end, vanished in tips(mesh, compliance):
        values, compliances = resultant[:, cell], compliance[:, cell]
        unloaded = np.abs(values[:, end]) <= UNLOADED * np.abs(values).max()
        strains = at_sample_points((compliances * values)[:, None, 2:], nodal=False)[:, 0, end]
        replaced = vanished & unloaded
        values[replaced, end] = strains[replaced] / compliances[replaced, end]
