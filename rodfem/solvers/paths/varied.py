"""A parameter that a solver changes."""

from collections.abc import Hashable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError

STEP = 1e-5  # of its size, for central differences: both their errors are then about 1e-10
SMALLEST = 1e-4  # of the unit: the size that a parameter of zero counts as
SMALLEST_DIFFERENCED = 10 * SMALLEST  # the same, where it sets the step of a difference
CLEAR_OF_ZERO = 10  # steps; nearer to zero, one side of a difference may be a value that is refused


class Varied:
    """It is counted from its value at the `start`, in a `unit`. The user's own is not touched. Collective."""

    def __init__(self, system: System, parameter: Hashable, start: float, unit: float) -> None:
        self._system = system
        self._parameter = parameter
        self.start = start
        self.unit = unit
        self._amount = 0.0

    def value(self, amount: float) -> float:
        return float(self.start + amount * self.unit)

    def size(self, amount: float) -> float:
        """That of the parameter there, in units. The unit itself says little if the goal is very far."""
        return float(np.clip(max(abs(self.value(amount) / self.unit), abs(amount)), SMALLEST, 1))

    def set(self, value: float) -> None:
        if value != self._amount:
            self._amount = value
            self._system.set(self._system.context._replace(parameters={self._parameter: self.value(value)}))

    def around(self, size: float = 1.0) -> tuple[float, float]:
        """Amounts just below and above the present one, for differences of things that change at this `size`."""
        amount = self._amount
        value = self.value(amount) / self.unit
        step = STEP * min(size, max(abs(value), SMALLEST_DIFFERENCED))
        if abs(value) > CLEAR_OF_ZERO * step:
            return amount - step, amount + step

        sides = []
        for side in (amount - step, amount + step):
            try:
                self.set(side)
                sides.append(side)
            except InputError:  # a mass or a drag of zero has no values below it
                sides.append(amount)
        self.set(amount)
        return sides[0], sides[1]

    def derivative(self, x: Array) -> Array:
        amount = self._amount
        low, high = self.around()
        self.set(low)
        below = self._system.residual(x)
        self.set(high)
        above = self._system.residual(x)
        self.set(amount)
        return (above - below) / (high - low)

    def scales_up_to(self, amount: float, x: Array) -> Scales:
        """Scales that suit the system both now and at this amount."""
        present = self._amount
        both = []
        for end in (amount, present):
            self.set(end)
            both.append(self._system.scales(x))
        return max(both, key=lambda scales: scales.force)
