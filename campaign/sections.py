"""Materials and cross-sections in SI, with the masses that the balance of loads needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import rodfem as rf
from campaign.profiles import Profile
from campaign.units import Units

G = 9.81


class Material(NamedTuple):
    E: float
    rho: float
    nu: float

    def stated(self, units: Units, damping: float) -> dict[str, float]:
        return {
            "E": self.E * units.force / units.length**2,
            "rho": self.rho * units.mass / units.length**3,
            "nu": self.nu,
            "damping": damping * units.time,
        }


STEEL = Material(2.1e11, 7850, 0.3)
ALUMINIUM = Material(7e10, 2700, 0.33)
COPPER = Material(1.2e11, 8960, 0.34)
SILICON = Material(1.69e11, 2330, 0.22)
POLYESTER = Material(4e9, 1390, 0.38)
RUBBER = Material(1e7, 1200, 0.48)
METALS = STEEL, ALUMINIUM, COPPER


@dataclass(frozen=True)
class Section:
    """A section, worked out apart from rodfem.

    Attributes:
        stated: Gives rodfem's section in any units.
        EI, EA: The least bending stiffness and the axial one, at the start. They serve to choose the loads.
        rhoA, rhoI: The mass, and the pair of rotary inertias, as functions of arclength.
    """

    stated: Callable[[Units], rf.Section]
    EI: float
    EA: float
    rhoA: Callable[[Any], Any]
    rhoI: Callable[[Any], Any]
    breaks: tuple[float, ...] = ()

    @property
    def mass(self) -> float:
        """Per length, at the start."""
        return float(self.rhoA(0.0))


def circle(material: Material, radius: float | Profile, damping: float = 0) -> Section:
    def stated(units: Units) -> rf.Section:
        return rf.Section.circle(_stated(radius, units), **material.stated(units, damping))

    def moments(s: Any) -> tuple[Any, Any]:
        return (np.pi * _at(radius, s) ** 4 / 4,) * 2

    return _solid(stated, material, lambda s: np.pi * _at(radius, s) ** 2, moments, radius)


def tube(material: Material, outer: float, inner: float, damping: float = 0) -> Section:
    def stated(units: Units) -> rf.Section:
        return rf.Section.tube(outer * units.length, inner * units.length, **material.stated(units, damping))

    area, moment = np.pi * (outer**2 - inner**2), np.pi * (outer**4 - inner**4) / 4
    return _solid(stated, material, lambda s: _at(area, s), lambda s: (_at(moment, s),) * 2, outer)


def rectangle(material: Material, width: float, height: float | Profile, damping: float = 0) -> Section:
    """The width is along `d1`, which the campaign draws along z. So the height bends in the x-y plane."""

    def stated(units: Units) -> rf.Section:
        return rf.Section.rectangle(width * units.length, _stated(height, units), **material.stated(units, damping))

    def moments(s: Any) -> tuple[Any, Any]:
        return width * _at(height, s) ** 3 / 12, width**3 * _at(height, s) / 12

    return _solid(stated, material, lambda s: width * _at(height, s), moments, height)


def plain(EI: float, rhoA: float, EA: float = np.inf) -> Section:
    """A round section by its stiffnesses, without shear, rotary inertia or outline."""

    def stated(units: Units) -> rf.Section:
        bending = EI * units.bending_stiffness
        return rf.Section(EI=bending, GJ=0.8 * bending, EA=EA * units.force, rhoA=rhoA * units.line_mass)

    return Section(stated, EI, EA, lambda s: _at(rhoA, s), lambda s: (_at(0.0, s),) * 2)


def string(rhoA: float, EA: float = np.inf) -> Section:
    def stated(units: Units) -> rf.Section:
        return rf.Section(EI=0, EA=EA * units.force, rhoA=rhoA * units.line_mass)

    return Section(stated, 0.0, EA, lambda s: _at(rhoA, s), lambda s: (_at(0.0, s),) * 2)


def rope(material: Material, radius: float, extensible: bool = True) -> Section:
    """Strands fill 60% of its circle, and slide on each other, so it bends far more easily than a bar."""
    area = 0.6 * np.pi * radius**2
    EA = material.E * area
    return plain(0.02 * EA * radius**2 / 4, material.rho * area, EA if extensible else np.inf)


def _solid(stated: Any, material: Material, area: Any, moments: Any, size: float | Profile) -> Section:
    return Section(
        stated,
        EI=material.E * float(min(moments(0.0))),
        EA=material.E * float(area(0.0)),
        rhoA=lambda s: material.rho * area(s),
        rhoI=lambda s: tuple(material.rho * moment for moment in moments(s)),
        breaks=size.breaks if isinstance(size, Profile) else (),
    )


def _at(size: float | Profile, s: Any) -> Any:
    return size(s) if isinstance(size, Profile) else np.full(np.shape(s), size)


def _stated(size: float | Profile, units: Units) -> Any:
    return size.along(units, units.length) if isinstance(size, Profile) else size * units.length
