"""Finds the places at which a function jumps or kinks, by zooming in on its fourth differences.

Where a function is smooth they fall by 4096 when the step is divided by 8. At a kink they fall by about 8, and at a
jump not at all.
"""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array

Sampler = Callable[[Array], Array]  # from arclengths to values, with the components on the first axis

STEPS = 10_240  # of the first scan, so that a feature of 1e-4 of the length holds a point
ZOOM, ZOOMS = 8, 7  # down to steps of 5e-11 of the length
FADING = 50  # differences that fall by more in one zoom are of no kink
SLIGHT = 1e-7  # of the function's size; a lesser break is left to the refinement of the mesh
NOISY = 1e-5  # the same for a function that is rough everywhere, as one in single precision is
ROUNDING = 1e-14
MOST_POINTS = 1_000_000  # in one zoom; a function that needs more is noise
MARGINS = (1e-13, 3e-13)  # a scan keeps off the ends and the middle, where a formula may have no value


def scan_points(length: float) -> Array:
    return _arclengths(np.arange(STEPS + 1), STEPS, length)


def _arclengths(indices: Array, steps: int, length: float) -> Array:
    return length * (MARGINS[0] + (1 - sum(MARGINS)) * (indices / steps))


def find_breaks(sample: Sampler, length: float, scanned: Array, relative: bool) -> Array:
    """Their arclengths, in order.

    Args:
        scanned: The values at the `scan_points`.
        relative: Whether a break counts against the values beside it, as one of a stiffness does.
    """
    size = np.abs(scanned).max(axis=0).mean()
    if not size:
        return np.zeros(0)

    def roughness(values: Array) -> Array:
        differences = np.abs(np.diff(values, 4)).max(axis=0)
        if not relative:
            return differences / size
        magnitudes = np.abs(values).max(axis=0)
        return differences / np.maximum(magnitudes[:-4], magnitudes[4:])

    # Each window of four steps is known by the index of its first point.
    strengths, steps = roughness(scanned), STEPS
    windows = np.flatnonzero(strengths > np.clip(10 * np.median(strengths), SLIGHT, NOISY))
    strengths = strengths[windows]
    for _ in range(ZOOMS):
        if not 0 < len(windows) * ZOOM <= MOST_POINTS:
            return np.zeros(0)
        points, inverse = np.unique(ZOOM * windows[:, None] + np.arange(4 * ZOOM + 1), return_inverse=True)
        before = np.zeros(len(points))
        np.maximum.at(before, inverse.ravel(), np.repeat(strengths, 4 * ZOOM + 1))
        steps *= ZOOM
        strengths = roughness(sample(_arclengths(points, steps, length)))
        lasting = (points[4:] - points[:-4] == 4) & (strengths > np.maximum(before[2:-2] / FADING, ROUNDING))
        windows, strengths = points[:-4][lasting], strengths[lasting]
    if not len(windows):
        return np.zeros(0)
    first = np.diff(windows, prepend=-np.inf) > 4
    starts, ends = windows[first], windows[np.roll(first, -1)] + 4
    return _as_typed(_bisected(sample, _arclengths(starts, steps, length), _arclengths(ends, steps, length)), length)


def _bisected(sample: Sampler, low: Array, high: Array) -> Array:
    """The last place before the largest change in each bracket. That of a jump is exact but for rounding."""
    below, above = sample(low), sample(high)
    for _ in range(24):
        middle = (low + high) / 2
        values = sample(middle)
        in_first_half = np.abs(values - below).max(axis=0) > np.abs(above - values).max(axis=0)
        low, below = np.where(in_first_half, low, middle), np.where(in_first_half, below, values)
        high, above = np.where(in_first_half, middle, high), np.where(in_first_half, values, above)
    return low


def _as_typed(places: Array, length: float) -> Array:
    """A jump at 0.3 gets its vertex at that very number. Any other gets one just before it, so that a query at the
    place of the jump is after it."""
    rounded = np.array([float(f"{place:.9g}") for place in places.tolist()])
    rounding = 4 * np.spacing(length)
    return np.where(np.abs(rounded - places) <= rounding, rounded, places - rounding)
