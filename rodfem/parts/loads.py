"""Loads that are written in UFL, the user's own among them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from rodfem.algebra import Array
from rodfem.fem.functions.located import CellPlaces, Located, LocatedAlong, LocatedAtStation
from rodfem.fem.space import STATIONS
from rodfem.fem.terms import of_load
from rodfem.model.loads import Load
from rodfem.parts.inertia import Mass, masses_of
from rodfem.parts.line import Line
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect, Site
from rodfem.values.quantity import Quantity
from rodfem.values.readings import as_read


class Loads(Part):
    name = "loads"

    def __init__(self, line: Line, items: Sequence[Load]) -> None:
        super().__init__(line, items)
        self._places: CellPlaces | None = None
        self._growth = 1.0  # of the length, for which those are
        masses = masses_of(line)
        for given in items:
            load = as_read(given)
            if load.needs_motion and not self.sites.dynamic:
                continue
            if load.at is not None:
                self._add(given, Mass(self.sites.of(given), masses[0].rotary))
            elif load.acts_on_mass:
                for mass in masses:
                    self._add(given, mass)
            else:
                self._add(given, masses[0])
        if line.shares.terms:
            self._tell_ends_the_shares()

    @staticmethod
    def takes(item: object) -> bool:
        return isinstance(item, Load)

    def _add(self, given: Load, mass: Mass) -> None:
        load = as_read(given)
        site = mass.site
        compiled, values = of_load(load, site.fields(self.sites.dynamic), mass.rotary)
        spatial = {name: values.pop(name) for name in list(values) if values[name].spatial}
        located = self._located(site, spatial) if spatial else None
        read = partial(self._read, mass, values, compiled.reads("drawn"))
        blank = located.blank() if located else {}

        term = site.bind(compiled, Effect.LOAD, read, given, **blank)
        term.at_state = located.read if located else None
        term.dissipates = load.dissipates
        self.bound.append(term)
        if site is self.sites.cells and load.may_twist and compiled.stress and compiled.stress.residual:
            self.line.shares.terms.append(term)

    def _tell_ends_the_shares(self) -> None:
        """The strains at an end follow from the line's own part of the resultants there."""
        for site in self.sites.ends:
            for term in site.terms:
                if term.compiled.reads("share of loads") and not term.at_state:
                    term.at_state = partial(self.line.shares.at_end, site, self.line.stress_frames)

    def _read(self, mass: Mass, values: Mapping[str, Quantity], turns: bool) -> dict[str, Any]:
        sites = self.sites
        data = dict(mass.read())
        if turns:
            data["drawn"] = self.line.rod.frames(mass.site.s)
        for name, value in values.items():
            if mass.site is sites.cells:
                data[name] = self._in_cells(value)
            else:
                data[name] = value(mass.site.data["s"])
        return data

    def _in_cells(self, value: Quantity) -> Array:
        sites = self.sites
        if value.fixed is not None:
            return value(sites.cells.s)
        if self._places is None or self._growth != sites.flow.growth:  # a run reads them at every stage
            self._growth = sites.flow.growth
            self._places = CellPlaces(sites.present_vertices(), sites.space.degree)
        return self._places.data_of(value)

    def _located(self, site: Site, values: Mapping[str, Quantity]) -> Located:
        space = self.sites.space
        if site is self.sites.cells:
            return LocatedAlong(space, values, self.sites.present_vertices)
        rows = [] if site.block.row is None else [site.block.row]
        ids = space.groups[STATIONS][0][rows, : space.layout.size("r")]
        return LocatedAtStation(space, values, ids, lambda: site.data["s"])
