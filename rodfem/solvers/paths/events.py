"""Finds and refines the places on a branch at which it folds or changes its stability."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from rodfem.algebra import Array
from rodfem.core.structure import NeutralMotions
from rodfem.errors import SolveError
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.spectrum import Pencils, Spectrum
from rodfem.solvers.paths.arclength import Branch, Point

# A singular point is never solved for. It is interpolated between two points that keep this far away from it:
BESIDE = 5e-4  # as a share of the step,
LEAST_BESIDE = 1e-6  # but at least this share of the parameter's size,
MOST_BESIDE = 0.2  # and at most this share of the step
INNER_REACH = 0.1  # the largest correction of a point that is interpolated within a step
CRITICAL_NOISE = 1e-6  # so near a singular point, rounding drives the critical mode more than usual

CROSSING_TOLERANCE = 1e-3  # of the place where a static root is zero, over the way between those two points
ZERO_SLACK = 1e-6  # what that root may keep besides, over the larger of its sizes at the two points
VANISHING_TOGETHER = 0.01  # roots this near to it, over the smaller of those sizes, vanish with it

FLUTTER_INTERVAL = 1 / 100  # of the step; a longer part is halved before flutter is sought in it
SAME_MODE = 0.2  # the relative distance within which a root on the stable side is the critical one
MIRROR_DISTANCE = 1e-2  # of its growth rate: how near to its mirror image a root lies after two frequencies met
MOST_WIDENINGS = 8  # of an interval that does not hold the onset of flutter

MOST_ZERO_ATTEMPTS = 60
NARROW_BRACKET = 2.5  # times the distance kept from a zero: a bracket of this width ends the search
BISECTION_PERIOD = 3  # one attempt in so many halves the bracket, since secants alone can stall


@dataclass
class Found:
    kind: str
    fraction: float  # of the step
    z: Array
    frequency: float
    stable: bool  # just after it
    shapes: Array | None = None  # in which the stiffness vanishes
    errors: Array | None = None  # each cell's share of the error of the critical mode


class Step:
    """The part of a branch between two points, at fractions from 0 to 1. All methods are collective.

    A real root changes its sign only where the stiffness is singular, which the static roots show smoothly,
    double ones too. Any other change in the number of growing roots is flutter, or its end.
    """

    def __init__(self, branch: Branch, pencils: Pencils, ends: list[tuple[Point, Spectrum]]) -> None:
        self._branch = branch
        self._pencils = pencils
        self._ends = dict(zip((0.0, 1.0), ends, strict=True))
        self._chord = ends[1][0].z - ends[0][0].z
        least = LEAST_BESIDE * branch.size(ends[1][0].z)
        length = branch.dot(self._chord, self._chord) ** 0.5
        self._beside = min(MOST_BESIDE, max(BESIDE, least / length))

        self._crowded = any(spectrum.crowded for _, spectrum in ends)
        self._points = {end: point for end, (point, _) in self._ends.items()}
        self._spectra = {end: spectrum for end, (_, spectrum) in self._ends.items()}
        self._statics = {end: spectrum.static for end, spectrum in self._spectra.items()}

    def events(self) -> list[Found]:
        """In their order. The verdict changes only at one of them."""
        found = []
        start = 0.0
        for before, after, event in self._singular_points():
            found += [*self._changes(start, before), event]
            start = after
        found += self._changes(start, 1.0)

        rates = [self._point(end).tangent[-1] for end in (0.0, 1.0)]
        if rates[0] * rates[1] < 0 and not any(event.kind == "fold" for event in found):
            # A buckled branch turns back where it meets the symmetric one, and no root changes its sign there.
            fraction = rates[0] / (rates[0] - rates[1])
            earlier = [event.stable for event in found if event.fraction <= fraction]
            stable = earlier[-1] if earlier else not self._unstable(0.0)
            found.append(Found("fold", fraction, self._interpolated(0.0, 1.0, fraction), 0.0, stable))
        return sorted(found, key=lambda event: event.fraction)

    def _point(self, fraction: float) -> Point:
        if fraction not in self._points:
            guess = self._interpolated(0.0, 1.0, fraction)
            point = self._branch.point(guess, self._chord, INNER_REACH, noise=CRITICAL_NOISE)
            if point is None:
                raise SolveError("the state next to a critical point did not converge")
            self._points[fraction] = point
        return self._points[fraction]

    def _interpolated(self, start: float, end: float, fraction: float) -> Array:
        return self._branch.between(self._point(start), self._point(end), (fraction - start) / (end - start))

    def _at(self, z: Array) -> tuple[Array, NeutralMotions]:
        """Bring the system to a point, and give what the pencils need of it."""
        self._branch.varied.set(z[-1])
        return z[:-1], self._branch.gauged.neutral

    def _spectrum(self, fraction: float) -> Spectrum:
        if fraction not in self._spectra:
            self._spectra[fraction] = self._pencils.spectrum(*self._at(self._point(fraction).z))
        return self._spectra[fraction]

    def _static(self, fraction: float) -> Roots:
        if fraction not in self._statics:
            self._statics[fraction] = self._pencils.stiffness(*self._at(self._point(fraction).z))
        return self._statics[fraction]

    def _unstable(self, fraction: float) -> int:
        return self._spectrum(fraction).instabilities

    def _singular_points(self) -> list[tuple[float, float, Found]]:
        """Each with the fractions just before and just after it."""

        def positive(fraction: float) -> int:
            values = self._static(fraction).values
            copies = np.where(values.imag > 0, 2, 1)  # a complex root stands for its conjugate too
            return int(copies[values.real > 0].sum())

        first, last = positive(0.0), positive(1.0)
        if self._crowded:  # then only the first root to grow can be told from the others
            first, last = min(first, 1), min(last, 1)
        crossing_ranks = range(first, last) if last > first else reversed(range(last, first))

        points: list[tuple[float, float, Found]] = []
        start = 0.0
        for rank in crossing_ranks:

            def level(fraction: float, rank: int = rank) -> float:
                return _ranked(self._static(fraction), rank).real

            if level(start) * level(1.0) > 0:
                continue  # the second of a double root
            before, _, after = _zero(level, start, 1.0, self._beside)
            event = self._singular_point(before, after, rank)
            if event:
                points.append((before, after, event))
                start = after
        return points

    def _singular_point(self, before: float, after: float, rank: int) -> Found | None:
        """None if a complex pair has crossed, or a root has only come into view."""
        from scipy.optimize import brentq  # slow to import

        @cache
        def static(fraction: float) -> Roots:
            if fraction in (before, after):
                return self._static(fraction)
            return self._pencils.stiffness(*self._at(self._interpolated(before, after, fraction)))

        def level(fraction: float) -> float:
            return _ranked(static(fraction), rank).real

        # A root that races through zero is the critical one for only a part of even this short way.
        fraction = brentq(level, before, after, xtol=CROSSING_TOLERANCE * (after - before))
        least, most = sorted((abs(level(before)), abs(level(after))))
        critical = _ranked(static(fraction), rank)
        if critical.imag or abs(critical) > least / 2 + ZERO_SLACK * most:
            return None

        z = self._interpolated(before, after, fraction)
        roots = self._pencils.stiffness(*self._at(z))
        distances = np.abs(roots.values - critical)
        vanishing = roots.select(distances <= distances.min() + VANISHING_TOGETHER * least)
        shapes = self._pencils.static.completed(vanishing).real
        errors = self._pencils.static.errors(vanishing)

        if self._point(before).tangent[-1] * self._point(after).tangent[-1] < 0:
            kind = "fold"
        elif self._unstable(after) < self._unstable(before):
            kind = "restabilisation"
        else:
            kind = "divergence"
        return Found(kind, fraction, z, 0.0, not self._unstable(after), shapes, errors.max(axis=0))

    def _changes(self, start: float, end: float) -> list[Found]:
        """The events of a part in which the stiffness is regular."""
        change = self._unstable(end) - self._unstable(start) if end > start else 0
        turns = bool(change) and not (self._unstable(start) and self._unstable(end))
        if not turns and (not change or self._crowded or not self._any_crosses(start, end)):
            return []
        if end - start > FLUTTER_INTERVAL:
            middle = (start + end) / 2
            return self._changes(start, middle) + self._changes(middle, end)

        if event := self._flutter(start, end, change):
            return [event]
        if turns:
            return [self._turn(start, end)]
        return []

    def _any_crosses(self, start: float, end: float) -> bool:
        """False if growing roots have only come into view, or left it."""
        before, after = self._spectrum(start).examined, self._spectrum(end).examined
        if not before or not after:
            return False
        successors = self._pencils.dynamic.successors(before, after)
        kept = successors >= 0
        return bool((before.growing[kept] != after.growing[successors[kept]]).any())

    def _turn(self, start: float, end: float) -> Found:
        """Where the verdict changes though no root was seen to cross, as one that comes from infinity does not."""
        was_unstable = self._unstable(start) > 0
        while end - start > self._beside:
            middle = (start + end) / 2
            if (self._unstable(middle) > 0) == was_unstable:
                start = middle
            else:
                end = middle

        growing = self._spectrum(start if was_unstable else end).growing
        frequency = float(growing.values[0].imag) if growing else 0.0
        if was_unstable:
            kind = "restabilisation"
        elif frequency:
            kind = "flutter"
        else:
            kind = "divergence"

        middle = (start + end) / 2
        return Found(kind, middle, self._interpolated(start, end, middle), frequency, was_unstable)

    def _flutter(self, start: float, end: float, change: int) -> Found | None:
        """Where an oscillating root starts or stops to grow, if one does. `change` is that of the number that grow."""
        unstable, stable = (end, start) if change > 0 else (start, end)
        growing = self._spectrum(unstable).growing
        oscillating = np.flatnonzero(growing.values.imag > 0)
        if not len(oscillating) or not self._spectrum(stable).examined:
            return None
        slowest = oscillating[growing.damping_ratios[oscillating].argmax()]
        critical = growing.values[slowest]
        multiplicity = max(1, abs(change) // 2)

        def cluster(fraction: float, size: int) -> Array:
            values = self._spectrum(fraction).dynamic.values
            return values[np.argsort(np.abs(values - critical))[:size]]

        if np.abs(cluster(stable, 1) - critical).item() > SAME_MODE * abs(critical):
            return None  # a growing root has only come into view

        # Without damping two frequencies meet, and the square of their difference is what passes through zero.
        from_mirror_image = np.abs(cluster(unstable, 2 * multiplicity) + critical.conjugate())
        collision = from_mirror_image.min() < MIRROR_DISTANCE * critical.real
        cluster_size = 2 * multiplicity if collision else multiplicity

        def level(fraction: float) -> float:
            values = cluster(fraction, cluster_size)
            if collision:
                values = (values - values.mean()) ** 2
            return float(values.real.mean())

        if level(unstable) <= 0:
            return None
        for _ in range(MOST_WIDENINGS):  # a real part that is positive, but too small to count, puts the zero outside
            if level(stable) <= 0 or stable in (0.0, 1.0):
                break
            stable = float(np.clip(2 * stable - unstable, 0, 1))
        low, high = sorted((stable, unstable))
        crosses = level(stable) < 0
        if not crosses and self._unstable(start) and self._unstable(end):
            return None  # it grew before, by less than its error
        if crosses:
            before, fraction, after = _zero(level, low, high, self._beside)
        else:
            before, fraction, after = low, stable, high

        frequencies = [cluster(side, cluster_size).imag.mean() for side in (before, after)]
        frequency = float(np.interp(fraction, (before, after), frequencies))
        kind = "flutter" if change > 0 else "restabilisation"
        z = self._interpolated(before, after, fraction)
        errors = self._spectrum(unstable).errors[slowest]
        return Found(kind, fraction, z, frequency, not self._unstable(end), None, errors)


def _ranked(static: Roots, rank: int) -> complex:
    """The root with the `rank`-th largest real part, both of a pair counted."""
    values = np.sort_complex(np.append(static.values, static.values[static.values.imag > 0]))[::-1]
    return complex(values[min(rank, len(values) - 1)])


def _zero(level: Callable[[float], float], low: float, high: float, beside: float) -> tuple[float, float, float]:
    """A zero between values of opposite signs, with a fraction just before it and one just after."""
    first, last = low, high
    for attempt in range(MOST_ZERO_ATTEMPTS):
        guess = low + (high - low) * level(low) / (level(low) - level(high))
        if high - low <= NARROW_BRACKET * beside:
            break

        bisects = (attempt + 1) % BISECTION_PERIOD == 0
        middle = (low + high) / 2 if bisects else guess
        for fraction in (middle - beside, middle + beside):
            if not low < fraction < high:
                continue
            if level(fraction) * level(low) > 0:
                low = fraction
            else:
                high = fraction

    # A root that has only just crossed does not count as growing yet, so both sides keep away from the zero.
    before = max(first, min(low, guess - beside / 2))
    after = min(last, max(high, guess + beside / 2))
    return before, guess, after
