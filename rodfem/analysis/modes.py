"""Vibration about a steady state."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.steady import moved
from rodfem.core.scales import Scales
from rodfem.errors import InputError, on_every_rank, warn_if_unresolved
from rodfem.fem.estimate import frequency_errors, refined, unreached
from rodfem.fem.mesh import Mesh
from rodfem.fem.refinement import MOST_ATTEMPTS, Attempt, until_resolved
from rodfem.linalg.solver import option_prefix
from rodfem.parts.rod.waves import Waves
from rodfem.parts.symmetries import Symmetries
from rodfem.results.modes import Modes
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.spectrum import check_start, quiet
from rodfem.values.checks import real, whole

UNDAMPED = 1e-8  # a damping ratio below this is rounding
MOST_HALVINGS = 6


def modes(
    state: State,
    count: int | None = 6,
    tol: float = 1e-6,
    petsc_options: Mapping[str, Any] | None = None,
    near: float | None = None,
    max_damping: float | None = None,
) -> Modes:
    """The small motions `x exp(λ t)` about a steady state. Collective.

    Args:
        count: How many, from the smallest `|λ|` up; fewer if the model has no more. None asks for all of the mesh.
        tol: For a rod with no `cells`, the relative error that the mesh may leave in the eigenvalues.
        petsc_options: Options of the EPS and of the KSP that inverts the shifted matrix.
        near: A circular frequency, to take the modes whose frequencies are nearest to it instead.
        max_damping: Take only modes with a smaller damping ratio.
    """
    check_start(state, "modes")
    with on_every_rank(state.problem.comm):
        count, tol = None if count is None else whole(count, "count", 1), real(tol, "tol", "positive")
        near = None if near is None else real(near, "near", "zero or positive")
        max_damping = None if max_damping is None else real(max_damping, "max_damping", "positive")
        if count is None and near is not None:
            raise InputError("near needs a count: count=None asks for all the modes of the mesh")
    selection = Selection(count, near, max_damping)
    if state.problem.rod.cells is not None or count is None:
        found = on_its_mesh(state, selection, petsc_options)[0]
        warn_if_unresolved(found.error if count else 0, "these modes")
    else:
        found = adapted_modes(state, selection, tol, petsc_options)
    found.take_verdict_from(state)
    return found


def adapted_modes(state: State, selection: Selection, tol: float, options: Mapping[str, Any] | None = None) -> Modes:
    """On a mesh that is refined until their error is below `tol`."""
    if selection.near:
        state = resolving(state, selection.near, tol / 50)

    def attempt(finer: Mesh | None) -> Attempt:
        nonlocal state
        state = moved(state, finer) if finer else state
        (found, errors), mesh = on_its_mesh(state, selection, options), state.solution.mesh
        excess = (found.error > tol / 5) * 5 * mesh.cells * errors.max(axis=0, initial=0) / tol
        return Attempt(
            found, mesh, excess, 2 * mesh.degree, lambda: f"the error of the eigenvalues is about {found.error:.1g}"
        )

    found = until_resolved(attempt)
    found.error = max(found.error, found.state.error)  # the modes are no better than the state that they are about
    undamped = np.abs(found.damping_ratios).max(initial=0) < UNDAMPED
    plain = undamped and not state.solution.stations.alongs.has_fields
    if plain or state.problem.machine or not len(found):
        return found
    return _confirmed(found, selection, tol, options)


def _confirmed(found: Modes, selection: Selection, tol: float, options: Mapping[str, Any] | None) -> Modes:
    """The modes on the first mesh on which halved cells move them by less than `tol`.

    The smoothness of a mode tells the error of a plain vibration only. A root that grows or decays can be far more
    sensitive, and drag and fields have kinks that no mode shows.
    """
    for _ in range(MOST_HALVINGS):
        mesh = found.state.solution.mesh
        finer = on_its_mesh(moved(found.state, mesh.split(np.full(mesh.cells, 2))), selection, options)[0]
        # Undamped flutter has two roots ±σ + iω of one size, and either may be the last that is listed.
        others = np.append(finer.eigenvalues, -finer.eigenvalues.conj())
        distances = np.abs(np.subtract.outer(found.eigenvalues, others)).min(axis=1, initial=np.inf)
        change = float((distances / np.abs(found.eigenvalues)).max())
        if change < tol / 2:
            found.error = max(found.error, change)
            return found
        found = finer
    raise unreached(mesh, f"the error of the eigenvalues is about {change:.1g}")


def resolving(state: State, frequency: float, error: float, most: float = np.inf) -> State:
    """The state on a mesh that holds the waves of a frequency, or the `most` half waves.

    A coarser one has no modes there by which to judge it.
    """
    for _ in range(MOST_ATTEMPTS):
        mesh = state.solution.mesh
        with state.solution.revived(dynamic=True) as (system, _), quiet():
            excess = Waves(system, state.solution.x).excess(frequency, error, most)
        if mesh.comm.allreduce(excess.max(initial=0), max) <= 1:
            break
        reached = f"the waves of the frequency {frequency:g} are still too short"
        state = moved(state, refined(mesh, excess, 2 * mesh.degree, reached))
    return state


def on_its_mesh(state: State, selection: Selection, options: Mapping[str, Any] | None = None) -> tuple[Modes, Array]:
    """The modes, and each cell's share of the error of each."""
    with state.solution.revived(dynamic=True) as (system, _), option_prefix(options) as prefix, quiet() as stack:
        x = state.solution.x
        scales = Scales(system, x)
        neutral = Symmetries(system, scales).find(x)
        pencil = stack.enter_context(closing(Pencil(system, scales, prefix)))
        pencil.linearise(x, neutral)
        roots, shown = selection.find(pencil)
        twins = np.abs(np.subtract.outer(roots.values, roots.values[shown])) <= 1e-7 * np.abs(roots.values[shown])
        chosen = roots.select(np.append(shown, np.setdiff1d(np.flatnonzero(twins.any(axis=1)), shown)))
        vectors = pencil.completed(chosen)
        found = Modes(state, system.space, (chosen.values, vectors), len(shown), neutral.names())
        errors = frequency_errors(system.space, vectors[: len(shown)], pencil.metric)
        found.error = float(system.distribution.sum(errors.sum(axis=1)).max(initial=0))
        return found, errors
