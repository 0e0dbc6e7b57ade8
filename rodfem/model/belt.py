"""The first shape of a belt round its pulleys."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rodfem.algebra import Array, about_d3, perpendicular, product, unrotate
from rodfem.errors import InputError
from rodfem.model.curve import Curve
from rodfem.model.obstacles import Pulley
from rodfem.model.shapes import helical, join
from rodfem.model.spline import spline
from rodfem.values.checks import members, real


class _Wrap:
    """The circle on which a belt's centreline passes a pulley, anticlockwise about `axis`."""

    def __init__(self, pulley: Pulley, axis: Array, thickness: float) -> None:
        self.pulley, self.center, self.axis = pulley, pulley.center(), axis
        self.radius = pulley.radius().item() + thickness / 2 / pulley.flanks[0, 0]
        self.first = perpendicular(axis)
        self.second, self.entry, self.exit = np.cross(axis, self.first), 0.0, 0.0

    def point(self, angle: Any) -> Array:
        return self.center + self.radius * (np.outer(np.cos(angle), self.first) + np.outer(np.sin(angle), self.second))

    def tangent_from(self, point: Array, side: int) -> float:
        """The angle at which a line from a point arrives (1), or one to it leaves (-1)."""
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
    wheels, turned = members(pulleys, "pulleys", Pulley, "an rf.Pulley"), members(back, "back", Pulley, "an rf.Pulley")
    if len(wheels) < 2 or any(pulley not in wheels for pulley in turned):
        raise InputError("a belt needs two pulleys or more, and those in back must be among them")
    if length is not None and strain is not None:
        raise InputError("give a belt its length or its strain, not both")
    thickness = real(thickness, "thickness", "zero or positive")
    axes, centers = np.array([wheel.unit_axis for wheel in wheels]), np.array([wheel.center() for wheel in wheels])
    size = np.ptp(centers, axis=0).max()
    parallel = np.abs(np.cross(axes, axes[0])).max() < 1e-9
    if parallel or np.abs(axes @ axes[0]).min() > 0.99:  # then the order of the pulleys says which way round it goes
        area = np.cross(centers - centers[0], np.roll(centers, -1, axis=0) - centers[0]).sum(axis=0) @ axes[0]
        axes *= np.sign(axes @ axes[0])[:, None] * (-1 if area < -1e-9 * size**2 else 1)
    wraps = [_Wrap(w, -axis if w in turned else axis, thickness) for w, axis in zip(wheels, axes, strict=True)]
    spans = list(zip(wraps, wraps[1:] + wraps[:1], strict=True))
    for before, after in spans:
        _draw_span(before, after)
    lengths = [np.linalg.norm(b.point(b.entry) - a.point(a.exit)) + b.angle * b.radius for a, b in spans]
    stretch = 1 + (0.0 if strain is None else real(strain, "strain", "zero or positive"))
    if length is not None:
        stretch = float(sum(lengths)) / real(length, "length", "positive")
    flat = parallel and np.abs((centers - centers[0]) @ axes[0]).max() < 1e-9 * size
    curve = _in_a_plane(spans, stretch) if flat else _in_space(spans, float(sum(lengths)) / stretch)
    curve.taut = True
    return curve


def _draw_span(before: _Wrap, after: _Wrap) -> None:
    end = after.center + after.radius * (after.center - before.center) / (np.ptp([after.center, before.center]) or 1)
    for _ in range(200):
        before.exit = before.tangent_from(end, -1)
        after.entry = after.tangent_from(before.point(before.exit)[0], 1)
        last, end = end, after.point(after.entry)[0]
        if np.abs(end - last).max() <= 1e-13 * after.radius:
            return


def _in_a_plane(spans: Sequence[tuple[_Wrap, _Wrap]], stretch: float) -> Curve:
    pieces, d1 = [], spans[0][0].axis
    for before, after in spans:
        start, end = before.point(before.exit)[0], after.point(after.entry)[0]
        span = float(np.linalg.norm(end - start))
        tangent, turning = (end - start) / span, after.axis * stretch / after.radius
        pieces.append(helical(start, tangent, np.zeros(3), span / stretch, d1, stretch))
        pieces.append(helical(end, tangent, turning, after.angle * after.radius / stretch, d1, stretch))
    return join(*pieces, closed=True)


def _in_space(spans: Sequence[tuple[_Wrap, _Wrap]], length: float) -> Curve:
    """A span may leave a pulley askew, so the points are smoothed a little."""
    step, points, axes = min(after.radius for _, after in spans) / 8, [], []
    for before, after in spans:
        start, end = before.point(before.exit)[0], after.point(after.entry)[0]
        straight = np.linspace(start, end, int(np.linalg.norm(end - start) / step) + 2)[:-1]
        angles = np.linspace(0, after.angle, int(after.angle * after.radius / step) + 2)[:-1]
        points += [straight, after.point(after.entry + angles)]
        axes += [before.axis[None], np.zeros((len(straight) - 1, 3)), np.tile(after.axis, (len(angles), 1))]
    rows, along = np.vstack(points), np.vstack(axes)
    smooth = (np.roll(rows, 1, axis=0) + 2 * rows + np.roll(rows, -1, axis=0)) / 4
    curve = spline(smooth, closed=True, length=length, d1=spans[0][0].axis)
    chords = np.linalg.norm(np.roll(smooth, -1, axis=0) - smooth, axis=1)
    held = np.append(along.any(axis=1), True)
    s = (np.append(0, np.cumsum(chords)) / chords.sum() * length)[held]
    x, y, _ = unrotate(curve.quaternion(s), np.vstack([along, along[:1]])[held].T)
    return _Twisted(curve, s, np.unwrap(np.arctan2(y, x), period=np.pi))


class _Twisted(Curve):
    """A loop whose frames are turned about its tangent, by given angles at some arclengths."""

    closed, directed, analytic = True, True, False

    def __init__(self, curve: Curve, s: Array, angles: Array) -> None:
        from scipy.interpolate import PchipInterpolator  # slow to import

        self._curve, self._angle = curve, PchipInterpolator(s, angles)
        self.length, self.stretch, self.position = curve.length, curve.stretch, curve.position  # type: ignore[method-assign]

    def quaternion(self, s: Array) -> Array:
        return product(self._curve.quaternion(s), about_d3(self._angle(s)))

    def curvature(self, s: Array) -> Array:
        curvature = unrotate(about_d3(self._angle(s)), self._curve.curvature(s))
        curvature[2] += self._angle(s, nu=1)
        return curvature
