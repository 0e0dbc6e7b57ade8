"""Lines, arcs, helices, and curves joined from them.

Each takes `d1`, its first director at the start. By default that is the normal of the plane of a
circle, an arc or a slack curve.
"""

import math
from functools import partial
from itertools import pairwise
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
from rodfem.model.curve import Curve, Helical, Joined, first_frame
from rodfem.model.points import SAME_PLACE, Points, literal_points, read_points
from rodfem.values.checks import direction, instance, point, real

# Pieces that are drawn from rounded numbers meet only nearly.
NEARLY_MEET = 1e-3  # of the shorter one
NEARLY_TANGENT = 1e-3  # radians
SAME_DIRECTION = 1e-6  # between straight pieces, where a slight kink may be an imperfection that is meant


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
    """The circular arc of a given length between two points, bowed towards a direction.

    If the length does not reach, it is the straight line, stretched.
    """
    from scipy.optimize import brentq  # slow to import, and most problems do without

    first, chord, span = _chord(start, end)
    length, bow = real(length, "length", "positive"), direction(towards, "towards")
    bow = bow - (bow @ chord) * chord
    if np.linalg.norm(bow) < 1e-9:
        raise InputError("towards lies along the span; it must point to one side of it")
    bow /= np.linalg.norm(bow)
    if length <= span * (1 + 1e-14):
        taut = helical(first, chord, np.zeros(3), length, cross(bow, chord) if d1 is None else d1, span / length)
        taut.directed, taut.literal = d1 is not None, partial(line, start, end, d1)
        return taut
    half_angle = brentq(lambda angle: np.sinc(angle / np.pi) - span / length, 0, np.pi, xtol=1e-15)
    tangent = np.cos(half_angle) * chord + np.sin(half_angle) * bow
    return helical(first, tangent, cross(bow, chord) * 2 * half_angle / length, length, d1)


def join(*curves: Curve, closed: bool = False) -> Curve:
    """Open curves end to end. The frames of the first carry on without twist; a corner is a rigid kink."""
    for curve in curves or (None,):
        if instance(curve, "each piece of a joined curve", Curve, "a curve").closed:
            raise InputError("a closed curve cannot be joined to another")
    length = sum(curve.length for curve in curves)
    pieces = _end_to_end(curves, closed)
    spins, kinks, s = [about_d3(0.0)], list(curves[0].kinks), 0.0
    for before, after in zip(curves, curves[1:] + curves[: bool(closed)], strict=False):
        s += before.length
        end, start = np.array([before.length]), np.zeros(1)
        old, new = product(before.quaternion(end)[:, 0], spins[-1]), after.quaternion(start)[:, 0]
        incoming, outgoing = rotate(old, E3), rotate(new, E3)
        if np.linalg.norm(incoming + outgoing) < 1e-3:
            raise InputError(f"the curve doubles back on itself at s = {s:g}; was a point there measured twice?")
        if np.linalg.norm(incoming - outgoing) > (
            SAME_DIRECTION if before.straight and after.straight else NEARLY_TANGENT
        ):
            kinks.append(s)
        kinks += [s + kink for kink in after.kinks if s < length]
        carried = product(shortest_turn(incoming, outgoing), old)
        spins.append(about_d3(angle_about_d3(product(conjugate(new), carried))))
    joined = Joined(pieces, spins)
    joined.closed, joined.directed, joined.kinks = bool(closed), curves[0].directed, tuple(kinks)
    joined.straight = not kinks and all(curve.straight for curve in curves)
    if any(curve.literal for curve in curves):
        joined.literal = lambda: join(*(c.literal() if c.literal else c for c in curves), closed=closed)
    return joined


def _end_to_end(curves: tuple[Curve, ...], closed: bool) -> list[Curve]:
    """The curves, each moved to start where the one before it ends."""
    ends = [curve.position(np.array([0, curve.length])).T for curve in curves]
    length = sum(curve.length for curve in curves)
    pieces, shift, s = [curves[0]], np.zeros(3), 0.0
    for i in range(1, len(curves) + bool(closed)):
        before, after = curves[i - 1], curves[i % len(curves)]
        s += before.length
        gap = ends[i - 1][1] - ends[i % len(curves)][0]
        if np.linalg.norm(gap) > max(SAME_PLACE * length, NEARLY_MEET * min(before.length, after.length)):
            raise InputError(f"the curves do not meet at s = {s:g}: they are {np.linalg.norm(gap):g} apart")
        shift = shift + gap
        if i < len(curves):
            pieces.append(_Moved(after, shift) if np.linalg.norm(shift) > SAME_PLACE * length else after)
    return pieces


class _Moved(Curve):
    """A piece of a joined curve, shifted in space."""

    def __init__(self, curve: Curve, shift: Array) -> None:
        self._curve, self._shift = curve, shift
        self.length, self.stretch = curve.length, curve.stretch
        self.joints, self.analytic = curve.joints, curve.analytic

    def position(self, s: Array) -> Array:
        return (self._curve.position(s).T + self._shift).T

    def quaternion(self, s: Array) -> Array:
        return self._curve.quaternion(s)

    def curvature(self, s: Array) -> Array:
        return self._curve.curvature(s)


def nearest_plane(curve: Curve, normal: Array) -> Array:
    """The normal of the curve's own plane, if it differs from the given one only as rounded points would make it."""
    tangents = rotate(curve.quaternion(np.linspace(0, curve.length, 33)), E3).T
    slopes = tangents @ normal
    if np.abs(slopes).max() < 1e-9:
        return normal
    tilt = np.linalg.lstsq(tangents, slopes, rcond=1e-7)[0]
    return (normal - tilt) / np.linalg.norm(normal - tilt) if np.linalg.norm(tilt) < NEARLY_TANGENT else normal


def polyline(points: Any, closed: bool = False, d1: Any = None) -> Curve:
    """Straight lines between points, with a rigid kink at each corner."""
    points = list(points) if isinstance(points, zip) else points
    curve = _legs(read_points(points, closed, smooth=False), closed, d1)
    curve.literal = partial(_legs, literal_points(points, closed), closed, d1)
    return curve


def _legs(corners: Points, closed: bool, d1: Any) -> Curve:
    legs: list[Curve] = []
    for start, end in pairwise(corners.offsets):
        span = math.hypot(*(end - start))
        director = None if legs else corners.director(d1)
        legs.append(helical(corners.origin + start, (end - start) / span, np.zeros(3), span, director))
    return join(*legs, closed=closed)
