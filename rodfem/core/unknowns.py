"""The unknowns of a system, by what they mean to a solver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.chain import Group
from rodfem.linalg.distribution import Distribution


class Role(Enum):
    POSITION = auto()
    ROTATION = auto()
    SPEED = auto()  # one that is part of the state, with inertia behind it
    TIED_SPEED = auto()  # one that follows from the others almost at once
    STRESS = auto()
    REACTION = auto()  # the multiplier of a constraint
    RESULTANT = auto()  # a force that its own equation gives outright
    AUXILIARY = auto()


class Unit(Enum):
    ONE = auto()
    LENGTH = auto()
    SPEED = auto()
    FORCE = auto()
    MOMENT = auto()


KINEMATIC = (Role.POSITION, Role.ROTATION)


@dataclass(frozen=True)
class Kind:
    """Attributes:
    equation: The unit of its equation, unless that times the unknown is a work.
    measure: The factor with which a change of it, in its unit, counts in the size of a step.
    """

    role: Role
    unit: Unit
    equation: Unit | None = None
    measure: float = 0.0


PLAIN_NUMBER = Kind(Role.AUXILIARY, Unit.ONE, equation=Unit.ONE)


class Unknowns:
    """Those that this rank holds.

    Args:
        groups: The blocks of the matrix. The first group has those along the structure.
        places: Each kind, with the places of its unknowns in a vector.
        shares: For each equation, the factor by which it shrinks with the mesh more than a virtual work does.
    """

    def __init__(
        self,
        distribution: Distribution,
        groups: Sequence[Group],
        places: Sequence[tuple[Kind, Array]],
        shares: Array,
    ) -> None:
        self.distribution = distribution
        self.size = distribution.size
        self.groups = groups
        self.shares = shares

        self._places = places
        self._numbers = np.zeros(self.size, np.uint8)
        for number, (_, index) in enumerate(places):
            self._numbers[index] = number

    def with_scalars(self, kinds: Sequence[Kind]) -> Unknowns:
        """With more unknowns at the end, which every rank has. Blocks or borders couple them to the others."""
        if not kinds:
            return self

        added = []
        for kind in dict.fromkeys(kinds):
            among_scalars = np.flatnonzero([other == kind for other in kinds])
            added.append((kind, self.size + among_scalars))
        shares = np.append(self.shares, np.ones(len(kinds)))
        return Unknowns(self.distribution.bordered(len(kinds)), self.groups, [*self._places, *added], shares)

    def by_kind(self, value: Callable[[Kind], float | bool]) -> Array:
        """A vector with one value for each kind."""
        return np.array([value(kind) for kind, _ in self._places]).take(self._numbers)

    def of(self, *roles: Role, unit: Unit | None = None) -> Array:
        """For each unknown, whether it has one of these roles."""
        return self.by_kind(lambda kind: kind.role in roles and unit in (None, kind.unit))

    def diagonals(self, diagonal: Array) -> Array:
        """A diagonal matrix, dealt to the blocks of the first group. Collective."""
        ids = self.groups[0][0]
        sharing = self.distribution.add_shares(np.bincount(ids.ravel(), minlength=self.size))
        return diagonal[ids] / sharing[ids]
