"""Loads: the protocol that every load follows, and the built-in ones."""

from collections.abc import Sequence

import ufl

from rodfem.algebra import Scalar, Vector, cross, dot, rotate, times, unrotate
from rodfem.forms.fields import Fields
from rodfem.model.place import OnStretch, check_place
from rodfem.values.checks import Immutable
from rodfem.values.given import NumberLike, Place, VectorLike
from rodfem.values.quantity import Quantity

ROOT_GUARD = 1e-150  # added to a square, so that its root and the derivative of that are usable at zero


class Load:
    """A load in UFL. Override `force`, `moment` or `energy`, or else `virtual_work` itself.

    With `at` left as None these are per unstretched length; else the load acts at that place.
    `rod` holds the fields as UFL expressions. Pass numbers through `rod.value`, so that one compiled
    form serves them all. A load that `acts_on_mass` is applied to each fluid and body too, with `rod.rhoA`,
    `rod.J` and the velocities standing for theirs.
    """

    at: Place | None = None
    acts_on_mass = False
    needs_motion = False  # whether it is zero in every steady state
    dissipates = False  # whether the energy balance books its work as dissipation

    def force(self, rod: Fields) -> Vector:
        """The force on the rod, in the fixed frame."""
        return ufl.zero(3)

    def moment(self, rod: Fields) -> Vector:
        """The moment on the rod, in the fixed frame."""
        return ufl.zero(3)

    def energy(self, rod: Fields) -> Scalar:
        """The potential energy."""
        return ufl.zero()

    def virtual_work(self, rod: Fields) -> Scalar:
        """The work of the load in the virtual motion `rod.dr`, `rod.dtheta`."""
        work = ufl.dot(ufl.as_vector(self.force(rod)), rod.dr)
        moment = ufl.as_vector(self.moment(rod))
        if not isinstance(moment, ufl.constantvalue.Zero):
            work += ufl.dot(moment, rod.dtheta)
        return work - rod.variation(self.energy(rod))

    @property
    def may_twist(self) -> bool:
        """False for a load that is a force and nothing else."""
        return any(
            getattr(type(self), name) is not getattr(Load, name) for name in ("moment", "energy", "virtual_work")
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'' if self.at is None else repr(self.at)})"


class Force(Load, Immutable):
    """A point force, in the fixed frame. A follower is given as in the drawn shape, and turns with the section."""

    def __init__(self, at: Place, value: VectorLike, follower: bool = False) -> None:
        self.at = check_place(at)
        self.value = Quantity(value, f"the value of {self}", 3)
        self.follower = bool(follower)

    def force(self, rod: Fields) -> Vector:
        return rod.turned(rod.value(self.value)) if self.follower else rod.value(self.value)


class Moment(Load, Immutable):
    """A point moment that keeps its direction in the fixed frame."""

    def __init__(self, at: Place, value: VectorLike) -> None:
        self.at = check_place(at)
        self.value = Quantity(value, f"the value of {self}", 3)

    def moment(self, rod: Fields) -> Vector:
        return rod.value(self.value)


class LineLoad(Load, Immutable):
    """A force per unstretched length, in the fixed frame: all along, or `between` two places only."""

    def __init__(self, value: VectorLike, between: Sequence[Place] | None = None) -> None:
        name = "the value of LineLoad"
        self.value = Quantity(value, name, 3) if between is None else OnStretch(value, name, 3, between)

    def force(self, rod: Fields) -> Vector:
        return rod.value(self.value)


class Gravity(Load, Immutable):
    """The weight of the rod, and of all that it carries, under the acceleration vector `g`."""

    acts_on_mass = True

    def __init__(self, g: VectorLike) -> None:
        self.g = Quantity(g, "the vector g of Gravity", 3)

    def force(self, rod: Fields) -> Vector:
        return rod.rhoA * rod.value(self.g)


class RotatingFrame(Load, Immutable):
    """The problem is stated in a frame that turns steadily at the angular velocity `omega` about `center`."""

    acts_on_mass = True

    def __init__(self, omega: VectorLike, center: VectorLike = (0, 0, 0)) -> None:
        self.omega = Quantity(omega, "the vector omega of RotatingFrame", 3)
        self.center = Quantity(center, "the center of RotatingFrame", 3)

    def force(self, rod: Fields) -> Vector:
        omega = rod.value(self.omega)
        return -rod.rhoA * cross(omega, 2 * rod.velocity + cross(omega, rod.r - rod.value(self.center)))

    def moment(self, rod: Fields) -> Vector:
        """Euler's equations for the sum of both angular velocities, less those for the rod's own."""
        if not rod.rotary:
            return ufl.zero(3)
        own = rod.Omega
        frame = unrotate(rod.q, rod.value(self.omega))
        gyroscopic = cross(own + frame, times(rod.J, frame)) + cross(frame, times(rod.J, own))
        return -rotate(rod.q, times(rod.J, cross(frame, own)) + gyroscopic)


class Drag(Load, Immutable):
    """`−c |w|^(exponent−1) w` per unstretched length, on the normal and the tangential part `w` of the
    velocity of the material relative to the current."""

    dissipates = True

    def __init__(
        self,
        normal: NumberLike = 0,
        tangential: NumberLike = 0,
        exponent: NumberLike = 2,
        current: VectorLike = (0, 0, 0),
    ) -> None:
        self.normal = Quantity(normal, "the normal coefficient of Drag", 1, "zero or positive")
        self.tangential = Quantity(tangential, "the tangential coefficient of Drag", 1, "zero or positive")
        self.exponent = Quantity(exponent, "the exponent of Drag", 1, "at least 1")
        self.current = Quantity(current, "the current of Drag", 3)

    def force(self, rod: Fields) -> Vector:
        exponent = rod.value(self.exponent)
        relative = rod.velocity - rod.value(self.current)
        axial = dot(relative, rod.tangent) * rod.tangent

        def resistance(coefficient: Quantity, w: Vector) -> Vector:
            return -rod.value(coefficient) * (dot(w, w) + ROOT_GUARD) ** ((exponent - 1) / 2) * w

        return resistance(self.normal, relative - axial) + resistance(self.tangential, axial)
