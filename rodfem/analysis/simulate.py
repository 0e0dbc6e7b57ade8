"""Motion in time."""

import os
import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from rodfem.adaptive.modes import PetscOptions
from rodfem.adaptive.preparation import prepare, ready_for
from rodfem.adaptive.refinement import Attempt, until_resolved
from rodfem.adaptive.steady import moved
from rodfem.analysis.progress import progress_bar
from rodfem.analysis.recorder import Condition, FileName, Recorder
from rodfem.core.log import Log
from rodfem.core.task import Task
from rodfem.errors import (
    UNRESOLVED_ERROR,
    InputError,
    SolveError,
    explaining,
    is_on_every_rank,
    on_every_rank,
    warn_if_unresolved,
)
from rodfem.fem.mesh import Mesh
from rodfem.io import checkpoint as checkpoints
from rodfem.linalg.options import petsc_options_of
from rodfem.model.problem import Problem
from rodfem.model.snapshot import Snapshot, fresh_readings
from rodfem.parts.solution import Solution, keep_for_reuse
from rodfem.queries.trajectory import Trajectory
from rodfem.results.history import History
from rodfem.results.state import State
from rodfem.solvers.time.integrator import Integrator
from rodfem.solvers.time.step import Step
from rodfem.values.checks import function, instance, real, whole
from rodfem.values.readings import Readings, reading

MOST_RUNS_WITH_KINKS = 3  # no mesh resolves one that travels, so they are only kept from spoiling the shape
MOST_RUNS = 5  # on ever finer meshes
TIGHTEST_TOL = 1e-12
LOOSEST_TOL = 0.1
MESH_SHARE = 3  # times the tolerance: what the estimate of the mesh may be at its worst time
ROUNDING = 1e-12  # of the length: an error that no mesh can remove
ALONG_SHARE = 1e-3  # of the motion along the rod, which counts as one across it
CHATTER_STEPS = 500  # so many steps must cover
CHATTER_PACE = 1e-5  # this part of the rest of the run
NEARLY_DRAWN_IN = 0.02  # of the drawn length; a shorter rod is checked for whether it will vanish
VANISHING_SLACK = 1e-9  # relative; a length that reaches zero just at the end of the run is refused too


class _Options(NamedTuple):
    until: float
    tol: float
    velocity: Any
    angular_velocity: Any
    stop: Callable[[State], Any] | None
    step: float | None
    petsc_options: PetscOptions


def simulate(
    start: State | Problem,
    until: float,
    tol: float = 1e-6,
    velocity: Any = (0, 0, 0),
    angular_velocity: Any = (0, 0, 0),
    stop: Callable[[State], Any] | None = None,
    output: FileName | None = None,
    frames: int = 100,
    checkpoint: FileName | None = None,
    step: float | None = None,
    petsc_options: PetscOptions = None,
) -> History:
    """The motion from a state, or from the drawn shape of a problem, to the time `until`. Collective.

    Args:
        tol: The error in time and, for a rod with no `cells`, that of the mesh, relative to the size of the motion.
        velocity, angular_velocity: Fixed-frame vectors, or `rf.along` them, that are added at the start.
        stop: A function of the state. The run ends where it becomes True, or where a number from it changes sign.
        output: A `.pvd` file for ParaView, which gets `frames` states at even times as the run goes, or a `.gif`.
        checkpoint: An `.npz` file that is kept up to date, for `rf.load`. One that got further is never lost.
        step: A fixed time step, with no control of the error, for convergence studies.
        petsc_options: Options of the KSP that solves for the stages of each step.

    Raises:
        SolveError: If the run cannot go on. Its `history`, like that of a `KeyboardInterrupt` or of an error
            in `stop`, has all until then.
    """
    instance(start, "the first argument of simulate", State | Problem, "a State or a Problem")
    problem = start if isinstance(start, Problem) else start.problem
    readings = fresh_readings(start) if isinstance(start, Problem) else start.solution.readings.copy()
    with on_every_rank(problem.comm):
        until = real(until, "until")
        tol = real(tol, "tol", "positive")
        frames = whole(frames, "frames", 2)
        if until <= readings.time:
            raise InputError(f"until = {until:g} must be after the start, which is at t = {readings.time:g}")
        if not TIGHTEST_TOL <= tol <= LOOSEST_TOL:
            raise InputError(f"tol must be from {TIGHTEST_TOL:g} to {LOOSEST_TOL:g}, not {tol:g}")
        step = None if step is None else real(step, "step", "positive")
        stop = None if stop is None else function(stop, "stop", "the state")

    origin: Solution | Problem = problem
    if isinstance(start, State):
        _warn_if_changed(readings)
        origin = ready_for(start.solution, until, tol)
    options = _Options(until, tol, velocity, angular_velocity, stop, step, petsc_options)
    recorder = Recorder(problem, readings, until, output, frames, checkpoint)
    is_in_motion = isinstance(origin, Solution) and bool(origin.rates)
    adapts = problem.rod.cells is None and not is_in_motion

    try:
        with explaining():
            if adapts:
                trajectory = _adapted(origin, readings, options, recorder)
            else:
                trajectory, _ = _simulate(origin, None, readings, options, recorder)
            recorder.conclude()
    except BaseException as error:
        recorder.rescue(error)
        raise
    if not adapts or trajectory.first_kink < until:
        warn_if_unresolved(trajectory.solution_at(trajectory.end).error, "the end of the run")
    return History(trajectory)


def _warn_if_changed(readings: Readings) -> None:
    """The user may have meant the new value, or may have only used the variable again."""
    if isinstance(readings.snapshot, Snapshot) and (name := readings.snapshot.changed_variable()):
        warnings.warn(
            f"{name} has changed since this state was found, and the run keeps the value that it had then. "
            "For the new one, call steady again; to change a load at a time, make it a function of time",
            stacklevel=3,
        )


def _adapted(start: Solution | Problem, readings: Readings, options: _Options, recorder: Recorder) -> Trajectory:
    """One mesh serves the whole run, so that nothing jolts. The run is repeated until that mesh is fine enough."""

    runs = 0

    def attempt(finer: Mesh | None) -> Attempt[Trajectory]:
        nonlocal runs
        runs += 1
        first = moved(start, finer) if isinstance(start, Solution) else start
        trajectory, size = _simulate(first, finer, readings.copy(), options, recorder)

        mesh = trajectory.first.mesh
        samples = trajectory.samples()
        allowed = MESH_SHARE * options.tol
        excess = [sample.excess_missed(allowed) for sample in samples]
        for sample in samples:
            errors = sample.profile.cell_errors[0]
            if sample.readings.time <= trajectory.first_kink:
                excess.append(errors / max(allowed * size, ROUNDING))
            elif runs < MOST_RUNS_WITH_KINKS:
                excess.append(errors / max(allowed * size, UNRESOLVED_ERROR))

        def reached() -> str:
            return f"the error is about {max(sample.error for sample in samples) / (size or 1):.1g} of the motion"

        return Attempt(trajectory, mesh, np.max(excess, axis=0), mesh.degree + 1, reached)

    return until_resolved(attempt, MOST_RUNS)


def _simulate(
    start: Solution | Problem, mesh: Mesh | None, readings: Readings, options: _Options, recorder: Recorder
) -> tuple[Trajectory, float]:
    """The run on one mesh, and the size of its motion over the length."""
    until, tol, velocity, angular_velocity, stop, step, petsc_options = options
    with reading(readings), petsc_options_of(petsc_options, eigenproblem=False) as petsc, np.errstate(all="ignore"):
        system, x, w = prepare(start, until, tol, mesh)
        w = w + system.line.added_rates(x, velocity, angular_velocity)
        task = Task(system, system.scales(x), petsc, Log(system.distribution.total_count))
        with closing(Integrator(task, x, w, until, tol)) as integrator:
            petsc.check_all_were_read(eigenproblem=False)  # now, and not after a long run
            integrator.fixed_step = step
            first = Solution.of(system, task.log, integrator.x, integrator.w, np.zeros_like(x))
            trajectory = Trajectory(first, task.log)
            recorder.begin(trajectory)
            try:
                _run(integrator, trajectory, recorder, stop)
                recorder.flush()
            except (InputError, SolveError, OSError) as error:
                if isinstance(error, MemoryError) or not is_on_every_rank(error, trajectory.comm):
                    raise
                raise SolveError(f"the run ended at t = {trajectory.end:.9g}: {error}") from error
        keep_for_reuse(system)
    trajectory.first_kink = integrator.first_kink

    moved_at_all, moved_across = integrator.sizes.motion
    return trajectory, min(1.0, float(max(ALONG_SHARE * moved_at_all, moved_across)))


@explaining()
def load(path: FileName, problem: Problem) -> State:
    """The state in a checkpoint of this problem, on any number of ranks. `simulate` goes on from it. Collective."""
    instance(problem, "the second argument of load", Problem, "the rf.Problem of the checkpoint")
    return State(checkpoints.read(instance(path, "path", str | os.PathLike, "a file name"), problem))


def _check_pace(trajectory: Trajectory, until: float) -> None:
    """Chatter between stick and slip can shorten the steps for good, without their ever failing."""
    if trajectory.first.problem.machine.rough and trajectory.log.steps % CHATTER_STEPS == 0:
        covered = trajectory.end - trajectory.times[-1 - CHATTER_STEPS]
        if covered < CHATTER_PACE * (until - trajectory.end):
            raise SolveError(
                f"{CHATTER_STEPS} steps have covered only {covered:.2g}, as friction chatters between stick and slip. "
                "Use a larger tol, also for the steady state at the start, and give free pulleys their inertia"
            )


def _check_length(step: Step, drawn: float, until: float) -> None:
    length = step.transported[-1, 0] * drawn
    loss = np.diff(step.speeds[-1, :2]).item()  # of length, per time
    if length <= loss * (until - step.end) * (1 + VANISHING_SLACK):
        raise SolveError(
            f"the length of the rod reaches zero at about t = {step.end + length / loss:.6g}, and only "
            f"{length:.3g} is left. End the run before that, with until or stop"
        )


def _run(
    integrator: Integrator, trajectory: Trajectory, recorder: Recorder, stop: Callable[[State], Any] | None
) -> None:
    start, until = integrator.time, integrator.until
    condition = Condition(trajectory, stop) if stop else None
    with progress_bar(trajectory.comm, "simulate") as bar:
        while integrator.time < until and not trajectory.stopped:
            step = integrator.advance()
            trajectory.append(step)
            if condition and (time := condition.met_in(step)) is not None:
                trajectory.stop_at(time)
            recorder.update()
            bar((step.end - start) / (until - start))
            _check_pace(trajectory, until)
            if step.transported[-1, 0] < NEARLY_DRAWN_IN and not trajectory.stopped:
                _check_length(step, trajectory.first.problem.rod.length, until)
