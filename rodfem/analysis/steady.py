"""The equilibrium of a resting or steadily flowing rod."""

from typing import Any

from rodfem.adaptive.modes import PetscOptions
from rodfem.adaptive.steady import SteadySolver
from rodfem.analysis.arguments import check_guess
from rodfem.analysis.cautions import warn_if_crossing, warn_of_buckling
from rodfem.errors import on_every_rank, warn_if_unresolved
from rodfem.fem.stations import Stations
from rodfem.linalg.options import petsc_options_of
from rodfem.model.curve import Curve
from rodfem.model.problem import Problem
from rodfem.model.snapshot import fresh_readings
from rodfem.results.state import State
from rodfem.values.checks import instance, real
from rodfem.values.quantity import Quantity
from rodfem.values.readings import reading


def steady(
    problem: Problem,
    guess: State | Curve | None = None,
    acceleration: Any = 0,
    tol: float = 1e-6,
    petsc_options: PetscOptions = None,
) -> State:
    """The equilibrium that the rod reaches from its drawn shape when its loads, `v²`, `v_t` and the
    offsets of its supports are applied slowly. Functions of time are read at t = 0. Collective.

    Args:
        guess: A state to go on from, on any mesh, or a curve near the equilibrium that is wanted.
        acceleration: The rate `v_t` of the speed, with the shape held still.
        tol: For a rod with no `cells`, the error that the mesh may leave, over the length.
        petsc_options: Options of the SNES and its KSP.
    """
    instance(problem, "the first argument of steady", Problem, "an rf.Problem")
    with reading(fresh_readings(problem)), petsc_options_of(petsc_options, eigenproblem=False) as options:
        with on_every_rank(problem.comm):
            instance(guess, "guess", State | Curve | None, "a State or a curve")
            if guess is not None:
                check_guess(problem.rod, guess.problem.rod if isinstance(guess, State) else guess)
            acceleration = Quantity(acceleration, "acceleration")().item()
            tol = real(tol, "tol", "positive")
            solver = SteadySolver(problem, Stations(problem), acceleration, tol, options)
        solver.solve(guess.solution if isinstance(guess, State) else guess)
        if solver.solution.adapts:
            solver.adapt()

    state = State(solver.solution)
    warn_if_unresolved(state.error, "the steady state")
    if solver.buckled:
        warn_of_buckling()
    warn_if_crossing(state.solution.profile)
    return state
