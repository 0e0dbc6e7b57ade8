"""Finds the places at which a function jumps or kinks, by zooming in on its fourth differences.

Where a function is smooth they fall by 4096 when the step is divided by 8. At a kink they fall by about 8, and at a
jump not at all.
"""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array

Sampler = Callable[[Array], Array]  # from arclengths to values, with the components on the first axis

SCAN_STEPS = 10_240  # of the first scan, so that a feature of 1e-4 of the length holds a point
PARTS_PER_ZOOM = 8
ZOOMS = 7  # down to steps of 5e-11 of the length
FADING_FACTOR = 50  # differences that fall by more in one zoom are of no kink
MOST_ZOOM_POINTS = 1_000_000  # in one zoom; a function that needs more is noise
BISECTIONS = 24  # narrow the last window to the rounding of arclengths
ROUNDING_UNITS = 4  # in the last place of the length: how far from a jump bisection may end

# A window of the scan is suspect if its roughness is so many times the median one, within the two bounds below.
ABOVE_MEDIAN = 10
SLIGHT_ROUGHNESS = 1e-7  # of the function's size; a lesser break is left to the refinement of the mesh
NOISY_ROUGHNESS = 1e-5  # the same for a function that is rough everywhere, as one in single precision is
ROUNDING_ROUGHNESS = 1e-14  # less is taken for rounding, in a zoom

# Of the length. A scan keeps off the ends and the middle, where a formula may have no value.
START_MARGIN = 1e-13
END_MARGIN = 3e-13


def scan_points(length: float) -> Array:
    return _arclengths(np.arange(SCAN_STEPS + 1), SCAN_STEPS, length)


def _arclengths(indices: Array, steps: int, length: float) -> Array:
    return length * (START_MARGIN + (1 - (START_MARGIN + END_MARGIN)) * (indices / steps))


def find_breaks(sample: Sampler, length: float, scanned: Array, relative: bool) -> Array:
    """The arclengths of the jumps and kinks, in order.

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
    steps = SCAN_STEPS
    strengths = roughness(scanned)
    threshold = np.clip(ABOVE_MEDIAN * np.median(strengths), SLIGHT_ROUGHNESS, NOISY_ROUGHNESS)
    windows = np.flatnonzero(strengths > threshold)
    strengths = strengths[windows]

    in_window = np.arange(4 * PARTS_PER_ZOOM + 1)
    for _ in range(ZOOMS):
        if not 0 < len(windows) * PARTS_PER_ZOOM <= MOST_ZOOM_POINTS:
            return np.zeros(0)
        points, inverse = np.unique(PARTS_PER_ZOOM * windows[:, None] + in_window, return_inverse=True)
        before = np.zeros(len(points))  # the strength of the roughest window that each point comes from
        np.maximum.at(before, inverse.ravel(), np.repeat(strengths, len(in_window)))

        steps *= PARTS_PER_ZOOM
        strengths = roughness(sample(_arclengths(points, steps, length)))
        consecutive = points[4:] - points[:-4] == 4
        lasting = consecutive & (strengths > np.maximum(before[2:-2] / FADING_FACTOR, ROUNDING_ROUGHNESS))
        windows = points[:-4][lasting]
        strengths = strengths[lasting]
    if not len(windows):
        return np.zeros(0)

    # Windows that overlap hold the same break.
    is_first = np.diff(windows, prepend=-np.inf) > 4
    is_last = np.roll(is_first, -1)
    low = _arclengths(windows[is_first], steps, length)
    high = _arclengths(windows[is_last] + 4, steps, length)
    return _as_typed(_bisected(sample, low, high), length)


def _bisected(sample: Sampler, low: Array, high: Array) -> Array:
    """The last place before the largest change in each bracket. That of a jump is exact but for rounding."""
    below, above = sample(low), sample(high)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        values = sample(middle)
        in_first_half = np.abs(values - below).max(axis=0) > np.abs(above - values).max(axis=0)
        low = np.where(in_first_half, low, middle)
        high = np.where(in_first_half, middle, high)
        below = np.where(in_first_half, below, values)
        above = np.where(in_first_half, values, above)
    return low


def _as_typed(places: Array, length: float) -> Array:
    """A jump at 0.3 gets its vertex at that very number. Any other gets one just before it, so that a query at the
    place of the jump is after it."""
    rounded = np.array([float(f"{place:.9g}") for place in places.tolist()])
    rounding = ROUNDING_UNITS * np.spacing(length)
    return np.where(np.abs(rounded - places) <= rounding, rounded, places - rounding)
