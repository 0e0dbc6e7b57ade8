"""Finds the modes that a user asks for."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.solvers.eigen.pencil import SHORT_OF_THE_CLUSTER, Pencil
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.tracking import by_frequency, listed

MOST_PASSED_OVER = 300  # roots that are damped too much, before the search ends with fewer than were asked for
SPARE_ROOTS = 2  # are sought beyond the count, since some roots are not shown
LEAST_OFFSET = 1e-3  # of the frequency: how far the centre of a search keeps from the imaginary axis
DECAY_MARGIN = 1.5  # a search must cover modes that decay this many times faster than those that it shows


@dataclass(frozen=True)
class Selection:
    """The arguments of `modes` that choose among the roots."""

    count: int | None
    near: float | None = None
    max_damping: float | None = None

    def find(self, pencil: Pencil) -> tuple[Roots, Array]:
        """Some roots, and which of them to show, by rising frequency. Collective."""
        if self.count is None:
            roots = pencil.roots(None)
            return roots, listed(roots, None, self._admitted(roots))
        wanted = self.count + SPARE_ROOTS
        while True:
            if self.near:
                roots, shown, done = self._nearest(pencil, self.near, wanted)
            else:
                roots = pencil.roots(wanted)
                shown = listed(roots, self.count, self._admitted(roots))
                done = len(shown) == self.count or roots.complete or len(roots) < wanted
            if done or wanted > self.count + MOST_PASSED_OVER:
                break
            wanted *= 2
        if not self.near:
            roots = pencil.with_divergent(pencil.sharpened(roots))
            shown = listed(roots, self.count, self._admitted(roots))
        return roots, shown

    def _nearest(self, pencil: Pencil, frequency: float, wanted: int) -> tuple[Roots, Array, bool]:
        """The roots of one search, which of them to show, and whether a wider search would change nothing."""
        # The centre must not be a root, and the frequency may be that of a mode, or near the zeros of neutral motions.
        offset = max(LEAST_OFFSET * frequency, pencil.shift - frequency)
        radius = np.inf
        if pencil.limit < np.inf:
            # A viscous material has a cluster of overdamped roots, which no search can get past.
            radius = SHORT_OF_THE_CLUSTER * abs(offset + pencil.limit + 1j * frequency)
        roots, reach = pencil.around(offset + 1j * frequency, wanted, radius)

        distances = np.abs(roots.values.imag - frequency)
        inside = np.abs(roots.values - 1j * frequency) < radius
        shown = listed(roots, None, self._admitted(roots) & inside)
        nearest = shown[np.argsort(distances[shown], kind="stable")[: self.count]]

        # The search covers a disc. A mode of a nearer frequency would be in it, unless it decayed far faster.
        decay = np.abs(roots.values[nearest].real).max(initial=0)
        covered = np.hypot(distances[nearest].max(initial=0), DECAY_MARGIN * decay) <= reach - offset
        exhausted = reach >= radius
        return roots, by_frequency(roots, nearest), exhausted or (covered and len(nearest) == self.count)

    def _admitted(self, roots: Roots) -> Array:
        return roots.damping_ratios < (self.max_damping or np.inf)
