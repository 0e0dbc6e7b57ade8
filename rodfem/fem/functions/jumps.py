"""The values of a load for the Gauss points, such that a jump inside a cell is integrated exactly.

A jump of an `along` has a vertex of its own. But that of a `field`, or of a load on a rod that grows, wanders through
the mesh. Plain values would then change at a stroke as it passes a point, and the stiffness that comes from its
wandering would be lost.
"""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from rodfem.algebra import Array
from rodfem.polynomials import gauss_rule, lagrange, sample_points

# From cells, and fractions of each as rows, to values that are indexed (component, cell, fraction).
CellSampler = Callable[[Array, Array], Array]

END_INSET = 1e-12  # of a cell; a function may not be defined at the very end of the rod
SLIGHT_JUMP = 1e-4  # of the largest value; a lesser jump is not worth its search
PARTS_PER_ZOOM = 8
ZOOMS_TO_TELL = 8  # what lasts through these is a jump
ZOOMS_TO_LOCATE = 5  # more, down to 1e-12 of a cell, which differences for the Jacobian need
LASTING_SHARE = 0.4  # of a change, after one zoom: a jump stays as it is, a kink falls by 8 and all else by 64


def points_to_sample(degree: int) -> Array:
    return sample_points(degree).clip(END_INSET, 1 - END_INSET)


def arclengths(vertices: Array, cells: Array, fractions: Array) -> Array:
    start, end = vertices[cells, None], vertices[cells + 1, None]
    return start + (end - start) * fractions


def with_jumps(table: Array, sample: CellSampler, anywhere: Callable[[bool], bool] = bool) -> Array:
    """The values at the Gauss points, corrected in each cell that holds a jump.

    Args:
        table: The values of each cell at the `points_to_sample`.
        anywhere: Tells whether something holds on any of the ranks that must sample together.
    """
    degree = table.shape[2] - 2
    values = table[:, :, 2:].copy()

    # A cell is suspect if the polynomial through its Gauss points misses the values at its ends.
    least = SLIGHT_JUMP * np.abs(table).max(initial=0)
    misfits = np.abs(values @ _to_ends(degree) - table[:, :, :2]).max(axis=(0, 2), initial=0)
    suspects = np.flatnonzero(misfits > least)
    if not anywhere(len(suspects) > 0):
        return values

    for cell, place, height in _find_jumps(suspects, degree, least, sample, anywhere):
        values[:, cell] += np.outer(height, _missed_of_step(degree, place))
    return values


@cache
def _to_ends(degree: int) -> Array:
    return lagrange(gauss_rule(degree)[0], np.array([0.0, 1.0])).T


def _find_jumps(
    suspects: Array, degree: int, least: float, sample: CellSampler, anywhere: Callable[[bool], bool]
) -> Iterable[tuple[int, float, Array]]:
    """For each jump above `least` in the suspect cells: its cell, its fraction of that cell, and its height."""
    # Each gap between two sample points is a bracket, which starts at `low` and has a `width`.
    bounds = np.sort(points_to_sample(degree))
    cells = np.repeat(suspects, degree + 1)
    low = np.tile(bounds[:-1], len(suspects))
    width = np.tile(np.diff(bounds), len(suspects))
    needed = np.full(len(cells), least)

    for _ in range(ZOOMS_TO_TELL):
        width = width / PARTS_PER_ZOOM
        changes = _changes_over_parts(sample, cells, low, width)
        changes -= np.median(changes, axis=2, keepdims=True)  # takes out the slope of the smooth part
        part = np.abs(changes).max(axis=0).argmax(axis=1)
        heights = changes[:, np.arange(len(cells)), part]
        sizes = np.abs(heights).max(axis=0)
        kept = sizes > needed
        if not anywhere(bool(kept.any())):
            return ()

        cells = cells[kept]
        low = (low + part * width)[kept]
        width = width[kept]
        heights = heights[:, kept]
        needed = LASTING_SHARE * sizes[kept]

    # No bracket is dropped from here on. In a short cell they get narrower than the rounding of positions, so a true
    # jump shows in some zooms and not in others.
    for _ in range(ZOOMS_TO_LOCATE):
        width = width / PARTS_PER_ZOOM
        changes = _changes_over_parts(sample, cells, low, width)
        part = np.einsum("kcp,kc->cp", changes, heights).argmax(axis=1)
        low = low + width * part
    return zip(cells, low + width / 2, heights.T, strict=True)


def _changes_over_parts(sample: CellSampler, cells: Array, low: Array, width: Array) -> Array:
    """Indexed (component, bracket, part), where `width` is that of one part."""
    fractions = low[:, None] + width[:, None] * np.arange(PARTS_PER_ZOOM + 1)
    return np.diff(sample(cells, fractions))


def _missed_of_step(degree: int, place: float) -> Array:
    """For a unit step at a fraction of a cell: the polynomial that has its moments, less its own values."""
    points, weights = gauss_rule(degree)
    moments = (1 - place) * weights @ lagrange(points, place + (1 - place) * points)
    return moments / weights - (points > place)
