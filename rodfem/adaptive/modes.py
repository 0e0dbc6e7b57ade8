"""Modes, on a mesh that is fine enough for them. All is collective."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rodfem.adaptive.refinement import Attempt, until_resolved
from rodfem.adaptive.steady import moved
from rodfem.algebra import Array
from rodfem.fem.functions.located import DIFFERENCE_STEP
from rodfem.fem.mesh import Mesh
from rodfem.fem.space import Space
from rodfem.parts.solution import Solution
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import SAME_ROOT, Roots
from rodfem.solvers.eigen.selection import Selection

UNDAMPED = 1e-8  # a damping ratio below this is rounding
MARGIN = 5  # by which the estimated error of an eigenvalue must undercut the tolerance
WAVE_MARGIN = 50  # the same for the error that the dispersion of the cells foretells
ROUNDED_POSITION = 1e-15  # relative; a few operations lie between a node and a field's value
MOST_HALVINGS = 6

type PetscOptions = Mapping[str, Any] | None


class FoundModes(NamedTuple):
    """Attributes:
    roots: Those that were asked for, and then their twins: a sensitivity needs a repeated root whole.
    listed: The number of the former.
    turnings: For each of those, the quaternions at the nodes and their change.
    neutral: The motions that meet no stiffness, in words.
    errors: For each of those roots, the share of its relative error in each of this rank's cells.
    """

    solution: Solution
    space: Space
    roots: Roots
    listed: int
    turnings: list[tuple[Array, Array]]
    neutral: list[str]
    errors: Array
    error: float

    @property
    def eigenvalues(self) -> Array:
        return self.roots.values[: self.listed]


def modes_on_its_mesh(solution: Solution, selection: Selection, options: PetscOptions = None) -> FoundModes:
    with solution.task(options) as task, closing(Pencil(task)) as pencil:
        x, line = solution.x, task.system.line
        line.check_vibrates(x)
        neutral = task.symmetries.find(x)
        pencil.linearise(x, neutral)
        roots, shown = selection.find(pencil)
        distances = np.abs(np.subtract.outer(roots.values, roots.values[shown]))
        twins = np.flatnonzero((distances <= SAME_ROOT * np.abs(roots.values[shown])).any(axis=1))
        chosen = roots.select(np.append(shown, np.setdiff1d(twins, shown)))
        whole = Roots(chosen.values, pencil.completed(chosen))

        vectors = whole.vectors[: len(shown)]
        turnings, errors = [line.turning(x, vector) for vector in vectors], line.mode_errors(vectors, pencil.metric)
        error = float(line.distribution.sum(errors.sum(axis=1)).max(initial=0))
        return FoundModes(solution, line.space, whole, len(shown), turnings, neutral.names(), errors, error)


def adapted_modes(solution: Solution, selection: Selection, tol: float, options: PetscOptions = None) -> FoundModes:
    """On a mesh that is refined until their error is below `tol`."""
    if selection.near:
        solution = resolving(solution, selection.near, tol / WAVE_MARGIN)

    def attempt(finer: Mesh | None) -> Attempt[FoundModes]:
        nonlocal solution
        solution = moved(solution, finer)
        found, mesh, allowed = modes_on_its_mesh(solution, selection, options), solution.mesh, tol / MARGIN
        excess = (found.error > allowed) * mesh.cells * found.errors.max(axis=0, initial=0) / allowed
        return Attempt(found, mesh, excess, 2 * mesh.degree, partial(_reached, found.error))

    found = until_resolved(attempt)
    undamped = np.abs(found.roots.damping_ratios).max(initial=0) < UNDAMPED
    plain = undamped and not solution.stations.alongs.has_fields
    if found.listed and not plain and not solution.problem.machine:
        found = _confirmed(found, selection, tol, options)
    # They are no better than their state, or than the gradients of its fields.
    return found._replace(error=max(found.error, found.solution.error, _gradient_error(found)))


def _gradient_error(found: FoundModes) -> float:
    """Those gradients are differences, which round more the further the rod is from the origin."""
    if not found.solution.stations.alongs.has_fields:
        return 0.0
    distance = 1 + np.linalg.norm(found.space.origin) / found.solution.flow.length
    return float(ROUNDED_POSITION * distance / DIFFERENCE_STEP)


def _confirmed(found: FoundModes, selection: Selection, tol: float, options: PetscOptions) -> FoundModes:
    """The modes on the first mesh on which halved cells move them by less than `tol`.

    The smoothness of a mode tells the error of a plain vibration only. A root that grows or decays can be far more
    sensitive, and drag and fields have kinks that no mode shows.
    """

    def attempt(finer: Mesh | None) -> Attempt[FoundModes]:
        nonlocal found
        if finer is None:
            return Attempt.halving(found, found.solution.mesh, partial(_reached, found.error))
        coarse, found = found, modes_on_its_mesh(moved(found.solution, finer), selection, options)
        # Halving the cells at least halves the error, also at a kink.
        error = 2 * _largest_change(coarse.eigenvalues, found.eigenvalues)
        if error < tol:
            return Attempt.enough(coarse._replace(error=max(coarse.error, error)), finer)
        return Attempt.halving(found, finer, partial(_reached, error))

    return until_resolved(attempt, 1 + MOST_HALVINGS)


def _largest_change(before: Array, after: Array) -> float:
    # Undamped flutter has two roots ±σ + iω of one size, and either may be the last that is listed.
    distances = np.abs(np.subtract.outer(before, np.append(after, -after.conj()))).min(axis=1, initial=np.inf)
    return float((distances / np.abs(before)).max())


def _reached(error: float) -> str:
    return f"the error of the eigenvalues is about {error:.1g}"


def resolving(solution: Solution, frequency: float, error: float, most: float = np.inf) -> Solution:
    """On a mesh that holds the waves of a frequency, or the `most` half waves.

    A coarser one has no modes there by which to judge it.
    """

    def attempt(finer: Mesh | None) -> Attempt[Solution]:
        nonlocal solution
        solution = moved(solution, finer)
        with solution.revived(dynamic=True) as system, np.errstate(all="ignore"):
            excess = system.waves(solution.x).excess(frequency, error, most)
        reached = f"the waves of the frequency {frequency:g} are still too short"
        return Attempt(solution, solution.mesh, excess, 2 * solution.mesh.degree, lambda: reached)

    return until_resolved(attempt, insist=False)


def path_attempt[Result](
    result: Result, samples: Sequence[Solution], last: Solution, count: int, tol: float, critical: Sequence[Array] = ()
) -> Attempt[Result]:
    """How far the mesh of a path is too coarse for some of its states, its last modes and the `critical` ones."""
    mesh = last.mesh
    excesses = [sample.profile.cell_errors[0] / tol + sample.excess_missed(tol) for sample in samples]
    for shares in (*critical, *modes_on_its_mesh(last, Selection(count)).errors):
        if mesh.comm.allreduce(shares.sum()) > tol / MARGIN:
            # The errors of eigenvalues fall at twice the order, and so need fewer new cells.
            excesses.append((MARGIN * mesh.cells * shares / tol) ** ((mesh.degree + 1) / (2 * mesh.degree)))

    def reached() -> str:
        return f"the error is about {max(sample.error for sample in samples):.1g}"

    return Attempt(result, mesh, np.max(excesses, axis=0), mesh.degree + 1, reached)
