"""Keeps the identity of modes from one state to the next."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.distribution import Distribution
from rodfem.solvers.eigen.roots import Roots

MIRROR_DISTANCE = 1e-6  # the relative distance within which a root is the negative of another
GROWING_BONUS = 1e-3  # in the score of a match: of two roots that part with one shape, the growing one carries it on
LEAST_LIKENESS = 0.01  # of two shapes, from 0 to 1; with less, a mode has no successor


def listed(roots: Roots, count: int | None, admitted: Array | bool = True) -> Array:
    """Which roots a user is shown, in the order of their frequencies: the fastest divergent ones, then the smallest."""
    values = roots.values
    divergent = roots.growing & (values.imag == 0)
    # Without damping, a divergent mode has the roots ±λ. It is listed once.
    sums = np.add.outer(values, values[divergent])
    mirrored = (np.abs(sums) < MIRROR_DISTANCE * np.abs(values)[:, None]).any(axis=1)

    fastest_first = np.flatnonzero(divergent & admitted)[::-1]
    others = np.flatnonzero(~divergent & ~mirrored & admitted)
    chosen = np.append(fastest_first, others)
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
    score = likeness - distance + GROWING_BONUS * after.growing

    rows, columns = linear_sum_assignment(score, maximize=True)
    successors = np.full(len(before.values), -1)
    successors[rows] = columns
    alike = np.zeros(len(before.values))
    alike[rows] = likeness[rows, columns]
    return np.where(alike > LEAST_LIKENESS, successors, -1), alike


class Tracks:
    """The eigenvalues of the modes that were lowest at the start, through crossings."""

    def __init__(self, roots: Roots, count: int) -> None:
        self.places = listed(roots, count)
        self.rows = [roots.values[self.places]]

    def renumber(self, successors: Array) -> None:
        self.places = np.where(self.places < 0, -1, np.append(successors, -1)[self.places])

    def extend(self, roots: Roots, successors: Array) -> None:
        self.renumber(successors)
        values = np.append(roots.values, complex(np.nan, np.nan))  # a lost mode has the place -1, and reads this NaN
        self.rows.append(values[self.places])

    @property
    def needed(self) -> int:
        """How many roots to find next, so that no tracked mode drops out of them."""
        return int(self.places.max(initial=-1)) + 1
