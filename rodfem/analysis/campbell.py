"""Frequencies at given values of a parameter: the data of a Campbell diagram."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rodfem.adaptive.modes import PetscOptions, adapted_modes, path_attempt
from rodfem.adaptive.refinement import Attempt, until_resolved
from rodfem.adaptive.steady import moved
from rodfem.algebra import Array
from rodfem.analysis.arguments import check_parameter, check_start
from rodfem.analysis.progress import progress_bar
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.mesh import Mesh
from rodfem.parts.solution import Solution
from rodfem.results.path import Path, samples_of
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.tracking import Tracks, match
from rodfem.solvers.paths.stepper import Stepper
from rodfem.solvers.paths.varied import Varied
from rodfem.values.checks import real_array, whole
from rodfem.values.expressions import Parameter

MESH_TOL = 1e-6  # the error that the mesh may leave in the states and the modes
ROOM = 100  # the modes at the start are so many times more accurate than that, since their shapes change on the way
CLOSE = 1e-4  # the relative distance of two roots that a search could take for one
ALIKE = 0.8  # the likeness of two shapes from which they are the same mode
ROOT_TOLERANCE = 1e-7  # of the eigenvectors; the eigenvalues are far better
SPARE_ROOTS = 2  # that a fresh search finds beyond those that are needed


def campbell(
    state: State, parameter: Parameter, values: ArrayLike, count: int = 6, petsc_options: PetscOptions = None
) -> Path:
    """The state and its modes at each of the values in turn. Collective.

    The `count` modes that are lowest at the first value are tracked through crossings.
    `follow` finds the events between the values.
    """
    check_start(state, "campbell")
    with on_every_rank(state.problem.comm):
        start = check_parameter(state, parameter)
        values = real_array(values, "values")
        count = whole(count, "count", 1)
        if values.ndim != 1 or not len(values):
            raise InputError(f"values must be a list of one or more numbers, and has the shape {values.shape}")

    if not state.solution.adapts:
        return _through(state.solution, parameter, start, values, count, petsc_options)
    coarsest = adapted_modes(state.solution, Selection(count), MESH_TOL / ROOM).solution

    def attempt(finer: Mesh | None) -> Attempt[Path]:
        path = _through(moved(coarsest, finer), parameter, start, values, count, petsc_options)
        return path_attempt(path, samples_of(path), path.states[-1].solution, count, MESH_TOL)

    return until_resolved(attempt)


def _through(
    first: Solution, parameter: Parameter, start: float, values: Array, count: int, petsc_options: PetscOptions
) -> Path:
    with first.task(petsc_options) as task, ExitStack() as stack:
        system = task.system
        varied = Varied(system, parameter, start, 1.0)
        changes = values - start
        for extreme in (changes.min(), changes.max()):
            varied.set(extreme)
            system.check_steady()
        varied.set(0.0)
        task = replace(task, scales=varied.scales_up_to(changes[np.abs(changes).argmax()], first.x))

        stepper = stack.enter_context(closing(Stepper(task, varied, first.x)))
        pencil = stack.enter_context(closing(Pencil(task)))
        bar = stack.enter_context(progress_bar(system.comm, "campbell"))
        pencil.tolerance = ROOT_TOLERANCE

        states: list[State] = []
        for change in changes.tolist():
            x = stepper.move_to(change)
            pencil.linearise(x, stepper.gauged.neutral)
            if not states:
                roots = pencil.roots(count)
                tracks = Tracks(roots, count)
            else:
                roots, successors = _next_roots(pencil, roots, tracks, max(count, tracks.needed))
                tracks.extend(roots, successors)
            states.append(State(Solution.of(system, task.log, x)))
            bar(len(states) / len(values))
    return Path(parameter, states, values, tracks.rows, None, [])


def _next_roots(pencil: Pencil, before: Roots, tracks: Tracks, count: int) -> tuple[Roots, Array]:
    """The roots now, and the successor of each root before. A search from those is cheap, if it finds them again."""
    distribution = pencil.system.distribution
    has_close_pair = (np.abs(np.diff(before.values)) < CLOSE * np.abs(before.values[1:])).any()
    if not has_close_pair:
        roots = pencil.roots(count, before, repeated=False)
        successors, likeness = match(before, roots, pencil.metric, distribution)
        if likeness[tracks.places[tracks.places >= 0]].min(initial=1) > ALIKE:
            return roots, successors
    roots = pencil.roots(count + SPARE_ROOTS)
    return roots, match(before, roots, pencil.metric, distribution)[0]
