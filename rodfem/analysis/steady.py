"""The equilibrium of a resting or steadily flowing rod."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.cautions import warn_if_crossing, warn_of_buckling
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError, on_every_rank, warn_if_unresolved
from rodfem.fem.estimate import cell_errors, largest_error, refined, unreached
from rodfem.fem.flow import Flow
from rodfem.fem.functions.field_mesh import FieldMesh
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.layers import differ, expected_layers, found_layers
from rodfem.fem.mesh import Layers, Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Stations
from rodfem.linalg.solver import option_prefix
from rodfem.model.curve import Curve
from rodfem.model.problem import Problem
from rodfem.model.rod import Rod
from rodfem.model.snapshot import fresh_readings
from rodfem.parts.admissible import check_steady
from rodfem.parts.contact import calibration as softness
from rodfem.parts.contact.equilibrium import Seating
from rodfem.parts.contact.penalty import Penalty
from rodfem.parts.rod import start
from rodfem.parts.rod.recovery import reactions, recover
from rodfem.parts.rod.winding import Outgrown
from rodfem.parts.solution import Solution
from rodfem.results.state import State
from rodfem.solvers.nonlinear.load_stepping import Ramp
from rodfem.values.checks import instance, real
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings, reading

MOST_GRADINGS = 3
MOST_FITTINGS = 6  # of the mesh to the fields, for each refinement
FRAMES = 5  # times the tolerance: the error that the frames may have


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
        tol: For a rod with no `cells`, the error that the mesh may leave, over the length.
        petsc_options: Options of the SNES and its KSP.
    """
    instance(problem, "the first argument of steady", Problem, "an rf.Problem")
    readings = fresh_readings(problem)
    with reading(readings), option_prefix(petsc_options, eigenproblem=False) as prefix:
        with on_every_rank(problem.comm):
            instance(guess, "guess", State | Curve | None, "a State or a curve")
            if guess is not None:
                start.check_guess(problem.rod, guess.problem.rod if isinstance(guess, State) else guess)
            solver = _Solver(
                problem, Quantity(acceleration, "acceleration")().item(), real(tol, "tol", "positive"), prefix
            )
        solver.solve(guess)
        if problem.rod.cells is None:
            solver.adapt()
        state = solver.state(readings)
    warn_if_unresolved(state.error, "the steady state")
    if solver.buckled:
        warn_of_buckling()
    warn_if_crossing(state.profile)
    return state


def moved(state: State, mesh: Mesh, alongs: Alongs | None = None) -> State:
    """A steady state on another mesh, with the values of the parameters that it has. Collective."""
    readings = state.solution.readings.copy()
    with reading(readings), option_prefix(None) as prefix:
        solution = state.solution
        solver = _Solver(
            state.problem, state.acceleration, 1e-6, prefix, solution.penalty, alongs or solution.stations.alongs
        )
        solver.solve_on(mesh, _Found.of(state))
        return solver.state(readings)


def _first_shape(rod: Rod, guess: State | Curve | None) -> Callable[[Array], Array]:
    """Its positions, at arclengths of the rod."""
    if guess is None:
        return rod.curve.position
    positions = guess.profile.positions if isinstance(guess, State) else guess.position
    return lambda s: positions(s * (guess.length / rod.length))


class _Found(NamedTuple):
    """What is carried from one mesh to another."""

    profile: Profile
    scalars: Array
    penalty: Penalty | None

    @staticmethod
    def of(state: State) -> "_Found":
        x = state.solution.x
        return _Found(state.profile, x[len(x) - state.problem.machine.scalars :], state.solution.penalty)


class _Solver:
    """Solves on one mesh after another, until the mesh suits the solution."""

    def __init__(
        self,
        problem: Problem,
        acceleration: float,
        tol: float,
        prefix: str,
        penalty: Penalty | None = None,
        alongs: Alongs | None = None,
    ) -> None:
        self._penalty = penalty
        self._problem, self._acceleration, self._prefix = problem, acceleration, prefix
        self._tol, self._tolerance = tol, min(1e-5 * tol, 1e-8)
        self.stations, self.statistics = Stations(problem, alongs), Statistics()
        self.buckled = False  # whether loading has led past a buckling load; a finer mesh may overturn that
        self._fields: FieldMesh | None = None

    def solve(self, guess: State | Curve | None) -> None:
        rod, stations = self._problem.rod, self.stations
        graded = not isinstance(rod.cells, np.ndarray)
        if stations.alongs.has_fields:
            self._fields = FieldMesh(self._problem, self._tol, _first_shape(rod, guess))
        layers: Layers = {}
        if isinstance(guess, State) and graded and guess.length == rod.length:
            layers = found_layers(stations, guess.profile)
        self._discretise(self._graded(layers))
        if (
            graded
            and not layers
            and (layers := expected_layers(rod, stations, self._scales.applied, self._scales.bending))
        ):
            self._discretise(self._graded(layers))
        self._solve_from(guess)
        # The mesh of a count of cells knows nothing of where the rod touches.
        for _ in range(MOST_GRADINGS if graded and not self._problem.machine else 0):
            if not differ(layers, needed := found_layers(stations, self.profile)):
                break
            self.solve_on(self._graded(layers := needed), self._found)
        self._fit_to_fields()

    def adapt(self) -> None:
        """Frames count too, since a boundary layer can be far too thin to show in the positions."""
        errors: list[float] = []
        while True:
            mesh, (positions, frames) = self.profile.mesh, cell_errors(self.profile)
            excess = np.maximum(2 * positions / self._tol, frames / max(FRAMES * self._tol, 10 * self._scales.noise))
            excess = np.maximum(excess, softness.unresolved_touches(self._system, self._x))
            errors.append(self._system.distribution.max(excess.max(initial=0)))
            if errors[-1] <= 1:
                return
            reached = f"the error is about {largest_error(self.profile):.1g}"
            if len(errors) > 4 and errors[-1] > errors[-5] / 2:
                raise unreached(mesh, reached)
            self.solve_on(refined(mesh, excess, mesh.degree + 1, reached), self._found)
            self._fit_to_fields()

    def _fit_to_fields(self) -> None:
        if self._fields is None:
            return
        for _ in range(MOST_FITTINGS):
            self._fields.look_along(self.profile.positions)
            mesh = self._fields.fitted(self.profile.mesh)
            if mesh is self.profile.mesh:
                return
            self.solve_on(mesh, self._found)

    def solve_on(self, mesh: Mesh, guess: _Found) -> None:
        self._discretise(mesh)
        self._solve_from(guess)

    def _graded(self, layers: Layers) -> Mesh:
        with on_every_rank(self._problem.comm):
            mesh = self.stations.first_mesh(self._problem, layers, self._tol)
        return self._fields.fitted(mesh) if self._fields else mesh

    def _discretise(self, mesh: Mesh) -> None:
        problem, comm = self._problem, self._problem.comm
        outline = (mesh.cells, problem.rod.length, mesh.degree, self.stations.s, len(problem.loads))
        if comm.size > 1 and any(other != outline for other in comm.allgather(outline)):
            raise InputError("the ranks have different problems: give each its own comm, such as MPI.COMM_SELF")
        self._system = System(problem, mesh, self.stations, Flow.steady(problem, self._acceleration))
        self._drawn = start.drawn(self._system)
        self._scales = Scales(
            self._system, self._drawn, check_steady(self._system) + softness.imposed_tension(self._system)
        )
        self.statistics.unknowns = self._system.distribution.total_count

    def _solve_from(self, guess: State | Curve | _Found | None) -> None:
        while True:
            try:
                return self._solve_on_this_mesh(guess)
            except Outgrown as outgrown:
                self._discretise(outgrown.mesh)

    def _solve_on_this_mesh(self, guess: State | Curve | _Found | None) -> None:
        system, x, found = self._system, self._drawn, _Found.of(guess) if isinstance(guess, State) else guess
        if isinstance(found, _Found):
            self._start_supports_from(guess)
            x = start.from_profile(system, found.profile)
        elif found:
            x = start.from_curve(system, found)
        ramp = Ramp(system, self._scales, self._tolerance, self._prefix, self.statistics)
        if self._problem.machine:
            x = self._seat(x, found)
        elif found is None:
            x = ramp.from_drawing(
                x, stress_free=self._scales.sizes(x)[1] < 1e-12 and system.problem.rod.curve.stretch == 1
            )
        else:
            x = ramp.from_curve(x) if isinstance(found, Curve) else ramp.from_state(x, judged=self.buckled)
        if not self._problem.machine:
            self.buckled = ramp.buckled
        self._x, self.profile = x, recover(system, x)
        self._found = _Found(self.profile, x[system.space.index["scalars"]], system.contacts.penalty)

    def _seat(self, x: Array, guess: Curve | _Found | None) -> Array:
        system, seated = self._system, None
        with ExitStack() as stack:
            seating = Seating(system, self._scales, self._tolerance, self._prefix, self.statistics, stack)
            if isinstance(guess, _Found) and guess.penalty and len(guess.scalars) == system.problem.machine.scalars:
                x[system.space.index["scalars"]] = guess.scalars
                seated = seating.resume(x, guess.penalty)
            elif guess is None:
                seated = seating.at_once(x, self._tol)
            x = seating.settle(x, whole=guess is not None) if seated is None else seated
            goal = self._penalty or seating.suited(x, self._tol, 0.0)
            if not self._penalty and seating.stages_to(goal):
                goal = seating.suited(x, self._tol, largest_error(recover(system, x)))
            x = seating.finish(seating.harden(x, goal))
            self.buckled = (guess is None or self.buckled) and seating.has_buckled(x)
            return x

    def _start_supports_from(self, guess: object) -> None:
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
