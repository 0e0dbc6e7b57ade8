"""Compiled loops over the nodes of a rod."""

import numpy as np
from numba import njit

from rodfem.algebra import Array
from rodfem.jit import compiled_loop

type Quaternion = tuple[float, float, float, float]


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
            rotation = (q[0], side * q[1], side * q[2], side * q[3])
            turned = _multiplied(rotation, _quaternion_at(vectors[row], nodes, node))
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


@compiled_loop(fastmath={"contract"}, error_model="numpy")
def turn_forces(states: Array, side: float, frames: Array, forces: Array, basis: Array) -> None:
    """Turn the forces by their frames, from the sections into space (1) or back (-1)."""
    for state in states:
        for cell in range(len(frames)):
            for point in range(len(basis)):
                w, x, y, z = _frame(state, frames[cell], basis[point])
                q = (w, side * x, side * y, side * z)
                ids = forces[cell, point]
                _, state[ids[0]], state[ids[1]], state[ids[2]] = _sandwiched(q, _force(state, ids))


@compiled_loop(fastmath={"contract"}, error_model="numpy")
def linearise_forces(changes: Array, reference: Array, frames: Array, forces: Array, basis: Array) -> None:
    """Convert changes of the unknowns to changes of the forces' components in the sections."""
    for cell in range(len(frames)):
        for point in range(len(basis)):
            w, x, y, z = _frame(reference, frames[cell], basis[point])
            back = (w, -x, -y, -z)
            scale = 2 / (w * w + x * x + y * y + z * z)
            ids = forces[cell, point]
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
        a, b, c, d = _quaternion_at(vector, nodes, node)
        weight = weights[node]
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
