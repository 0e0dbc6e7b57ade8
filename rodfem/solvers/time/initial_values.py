"""Initial values that meet the constraints, at the start of a run and after a jump."""

from typing import Any

import numpy as np

from rodfem.algebra import E3, Array, product, pure, rotate
from rodfem.core.system import System
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.solvers.time.radau import Radau
from rodfem.values.expressions import along
from rodfem.values.quantity import Quantity


def standing_rates(system: System, x: Array) -> Array:
    """The rates at fixed fractions of the length, where the shape stands still and its length changes."""
    space, (inlet, outlet), w = system.space, system.flow.speeds, np.zeros_like(x)
    if inlet != outlet:
        anchor = next((hold.s for hold in system.stations.holds), 0.0)
        space.put(w, "r", (inlet - outlet) * (space.nodes - anchor) / space.rod.length * rotate(space.frames(x), E3))
    return w


def added_rates(system: System, x: Array, velocity: Any, angular_velocity: Any) -> Array:
    """From fixed-frame vectors. At the start there is no time for a bare function to depend on."""
    space, w = system.space, np.zeros_like(x)
    with on_every_rank(system.problem.comm):
        linear, angular = (
            Quantity(along(given) if callable(given) else given, name, 3)(system.flow.growth * space.nodes)
            for given, name in ((velocity, "velocity"), (angular_velocity, "angular_velocity"))
        )
    space.put(w, "r", linear)
    space.put(w, "P", product(pure(angular), space.get(x, "P")) / 2)
    return system.distribution.from_owned(w[system.distribution.owned])


def make_consistent(
    radau: Radau, time: float, x: Array, w: Array, material: Array, before: Array | None, span: float
) -> tuple[Array, Array]:
    """Collective. Whatever has mass keeps its place and, but for the impulses of constraints, its momentum.

    Both are implicit steps so short that nothing else can move.

    Args:
        before: The speeds of the flow just before a jump.
        span: A time that is typical of the motion.
    """
    system, still = radau.system, np.zeros_like(x)
    flow = radau.set_time(time, material)
    x = _settled(radau, x, w, span)

    shift, moment, present = 1e6 / span, 1e-7 * span, system.residual(x, w, still)
    drift = system.distribution.add_shares(system.jacobian(x, w, still).multiply(w))
    if before is not None and (before != flow.all_speeds).any():
        radau.set_time(time, material, flow.all_speeds - before)
        drift += shift**2 * (system.residual(x, w, still) - present)
    rates = np.array([(flow.speeds[0] - flow.speeds[1]) / system.problem.rod.length, flow.speeds[0]])
    radau.set_time(time + moment, material + moment * rates)
    drift += (system.residual(x, w, still) - present) / moment
    radau.set_time(time, material)
    radau.linearise(x, w, still)
    radau.factorise_real(shift, shift**2)
    return x, (w - radau.real.solve(drift)) * system.space.filled({"r": 1, "P": 1, "shifts": 1})


def _settled(radau: Radau, x: Array, w: Array, span: float) -> Array:
    """On the constraints, and with whatever has no mass in equilibrium."""
    system, scales, still = radau.system, radau.scales, np.zeros_like(x)
    kinematic, last, distance = system.space.filled({"r": 1, "P": 1, "shifts": 1}), np.inf, np.inf

    def correction(extra_mass: float) -> Array:
        radau.linearise(x, w, still, extra_mass=extra_mass)
        radau.factorise_real(0 if extra_mass else 1e10 / span, 1e10 / span**2)
        return radau.real.solve(system.residual(x, w, still))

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
            x = system.space.normalise(x - min(1, 0.5 / (distance or 1)) * projection)
            if 1e-8 < distance < before / 2 or distance > 1e-4:
                continue
            if motion < 1e-4:
                return x
        change[(np.abs(change) > 1e3 * scales.units) & (kinematic == 0)] = 0  # impulses, and no forces
        x = system.space.normalise(x - min(1, 0.5 / (motion or 1)) * change)
        # What creeps on slowly is the one pattern of the nodes that has no mass; the first step settles it.
        if motion < 1e-8 or last / 2 < motion < 1e-3:
            return x
        last = motion
    raise SolveError("the parts of the rod that have no mass find no equilibrium")
