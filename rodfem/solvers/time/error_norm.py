"""The measure of errors in a run."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import E3, Array, rotate
from rodfem.core.system import System
from rodfem.solvers.time.loops import largest_motions

ROUNDING = 3e-13  # of the length
NEWTON = 3e-3  # the error that the iteration leaves, over the tolerance
FRAMES = 0.1  # the same for the quaternions


class Sizes:
    """Measures changes of shape against the size of the motion so far, over the length of the rod.

    Motion across the rod is measured on its own: a slight vibration matters even while the rod is paid out.

    Args:
        noise: The rounding error of a frame.
    """

    def __init__(self, system: System, x: Array, tolerance: float, noise: float) -> None:
        space, rod, self._system = system.space, system.problem.rod, system
        self._tolerance, self._start = tolerance, x
        self._positions, self._length = space.index["r"].reshape(len(space.index["r"]), -1).T.copy(), rod.length
        self._positions = self._positions.astype(np.uint32)
        tangents = np.zeros(space.size)
        space.put(tangents, "r", rotate(space.frames(x), E3))
        self._tangents, self._frames = tangents[self._positions], np.unique(space.index["P"]).astype(np.uint32)
        # Sections without inertia follow the centreline, so their error in time needs no control of its own.
        self._turning = 0.05 * system.problem.rotary
        # But the iteration must settle them too: in a string it can lose the frames while the positions converge.
        self._unsettled = max(FRAMES * tolerance, 10 * noise)
        # A belt can change its speed and keep its shape. And the penalty's own give is no motion worth resolving.
        penalty = system.contacts.penalty
        self._speed = 10 * max(system.contacts.speed, penalty.least_speed) if penalty else 1
        self._least = max(ROUNDING, 0.03 * penalty.depth.min() / rod.length if penalty else 0)
        self.motion = np.zeros(2)

    def _largest(self, changes: Array) -> list[float]:
        moved, across, turned = largest_motions(changes, self._positions, self._tangents, self._frames)
        sizes = [moved / self._length, max(across / self._length, self._turning * turned), turned]
        for unknown in self._system.space.index["speed"].tolist():
            sizes[0] = max(sizes[0], np.abs(changes[:, unknown]).max() / self._speed)
        return sizes if self._system.problem.comm.size == 1 else self._system.distribution.max(sizes).tolist()

    def of(self, changes: Array) -> Array:
        """The largest displacement, and the largest across the rod or of a rotation."""
        return np.array(self._largest(changes)[:2])

    def including(self, states: Array) -> Array:
        return np.maximum(self.motion, self.of(states - self._start))

    def allowed(self, motion: Array) -> Array:
        whole, across = motion.tolist()
        sizes = max(whole, across), max(across, 1e-6 * whole)
        return np.array([max(self._tolerance * min(1, size), self._least) for size in sizes])

    def for_iteration(self, guess: Array, duration: float) -> Callable[[Array], float]:
        """The size of a correction of a step that ends near `guess`, over the error that may be left."""
        system, slack = self._system, np.inf
        allowed = np.maximum(NEWTON * self.allowed(self.including(guess[None])), ROUNDING / 30)
        if system.problem.machine.rough:  # friction turns on the velocity
            slack = 0.1 * system.contacts.least_creep
            allowed = np.minimum(allowed, max(ROUNDING, slack * duration / self._length))
        limits, spins = [*allowed.tolist(), self._unsettled], system.space.index["spins"]

        def error_of(change: Array) -> float:
            error = max(size / limit for size, limit in zip(self._largest(change), limits, strict=True))
            return max(error, np.abs(change[:, spins]).max() / slack) if len(spins) else error

        return error_of
