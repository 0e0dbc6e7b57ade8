"""The values of a load for the Gauss points, such that a jump inside a cell is integrated exactly.

A jump of an `along` has a vertex of its own. But that of a `field`, or of a load on a rod that grows, wanders through
the mesh. Plain values would then change at a stroke as it passes a point, and the stiffness that comes from its
wandering would be lost.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from rodfem.algebra import Array
from rodfem.polynomials import gauss_rule, lagrange, sample_points

# From cells, and fractions of each as rows, to values that are indexed (component, cell, fraction).
CellSampler = Callable[[Array, Array], Array]

INSET = 1e-12  # of a cell; a function may not be defined at the very end of the rod
SLIGHT = 1e-4  # of the largest value; a lesser jump is not worth its search
PARTS, ZOOMS = 8, 13  # down to 1e-12 of a cell, which differences for the Jacobian need
ZOOMS_TO_TELL = 8  # what lasts through these is a jump
LASTING = 0.4  # in one zoom a jump stays as it is, a kink falls by 8 and all else by 64


def points_to_sample(degree: int) -> Array:
    return sample_points(degree).clip(INSET, 1 - INSET)


def arclengths(vertices: Array, cells: Array, fractions: Array) -> Array:
    start, end = vertices[cells, None], vertices[cells + 1, None]
    return start + (end - start) * fractions


def with_jumps(table: Array, sample: CellSampler, anywhere: Callable[[bool], bool] = bool) -> Array:
    """Args:
    table: The values of each cell at the `points_to_sample`.
    anywhere: Tells whether something holds on any of the ranks that must sample together.
    """
    degree = table.shape[2] - 2
    values, least = table[:, :, 2:].copy(), SLIGHT * np.abs(table).max(initial=0)
    misfits = np.abs(values @ _to_ends(degree) - table[:, :, :2]).max(axis=(0, 2), initial=0)
    suspects = np.flatnonzero(misfits > least)
    if not anywhere(len(suspects) > 0):
        return values

    bounds = np.sort(points_to_sample(degree))
    cells, low = np.repeat(suspects, degree + 1), np.tile(bounds[:-1], len(suspects))
    width, needed = np.tile(np.diff(bounds), len(suspects)), np.full(len(cells), least)
    for _ in range(ZOOMS_TO_TELL):
        width = width / PARTS
        changes = np.diff(sample(cells, low[:, None] + width[:, None] * np.arange(PARTS + 1)))
        changes -= np.median(changes, axis=2, keepdims=True)
        part = np.abs(changes).max(axis=0).argmax(axis=1)
        heights = changes[:, np.arange(len(cells)), part]
        sizes = np.abs(heights).max(axis=0)
        kept = sizes > needed
        if not anywhere(bool(kept.any())):
            return values
        cells, low, width = cells[kept], (low + part * width)[kept], width[kept]
        heights, needed = heights[:, kept], LASTING * sizes[kept]
    # In a short cell the rest is below the rounding of positions. There a jump flickers, and must not be dropped.
    for _ in range(ZOOMS - ZOOMS_TO_TELL):
        width = width / PARTS
        changes = np.diff(sample(cells, low[:, None] + width[:, None] * np.arange(PARTS + 1)))
        low = low + width * np.einsum("kcp,kc->cp", changes, heights).argmax(axis=1)
    for cell, place, height in zip(cells, low + width / 2, heights.T, strict=True):
        values[:, cell] += np.outer(height, _missed_of_step(degree, place))
    return values


@cache
def _to_ends(degree: int) -> Array:
    return lagrange(gauss_rule(degree)[0], np.array([0.0, 1.0])).T


def _missed_of_step(degree: int, place: float) -> Array:
    """For a unit step at a fraction of a cell: the polynomial that has its moments, less its own values."""
    points, weights = gauss_rule(degree)
    moments = (1 - place) * weights @ lagrange(points, place + (1 - place) * points)
    return moments / weights - (points > place)
