"""Other units and another frame, in which the same problem can be stated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from campaign.draw import Draw
from rodfem.algebra import Array


@dataclass(frozen=True)
class Units:
    """A value in SI times the factor of its dimension is the value in these units. The default is SI itself.

    Attributes:
        length, mass, time: How many of the units make a metre, a kilogram and a second.
        rotation: The matrix that turns the model.
        shift: How far the turned model is moved, in metres.
    """

    length: float = 1.0
    mass: float = 1.0
    time: float = 1.0
    rotation: Array = field(default_factory=lambda: np.eye(3))
    shift: Array = field(default_factory=lambda: np.zeros(3))

    @staticmethod
    def random(draw: Draw, size: float) -> Units:
        """Lengths from nanometres to kilometres, and the like, for a model that is `size` metres long."""
        factors = draw.log(1e-3, 1e9), draw.log(1e-3, 1e12), draw.log(1e-3, 1e6)
        rotation = Rotation.from_quat(draw.normal(4)).as_matrix()
        return Units(*factors, rotation, size * draw.log(0.1, 30) * draw.direction())

    @property
    def speed(self) -> float:
        return self.length / self.time

    @property
    def acceleration(self) -> float:
        return self.speed / self.time

    @property
    def force(self) -> float:
        return self.mass * self.acceleration

    @property
    def moment(self) -> float:
        return self.force * self.length

    @property
    def line_mass(self) -> float:
        return self.mass / self.length

    @property
    def line_force(self) -> float:
        return self.force / self.length

    @property
    def bending_stiffness(self) -> float:
        return self.force * self.length**2

    def vector(self, given: Any, factor: float = 1.0) -> Array:
        """SI vectors, with their components last, in these units."""
        return factor * np.asarray(given, dtype=float) @ self.rotation.T

    def point(self, given: Any) -> Array:
        return self.length * (self.vector(given) + self.shift)

    def si_vector(self, stated: Array, factor: float = 1.0) -> Array:
        return stated @ self.rotation / factor

    def si_point(self, stated: Array) -> Array:
        return self.si_vector(stated / self.length - self.shift)
