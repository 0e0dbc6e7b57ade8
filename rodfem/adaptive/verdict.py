"""The stability of a state, on a mesh that is fine enough to settle it."""

from contextlib import closing

import numpy as np

from rodfem.adaptive.refinement import Attempt, until_resolved
from rodfem.adaptive.steady import moved
from rodfem.algebra import Array
from rodfem.errors import warn_if_unresolved
from rodfem.fem.mesh import Mesh
from rodfem.parts.solution import Solution
from rodfem.solvers.eigen.roots import GROWTH
from rodfem.solvers.eigen.spectrum import LOWEST_STATIC, RESOLVED, Pencils, Spectrum

MARGIN = 10  # by which a growth or a decay must exceed the error of its root to be beyond doubt
FINEST = 1e-7  # the error to which a doubtful root is refined, and a growing one that the user is given


def is_stable(solution: Solution) -> bool:
    """Collective."""
    return not _settled(solution, all_growing=False).instabilities


def growing_roots(solution: Solution) -> Array:
    """Collective."""
    return _settled(solution, all_growing=True).growing.values


def _settled(solution: Solution, all_growing: bool) -> Spectrum:
    """A doubt that the last of the meshes leaves decides nothing."""

    def attempt(finer: Mesh | None) -> Attempt[Spectrum]:
        nonlocal solution
        solution = moved(solution, finer)
        with solution.task() as task, closing(Pencils(task)) as pencils:
            spectrum = pencils.spectrum(solution.x, task.symmetries.find(solution.x), all_growing=all_growing)
            excess = _excess(spectrum, pencils, solution.mesh, all_growing) if solution.adapts else None
        if excess is None:
            return Attempt.enough(spectrum, solution.mesh)
        return Attempt(spectrum, solution.mesh, excess, 2 * solution.mesh.degree, lambda: "the stability is in doubt")

    spectrum = until_resolved(attempt, insist=False)
    if not solution.adapts and not spectrum.instabilities:
        worst = solution.mesh.comm.allreduce(spectrum.waves.excess(0.0, 1.0).max(initial=0), max)
        if worst > RESOLVED:
            warn_if_unresolved(min(worst, 1.0), "the shapes in which the rod could buckle")
    return spectrum


def _excess(spectrum: Spectrum, pencils: Pencils, mesh: Mesh, all_growing: bool) -> Array | None:
    """For each of this rank's cells, how far it is too coarse for the verdict; None if that is beyond doubt."""
    if spectrum.crowded and not all_growing:
        return None
    # A static root is the difference of two stiffnesses, which may be as large as the roots after it.
    static = spectrum.static.lowest(2)
    distances = np.abs(static.values.real) / np.abs(spectrum.static.values[:LOWEST_STATIC]).max(initial=0)

    ratios = spectrum.examined.damping_ratios
    is_doubtful = (np.abs(ratios) > GROWTH) & (ratios < MARGIN * RESOLVED)
    doubtful, ratios = spectrum.examined.select(is_doubtful), ratios[is_doubtful]
    if all_growing:  # the user is given those, so they are refined as far as any
        ratios = np.maximum(ratios, 0)

    shares = np.vstack([pencils.static.errors(static), pencils.dynamic.errors(doubtful)])
    limits = (np.concatenate([distances, np.abs(ratios)]) / MARGIN).clip(FINEST, RESOLVED / MARGIN)
    unsettled = mesh.comm.allreduce(shares.sum(axis=1)) > limits
    surely_growing = np.isin(doubtful.values, spectrum.growing.values) & ~unsettled[len(static) :]
    if surely_growing.any() and not all_growing:
        return None
    doubts = (mesh.cells * shares[unsettled] / limits[unsettled, None]).max(axis=0, initial=0)
    return doubts if spectrum.crowded else np.maximum(doubts, spectrum.excess())
