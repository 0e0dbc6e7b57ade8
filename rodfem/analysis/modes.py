"""Vibration and stability about a steady state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.analysis.neutral import Symmetries
from rodfem.analysis.scales import Scales
from rodfem.analysis.stability import Pencils, check_start, quiet
from rodfem.analysis.tracking import listed
from rodfem.discrete.linear import option_prefix
from rodfem.errors import on_every_rank
from rodfem.model.checks import whole
from rodfem.results.modes import Modes
from rodfem.results.state import State

FEWEST_EXAMINED = 8  # modes behind a verdict on stability


def modes(state: State, count: int | None = 6, petsc_options: Mapping[str, Any] | None = None) -> Modes:
    """The small motions `x exp(λ t)` about a steady state, on its mesh. Collective.

    Args:
        count: How many, from the smallest `|λ|` up; fewer if the mesh has no more. None asks for all.
        petsc_options: Options of the EPS and of the KSP that inverts the shifted matrix.
    """
    check_start(state, "modes")
    with on_every_rank(state.problem.comm):
        count = None if count is None else whole(count, "count", 1)
    with state.solution.revived(dynamic=True) as (system, _), option_prefix(petsc_options) as prefix, quiet() as stack:
        x = state.solution.x
        scales = Scales(system, x, 0.0)
        neutral, pencils = Symmetries(system, scales).find(x), Pencils(system, scales, prefix, stack)
        spectrum = pencils.spectrum(x, neutral, count and max(count + 2, FEWEST_EXAMINED))
        roots = spectrum.dynamic
        shown = listed(roots, count)
        twins = np.abs(np.subtract.outer(roots.values, roots.values[shown])) <= 1e-7 * np.abs(roots.values[shown])
        chosen = roots.select(np.append(shown, np.setdiff1d(np.flatnonzero(twins.any(axis=1)), shown)))
        pairs = chosen.values, pencils.dynamic.completed(chosen) if len(shown) else chosen.vectors
        growing = roots.values[roots.growing]
        return Modes(state, system.space, pairs, len(shown), growing, not spectrum.instabilities, neutral.names())
