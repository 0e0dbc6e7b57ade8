"""Framed curves by unstretched arclength: the shapes in which rods are drawn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from rodfem.algebra import (
    E3,
    Array,
    about_d3,
    conjugate,
    cross,
    dot,
    exponential,
    from_directors,
    perpendicular,
    product,
    pure,
    rate,
    rotate,
)
from rodfem.errors import InputError
from rodfem.model.points import SAME_PLACE
from rodfem.values.breaks import find_breaks, scan_points
from rodfem.values.checks import direction, real
from rodfem.values.expressions import along, evaluate
from rodfem.values.given import Coordinates, VectorLike
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings, reading

TABLE_STEPS = 512  # the least number of steps in a tabulated curve
STEPS_PER_RADIAN = 40
MOST_TABLE_STEPS = 2_000_000
FEWEST_STEPS = 8  # in a piece; its quintic needs six points
# In radians, for a fourth difference of the scan. The table's steps, which are 20 times as long, would miss 1e-8.
NARROW_BEND_ROUGHNESS = 1e-12
STEPS_IN_NARROW_BEND = 8  # for each step of the scan
BESIDE_NARROW_BEND = 41  # steps of the scan that join one rough place to the next
ALONG_TANGENT = 1e-6  # radians; a d1 that is nearer to the tangent gives no direction across it


class Curve:
    """A centreline with a frame at each arclength. Arrays have their components on the first axis."""

    length: float
    closed = False
    directed = False  # the user chose d1
    straight = False
    stretch = 1.0  # the length of the drawing over the unstretched one
    taut = False  # it is drawn tight round pulleys
    analytic = True  # smooth between its joints, so that it does not limit the order of convergence
    joints: tuple[float, ...] = ()  # where pieces meet; each is a vertex of the mesh
    kinks: tuple[float, ...] = ()  # the joints at which the tangent jumps
    # Draws it through its points just as they were given, as checkpoints of release 0.2 and before have it.
    literal: Callable[[], Curve] | None = None

    def position(self, s: Array) -> Array:
        raise NotImplementedError

    def quaternion(self, s: Array) -> Array:
        """The frames, continuous in `s` except at kinks."""
        raise NotImplementedError

    def curvature(self, s: Array) -> Array:
        """The Darboux vector per unstretched length, in director components."""
        raise NotImplementedError

    @staticmethod
    def from_curvature(u: VectorLike, length: float, d1: Coordinates | None = None) -> Curve:
        """The curve with Darboux components `u`, from the origin with `(d1, d2, d3) = (x, y, z)`.

        `u` is three numbers, or is given as a whole or by components with `rf.along`.
        """
        length = real(length, "the length of a curve", "positive")
        # A curve does not depend on time, so a bare function can only be one of arclength.
        darboux = Quantity(along(u) if callable(u) else u, "the curvature u", 3)
        start = first_frame(np.array(E3), d1)
        curve: Curve
        if darboux.fixed is not None:
            curve = Helical(np.zeros(3), start, darboux.fixed, length)
        else:
            curve = _integrate_curvature(darboux, length, start)
        curve.directed = True
        return curve


class Helical(Curve):
    """A curve of constant Darboux vector: a line, an arc or a helix."""

    def __init__(self, start: Array, frame: Array, darboux: Array, length: float, stretch: float = 1) -> None:
        self.start = start
        self.frame = frame
        self.darboux = darboux
        self.length = length
        self.straight = not darboux[:2].any()
        self.stretch = stretch

        self._turning = float(np.linalg.norm(darboux))
        axis = darboux / (self._turning or 1)
        self._half_turn = product(frame, pure(axis))
        sideways = cross(axis, E3)
        self._modes = stretch * rotate(frame, np.column_stack([E3, sideways, cross(axis, sideways)]))

    def position(self, s: Array) -> Array:
        turns = self._turning * s / np.pi
        amounts = s * np.array([np.ones_like(s), np.sin(turns * np.pi / 2) * np.sinc(turns / 2), 1 - np.sinc(turns)])
        return (amounts.T @ self._modes.T + self.start).T

    def quaternion(self, s: Array) -> Array:
        half_angle = self._turning / 2 * s
        unturned = np.multiply.outer(self.frame, np.cos(half_angle))
        turned = np.multiply.outer(self._half_turn, np.sin(half_angle))
        return unturned + turned

    def curvature(self, s: Array) -> Array:
        return np.multiply.outer(self.darboux, np.ones_like(s))


class Tabulated(Curve):
    """A curve given by frames on a fine grid. Its centreline is the integral of `d3`, times `stretch`."""

    analytic = False

    def __init__(self, s: Array, start: Array, frames: Array, stretch: float = 1) -> None:
        from scipy.interpolate import make_interp_spline  # slow to import, and most problems do without

        self.length = float(s[-1])
        self._start = start
        self.stretch = stretch
        self._frames = make_interp_spline(s, frames, k=5, axis=1)
        self._offset = make_interp_spline(s, stretch * rotate(frames, E3), k=5, axis=1).antiderivative()

    def position(self, s: Array) -> Array:
        return (self._offset(s).T + self._start).T

    def quaternion(self, s: Array) -> Array:
        return self._frames(s)

    def curvature(self, s: Array) -> Array:
        return rate(self._frames(s), self._frames(s, nu=1))


class Joined(Curve):
    """Curves end to end, each with its frames turned about the tangent by one of `spins`."""

    def __init__(self, pieces: Sequence[Curve], spins: Sequence[Array]) -> None:
        self._pieces = pieces
        self._spins = np.transpose(spins)
        self._starts = np.cumsum([0.0] + [piece.length for piece in pieces])
        self.length = float(self._starts[-1])
        inner = [start + s for start, piece in zip(self._starts, pieces, strict=False) for s in piece.joints]
        self.joints = tuple(sorted([*self._starts[1:-1].tolist(), *inner]))
        self.analytic = all(piece.analytic for piece in pieces)
        self.stretch = 1 + sum((piece.stretch - 1) * piece.length for piece in pieces) / self.length

    def _by_piece(self, s: Array, size: int, query: str) -> tuple[Array, Array]:
        """What the pieces answer, and the spin at each arclength."""
        owner = np.searchsorted(self._starts[1:-1], s, side="right")
        result = np.empty((size, *s.shape))
        for i in np.flatnonzero(np.bincount(owner.ravel())).tolist():
            mine = owner == i
            result[:, mine] = getattr(self._pieces[i], query)(s[mine] - self._starts[i])
        return result, self._spins[:, owner]

    def position(self, s: Array) -> Array:
        return self._by_piece(s, 3, "position")[0]

    def quaternion(self, s: Array) -> Array:
        return product(*self._by_piece(s, 4, "quaternion"))

    def curvature(self, s: Array) -> Array:
        curvature, spins = self._by_piece(s, 3, "curvature")
        return rotate(conjugate(spins), curvature)


def first_frame(tangent: Array, d1: Coordinates | None, default: Array | None = None) -> Array:
    """The quaternion at the start of a curve. Only the part of `d1` across the tangent counts."""
    if d1 is None:
        return from_directors(perpendicular(tangent) if default is None else default, tangent)
    director = direction(d1, "d1")
    director = director - (director @ tangent) * tangent
    if np.linalg.norm(director) < ALONG_TANGENT:
        raise InputError(f"d1 = {d1!r} lies along the curve at its start; it must point across it")
    return from_directors(director / np.linalg.norm(director), tangent)


def integrate_frames(start: Array, angular_rate: Callable[[Array], Array], grid: Array) -> Array:
    """Solve `q' = q ⊗ angular_rate / 2` on a grid, by the Magnus method of order 4."""
    step = np.diff(grid)
    first, second = (angular_rate(grid[:-1] + (0.5 + sign / 12**0.5) * step) * step for sign in (-1, 1))
    frames = np.column_stack([start, exponential((first + second) / 2 + cross(first, second) / 48**0.5)])
    reach = 1
    while reach < len(grid):  # a running product in logarithmically many passes
        frames[:, reach:] = product(frames[:, :-reach], frames[:, reach:])
        reach *= 2
    return frames / np.sqrt(dot(frames, frames))


def _integrate_curvature(darboux: Quantity, length: float, start: Array) -> Curve:
    """In pieces, so that each jump, kink and narrow bend of the curvature has a joint."""
    s = scan_points(length)
    readings = Readings()
    readings.shapes = {}
    with reading(readings):
        scanned = np.broadcast_to(darboux(s), (3, len(s)))
    if readings:
        raise InputError("a curve is drawn once, so it takes no Parameter; Rod(natural=...) does")

    given = [evaluate(place) for shape in readings.shapes for place in shape.breaks]
    breaks = np.sort([*given, *find_breaks(darboux, length, scanned, relative=False)])
    narrow = _narrow_bends(s, scanned, breaks)
    edges = np.sort([0, *breaks, *s[1:][np.diff(narrow)], length]).clip(0, length)
    edges = np.append(edges[:-1][np.diff(edges) > SAME_PLACE * length], length)

    pieces = []
    point = np.zeros(3)
    for first, last in pairwise(edges.tolist()):
        inside = (s > first) & (s < last)
        turning = np.linalg.norm(scanned[:, inside], axis=0).max(initial=0)
        fewest = STEPS_IN_NARROW_BEND * len(s) if narrow[inside].sum() > 1 else TABLE_STEPS
        steps = (last - first) * max(fewest / length, STEPS_PER_RADIAN * turning)
        if steps > MOST_TABLE_STEPS:
            raise InputError(f"the curve turns too often: the limit is {MOST_TABLE_STEPS // STEPS_PER_RADIAN} radians")

        grid = np.linspace(first, last, max(FEWEST_STEPS, round(steps)) + 1)
        frames = integrate_frames(start, darboux, grid)
        pieces.append(Tabulated(grid - first, point, frames))
        start = frames[:, -1]
        point = pieces[-1].position(np.array(last - first))
    return pieces[0] if len(pieces) == 1 else Joined(pieces, [about_d3(0.0)] * len(pieces))


def _narrow_bends(s: Array, scanned: Array, breaks: Array) -> Array:
    """For each point of a scan, whether the curvature near it is smooth but too lively for the usual table."""
    roughness = np.abs(np.diff(scanned, 4)).max(axis=0) * (s[1] - s[0])
    smooth = np.searchsorted(breaks, s[:-4]) == np.searchsorted(breaks, s[4:])
    lively = np.pad(smooth & (roughness > NARROW_BEND_ROUGHNESS), 2)
    return np.convolve(lively, np.ones(BESIDE_NARROW_BEND), "same") > 0
