"""The derivative of a string's positions, which stands in for its frames."""

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.space import Space
from rodfem.polynomials import interpolation


def slopes_at(space: Space, x: Array, points: Array) -> Array:
    """By the drawn arclength, at fractions of each cell. Not collective."""
    basis = interpolation(space.degree, points, order=1)
    return space.get(x, "r") @ basis / np.diff(space.mesh.local)[:, None]
