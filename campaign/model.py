"""A problem that is described in SI, and stated to rodfem in any units."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import rodfem as rf
from campaign.sections import Section
from campaign.units import Units

if TYPE_CHECKING:
    from campaign.loads import Load

X, Y, Z = np.eye(3)
ORIGIN = np.zeros(3)


class Model:
    """What a kind fills in. All arguments are in SI, and a planar problem lies in the x-y plane.

    Attributes:
        planar: Whether rodfem is told that all motion is in the plane.
        speed: That of the material, or None.
        stable: The verdict, if theory knows it.
        has_answer: False for a problem that must be refused.
    """

    def __init__(self, units: Units) -> None:
        self.units = units
        self.planar = False
        self.speed: float | None = None
        self.stable: bool | None = None
        self.has_answer = True
        self.supports: list[Any] = []
        self.loads: list[Load] = []

    def line(self, start: Any, end: Any) -> rf.Curve:
        return rf.line(self.units.point(start), self.units.point(end), d1=self.units.vector(Z))

    def arc(self, start: Any, center: Any, angle: float) -> rf.Curve:
        axis = self.units.vector(Z)
        return rf.arc(self.units.point(start), self.units.point(center), axis, angle, d1=axis)

    def ring(self, radius: float) -> rf.Curve:
        """A loop about the origin that starts at its top. `rf.circle` would choose the start itself."""
        return rf.join(self.arc(radius * Y, ORIGIN, 2 * np.pi), closed=True)

    def slack(self, start: Any, end: Any, length: float) -> rf.Curve:
        units = self.units
        start, end = units.point(start), units.point(end)
        return rf.slack(start, end, length * units.length, towards=units.vector(-Y), d1=units.vector(Z))

    def polyline(self, points: Any, closed: bool = False) -> rf.Curve:
        return rf.polyline(self.units.point(points), closed, d1=self.units.vector(Z))

    def spline(self, points: Any, closed: bool = False) -> rf.Curve:
        return rf.spline(self.units.point(points), closed, d1=self.units.vector(Z))

    def keep_digits(self) -> None:
        """Restate points without a change of their binary digits: scaled by a power of two, and not turned."""
        self.units = Units(2.0 ** round(np.log2(self.units.length)), self.units.mass, self.units.time)

    def helix(self, radius: float, pitch: float, turns: float) -> rf.Curve:
        """rodfem draws it about the z axis only, so the model is not turned or shifted. Call this first."""
        self.units = Units(self.units.length, self.units.mass, self.units.time)
        return rf.helix(radius * self.units.length, pitch * self.units.length, turns)

    def set_rod(self, curve: rf.Curve, section: Section, natural: str = "drawn") -> None:
        self.curve, self.section, self.natural = curve, section, natural
        self.length = curve.length / self.units.length

    def set_beam(self, length: float, section: Section) -> None:
        """A straight rod from the origin along x."""
        self.set_rod(self.line(ORIGIN, length * X), section)

    def clamp(self, at: Any, position: Any = None, slides: Any = None) -> None:
        self._hold(rf.Clamp, at, position, slides)

    def pin(self, at: Any, position: Any = None, slides: Any = None) -> None:
        self._hold(rf.Pin, at, position, slides)

    def add(self, *loads: Load) -> None:
        self.loads += loads

    def place(self, at: str | float) -> str | float:
        """A place as rodfem is given it."""
        return at if isinstance(at, str) else at * self.units.length

    def problem(self, cells: Any = None, degree: int | None = None) -> rf.Problem:
        return rf.Problem(
            rf.Rod(self.curve, self.section.stated(self.units), self.natural, cells=cells, degree=degree),
            speed=None if self.speed is None else self.speed * self.units.speed,
            supports=self.supports,
            loads=[stated for load in self.loads for stated in load.stated(self)],
            plane=self.units.vector(Z) if self.planar else None,
        )

    def _hold(self, support: Any, at: Any, position: Any, slides: Any) -> None:
        position = None if position is None else self.units.point(position)
        slides = None if slides is None else self.units.vector(slides)
        self.supports.append(support(self.place(at), position=position, slides=slides))
