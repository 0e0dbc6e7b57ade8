"""Small compiled loops, for which NumPy would need temporary arrays and several calls."""

import numpy as np
from numba import njit

from rodfem.algebra import Array


@njit(cache=True)
def gather(x: Array, ids: Array, packed: Array, start: int) -> None:
    """`packed[:, start:] = x[ids]`."""
    for b in range(ids.shape[0]):
        for j in range(ids.shape[1]):
            packed[b, start + j] = x[ids[b, j]]


@njit(cache=True)
def scatter(ids: Array, entries: Array, size: int) -> Array:
    """The vector that has the sum of the entries with each id."""
    total = np.zeros(size)
    for k in range(len(ids)):
        total[ids[k]] += entries[k]
    return total


@njit(cache=True)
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


@njit(cache=True, fastmath={"contract"})
def turn_with_frames(vectors: Array, states: Array, reference: Array, nodes: Array, back: bool) -> None:
    """Turn the quaternion parts of each row, in place, as its state is turned from the reference; or back.

    Args:
        nodes: The unknowns of each quaternion: four, or two in a plane.
    """
    a, b, v = np.zeros(4), np.zeros(4), np.zeros(4)
    for row in range(len(vectors)):
        for node in range(len(nodes)):
            for i in range(nodes.shape[1]):
                k = nodes[node, i]
                a[i], b[i], v[i] = states[row, k], reference[k] * (-1 if i else 1), vectors[row, k]
            w, x, y, z = _product(a[0], a[1], a[2], a[3], b)
            size = 1 / np.sqrt(w * w + x * x + y * y + z * z)
            side = -size if back else size
            turned = _product(size * w, side * x, side * y, side * z, v)
            for i in range(nodes.shape[1]):
                vectors[row, nodes[node, i]] = turned[i]


@njit(inline="always")
def _product(w: float, x: float, y: float, z: float, q: Array) -> tuple[float, float, float, float]:
    return (
        w * q[0] - x * q[1] - y * q[2] - z * q[3],
        w * q[1] + x * q[0] + y * q[3] - z * q[2],
        w * q[2] + y * q[0] + z * q[1] - x * q[3],
        w * q[3] + z * q[0] + x * q[2] - y * q[1],
    )


@njit(cache=True, fastmath={"contract"})
def combine(matrices: Array, factors: Array, total: Array) -> None:
    """`total = factors @ matrices`, for three real rows. BLAS is slow for such a shape."""
    first, second, third = factors[0], factors[1], factors[2]
    for k in range(len(total)):
        total[k] = first * matrices[0, k] + second * matrices[1, k] + third * matrices[2, k]


@njit(cache=True)
def expand(packed: Array, active: Array, weights: Array, shift: float, x: Array, y: Array) -> None:
    """From the weighted unknowns `(a, b)` of an eigenproblem to `x = a` and, if it has `b`, `y = shift (a + b)`."""
    for k in range(len(active)):
        x[active[k]] = packed[k] / weights[k]
        if len(packed) > len(active):
            y[active[k]] = shift * (packed[k] + packed[len(active) + k]) / weights[k]


@njit(cache=True)
def contract(response: Array, active: Array, weights: Array, shift: float, packed: Array) -> Array:
    """The way back: `(−response, a / shift − response)`, weighted."""
    image = np.empty_like(packed)
    for k in range(len(active)):
        image[k] = -weights[k] * response[active[k]]
        if len(packed) > len(active):
            image[len(active) + k] = image[k] + packed[k] / shift
    return image
