"""Finds the modes that a user asks for."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.tracking import by_frequency, listed

MOST_PASSED_OVER = 300  # roots that are damped too much, before the search ends with fewer than were asked for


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
        wanted = self.count + 2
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
        # The frequency may well be that of a mode, or next to the zeros of neutral motions.
        offset = max(1e-3 * frequency, pencil.shift - frequency)
        # A viscous material has a cluster of overdamped roots, which no search can get past.
        radius = 0.95 * abs(offset + pencil.limit + 1j * frequency) if pencil.limit < np.inf else np.inf
        roots, reach = pencil.around(offset + 1j * frequency, wanted, radius)
        distances = np.abs(roots.values.imag - frequency)
        shown = listed(roots, None, self._admitted(roots) & (np.abs(roots.values - 1j * frequency) < radius))
        nearest = shown[np.argsort(distances[shown], kind="stable")[: self.count]]
        # The search covers a disc. A mode of a nearer frequency would be in it, unless it decayed far faster.
        decay = np.abs(roots.values[nearest].real).max(initial=0)
        covered = np.hypot(distances[nearest].max(initial=0), 1.5 * decay) <= reach - offset
        exhausted = reach >= radius
        return roots, by_frequency(roots, nearest), exhausted or (covered and len(nearest) == self.count)

    def _admitted(self, roots: Roots) -> Array:
        return roots.damping_ratios < (self.max_damping or np.inf)
