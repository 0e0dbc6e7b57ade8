"""Lets the force in a string follow its sections while their frames are iterated.

Only torsion fixes the spin of the frames. In a string in space, the tension times any angle between the force and
the axis of its section swamps that. A linear step leaves such an angle, of second order. A step in the components
of the section leaves none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from rodfem.algebra import Array
from rodfem.discrete.profile import lagrange
from rodfem.discrete.space import Space
from rodfem.discrete.step_loops import Quaternion, multiplied, quaternion_at
from rodfem.forms.fields import gauss_rule, lobatto_rule


class FollowingForces:
    """Converts the forces in a vector, or in the rows of an array. Those of other rods stay as they are."""

    def __init__(self, space: Space, string: bool) -> None:
        self.active = string and not space.planar
        if self.active:
            frames, forces = (np.ascontiguousarray(space.index[name].transpose(1, 2, 0), np.uint32) for name in "Pn")
            self._layout = frames, forces, lagrange(lobatto_rule(space.degree)[0], gauss_rule(space.degree)[0])
            self._forces = forces.ravel()

    def _converted(self, loop: Callable[..., None], vectors: Array, argument: Any) -> Array:
        if self.active:
            vectors = vectors.copy()
            loop(np.atleast_2d(vectors), argument, *self._layout)
        return vectors

    def in_sections(self, states: Array) -> Array:
        return self._converted(_turn, states, -1.0)

    def in_space(self, states: Array) -> Array:
        return self._converted(_turn, states, 1.0)

    def changes_in_sections(self, changes: Array, reference: Array) -> Array:
        """For small changes of the reference state."""
        return self._converted(_linearise, changes, reference)

    def moved(self, x: Array, change: Array) -> Array:
        """`x + change`, to first order."""
        return self.in_space(self.in_sections(x) + self.changes_in_sections(change, x))

    def correct(self, corrections: Array, states: Array) -> None:
        """Take corrections in the sections, which are to be subtracted from these states, to space. In place."""
        if self.active:
            corrected = self.in_space(self.in_sections(states) - corrections)
            corrections[:, self._forces] = (states - corrected)[:, self._forces]


@njit(cache=True, fastmath={"contract"}, error_model="numpy")
def _turn(states: Array, side: float, frames: Array, forces: Array, basis: Array) -> None:
    for state in states:
        for cell in range(len(frames)):
            for point in range(len(basis)):
                w, x, y, z = _frame(state, frames[cell], basis[point])
                q, ids = (w, side * x, side * y, side * z), forces[cell, point]
                _, state[ids[0]], state[ids[1]], state[ids[2]] = _sandwiched(q, _force(state, ids))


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
                change[ids[0]], change[ids[1]], change[ids[2]] = a + d, b + e, c + f


@njit(inline="always")
def _frame(vector: Array, nodes: Array, weights: Array) -> Quaternion:
    w = x = y = z = 0.0
    for node in range(len(nodes)):
        (a, b, c, d), weight = quaternion_at(vector, nodes, node), weights[node]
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
    return multiplied(multiplied(q, pure), (scale * w, -scale * x, -scale * y, -scale * z))
