"""The places at which terms act, and their data, which are kept up to date."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from rodfem.algebra import Array
from rodfem.core.context import NOTHING, Context
from rodfem.fem.assembly import Block, KernelAssembly, KernelTerm
from rodfem.fem.flow import Flow
from rodfem.fem.sampling import sample
from rodfem.fem.space import CELLS, STATIONS, SUPPORTS, Space
from rodfem.fem.stations import Stations
from rodfem.fem.terms import CompiledTerm
from rodfem.fem.windows import Piece
from rodfem.forms.fields import CellFields, Fields, PointFields, shared_fields
from rodfem.model.problem import Problem
from rodfem.values.expressions import Parameter
from rodfem.values.readings import Readings, calls_time, present_readings

type Reader = Callable[[], Mapping[str, Any]]  # gives the data of a term that are not those of its site


class Effect(Enum):
    OWN = auto()  # of the line and its supports
    PASSING_ON = auto()  # from a station to the line
    RESTRAINT = auto()  # from outside, and there from the start
    SURFACE = auto()
    INERTIA = auto()
    LOAD = auto()


class Site:
    """The cells of this rank, or one station. Every rank has every station, but assembles only its own.

    Args:
        s: Its drawn arclengths.
        fields: Gives them with rates or without.
    """

    def __init__(self, s: Array, block: Block, fields: Callable[[bool], Fields], data: dict[str, Any]) -> None:
        self.s = s
        self.block = block
        self.fields = fields
        self.data = data
        self.terms: list[BoundTerm] = []

    def bind(
        self, compiled: CompiledTerm, effect: Effect, read: Reader = dict, source: object = None, **fixed: Any
    ) -> "BoundTerm":
        self.terms.append(BoundTerm(compiled, self, effect, read, source, fixed))
        return self.terms[-1]


class BoundTerm(KernelTerm):
    """Attributes:
    source: The thing of the user's that is behind it, if any.
    dissipates: Whether its work is lost.
    """

    dissipates = False

    def __init__(
        self, compiled: CompiledTerm, site: Site, effect: Effect, read: Reader, source: object, fixed: Mapping[str, Any]
    ) -> None:
        super().__init__(compiled, site.block, {**site.data, **fixed, **read()})
        self.effect = effect
        self.read = read
        self.source = source
        self.ramped = effect in (Effect.INERTIA, Effect.LOAD)


class Sites:
    """Those of one line. Nothing here communicates.

    Args:
        dynamic: Whether the forms take the rates of the unknowns, which are otherwise zero.
        fields: The classes of those in a cell and at a point.

    Attributes:
        at_stations, at_supports: By arclength.
        readings: The values that the user's parameters and the time have for this system.
    """

    def __init__(
        self,
        problem: Problem,
        space: Space,
        stations: Stations,
        flow: Flow,
        dynamic: bool,
        fields: tuple[type[CellFields], type[PointFields]],
    ) -> None:
        self.problem = problem
        self.space = space
        self.stations = stations
        self.flow = flow
        self.dynamic = dynamic
        cell_fields, self._point_fields = fields

        self.readings = present_readings()
        self.context = context_of(flow, self.readings)
        self.piece = Piece(space.mesh.local)
        self.piece.stretch(flow.growth)

        s = space.gauss_points
        block = Block(CELLS, None, len(s))
        in_cells = partial(shared_fields, cell_fields, space.degree, space.layout)
        self.cells = Site(s, block, in_cells, sample(space, flow, s))
        self.at_stations = {place: self._station(place) for place in stations.s}
        self.at_supports = {hold.s: self._support(hold.s) for hold in stations.holds}

    def _station(self, place: float) -> Site:
        s = np.array([[place]])
        data = sample(self.space, self.flow, s) | {"side": self._side(place), "share of loads": 0.0}
        row = self.space.station_row.get(place)
        return Site(s, Block(STATIONS, row, int(row is not None)), partial(self._at_point, False), data)

    def _side(self, place: float) -> int:
        """−1 at the start, 1 at the end, and 0 elsewhere or on a loop."""
        rod = self.problem.rod
        if rod.closed or place not in (0, rod.length):
            return 0
        return -1 if place == 0 else 1

    def _support(self, place: float) -> Site:
        station = self.at_stations[place]
        row = self.space.support_row.get(place)
        block = Block(SUPPORTS, row, int(row is not None))
        return Site(station.s, block, partial(self._at_point, True), dict(station.data))

    def _at_point(self, supported: bool, dynamic: bool) -> PointFields:
        return shared_fields(self._point_fields, self.space.layout.at_points, dynamic, supported)

    def of(self, item: object) -> Site:
        """The station of a point load or a body."""
        return self.at_stations[self.stations.place_of[id(item)]]

    @property
    def ends(self) -> list[Site]:
        return [site for site in self.at_stations.values() if site.data["side"]]

    def terms(self, *effects: Effect) -> list[BoundTerm]:
        """In the cells and at the stations."""
        sites = (self.cells, *self.at_stations.values())
        return [term for site in sites for term in site.terms if term.effect in effects]

    def assembly_of(self, terms: Sequence[KernelTerm]) -> KernelAssembly:
        return KernelAssembly(terms, self.space, self.piece)

    def present_vertices(self) -> Array:
        return self.flow.growth * self.space.mesh.local

    def apply(self, before: Context, now: Context) -> None:
        self.context = now
        if now.parameters is not before.parameters:
            self.readings.update(cast(Mapping[Parameter, float], now.parameters))
            self.readings.time = now.time
            vars(self).pop("_timed", None)
            self._reread_all()
        elif (now.time, now.transported, now.accelerations) != (before.time, before.transported, before.accelerations):
            self.readings.time = now.time
            if now.accelerations != before.accelerations or self._timed is None:
                self._reread_all()
            else:
                self._reread(self._timed)

    def _reread(self, terms: Sequence[BoundTerm]) -> None:
        self.flow = self.flow.moved(self.flow.accelerations, *self.context.transported)
        if terms:
            self.stations = self.stations.reread(self.problem)
        for term in terms:
            term.update(term.read())

    def _reread_all(self) -> None:
        old = self.flow
        flow = Flow.steady(self.problem).moved(np.array(self.context.accelerations), *self.context.transported)
        self.flow = flow

        # Data that are as drawn are not sampled again, unless they have been otherwise in between.
        as_drawn = (flow.growth, flow.travel) == (1, 0)
        returned = (as_drawn and old.travel != 0) or (flow.growth == 1 and old.growth != 1)

        before = self.stations
        self.stations = before.reread(self.problem)
        if self.problem.rod.twist.fixed is None:
            self.space.read_references()
        if flow.growth != old.growth:
            self.piece.stretch(flow.growth)

        sites = [self.cells, *self.at_stations.values()]
        if self.stations is not before:
            sites += self.at_supports.values()
        for site in sites:
            changed = sample(self.space, flow, site.s, everything=returned)
            site.data.update(changed)
            for term in site.terms:
                term.update({**changed, **term.read()})

    @cached_property
    def _timed(self) -> list[BoundTerm] | None:
        """The terms that read functions of time; None if the flow or the line itself changes."""
        problem, rod = self.problem, self.problem.rod
        if problem.speed is not None and (problem.changes_length or (rod.tapered and self.flow.speeds.any())):
            return None
        if calls_time(lambda: (Flow.steady(problem), rod.sample(self.cells.s, everything=False), rod.twist())):
            return None
        terms = [term for term in self.terms(*Effect) if calls_time(term.read)]
        if calls_time(lambda: self.stations.reread(problem)):
            terms += [term for site in self.at_supports.values() for term in site.terms]
        return terms


def context_of(flow: Flow, readings: Readings, settings: Mapping[str, Any] = NOTHING) -> Context:
    accelerations = tuple(flow.accelerations.tolist())
    transported = (flow.growth, flow.travel)
    return Context(readings.time, accelerations=accelerations, transported=transported, settings=settings)
