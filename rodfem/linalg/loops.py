"""Small compiled loops, for which NumPy would need temporary arrays and several calls."""

import numpy as np

from rodfem.algebra import Array
from rodfem.jit import compiled_loop


@compiled_loop()
def scatter(ids: Array, entries: Array, size: int) -> Array:
    """The vector that has the sum of the entries with each id."""
    total = np.zeros(size)
    for k in range(len(ids)):
        total[ids[k]] += entries[k]
    return total


@compiled_loop()
def expand(packed: Array, active: Array, weights: Array, shift: float, x: Array, y: Array) -> None:
    """From the weighted unknowns `(a, b)` of an eigenproblem to `x = a` and, if it has `b`, `y = shift (a + b)`."""
    for k in range(len(active)):
        x[active[k]] = packed[k] / weights[k]
        if len(packed) > len(active):
            y[active[k]] = shift * (packed[k] + packed[len(active) + k]) / weights[k]


@compiled_loop()
def contract(response: Array, active: Array, weights: Array, shift: float, packed: Array) -> Array:
    """The way back: `(−response, a / shift − response)`, weighted."""
    image = np.empty_like(packed)
    for k in range(len(active)):
        image[k] = -weights[k] * response[active[k]]
        if len(packed) > len(active):
            image[len(active) + k] = image[k] + packed[k] / shift
    return image


@compiled_loop(fastmath={"contract"})
def combine(matrices: Array, factors: Array, total: Array) -> None:
    """`total = factors @ matrices`, for three real rows."""
    first, second, third = factors[0], factors[1], factors[2]
    for k in range(len(total)):
        total[k] = first * matrices[0, k] + second * matrices[1, k] + third * matrices[2, k]
