"""Initial values that meet the constraints, at the start of a run and after a jump."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.unknowns import KINEMATIC
from rodfem.errors import InputError, SolveError
from rodfem.solvers.time.radau import Radau

IMPULSE_RATE = 1e6  # times the inverse of the span: the rate of the implicit step that corrects the velocities
DIFFERENCE_TIME = 1e-7  # of the span: the step of the difference that gives the rates of the data
FROZEN = 1e10  # the factor of mass and damping, in units of the span, under which only what has neither can move
MOST_CORRECTIONS = 40
IMPULSIVE_CHANGE = 10  # a larger relative change of force shows that a mass is being moved onto its constraints
IMPULSE_SIZE = 1e3  # a change of a force by more than so many of its units is an impulse, and is dropped

# Sizes of corrections, in radians or over the length.
LARGEST_CORRECTION = 0.5  # a larger one is cut to this
CONVERGED = 1e-8
NEAR_CONSTRAINTS = 1e-4  # the shape is projected until it is at least so near to them
CREEPING = 1e-3  # below it, corrections that no longer halve are given up


def make_consistent(
    radau: Radau,
    time: float,
    x: Array,
    w: Array,
    transported: Array,
    before: Array | None,
    span: float,
    smooth_for: float,
) -> tuple[Array, Array]:
    """Collective. Whatever has mass keeps its place and, but for the impulses of constraints, its momentum.

    The positions and then the velocities are corrected by implicit steps so short that nothing else can move.

    Args:
        before: The prescribed speeds just before a jump.
        span: A time that is typical of the motion.
        smooth_for: The time until the next jump, which must not pass for a rate.
    """
    system = radau.system
    transport = system.structure.transport
    still = np.zeros_like(x)
    radau.set_time(time, transported)
    speeds = transport.speeds_at(np.array([time]))
    x = _settled(radau, x, w, span)

    # The drift is the rate at which the residual would change if the velocities were kept.
    shift = IMPULSE_RATE / span
    moment = DIFFERENCE_TIME * span
    present = system.residual(x, w, still)
    drift = system.distribution.add_shares(system.jacobian(x, w, still).multiply(w))
    if before is not None and (before != speeds[0]).any():
        radau.set_time(time, transported, speeds[0] - before)
        drift += shift**2 * (system.residual(x, w, still) - present)
    if smooth_for > moment:
        radau.set_time(time + moment, transported + moment * transport.rates(speeds)[0])
        drift += (system.residual(x, w, still) - present) / moment

    radau.set_time(time, transported)
    radau.linearise(x, w, still)
    velocity_change = radau.real_inverse(shift, shift**2)(drift)
    return x, (w - velocity_change) * system.unknowns.of(*KINEMATIC)


def _settled(radau: Radau, x: Array, w: Array, span: float) -> Array:
    """On the constraints, and with whatever has no mass in equilibrium."""
    system, scales = radau.system, radau.scales
    still = np.zeros_like(x)
    kinematic = system.unknowns.of(*KINEMATIC)

    def correction(extra_mass: float) -> Array:
        radau.linearise(x, w, still, extra_mass=extra_mass)
        damping = 0 if extra_mass else FROZEN / span
        solve = radau.real_inverse(damping, FROZEN / span**2)
        return solve(system.residual(x, w, still))

    def corrected(change: Array, size: float) -> Array:
        part = min(1, LARGEST_CORRECTION / (size or 1))
        return radau.task.chart.normalise(x - part * change)

    last_motion = np.inf
    last_distance = np.inf
    for _ in range(MOST_CORRECTIONS):
        change = correction(0.0)
        motion, force = scales.sizes(change)
        if not np.isfinite(motion + force):
            raise InputError(
                "the motion is not determined: some part of it meets neither mass, stiffness nor drag. "
                "Give the section rhoA and rhoI, or add a support"
            )

        if force > IMPULSIVE_CHANGE:
            # Moving a mass onto its constraints in no time takes forces that mean nothing, and that would
            # bend all that has no mass. So first project the whole shape, as if everything had mass.
            projection = correction(scales.force * span**2) * kinematic
            distance = scales.sizes(projection)[0]
            x = corrected(projection, distance)
            approaching = CONVERGED < distance < last_distance / 2
            last_distance = distance
            if approaching or distance > NEAR_CONSTRAINTS:
                continue
            if motion < NEAR_CONSTRAINTS:
                return x

        impulses = (np.abs(change) > IMPULSE_SIZE * scales.units) & ~kinematic
        change[impulses] = 0
        x = corrected(change, motion)
        # What creeps on slowly is the one pattern of the nodes that has no mass; the first step settles it.
        if motion < CONVERGED or last_motion / 2 < motion < CREEPING:
            return x
        last_motion = motion
    raise SolveError(f"the parts of the {system.structure.name} that have no mass find no equilibrium")
