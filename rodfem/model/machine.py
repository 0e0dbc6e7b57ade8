"""The obstacles of a problem, and the unknowns that they bring: a belt's speed, spins and shifts."""

from collections.abc import Iterable
from math import ceil

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, rotate
from rodfem.errors import InputError
from rodfem.model.curve import Curve
from rodfem.model.obstacles import Obstacle, Pulley
from rodfem.values.expressions import Number

SCALARS_MULTIPLE = 4  # their count is rounded up to a multiple of this, so that few forms are compiled

# The search for the point at which a curve passes a pulley.
FEWEST_SEARCH_POINTS = 50
MOST_SEARCH_POINTS = 2001
SEARCH_POINTS_PER_RADIUS = 4
SIDEWAYS_WEIGHT = 0.1  # of a distance along the pulley's axis, as against one from its rim


class Machine:
    """Args:
        free_to_run: Whether the rod is a loop that has no set speed, and no support that holds it back.

    Attributes:
        driven: Whether the pulleys set the speed. Its first scalar is then that speed less the `nominal_speed`.
        spins, shifts: The scalar of the rim speed of each free pulley, and of the displacement of each tensioner.
        scalars: Their count, rounded up so that few forms are compiled.
    """

    def __init__(self, obstacles: Iterable[Obstacle], curve: Curve, free_to_run: bool) -> None:
        self.obstacles = tuple(obstacles)
        if len(set(self.obstacles)) < len(self.obstacles):
            raise InputError("an obstacle is in the loads twice")
        self.pulleys = [obstacle for obstacle in self.obstacles if isinstance(obstacle, Pulley)]
        self.rough = [obstacle for obstacle in self.obstacles if obstacle.friction.may_be_nonzero]
        self.drivers = [pulley for pulley in self.pulleys if pulley.omega and pulley in self.rough]
        free = [pulley for pulley in self.pulleys if pulley.free]
        turned = [pulley for pulley in free if pulley.torque and pulley.torque.may_be_nonzero]
        self.driven = free_to_run and bool(self.drivers or turned)

        self.spins = {pulley: 1 + i for i, pulley in enumerate(free)}
        sliding = [pulley for pulley in self.pulleys if pulley.tensioner]
        self.shifts = {pulley: 1 + len(free) + i for i, pulley in enumerate(sliding)}
        self.scalars = 0
        if self.driven or free or sliding:
            needed = 1 + len(free) + len(sliding)
            self.scalars = SCALARS_MULTIPLE * ceil(needed / SCALARS_MULTIPLE)

        self.nominal_speed: Number = 0.0
        if self.driven and self.drivers:
            driver = self.drivers[0]
            assert driver.omega is not None
            self.nominal_speed = _sense(driver, curve) * driver.omega[0] * driver.radius[0]

    def __bool__(self) -> bool:
        return bool(self.obstacles)

    def surface_speed(self) -> float:
        """The largest speed that is prescribed for the surface of any obstacle."""
        rims = [abs(pulley.omega().item()) * pulley.radius().item() for pulley in self.pulleys if pulley.omega]
        return max([0.0, *rims, *(float(np.linalg.norm(obstacle.velocity())) for obstacle in self.obstacles)])


def from_axis(pulley: Obstacle, points: Array) -> Array:
    """The vectors from a pulley's axis to points."""
    axis = pulley.unit_axis
    offset = (points.T - pulley.center()).T
    return offset - np.multiply.outer(axis, dot(axis, offset))


def _sense(pulley: Pulley, curve: Curve) -> float:
    """1 if the curve passes the pulley anticlockwise, else -1."""
    count = FEWEST_SEARCH_POINTS + SEARCH_POINTS_PER_RADIUS * curve.length / pulley.radius().item()
    s = np.linspace(0, curve.length, int(min(MOST_SEARCH_POINTS, count)))
    points = curve.position(s)

    arms = from_axis(pulley, points)
    sideways = dot(pulley.unit_axis, (points.T - pulley.center()).T)
    from_rim = np.sqrt(dot(arms, arms)) - pulley.radius()
    nearest = np.hypot(from_rim, SIDEWAYS_WEIGHT * sideways).argmin()

    tangent = rotate(curve.quaternion(s[nearest : nearest + 1])[:, 0], E3)
    return 1.0 if cross(pulley.unit_axis, arms[:, nearest]) @ tangent > 0 else -1.0
