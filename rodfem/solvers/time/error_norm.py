"""The measure of errors in a run."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.core.unknowns import Role

ROUNDING = 3e-13  # of the length
NEWTON = 3e-3  # the error that the iteration leaves, over the tolerance
UNSETTLED = 0.1  # the same for unknowns whose error in time needs no control of its own
OF_A_KINK = 0.03  # of its width; a smaller motion is the give of the numerics, and not worth resolving
OF_A_SPEED = 0.1  # the weight of a change of speed over its scale, against a displacement over the length
OF_A_VELOCITY = 0.1  # the part of the least velocity that matters which the iteration may leave
LEAST_ACROSS = 1e-6  # of the whole motion; less across the structure is the rounding of its direction
ITERATION_ROUNDING = ROUNDING / 30  # the least error that the iteration is asked to reach
NOISE_MARGIN = 10  # unknowns without control of their own need not settle to less than so many times the noise


class Sizes:
    """Measures changes of shape against the size of the motion so far, over the length. Collective.

    Motion across the structure is measured on its own: a slight vibration matters even while it is paid out.
    """

    def __init__(self, system: System, scales: Scales, x: Array, tolerance: float) -> None:
        self._system = system
        self._tolerance = tolerance
        self._start = x
        self._length = scales.length
        self._sizes = system.structure.motion_sizes(x)
        self._unsettled = max(UNSETTLED * tolerance, NOISE_MARGIN * scales.noise)

        # Speeds are measured too, since a structure can change its speed and keep its shape.
        self._speeds = np.flatnonzero(system.unknowns.of(Role.SPEED))
        self._tied = np.flatnonzero(system.unknowns.of(Role.TIED_SPEED))
        resolution = system.resolution()
        self._speed = resolution.speed / OF_A_SPEED
        self._least = max(ROUNDING, OF_A_KINK * resolution.length / scales.length)
        self.motion = np.zeros(2)

    def _largest(self, changes: Array) -> list[float]:
        sizes = list(self._sizes(changes))
        if len(self._speeds):
            sizes[0] = max(sizes[0], np.abs(changes[:, self._speeds]).max() / self._speed)
        return sizes if self._system.comm.size == 1 else self._system.distribution.max(sizes).tolist()

    def of(self, changes: Array) -> Array:
        """The largest displacement, and the largest across the structure or of a rotation."""
        return np.array(self._largest(changes)[:2])

    def including(self, states: Array) -> Array:
        return np.maximum(self.motion, self.of(states - self._start))

    def allowed(self, motion: Array) -> Array:
        whole, across = motion.tolist()
        sizes = max(whole, across), max(across, LEAST_ACROSS * whole)
        return np.array([max(self._tolerance * min(1, size), self._least) for size in sizes])

    def for_iteration(self, guess: Array, duration: float) -> Callable[[Array], float]:
        """The size of a correction of a step that ends near `guess`, over the error that may be left."""
        allowed = np.maximum(NEWTON * self.allowed(self.including(guess[None])), ITERATION_ROUNDING)
        slack = np.inf
        if not self._system.smooth:
            slack = OF_A_VELOCITY * self._system.resolution().velocity
            allowed = np.minimum(allowed, max(ROUNDING, slack * duration / self._length))
        limits = [*allowed.tolist(), self._unsettled]

        def error_of(change: Array) -> float:
            error = max(size / limit for size, limit in zip(self._largest(change), limits, strict=True))
            if len(self._tied):
                error = max(error, np.abs(change[:, self._tied]).max() / slack)
            return error

        return error_of
