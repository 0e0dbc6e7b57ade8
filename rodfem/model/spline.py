"""A smooth curve through a user's points."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rodfem.algebra import Array, conjugate, cross, dot
from rodfem.errors import InputError
from rodfem.model.curve import STEPS_PER_RADIAN, TABLE_STEPS, Curve, Tabulated, first_frame, integrate_frames
from rodfem.model.points import Points, angles_between, literal_points, read_points
from rodfem.model.shapes import helical
from rodfem.values.checks import real
from rodfem.values.given import Coordinates, PointRows

SHARPEST_TURN = np.radians(150)
# Points are in a straight line if it turns by less than these, in radians.
STRAIGHT_AT_A_POINT = 1e-10
STRAIGHT_IN_ALL = 1e-8
MISSED_END = 1e-6  # of the length; a curve that ends further from its last point has gone through a cusp
FEWEST_POINTS_FOR_QUINTIC = 7
# The quintic is smoother, so rods converge faster on it, but it overshoots on rough points. So it is taken only if it
# is no longer than the cubic times this.
QUINTIC_ALLOWANCE = 1.002


def spline(
    points: PointRows, closed: bool = False, length: float | None = None, d1: Coordinates | None = None
) -> Curve:
    """A smooth curve through `points`, with frames that do not twist.

    `length` is the unstretched length of the rod, if that differs from the length of the drawing.
    """
    points = list(points) if isinstance(points, zip) else points
    curve = _through(read_points(points, closed, smooth=True), closed, length, d1)
    curve.literal = partial(_through, literal_points(points, closed), closed, length, d1)
    return curve


def _through(given: Points, closed: bool, length: float | None, d1: Coordinates | None) -> Curve:
    origin = given.origin
    rows = given.offsets
    d1 = given.director(d1)

    chords = np.diff(rows, axis=0)
    steps = np.linalg.norm(chords, axis=1)
    headings = chords / steps[:, None]
    turns = angles_between(headings, np.roll(headings, -1, axis=0))
    turns = turns if closed else turns[:-1]
    if turns.max(initial=0) > SHARPEST_TURN:
        raise InputError(
            f"the points double back at {(origin + rows[turns.argmax() + 1]).tolist()}: "
            "put them in order, keep one of a point that was measured twice, or add points round the turn"
        )

    length = None if length is None else real(length, "length", "positive")
    if turns.max(initial=0) < STRAIGHT_AT_A_POINT and turns.sum() < STRAIGHT_IN_ALL:
        span = float(steps.sum())
        return helical(origin, headings[0], np.zeros(3), length or span, d1, span / (length or span))

    knots = np.append(0, np.cumsum(steps)) / steps.sum()
    parts = int(max(2, np.ceil(TABLE_STEPS / len(steps)), 2 * STEPS_PER_RADIAN * turns.max()))
    grid = np.interp(np.arange(len(steps) * parts + 1) / parts, np.arange(len(knots)), knots)
    path, s = _interpolate(rows, knots, closed, grid)

    def untwisted_turning(t: Array) -> Array:
        velocity = path(t, nu=1)
        return -cross(velocity, path(t, nu=2)) / dot(velocity, velocity)

    tangent = path(0.0, nu=1)
    start = first_frame(tangent / np.linalg.norm(tangent), d1)
    # The turning is known in the fixed frame, so it drives the conjugate quaternion.
    frames = conjugate(integrate_frames(conjugate(start), untwisted_turning, grid))

    length = length or s[-1]
    stretch = s[-1] / length
    curve = Tabulated(np.append(s[:-1] / stretch, length), origin, frames, stretch)
    miss = np.linalg.norm(curve.position(np.array(curve.length)) - origin - rows[-1])
    if miss > MISSED_END * s[-1]:
        raise InputError("a smooth curve through the points has a cusp: add points round its sharpest turn")
    curve.closed = bool(closed)
    curve.directed = d1 is not None
    return curve


def _interpolate(rows: Array, knots: Array, closed: bool, grid: Array) -> tuple[Callable[..., Array], Array]:
    """A spline through the rows, and its arclength at the grid."""
    from scipy.interpolate import make_interp_spline  # slow to import, and most problems do without

    nodes, weights = np.polynomial.legendre.leggauss(3)
    step = np.diff(grid)
    degrees = [min(3, len(rows) - 1)]
    if len(rows) >= FEWEST_POINTS_FOR_QUINTIC:
        degrees.append(5)

    candidates = []
    for degree in degrees:
        path = make_interp_spline(knots, rows.T, k=degree, axis=1, bc_type="periodic" if closed else None)
        speed = np.linalg.norm(path(grid[:-1] + np.outer(nodes + 1, step / 2), nu=1), axis=0)
        s = np.append(0, np.cumsum(weights @ speed * step / 2))
        allowance = QUINTIC_ALLOWANCE if degree < 5 else 1
        candidates.append((s[-1] * allowance, path, s))

    _, path, s = min(candidates, key=lambda candidate: candidate[0])
    return path, s
