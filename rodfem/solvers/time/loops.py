"""The compiled loops of a time step. Their products are too flat for BLAS, and too small for NumPy."""

import numpy as np
from numba import njit

from rodfem.algebra import Array
from rodfem.fem.compiling import compiled_loop

type Quaternion = tuple[float, float, float, float]


@compiled_loop(fastmath={"contract"})
def fill_states(x: Array, w: Array, changes: Array, rates: Array, states: Array) -> None:
    """The unknowns and their two rates at the stages, from those at the start and the changes since."""
    stages, size = changes.shape
    for i in range(stages):
        for k in range(size):
            states[0, i, k], states[1, i, k], states[2, i, k] = x[k] + changes[i, k], 0.0, 0.0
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


@compiled_loop(fastmath={"contract"}, error_model="numpy")
def turns_since(reference: Array, states: Array, nodes: Array) -> Array:
    """The unit quaternion by which each node of each state is turned from the reference.

    Args:
        nodes: The unknowns of each quaternion: four, or two in a plane.
    """
    turns = np.empty((len(states), len(nodes), 4))
    for row in range(len(states)):
        for node in range(len(nodes)):
            a, b, c, d = _quaternion_at(reference, nodes, node)
            w, x, y, z = _multiplied(_quaternion_at(states[row], nodes, node), (a, -b, -c, -d))
            size = 1 / np.sqrt(w * w + x * x + y * y + z * z)
            for i, component in enumerate((w, x, y, z)):
                turns[row, node, i] = size * component
    return turns


@compiled_loop(fastmath={"contract"})
def turn(vectors: Array, turns: Array, nodes: Array, side: float) -> None:
    """Turn the quaternion parts of each row in place: forth if `side` is 1, and back if it is −1."""
    for row in range(len(vectors)):
        for node in range(len(nodes)):
            q = turns[row, node]
            turned = _multiplied(
                (q[0], side * q[1], side * q[2], side * q[3]), _quaternion_at(vectors[row], nodes, node)
            )
            for i in range(nodes.shape[1]):
                vectors[row, nodes[node, i]] = turned[i]


@njit(inline="always")
def _quaternion_at(vector: Array, nodes: Array, node: int) -> Quaternion:
    if nodes.shape[1] == 2:
        return vector[nodes[node, 0]], vector[nodes[node, 1]], 0.0, 0.0
    return vector[nodes[node, 0]], vector[nodes[node, 1]], vector[nodes[node, 2]], vector[nodes[node, 3]]


@njit(inline="always")
def _multiplied(p: Quaternion, q: Quaternion) -> Quaternion:
    w, x, y, z = p
    return (
        w * q[0] - x * q[1] - y * q[2] - z * q[3],
        w * q[1] + x * q[0] + y * q[3] - z * q[2],
        w * q[2] + y * q[0] + z * q[1] - x * q[3],
        w * q[3] + z * q[0] + x * q[2] - y * q[1],
    )


@compiled_loop(fastmath={"contract"})
def combine(matrices: Array, factors: Array, total: Array) -> None:
    """`total = factors @ matrices`, for three real rows."""
    first, second, third = factors[0], factors[1], factors[2]
    for k in range(len(total)):
        total[k] = first * matrices[0, k] + second * matrices[1, k] + third * matrices[2, k]


@compiled_loop(fastmath={"contract"})
def polynomials_at(at: Array, coefficients: Array) -> Array:
    """The values of the columns, in rising powers of `2 at − 1`."""
    values = np.zeros((len(at), coefficients.shape[1]))
    for i in range(len(at)):
        for power in range(len(coefficients) - 1, -1, -1):
            for j in range(coefficients.shape[1]):
                values[i, j] = values[i, j] * (2 * at[i] - 1) + coefficients[power, j]
    return values


@compiled_loop(fastmath={"contract"}, error_model="numpy")
def turn_forces(states: Array, side: float, frames: Array, forces: Array, basis: Array) -> None:
    """Turn the forces by their frames, from the sections into space (1) or back (-1)."""
    for state in states:
        for cell in range(len(frames)):
            for point in range(len(basis)):
                w, x, y, z = _frame(state, frames[cell], basis[point])
                q, ids = (w, side * x, side * y, side * z), forces[cell, point]
                _, state[ids[0]], state[ids[1]], state[ids[2]] = _sandwiched(q, _force(state, ids))


@compiled_loop(fastmath={"contract"}, error_model="numpy")
def linearise_forces(changes: Array, reference: Array, frames: Array, forces: Array, basis: Array) -> None:
    """Convert changes of the unknowns to changes of the forces' components in the sections."""
    for cell in range(len(frames)):
        for point in range(len(basis)):
            w, x, y, z = _frame(reference, frames[cell], basis[point])
            back, scale, ids = (w, -x, -y, -z), 2 / (w * w + x * x + y * y + z * z), forces[cell, point]
            force = _sandwiched(back, _force(reference, ids))
            for change in changes:
                _, a, b, c = _multiplied(back, _frame(change, frames[cell], basis[point]))
                _, a, b, c = _multiplied(force, (0.0, scale * a, scale * b, scale * c))
                _, d, e, f = _sandwiched(back, _force(change, ids))
                change[ids[0]], change[ids[1]], change[ids[2]] = a + d, b + e, c + f


@njit(inline="always")
def _frame(vector: Array, nodes: Array, weights: Array) -> Quaternion:
    w = x = y = z = 0.0
    for node in range(len(nodes)):
        (a, b, c, d), weight = _quaternion_at(vector, nodes, node), weights[node]
        w, x, y, z = w + weight * a, x + weight * b, y + weight * c, z + weight * d
    return w, x, y, z


@njit(inline="always")
def _force(vector: Array, ids: Array) -> Quaternion:
    return 0.0, vector[ids[0]], vector[ids[1]], vector[ids[2]]


@njit(inline="always")
def _sandwiched(q: Quaternion, pure: Quaternion) -> Quaternion:
    """`q ⊗ pure ⊗ q⁻¹`."""
    w, x, y, z = q
    scale = 1 / (w * w + x * x + y * y + z * z)
    return _multiplied(_multiplied(q, pure), (scale * w, -scale * x, -scale * y, -scale * z))
