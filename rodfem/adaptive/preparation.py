"""The system of a run, and the unknowns to start from. All is collective."""

import numpy as np

from rodfem.adaptive.steady import moved
from rodfem.algebra import Array
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.memory import check_memory
from rodfem.fem.mesh import Mesh, merge
from rodfem.fem.stations import Stations
from rodfem.model.loads import RotatingFrame
from rodfem.model.problem import Problem
from rodfem.parts import admissible
from rodfem.parts.solution import Solution
from rodfem.parts.system import LineSystem
from rodfem.values.readings import reading

IN_PLACE = 1e-7  # in radians or over the length: a support that is further from the drawing would jolt the rod


def ready_for(solution: Solution, until: float, tol: float) -> Solution:
    """A steady solution, on a mesh that also suits the loads which come later."""
    problem, length = solution.problem, solution.problem.rod.length
    if solution.rates or not solution.stations.alongs.timed:
        return solution
    with reading(solution.readings.copy()), on_every_rank(problem.comm):
        alongs = Alongs(problem, length, until)
        mesh = Mesh(merge(solution.mesh.vertices, alongs.breaks, length), problem.comm, solution.mesh.degree)
        if solution.adapts:
            mesh = alongs.resolving(mesh, tol)
    return moved(solution, mesh, alongs) if mesh.cells > solution.mesh.cells else solution


def prepare(
    start: Solution | Problem, until: float, tol: float, mesh: Mesh | None = None
) -> tuple[LineSystem, Array, Array]:
    """The dynamic system, and the unknowns and their rates before they are made consistent.

    Args:
        mesh: For a problem, one to take in place of its first.
    """
    if isinstance(start, Solution):
        system = LineSystem(start.problem, start.mesh, start.stations, start.flow, True, start.settings)
        admissible.check_model(system.line, _ever_flows(system))
        x, rates = start.x, start.rates
    else:
        system = _drawn_system(start, mesh, until, tol)
        x, rates = system.line.drawn(), ()
    w = rates[0] if rates else system.line.standing_rates(x)

    space = system.space
    check_memory(space.mesh, space.layout.cell_size(space.degree), "a run in time")
    for part in system.parts:
        x = part.begin_run(system, x, until, tol)
    for item in system.problem.loads:
        if isinstance(item, RotatingFrame) and item.omega.depends_on_time() | item.center.depends_on_time():
            raise InputError("a RotatingFrame must turn steadily: to speed up, move the supports in a fixed frame")
    return system, x, w


def _ever_flows(system: LineSystem) -> bool:
    speed = system.problem.speed
    return speed is not None and (speed.depends_on_time() or bool(system.line.flow.speeds.any()))


def _drawn_system(problem: Problem, given: Mesh | None, until: float, tol: float) -> LineSystem:
    rod, comm = problem.rod, problem.comm
    with on_every_rank(comm):
        stations, flow = Stations(problem, Alongs(problem, rod.length, until)), Flow.steady(problem)
        mesh = given or stations.first_mesh(problem, {}, tol)
        for hold in stations.holds:
            offset = np.append(hold.directions @ (hold.position - hold.start_position) / rod.length, hold.rotation)
            if np.abs(offset).max() > IN_PLACE:
                raise InputError(
                    f"{hold.support} is not where the rod is drawn at t = 0: start from rf.steady(problem), "
                    "or move the support there in time"
                )
    system = LineSystem(problem, mesh, stations, flow, True)
    tension = admissible.check_model(system.line, _ever_flows(system)) + system.imposed_tension()
    if given or isinstance(rod.cells, np.ndarray):
        return system
    layers = system.line.expected_layers(system.scales(system.line.drawn(), tension))
    return LineSystem(problem, stations.first_mesh(problem, layers, tol), stations, flow, True) if layers else system
