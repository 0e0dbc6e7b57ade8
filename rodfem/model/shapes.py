"""Lines, arcs, helices, and curves joined from them.

Each takes `d1`, its first director at the start. By default that is the normal of the plane of a
circle, an arc or a slack curve.
"""

import math
from typing import Any

import numpy as np

from rodfem.algebra import (
    E3,
    Array,
    about_d3,
    angle_about_d3,
    conjugate,
    cross,
    perpendicular,
    product,
    rotate,
    shortest_turn,
    unrotate,
)
from rodfem.errors import InputError
from rodfem.model.checks import direction, instance, point, real, real_array
from rodfem.model.curve import Curve, Helical, Joined, first_frame

SAME_PLACE = 1e-9  # of the length
SAME_DIRECTION = 1e-7  # radians


def helical(start: Array, tangent: Array, darboux: Array, length: float, d1: Any, stretch: float = 1.0) -> Helical:
    """The curve of a constant Darboux vector that is given in the fixed frame."""
    binormal = darboux - (darboux @ tangent) * tangent
    size = np.linalg.norm(binormal)
    frame = first_frame(tangent, d1, binormal / size if size else None)
    curve = Helical(start, frame, unrotate(frame, darboux), length, stretch)
    curve.directed = d1 is not None
    return curve


def _chord(start: Any, end: Any) -> tuple[Array, Array, float]:
    first = point(start, "start")
    chord = point(end, "end") - first
    span = math.hypot(*chord)
    if span == 0:
        raise InputError("start and end are the same point; rf.arc draws a rod that returns to its start")
    return first, chord / span, span


def line(start: Any, end: Any, d1: Any = None) -> Curve:
    """The straight line between two points."""
    first, tangent, span = _chord(start, end)
    return helical(first, tangent, np.zeros(3), span, d1)


def arc(start: Any, center: Any, axis: Any, angle: float, d1: Any = None) -> Curve:
    """The path of `start` as it turns by `angle` about `axis` through `center`. Open, also for a full turn."""
    first, angle = point(start, "start"), real(angle, "angle")
    normal = direction(axis, "axis") * math.copysign(1, angle)
    arm = first - point(center, "center")
    tangent = cross(normal, arm)
    radius = math.hypot(*tangent)
    if angle == 0 or radius <= 1e-12 * math.hypot(*arm):
        raise InputError("the arc has no length: its angle is zero, or its start lies on its axis")
    return helical(first, tangent / radius, normal / radius, abs(angle) * radius, d1)


def circle(radius: float, center: Any = (0, 0, 0), axis: Any = (0, 0, 1), d1: Any = None) -> Curve:
    """A closed loop, anticlockwise about `axis`. For the z axis it starts on the x side of its center."""
    radius, normal = real(radius, "radius", "positive"), direction(axis, "axis")
    outward = perpendicular(normal)
    start = point(center, "center") + radius * outward
    curve = helical(start, cross(normal, outward), normal / radius, 2 * np.pi * radius, d1)
    curve.closed = True
    return curve


def helix(radius: float, pitch: float, turns: float, d1: Any = None) -> Curve:
    """A helix that turns anticlockwise about the z axis from `(radius, 0, 0)`, and rises by `pitch` a turn.

    Its frames turn with it, so its Darboux components are constant.
    """
    radius, turns = real(radius, "radius", "positive"), real(turns, "turns", "positive")
    one_turn = np.array([0, 2 * np.pi * radius, real(pitch, "pitch")])
    coil = math.hypot(*one_turn)
    return helical(np.array([radius, 0, 0]), one_turn / coil, np.array(E3) * 2 * np.pi / coil, turns * coil, d1)


def slack(start: Any, end: Any, length: float, towards: Any, d1: Any = None) -> Curve:
    """The circular arc of a given length between two points, bowed towards a direction."""
    from scipy.optimize import brentq  # slow to import, and most problems do without

    first, chord, span = _chord(start, end)
    length, bow = real(length, "length", "positive"), direction(towards, "towards")
    if length < span * (1 - 1e-14):
        raise InputError(f"a slack rod of length {length:g} cannot span {span:g}: it must be longer")
    bow = bow - (bow @ chord) * chord
    if np.linalg.norm(bow) < 1e-9:
        raise InputError("towards lies along the span; it must point to one side of it")
    if length <= span * (1 + 1e-14):
        return line(start, end, d1)
    bow /= np.linalg.norm(bow)
    half_angle = brentq(lambda angle: np.sinc(angle / np.pi) - span / length, 0, np.pi, xtol=1e-15)
    tangent = np.cos(half_angle) * chord + np.sin(half_angle) * bow
    return helical(first, tangent, cross(bow, chord) * 2 * half_angle / length, length, d1)


def join(*curves: Curve, closed: bool = False) -> Curve:
    """Open curves end to end. The frames of the first carry on without twist; a corner is a rigid kink."""
    for curve in curves or (None,):
        if instance(curve, "each piece of a joined curve", Curve, "a curve").closed:
            raise InputError("a closed curve cannot be joined to another")
    length = sum(curve.length for curve in curves)
    spins, kinks, s = [about_d3(0.0)], list(curves[0].kinks), 0.0
    for before, after in zip(curves, curves[1:] + curves[: bool(closed)], strict=False):
        s += before.length
        end, start = np.array([before.length]), np.zeros(1)
        gap = np.linalg.norm(before.position(end) - after.position(start))
        if gap > SAME_PLACE * length:
            raise InputError(f"the curves do not meet at s = {s:g}: they are {gap:g} apart")
        old, new = product(before.quaternion(end)[:, 0], spins[-1]), after.quaternion(start)[:, 0]
        incoming, outgoing = rotate(old, E3), rotate(new, E3)
        if np.linalg.norm(incoming + outgoing) < 1e-3:
            raise InputError(f"the curve doubles back on itself at s = {s:g}")
        if np.linalg.norm(incoming - outgoing) > SAME_DIRECTION:
            kinks.append(s)
        kinks += [s + kink for kink in after.kinks if s < length]
        carried = product(shortest_turn(incoming, outgoing), old)
        spins.append(about_d3(angle_about_d3(product(conjugate(new), carried))))
    joined = Joined(curves, spins)
    joined.closed, joined.directed, joined.kinks = bool(closed), curves[0].directed, tuple(kinks)
    joined.straight = not kinks and all(curve.straight for curve in curves)
    return joined


def polyline(points: Any, closed: bool = False, d1: Any = None) -> Curve:
    """Straight lines between points, with a rigid kink at each corner."""
    corners = distinct_points(points, closed)
    pieces = (line(corners[i], corners[i + 1], None if i else d1) for i in range(len(corners) - 1))
    return join(*pieces, closed=closed)


def distinct_points(points: Any, closed: bool) -> Array:
    """The points as rows, without immediate repeats, and ending on the first if `closed`."""
    rows = real_array(list(points) if isinstance(points, zip) else points, "points")
    if rows.ndim != 2 or rows.shape[1] != 3 or len(rows) < 2:
        raise InputError(f"points must be two or more rows of (x, y, z), and have the shape {rows.shape}")
    rows = np.vstack([rows, rows[:1]]) if closed else rows
    steps = np.linalg.norm(np.diff(rows, axis=0), axis=1)
    distinct = rows[np.append(True, steps > SAME_PLACE * steps.sum())]
    if len(distinct) < (4 if closed else 2):
        raise InputError(f"a{' closed' * bool(closed)} curve needs at least {2 + bool(closed)} distinct points")
    distinct[-1] = rows[-1]
    return distinct
