"""Finds and refines the places on a branch at which it folds or changes its stability."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.continuation import Branch, Point
from rodfem.analysis.pencil import Roots
from rodfem.analysis.stability import Pencils, Spectrum
from rodfem.errors import SolveError

# Points keep away from a singular one, which is interpolated between two: by this share of a step, and
# by this length at least.
BESIDE, LEAST_BESIDE = 5e-4, 1e-6


@dataclass
class Found:
    kind: str
    fraction: float  # of the step
    z: Array
    frequency: float
    stable: bool  # just after it
    shapes: Array | None = None  # in which the stiffness vanishes


class Step:
    """The part of a branch between two points, at fractions from 0 to 1. All methods are collective.

    A real root changes its sign only where the stiffness is singular, which the static roots show smoothly,
    double ones too. Any other change in the number of growing roots is flutter, or its end.
    """

    def __init__(
        self, branch: Branch, pencils: Pencils, ends: list[tuple[Point, Spectrum]], counts: tuple[int, int]
    ) -> None:
        self._branch, self._pencils, self._counts = branch, pencils, counts
        self._ends = dict(zip((0.0, 1.0), ends, strict=True))
        self._chord = ends[1][0].z - ends[0][0].z
        self._beside = min(0.2, max(BESIDE, LEAST_BESIDE / branch.dot(self._chord, self._chord) ** 0.5))
        self._point, self._roots = cache(self._solve_point), cache(self._solve_roots)

    def events(self) -> list[Found]:
        found, start = [], 0.0
        for before, after, event in self._singular_points():
            found += [*self._flutter(start, before), event]
            start = after
        found += self._flutter(start, 1.0)
        rates = [self._point(end).tangent[-1] for end in (0.0, 1.0)]
        if rates[0] * rates[1] < 0 and not any(event.kind == "fold" for event in found):
            # A buckled branch turns back where it meets the symmetric one, and no root changes its sign there.
            fraction = rates[0] / (rates[0] - rates[1])
            found.append(Found("fold", fraction, self._interpolated(0.0, 1.0, fraction), 0.0, not self._unstable(1.0)))
        return sorted(found, key=lambda event: event.fraction)

    def _solve_point(self, fraction: float) -> Point:
        if fraction in self._ends:
            return self._ends[fraction][0]
        # So near a singular point, rounding drives the critical mode more than usual.
        point = self._branch.point(self._interpolated(0.0, 1.0, fraction), self._chord, 0.1, noise=1e-6)
        if point is None:
            raise SolveError("the state next to a critical point did not converge")
        return point

    def _interpolated(self, start: float, end: float, fraction: float) -> Array:
        return self._branch.between(self._point(start), self._point(end), (fraction - start) / (end - start))

    def _solve_roots(self, fraction: float, static: bool, more: int = 0) -> Roots:
        if fraction in self._ends and not more:
            return self._ends[fraction][1].both[static]
        z, pencil = self._point(fraction).z, self._pencils.static if static else self._pencils.dynamic
        self._branch.varied.set(z[-1])
        pencil.linearise(z[:-1], self._branch.gauged.neutral)
        return pencil.roots(self._counts[static] + more)

    def _unstable(self, fraction: float) -> int:
        massless = self._ends[0.0][1].massless
        static = self._roots(fraction, True) if massless else None
        return Spectrum(self._roots(fraction, False), static, massless).instabilities

    def _stiffness_root(self, fraction: float, rank: int) -> complex:
        """The static root with the `rank`-th largest real part, both of a pair counted."""
        values = self._roots(fraction, True).values
        values = np.sort_complex(np.append(values, values[values.imag > 0]))[::-1]
        return complex(values[min(rank, len(values) - 1)])

    def _singular_points(self) -> list[tuple[float, float, Found]]:
        def positive(fraction: float) -> int:
            values = self._roots(fraction, True).values
            return int((values.real > 0) @ (1 + (values.imag > 0)))

        first, last = positive(0.0), positive(1.0)
        points: list[tuple[float, float, Found]] = []
        start = 0.0
        for rank in range(first, last) if last > first else reversed(range(last, first)):

            def level(fraction: float, rank: int = rank) -> float:
                return self._stiffness_root(fraction, rank).real

            if level(start) * level(1.0) > 0:
                continue  # the second of a double root
            before, fraction, start = _zero(level, start, 1.0, self._beside)
            scale = np.abs(self._roots(start, True).values).max()
            if abs(self._stiffness_root(start, rank)) < 0.02 * scale and not self._stiffness_root(start, rank).imag:
                points.append((before, start, self._singular_point(before, fraction, start, rank)))
        return points

    def _singular_point(self, before: float, fraction: float, after: float, rank: int) -> Found:
        if self._point(before).tangent[-1] * self._point(after).tangent[-1] < 0:
            kind = "fold"
        else:
            kind = "restabilisation" if self._unstable(after) < self._unstable(before) else "divergence"
        roots, critical = self._solve_roots(after, True, more=1), self._stiffness_root(after, rank)
        shapes = self._pencils.static.completed(roots.select(np.abs(roots.values) <= 1.01 * abs(critical))).real
        return Found(
            kind, fraction, self._interpolated(before, after, fraction), 0.0, not self._unstable(after), shapes
        )

    def _flutter(self, start: float, end: float) -> list[Found]:
        change = self._unstable(end) - self._unstable(start) if end > start else 0
        if not change:
            return []
        if end - start > 1 / 100:
            return self._flutter(start, (start + end) / 2) + self._flutter((start + end) / 2, end)
        unstable, stable = (end, start) if change > 0 else (start, end)
        roots = self._roots(unstable, False)
        growing = roots.values[roots.growing & (roots.values.imag > 0)]
        if not len(growing):
            return []
        critical, multiplicity = growing[np.argmin(growing.real / np.abs(growing))], max(1, abs(change) // 2)

        def cluster(fraction: float, size: int) -> Array:
            values = self._roots(fraction, False, 2 * multiplicity).values  # its partner may be the next root
            return values[np.argsort(np.abs(values - critical))[:size]]

        if np.abs(cluster(stable, 1) - critical).item() > 0.2 * abs(critical):
            return []  # a growing root has only come into view
        # Without damping two frequencies meet, and the square of their difference is what passes through zero.
        collision = np.abs(cluster(unstable, 2 * multiplicity) + critical.conjugate()).min() < 1e-2 * critical.real

        def level(fraction: float) -> float:
            values = cluster(fraction, multiplicity * (1 + collision))
            return float(((values - values.mean()) ** 2 if collision else values).real.mean())

        if level(unstable) <= 0:
            return []
        for _ in range(8):  # a real part that is positive, but too small to count, puts the zero outside
            if level(stable) <= 0 or stable in (0.0, 1.0):
                break
            stable = float(np.clip(2 * stable - unstable, 0, 1))
        low, high = sorted((stable, unstable))
        before, fraction, after = _zero(level, low, high, self._beside) if level(stable) < 0 else (low, stable, high)
        frequencies = [cluster(side, multiplicity * (1 + collision)).imag.mean() for side in (before, after)]
        frequency = float(np.interp(fraction, (before, after), frequencies))
        kind = "flutter" if change > 0 else "restabilisation"
        return [Found(kind, fraction, self._interpolated(before, after, fraction), frequency, not self._unstable(end))]


def _zero(level: Callable[[float], float], low: float, high: float, beside: float) -> tuple[float, float, float]:
    """A zero between values of opposite signs, with a fraction just before it and one just after."""
    for attempt in range(60):
        guess = low + (high - low) * level(low) / (level(low) - level(high))
        if high - low <= 2.5 * beside:
            break
        middle = (low + high) / 2 if attempt % 3 == 2 else guess
        for fraction in (middle - beside, middle + beside):
            if low < fraction < high:
                low, high = (fraction, high) if level(fraction) * level(low) > 0 else (low, fraction)
    return low, guess, high
