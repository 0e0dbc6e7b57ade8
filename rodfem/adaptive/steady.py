"""Equilibria, on one mesh after another until the mesh suits the solution."""

import itertools
from collections.abc import Callable

import numpy as np

from rodfem.adaptive.refinement import Attempt, until_resolved
from rodfem.algebra import Array
from rodfem.core.log import Log
from rodfem.core.task import Task
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.functions.field_mesh import FieldMesh
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.mesh import Layers, Mesh, layers_differ
from rodfem.fem.stations import Stations
from rodfem.linalg.options import Options, petsc_options_of
from rodfem.model.curve import Curve
from rodfem.model.points import SAME_PLACE
from rodfem.model.problem import Problem
from rodfem.model.rod import Rod
from rodfem.parts import admissible
from rodfem.parts.line import Origin, Start
from rodfem.parts.registry import line_of
from rodfem.parts.rod.winding import Outgrown
from rodfem.parts.solution import Solution
from rodfem.parts.system import LineSystem
from rodfem.values.readings import reading

USUAL_TOL = 1e-6
MOST_GRADINGS = 3  # of the mesh to the boundary layers, which move as the tension does
MOST_FITTINGS = 6  # of the mesh to the fields, for each refinement
FRAMES = 5  # times the tolerance: the error that the frames may have
MARGIN = 2  # by which the estimated error of the positions must undercut the tolerance
NOISE = 10  # times the rounding errors of a solve: an error of the frames that no mesh can remove
NEWTON_SHARE, LOOSEST_NEWTON = 1e-5, 1e-8  # of the tolerance, for the iteration; and the most that it may leave


def moved(solution: Solution, mesh: Mesh | None, alongs: Alongs | None = None) -> Solution:
    """A steady solution on another mesh, if one is given, with the values of the parameters that it has. Collective."""
    if mesh is None:
        return solution
    acceleration = float(solution.flow.accelerations[0])
    with reading(solution.readings.copy()), petsc_options_of(None) as options:
        stations = Stations(solution.problem, alongs or solution.stations.alongs)
        solver = SteadySolver(solution.problem, stations, acceleration, USUAL_TOL, options, keeps_settings=True)
        solver.solve_on(mesh, solution)
        return solver.solution


class SteadySolver:
    """All methods are collective.

    Args:
        keeps_settings: Whether the parts must keep the settings that they have in a guess.

    Attributes:
        solution: The latest.
        buckled: Whether loading has led past a buckling load. A finer mesh may overturn that.
    """

    def __init__(
        self,
        problem: Problem,
        stations: Stations,
        acceleration: float,
        tol: float,
        options: Options,
        keeps_settings: bool = False,
    ) -> None:
        self._problem, self._stations, self._acceleration = problem, stations, acceleration
        self._tol, self._options, self._keeps_settings = tol, options, keeps_settings
        self._log, self.buckled = Log(), False
        self._fields: FieldMesh | None = None

    def solve(self, guess: Solution | Curve | None) -> None:
        """On the first mesh, which is graded towards the boundary layers unless the user has given its vertices."""
        rod, line = self._problem.rod, line_of(self._problem)
        graded = not isinstance(rod.cells, np.ndarray)
        if self._stations.alongs.has_fields:
            self._fields = FieldMesh(self._problem, self._tol, _first_shape(rod, guess))

        layers: Layers = {}
        if isinstance(guess, Solution):
            self._start_supports_from(guess)
            if graded and guess.flow.length == rod.length:
                layers = line.found_layers(self._stations, guess.profile)
        self._discretise(self._graded(layers))
        if graded and not layers:
            layers = self._system.line.expected_layers(self._scales)
            if layers:
                self._discretise(self._graded(layers))
        self._solve_from(guess)

        if graded and self._system.smooth:  # a mesh that is graded anew knows nothing of where the kinks are
            for _ in range(MOST_GRADINGS):
                needed = line.found_layers(self._stations, self.solution.profile)
                if not layers_differ(layers, needed):
                    break
                layers = needed
                self.solve_on(self._graded(layers), self.solution)
        self._fit_to_fields()

    def adapt(self) -> None:
        def attempt(finer: Mesh | None) -> Attempt[None]:
            if finer:
                self.solve_on(finer, self.solution)
                self._fit_to_fields()
            mesh, profile = self.solution.mesh, self.solution.profile
            return Attempt(
                None, mesh, self._excess(), mesh.degree + 1, lambda: f"the error is about {profile.largest_error():.1g}"
            )

        until_resolved(attempt, most=None)

    def solve_on(self, mesh: Mesh, guess: Solution) -> None:
        self._stations = self._stations.started_in_place({})
        self._discretise(mesh)
        self._solve_from(guess)

    def _excess(self) -> Array:
        """Frames count too, since a boundary layer can be far too thin to show in the positions."""
        positions, frames = self.solution.profile.cell_errors
        excess = np.maximum(
            MARGIN * positions / self._tol, frames / max(FRAMES * self._tol, NOISE * self._scales.noise)
        )
        for part in self._system.parts:
            excess = np.maximum(excess, part.mesh_excess(self.solution.x))
        return excess

    def _fit_to_fields(self) -> None:
        if self._fields is None:
            return
        for _ in range(MOST_FITTINGS):
            self._fields.look_along(self.solution.profile.positions)
            mesh = self._fields.fitted(self.solution.mesh)
            if mesh is self.solution.mesh:
                return
            self.solve_on(mesh, self.solution)

    def _graded(self, layers: Layers) -> Mesh:
        with on_every_rank(self._problem.comm):
            mesh = self._stations.first_mesh(self._problem, layers, self._tol)
        return self._fields.fitted(mesh) if self._fields else mesh

    def _discretise(self, mesh: Mesh) -> None:
        problem, comm = self._problem, self._problem.comm
        outline = (mesh.cells, problem.rod.length, mesh.degree, self._stations.s, len(problem.loads))
        if comm.size > 1 and any(other != outline for other in comm.allgather(outline)):
            raise InputError("the ranks have different problems: give each its own comm, such as MPI.COMM_SELF")
        self._system = system = LineSystem(problem, mesh, self._stations, Flow.steady(problem, self._acceleration))
        self._drawn = system.line.drawn()
        self._scales = system.scales(self._drawn, admissible.check_steady(system.line) + system.imposed_tension())
        self._log.unknowns = system.distribution.total_count

    def _solve_from(self, guess: Solution | Curve | None) -> None:
        while True:
            task = Task(self._system, self._scales, self._options, self._log)
            try:
                x, self.buckled = self._system.equilibrium(task, self._start(guess))
                break
            except Outgrown as outgrown:
                self._discretise(outgrown.mesh)
        self.solution = Solution.of(self._system, self._log, x, recovered=self._system.recover(x))

    def _start(self, guess: Solution | Curve | None) -> Start:
        line, tolerance = self._system.line, min(NEWTON_SHARE * self._tol, LOOSEST_NEWTON)
        if guess is None:
            return Start(self._drawn, Origin.DRAWING, self._tol, tolerance)
        if isinstance(guess, Curve):
            return Start(line.from_curve(guess), Origin.CURVE, self._tol, tolerance)
        x, kept = line.from_profile(guess.profile), (guess.settings, guess.scalars, self._keeps_settings, self.buckled)
        return Start(x, Origin.SOLUTION, self._tol, tolerance, *kept)

    def _start_supports_from(self, guess: Solution) -> None:
        """A frame does not show its whole turns, so a clamp goes on from the rotation that it had in the guess."""
        rotations = {}
        for hold, before in itertools.product(self._stations.holds, guess.stations.holds):
            if abs(hold.s / self._problem.rod.length - before.s / guess.problem.rod.length) <= SAME_PLACE:
                rotations[hold.s] = before.rotation
        self._stations = self._stations.started_in_place(rotations)


def _first_shape(rod: Rod, guess: Solution | Curve | None) -> Callable[[Array], Array]:
    """Its positions, at arclengths of the rod."""
    if guess is None:
        return rod.curve.position
    if isinstance(guess, Solution):
        return lambda s: guess.profile.positions(s * (guess.flow.length / rod.length))
    return lambda s: guess.position(s * (guess.length / rod.length))
