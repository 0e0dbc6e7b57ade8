"""The resultants at an end where the section runs out to nothing, as that of a whisker or a fishing rod does."""

from collections.abc import Iterator

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.mesh import Mesh
from rodfem.polynomials import at_sample_points

VANISHED = 1e3  # the compliance at such an end, over that at the nearest Gauss point
UNLOADED = 1e-6  # of the largest resultant in the cell; less is what the equations leave of a zero


def tips(mesh: Mesh, compliance: Array) -> Iterator[tuple[int, int, Array]]:
    """For each that this rank has: its cell, its end of that cell, and for which components the stiffness vanishes."""
    if compliance.shape[2] == 1 or not compliance.size:
        return
    # With the Gauss point that is nearest to each.
    ends = [(0, 0, 2)] * (mesh.first == 0) + [(-1, 1, -1)] * (mesh.last == mesh.cells)
    for cell, end, nearest in ends:
        vanished = compliance[:, cell, end] > VANISHED * compliance[:, cell, nearest]
        if vanished.any():
            yield cell, end, vanished


def settle_tips(mesh: Mesh, resultant: Array, compliance: Array) -> None:
    """Replace a zero that is only nearly so by what gives the strain of the inside, in place.

    Else the strain there would be the error of the resultant over no stiffness.
    """
    for cell, end, vanished in tips(mesh, compliance):
        values, compliances = resultant[:, cell], compliance[:, cell]
        unloaded = np.abs(values[:, end]) <= UNLOADED * np.abs(values).max()
        strains = at_sample_points((compliances * values)[:, None, 2:], nodal=False)[:, 0, end]
        replaced = vanished & unloaded
        values[replaced, end] = strains[replaced] / compliances[replaced, end]
