"""Lets the force in a string follow its sections while their frames are iterated.

Only torsion fixes the spin of the frames. In a string in space, the tension times any angle between the force and
the axis of its section swamps that. A linear step leaves such an angle, of second order. A step in the components
of the section leaves none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.profile import lagrange
from rodfem.fem.space import Space
from rodfem.forms.fields import gauss_rule, lobatto_rule
from rodfem.solvers.time.loops import linearise_forces, turn_forces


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
        return self._converted(turn_forces, states, -1.0)

    def in_space(self, states: Array) -> Array:
        return self._converted(turn_forces, states, 1.0)

    def changes_in_sections(self, changes: Array, reference: Array) -> Array:
        """For small changes of the reference state."""
        return self._converted(linearise_forces, changes, reference)

    def moved(self, x: Array, change: Array) -> Array:
        """`x + change`, to first order."""
        return self.in_space(self.in_sections(x) + self.changes_in_sections(change, x))

    def correct(self, corrections: Array, states: Array) -> None:
        """Take corrections in the sections, which are to be subtracted from these states, to space. In place."""
        if self.active:
            corrected = self.in_space(self.in_sections(states) - corrections)
            corrections[:, self._forces] = (states - corrected)[:, self._forces]
