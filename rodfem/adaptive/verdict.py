"""The stability of a state, on a mesh that is fine enough to settle it."""

from contextlib import closing

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.steady import moved
from rodfem.core.scales import Scales
from rodfem.errors import warn_if_unresolved
from rodfem.fem.estimate import refined
from rodfem.fem.refinement import MOST_ATTEMPTS
from rodfem.linalg.solver import option_prefix
from rodfem.parts.symmetries import Symmetries
from rodfem.results.state import State
from rodfem.solvers.eigen.roots import GROWTH
from rodfem.solvers.eigen.spectrum import RESOLVED, Pencils, Spectrum, check_start, quiet

MARGIN = 10  # by which a growth or a decay must exceed the error of its root to be beyond doubt
FINEST = 1e-7  # the error to which a doubtful root is refined, and a growing one that the user is given


def is_stable(state: State) -> bool:
    """Collective."""
    check_start(state, "stable")
    return not _settled(state, all_growing=False).instabilities


def growing_roots(state: State) -> Array:
    """Collective."""
    return np.zeros(0, complex) if state.stable else _settled(state, all_growing=True).growing.values


def _settled(state: State, all_growing: bool) -> Spectrum:
    """A doubt that the last of the meshes leaves decides nothing."""
    for _ in range(MOST_ATTEMPTS):
        mesh = state.solution.mesh
        spectrum, excess = _examined(state, all_growing)
        if state.problem.rod.cells is not None:
            if not spectrum.instabilities:
                worst = mesh.comm.allreduce(spectrum.waves.excess(0.0, 1.0).max(initial=0), max)
                warn_if_unresolved(min(worst, 1.0) * (worst > RESOLVED), "the shapes in which the rod could buckle")
            break
        if mesh.comm.allreduce(excess.max(initial=0), max) <= 1:
            break
        state = moved(state, refined(mesh, excess, 2 * mesh.degree, "the stability is still in doubt"))
    return spectrum


def _examined(state: State, all_growing: bool) -> tuple[Spectrum, Array]:
    """The spectrum on the state's own mesh, and for each of this rank's cells how far it is too coarse."""
    with state.solution.revived(dynamic=True) as (system, _), option_prefix(None) as prefix, quiet() as stack:
        x, mesh = state.solution.x, state.solution.mesh
        scales = Scales(system, x)
        pencils = stack.enter_context(closing(Pencils(system, scales, prefix)))
        spectrum = pencils.spectrum(x, Symmetries(system, scales).find(x), all_growing=all_growing)
        fine = np.zeros(mesh.last - mesh.first)
        if state.problem.rod.cells is not None or (spectrum.crowded and not all_growing):
            return spectrum, fine

        # A static root is the difference of two stiffnesses, which may be as large as the roots after it.
        static = spectrum.static.lowest(2)
        distances = np.abs(static.values.real) / np.abs(spectrum.static.values[:6]).max(initial=0)
        errors, allowed = [pencils.static.errors(static)], [distances / MARGIN]
        ratios = spectrum.examined.damping_ratios
        doubtful = (np.abs(ratios) > GROWTH) & (ratios < MARGIN * RESOLVED)
        errors.append(pencils.dynamic.errors(spectrum.examined.select(doubtful)))
        allowed.append(np.abs(ratios[doubtful]) / MARGIN * ((ratios[doubtful] > 0) | (not all_growing)))
        shares, limits = np.vstack(errors), np.concatenate(allowed).clip(FINEST, RESOLVED / MARGIN)
        unsettled = system.distribution.sum(shares.sum(axis=1)) > limits
        sure = np.isin(spectrum.examined.values[doubtful], spectrum.growing.values) & ~unsettled[len(static) :]
        if sure.any() and not all_growing:
            return spectrum, fine
        doubts = (mesh.cells * shares[unsettled] / limits[unsettled, None]).max(axis=0, initial=0)
        return spectrum, doubts if spectrum.crowded else np.maximum(doubts, spectrum.excess())
