"""Rigid surfaces that a rod may touch."""

from math import hypot, pi

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.values.checks import Immutable, direction, instance, real
from rodfem.values.given import NumberLike, VectorLike
from rodfem.values.quantity import Quantity


class Tensioner(Immutable):
    """A slide on which a pulley moves along `direction`, pushed by `force − stiffness × displacement`."""

    def __init__(
        self,
        direction: VectorLike,
        force: NumberLike = 0,
        stiffness: NumberLike = 0,
        damping: NumberLike = 0,
        mass: NumberLike = 0,
    ) -> None:
        self.direction = _direction(direction, "the direction of a tensioner")
        self.force = Quantity(force, "the force of a tensioner")
        self.stiffness = Quantity(stiffness, "the stiffness of a tensioner", 1, "zero or positive")
        self.damping = Quantity(damping, "the damping of a tensioner", 1, "zero or positive")
        self.mass = Quantity(mass, "the mass of a tensioner", 1, "zero or positive")
        if not (self.force.may_be_nonzero or self.stiffness.may_be_nonzero):
            raise InputError("a tensioner needs a force or a stiffness")


class Obstacle(Immutable):
    """One or two cones about an axis. A cylinder and a plane are the two extremes.

    Attributes:
        flanks: For each cone, the parts of its normal across the axis and along it.
    """

    at = None
    center: Quantity
    axis: Quantity
    radius: Quantity
    velocity: Quantity
    friction: Quantity
    flanks: Array
    omega: Quantity | None = None
    torque: Quantity | None = None
    width: float | None = None
    tensioner: Tensioner | None = None

    @property
    def unit_axis(self) -> Array:
        return _unit(self.axis)

    @property
    def track(self) -> Array:
        """The direction of its tensioner, or zero."""
        return _unit(self.tensioner.direction) if self.tensioner else np.zeros(3)

    def depth_of(self, point: Array) -> float:
        """How far inside a point is."""
        offset = point - self.center()
        height = offset @ self.unit_axis
        if self.width is not None and abs(height) > self.width / 2:
            return 0.0

        distance = np.linalg.norm(np.cross(offset, self.unit_axis))
        gaps = self.flanks @ (distance - self.radius().item(), height)
        return float(-gaps.min())

    @property
    def free(self) -> bool:
        """Whether the rod can turn it."""
        return self.torque is not None and self.friction.may_be_nonzero


class Plane(Obstacle):
    """A floor or a wall. The rod is on the side of `normal`.

    Args:
        friction: Coulomb's coefficient.
        velocity: That at which its surface moves along itself, as a seabed does when seen from a ship.
    """

    def __init__(
        self, point: VectorLike, normal: VectorLike, friction: NumberLike = 0, velocity: VectorLike = (0, 0, 0)
    ) -> None:
        self.center = Quantity(point, "the point of Plane", 3)
        self.axis = _direction(normal, "the normal of Plane")
        self.friction = Quantity(friction, "the friction of Plane", 1, "zero or positive")
        self.velocity = Quantity(velocity, "the velocity of Plane", 3)
        self.radius = Quantity(0, "radius")
        self.flanks = np.array([[0.0, 1.0]])

    def __repr__(self) -> str:
        return f"Plane({self.center}, {self.axis})"


class Pulley(Obstacle):
    """A wheel. It is fixed, or driven at `omega`, or free under a `torque`; both count anticlockwise about `axis`.

    Args:
        radius: That of its surface, or of the bottom of its groove.
        friction: Coulomb's coefficient.
        torque: What acts on its shaft. A load that resists has the opposite sign to the rotation, and an idler 0.
        groove: The angle between the flanks of a V-groove.
        width: Beyond this it is not touched. By default it is as wide as the rod needs.
        inertia: The moment of inertia of a free pulley.
    """

    def __init__(
        self,
        center: VectorLike,
        axis: VectorLike,
        radius: NumberLike,
        friction: NumberLike = 0,
        omega: NumberLike | None = None,
        torque: NumberLike | None = None,
        groove: float | None = None,
        width: float | None = None,
        inertia: NumberLike = 0,
        tensioner: Tensioner | None = None,
    ) -> None:
        self.center = Quantity(center, "the center of Pulley", 3)
        self.axis = _direction(axis, "the axis of Pulley")
        self.radius = Quantity(radius, "the radius of Pulley", 1, "positive")
        self.friction = Quantity(friction, "the friction of Pulley", 1, "zero or positive")
        if omega is not None and torque is not None:
            raise InputError(f"{self} has both omega and torque: give one, and the other is a result")
        self.omega = None if omega is None else Quantity(omega, "omega of Pulley")
        self.torque = None if torque is None else Quantity(torque, "the torque of Pulley")
        if self.torque and self.torque.may_be_nonzero and not self.friction.may_be_nonzero:
            raise InputError(f"{self} has a torque and no friction, so it is in gross slip: its limit is 0")
        self.flanks = _flanks(groove)
        self.width = None if width is None else real(width, "the width of Pulley", "positive")
        self.inertia = Quantity(inertia, "the inertia of Pulley", 1, "zero or positive")
        self.tensioner = instance(tensioner, "tensioner", Tensioner | None, "an rf.Tensioner")
        self.velocity = Quantity((0, 0, 0), "velocity", 3)

    def __repr__(self) -> str:
        return f"Pulley({self.center}, radius={self.radius})"


def _flanks(groove: float | None) -> Array:
    if groove is None:
        return np.array([[1.0, 0.0]])
    half = real(groove, "groove", "positive") / 2
    if half >= pi / 2:
        raise InputError(f"groove is the angle between the flanks in radians, below π, and not {groove:g}")
    return np.array([[np.sin(half), side * np.cos(half)] for side in (1, -1)])


def _direction(given: VectorLike, name: str) -> Quantity:
    quantity = Quantity(given, name, 3)
    _unit(quantity)  # refuses a zero vector
    return quantity


def _unit(vector: Quantity) -> Array:
    components = vector()
    size = hypot(*components.tolist())
    if not size:
        return direction(components, vector.name)  # raises the error for a zero direction
    return components / size
