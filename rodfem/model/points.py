"""A user's points as they were meant: without repeats, and as straight or plane as their digits allow."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.rounding import flattened, rounding_of, smoothed, with_straight_legs
from rodfem.values.checks import direction, real_array
from rodfem.values.given import Coordinates, PointRows

SAME_PLACE = 1e-9  # of the length

# Points in a row are one that was measured again, if they span less than this share of the steps to and from them.
REPEAT_ON_SPLINE = 1e-2
REPEAT_ON_POLYLINE = 1e-3  # a short leg bends nothing else, so less is at stake in keeping it
DOUBTFUL_SHARE = 0.1  # up to this share they may be either, and must lie along the spline through the others
ALONG_SPLINE = 0.15  # radians: how far their chords may point from it
MOST_REPEATS = 10  # of one point
GENTLE_TURN = 0.6  # radians; four or more close points that turn no more than this at each draw a tight bend
RIGHT_ANGLE_TOLERANCE = 1e-6  # radians; a short leg that is so nearly square to its neighbours is meant
APART_BY_ROUNDING = 1.5  # steps of rounding; a point that is no further from the one before is the same


@dataclass(frozen=True)
class Points:
    """Attributes:
    offsets: The rows, from the first, which keeps their digits far from the origin. A loop ends on its first.
    normal: That of an oblique plane in which they lie.
    blur: The angle by which rounding may have tilted that plane.
    """

    origin: Array
    offsets: Array
    normal: Array | None
    blur: float

    def director(self, d1: Coordinates | None) -> Coordinates | None:
        """`d1`, exactly along the normal or in the plane if it is so but for rounding."""
        if d1 is None or self.normal is None:
            return d1
        given = direction(d1, "d1")
        across = (given @ self.normal) * self.normal
        if np.linalg.norm(given - across) < self.blur:
            return across
        return given - across if np.linalg.norm(across) < self.blur else d1


def read_points(points: PointRows, closed: bool, smooth: bool) -> Points:
    """The points of a spline if `smooth`, and else the corners of a polyline."""
    rows = real_array(points, "points")
    if rows.ndim != 2 or rows.shape[1] != 3 or len(rows) < 2:
        raise InputError(f"points must be two or more rows of (x, y, z), and have the shape {rows.shape}")
    _require_enough(np.unique(rows, axis=0), 3 if closed else 2, closed)

    rounding = rounding_of(rows, single=np.asarray(points).dtype == np.float32)
    origin = rows[0]
    offsets = (np.vstack([rows, origin]) if closed else rows) - origin
    offsets = _without_repeats(_distinct(offsets, rounding), closed, smooth)
    _require_enough(offsets, 4 if closed else 2, closed)
    if smooth:
        _refuse_doubtful(offsets, origin, closed)

    offsets, normal = flattened(offsets, rounding)
    offsets = smoothed(offsets, rounding, closed) if smooth else with_straight_legs(offsets, rounding)
    if normal is None:
        return Points(origin, offsets, None, 0.0)

    spreads = np.linalg.svd(offsets - offsets.mean(axis=0), compute_uv=False)
    width = spreads[1] / np.sqrt(len(offsets))
    return Points(origin, offsets, normal, float(np.linalg.norm(rounding) / width))


def literal_points(points: PointRows, closed: bool) -> Points:
    """With no more than exact repeats left out."""
    rows = real_array(points, "points")
    offsets = (np.vstack([rows, rows[0]]) if closed else rows) - rows[0]
    return Points(rows[0], _distinct(offsets, np.zeros(3)), None, 0.0)


def angles_between(first: Array, second: Array) -> Array:
    """Row by row."""
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(axis=-1))


def _require_enough(rows: Array, least: int, closed: bool) -> None:
    if len(rows) < least:
        kind = "closed curve" if closed else "curve"
        raise InputError(f"a {kind} needs at least {3 if closed else 2} distinct points")


def _distinct(rows: Array, rounding: Array) -> Array:
    """Without the points that only rounding tells from the one before. The ends stay."""
    steps = np.linalg.norm(np.diff(rows, axis=0), axis=1)
    same = max(SAME_PLACE * steps.sum(), APART_BY_ROUNDING * float(np.linalg.norm(rounding)))
    if steps.min() > same:
        return rows
    kept = [rows[0]]
    for row in rows[1:]:
        if np.linalg.norm(row - kept[-1]) > same:
            kept.append(row)
    return np.array([*kept[:-1], rows[-1]])


def _huddles(rows: Array, closed: bool, share: float) -> Iterator[tuple[Array, Array]]:
    """Runs of points that span less than a share of the steps to and from them.

    Yields the numbers of the points, and those steps, of which an end has one.
    """
    chords = np.diff(rows, axis=0)
    steps = np.linalg.norm(chords, axis=1)
    count = len(chords)
    distinct_points = count if closed else count + 1
    before = np.roll(steps, 1)
    if not closed:
        before[0] = np.inf

    for first in np.flatnonzero(steps < share * before).tolist():
        # A run must leave enough of the points to draw a curve.
        room = count - 3 if closed else count - max(first, 1)
        for size in range(min(MOST_REPEATS, room), 0, -1):
            last = first + size
            beside = [i % count for i in (first - 1, last) if closed or 0 <= i < count]
            members = np.arange(first, last + 1) % distinct_points
            span = np.linalg.norm(rows[members] - rows[first], axis=1).max()
            if span < share * steps[beside].min():
                yield members, chords[beside]
                break


def _without_repeats(rows: Array, closed: bool, smooth: bool) -> Array:
    keep = np.ones(len(rows), dtype=bool)
    for members, beside in _huddles(rows, closed, REPEAT_ON_SPLINE if smooth else REPEAT_ON_POLYLINE):
        chords = np.diff(rows[members], axis=0)
        # A leg that is exactly square to its neighbours was drawn so, as the arm of an eccentric load is.
        square = not smooth and np.abs(angles_between(beside, chords[0]) - np.pi / 2).max() < RIGHT_ANGLE_TOLERANCE
        if not (square or _is_bend(chords)):
            keep[_repeats(members, len(rows))] = False
    return rows[keep]


def _repeats(members: Array, count: int) -> Array:
    """The members of a huddle that are left out. An end of the curve stays if it is among them, and else the first."""
    ends = members[(members == 0) | (members == count - 1)]
    kept = ends[0] if len(ends) else members[0]
    return members[members != kept]


def _is_bend(chords: Array) -> bool:
    return len(chords) >= 3 and bool(angles_between(chords[:-1], chords[1:]).max() < GENTLE_TURN)


def _refuse_doubtful(rows: Array, origin: Array, closed: bool) -> None:
    """Refuse close points that do not lie along the curve, since a spline would swing wide to follow their chord."""
    from scipy.interpolate import CubicSpline  # slow to import

    huddles = [members for members, _ in _huddles(rows, closed, DOUBTFUL_SHARE)]
    huddles = [members for members in huddles if not _is_bend(np.diff(rows[members], axis=0))]
    if not huddles:
        return

    keep = np.ones(len(rows), dtype=bool)
    keep[np.concatenate([_repeats(members, len(rows)) for members in huddles])] = False
    knots = np.append(0, np.cumsum(np.linalg.norm(np.diff(rows, axis=0), axis=1)))
    others = CubicSpline(knots[keep], rows[keep], bc_type="periodic" if closed else "not-a-knot")

    for members in huddles:
        chords = np.diff(rows[members], axis=0)
        if angles_between(chords, others(knots[members[:-1]], 1)).max() > ALONG_SPLINE:
            raise InputError(
                f"the points {(origin + rows[members]).tolist()} are much closer than their neighbours, and do not lie "
                "along the curve. If they are one point that was measured again, keep one. If the curve turns "
                "there, add points that lead into the turn"
            )
