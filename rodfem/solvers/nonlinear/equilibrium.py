"""The ways to an equilibrium, by what there is to start from. All is collective."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import LIMP
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.solvers.homotopy import drive
from rodfem.solvers.nonlinear.guess import Guess
from rodfem.solvers.nonlinear.load_stepping import LoadStepping
from rodfem.solvers.nonlinear.partly_loaded import PartlyLoaded


class Equilibrium(NamedTuple):
    """Attributes:
    buckled: Whether it is beyond a buckling load that loading has passed.
    """

    x: Array
    buckled: bool = False


def from_drawing(task: Task, x: Array, tolerance: float, stress_free: bool) -> Equilibrium:
    system, scales = task.system, task.scales
    with _partly_loaded(task, x, tolerance, "load stepping") as loaded:
        if system.structure.starts_locked():
            # Its path has no tangent at the start. With a little compliance that fades on the way, it has.
            loaded.give = system.structure.give / scales.force
        start = loaded.small_support_motion()
        if loaded.give:
            start /= 2

        lever = _lever(system, x) / scales.length if stress_free else 1
        if scales.force * lever > LIMP * scales.stiffness:
            # What is limp takes its loads at once, unless they would buckle it on the way.
            found = loaded.creep(x, start, patient=False)
            if found is not None and not loaded.buckling.passed(found, start):
                return _step_up(loaded, found, start)
            loaded.gauged.regauge(x)

        if len(task.symmetries.find(x, loaded=False)) > len(loaded.gauged.neutral):
            # A pendulum, or a slack span between pins, has no stiffness until it is loaded.
            x, fraction = _loaded_a_little(loaded, x, min(start, scales.stiffness / scales.force))
            return _step_up(loaded, x, fraction)

        if not stress_free:
            return _step_up(loaded, loaded.settle(x, 0.0), 0.0)
        loaded.move_to(0.0)
        loaded.newton.linearise(x, 0.0)
        return _step_up(loaded, x, 0.0, stable=True)


def from_solution(task: Task, x: Array, tolerance: float, judged: bool) -> Equilibrium:
    """From that of a problem nearby, or of another mesh.

    Args:
        judged: Whether to find out if the result is `buckled`.
    """
    with _partly_loaded(task, x, tolerance, "releasing the guess") as loaded:
        task.system.structure.check_mesh(x, 1.0)
        loaded.holding = np.zeros_like(x)
        x = loaded.with_resultants(x, 0.0)
        loaded.holding = loaded.residual(x, 0.0)
        loaded.newton.linearise(x, 1.0)
        x = _step_up(loaded, x, 0.0).x
        return Equilibrium(x, judged and loaded.buckling.passed(x, 1.0))


def from_shape(task: Task, x: Array, tolerance: float) -> Equilibrium:
    """From positions that have no forces yet."""
    with _partly_loaded(task, x, tolerance, "Newton's method from the guess") as loaded:
        task.system.structure.check_mesh(x, 1.0)
        guess = Guess(task, loaded.gauged, x, tolerance)
        return Equilibrium(loaded.finish(guess.equilibrium(lambda x: loaded.relax(x, 1.0))))


def by_creeping(task: Task, x: Array, tolerance: float, in_place: bool, finished: bool = False) -> Equilibrium:
    """For a path that has kinks, or no tangent.

    Args:
        in_place: Whether the supports are at their targets already.
        finished: Whether to make sure that no gauge has to push, and to find out if the result is `buckled`.
    """
    with _partly_loaded(task, x, tolerance, "creeping") as loaded:
        stages = 1
        if not in_place:
            structure = task.system.structure
            loaded.give = structure.give / task.scales.force if structure.starts_locked() else 0.0
            fewest_stages = 2 if loaded.give else 1
            stages = math.ceil(fewest_stages / loaded.small_support_motion())

        for stage in range(stages):
            x = loaded.relax(x, (stage + 1) / stages)
        if not finished:
            return Equilibrium(x)
        x = loaded.finish(x)
        return Equilibrium(x, loaded.buckling.passed(x, 1.0))


@contextmanager
def _partly_loaded(task: Task, x: Array, tolerance: float, stage: str) -> Iterator[PartlyLoaded]:
    task.log.begin(stage)
    # A step that is not finite is refused by its control.
    with closing(PartlyLoaded(task, x, tolerance)) as loaded, np.errstate(all="ignore"):
        yield loaded


def _step_up(loaded: PartlyLoaded, x: Array, fraction: float, stable: bool = False) -> Equilibrium:
    cleared = False
    if fraction < 1:
        stepping = LoadStepping(loaded, x, fraction, stable)
        drive(stepping, loaded.task.log, fraction)
        x = stepping.x
        cleared = stepping.cleared

    x = loaded.finish(x)
    buckled = not cleared and loaded.holding is None and loaded.buckling.passed(x, 1.0)
    return Equilibrium(x, buckled)


def _loaded_a_little(loaded: PartlyLoaded, x: Array, fraction: float) -> tuple[Array, float]:
    """The state at this fraction; or at a smaller one, if the supports have pushed the structure past buckling."""
    scales = loaded.scales
    shift, _ = loaded.system.imposed_motion()
    compliance = loaded.system.structure.compliance() + loaded.give
    harmless = scales.stiffness * compliance * scales.length  # the shift that pushes with the `stiffness`
    if 0 < harmless < fraction * shift:
        found = loaded.creep(x, fraction, patient=False)
        if found is not None and not loaded.buckling.passed(found, fraction):
            return found, fraction
        loaded.gauged.regauge(x)
        fraction = harmless / shift
        loaded.let_loads_lead()
    return loaded.relax(x, fraction), fraction


def _lever(system: System, x: Array) -> float:
    """The longest lever that a load can have. That of a coil is short, so a coil is far from limp."""
    distances = np.linalg.norm(x[system.structure.positions], axis=0)
    return float(system.distribution.max(distances.max(initial=0)))
