"""Motion in time."""

import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rodfem.analysis.recorder import Condition, FileName, Recorder
from rodfem.analysis.steady import moved
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError, SolveError, explaining, is_on_every_rank, on_every_rank, warn_if_unresolved
from rodfem.fem.estimate import cell_errors
from rodfem.fem.flow import Flow
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.layers import expected_layers
from rodfem.fem.memory import check_memory
from rodfem.fem.mesh import Mesh, merge
from rodfem.fem.refinement import Attempt, until_resolved
from rodfem.fem.stations import Stations
from rodfem.io import checkpoint as checkpoints
from rodfem.model.loads import RotatingFrame
from rodfem.model.problem import Problem
from rodfem.model.snapshot import Snapshot, fresh_readings
from rodfem.parts.admissible import check_model, check_travel
from rodfem.parts.contact import calibration as softness
from rodfem.parts.contact.traction import roll_along
from rodfem.parts.rod import start as first_values
from rodfem.parts.solution import Solution, keep_for_reuse
from rodfem.results.history import History
from rodfem.results.state import State
from rodfem.solvers.progress import progress_bar
from rodfem.solvers.time.initial_values import added_rates, standing_rates
from rodfem.solvers.time.integrator import Integrator
from rodfem.solvers.time.step import Step
from rodfem.values.checks import function, instance, real, whole
from rodfem.values.readings import Readings, reading

MOST_RUNS = 5
SHORTEST = 0.02  # of the drawn length, for a rod that is about to be drawn in altogether


class _Options(NamedTuple):
    until: float
    tol: float
    velocity: Any
    angular_velocity: Any
    stop: Callable[[State], Any] | None
    step: float | None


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
) -> History:
    """The motion from a state, or from the drawn shape of a problem, to the time `until`. Collective.

    Args:
        tol: The error in time and, for a rod with no `cells`, that of the mesh, relative to the size of the motion.
        velocity, angular_velocity: Fixed-frame vectors, or `rf.along` them, that are added at the start.
        stop: A function of the state. The run ends where it becomes True, or where a number from it changes sign.
        output: A `.pvd` file for ParaView, which gets `frames` states at even times as the run goes, or a `.gif`.
        checkpoint: An `.npz` file that is kept up to date, for `rf.load`. One that got further is never lost.
        step: A fixed time step, with no control of the error, for convergence studies.

    Raises:
        SolveError: If the run cannot go on. Its `history`, like that of a `KeyboardInterrupt` or of an error
            in `stop`, has all until then.
    """
    instance(start, "the first argument of simulate", State | Problem, "a State or a Problem")
    problem = start if isinstance(start, Problem) else start.problem
    readings = fresh_readings(start) if isinstance(start, Problem) else start.solution.readings.copy()
    with on_every_rank(problem.comm):
        until, tol, frames = real(until, "until"), real(tol, "tol", "positive"), whole(frames, "frames", 2)
        if until <= readings.time:
            raise InputError(f"until = {until:g} must be after the start, which is at t = {readings.time:g}")
        if not 1e-12 <= tol <= 0.1:
            raise InputError(f"tol must be from 1e-12 to 0.1, not {tol:g}")
        step = None if step is None else real(step, "step", "positive")
        stop = None if stop is None else function(stop, "stop", "the state")
    if isinstance(start, State):
        _warn_if_changed(readings)
        start = _ready_for(start, until, tol)
    options = _Options(until, tol, velocity, angular_velocity, stop, step)
    recorder = Recorder(problem, readings, until, output, frames, checkpoint)
    adapts = problem.rod.cells is None and not (isinstance(start, State) and start.solution.rates)
    try:
        with explaining():
            if adapts:
                history = _adapted(start, readings, options, recorder)
            else:
                history = _simulate(start, None, readings, options, recorder)[0]
            recorder.conclude(history)
    except BaseException as error:
        recorder.rescue(error)
        raise
    if not adapts:
        warn_if_unresolved(history.state(history.end).error, "the end of the run")
    return history


def _warn_if_changed(readings: Readings) -> None:
    """The user may have meant the new value, or may have only used the variable again."""
    if isinstance(readings.snapshot, Snapshot) and (name := readings.snapshot.changed_variable()):
        warnings.warn(
            f"{name} has changed since this state was found, and the run keeps the value that it had then. "
            "For the new one, call steady again; to change a load at a time, make it a function of time",
            stacklevel=3,
        )


def _ready_for(state: State, until: float, tol: float) -> State:
    """A steady state, on a mesh that also suits the loads which come later."""
    solution, rod = state.solution, state.problem.rod
    if solution.rates or not solution.stations.alongs.timed:
        return state
    with reading(solution.readings.copy()), on_every_rank(state.problem.comm):
        alongs = Alongs(state.problem, rod.length, until)
        mesh = Mesh(merge(state.vertices, alongs.breaks, rod.length), state.problem.comm, state.degree)
        if rod.cells is None:
            mesh = alongs.resolving(mesh, tol)
    return moved(state, mesh, alongs) if mesh.cells > solution.mesh.cells else state


def _adapted(start: State | Problem, readings: Readings, options: _Options, recorder: Recorder) -> History:
    """One mesh serves the whole run, so that nothing jolts. The run is repeated until that mesh is fine enough."""

    def attempt(finer: Mesh | None) -> Attempt:
        first = moved(start, finer) if finer and isinstance(start, State) else start
        history, size = _simulate(first, finer, readings.copy(), options, recorder)
        mesh = history.first.mesh
        samples, allowed = history.samples, max(3 * options.tol * size, 1e-12)
        excess = [cell_errors(state.profile)[0] / allowed for state in samples]
        excess += [state.excess_missed(3 * options.tol) for state in samples]

        def reached() -> str:
            return f"the error is about {history.error / (size or 1):.1g} of the motion"

        return Attempt(history, mesh, np.max(excess, axis=0), mesh.degree + 1, reached)

    return until_resolved(attempt, MOST_RUNS)


def _simulate(
    start: State | Problem, mesh: Mesh | None, readings: Readings, options: _Options, recorder: Recorder
) -> tuple[History, float]:
    """The run on one mesh, and the size of its motion over the length."""
    until, tol, velocity, angular_velocity, stop, step = options
    with reading(readings), np.errstate(all="ignore"):
        system, x, w = prepare(start, until, mesh, tol)
        integrator = Integrator(system, readings, x, w + added_rates(system, x, velocity, angular_velocity), until, tol)
        integrator.fixed_step = step
        statistics = Statistics(system.distribution.total_count)
        history = History(Solution.of(system, integrator.x, readings, integrator.w, 0 * x), statistics)
        recorder.begin(history)
        try:
            _run(integrator, history, recorder, stop)
            recorder.flush(history)
        except (InputError, SolveError, OSError) as error:
            if isinstance(error, MemoryError) or not is_on_every_rank(error, history.comm):
                raise
            raise SolveError(f"the run ended at t = {history.end:.9g}: {error}") from error
        finally:
            statistics.iterations = integrator.radau.iterations
        keep_for_reuse(system, dynamic=True)
    return history, float(np.minimum(1, np.max(integrator.sizes.motion * (1e-3, 1))))


@explaining()
def load(path: FileName, problem: Problem) -> State:
    """The state in a checkpoint of this problem, on any number of ranks. `simulate` goes on from it. Collective."""
    instance(problem, "the second argument of load", Problem, "the rf.Problem of the checkpoint")
    return State(checkpoints.read(instance(path, "path", str | os.PathLike, "a file name"), problem), Statistics())


def prepare(
    start: State | Problem, until: float, mesh: Mesh | None = None, tol: float = 1e-6
) -> tuple[System, Any, Any]:
    """The dynamic system, and the unknowns and their rates before they are made consistent."""
    if isinstance(start, State):
        solution = start.solution
        system, x = System(solution.problem, solution.mesh, solution.stations, solution.flow, True), solution.x
        penalty = solution.penalty
        w = solution.rates[0] if solution.rates else standing_rates(system, x)
        check_model(system, start.problem.speed is not None and _ever_flows(system))
    else:
        system = _drawn_system(start, mesh, until, tol)
        x, penalty = first_values.drawn(system), None
        w = standing_rates(system, x)
    check_memory(system.space.mesh, system.cell_fields.size, "a run in time")
    if system.problem.machine:
        check_travel(system)
        system.contacts.engage(softness.in_motion(system, x, penalty, until, tol))
        x = x if penalty else roll_along(system, x)
    for item in system.problem.loads:
        if isinstance(item, RotatingFrame) and item.omega.depends_on_time() | item.center.depends_on_time():
            raise InputError("a RotatingFrame must turn steadily: to speed up, move the supports in a fixed frame")
    return system, x, w


def _ever_flows(system: System) -> bool:
    speed = system.problem.speed
    return speed is not None and (speed.depends_on_time() or bool(system.flow.speeds.any()))


def _drawn_system(problem: Problem, given: Mesh | None, until: float, tol: float) -> System:
    rod, comm = problem.rod, problem.comm
    with on_every_rank(comm):
        stations, flow = Stations(problem, Alongs(problem, rod.length, until)), Flow.steady(problem)
        mesh = given or stations.first_mesh(problem, {}, tol)
        for hold in stations.holds:
            offset = np.append(hold.directions @ (hold.position - hold.start_position) / rod.length, hold.rotation)
            if np.abs(offset).max() > 1e-7:
                raise InputError(
                    f"{hold.support} is not where the rod is drawn at t = 0: start from rf.steady(problem), "
                    "or move the support there in time"
                )
    system = System(problem, mesh, stations, flow, True)
    scales = Scales(
        system, first_values.drawn(system), check_model(system, _ever_flows(system)) + softness.imposed_tension(system)
    )
    if (
        not given
        and not isinstance(rod.cells, np.ndarray)
        and (layers := expected_layers(rod, stations, scales.applied, scales.bending))
    ):
        system = System(problem, stations.first_mesh(problem, layers, tol), stations, flow, True)
    return system


def _check_pace(history: History, until: float) -> None:
    """Chatter between stick and slip can shorten the steps for good, without their ever failing."""
    if history.first.problem.machine.rough and history.statistics.steps % 500 == 0:
        earlier, now = history.times[[-501, -1]]
        if now - earlier < 1e-5 * (until - now):
            raise SolveError(
                f"500 steps have covered only {now - earlier:.2g}, as friction chatters between stick and slip. "
                "Use a larger tol, also for the steady state at the start, and give free pulleys their inertia"
            )


def _check_length(step: Step, drawn: float, until: float) -> None:
    length, loss = step.material[-1, 0] * drawn, np.diff(step.speeds[-1, :2]).item()
    if length <= loss * (until - step.end) * (1 + 1e-9):
        raise SolveError(
            f"the length of the rod reaches zero at about t = {step.end + length / loss:.6g}, and only "
            f"{length:.3g} is left. End the run before that, with until or stop"
        )


def _run(integrator: Integrator, history: History, recorder: Recorder, stop: Callable[[State], Any] | None) -> None:
    start, comm = integrator.time, history.comm
    condition = stop and Condition(history, stop)
    with progress_bar(comm, "simulate") as bar:
        while integrator.time < integrator.until and not history.stopped:
            step = integrator.advance()
            history.append(step)
            if condition and (time := condition.met_in(step)) is not None:
                history.stop_at(time)
            recorder.update(history)
            bar((step.end - start) / (integrator.until - start))
            _check_pace(history, integrator.until)
            if step.material[-1, 0] < SHORTEST and not history.stopped:
                _check_length(step, history.first.problem.rod.length, integrator.until)
