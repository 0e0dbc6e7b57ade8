"""The compiled loops of a time step. Their products are too flat for BLAS, and too small for NumPy."""

import numpy as np

from rodfem.algebra import Array
from rodfem.jit import compiled_loop


@compiled_loop(fastmath={"contract"})
def fill_states(x: Array, w: Array, changes: Array, rates: Array, states: Array) -> None:
    """The unknowns and their two rates at the stages, from those at the start and the changes since."""
    stages, size = changes.shape
    for i in range(stages):
        for k in range(size):
            states[0, i, k] = x[k] + changes[i, k]
            states[1, i, k] = 0.0
            states[2, i, k] = 0.0
        for j in range(stages):
            rate = rates[i, j]
            for k in range(size):
                states[1, i, k] += rate * changes[j, k]
    for i in range(stages):
        for j in range(stages):
            rate = rates[i, j]
            for k in range(size):
                states[2, i, k] += rate * (states[1, j, k] - w[k])


@compiled_loop(fastmath={"contract"})
def decouple(residuals: Array, into: Array) -> Array:
    """`into @ residuals`, for a complex matrix and real rows."""
    parts = np.zeros((len(into), residuals.shape[1]), np.complex128)
    for i in range(len(into)):
        for j in range(len(residuals)):
            real, imaginary = into[i, j].real, into[i, j].imag
            for k in range(residuals.shape[1]):
                parts[i, k] += complex(real * residuals[j, k], imaginary * residuals[j, k])
    return parts


@compiled_loop(fastmath={"contract"})
def couple(parts: Array, back: Array, size: int) -> Array:
    """The real part of `back @ parts[:, :size]`."""
    stages = np.zeros((len(back), size))
    for i in range(len(back)):
        for j in range(len(parts)):
            real, imaginary = back[i, j].real, back[i, j].imag
            for k in range(size):
                stages[i, k] += real * parts[j, k].real - imaginary * parts[j, k].imag
    return stages


@compiled_loop(fastmath={"contract"})
def polynomials_at(at: Array, coefficients: Array) -> Array:
    """The values of the columns, in rising powers of `2 at − 1`."""
    values = np.zeros((len(at), coefficients.shape[1]))
    for i in range(len(at)):
        for power in range(len(coefficients) - 1, -1, -1):
            for j in range(coefficients.shape[1]):
                values[i, j] = values[i, j] * (2 * at[i] - 1) + coefficients[power, j]
    return values
