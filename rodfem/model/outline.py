"""The geometry of solid sections: area moments, peak stresses and boundaries."""

from math import pi

import numpy as np

from rodfem.algebra import Array
from rodfem.values.expressions import Number, apply

type Dimension = Number | Array

RING_CORNERS = 16  # of the polygon that stands for a round boundary


class Outline:
    """A doubly symmetric shape with two dimensions, each a model value or an array of samples."""

    round: bool
    A: Dimension
    I: tuple[Dimension, Dimension]  # noqa: E741
    torsion_constant: Dimension

    def __init__(self, first: Dimension, second: Dimension) -> None:
        self.dimensions = (first, second)

    def cowper_factor(self, nu: Number) -> Number:
        raise NotImplementedError

    def bending_stress(self, M1: Array, M2: Array) -> Array:
        """The largest normal stress from the bending moments."""
        raise NotImplementedError

    def torsion_stress(self, M3: Array) -> Array:
        """The largest shear stress from the torque."""
        raise NotImplementedError

    def rings(self) -> Array:
        """The inner and outer boundary at each sample, indexed (coordinate, ring, corner, sample)."""
        raise NotImplementedError

    @staticmethod
    def probes(first: Array, second: Array) -> Array:
        """The balls whose hull is the section, from its dimensions: their places along `d1, d2`, and their radii."""
        raise NotImplementedError


class Tube(Outline):
    round = True

    def __init__(self, outer: Dimension, inner: Dimension) -> None:
        super().__init__(outer, inner)
        self.A = pi * (outer - inner) * (outer + inner)
        moment = self.A * (outer**2 + inner**2) / 4
        self.I = (moment, moment)
        self.torsion_constant = 2 * moment

    def cowper_factor(self, nu: Number) -> Number:
        outer, inner = self.dimensions
        ratio = (inner / outer) ** 2
        return 6 * (1 + nu) * (1 + ratio) ** 2 / ((7 + 6 * nu) * (1 + ratio) ** 2 + (20 + 12 * nu) * ratio)

    def bending_stress(self, M1: Array, M2: Array) -> Array:
        return np.hypot(M1, M2) * self.dimensions[0] / self.I[0]

    def torsion_stress(self, M3: Array) -> Array:
        return np.abs(M3) * self.dimensions[0] / self.torsion_constant

    def rings(self) -> Array:
        angle = np.arange(RING_CORNERS) * 2 * pi / RING_CORNERS
        return np.einsum("ic,rs->ircs", [np.cos(angle), np.sin(angle)], self.dimensions[::-1])

    @staticmethod
    def probes(first: Array, second: Array) -> Array:
        return np.array([[0 * first, 0 * first, first]])


class Rectangle(Outline):
    round = False

    def __init__(self, width: Dimension, height: Dimension) -> None:
        super().__init__(width, height)
        self.A = width * height
        self.I = (self.A * height**2 / 12, self.A * width**2 / 12)
        sampled = isinstance(width, np.ndarray)
        self.torsion_constant = _saint_venant(width, height) if sampled else apply(_saint_venant, width, height)

    def cowper_factor(self, nu: Number) -> Number:
        return 10 * (1 + nu) / (12 + 11 * nu)

    def bending_stress(self, M1: Array, M2: Array) -> Array:
        width, height = self.dimensions
        return (np.abs(M1) * height / self.I[0] + np.abs(M2) * width / self.I[1]) / 2

    def torsion_stress(self, M3: Array) -> Array:
        thickness, decay = _series_terms(*self.dimensions)
        secants = 2 * decay / (1 + decay**2)
        return np.abs(M3) / self.torsion_constant * thickness * (1 - 8 / pi**2 * secants @ _ODD**-2)

    def rings(self) -> Array:
        corners = np.array([[1, -1, -1, 1], [1, 1, -1, -1]]) / 2
        return np.einsum("ic,r,is->ircs", corners, [0, 1], self.dimensions)

    @staticmethod
    def probes(first: Array, second: Array) -> Array:
        return np.array([[i * first / 2, j * second / 2, 0 * first] for i in (1, -1) for j in (1, -1)])


_ODD = np.arange(1.0, 23.0, 2.0)  # the terms fall by exp(-π) or faster
_SUM_OF_ODD_INVERSE_FIFTH_POWERS = 31 / 32 * 1.0369277551433699  # from ζ(5)


def _series_terms(width: Dimension, height: Dimension) -> tuple[Array, Array]:
    """The shorter side t, and exp(-nπb/2t) for odd n, where b is the longer side."""
    thickness = np.minimum(width, height)
    return thickness, np.exp(np.multiply.outer(-pi / 2 * np.maximum(width, height) / thickness, _ODD))


def _saint_venant(width: Dimension, height: Dimension) -> Array:
    thickness, decay = _series_terms(width, height)
    tanh_series = _SUM_OF_ODD_INVERSE_FIFTH_POWERS - 2 * decay**2 / (1 + decay**2) @ _ODD**-5
    return width * height * thickness**2 / 3 - 64 / pi**5 * thickness**4 * tanh_series
