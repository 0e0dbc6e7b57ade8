"""The sizes by which a problem is measured, so that no result depends on the user's units."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rodfem.algebra import Array
from rodfem.core.unknowns import KINEMATIC, Kind, Unit, Unknowns

LIMP = 1e4  # loads over the stiffness, from which the structure's own stiffness no longer chooses the branch


@dataclass(frozen=True, eq=False)
class Scales:
    """Attributes:
    stiffness: The force that deforms the softest part by about its length.
    rotational_stiffness: The same for rotations that move no point, over the length.
    applied: The sum of the sizes of the loads, and of the forces that supports impose.
    couples: The part of it that comes from moments, over the length.
    force: The largest that is to be expected.
    speed: One that is prescribed, or else the `wave_speed` under that force.
    noise: The size of steps below which those that stop shrinking are rounding errors.
    """

    unknowns: Unknowns
    length: float
    stiffness: float
    rotational_stiffness: float
    applied: float
    couples: float
    force: float
    speed: float
    wave_speed: float
    noise: float

    @property
    def work(self) -> float:
        return self.force * self.length

    @cached_property
    def _sizes(self) -> dict[Unit, float]:
        return {
            Unit.ONE: 1.0,
            Unit.LENGTH: self.length,
            Unit.SPEED: self.speed,
            Unit.FORCE: self.force,
            Unit.MOMENT: self.work,
        }

    def factors(self, unknowns: Unknowns) -> tuple[Array, Array]:
        """Powers of two that take the dimensions from some unknowns, and from their equations."""

        def unit(kind: Kind) -> float:
            return math.ldexp(0.5, math.frexp(self._sizes[kind.unit])[1])

        def weight(kind: Kind) -> float:
            if kind.equation is None:
                return unit(kind) / self.work
            if kind.equation is kind.unit:
                return 1 / unit(kind)
            return 1 / self._sizes[kind.equation]

        weights = unknowns.by_kind(weight) / unknowns.shares
        return unknowns.by_kind(unit), np.ldexp(0.5, np.frexp(weights)[1])

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        return self.factors(self.unknowns)

    @property
    def units(self) -> Array:
        return self._factors[0]

    @property
    def weights(self) -> Array:
        return self._factors[1]

    @cached_property
    def measures(self) -> Array:
        """Factors that make the changes of all unknowns comparable."""
        return self.unknowns.by_kind(lambda kind: kind.measure / self._sizes[kind.unit])

    @cached_property
    def _of_shape_and_forces(self) -> Array:
        kinematic = self.unknowns.of(*KINEMATIC)
        return self.measures * np.array([kinematic, ~kinematic])

    def sizes(self, change: Array) -> Array:
        """The largest rotation or displacement over the length, and the largest relative change of force."""
        measured = np.abs(change) * self._of_shape_and_forces
        return self.unknowns.distribution.max(measured.max(axis=1, initial=0))

    def norm(self, change: Array) -> float:
        """The Euclidean norm of a change, with each unknown times its measure."""
        measured = change * self.measures
        return float(self.unknowns.distribution.dot(measured, measured) ** 0.5)
