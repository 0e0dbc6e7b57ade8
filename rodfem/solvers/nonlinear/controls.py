"""Step controls for Newton's method. Sizes are rotations, or displacements over the length."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.core.unknowns import KINEMATIC, Role

LARGEST_STEP = 0.5
ROUNDING = 1e-14

Ahead = Callable[[float], Array]  # the step that the same Jacobian would take after a part of this one


class Corrector:
    """Full Newton steps, for as long as they show that the root is the one nearby.

    Args:
        reach: The largest first step.
        tolerance: The error that may be left, in the shape and in the forces.
        noise: The size below which steps that stop shrinking are rounding errors, if not the usual one.
    """

    viscosity = 0.0
    turns_far = False
    most_iterations = 12

    def __init__(self, scales: Scales, reach: float, tolerance: float, noise: float = 0.0) -> None:
        self._noise = max(noise, scales.noise)
        self._scales, self._reach, self._tolerance = scales, reach, tolerance
        self.motions: list[float] = []
        self._change = 0.0
        self.converged: bool | None = None

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        motion, force = self._scales.sizes(step)
        change, earlier = max(motion, force), self.motions[-2:]
        # The equations are linear in the forces, so a step that moves nothing has found them.
        remaining = min(change, change**2 / self._change) if self._change else change
        stalled = bool(earlier) and earlier[-1] / 2 < motion < self._noise
        self.motions.append(motion)
        self._change = change
        if not np.isfinite(change):
            self.converged = False
        elif remaining <= self._tolerance or motion <= ROUNDING or stalled:
            self.converged = True
        elif len(self.motions) >= self.most_iterations or self._strays(motion, earlier):
            self.converged = False
        return 0.0 if self.converged is False else self._part(motion)

    def _strays(self, motion: float, earlier: list[float]) -> bool:
        # The forces lag a step behind the shape, so the second step may be the larger one.
        limit = self._reach if len(earlier) < 2 else max(earlier) / 2
        return motion > max(limit, self._noise)

    def _part(self, motion: float) -> float:
        return 1.0


class CappedNewton(Corrector):
    """Newton steps cut to a safe size, to find the root that a rough guess points to, stable or not."""

    most_iterations = 25

    def _strays(self, motion: float, earlier: list[float]) -> bool:
        return sum(min(size, LARGEST_STEP) for size in self.motions) > self._reach

    def _part(self, motion: float) -> float:
        return LARGEST_STEP / max(motion, LARGEST_STEP)


class FullNewton(Corrector):
    """Whole steps of any size, while all points are held. A part of a step would leave the stiff rotations out of
    balance, and that would swamp the stiffness of the soft ones."""

    turns_far = True

    def _strays(self, motion: float, earlier: list[float]) -> bool:
        return False


class DampedNewton(Corrector):
    """For a system with kinks: each step is halved until the next one would be shorter."""

    most_iterations = 30

    def __init__(self, system: System, scales: Scales, reach: float, tolerance: float, noise: float = 0.0) -> None:
        super().__init__(scales, reach, tolerance, noise)
        # The forces at a kink are right only when the shape is right to a small part of the kink's width.
        depth = system.resolution().length / scales.length
        self._tolerances, self._taken = (
            (np.clip(100 * tolerance * depth, ROUNDING, tolerance), max(tolerance, 1e-10)),
            1.0,
        )

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        scales = self._scales
        change, size = scales.sizes(step), scales.norm(step)
        self.motions.append(change[0])
        if (change <= self._tolerances).all():
            self.converged = True
            return 1.0
        if np.isfinite(size) and len(self.motions) <= self.most_iterations and self.motions[0] <= self._reach:
            part, rounding = min(1.0, 8 * self._taken), change.max() < self._noise
            while part > (0.9 if rounding else 1e-4):
                following = ahead(part)
                if scales.norm(following) < (1 - part / 4) * size:
                    self._taken = part
                    self.converged = bool(part == 1 and (scales.sizes(following) <= self._tolerances).all()) or None
                    return part
                part /= 2
        self.converged = bool(change.max() < max(self._noise, 1e-7))
        return 0.0


def corrector(system: System, scales: Scales, reach: float, tolerance: float, noise: float = 0.0) -> Corrector:
    if not system.smooth:
        return DampedNewton(system, scales, reach, tolerance, noise)
    return Corrector(scales, reach, tolerance, noise)


class Relaxation:
    """Implicit steps of a creeping motion downhill, with less and less viscosity: pseudo-transient Newton.

    Args:
        patient: Whether to creep on, with more viscosity, where the structure buckles on the way.
    """

    turns_far = False

    def __init__(self, system: System, scales: Scales, viscosity: float, patient: bool) -> None:
        self._scales, self._distribution = scales, system.distribution
        self.viscosity, self._least, self._most = viscosity, 1e-6 * viscosity, 1e12 * viscosity
        # The potential is least in the shape, and greatest in the multipliers.
        self._signs = 1.0 * system.unknowns.of(*KINEMATIC) - system.unknowns.of(Role.STRESS, Role.REACTION)
        self._iterations_left, self._refusals_left = (600, 600) if patient else (100, 0)
        self.converged: bool | None = None

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        motion, force = self._scales.sizes(step)
        uphill = motion > self._scales.noise and self._distribution.dot(step * self._signs, residual) < 0
        refused = uphill or not np.isfinite(motion + force)
        self._iterations_left -= 1
        self._refusals_left -= refused
        if min(self._iterations_left, self._refusals_left) < 0 or self.viscosity > self._most:
            self.converged = False
        if refused or self.converged is False:
            self.viscosity *= 4
            return 0.0
        if motion < 1e-3 and self.viscosity <= self._least:
            self.converged = True
        self.viscosity = max(self._least, self.viscosity * np.clip(2 * motion / LARGEST_STEP, 0.1, 4))
        return LARGEST_STEP / max(motion, LARGEST_STEP)
