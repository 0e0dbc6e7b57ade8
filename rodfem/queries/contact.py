"""What an obstacle and a rod do to each other."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, rotate
from rodfem.errors import InputError
from rodfem.fixed import Fixed
from rodfem.model.obstacles import Obstacle
from rodfem.parts.contact.surfaces import Touches
from rodfem.parts.solution import Solution
from rodfem.queries.places import arclengths

# A smoothed friction passes on as much force as a sharp one that starts to slip at this part of its creep.
SLIPPING = 0.6627
MOST_TANGENTS = 5000  # in a zone, for its wrap angle; far more than its turns need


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
        self._solution, self._length = solution, solution.flow.length
        self._vertices = solution.mesh.vertices * solution.flow.growth
        self.obstacle, self.omega, self.displacement = obstacle, touches.omega, touches.shift
        self.axis, self.radius = obstacle.unit_axis, obstacle.radius().item()
        self.center = obstacle.center() + touches.shift * obstacle.track

        axis, fields, comm = obstacle.unit_axis, touches.fields, solution.problem.comm
        forces = fields.pressure * fields.normal + fields.friction
        densities = [*forces, dot(axis, cross(fields.arm, forces)), dot(fields.friction, fields.slip)]
        *force, self.torque, self.power_loss = -comm.allreduce(np.sum(densities, axis=1) @ touches.weights)
        self.force = np.array(force)
        self.penetration = max(comm.allgather(0.0 - fields.gap[fields.pressure > 0].min(initial=0)))

        pressure = fields.pressure.sum(axis=0)
        nearest = np.take_along_axis(np.vstack([fields.gap[None], fields.slip]), fields.gap.argmin(0)[None, None], 1)
        rows = np.vstack([touches.s, touches.weights, pressure, nearest[:, 0], fields.friction.sum(axis=1)])
        rows = np.hstack(comm.allgather(rows))
        (self._s, self._weights, self._pressure, self._gap), self._slip, self._friction = np.split(rows, [4, 7])
        self._period = self._length if solution.problem.rod.closed else None
        self.zones = self._find_zones()
        self.wrap_angle = self._wrap_angle()
        level = np.linalg.norm(self._slip, axis=0) - SLIPPING * touches.creep if touches.friction else 1 + 0 * self._s
        self.stick_zones, self.slip_zones = (self._within_zones(sign * level) for sign in (-1, 1))

    def pressure(self, s: Any) -> Array:
        """The normal force per unstretched length; in a groove, the sum for both flanks."""
        return self._at(s, self._pressure)

    def friction(self, s: Any) -> Array:
        """The friction force on the rod, per unstretched length."""
        return np.stack([self._at(s, component) for component in self._friction], axis=-1)

    def slip(self, s: Any) -> Array:
        """The velocity of the rod's surface along the obstacle's."""
        return np.stack([self._at(s, component) for component in self._slip], axis=-1)

    def gap(self, s: Any) -> Array:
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
            sines, cosines = np.cross(tangents[:-1], tangents[1:]) @ self.axis, dot(tangents[:-1].T, tangents[1:].T)
            total += abs(np.arctan2(sines, cosines).sum())
        return total

    def _at(self, s: Any, values: Array) -> Array:
        return np.interp(arclengths(self._solution, s), self._s, values, period=self._period)

    def _find_zones(self) -> list[Zone]:
        length, per_cell = self._length, len(self._s) // (len(self._vertices) - 1)
        touching = (self._pressure > 0).reshape(-1, per_cell).any(axis=1)
        if not touching.any() or (self._pressure > 0).all():
            return [Zone(0.0, length)] * int(touching.any())
        first = int(touching.argmin()) if self._period else 0  # so that no zone crosses the ends of the arrays
        vertices = np.append(self._vertices[first:-1], self._vertices[: first + 1] + length)
        points = np.roll([self._s, self._weights, self._pressure], -first * per_cell, axis=1)
        points[0, points.shape[1] - first * per_cell :] += length
        bounds = np.flatnonzero(np.diff(np.roll(touching, -first), prepend=False, append=False)).reshape(-1, 2)
        zones = []
        for low, high in _merged(bounds, vertices):
            s, weights, pressure = points[:, low * per_cell : high * per_cell]
            start = vertices[low] + _edge(s - vertices[low], weights, pressure)
            end = vertices[high] - _edge(vertices[high] - s[::-1], weights[::-1], pressure[::-1])
            if not self._period:
                start = 0.0 if low == 0 and pressure[0] else start
                end = length if high == len(touching) and pressure[-1] else end
            lap = length * (min(start, end) >= length and bool(self._period))
            zones.append(Zone(float(min(start, (start + end) / 2) - lap), float(max(end, (start + end) / 2) - lap)))
        return sorted(zones)

    def _within_zones(self, level: Array) -> list[Zone]:
        """The parts of the zones in which a level is positive."""
        found, around = [], np.append(self._s, self._s + self._length)
        for zone in self.zones:
            s = np.concatenate([[zone.start], around[(around > zone.start) & (around < zone.end)], [zone.end]])
            # The rod just outside a zone is not gripped, so the ends take the level from inside.
            values = np.interp(s.clip(*np.sort(s[[1, -2]])), self._s, level, period=self._period)
            i = np.flatnonzero((values[:-1] > 0) != (values[1:] > 0))
            crossings = s[i] + (s[i + 1] - s[i]) * values[i] / (values[i] - values[i + 1])
            edges = [zone.start] * int(values[0] > 0) + crossings.tolist() + [zone.end] * int(values[-1] > 0)
            found += [Zone(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
        return found

    def __repr__(self) -> str:
        return f"<Contact with {self.obstacle} in {len(self.zones)} zone(s)>"


def _merged(bounds: Array, vertices: Array) -> list[list[int]]:
    """Just behind the point force at an edge, a stiff rod may lift by less than it sinks. That is no new zone."""
    runs = [bounds[0].tolist()]
    for low, high in bounds[1:].tolist():
        longer = max(np.ptp(vertices[runs[-1]]), vertices[high] - vertices[low])
        if vertices[low] - vertices[runs[-1][1]] < 0.1 * longer:
            runs[-1][1] = high
        else:
            runs.append([low, high])
    return runs


def _edge(x: Array, weights: Array, pressure: Array) -> float:
    """Where a rigid surface would start, from the points of whole cells that start at zero.

    A point force there, and an even pressure after it, have the same resultant and moment as the soft surface's
    pressure. The first point that touches is far less accurate.
    """
    first, loads = np.argmax(pressure > 0), pressure * weights
    depth = x - x[first] + weights[first] / 2
    peaks = np.maximum.accumulate(pressure)[np.minimum(np.searchsorted(depth, 2 * depth) + 2, len(x) - 1)]
    risen = int(np.argmax(pressure >= np.maximum(0.8 * peaks, 0.3 * loads.sum() / weights.sum())))
    if np.count_nonzero(pressure) < 4 or depth[risen] > 0.3 * depth[pressure > 0][-1]:  # no more than a point force
        return float(x @ loads / loads.sum())
    reach = min(max(16 * depth[risen], depth[min(risen + 8, len(x) - 1)]), 0.45 * depth[-1])
    # Smooth windows, which do not see the pressure alternate from point to point.
    fading = np.cos(np.pi / 2 * np.clip(2 * depth / reach - 1.4, 0, 1)) ** 2
    beyond = np.sin(np.pi * np.clip(depth / reach - 0.7, 0, 1)) ** 4
    even = max(loads @ beyond / (weights @ beyond + 1e-300), 1e-6 * pressure[risen])
    excess = (loads - even * weights) * fading
    # With the edge at e: force − even × e = total, and force × e − even × e² / 2 = moment.
    total, moment = excess.sum(), excess @ x
    return float((np.sqrt(max(0.0, total**2 + 2 * even * moment)) - total) / even)
