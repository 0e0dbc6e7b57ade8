"""Initial values that meet the constraints, at the start of a run and after a jump."""

from typing import Any

import numpy as np

from rodfem.algebra import E3, Array, product, pure, rotate
from rodfem.analysis.radau import Radau
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.model.values import Quantity, along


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
    system, scales, still = radau.system, radau.scales, np.zeros_like(x)
    kinematic = system.space.filled({"r": 1, "P": 1})
    flow = radau.set_time(time, material)
    for _ in range(25):
        radau.linearise(x, w, still)
        radau.factorise_real(1e5 / span)
        change = radau.real.solve(system.residual(x, w, still))
        motion, force = scales.sizes(change)
        if not np.isfinite(motion + force):
            raise InputError(
                "the motion is not determined: some part of it meets neither mass, stiffness nor drag. "
                "Give the section rhoA and rhoI, or add a support"
            )
        # Moving a mass onto its constraints in no time takes forces that mean nothing.
        x = system.space.normalise(
            x - min(1, 0.5 / (motion or 1)) * change * (kinematic if force > 100 and motion > 1e-8 else 1)
        )
        if motion < 1e-8:
            break
    else:
        raise SolveError("the parts of the rod that have no mass find no equilibrium")

    shift, moment, present = 1e6 / span, 1e-7 * span, system.residual(x, w, still)
    drift = system.distribution.add_shares(system.jacobian(x, w, still).multiply(w))
    if before is not None and (before != flow.all_speeds).any():
        radau.set_time(time, material, flow.all_speeds - before)
        drift += shift**2 * (system.residual(x, w, still) - present)
    rates = np.array([(flow.speeds[0] - flow.speeds[1]) / system.problem.rod.length, flow.speeds[0]])
    radau.set_time(time + moment, material + moment * rates)
    drift += (system.residual(x, w, still) - present) / moment
    radau.set_time(time, material)
    radau.factorise_real(shift)
    return x, (w - radau.real.solve(drift)) * kinematic
