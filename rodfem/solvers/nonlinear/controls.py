"""Step controls for Newton's method. Sizes are rotations, or displacements over the length."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.core.unknowns import KINEMATIC, Role

LARGEST_STEP = 0.5  # the controls that cut their steps cut them to this
ROUNDING = 1e-14  # a step that is no larger moves nothing

# Damped steps, for a system with kinks.
KINK_TOLERANCE = 100  # the error that may be left in the shape, over the tolerance times the width of a kink
LEAST_FORCE_TOLERANCE = 1e-10
PART_GROWTH = 8  # the first part of a step that is tried, over the part that was last taken
LEAST_PART = 1e-4
LEAST_PART_IN_NOISE = 0.9  # a step of the size of rounding errors is not halved
DESCENT_DIVISOR = 4  # a part of a step must shorten the next one by that part over this
STALLED_BUT_CONVERGED = 1e-7  # an iteration that can get no further has converged if its step is smaller

# Creeping.
LEAST_VISCOSITY = 1e-6  # over the first one; creeping can only converge there
MOST_VISCOSITY = 1e12  # over the first one; beyond it, creeping has failed
VISCOSITY_RISE = 4  # its factor after a refused step, and its largest after any other
VISCOSITY_FALL = 0.1  # its least factor after a step
PATIENT_ITERATIONS = 600
IMPATIENT_ITERATIONS = 100
AT_REST = 1e-3  # a step below this ends the creeping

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
        self._scales = scales
        self._reach = reach
        self._tolerance = tolerance
        self.motions: list[float] = []
        self._change = 0.0
        self.converged: bool | None = None

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        motion, force = self._scales.sizes(step)
        change = max(motion, force)
        earlier = self.motions[-2:]
        # The error that this step leaves, if the steps go on shrinking at their present rate.
        remaining = min(change, change**2 / self._change) if self._change else change
        stalled = bool(earlier) and earlier[-1] / 2 < motion < self._noise
        self.motions.append(motion)
        self._change = change

        if not np.isfinite(change):
            self.converged = False
        elif remaining <= self._tolerance or motion <= ROUNDING or stalled:
            # The equations are linear in the forces, so a step that moves nothing has found them.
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
        shape_tolerance = np.clip(KINK_TOLERANCE * tolerance * depth, ROUNDING, tolerance)
        force_tolerance = max(tolerance, LEAST_FORCE_TOLERANCE)
        self._tolerances = (shape_tolerance, force_tolerance)
        self._taken = 1.0

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        scales = self._scales
        change = scales.sizes(step)
        size = scales.norm(step)
        self.motions.append(change[0])
        if (change <= self._tolerances).all():
            self.converged = True
            return 1.0

        if np.isfinite(size) and len(self.motions) <= self.most_iterations and self.motions[0] <= self._reach:
            part = min(1.0, PART_GROWTH * self._taken)
            least_part = LEAST_PART_IN_NOISE if change.max() < self._noise else LEAST_PART
            while part > least_part:
                following = ahead(part)
                if scales.norm(following) < (1 - part / DESCENT_DIVISOR) * size:
                    self._taken = part
                    finished = part == 1 and (scales.sizes(following) <= self._tolerances).all()
                    self.converged = True if finished else None
                    return part
                part /= 2

        self.converged = bool(change.max() < max(self._noise, STALLED_BUT_CONVERGED))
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
        self._scales = scales
        self._distribution = system.distribution
        self.viscosity = viscosity
        self._least = LEAST_VISCOSITY * viscosity
        self._most = MOST_VISCOSITY * viscosity

        # The potential is least in the shape, and greatest in the multipliers.
        self._signs = np.zeros(system.unknowns.size)
        self._signs[system.unknowns.of(*KINEMATIC)] = 1
        self._signs[system.unknowns.of(Role.STRESS, Role.REACTION)] = -1

        self._iterations_left = PATIENT_ITERATIONS if patient else IMPATIENT_ITERATIONS
        self._refusals_left = PATIENT_ITERATIONS if patient else 0
        self.converged: bool | None = None

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        motion, force = self._scales.sizes(step)
        uphill = motion > self._scales.noise and self._distribution.dot(step * self._signs, residual) < 0
        refused = uphill or not np.isfinite(motion + force)
        self._iterations_left -= 1
        if refused:
            self._refusals_left -= 1

        if min(self._iterations_left, self._refusals_left) < 0 or self.viscosity > self._most:
            self.converged = False
        if refused or self.converged is False:
            self.viscosity *= VISCOSITY_RISE
            return 0.0
        if motion < AT_REST and self.viscosity <= self._least:
            self.converged = True

        # The viscosity aims at steps of half the largest size.
        factor = np.clip(2 * motion / LARGEST_STEP, VISCOSITY_FALL, VISCOSITY_RISE)
        self.viscosity = max(self._least, self.viscosity * factor)
        return LARGEST_STEP / max(motion, LARGEST_STEP)
