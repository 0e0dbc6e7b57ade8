"""The terms of a system's obstacles, their data, and what they amount to at a state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.algebra import E3, Array, dot, product, rate, rotate
from rodfem.errors import on_every_rank
from rodfem.fem.profile import lagrange
from rodfem.fem.terms import Term
from rodfem.forms.contact import VECTORS, Motion, Touch, contact, contact_rule, machine, touch
from rodfem.forms.fields import gauss_rule, lobatto_rule
from rodfem.model.machine import from_axis
from rodfem.model.obstacles import Obstacle
from rodfem.parts.contact.penalty import Penalty
from rodfem.values.expressions import evaluate

if TYPE_CHECKING:
    from rodfem.parts.line import Effects


@dataclass
class Touches:
    """An obstacle against this rank's cells. The fields are indexed (component, surface and probe, point).

    Attributes:
        s, weights: The points of the rule, by present arclength.
        omega, shift: The obstacle's angular speed and displacement.
        creep: The slip at which friction is 70% of its limit.
    """

    s: Array
    weights: Array
    fields: Touch
    omega: float
    shift: float
    creep: float
    friction: float


class Contacts:
    """Attributes:
    resting: The values at which the scalars are held while friction is not engaged.
    sticking: Whether friction is a spring, as it is for small motions of a rod that nothing moves.
    """

    def __init__(self, system: Effects) -> None:
        self._system, self._machine = system, system.problem.machine
        self.terms: list[Term] = []
        self.resting, self.sticking = np.zeros(self._machine.scalars), False
        self._readers: list[Any] = []
        self.penalty: Any = None
        self._probes = self._read_probes()

    def engage(self, penalty: Penalty) -> None:
        """Give the obstacles their terms, or a new penalty of the same heading. Collective."""
        self.penalty = penalty
        with on_every_rank(self._system.problem.comm):
            if not self.terms:
                self._bind()
            self.update()

    @contextmanager
    def stuck(self) -> Iterator[None]:
        """Meanwhile a slip counts as a displacement, and the spin of a pulley as the way of its rim."""
        self.sticking = True
        self.update()
        yield
        self.sticking = False
        self.update()

    @property
    def surfaces(self) -> list[Term]:
        return self.terms[: -1 if self._machine.scalars else None]

    def update(self) -> None:
        for term, read in zip(self.terms, self._readers, strict=True):
            term.update(read())

    def _bind(self) -> None:
        space, curve = self._system.space, self._system.problem.rod.curve
        drawn = {
            "drawn r": curve.position(space.gauss_points) - space.origin[:, None, None],
            "drawn tangent": rotate(curve.quaternion(space.gauss_points), E3),
        }
        effects: list[Any] = []
        for i, flank, probe in self._pairs():
            rough = self._machine.obstacles[i] in self._machine.rough
            effects.append(contact(self.penalty.heading, probe is not None, rough))
            self._readers.append(partial(self._read, i, flank, probe))
        if self._machine.scalars:
            effects.append(machine)
            self._readers.append(self._read_machine)
        for effect, read in zip(effects, self._readers, strict=True):
            self.terms.append(self._system.bind_to_cells(effect, read, **drawn))

    def _pairs(self) -> Iterator[tuple[int, Array, int | None]]:
        for i, obstacle in enumerate(self._machine.obstacles):
            for flank in obstacle.flanks:
                yield from ((i, flank, probe) for probe in range(len(self._probes)) or [None])

    def _read_probes(self) -> Array:
        rod, flow = self._system.problem.rod, self._system.flow
        if not (outline := rod.section.outline):
            return np.zeros(0)
        material = rod.material_at(self._system.space.gauss_points, flow.growth, flow.travel)
        return outline.probes(*(evaluate(size, material) + 0 * material for size in outline.dimensions))

    @property
    def speed(self) -> float:
        """The largest of the rod and the surfaces."""
        return max(np.abs(self._system.flow.speeds).max(), self._machine.surface_speed())

    @property
    def tension(self) -> float:
        """That which presses the rod on its pulleys."""
        return float((self.penalty.pressure * [obstacle.radius().item() for obstacle in self._machine.obstacles]).max())

    @property
    def least_creep(self) -> float:
        return float(self.penalty.creep.min() * max(self.speed, self.penalty.least_speed))

    def _obstacle(self, i: int, flank: Array) -> dict[str, Any]:
        obstacle, penalty, scalars = self._machine.obstacles[i], self.penalty, np.arange(self._machine.scalars)
        radius, depth, pressure = obstacle.radius().item(), penalty.depth[i], penalty.pressure[i]
        mass = self._system.heaviest
        return {
            "center": obstacle.center() - self._system.space.origin,
            "axis": obstacle.unit_axis,
            "velocity": obstacle.velocity() + obstacle.center.rate(penalty.instant),
            "track": obstacle.track,
            "radius": radius,
            "across": flank[0],
            "along": flank[1],
            "narrowness": 2 / obstacle.width if obstacle.width else 0.0,
            "omega": obstacle.omega().item() if obstacle.omega else 0.0,
            "friction": penalty.engaged * obstacle.friction().item(),
            "depth": depth,
            "pressure": pressure,
            # About critical damping, so that a rod does not rattle on a surface that is soft only in the numerics.
            "lag": 0.0 if self.sticking else (mass * depth / pressure) ** 0.5,
            "creep": depth if self.sticking else penalty.creep[i] * max(self.speed, penalty.least_speed),
            "guide": (1 - penalty.engaged) / radius if flank[1] == 0 else 0.0,
            "spin": (scalars == self._machine.spins.get(obstacle)) / (radius or 1),  # type: ignore[call-overload]
            "shift": 1.0 * (scalars == self._machine.shifts.get(obstacle)),  # type: ignore[call-overload]
        }

    def _read(self, i: int, flank: Array, probe: int | None) -> dict[str, Any]:
        data = {f"obstacle {name}": value for name, value in self._obstacle(i, flank).items()}
        if probe is None:
            return data
        if self._system.problem.rod.section.varies:
            self._probes = self._read_probes()
        return data | {"probe": self._probes[probe]}

    def _read_machine(self) -> dict[str, Any]:
        penalty, length, parts = self.penalty, self._system.problem.rod.length, self._machine
        mass, damping, force = np.zeros((3, parts.scalars))
        stiffness, driven = np.ones(parts.scalars), parts.driven and not self.sticking
        tension = self.tension
        speed = max(self.speed, penalty.least_speed)
        brake = (1 - penalty.engaged) * tension / speed
        for pulley, i in parts.spins.items():
            assert pulley.torque is not None
            radius = pulley.radius().item()
            # Traces of inertia and drag give a speed to a pulley that slips, or that the rod has left.
            rim = (
                pulley.inertia().item() / radius**2
                + 1e-6 * (self._system.heaviest or 1e-3 * tension / speed**2) * length
            )
            (mass if self.sticking else damping)[i] = rim
            stiffness[i] = brake + 1e-12 * tension / (length if self.sticking else speed)
            force[i] = penalty.loaded * pulley.torque().item() / radius + brake * self.resting[i]
        for pulley, i in parts.shifts.items():
            slide = pulley.tensioner
            assert slide is not None
            values = (slide.mass, slide.damping, slide.stiffness, slide.force)
            mass[i], damping[i], stiffness[i], force[i] = (value().item() for value in values)
        stiffness[0] = not driven
        gauge = driven * np.array([tension / length, brake, self.resting[0]])
        found = {"mass": mass, "damping": damping, "stiffness": stiffness, "force": force, "gauge": gauge}
        return {f"machine {name}": values for name, values in found.items()}

    def evaluate(self, x: Array, *rates: Array, only: Obstacle | None = None) -> list[Touches]:
        """For each obstacle or for one, exactly what its terms see. Not collective."""
        space, flow, data = self._system.space, self._system.flow.driven_by(x), self._system.data
        points, weights = contact_rule(space.degree, self.penalty.heading)
        from_nodes, from_gauss = _interpolations(space.degree, self.penalty.heading)

        def at_points(values: Array, nodal: bool = False) -> Array:
            values = values if nodal else np.broadcast_to(values, (len(values), *space.gauss_points.shape))
            return (values @ (from_nodes if nodal else from_gauss)).reshape(len(values), -1)

        w, drawn = rates[0] if rates else 0 * x, space.mesh.points(points).ravel()
        rod = {name: at_points(data[name]) for name in ("C_N", "C_M", "u0", "Q0")}
        r, r_t = (at_points(space.get(z, "r"), True) for z in (x, w))
        q, q_t = (product(at_points(space.get(z, "P"), True), rod["Q0"]) for z in (x, w))
        state = r, q, at_points(space.get(x, "n")), at_points(space.get(x, "M")), r_t, rate(q, q_t)
        scalars, scalars_t = (z[space.index["scalars"]] for z in (x, w))
        lengths, found = flow.growth * np.outer(np.diff(space.mesh.local), weights).ravel(), []
        for i, obstacle in enumerate(self._machine.obstacles):
            if only not in (None, obstacle):
                continue
            parts = []
            for _, flank, probe in (pair for pair in self._pairs() if pair[0] == i):
                values = self._obstacle(i, flank)
                values |= {name: values[name][:, None] for name in VECTORS}
                own = values["spin"] @ scalars, values["shift"] @ scalars, values["shift"] @ scalars_t
                ball = None if probe is None else at_points(self._probes[probe])
                parts.append(touch(Motion(*state, flow.speed_at(drawn), *own), rod, values, ball))
            fields = Touch(*(np.stack(field, axis=-2) for field in zip(*parts, strict=True)))
            numbers = values["omega"] + own[0], own[1], values["creep"], obstacle.friction().item()
            found.append(Touches(flow.growth * drawn, lengths, fields, *numbers))
        return found

    def clear_part(self, x: Array, step: Array) -> float:
        """The part of `x -= step` that takes no node deep into a pulley, let alone through it. Collective."""
        space, part = self._system.space, 1.0
        reach = self._system.distribution.max(
            np.abs(np.append(step[space.index["r"]], step[space.index["shifts"]])).max(initial=0)
        )
        if reach < 0.05 * min(pulley.radius().item() for pulley in self._machine.pulleys):
            return 1.0
        before, change = (space.get(z, "r").reshape(3, -1) for z in (x, -step))
        for pulley in self._machine.pulleys:
            track = pulley.track[:, None]
            shifts = [z[space.index["scalars"]][self._machine.shifts.get(pulley, slice(0))].sum() for z in (x, -step)]
            start = before + space.origin[:, None] - shifts[0] * track
            arm = from_axis(pulley, start)
            move = from_axis(pulley, start + change - shifts[1] * track) - arm
            # The first root of |arm + t move|² = limit.
            limit = 0.5 * np.minimum(dot(arm, arm), pulley.radius().item() ** 2)
            a, b, c = dot(move, move), dot(arm, move), dot(arm, arm) - limit
            hits = (b < 0) & (b * b > a * c) & _within(pulley, start)
            part = min(part, (c[hits] / (np.sqrt((b * b - a * c)[hits]) - b[hits])).min(initial=1))
        return float(-self._system.distribution.max(-part))


@cache
def _interpolations(degree: int, heading: int) -> list[Array]:
    """To the points of contact, from the nodes and from the Gauss points."""
    return [lagrange(rule(degree)[0], contact_rule(degree, heading)[0]).T for rule in (lobatto_rule, gauss_rule)]


def _within(pulley: Obstacle, points: Array) -> Any:
    return pulley.width is None or np.abs((points.T - pulley.center()) @ pulley.unit_axis) < pulley.width
