"""One of the user's functions along the rod: where it breaks, and how much of it a mesh misses."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from rodfem.algebra import Array
from rodfem.fem.functions.jumps import arclengths, points_to_sample, with_jumps
from rodfem.fem.mesh import BESIDE_BREAK, merge
from rodfem.polynomials import gauss_rule
from rodfem.values.breaks import SCAN_STEPS, Sampler, find_breaks, scan_points

RIGID_FACTOR = 1e6  # times the largest finite value; it stands for an infinite stiffness
VANISHING_VALUE = 1e-13  # of the largest value; errors are not measured against less
EXTRA_POINTS = 8  # of the fine rule, beyond those of the forms


class Misfit(NamedTuple):
    """For each cell, as shares of the integral of the function's magnitude.

    Attributes:
        missed: The error of the Gauss rule in the function's resultant and moment. It reaches the whole rod.
        inside: The error of the resultant up to a place within the cell.
    """

    missed: Array
    inside: Array


class Scan:
    """Not collective, unless the function is.

    Args:
        sample: The function, of arclength.
        known: Arclengths at which the user says that it breaks.
        of_section: Whether it is a property of the section, which counts most where it is least.

    Attributes:
        breaks: The arclengths of its jumps and kinks, in order.
    """

    def __init__(self, sample: Sampler, length: float, known: Array, of_section: bool) -> None:
        self._given = sample
        self._length = length
        self._of_section = of_section

        self._s = scan_points(length)
        values = sample(self._s)
        self._largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
        self._values = self._finite(values)
        magnitudes = np.abs(self._values).max(axis=0)
        self._relative = of_section and magnitudes.min() > VANISHING_VALUE * self._largest

        known = known[(known > 0) & (known < length)]
        found = find_breaks(self._sample, length, self._values, self._relative)
        given = merge([0, length], known, length)
        self.breaks = merge(given, found, length)[1:-1]
        self._integral = self._integral_of(magnitudes) or 1.0

    def _integral_of(self, magnitudes: Array) -> float:
        """Pieces between breaks that are too narrow to hold a point of the scan are added by their midpoints."""
        edges = np.concatenate([[0], self.breaks, [self._length]])
        widths = np.diff(edges)
        midpoints = (edges[1:] + edges[:-1]) / 2
        pieces = np.abs(self._sample(midpoints)).max(axis=0) * widths
        narrow = widths < self._length / SCAN_STEPS
        return magnitudes.mean() * self._length + pieces[narrow].sum()

    def misfit(self, vertices: Array, degree: int) -> Misfit:
        """Of the cells between these vertices."""
        sizes = np.diff(vertices)
        moments, unseen = self._fine_moments(vertices, sizes, degree)

        points, weights = gauss_rule(degree)
        weighted = self._as_taken(vertices, degree) * weights * sizes[:, None]
        taken = weighted @ legendre.legvander(2 * points - 1, 1)
        missed = np.abs(taken - moments[:, :, :2]).max(axis=(0, 2)) + unseen
        inside = np.abs(moments[:, :, degree:]).max(axis=(0, 2)) + unseen

        if not self._relative:
            return Misfit(missed / self._integral, inside / self._integral)
        integrals = np.abs(moments[:, :, 0]).max(axis=0) / sizes * self._length
        return Misfit(missed / integrals, inside / integrals)

    def _fine_moments(self, vertices: Array, sizes: Array, degree: int) -> tuple[Array, Array]:
        """The Legendre moments of each cell, by a fine rule on its smooth pieces, and what even that rule misses."""
        within = self.breaks[(self.breaks > vertices[0]) & (self.breaks < vertices[-1])]
        edges = merge(vertices, within, self._length)
        owners = np.searchsorted(vertices, edges[:-1], side="right") - 1

        points, weights = gauss_rule(degree + EXTRA_POINTS)
        s = arclengths(edges, np.arange(len(owners)), points)
        values = self._sample(s)
        lengths = np.outer(np.diff(edges), weights)
        in_cell = 2 * (s - vertices[owners, None]) / sizes[owners, None] - 1
        of_pieces = np.einsum("kcp,cpj->kcj", values * lengths, legendre.legvander(in_cell, degree + 1))

        first_pieces = np.searchsorted(owners, np.arange(len(sizes)))
        moments = np.add.reduceat(of_pieces, first_pieces, axis=1)
        unseen = np.add.reduceat(self._unseen(edges, values), first_pieces)
        return moments, unseen

    def _as_taken(self, vertices: Array, degree: int) -> Array:
        """The values that the forms get."""
        cells = np.arange(len(vertices) - 1)

        def sample(cells: Array, parts: Array) -> Array:
            return self._sample(arclengths(vertices, cells, parts))

        if self._of_section or not len(self.breaks):
            return sample(cells, gauss_rule(degree)[0])
        return with_jumps(sample(cells, points_to_sample(degree)), sample)

    def _unseen(self, edges: Array, values: Array) -> Array:
        """For each piece, the integral of what the fine rule misses.

        The polynomial through the rule's `values` is compared with the function at the points of the scan, and just
        inside both ends of the piece.
        """
        count = values.shape[2]
        sizes = np.diff(edges)
        coefficients = values @ _to_legendre(count)
        inset = np.minimum(BESIDE_BREAK * self._length, sizes / 4)
        scanned = slice(*np.searchsorted(self._s, edges[[0, -1]]))
        pieces = np.searchsorted(edges, self._s[scanned], side="right") - 1

        def departure(s: Array, exact: Array, pieces: Array) -> Array:
            polynomials = legendre.legvander(2 * (s - edges[pieces]) / sizes[pieces] - 1, count - 1)
            fitted = np.einsum("knj,nj->kn", coefficients[:, pieces], polynomials)
            return np.abs(fitted - exact).max(axis=0, initial=0)

        s = self._s[scanned]
        clear = (s > (edges[:-1] + inset)[pieces]) & (s < (edges[1:] - inset)[pieces])
        steps = np.minimum(sizes, self._length / SCAN_STEPS)
        departures = clear * departure(s, self._values[:, scanned], pieces)
        unseen = steps * np.bincount(pieces, weights=departures, minlength=len(sizes))

        end_gaps = sizes * gauss_rule(count)[0][0]  # from an end to the nearest point of the rule
        for end in (edges[:-1] + inset, edges[1:] - inset):
            unseen += end_gaps * departure(end, self._sample(end), np.arange(len(sizes)))
        return unseen

    def _sample(self, s: Array) -> Array:
        return self._finite(self._given(s))

    def _finite(self, values: Array) -> Array:
        """With stand-ins for NaN and infinity. A bad value is refused later, by a reader that can name its quantity."""
        return np.nan_to_num(values, posinf=RIGID_FACTOR * self._largest, neginf=-RIGID_FACTOR * self._largest)


@cache
def _to_legendre(count: int) -> Array:
    return np.linalg.inv(legendre.legvander(2 * gauss_rule(count)[0] - 1, count - 1)).T
