"""Continuation of a steady state in a parameter, with its stability."""

from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from rodfem.adaptive.modes import PetscOptions, adapted_modes, path_attempt
from rodfem.adaptive.refinement import MOST_ATTEMPTS, Attempt, until_resolved
from rodfem.adaptive.steady import moved
from rodfem.algebra import Array
from rodfem.analysis.arguments import check_parameter, check_start
from rodfem.analysis.progress import progress_bar
from rodfem.errors import SolveError, on_every_rank, warn_if_unresolved
from rodfem.fem.mesh import Mesh
from rodfem.parts.solution import Solution
from rodfem.results.path import Event, Path, samples_of
from rodfem.results.state import State
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.paths.continuation import Continuation, TooCoarse
from rodfem.solvers.paths.varied import Varied
from rodfem.values.checks import choice, direction, real, whole
from rodfem.values.expressions import Parameter

KINDS = ("fold", "divergence", "flutter", "restabilisation")
AHEAD = 1.5  # a mesh that has become too coarse on the way is made for waves so many times shorter


def follow(
    state: State,
    parameter: Parameter,
    to: float,
    stop: str | None = None,
    count: int = 6,
    switch: Any = False,
    tol: float = 1e-6,
    petsc_options: PetscOptions = None,
) -> Path:
    """Follow a state, through folds, until the parameter has the value `to`. Collective.

    The parameter starts at the value that it has in the state, and its own `value` is left alone.

    Args:
        stop: The kind of event to end at: `"fold"`, `"divergence"`, `"flutter"` or `"restabilisation"`.
        count: How many of the modes that are lowest at the start to track.
        switch: True leaves along the buckled branch at the first divergence; a vector also says to which side.
        tol: For a rod with no `cells`, the error that the mesh may leave in the states and the tracked modes.

    Raises:
        SolveError: If the path does not reach `to`. Its `path`, like that of a `KeyboardInterrupt`, has all
            that was found.
    """
    check_start(state, "follow")
    with on_every_rank(state.problem.comm):
        start = check_parameter(state, parameter)
        to = real(to, "to")
        count = whole(count, "count", 1)
        tol = real(tol, "tol", "positive")
        choice(stop, "stop", (*KINDS, None))
        side = _side_of(switch)

    along = partial(_along, parameter, start, to, count, stop, side, petsc_options)
    if not state.solution.adapts:
        path, _ = along(state)
        warn_if_unresolved(path.states[-1].error, "the end of the path")
        return path

    # One mesh serves the whole path, so that the curve is smooth. It is refined for all that the path met.
    coarsest = adapted_modes(state.solution, Selection(count), tol).solution

    def attempt(finer: Mesh | None) -> Attempt[Path | None]:
        first = moved(coarsest, finer)
        try:
            path, critical = along(state if first is state.solution else State(first))
        except TooCoarse as coarse:
            order = 2 * first.mesh.degree
            return Attempt(None, first.mesh, coarse.excess * AHEAD**order, order, lambda: "shorter waves could grow")
        return path_attempt(path, samples_of(path), path.states[-1].solution, count, tol, critical)

    found = until_resolved(attempt, 2 * MOST_ATTEMPTS)
    assert found is not None
    return found


def _side_of(switch: Any) -> Array | None:
    """The direction in which to leave a divergence: zero if either side will do, and None to stay on the branch."""
    if not isinstance(switch, int | np.bool_ | None):
        return direction(switch, "switch")
    return np.zeros(3) if switch else None


def _along(
    parameter: Parameter,
    start: float,
    to: float,
    count: int,
    stop: str | None,
    side: Array | None,
    petsc_options: PetscOptions,
    state: State,
) -> tuple[Path, list[Array]]:
    """The path on one mesh, and for the critical mode of each event the share of its error in each cell."""
    solution = state.solution
    goal = 0.0 if to == start else 1.0  # in units of the whole way
    with solution.task(petsc_options) as task, progress_bar(state.problem.comm, "follow") as bar:
        system = task.system
        varied = Varied(system, parameter, start, to - start or 1.0)
        varied.set(goal)  # which refuses a goal that has no meaning
        varied.set(0.0)

        sideways = None
        if side is not None:
            sideways = np.zeros_like(solution.x)
            system.space.put(sideways, "r", side[:, None, None])

        def snapshot(x: Array) -> State:
            return State(Solution.of(system, task.log, x))

        with closing(Continuation(task, varied, solution.x, goal, state, snapshot, count, solution.adapts)) as branch:
            branch.start()
            try:
                branch.run(stop, sideways, bar)
            except KeyboardInterrupt as interrupt:
                vars(interrupt)["path"] = _path(branch, parameter, varied)
                raise
            except SolveError as error:
                ended = f"follow ended at {parameter.name} = {branch.values[-1]:.8g}, short of {to:g}"
                failure = SolveError(f"{ended}: {error}")
                failure.path = _path(branch, parameter, varied)
                raise failure from error
        critical = [crossing.found.errors for crossing in branch.crossings if crossing.found.errors is not None]
        return _path(branch, parameter, varied), critical


def _path(branch: Continuation[State], parameter: Parameter, varied: Varied) -> Path:
    events = []
    for crossing in branch.crossings:
        found = crossing.found
        value = varied.value(found.z[-1])
        events.append(Event(found.kind, value, found.frequency, crossing.state, found.stable, crossing.after))
    return Path(parameter, branch.states, branch.values, branch.tracks.rows, branch.stable, events)
