"""Each load twice: as rodfem is given it, and in NumPy for the balance with the reactions."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import ufl

import rodfem as rf
from campaign.model import Model
from campaign.profiles import Profile
from campaign.units import Units
from rodfem.algebra import Array


class Sample(NamedTuple):
    """Places on a solved rod in SI, one a row. `rhoA` and `J` are those of the wall, or of a body."""

    s: Array
    position: Array
    frame: Array
    slope: Array  # r'
    rhoA: Array
    J: Array  # a matrix in the fixed frame


class Load:
    """With `at` left as None the load is per unstretched length. What is not overridden exerts nothing."""

    at: Any = None
    acts_on_mass = False

    def stated(self, model: Model) -> list[Any]:
        """The loads for rodfem, in the units of the model."""
        raise NotImplementedError

    def force(self, model: Model, rod: Sample) -> Any:
        return np.zeros(3)

    def moment(self, model: Model, rod: Sample) -> Any:
        return np.zeros(3)

    def breaks(self, state: rf.State) -> Any:
        """The arclengths between which the load is smooth and slow."""
        return ()


@dataclass
class Force(Load):
    at: Any = field()
    value: Array

    def stated(self, model: Model) -> list[Any]:
        return [rf.Force(model.place(self.at), model.units.vector(self.value, model.units.force))]

    def force(self, model: Model, rod: Sample) -> Array:
        return self.value


@dataclass
class Moment(Load):
    at: Any = field()
    value: Array

    def stated(self, model: Model) -> list[Any]:
        return [rf.Moment(model.place(self.at), model.units.vector(self.value, model.units.moment))]

    def moment(self, model: Model, rod: Sample) -> Array:
        return self.value


@dataclass
class Spread(Load):
    """A force that is spread over the arclength, by `rf.along`."""

    total: Array
    profile: Profile

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        return [rf.LineLoad(self.profile.along(units, units.vector(self.total, units.line_force)))]

    def force(self, model: Model, rod: Sample) -> Array:
        return np.outer(self.profile(rod.s), self.total)

    def breaks(self, state: rf.State) -> Any:
        return self.profile.breaks


@dataclass
class Stretch(Load):
    """An even load on a stretch whose ends rodfem is told: by `between`, or as the `breaks` of an `along`."""

    total: Array
    start: float
    end: float
    by_breaks: bool

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        value = units.vector(self.total / (self.end - self.start), units.line_force)
        start, end = self.start * units.length, self.end * units.length
        if self.by_breaks:
            return [rf.LineLoad(rf.along(lambda s: value * (start < s < end), breaks=(start, end)))]
        return [rf.LineLoad(value, between=(start, end))]

    def force(self, model: Model, rod: Sample) -> Array:
        return np.outer((self.start < rod.s) & (rod.s < self.end), self.total / (self.end - self.start))

    def breaks(self, state: rf.State) -> Any:
        return self.start, self.end


@dataclass
class Field:
    """A vector in space whose size is a profile of the coordinate along an axis."""

    vector: Array
    profile: Profile
    axis: Array

    def __call__(self, points: Array) -> Array:
        return np.outer(self.profile(points @ self.axis), self.vector)

    def stated(self, units: Units, factor: float) -> Any:
        return rf.field(lambda x: units.vector(self(units.si_point(x.T)), factor).T)

    def breaks(self, state: rf.State) -> Array:
        """Where the rod crosses the breaks of the profile."""
        grid = np.linspace(0, state.length, 1001)
        levels = np.array(self.profile.breaks)
        above = np.subtract.outer(state.position(grid) @ self.axis, levels) > 0
        cell, crossed = np.nonzero(above[1:] != above[:-1])
        before, after = grid[cell], grid[cell + 1]
        for _ in range(40 if len(cell) else 0):  # bisection, to rounding
            middle = (before + after) / 2
            is_before = (state.position(middle) @ self.axis > levels[crossed]) == above[cell, crossed]
            before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
        return before


@dataclass
class Jet(Load):
    """A line load that stays in space while the rod moves through it, by `rf.field`."""

    value: Field

    def stated(self, model: Model) -> list[Any]:
        return [rf.LineLoad(self.value.stated(model.units, model.units.line_force))]

    def force(self, model: Model, rod: Sample) -> Array:
        return self.value(rod.position)

    def breaks(self, state: rf.State) -> Array:
        return self.value.breaks(state)


@dataclass
class Gravity(Load):
    g: Array
    acts_on_mass = True

    def stated(self, model: Model) -> list[Any]:
        return [rf.Gravity(model.units.vector(self.g, model.units.acceleration))]

    def force(self, model: Model, rod: Sample) -> Array:
        return np.outer(rod.rhoA, self.g)


@dataclass
class Spin(Load):
    """The frame turns about an axis through the origin. The material must be at rest in it."""

    omega: Array
    acts_on_mass = True

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        return [rf.RotatingFrame(units.vector(self.omega, 1 / units.time), units.point(np.zeros(3)))]

    def force(self, model: Model, rod: Sample) -> Array:
        return -rod.rhoA[:, None] * np.cross(self.omega, np.cross(self.omega, rod.position))

    def moment(self, model: Model, rod: Sample) -> Array:
        return -np.cross(self.omega, rod.J @ self.omega)


@dataclass
class Drag(Load):
    """Quadratic drag in a current."""

    normal: float
    tangential: float
    current: Array | Field

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        factor = units.line_force / units.speed**2
        if isinstance(self.current, Field):
            current = self.current.stated(units, units.speed)
        else:
            current = units.vector(self.current, units.speed)
        return [rf.Drag(self.normal * factor, self.tangential * factor, current=current)]

    def force(self, model: Model, rod: Sample) -> Array:
        current = self.current(rod.position) if isinstance(self.current, Field) else self.current
        relative = (model.speed or 0) * rod.slope - current
        tangent = rod.slope / _sizes(rod.slope)
        axial = (relative * tangent).sum(axis=1, keepdims=True) * tangent
        across = relative - axial
        return -self.normal * _sizes(across) * across - self.tangential * _sizes(axial) * axial

    def breaks(self, state: rf.State) -> Any:
        return self.current.breaks(state) if isinstance(self.current, Field) else ()


@dataclass
class Water(Load):
    """The lift and the added mass of the water that the rod displaces."""

    rhoA: float
    g: Array

    def stated(self, model: Model) -> list[Any]:
        displaced = self.rhoA * model.units.line_mass
        return [rf.Buoyancy(displaced, model.units.vector(self.g, model.units.acceleration)), rf.AddedMass(displaced)]

    def force(self, model: Model, rod: Sample) -> Array:
        return -self.rhoA * self.g


@dataclass
class Fluid(Load):
    """It flows through the rod."""

    rhoA: float
    speed: float

    def stated(self, model: Model) -> list[Any]:
        return [rf.InternalFlow(self.rhoA * model.units.line_mass, self.speed * model.units.speed)]


@dataclass
class Body(Load):
    """`inertia` is about `d1, d2, d3`."""

    at: Any = field()
    mass: float
    inertia: Array = field(default_factory=lambda: np.zeros(3))

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        return [rf.Body(model.place(self.at), self.mass * units.mass, self.inertia * units.mass * units.length**2)]


@dataclass
class Spring(Load):
    """To the point `to`. Without a `length` that must be where it is drawn."""

    at: Any = field()
    stiffness: float
    damping: float
    to: Array
    length: float | None = None

    def stated(self, model: Model) -> list[Any]:
        units, place = model.units, model.place(self.at)
        stiffness, damping = self.stiffness * units.line_force, self.damping * units.line_force * units.time
        if self.length is None:
            return [rf.Spring(place, stiffness, damping)]
        return [rf.Spring(place, stiffness, damping, units.point(self.to), self.length * units.length)]

    def force(self, model: Model, rod: Sample) -> Array:
        span = self.to - rod.position
        return self.stiffness * (span - self.length * span / _sizes(span) if self.length else span)


@dataclass
class Actuator(Load):
    """A layer that wants to be bent about `d1`, and a tendon along the centreline. Both are inner forces."""

    stiffness: float | Profile
    curvature: float
    tension: float

    def stated(self, model: Model) -> list[Any]:
        units = model.units
        if isinstance(self.stiffness, Profile):
            stiffness = self.stiffness.along(units, units.bending_stiffness)
        else:
            stiffness = self.stiffness * units.bending_stiffness
        return [_StrainEnergy(stiffness, self.curvature / units.length, self.tension * units.force)]


class _StrainEnergy(rf.Load):
    def __init__(self, stiffness: Any, curvature: float, tension: float) -> None:
        self.stiffness, self.curvature, self.tension = stiffness, curvature, tension

    def energy(self, rod: rf.Fields) -> Any:
        layer = rod.value(self.stiffness) * (rod.U[0] - rod.value(self.curvature)) ** 2 / 2
        return layer + rod.value(self.tension) * ufl.sqrt(ufl.dot(rod.r_s, rod.r_s))


def _sizes(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=1, keepdims=True)
