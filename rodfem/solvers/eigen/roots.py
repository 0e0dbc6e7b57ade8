"""Eigenvalues with their vectors."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array

SAME_ROOT = 1e-7  # the relative distance within which two roots are one that is repeated
GROWTH = 1e-6  # a real part below this share of its root is rounding
SAME = 1e-6  # two searches find one root to within this share of it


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
        return self.values.real > GROWTH * (np.abs(self.values) + 1e-3 * np.abs(self.values[:8]).max(initial=0))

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
        return self.select(sizes <= (1 + SAME) * sizes[:count].max(initial=-1))

    def joined(self, other: "Roots") -> "Roots":
        """With those of another search that this one lacks. A repeated root stays repeated."""
        unmatched, new = np.ones(len(self), bool), []
        for i, value in enumerate(other.values):
            twins = np.flatnonzero(unmatched & (np.abs(self.values - value) <= SAME * abs(value)))
            if len(twins):
                unmatched[twins[0]] = False
            else:
                new.append(i)
        values, vectors = np.append(self.values, other.values[new]), np.vstack([self.vectors, other.vectors[new]])
        order = np.argsort(np.abs(values), kind="stable")
        return Roots(values[order], vectors[order], self.complete)
