"""The Radau IIA method of five stages and order 9, and the motion within one of its steps."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Legendre, polynomial

from rodfem.algebra import Array
from rodfem.polynomials import lagrange
from rodfem.solvers.time.loops import polynomials_at

STAGES = 5
NODES = np.append(0, (np.sort((Legendre.basis(STAGES) - Legendre.basis(STAGES - 1)).roots().real) + 1) / 2)
NODES[-1] = 1
# From the changes since the start of a step of length 1 to the rates at its start, and at its stages.
START_RATE, RATES = np.split(lagrange(NODES, NODES, order=1)[:, 1:], [1])
INTEGRALS = np.linalg.inv(RATES)


class Interpolation:
    """`lagrange` for a few fixed points, and many calls."""

    def __init__(self, points: Array, order: int = 0) -> None:
        inverse = np.linalg.inv(polynomial.polyvander(2 * points - 1, len(points) - 1))
        self._coefficients = polynomial.polyder(inverse, order, 2)

    def __call__(self, at: Array) -> Array:
        return polynomials_at(at, self._coefficients)


VALUE = Interpolation(NODES)
_RATE = Interpolation(NODES, order=1)


def node_times(start: float, end: float) -> Array:
    times = start + (end - start) * NODES
    times[-1] = end  # to the last bit, since a function may jump there
    return times


@dataclass
class Step:
    """Polynomials, each by its values at the start and at the stages.

    Attributes:
        x, w: The unknowns and their rates.
        speeds: Those that are prescribed.
        transported: The amounts that those add up to.
    """

    start: float
    end: float
    x: Array
    w: Array
    speeds: Array
    transported: Array

    @property
    def times(self) -> Array:
        return node_times(self.start, self.end)

    def to_array(self) -> Array:
        return np.concatenate([(self.start, self.end), self.transported, self.x, self.w, self.speeds], axis=None)

    @staticmethod
    def from_array(numbers: Array, size: int, amounts: int) -> "Step":
        """For so many unknowns and transported amounts."""
        parts = np.split(numbers[2:], len(NODES) * (amounts + size * np.arange(3)))
        transported, x, w, speeds = (part.reshape(len(NODES), -1) for part in parts)
        return Step(float(numbers[0]), float(numbers[1]), x, w, speeds, transported)

    def at(self, time: float) -> tuple[Array, Array, Array, Array, Array]:
        """The unknowns, their two rates, the rates of the speeds, and the transported amounts."""
        length = self.end - self.start
        place = np.array([(time - self.start) / length])
        value = VALUE(place)[0]
        rate = _RATE(place)[0]

        x = self.x[0] + value @ (self.x - self.x[0])
        w = value @ self.w
        second_rates = rate @ (self.w - self.w[0]) / length
        accelerations = rate @ (self.speeds - self.speeds[0]) / length
        transported = self.transported[0] + value @ (self.transported - self.transported[0])
        return x, w, second_rates, accelerations, transported
