"""Keeps the identity of modes from one state to the next."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.distribution import Distribution
from rodfem.solvers.eigen.roots import Roots


def listed(roots: Roots, count: int | None, admitted: Array | bool = True) -> Array:
    """Which roots a user is shown, in the order of their frequencies: the fastest divergent ones, then the smallest."""
    values, divergent = roots.values, roots.growing & (roots.values.imag == 0)
    # Without damping, a divergent mode has the roots ±λ. It is listed once.
    mirrored = (np.abs(np.add.outer(values, values[divergent])) < 1e-6 * np.abs(values)[:, None]).any(axis=1)
    chosen = np.append(np.flatnonzero(divergent & admitted)[::-1], np.flatnonzero(~divergent & ~mirrored & admitted))
    return by_frequency(roots, chosen[:count])


def by_frequency(roots: Roots, chosen: Array) -> Array:
    return chosen[np.lexsort((-roots.values[chosen].real, roots.values[chosen].imag))]


def match(before: Roots, after: Roots, metric: Array, distribution: Distribution) -> tuple[Array, Array]:
    """For each earlier root the index of the later one that is most like it, or -1; and how alike they are."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    likeness = np.abs(distribution.dot(before.vectors.conj() * metric, after.vectors)) ** 2
    # The metric may have changed since the earlier ones were found.
    likeness /= distribution.dot(np.abs(before.vectors) ** 2, metric)[:, None]
    scale = np.abs(before.values).max(initial=0) or 1
    distance = np.abs(np.subtract.outer(before.values, after.values)) / scale
    # Of two roots that part with one shape, the growing one carries the mode on.
    score = likeness - distance + 1e-3 * after.growing
    rows, columns = linear_sum_assignment(score, maximize=True)
    successors, alike = np.full(len(before.values), -1), np.zeros(len(before.values))
    successors[rows], alike[rows] = columns, likeness[rows, columns]
    return np.where(alike > 0.01, successors, -1), alike


class Tracks:
    """The eigenvalues of the modes that were lowest at the start, through crossings."""

    def __init__(self, roots: Roots, count: int) -> None:
        self.places = listed(roots, count)
        self.rows = [roots.values[self.places]]

    def renumber(self, successors: Array) -> None:
        self.places = np.where(self.places < 0, -1, np.append(successors, -1)[self.places])

    def extend(self, roots: Roots, successors: Array) -> None:
        self.renumber(successors)
        self.rows.append(np.append(roots.values, complex(np.nan, np.nan))[self.places])

    @property
    def needed(self) -> int:
        """How many roots to find next, so that no tracked mode drops out of them."""
        return int(self.places.max(initial=-1)) + 1
