"""Eigenvalues with their vectors."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array

SAME_ROOT = 1e-7  # the relative distance within which two roots are one that is repeated
GROWTH = 1e-6  # a real part below this share of its root is rounding
SEARCH_SCATTER = 1e-6  # two searches find one root to within this share of it
# A root near zero has no size of its own to judge its growth by. So a share of the largest of the first roots is added.
FLOOR_SHARE = 1e-3
FLOOR_ROOTS = 8


@dataclass
class Roots:
    """Eigenvalues by rising size, one of each conjugate pair.

    Attributes:
        vectors: As rows, of unit size in the pencil's metric; zero for unknowns that have no inertia.
        complete: Whether there are no others.
    """

    values: Array
    vectors: Array
    complete: bool = False

    @staticmethod
    def none(size: int, complete: bool = False) -> "Roots":
        return Roots(np.zeros(0, complex), np.zeros((0, size), complex), complete)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def growing(self) -> Array:
        sizes = np.abs(self.values)
        floor = FLOOR_SHARE * sizes[:FLOOR_ROOTS].max(initial=0)
        return self.values.real > GROWTH * (sizes + floor)

    @property
    def damping_ratios(self) -> Array:
        return -self.values.real / np.abs(self.values)

    def select(self, chosen: Array | slice) -> "Roots":
        return Roots(self.values[chosen], self.vectors[chosen])

    def lowest(self, count: int) -> "Roots":
        """So many, and the rest of a repeated last one."""
        if count >= len(self):
            return self
        sizes = np.abs(self.values)
        return self.select(sizes <= (1 + SEARCH_SCATTER) * sizes[:count].max(initial=-1))

    def joined(self, other: "Roots") -> "Roots":
        """With those of another search that this one lacks. A repeated root stays repeated."""
        unmatched = np.ones(len(self), bool)
        new = []
        for i, value in enumerate(other.values):
            twins = np.flatnonzero(unmatched & (np.abs(self.values - value) <= SEARCH_SCATTER * abs(value)))
            if len(twins):
                unmatched[twins[0]] = False
            else:
                new.append(i)

        values = np.append(self.values, other.values[new])
        vectors = np.vstack([self.vectors, other.vectors[new]])
        order = np.argsort(np.abs(values), kind="stable")
        return Roots(values[order], vectors[order], self.complete)
