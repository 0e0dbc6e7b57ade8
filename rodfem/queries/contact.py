"""What an obstacle and a rod do to each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, rotate
from rodfem.errors import InputError
from rodfem.fixed import Fixed
from rodfem.model.obstacles import Obstacle
from rodfem.parts.contact.surfaces import Touches
from rodfem.parts.solution import Solution
from rodfem.queries.places import Places, arclengths

# A smoothed friction passes on as much force as a sharp one that starts to slip at this part of its creep.
SLIPPING = 0.6627
TINY = 1e-300  # keeps a divisor from being zero
MOST_TANGENTS = 5000  # in a zone, for its wrap angle; far more than its turns need
SHORTEST_LIFT = 0.1  # of the longer of two zones; a shorter gap between them does not part them

# Finding the edge of a zone. The rise is the stretch over which the pressure first climbs to its peak.
RISEN_OF_PEAK = 0.8  # the rise ends at this part of the largest pressure within about twice its distance,
RISEN_OF_MEAN = 0.3  # provided that is at least this part of the mean pressure
FEWEST_TOUCHING = 4  # points; a zone with fewer counts as a point force
LONGEST_RISE = 0.3  # of the zone; one with a longer rise counts as a point force too
WINDOW_RISES = 16  # the window in which the edge is fitted is so many rises long,
WINDOW_POINTS = 8  # or reaches so many points past the rise,
LONGEST_WINDOW = 0.45  # but covers at most this part of the zone
FADING_START = 0.7  # of the window; past it the point force fades out, and the even pressure is measured
LEAST_EVEN_PRESSURE = 1e-6  # of that at the end of the rise, since it is divided by


class Zone(NamedTuple):
    """A stretch of rod. One that crosses the seam of a loop ends beyond the length."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start


class Contact(Fixed):
    """Creating it and its queries are collective, and give every rank the whole answer.

    Attributes:
        force, torque: What the rod exerts on the obstacle: the hub load, and the moment about the axis.
        omega, displacement: The obstacle's angular speed, and its way along its tensioner.
        power_loss: The rate at which friction makes heat.
        penetration: The largest that the penalty has left.
        wrap_angle: The angle about the axis through which the rod turns while it touches.
        zones, stick_zones, slip_zones: Where the rod touches, and where it then sticks and slips.
    """

    def __init__(self, solution: Solution, obstacle: Obstacle, touches: Touches) -> None:
        self._solution = solution
        self._length = solution.flow.length
        self._period = self._length if solution.problem.rod.closed else None
        self._vertices = solution.mesh.vertices * solution.flow.growth

        self.obstacle = obstacle
        self.omega = touches.omega
        self.displacement = touches.shift
        self.axis = obstacle.unit_axis
        self.radius = obstacle.radius().item()
        self.center = obstacle.center() + touches.shift * obstacle.track

        self._sum_loads(touches)
        self._gather_fields(touches)
        self.zones = self._find_zones()
        self.wrap_angle = self._wrap_angle()

        if touches.friction:
            slipping = np.linalg.norm(self._slip, axis=0) - SLIPPING * touches.creep
        else:
            slipping = np.ones_like(self._s)
        self.stick_zones = self._within_zones(-slipping)
        self.slip_zones = self._within_zones(slipping)

    def _sum_loads(self, touches: Touches) -> None:
        fields = touches.fields
        comm = self._solution.problem.comm
        forces = fields.pressure * fields.normal + fields.friction
        torques = dot(self.axis, cross(fields.arm, forces))
        powers = dot(fields.friction, fields.slip)
        on_the_rod = comm.allreduce(np.sum([*forces, torques, powers], axis=1) @ touches.weights)
        *force, self.torque, self.power_loss = -on_the_rod
        self.force = np.array(force)

        least_gap = fields.gap[fields.pressure > 0].min(initial=0)
        self.penetration = max(comm.allgather(0.0 - least_gap))  # a bare minus would give -0.0

    def _gather_fields(self, touches: Touches) -> None:
        """Along the whole rod. Forces are summed over the flanks and probes; gap and slip are those of the nearest."""
        fields = touches.fields
        nearest = fields.gap.argmin(axis=0)[None, None]
        gap_and_slip = np.take_along_axis(np.vstack([fields.gap[None], fields.slip]), nearest, axis=1)[:, 0]
        pressure = fields.pressure.sum(axis=0)
        friction = fields.friction.sum(axis=1)

        rows = np.vstack([touches.s, touches.weights, pressure, gap_and_slip, friction])
        rows = np.hstack(self._solution.problem.comm.allgather(rows))
        self._s, self._weights, self._pressure, self._gap = rows[:4]
        self._slip = rows[4:7]
        self._friction = rows[7:]

    def pressure(self, s: Places) -> Array:
        """The normal force per unstretched length; in a groove, the sum for both flanks."""
        return self._at(s, self._pressure)

    def friction(self, s: Places) -> Array:
        """The friction force on the rod, per unstretched length."""
        return np.stack([self._at(s, component) for component in self._friction], axis=-1)

    def slip(self, s: Places) -> Array:
        """The velocity of the rod's surface along the obstacle's."""
        return np.stack([self._at(s, component) for component in self._slip], axis=-1)

    def gap(self, s: Places) -> Array:
        """The distance between the surfaces."""
        return self._at(s, self._gap)

    @property
    def touchdown(self) -> float:
        """The arclength at which the rod first comes to touch; if it starts in touch, that at which it leaves."""
        edges = [s for zone in self.zones for s in zone if self._period or 0 < s < self._length]
        if not edges:
            raise InputError(
                f"there is no touchdown: the rod touches {self.obstacle} {'all along' if self.zones else 'nowhere'}"
            )
        return edges[0]

    def _wrap_angle(self) -> float:
        total = 0.0
        for zone in self.zones:
            s = arclengths(self._solution, np.linspace(*zone, min(len(self._s), MOST_TANGENTS) + 2))
            tangents = rotate(self._solution.profile.at(s, ["q"])[0], E3).T
            tangents -= np.outer(tangents @ self.axis, self.axis)
            sines = np.cross(tangents[:-1], tangents[1:]) @ self.axis
            cosines = dot(tangents[:-1].T, tangents[1:].T)
            total += abs(np.arctan2(sines, cosines).sum())
        return total

    def _at(self, s: Places, values: Array) -> Array:
        return np.interp(arclengths(self._solution, s), self._s, values, period=self._period)

    def _find_zones(self) -> list[Zone]:
        length = self._length
        per_cell = len(self._s) // (len(self._vertices) - 1)
        touching = (self._pressure > 0).reshape(-1, per_cell).any(axis=1)
        if not touching.any():
            return []
        if (self._pressure > 0).all():
            return [Zone(0.0, length)]

        # A loop is cut open at a free cell, so that no zone crosses the ends of the arrays.
        first = int(touching.argmin()) if self._period else 0
        vertices = np.append(self._vertices[first:-1], self._vertices[: first + 1] + length)
        points = np.roll([self._s, self._weights, self._pressure], -first * per_cell, axis=1)
        points[0, points.shape[1] - first * per_cell :] += length
        changes = np.diff(np.roll(touching, -first), prepend=False, append=False)
        bounds = np.flatnonzero(changes).reshape(-1, 2)

        zones = []
        for low, high in _merged(bounds, vertices):
            s, weights, pressure = points[:, low * per_cell : high * per_cell]
            bends = not self._solution.problem.rod.section.is_string
            start = vertices[low] + _edge(s - vertices[low], weights, pressure, bends)
            end = vertices[high] - _edge(vertices[high] - s[::-1], weights[::-1], pressure[::-1], bends)
            if not self._period:  # a zone that reaches an end of the rod has no edge there
                if low == 0 and pressure[0]:
                    start = 0.0
                if high == len(touching) and pressure[-1]:
                    end = length

            is_past_the_seam = self._period and min(start, end) >= length
            lap = length if is_past_the_seam else 0.0
            middle = (start + end) / 2  # the edges of a point force may have passed each other
            zones.append(Zone(float(min(start, middle) - lap), float(max(end, middle) - lap)))
        return sorted(zones)

    def _within_zones(self, level: Array) -> list[Zone]:
        """The parts of the zones in which a level is positive."""
        found = []
        around = np.append(self._s, self._s + self._length)
        for zone in self.zones:
            s = np.concatenate([[zone.start], around[(around > zone.start) & (around < zone.end)], [zone.end]])
            # The rod just outside a zone is not gripped, so the ends take the level from inside.
            values = np.interp(s.clip(*np.sort(s[[1, -2]])), self._s, level, period=self._period)
            i = np.flatnonzero((values[:-1] > 0) != (values[1:] > 0))
            crossings = s[i] + (s[i + 1] - s[i]) * values[i] / (values[i] - values[i + 1])

            edges = crossings.tolist()
            if values[0] > 0:
                edges.insert(0, zone.start)
            if values[-1] > 0:
                edges.append(zone.end)
            found += [Zone(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
        return found

    def __repr__(self) -> str:
        return f"<Contact with {self.obstacle} in {len(self.zones)} zone(s)>"


def _merged(bounds: Array, vertices: Array) -> list[list[int]]:
    """Just behind the point force at an edge, a stiff rod may lift by less than it sinks. That is no new zone."""
    runs = [bounds[0].tolist()]
    for low, high in bounds[1:].tolist():
        longer = max(np.ptp(vertices[runs[-1]]), vertices[high] - vertices[low])
        if vertices[low] - vertices[runs[-1][1]] < SHORTEST_LIFT * longer:
            runs[-1][1] = high
        else:
            runs.append([low, high])
    return runs


def _edge(x: Array, weights: Array, pressure: Array, bends: bool) -> float:
    """Where a rigid surface would start, from the points of whole cells that start at zero.

    A point force there, and an even pressure after it, have the same resultant and moment as the soft surface's
    pressure. The first point that touches is far less accurate. Only what `bends` has such a force.
    """
    first = np.argmax(pressure > 0)
    last = len(x) - 1
    loads = pressure * weights
    depth = x - x[first] + weights[first] / 2  # into the zone

    twice_as_deep = np.minimum(np.searchsorted(depth, 2 * depth) + 2, last)
    peaks = np.maximum.accumulate(pressure)[twice_as_deep]
    high_enough = np.maximum(RISEN_OF_PEAK * peaks, RISEN_OF_MEAN * loads.sum() / weights.sum())
    risen = int(np.argmax(pressure >= high_enough))
    if np.count_nonzero(pressure) < FEWEST_TOUCHING or depth[risen] > LONGEST_RISE * depth[pressure > 0][-1]:
        return float(x @ loads / loads.sum())  # no more than a point force

    # Smooth windows, which do not see the pressure alternate from point to point.
    reach = max(WINDOW_RISES * depth[risen], depth[min(risen + WINDOW_POINTS, last)])
    reach = min(reach, LONGEST_WINDOW * depth[-1])
    past_the_start = depth / reach - FADING_START
    fading = np.cos(np.pi / 2 * np.clip(2 * past_the_start, 0, 1)) ** 2
    beyond = np.sin(np.pi * np.clip(past_the_start, 0, 1)) ** 4
    even = max(loads @ beyond / (weights @ beyond + TINY), LEAST_EVEN_PRESSURE * pressure[risen])

    # With the edge at e: force − even × e = total, and force × e − even × e² / 2 = moment.
    excess = (loads - even * weights) * fading
    total = excess.sum()
    if not bends:
        return float(-total / even)
    moment = excess @ x
    return float((np.sqrt(max(0.0, total**2 + 2 * even * moment)) - total) / even)
