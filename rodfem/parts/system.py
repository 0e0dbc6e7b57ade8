"""A problem on a mesh, as a system of the core."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from rodfem.algebra import Array
from rodfem.core.context import NOTHING, Context
from rodfem.core.scales import Scales
from rodfem.core.structure import Signal, Symmetries, Waves
from rodfem.core.system import STIFFNESS, System
from rodfem.core.task import Task
from rodfem.core.term import Assembly, Term
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.assembly import KernelTerm
from rodfem.fem.flow import Flow
from rodfem.fem.memory import check_memory
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.space import CELLS, STATIONS, layout_of
from rodfem.fem.stations import Stations
from rodfem.forms.layout import OF_A_STATION
from rodfem.linalg.chain import BlockMatrix
from rodfem.model.problem import Problem
from rodfem.parts import admissible
from rodfem.parts.line import Start
from rodfem.parts.part import Part
from rodfem.parts.registry import line_of, parts_of, scalars_of, space_of
from rodfem.parts.sites import Effect, Sites, context_of
from rodfem.parts.symmetries import LineSymmetries
from rodfem.solvers.nonlinear.equilibrium import Equilibrium
from rodfem.values.readings import present_readings

SUDDEN = 1e-8  # the most that a support may move in a jump, in radians or over the length


class LineSystem(System):
    """One line, and the parts that act on it. The user's values are those of the present readings.

    Args:
        dynamic: Whether the forms take the rates of the unknowns, which are otherwise zero.
    """

    def __init__(
        self,
        problem: Problem,
        mesh: Mesh,
        stations: Stations,
        flow: Flow,
        dynamic: bool = False,
        settings: Mapping[str, Any] = NOTHING,
    ) -> None:
        kind = line_of(problem)
        layout = layout_of(problem, kind.fields[0].framed, scalars_of(problem))
        check_memory(mesh, layout.cell_size(mesh.degree), "modes" if dynamic else "a steady state")

        with on_every_rank(problem.comm):
            self.problem = problem
            self.space = space_of(problem, mesh, stations)
            self.sites = Sites(problem, self.space, stations, flow, dynamic, kind.fields)
            self.line = kind(self.sites)
            self.parts = [part(self.line, items) for part, items in parts_of(problem).items()]
            self.line.connect()
        super().__init__(self.space.unknowns, self.line, self.parts, self.sites.context)
        self.line.calibrate(self)
        if settings:
            self.set(self.context._replace(settings=settings))

    def take_up(self, stations: Stations, flow: Flow, settings: Mapping[str, Any]) -> None:
        """Become what a new system with these would be, under the present readings."""
        self.sites.readings = present_readings()
        self.sites.stations = stations
        # A new mapping of parameters, even an empty one, makes the sites read all their values again.
        self.set(context_of(flow, self.sites.readings, self.context.settings)._replace(parameters={}))
        self.line.calibrate(self)
        self._collect_terms()
        if settings:  # the data of their parts depend on the calibration
            self.set(self.context._replace(settings=settings, parameters={}))

    def part[Found: Part](self, kind: type[Found]) -> Found:
        return next(part for part in self.parts if isinstance(part, kind))

    def assembly_of(self, terms: Sequence[Term]) -> Assembly:
        return self.sites.assembly_of(cast(Sequence[KernelTerm], terms))

    def scales(self, x: Array, imposed: float = 0.0) -> Scales:
        space = self.space
        loads = np.zeros_like(x)
        for term in self.sites.terms(Effect.LOAD):
            loads += np.abs(self.residual(x, only=[term]))
        of_forces = space.filled({"r": 1, "point_force": 1})
        of_couples = space.filled({"P": 0.5, "point_moment": 1}) / self.line.rod.length
        forces, couples = self.distribution.dot(np.array([of_forces, of_couples]), loads)

        tensions, speeds = zip(*(part.magnitudes() for part in self.parts), strict=True)
        return self.line.scales(x, forces + (imposed or max(tensions)), couples, max(speeds))

    def imposed_tension(self) -> float:
        return sum(part.imposed_tension() for part in self.parts)

    def check_steady(self) -> None:
        admissible.check_steady(self.line)

    def symmetries(self, scales: Scales) -> Symmetries:
        return LineSymmetries(self, self.line, self.parts, scales)

    def waves(self, x: Array) -> Waves:
        return self.line.waves(x, self._follower_force(x))

    def _follower_force(self, x: Array) -> float:
        """The largest rate at which a point force changes as its section turns."""
        terms = [t for t in self.sites.terms(Effect.LOAD) if t.block.group == STATIONS and not t.at_state]
        if not terms:
            return 0.0

        ids, places = self.space.groups[CELLS]
        slots = self.space.layout.slots(OF_A_STATION)
        matrix = BlockMatrix([(ids[:0], places[:0]), self.space.groups[STATIONS]])
        self.assembly.add_jacobian(matrix, [x], STIFFNESS, only=terms)
        rates = matrix.blocks[STATIONS][:, slots["point_force"]][:, :, slots["P"]]
        return float(self.distribution.max(np.abs(rates).max(initial=0) / 2))

    def signals(self, x: Array) -> Collection[Signal]:
        readings = self.sites.readings
        found = readings.functions = set()
        try:
            self.set(self.context._replace(parameters=dict(self.context.parameters)))
            self.read_state(x, slopes=False)
        finally:
            readings.functions = None
        return found

    @contextmanager
    def at_time(self, time: float) -> Iterator[None]:
        readings = self.sites.readings
        present = readings.time
        readings.time = time
        try:
            yield
        finally:
            readings.time = present

    def jump_to(self, context: Context) -> None:
        before = self.line.stations.holds
        self.set(context)
        for old, new in zip(before, self.line.stations.holds, strict=True):
            moved = np.append((new.position - old.position) / self.line.flow.length, new.rotation - old.rotation)
            if np.abs(moved).max() > SUDDEN:
                raise InputError(
                    f"{new.support} jumps at t = {context.time:.9g}, which takes infinite energy: move it in some time"
                )

    def equilibrium(self, task: Task, start: Start) -> Equilibrium:
        """By the way of a part that needs its own, or else by that of the line."""
        for part in self.parts:
            found = part.equilibrium(task, start)
            if found is not None:
                break
        else:
            found = self.line.equilibrium(task, start)
        self.line.check_equilibrium(found.x)
        return found

    def recover(self, x: Array, *rates: Array) -> "Recovered":
        reactions = {item: wrench for part in self.parts for item, wrench in part.reactions(self, (x, *rates)).items()}
        return Recovered(self.line.recover(self, x, *rates), reactions)


class Recovered(NamedTuple):
    """Attributes:
    reactions: The force and the moment that each support or the like exerts.
    """

    profile: Profile
    reactions: Mapping[object, Array]
