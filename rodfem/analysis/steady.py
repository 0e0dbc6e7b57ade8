"""The equilibrium of a resting or steadily flowing rod."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rodfem.analysis import start
from rodfem.analysis.admissible import check_steady
from rodfem.analysis.layers import differ, expected_layers, found_layers
from rodfem.analysis.ramp import Ramp
from rodfem.analysis.scales import Scales
from rodfem.discrete.flow import Flow
from rodfem.discrete.linear import option_prefix
from rodfem.discrete.mesh import Layers, Mesh, place_vertices
from rodfem.discrete.profile import Profile
from rodfem.discrete.recovery import reactions, recover
from rodfem.discrete.solution import Solution
from rodfem.discrete.stations import Stations
from rodfem.discrete.system import System
from rodfem.errors import InputError, on_every_rank
from rodfem.model.checks import instance, real
from rodfem.model.curve import Curve
from rodfem.model.problem import Problem
from rodfem.model.values import Quantity, Readings, reading
from rodfem.results.state import State
from rodfem.results.statistics import Statistics

MOST_GRADINGS = 3


def steady(
    problem: Problem,
    guess: State | Curve | None = None,
    acceleration: Any = 0,
    tol: float = 1e-6,
    petsc_options: Mapping[str, Any] | None = None,
) -> State:
    """The equilibrium that the rod reaches from its drawn shape when its loads, `v²`, `v_t` and the
    offsets of its supports are applied slowly. Functions of time are read at t = 0. Collective.

    Args:
        guess: A state to go on from, on any mesh, or a curve near the equilibrium that is wanted.
        acceleration: The rate `v_t` of the speed, with the shape held still.
        tol: The accuracy that is asked for, relative to the length. The equations on the mesh are solved
            some orders more tightly.
        petsc_options: Options of the SNES and its KSP.
    """
    instance(problem, "the first argument of steady", Problem, "an rf.Problem")
    readings = Readings()
    with reading(readings), option_prefix(petsc_options) as prefix:
        with on_every_rank(problem.comm):
            instance(guess, "guess", State | Curve | None, "a State or a curve")
            if guess is not None:
                start.check_guess(problem.rod, guess.problem.rod if isinstance(guess, State) else guess)
            tolerance = min(1e-5 * real(tol, "tol", "positive"), 1e-8)
            solver = _Solver(problem, Quantity(acceleration, "acceleration")().item(), tolerance, prefix)
        solver.solve(guess)
        return solver.state(readings)


class _Solver:
    """Solves on one mesh after another, until the mesh suits the boundary layers of the solution."""

    def __init__(self, problem: Problem, acceleration: float, tolerance: float, prefix: str) -> None:
        self._problem, self._acceleration = problem, acceleration
        self._tolerance, self._prefix = tolerance, prefix
        self.stations, self.statistics = Stations(problem), Statistics()

    def solve(self, guess: State | Curve | None) -> None:
        rod, stations = self._problem.rod, self.stations
        graded = not isinstance(rod.cells, np.ndarray)
        layers: Layers = {}
        if isinstance(guess, State) and graded and guess.length == rod.length:
            layers = found_layers(stations, guess.profile)
        self._discretise(layers)
        if (
            graded
            and not layers
            and (layers := expected_layers(rod, stations, self._scales.applied, self._scales.bending))
        ):
            self._discretise(layers)
        self._solve_from(guess)
        for _ in range(MOST_GRADINGS if graded else 0):
            if not differ(layers, needed := found_layers(stations, self.profile)):
                break
            self._discretise(layers := needed)
            self._solve_from(self.profile)

    def _discretise(self, layers: Layers) -> None:
        problem, comm = self._problem, self._problem.comm
        with on_every_rank(comm):
            mesh = Mesh(place_vertices(problem.rod, self.stations.places, layers), comm)
        outline = (mesh.cells, problem.rod.length, problem.rod.degree, self.stations.s, len(problem.loads))
        if comm.size > 1 and any(other != outline for other in comm.allgather(outline)):
            raise InputError("the ranks have different problems: give each its own comm, such as MPI.COMM_SELF")
        self._system = System(problem, mesh, self.stations, Flow.steady(problem, self._acceleration))
        self._drawn = start.drawn(self._system)
        self._scales = Scales(self._system, self._drawn, check_steady(self._system))
        self.statistics.unknowns = int(self._system.distribution.sum(self._system.distribution.owned_count))

    def _solve_from(self, guess: State | Curve | Profile | None) -> None:
        system = self._system
        ramp = Ramp(system, self._scales, self._tolerance, self._prefix, self.statistics)
        if guess is None:
            stress = self._scales.sizes(self._drawn)[1]
            self._x = ramp.from_drawing(
                self._drawn, stress_free=stress < 1e-12 and not self._problem.rod.curve.stretched
            )
        elif isinstance(guess, Curve):
            self._x = ramp.from_curve(start.from_curve(system, guess))
        else:
            profile = guess.profile if isinstance(guess, State) else guess
            self._start_supports_from(guess)
            self._x = ramp.from_state(start.from_profile(system, profile))
        self.profile = recover(system, self._x)

    def _start_supports_from(self, guess: State | Profile) -> None:
        """A frame does not show its whole turns, so a clamp goes on from the rotation that it had in the guess."""
        before = (
            {round(hold.s / guess.length, 9): hold.rotation for hold in guess.holds} if isinstance(guess, State) else {}
        )
        for hold in self.stations.holds:
            hold.start_position = hold.position
            hold.start_rotation = before.get(round(hold.s / self._problem.rod.length, 9), hold.rotation)

    def state(self, readings: Readings) -> State:
        solution = Solution.of(self._system, self._x, readings)
        return State(solution, self.statistics, (self.profile, reactions(self._system, self._x)))
