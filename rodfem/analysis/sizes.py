"""The measure of errors in a run."""

import numpy as np

from rodfem.algebra import E3, Array, rotate
from rodfem.discrete.loops import largest_motions
from rodfem.discrete.system import System

ROUNDING = 3e-13  # of the length


class Sizes:
    """Measures changes of shape against the size of the motion so far, over the length of the rod.

    Motion across the rod is measured on its own: a slight vibration matters even while the rod is paid out.
    """

    def __init__(self, system: System, x: Array, tolerance: float) -> None:
        space, rod = system.space, system.problem.rod
        self._distribution, self._tolerance, self._start = system.distribution, tolerance, x
        self._positions, self._length = space.index["r"].reshape(len(space.index["r"]), -1).T.copy(), rod.length
        tangents = np.zeros(space.size)
        space.put(tangents, "r", rotate(space.frames(x), E3))
        self._tangents = tangents[self._positions]
        # Sections without inertia follow the centreline, and need no control of their own.
        turning = space.filled({"P": 0.05 * system.problem.rotary})
        # A belt can change its speed and keep its shape. And the penalty's own give is no motion worth resolving.
        penalty = system.contacts.penalty
        speed = max(system.contacts.speed, penalty.least_speed) if penalty else 1
        factors = np.column_stack([space.filled({"speed": 0.1 / speed}), turning])
        self._others = np.flatnonzero(factors.any(axis=1))
        self._factors, self.motion = rod.length * factors[self._others], np.zeros(2)
        self._least = max(ROUNDING, 0.03 * penalty.depth.min() / rod.length if penalty else 0)

    def of(self, changes: Array) -> Array:
        """The largest displacement, and the largest across the rod or of a rotation."""
        sizes = largest_motions(changes, self._positions, self._tangents, self._others, self._factors) / self._length
        return self._distribution.max(sizes)

    def including(self, states: Array) -> Array:
        return np.maximum(self.motion, self.of(states - self._start))

    def allowed(self, motion: Array) -> Array:
        whole, across = motion.tolist()
        sizes = max(whole, across), max(across, 1e-6 * whole)
        return np.array([max(self._tolerance * min(1, size), self._least) for size in sizes])
