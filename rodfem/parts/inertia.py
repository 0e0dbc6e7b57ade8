"""The inertia of a line, and of the fluids and bodies that it carries."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ufl

from rodfem.fem.terms import built_in
from rodfem.forms.inertia import body_inertia, end_flux, rotary_inertia, translational_inertia
from rodfem.model.matter import Body, InternalFlow
from rodfem.parts.line import Line
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect, Reader, Site, Sites


class Mass(NamedTuple):
    """The line's own material at a site, or a fluid or a body."""

    site: Site
    rotary: bool
    read: Reader = dict
    matter: InternalFlow | Body | None = None


def masses_of(line: Line) -> list[Mass]:
    """The line's own comes first."""
    sites = line.sites
    masses = [Mass(sites.cells, line.rod.section.rhoI.may_be_nonzero)]
    for matter in line.problem.loads:
        if isinstance(matter, InternalFlow):
            masses.append(Mass(sites.cells, False, _carried(sites, matter, sites.cells), matter))
        elif isinstance(matter, Body):
            site = sites.of(matter)
            masses.append(Mass(site, matter.inertia.may_be_nonzero, _carried(sites, matter, site), matter))
    return masses


def _carried(sites: Sites, matter: InternalFlow | Body, site: Site) -> Reader:
    return lambda: sites.flow.in_place_of_the_wall(matter, site.data)


class Inertia(Part):
    name = "inertia"
    is_optional = False

    def __init__(self, line: Line, items: Sequence[InternalFlow | Body]) -> None:
        super().__init__(line, items)
        sites = self.sites
        flows = line.problem.speed is not None
        if sites.dynamic or flows or line.flow.accelerations[0]:
            self._add(translational_inertia, sites.cells)
            if line.rod.section.rhoI.may_be_nonzero:
                self._add(rotary_inertia, sites.cells)
        if flows:
            for site in sites.ends:
                self._add(end_flux, site)

        for matter in items:
            if isinstance(matter, InternalFlow):
                self._add(translational_inertia, sites.cells, matter)
                for site in sites.ends:
                    self._add(end_flux, site, matter)
            elif sites.dynamic:
                self._add(body_inertia, sites.of(matter), matter)
        self.mass = line.problem.mass_of_bodies()

    @staticmethod
    def takes(item: object) -> bool:
        return isinstance(item, InternalFlow | Body)

    def _add(self, form: Callable[[Any], ufl.Form], site: Site, matter: InternalFlow | Body | None = None) -> None:
        read = _carried(self.sites, matter, site) if matter else dict
        self.bound.append(site.bind(built_in(form, site.fields(self.sites.dynamic)), Effect.INERTIA, read, matter))
