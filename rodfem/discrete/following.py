"""Lets the force in a string follow its sections while their frames are iterated.

Only bending and torsion fix the spin of the frames, and one zigzag of them that the Gauss points do not see. Any
angle between the force and its section, times the tension, swamps those in a string. A linear step leaves such
an angle, of second order. A step in the components of the section leaves none.
"""

import numpy as np
from numba import njit

from rodfem.algebra import Array
from rodfem.discrete.profile import lagrange
from rodfem.discrete.space import Space
from rodfem.discrete.step_loops import Quaternion, multiplied, quaternion_at
from rodfem.forms.fields import gauss_rule, lobatto_rule


class FollowingForces:
    """Its methods change the rows of an array in place."""

    def __init__(self, space: Space) -> None:
        frames, forces = (np.ascontiguousarray(space.index[name].transpose(1, 2, 0), np.uint32) for name in "Pn")
        if space.planar and np.linalg.det(np.column_stack([space.embedding["P"][1:, 1], space.embedding["n"]])) < 0:
            forces = forces[:, :, ::-1].copy()
        self._layout = frames, forces, lagrange(lobatto_rule(space.degree)[0], gauss_rule(space.degree)[0])
        self._forces = forces.ravel()

    def to_sections(self, states: Array) -> None:
        _turn(states, -1.0, *self._layout)

    def to_space(self, states: Array) -> None:
        _turn(states, 1.0, *self._layout)

    def linearise(self, changes: Array, reference: Array) -> None:
        """Give small changes of a state those of its forces in the components of the sections."""
        _linearise(changes, reference, *self._layout)

    def follow(self, corrections: Array, states: Array) -> None:
        """The way back, for `linearise`d corrections of any size that are to be taken from these states."""
        corrected = states.copy()
        self.to_sections(corrected)
        corrected -= corrections
        self.to_space(corrected)
        corrections[:, self._forces] = (states - corrected)[:, self._forces]


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _turn(states: Array, side: float, frames: Array, forces: Array, basis: Array) -> None:
    for state in states:
        for cell in range(len(frames)):
            for point in range(len(basis)):
                w, x, y, z = _frame(state, frames[cell], basis[point])
                q, ids = (w, side * x, side * y, side * z), forces[cell, point]
                _put(state, ids, _sandwiched(q, _force(state, ids)))


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _linearise(changes: Array, reference: Array, frames: Array, forces: Array, basis: Array) -> None:
    for cell in range(len(frames)):
        for point in range(len(basis)):
            w, x, y, z = _frame(reference, frames[cell], basis[point])
            back, scale, ids = (w, -x, -y, -z), 2 / (w * w + x * x + y * y + z * z), forces[cell, point]
            force = _sandwiched(back, _force(reference, ids))
            for change in changes:
                _, a, b, c = multiplied(back, _frame(change, frames[cell], basis[point]))
                _, a, b, c = multiplied(force, (0.0, scale * a, scale * b, scale * c))
                _, d, e, f = _sandwiched(back, _force(change, ids))
                _put(change, ids, (0.0, a + d, b + e, c + f))


@njit(inline="always")
def _frame(vector: Array, nodes: Array, weights: Array) -> Quaternion:
    w = x = y = z = 0.0
    for node in range(len(nodes)):
        (a, b, c, d), weight = quaternion_at(vector, nodes, node), weights[node]
        w, x, y, z = w + weight * a, x + weight * b, y + weight * c, z + weight * d
    return w, x, y, z


@njit(inline="always")
def _force(vector: Array, ids: Array) -> Quaternion:
    """As a pure quaternion. A plane's normal is the first axis."""
    return 0.0, vector[ids[0]] if len(ids) == 3 else 0.0, vector[ids[-2]], vector[ids[-1]]


@njit(inline="always")
def _put(vector: Array, ids: Array, force: Quaternion) -> None:
    for i in range(len(ids)):
        vector[ids[i]] = force[4 - len(ids) + i]


@njit(inline="always")
def _sandwiched(q: Quaternion, pure: Quaternion) -> Quaternion:
    """`q ⊗ pure ⊗ q⁻¹`."""
    w, x, y, z = q
    scale = 1 / (w * w + x * x + y * y + z * z)
    return multiplied(multiplied(q, pure), (scale * w, -scale * x, -scale * y, -scale * z))
