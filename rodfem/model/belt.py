"""The first shape of a belt round its pulleys."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from rodfem.algebra import Array, about_d3, perpendicular, product, unrotate
from rodfem.errors import InputError
from rodfem.model.curve import Curve
from rodfem.model.obstacles import Pulley
from rodfem.model.shapes import helical, join
from rodfem.model.spline import spline
from rodfem.values.checks import members, real

PARALLEL_AXES = 1e-9  # the sine of the angle between two axes, below which they are parallel
NEARLY_PARALLEL_AXES = 0.99  # its cosine, above which the order of the pulleys says which way round the belt goes
NO_AREA = 1e-9  # of the squared size of the drive; centers that enclose less have no sense of rotation
IN_ONE_PLANE = 1e-9  # of the size of the drive: how far from one plane the centers of a flat one may be
MOST_SPAN_ITERATIONS = 200
SPAN_TOLERANCE = 1e-13  # of a pulley's radius; a span is found when its end moves by less
POINTS_PER_RADIUS = 8  # of the smallest pulley, along a belt that is drawn in space

ARRIVING = 1
LEAVING = -1


class _Wrap:
    """The circle on which a belt's centreline passes a pulley, anticlockwise about `axis`."""

    def __init__(self, pulley: Pulley, axis: Array, thickness: float) -> None:
        self.pulley = pulley
        self.center = pulley.center()
        self.axis = axis
        self.radius = pulley.radius().item() + thickness / 2 / pulley.flanks[0, 0]

        # Angles are measured from the first of these directions towards the second.
        self.first = perpendicular(axis)
        self.second = np.cross(axis, self.first)
        self.entry = 0.0
        self.exit = 0.0

    def point(self, angle: Array | float) -> Array:
        return self.center + self.radius * (np.outer(np.cos(angle), self.first) + np.outer(np.sin(angle), self.second))

    def tangent_from(self, point: Array, side: int) -> float:
        """The angle at which a line from a point is `ARRIVING`, or one to it is `LEAVING`."""
        x, y = (point - self.center) @ np.column_stack([self.first, self.second])
        if np.hypot(x, y) <= self.radius:
            raise InputError(f"no straight span leads to {self.pulley}, since its neighbour overlaps it")
        return float(np.arctan2(y, x) + side * np.arccos(self.radius / np.hypot(x, y)))

    @property
    def angle(self) -> float:
        return (self.exit - self.entry) % (2 * np.pi)


def belt(
    pulleys: Iterable[Pulley],
    length: float | None = None,
    strain: float | None = None,
    thickness: float = 0,
    back: Iterable[Pulley] | Pulley = (),
) -> Curve:
    """A taut loop round pulleys, in their order, with `d1` along their axes. It starts where it leaves the first.

    Where the axes are not all parallel, it passes each anticlockwise about its axis.

    Args:
        length, strain: Its unstretched length, or else how much it is stretched as drawn.
        thickness: That of the belt, or the diameter of a round one.
        back: The pulleys that it passes the other way round, as it does an idler on its back.
    """
    wheels = members(pulleys, "pulleys", Pulley, "an rf.Pulley")
    turned = members(back, "back", Pulley, "an rf.Pulley")
    if len(wheels) < 2 or any(pulley not in wheels for pulley in turned):
        raise InputError("a belt needs two pulleys or more, and those in back must be among them")
    if length is not None and strain is not None:
        raise InputError("give a belt its length or its strain, not both")
    thickness = real(thickness, "thickness", "zero or positive")

    axes = np.array([wheel.unit_axis for wheel in wheels])
    centers = np.array([wheel.center() for wheel in wheels])
    size = np.ptp(centers, axis=0).max()
    parallel = np.abs(np.cross(axes, axes[0])).max() < PARALLEL_AXES
    if parallel or np.abs(axes @ axes[0]).min() > NEARLY_PARALLEL_AXES:
        axes = _in_sense_of_order(axes, centers, size)

    wraps = [_Wrap(w, -axis if w in turned else axis, thickness) for w, axis in zip(wheels, axes, strict=True)]
    spans = list(pairwise([*wraps, wraps[0]]))
    for before, after in spans:
        _draw_span(before, after)

    drawn_length = _drawn_length(spans)
    stretch = 1.0
    if strain is not None:
        stretch = 1 + real(strain, "strain", "zero or positive")
    elif length is not None:
        stretch = drawn_length / real(length, "length", "positive")

    flat = parallel and np.abs((centers - centers[0]) @ axes[0]).max() < IN_ONE_PLANE * size
    curve = _in_a_plane(spans, stretch) if flat else _in_space(spans, drawn_length / stretch)
    curve.taut = True
    return curve


def _in_sense_of_order(axes: Array, centers: Array, size: float) -> Array:
    """The axes, all pointing to the side from which the centers follow each other anticlockwise."""
    arms = centers - centers[0]
    area = np.cross(arms, np.roll(arms, -1, axis=0)).sum(axis=0) @ axes[0]
    like_the_first = axes * np.sign(axes @ axes[0])[:, None]
    clockwise = area < -NO_AREA * size**2
    return -like_the_first if clockwise else like_the_first


def _drawn_length(spans: Sequence[tuple[_Wrap, _Wrap]]) -> float:
    lengths = []
    for before, after in spans:
        straight = np.linalg.norm(after.point(after.entry) - before.point(before.exit))
        lengths.append(straight + after.angle * after.radius)
    return float(sum(lengths))


def _draw_span(before: _Wrap, after: _Wrap) -> None:
    """Set the angles at which the span leaves one wrap and meets the next, by drawing tangents to and fro."""
    extent = np.ptp([after.center, before.center]) or 1
    end = after.center + after.radius * (after.center - before.center) / extent
    for _ in range(MOST_SPAN_ITERATIONS):
        before.exit = before.tangent_from(end, LEAVING)
        after.entry = after.tangent_from(before.point(before.exit)[0], ARRIVING)
        last = end
        end = after.point(after.entry)[0]
        if np.abs(end - last).max() <= SPAN_TOLERANCE * after.radius:
            return


def _in_a_plane(spans: Sequence[tuple[_Wrap, _Wrap]], stretch: float) -> Curve:
    d1 = spans[0][0].axis
    pieces = []
    for before, after in spans:
        start, end = before.point(before.exit)[0], after.point(after.entry)[0]
        span = float(np.linalg.norm(end - start))
        tangent = (end - start) / span
        turning = after.axis * stretch / after.radius
        pieces.append(helical(start, tangent, np.zeros(3), span / stretch, d1, stretch))
        pieces.append(helical(end, tangent, turning, after.angle * after.radius / stretch, d1, stretch))
    return join(*pieces, closed=True)


def _in_space(spans: Sequence[tuple[_Wrap, _Wrap]], length: float) -> Curve:
    """A spline along the spans and the wraps, twisted so that `d1` lies along the axis of each pulley."""
    rows, axes = _points_and_axes(spans)

    # A span may leave a pulley askew, so the points are smoothed a little.
    smooth = (np.roll(rows, 1, axis=0) + 2 * rows + np.roll(rows, -1, axis=0)) / 4
    curve = spline(smooth, closed=True, length=length, d1=spans[0][0].axis)

    chords = np.linalg.norm(np.roll(smooth, -1, axis=0) - smooth, axis=1)
    s = np.append(0, np.cumsum(chords)) / chords.sum() * length
    axes = np.vstack([axes, axes[:1]])
    on_pulley = axes.any(axis=1)
    x, y, _ = unrotate(curve.quaternion(s[on_pulley]), axes[on_pulley].T)
    angles = np.unwrap(np.arctan2(y, x), period=np.pi)
    return _Twisted(curve, s[on_pulley], angles)


def _points_and_axes(spans: Sequence[tuple[_Wrap, _Wrap]]) -> tuple[Array, Array]:
    """Points along the belt, and for each the axis of the pulley that it is on, or zero in a free span."""
    step = min(after.radius for _, after in spans) / POINTS_PER_RADIUS
    points = []
    axes = []
    for before, after in spans:
        start, end = before.point(before.exit)[0], after.point(after.entry)[0]
        straight = np.linspace(start, end, int(np.linalg.norm(end - start) / step) + 2)[:-1]
        angles = np.linspace(0, after.angle, int(after.angle * after.radius / step) + 2)[:-1]
        points += [straight, after.point(after.entry + angles)]
        axes += [before.axis[None], np.zeros((len(straight) - 1, 3)), np.tile(after.axis, (len(angles), 1))]
    return np.vstack(points), np.vstack(axes)


class _Twisted(Curve):
    """A loop whose frames are turned about its tangent, by given angles at some arclengths."""

    closed = True
    directed = True
    analytic = False

    def __init__(self, curve: Curve, s: Array, angles: Array) -> None:
        from scipy.interpolate import PchipInterpolator  # slow to import

        self._curve = curve
        self._angle = PchipInterpolator(s, angles)
        self.length = curve.length
        self.stretch = curve.stretch
        self.position = curve.position  # type: ignore[method-assign]

    def quaternion(self, s: Array) -> Array:
        return product(self._curve.quaternion(s), about_d3(self._angle(s)))

    def curvature(self, s: Array) -> Array:
        curvature = unrotate(about_d3(self._angle(s)), self._curve.curvature(s))
        curvature[2] += self._angle(s, nu=1)
        return curvature
