"""Lines, arcs, helices, and curves joined from them.

Each takes `d1`, its first director at the start. By default that is the normal of the plane of a
circle, an arc or a slack curve.
"""

import math
from functools import partial
from itertools import pairwise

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
from rodfem.model.curve import Curve, Helical, Joined, first_frame
from rodfem.model.points import SAME_PLACE, Points, literal_points, read_points
from rodfem.values.checks import direction, instance, point, real
from rodfem.values.given import Coordinates, PointRows

# Pieces that are drawn from rounded numbers meet only nearly.
NEARLY_MEET = 1e-3  # of the shorter one
NEARLY_TANGENT = 1e-3  # radians
SAME_DIRECTION = 1e-6  # between straight pieces, where a slight kink may be an imperfection that is meant
DOUBLING_BACK = 1e-3  # radians short of a half turn; a sharper corner is refused

ON_AXIS = 1e-12  # of the distance from the center: an arc that starts nearer to its axis has no radius
ALONG_SPAN = 1e-9  # radians; a direction nearer to the span picks no side of it
LEAST_SLACK = 1e-14  # of the span; a curve with no more spare length than this is drawn straight
HALF_ANGLE_TOLERANCE = 1e-15  # radians, for the arc of a slack curve

# For the plane of a curve.
TANGENTS_FOR_PLANE = 33
IN_PLANE = 1e-9  # radians; tangents that leave a given plane by less lie in it
LEAST_TANGENT_SPREAD = 1e-7  # of the largest; a direction in which the tangents spread less does not tilt the plane


def helical(
    start: Array, tangent: Array, darboux: Array, length: float, d1: Coordinates | None, stretch: float = 1.0
) -> Helical:
    """The curve of a constant Darboux vector that is given in the fixed frame."""
    binormal = darboux - (darboux @ tangent) * tangent
    size = np.linalg.norm(binormal)
    frame = first_frame(tangent, d1, binormal / size if size else None)
    curve = Helical(start, frame, unrotate(frame, darboux), length, stretch)
    curve.directed = d1 is not None
    return curve


def _chord(start: Coordinates, end: Coordinates) -> tuple[Array, Array, float]:
    first = point(start, "start")
    chord = point(end, "end") - first
    span = math.hypot(*chord)
    if span == 0:
        raise InputError("start and end are the same point; rf.arc draws a rod that returns to its start")
    return first, chord / span, span


def line(start: Coordinates, end: Coordinates, d1: Coordinates | None = None) -> Curve:
    """The straight line between two points."""
    first, tangent, span = _chord(start, end)
    return helical(first, tangent, np.zeros(3), span, d1)


def arc(
    start: Coordinates, center: Coordinates, axis: Coordinates, angle: float, d1: Coordinates | None = None
) -> Curve:
    """The path of `start` as it turns by `angle` about `axis` through `center`. Open, also for a full turn."""
    first = point(start, "start")
    angle = real(angle, "angle")
    normal = direction(axis, "axis") * math.copysign(1, angle)
    arm = first - point(center, "center")
    tangent = cross(normal, arm)
    radius = math.hypot(*tangent)
    if angle == 0 or radius <= ON_AXIS * math.hypot(*arm):
        raise InputError("the arc has no length: its angle is zero, or its start lies on its axis")
    return helical(first, tangent / radius, normal / radius, abs(angle) * radius, d1)


def circle(
    radius: float, center: Coordinates = (0, 0, 0), axis: Coordinates = (0, 0, 1), d1: Coordinates | None = None
) -> Curve:
    """A closed loop, anticlockwise about `axis`. For the z axis it starts on the x side of its center."""
    radius = real(radius, "radius", "positive")
    normal = direction(axis, "axis")
    outward = perpendicular(normal)
    start = point(center, "center") + radius * outward
    curve = helical(start, cross(normal, outward), normal / radius, 2 * np.pi * radius, d1)
    curve.closed = True
    return curve


def helix(radius: float, pitch: float, turns: float, d1: Coordinates | None = None) -> Curve:
    """A helix that turns anticlockwise about the z axis from `(radius, 0, 0)`, and rises by `pitch` a turn.

    Its frames turn with it, so its Darboux components are constant.
    """
    radius = real(radius, "radius", "positive")
    turns = real(turns, "turns", "positive")
    one_turn = np.array([0, 2 * np.pi * radius, real(pitch, "pitch")])
    coil = math.hypot(*one_turn)
    return helical(np.array([radius, 0, 0]), one_turn / coil, np.array(E3) * 2 * np.pi / coil, turns * coil, d1)


def slack(
    start: Coordinates, end: Coordinates, length: float, towards: Coordinates, d1: Coordinates | None = None
) -> Curve:
    """The circular arc of a given length between two points, bowed towards a direction.

    If the length does not reach, it is the straight line, stretched.
    """
    from scipy.optimize import brentq  # slow to import, and most problems do without

    first, chord, span = _chord(start, end)
    length = real(length, "length", "positive")
    bow = direction(towards, "towards")
    bow = bow - (bow @ chord) * chord
    if np.linalg.norm(bow) < ALONG_SPAN:
        raise InputError("towards lies along the span; it must point to one side of it")
    bow /= np.linalg.norm(bow)

    if length <= span * (1 + LEAST_SLACK):
        taut = helical(first, chord, np.zeros(3), length, cross(bow, chord) if d1 is None else d1, span / length)
        taut.directed = d1 is not None
        taut.literal = partial(line, start, end, d1)
        return taut

    half_angle = brentq(lambda angle: np.sinc(angle / np.pi) - span / length, 0, np.pi, xtol=HALF_ANGLE_TOLERANCE)
    tangent = np.cos(half_angle) * chord + np.sin(half_angle) * bow
    return helical(first, tangent, cross(bow, chord) * 2 * half_angle / length, length, d1)


def join(*curves: Curve, closed: bool = False) -> Curve:
    """Open curves end to end. The frames of the first carry on without twist; a corner is a rigid kink."""
    for curve in curves or (None,):  # no piece at all is refused as a wrong one is
        if instance(curve, "each piece of a joined curve", Curve, "a curve").closed:
            raise InputError("a closed curve cannot be joined to another")

    pieces = _end_to_end(curves, closed)
    spins, kinks = _spins_and_kinks(curves, closed)
    joined = Joined(pieces, spins)
    joined.closed = bool(closed)
    joined.directed = curves[0].directed
    joined.kinks = tuple(kinks)
    joined.straight = not kinks and all(curve.straight for curve in curves)
    if any(curve.literal for curve in curves):
        joined.literal = lambda: join(*(c.literal() if c.literal else c for c in curves), closed=closed)
    return joined


def _spins_and_kinks(curves: tuple[Curve, ...], closed: bool) -> tuple[list[Array], list[float]]:
    """The turn about its tangent that lets each piece carry on the frames before it, and the places of all corners."""
    in_order = (*curves, curves[0]) if closed else curves
    spins = [about_d3(0.0)]
    kinks = list(curves[0].kinks)
    s = 0.0
    for number, (before, after) in enumerate(pairwise(in_order), 1):
        s += before.length
        old = product(before.quaternion(np.array([before.length]))[:, 0], spins[-1])
        new = after.quaternion(np.zeros(1))[:, 0]
        incoming, outgoing = rotate(old, E3), rotate(new, E3)
        if np.linalg.norm(incoming + outgoing) < DOUBLING_BACK:
            raise InputError(f"the curve doubles back on itself at s = {s:g}; was a point there measured twice?")

        least_kink = SAME_DIRECTION if before.straight and after.straight else NEARLY_TANGENT
        if np.linalg.norm(incoming - outgoing) > least_kink:
            kinks.append(s)
        if number < len(curves):  # else a loop is back at its first piece
            kinks += [s + kink for kink in after.kinks]

        carried = product(shortest_turn(incoming, outgoing), old)
        spins.append(about_d3(angle_about_d3(product(conjugate(new), carried))))
    return spins, kinks


def _end_to_end(curves: tuple[Curve, ...], closed: bool) -> list[Curve]:
    """The curves, each moved to start where the one before it ends."""
    ends = [curve.position(np.array([0, curve.length])).T for curve in curves]
    length = sum(curve.length for curve in curves)
    joints = len(curves) if closed else len(curves) - 1

    pieces = [curves[0]]
    shift = np.zeros(3)
    s = 0.0
    for i in range(joints):
        following = (i + 1) % len(curves)
        before, after = curves[i], curves[following]
        s += before.length
        gap = ends[i][1] - ends[following][0]
        if np.linalg.norm(gap) > max(SAME_PLACE * length, NEARLY_MEET * min(before.length, after.length)):
            raise InputError(f"the curves do not meet at s = {s:g}: they are {np.linalg.norm(gap):g} apart")

        shift = shift + gap
        if following > 0:
            pieces.append(_Moved(after, shift) if np.linalg.norm(shift) > SAME_PLACE * length else after)
    return pieces


class _Moved(Curve):
    """A piece of a joined curve, shifted in space."""

    def __init__(self, curve: Curve, shift: Array) -> None:
        self._curve = curve
        self._shift = shift
        self.length = curve.length
        self.stretch = curve.stretch
        self.joints = curve.joints
        self.analytic = curve.analytic

    def position(self, s: Array) -> Array:
        return (self._curve.position(s).T + self._shift).T

    def quaternion(self, s: Array) -> Array:
        return self._curve.quaternion(s)

    def curvature(self, s: Array) -> Array:
        return self._curve.curvature(s)


def nearest_plane(curve: Curve, normal: Array) -> Array:
    """The normal of the curve's own plane, if it differs from the given one only as rounded points would make it."""
    tangents = rotate(curve.quaternion(np.linspace(0, curve.length, TANGENTS_FOR_PLANE)), E3).T
    slopes = tangents @ normal
    if np.abs(slopes).max() < IN_PLANE:
        return normal
    tilt = np.linalg.lstsq(tangents, slopes, rcond=LEAST_TANGENT_SPREAD)[0]
    if np.linalg.norm(tilt) < NEARLY_TANGENT:
        return (normal - tilt) / np.linalg.norm(normal - tilt)
    return normal


def polyline(points: PointRows, closed: bool = False, d1: Coordinates | None = None) -> Curve:
    """Straight lines between points, with a rigid kink at each corner."""
    points = list(points) if isinstance(points, zip) else points
    curve = _legs(read_points(points, closed, smooth=False), closed, d1)
    curve.literal = partial(_legs, literal_points(points, closed), closed, d1)
    return curve


def _legs(corners: Points, closed: bool, d1: Coordinates | None) -> Curve:
    legs: list[Curve] = []
    for start, end in pairwise(corners.offsets):
        span = math.hypot(*(end - start))
        director = None if legs else corners.director(d1)
        legs.append(helical(corners.origin + start, (end - start) / span, np.zeros(3), span, director))
    return join(*legs, closed=closed)
