"""A smooth curve through a user's points."""

from functools import partial
from typing import Any

import numpy as np

from rodfem.algebra import Array, conjugate, cross, dot
from rodfem.errors import InputError
from rodfem.model.curve import STEPS_PER_RADIAN, TABLE_STEPS, Curve, Tabulated, first_frame, integrate_frames
from rodfem.model.points import Points, angles_between, literal_points, read_points
from rodfem.model.shapes import helical
from rodfem.values.checks import real

SHARPEST_TURN = np.radians(150)


def spline(points: Any, closed: bool = False, length: float | None = None, d1: Any = None) -> Curve:
    """A smooth curve through `points`, with frames that do not twist.

    `length` is the unstretched length of the rod, if that differs from the length of the drawing.
    """
    points = list(points) if isinstance(points, zip) else points
    curve = _through(read_points(points, closed, smooth=True), closed, length, d1)
    curve.literal = partial(_through, literal_points(points, closed), closed, length, d1)
    return curve


def _through(given: Points, closed: bool, length: float | None, d1: Any) -> Curve:
    origin, rows, d1 = given.origin, given.offsets, given.director(d1)
    chords = np.diff(rows, axis=0)
    steps = np.linalg.norm(chords, axis=1)
    knots, headings = np.append(0, np.cumsum(steps)) / steps.sum(), chords / steps[:, None]
    turns = angles_between(headings, np.roll(headings, -1, axis=0))
    turns = turns if closed else turns[:-1]
    if turns.max(initial=0) > SHARPEST_TURN:
        raise InputError(
            f"the points double back at {(origin + rows[turns.argmax() + 1]).tolist()}: "
            "put them in order, keep one of a point that was measured twice, or add points round the turn"
        )
    length = None if length is None else real(length, "length", "positive")
    if turns.max(initial=0) < 1e-10 and turns.sum() < 1e-8:
        span = float(steps.sum())
        return helical(origin, headings[0], np.zeros(3), length or span, d1, span / (length or span))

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
    stretch = s[-1] / (length or s[-1])
    curve = Tabulated(np.append(s[:-1] / stretch, length or s[-1]), origin, frames, stretch)
    if np.linalg.norm(curve.position(np.array(curve.length)) - origin - rows[-1]) > 1e-6 * s[-1]:
        raise InputError("a smooth curve through the points has a cusp: add points round its sharpest turn")
    curve.closed, curve.directed = bool(closed), d1 is not None
    return curve


def _interpolate(rows: Array, knots: Array, closed: bool, grid: Array) -> tuple[Any, Array]:
    """A spline through the rows, and its arclength at the grid."""
    from scipy.interpolate import make_interp_spline  # slow to import, and most problems do without

    nodes, weights = np.polynomial.legendre.leggauss(3)
    step = np.diff(grid)
    candidates = []
    for degree in {min(3, len(rows) - 1), 5 if len(rows) > 6 else min(3, len(rows) - 1)}:
        path = make_interp_spline(knots, rows.T, k=degree, axis=1, bc_type="periodic" if closed else None)
        speed = np.linalg.norm(path(grid[:-1] + np.outer(nodes + 1, step / 2), nu=1), axis=0)
        s = np.append(0, np.cumsum(weights @ speed * step / 2))
        # The quintic is smoother, so rods converge faster on it, but it overshoots on rough points.
        candidates.append((s[-1] * (1.002 if degree < 5 else 1), path, s))
    return min(candidates, key=lambda candidate: candidate[0])[1:]
