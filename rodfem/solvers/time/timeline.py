"""A look ahead at the user's functions of time, so that no jump or pulse is stepped over."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from rodfem.algebra import Array
from rodfem.core.structure import Signal
from rodfem.solvers.time.step import VALUE

SAME_TIME = 1e-14  # of the span
NEIGHBOURS = 2  # on each side of an interval; the median of their changes and its own is the usual change there
LEAST_JUMP = 1e-9  # of a function's range; a change that is no further from the usual one is not examined
FADED = 4  # an unusual change that halving has made so many times smaller is no jump
TRIAL_PHASES = (0.1234, 0.4321, 0.789)  # the shares of a period at which a function is compared with its repetition
PERIOD_MISMATCH = 1e-3  # of a function's range: the most by which the two may differ


class Timeline:
    """Not collective: each rank scans the functions that it calls.

    Attributes:
        jumps: Pairs of times, just before and just after.
        extremes: For each function, the time at which it is farthest from its first value.
        duty: The least, over the functions, of the mean of that distance over the largest.
    """

    def __init__(self, functions: Iterable[Signal], start: float, end: float, samples: int) -> None:
        self._times = np.linspace(start, end, samples + 1)
        self._resolution = SAME_TIME * max(abs(start), abs(end))
        self._scans: list[tuple[Signal, Array, float]] = []
        self.jumps: list[tuple[float, float]] = []
        self.extremes: list[float] = []
        self.duty = 1.0
        for function in functions:
            values = _values(function, self._times)
            distances = np.abs(values - values[:1]).max(axis=1, initial=0)
            if distances.any():
                self._scans.append((function, values, distances.max()))
                self.extremes.append(self._times[distances.argmax()])
                self.duty = min(self.duty, distances.mean() / distances.max())
                self._find_jumps(function, values, distances.max())

    def _find_jumps(self, function: Signal, values: Array, size: float) -> None:
        changes = np.diff(values, axis=0)
        mode = "reflect" if len(changes) > NEIGHBOURS else "constant"
        padded = np.pad(changes, ((NEIGHBOURS, NEIGHBOURS), (0, 0)), mode=mode)
        usual = np.median([padded[i : len(changes) + i] for i in range(2 * NEIGHBOURS + 1)], axis=0)

        unusual = np.abs(changes - usual).max(axis=1)
        for k in np.flatnonzero(unusual > LEAST_JUMP * size):
            start, end = self._times[k : k + 2]
            first, last = values[k : k + 2]
            slope = usual[k] / (end - start)
            least = unusual[k] / FADED

            # Halve towards the change that the slope does not explain. That of a smooth function fades.
            while end - start > self._resolution and _unexplained(last - first, slope, end - start) > least:
                middle = (start + end) / 2
                (value,) = _values(function, np.array([middle]))
                half = middle - start
                if _unexplained(value - first, slope, half) > _unexplained(last - value, slope, half):
                    end, last = middle, value
                else:
                    start, first = middle, value
            if end - start <= self._resolution:
                self.jumps.append((float(start), float(end)))

    def repeats_after(self, period: float) -> bool:
        times = self._times[0] + period * np.array(TRIAL_PHASES)
        return all(
            np.abs(_values(function, times + period) - _values(function, times)).max() <= PERIOD_MISMATCH * size
            for function, _, size in self._scans
        )

    def misfit(self, times: Array) -> float:
        """How far the functions are, over their ranges, from their polynomials through the times of a step."""
        start, end = times[0], times[-1]
        first = np.searchsorted(self._times, start, "right")
        last = np.searchsorted(self._times, end, "left")
        if not self._scans or first >= last:
            return 0.0

        weights = VALUE((self._times[first:last] - start) / (end - start))
        worst = 0.0
        for function, values, size in self._scans:
            at_stages = _values(function, times)
            scanned = values[first:last]
            if len(at_stages) == len(times):
                worst = max(worst, np.abs(weights[: len(scanned)] @ at_stages - scanned).max(initial=0) / size)
        return worst


def _unexplained(change: Array, slope: Array, duration: float) -> float:
    """The largest part of a change that the slope does not account for."""
    return np.abs(change - slope * duration).max()


def _values(signal: Signal, times: Array) -> Array:
    """As rows of the signal's size, up to the first failure. The run itself reports that, if it gets so far."""
    results: list[object] = []
    with suppress(Exception):
        results.extend(map(signal.function, times.tolist()))
    try:
        plain = np.array(results, dtype=float).reshape(len(results), -1)
        rows = np.broadcast_to(plain, (len(results), signal.size))
    except (TypeError, ValueError):  # they hold parameters, or functions of place
        rows = _means_along(signal, results)
    finite = np.isfinite(rows)
    return rows if finite.all() else rows[: finite.all(axis=1).argmin()]


def _means_along(signal: Signal, results: list[object]) -> Array:
    """With uneven weights, so that no shape cancels."""
    weights = np.random.default_rng(0).uniform(0, 1, signal.count)
    weights /= weights.sum()
    rows: list[Array] = []
    with suppress(Exception):
        rows.extend(signal.table(result) @ weights for result in results)
    return np.reshape(rows, (len(rows), signal.size))
