"""Gives each effect of a problem its terms on a mesh, and keeps their data up to date."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import on_every_rank
from rodfem.fem.assembly import Piece, unit_cell
from rodfem.fem.flow import Flow
from rodfem.fem.functions.located import Located, LocatedAlong, LocatedAtStation, along_cells
from rodfem.fem.memory import check_memory
from rodfem.fem.mesh import Mesh
from rodfem.fem.sampling import sample, upwinding
from rodfem.fem.space import Space
from rodfem.fem.stations import Stations
from rodfem.fem.terms import CompiledTerm, Term, built_in, of_load
from rodfem.forms.elasticity import elasticity, unit_quaternions
from rodfem.forms.fields import Fields, cell_fields, point_fields
from rodfem.forms.inertia import body_inertia, end_flux, rotary_inertia, translational_inertia
from rodfem.forms.relaxation import sliding, turning
from rodfem.forms.stations import station, support
from rodfem.forms.viscosity import viscosity, viscous_stress
from rodfem.model.loads import Load
from rodfem.model.matter import Body, InternalFlow
from rodfem.model.problem import Problem
from rodfem.parts.contact.contact import Contacts
from rodfem.parts.shares import ShareAtEnd, Shares
from rodfem.values.quantity import Quantity
from rodfem.values.readings import as_read, calls_time

CELLS = 0  # the group of the cells

Reader = Callable[[], Mapping[str, Any]]  # gives the data of a term that are not those of its site


@dataclass
class Site:
    """The cells of this rank, or one station. Every rank has every station, but assembles only its own."""

    s: Array
    piece: Piece | None
    group: int
    fields: Callable[[bool], Fields]  # with rates or without
    data: dict[str, Any]
    terms: list[tuple[Term, Reader]] = field(default_factory=list)


@dataclass
class Mass:
    """The rod's own material at a site, or a fluid or a body that it carries."""

    site: Site
    rotary: bool
    read: Reader


class Effects:
    """The terms of each kind, with the data that they have now. Methods are collective unless they say otherwise.

    Args:
        dynamic: Whether the forms take the rates of the unknowns, which are otherwise zero.
    """

    def __init__(self, problem: Problem, mesh: Mesh, stations: Stations, flow: Flow, dynamic: bool = False) -> None:
        self.problem, self.stations, self.flow, self._dynamic = problem, stations, flow, dynamic
        self.structure: list[Term] = []
        self.viscous: list[Term] = []
        self.inertia: list[Term] = []
        self.loads: list[Term] = []
        self.load_readers: list[Reader] = []
        self.sources: dict[Term, Any] = {}  # the load, fluid or body behind a term
        self.located: dict[Term, Located | ShareAtEnd] = {}  # terms whose data depend on the state
        self._support_fraction = 1.0
        block = cell_fields(mesh.degree, problem.plane is not None, False, problem.machine.scalars, False).size
        check_memory(mesh, block, "modes" if dynamic else "a steady state")
        with on_every_rank(problem.comm):
            self.space = Space(problem, mesh, stations)
            self.shares = Shares(self.space)
            self._add_sites(mesh)
            self._add_structure()
            masses = self._add_inertia()
            for load in problem.loads:
                if isinstance(load, Load):
                    self._add_load(load, masses)
            if self.shares.terms:
                self._tell_ends_the_shares()
            self.contacts = Contacts(self)
        self.distribution = self.space.distribution
        # Of the rod as it is now. It serves as a scale, which need not follow a change.
        self.heaviest = float(self.distribution.max(self.data["rhoA"].max(initial=0))) + flow.fluid_mass

    def refresh(self, flow: Flow | None = None) -> None:
        """Read the values of the model again, since a parameter or the time has changed."""
        with on_every_rank(self.problem.comm):
            self.reread(flow or self.flow.reread())

    def reread(self, flow: Flow) -> None:
        """The same, for a caller that will itself raise any error on every rank."""
        grown, material = flow.growth != self.flow.growth, (flow.growth, flow.travel)
        # Data that are as drawn are not sampled again, unless they have been otherwise in between.
        returned, self.flow = material == (1, 0) != (self.flow.growth, self.flow.travel), flow
        before, self.stations = self.stations, self.stations.reread(self.problem)
        if self.problem.rod.twist.fixed is None:
            self.space.read_references()
        if grown and self._cells.piece:
            self._cells.piece.stretch(flow.growth)
        for site in [self._cells, *self._stations.values(), *self._supports * (self.stations is not before)]:
            changed = sample(self.space, flow, site.s, everything=returned or (grown and flow.growth == 1))
            site.data.update(changed)
            for term, read in site.terms:
                term.update({**changed, **read()})

    def timed(self) -> list[tuple[Term, Reader]] | None:
        """The terms that read functions of time; None if the flow or the rod itself changes. Not collective."""
        problem, rod = self.problem, self.problem.rod
        if problem.speed is not None and (problem.changes_length or (rod.tapered and self.flow.speeds.any())):
            return None
        if calls_time(lambda: (Flow.steady(problem), rod.sample(self._cells.s, everything=False), rod.twist())):
            return None
        moving = calls_time(lambda: self.stations.reread(problem))
        pairs = [pair for site in (self._cells, *self._stations.values()) for pair in site.terms if calls_time(pair[1])]
        return pairs + [pair for site in self._supports * moving for pair in site.terms]

    def _add_sites(self, mesh: Mesh) -> None:
        space = self.space
        piece, s = Piece(mesh.local) if mesh.last > mesh.first else None, space.gauss_points
        if piece:
            piece.stretch(self.flow.growth)
        fields = partial(cell_fields, mesh.degree, space.planar, space.viscous, self.problem.machine.scalars)
        self._cells = Site(s, piece, CELLS, fields, sample(space, self.flow, s))
        self.data, self.cell_fields = self._cells.data, fields(self._dynamic)
        self._stations = {place: self._point(place, space.station_group, False) for place in self.stations.s}
        self._supports = [self._point(hold.s, space.support_group, True) for hold in self.stations.holds]

    def _point(self, place: float, groups: Mapping[float, int], held: bool) -> Site:
        rod, s, planar = self.problem.rod, np.array([[place]]), self.space.planar
        side = 0 if rod.closed else (place == rod.length) - (place == 0)
        if held:
            data = dict(self._stations[place].data)
        else:
            data = sample(self.space, self.flow, s) | {"side": side, "share of loads": 0.0}
        piece = unit_cell() if place in groups else None
        return Site(s, piece, groups.get(place, CELLS), lambda rates: point_fields(planar, rates, held), data)

    def _bind(self, compiled: CompiledTerm, site: Site, read: Reader = dict, **fixed: Any) -> Term:
        ids, data = self.space.groups[site.group][0], {**site.data, **fixed, **read()}
        site.terms.append((Term(compiled, site.piece, site.group, ids, data), read))
        return site.terms[-1][0]

    def _add_structure(self) -> None:
        # A kernel has one quadrature rule only: FFCx can mix up the values, or the names, of two.
        parts: list[tuple[Any, Site]] = [(elasticity, self._cells), (unit_quaternions, self._cells)]
        self.structure += [self._bind(built_in(effect, site.fields(False)), site) for effect, site in parts]
        self.passing_on = [self._bind(built_in(station, site.fields(False)), site) for site in self._stations.values()]
        self.structure += self.passing_on
        if self.space.viscous:
            self.viscous.append(self._bind_viscous(viscosity))
        for i, (hold, site) in enumerate(zip(self.stations.holds, self._supports, strict=True)):
            held = {"held reaction_force": hold.directions, "held reaction_moment": hold.axes}
            columns = {name: rows.reshape(-1, 1, 1) for name, rows in held.items()}
            self.structure.append(self._bind(built_in(support, site.fields(False)), site, self._target(i), **columns))

    def bind_to_cells(self, effect: Callable[[Any], Any], read: Reader, **fixed: Any) -> Term:
        return self._bind(built_in(effect, self._cells.fields(self._dynamic)), self._cells, read, **fixed)

    def _bind_viscous(self, effect: Callable[[Any], Any]) -> Term:
        return self.bind_to_cells(effect, lambda: upwinding(self.space, self.flow))

    @cached_property
    def viscous_stress(self) -> Term:
        """A term whose rows of `n` and `M` are the viscous stresses times the weights of the Gauss points."""
        with on_every_rank(self.problem.comm):
            return self._bind_viscous(viscous_stress)

    def _carried(self, matter: InternalFlow | Body, site: Site) -> Reader:
        return lambda: self.flow.in_place_of_the_wall(matter, site.data)

    def _target(self, index: int) -> Reader:
        def read() -> dict[str, Array]:
            position, frame = self.stations.holds[index].target(self._support_fraction)
            return {"position": (position - self.space.origin)[:, None, None], "frame": frame[:, None, None]}

        return read

    def _add_inertia(self) -> list[Mass]:
        problem, cells = self.problem, self._cells
        ends = [site for site in self._stations.values() if site.data["side"]]
        masses = [Mass(cells, problem.rod.section.rhoI.may_be_nonzero, dict)]

        def add(effect: Callable[[Any], Any], site: Site, matter: InternalFlow | Body | None = None) -> None:
            read = self._carried(matter, site) if matter else dict
            self.inertia.append(self._bind(built_in(effect, site.fields(self._dynamic)), site, read))
            self.sources[self.inertia[-1]] = matter

        if self._dynamic or problem.speed is not None or self.flow.accelerations[0]:
            for effect in (translational_inertia, rotary_inertia)[: 1 + masses[0].rotary]:
                add(effect, cells)
        for site in ends if problem.speed is not None else ():
            add(end_flux, site)
        for load in problem.loads:
            if isinstance(load, InternalFlow):
                masses.append(Mass(cells, False, self._carried(load, cells)))
                add(translational_inertia, cells, load)
                for site in ends:
                    add(end_flux, site, load)
            elif isinstance(load, Body):
                site = self._stations[self.stations.place_of[id(load)]]
                masses.append(Mass(site, load.inertia.may_be_nonzero, self._carried(load, site)))
                if self._dynamic:
                    add(body_inertia, site, load)
        return masses

    def _add_load(self, given: Load, masses: list[Mass]) -> None:
        load = as_read(given)
        if load.needs_motion and not self._dynamic:
            return
        if load.at is not None:
            masses = [Mass(self._stations[self.stations.place_of[id(given)]], masses[0].rotary, dict)]
        for mass in masses if load.acts_on_mass else masses[:1]:
            compiled, values = of_load(load, mass.site.fields(self._dynamic), mass.rotary)
            spatial = {name: values.pop(name) for name in list(values) if values[name].spatial}
            located = self._located(mass.site, spatial) if spatial else None
            read = partial(self._read_load, mass, values, compiled.reads("drawn"))
            term = self._bind(compiled, mass.site, read, **(located.blank() if located else {}))
            self.loads.append(term)
            self.load_readers.append(read)
            self.sources[term] = given
            if located:
                self.located[term] = located
            if mass.site is self._cells and load.may_twist and compiled.stress and compiled.stress.residual:
                self.shares.terms.append(term)

    def _tell_ends_the_shares(self) -> None:
        """The strains at an end follow from the rod's own part of the resultants there."""
        for site in self._stations.values():
            for term, _ in site.terms:
                if site.data["side"] and term.compiled.reads("share of loads") and term not in self.located:
                    self.located[term] = ShareAtEnd(
                        self.shares, site.data["side"], bool(site.piece), self._present_vertices
                    )

    def _read_load(self, mass: Mass, values: Mapping[str, Quantity], turns: bool) -> dict[str, Any]:
        data = dict(mass.read())
        if turns:
            data["drawn"] = self.problem.rod.frames(mass.site.s)
        for name, value in values.items():
            if mass.site is self._cells:
                data[name] = along_cells(value, self._present_vertices(), self.space.degree)
            else:
                data[name] = value(mass.site.data["s"])
        return data

    def _present_vertices(self) -> Array:
        return self.flow.growth * self.space.mesh.local

    def _located(self, site: Site, values: Mapping[str, Quantity]) -> Located:
        if site is self._cells:
            return LocatedAlong(self.space, values, self._present_vertices)
        ids = self.space.groups[site.group][0][: bool(site.piece), : len(self.space.index["r"])]
        return LocatedAtStation(self.space, values, ids, lambda: site.data["s"])

    def move_supports(self, fraction: float) -> None:
        """Put the supports this part of the way from their start to their target."""
        if fraction != self._support_fraction:
            self._support_fraction = fraction
            for hold, site in zip(self.stations.holds, self._supports, strict=True):
                for term, read in site.terms if hold.moves else ():
                    term.update(read())

    def soften(self, compliance: float) -> None:
        """Give the rod this much axial compliance on top of its own."""
        self.structure[0].update({"C_N": self.data["C_N"] + np.reshape([0, 0, compliance], (3, 1, 1))})

    @cached_property
    def _relaxation(self) -> list[Term]:
        with on_every_rank(self.problem.comm):
            return [
                self._bind(built_in(effect, self._cells.fields(False)), self._cells) for effect in (sliding, turning)
            ]
