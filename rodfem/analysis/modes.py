"""Vibration and stability about a steady state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.neutral import Symmetries
from rodfem.analysis.refining import Attempt, until_resolved
from rodfem.analysis.scales import Scales
from rodfem.analysis.stability import Pencils, check_start, quiet
from rodfem.analysis.steady import moved
from rodfem.analysis.tracking import listed
from rodfem.discrete.estimate import frequency_errors
from rodfem.discrete.linear import option_prefix
from rodfem.discrete.mesh import Mesh
from rodfem.errors import on_every_rank, warn_if_unresolved
from rodfem.model.checks import real, whole
from rodfem.results.modes import Modes
from rodfem.results.state import State

FEWEST_EXAMINED = 8  # modes behind a verdict on stability


def modes(
    state: State, count: int | None = 6, tol: float = 1e-6, petsc_options: Mapping[str, Any] | None = None
) -> Modes:
    """The small motions `x exp(λ t)` about a steady state. Collective.

    Args:
        count: How many, from the smallest `|λ|` up; fewer if the model has no more. None asks for all of the mesh.
        tol: For a rod with no `cells`, the relative error that the mesh may leave in the eigenvalues.
        petsc_options: Options of the EPS and of the KSP that inverts the shifted matrix.
    """
    check_start(state, "modes")
    with on_every_rank(state.problem.comm):
        count, tol = None if count is None else whole(count, "count", 1), real(tol, "tol", "positive")
    if state.problem.rod.cells is not None or count is None:
        found = on_its_mesh(state, count, petsc_options)[0]
        warn_if_unresolved(found.error if count else 0, "these modes")
        return found

    def attempt(finer: Mesh | None) -> Attempt:
        nonlocal state
        state = moved(state, finer) if finer else state
        (found, errors), mesh = on_its_mesh(state, count, petsc_options), state.solution.mesh
        excess = (found.error > tol / 5) * 5 * mesh.cells * errors.max(axis=0, initial=0) / tol
        return Attempt(
            found, mesh, excess, 2 * mesh.degree, lambda: f"the error of the eigenvalues is about {found.error:.1g}"
        )

    return until_resolved(attempt)


def is_stable(state: State) -> bool:
    """Collective."""
    return modes(state).stable


def on_its_mesh(state: State, count: int | None, options: Mapping[str, Any] | None = None) -> tuple[Modes, Array]:
    """The modes, and each cell's share of the error of each."""
    with state.solution.revived(dynamic=True) as (system, _), option_prefix(options) as prefix, quiet() as stack:
        x = state.solution.x
        scales = Scales(system, x)
        neutral, pencils = Symmetries(system, scales).find(x), Pencils(system, scales, prefix, stack)
        spectrum = pencils.spectrum(x, neutral, count and max(count + 2, FEWEST_EXAMINED))
        roots = spectrum.dynamic
        shown = listed(roots, count)
        twins = np.abs(np.subtract.outer(roots.values, roots.values[shown])) <= 1e-7 * np.abs(roots.values[shown])
        chosen = roots.select(np.append(shown, np.setdiff1d(np.flatnonzero(twins.any(axis=1)), shown)))
        pairs = chosen.values, pencils.dynamic.completed(chosen) if len(shown) else chosen.vectors
        growing = roots.values[roots.growing]
        found = Modes(state, system.space, pairs, len(shown), growing, not spectrum.instabilities, neutral.names())
        errors = frequency_errors(system.space, pairs[1][: len(shown)], pencils.dynamic.metric)
        found.error = float(system.distribution.sum(errors.sum(axis=1)).max(initial=0))
        return found, errors
