"""Initial values that meet the constraints, at the start of a run and after a jump."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.unknowns import KINEMATIC
from rodfem.errors import InputError, SolveError
from rodfem.solvers.time.radau import Radau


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

    Both are implicit steps so short that nothing else can move.

    Args:
        before: The prescribed speeds just before a jump.
        span: A time that is typical of the motion.
        smooth_for: The time until the next jump, which must not pass for a rate.
    """
    system, transport, still = radau.system, radau.system.structure.transport, np.zeros_like(x)
    radau.set_time(time, transported)
    speeds = transport.speeds_at(np.array([time]))
    x = _settled(radau, x, w, span)

    shift, moment, present = 1e6 / span, 1e-7 * span, system.residual(x, w, still)
    drift = system.distribution.add_shares(system.jacobian(x, w, still).multiply(w))
    if before is not None and (before != speeds[0]).any():
        radau.set_time(time, transported, speeds[0] - before)
        drift += shift**2 * (system.residual(x, w, still) - present)
    if smooth_for > moment:
        radau.set_time(time + moment, transported + moment * transport.rates(speeds)[0])
        drift += (system.residual(x, w, still) - present) / moment
    radau.set_time(time, transported)
    radau.linearise(x, w, still)
    return x, (w - radau.real_inverse(shift, shift**2)(drift)) * system.unknowns.of(*KINEMATIC)


def _settled(radau: Radau, x: Array, w: Array, span: float) -> Array:
    """On the constraints, and with whatever has no mass in equilibrium."""
    system, scales, still = radau.system, radau.scales, np.zeros_like(x)
    kinematic, last, distance = system.unknowns.of(*KINEMATIC), np.inf, np.inf

    def correction(extra_mass: float) -> Array:
        radau.linearise(x, w, still, extra_mass=extra_mass)
        return radau.real_inverse(0 if extra_mass else 1e10 / span, 1e10 / span**2)(system.residual(x, w, still))

    for _ in range(40):
        change = correction(0.0)
        motion, force = scales.sizes(change)
        if not np.isfinite(motion + force):
            raise InputError(
                "the motion is not determined: some part of it meets neither mass, stiffness nor drag. "
                "Give the section rhoA and rhoI, or add a support"
            )
        if force > 10:
            # Moving a mass onto its constraints in no time takes forces that mean nothing, and that would
            # bend all that has no mass. So first project the whole shape, as if everything had mass.
            projection = correction(scales.force * span**2) * kinematic
            before, distance = distance, scales.sizes(projection)[0]
            x = radau.task.chart.normalise(x - min(1, 0.5 / (distance or 1)) * projection)
            if 1e-8 < distance < before / 2 or distance > 1e-4:
                continue
            if motion < 1e-4:
                return x
        change[(np.abs(change) > 1e3 * scales.units) & ~kinematic] = 0  # impulses, and no forces
        x = radau.task.chart.normalise(x - min(1, 0.5 / (motion or 1)) * change)
        # What creeps on slowly is the one pattern of the nodes that has no mass; the first step settles it.
        if motion < 1e-8 or last / 2 < motion < 1e-3:
            return x
        last = motion
    raise SolveError(f"the parts of the {system.structure.name} that have no mass find no equilibrium")
