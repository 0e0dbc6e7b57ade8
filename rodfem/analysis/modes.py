"""Vibration about a steady state."""

from rodfem.adaptive.modes import PetscOptions, adapted_modes, modes_on_its_mesh
from rodfem.analysis.arguments import check_start
from rodfem.errors import InputError, on_every_rank, warn_if_unresolved
from rodfem.results.modes import Modes
from rodfem.results.state import State
from rodfem.solvers.eigen.selection import Selection
from rodfem.values.checks import real, whole


def modes(
    state: State,
    count: int | None = 6,
    tol: float = 1e-6,
    petsc_options: PetscOptions = None,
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
        count = None if count is None else whole(count, "count", 1)
        tol = real(tol, "tol", "positive")
        near = None if near is None else real(near, "near", "zero or positive")
        max_damping = None if max_damping is None else real(max_damping, "max_damping", "positive")
        if count is None and near is not None:
            raise InputError("near needs a count: count=None asks for all the modes of the mesh")

    selection = Selection(count, near, max_damping)
    if state.solution.adapts and count is not None:
        return Modes(state, adapted_modes(state.solution, selection, tol, petsc_options))
    found = modes_on_its_mesh(state.solution, selection, petsc_options)
    if count is not None:
        warn_if_unresolved(found.error, "these modes")
    return Modes(state, found)
