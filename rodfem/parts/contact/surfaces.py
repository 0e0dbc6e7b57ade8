"""The terms of a system's obstacles, their data, and what they amount to at a state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, rotate
from rodfem.core.component import Resolution
from rodfem.core.context import Context
from rodfem.core.scales import Scales
from rodfem.core.term import Term
from rodfem.core.unknowns import PLAIN_NUMBER, Kind, Role, Unit
from rodfem.fem.terms import built_in
from rodfem.forms.contact import VECTORS, Drive, Touch, contact, contact_rule, machine, touch
from rodfem.model.machine import from_axis
from rodfem.model.obstacles import Obstacle, Plane, Pulley
from rodfem.model.problem import Problem
from rodfem.parts.contact.penalty import PENALTY, Penalty
from rodfem.parts.line import Line
from rodfem.parts.part import Part
from rodfem.parts.sites import BoundTerm, Effect
from rodfem.values.expressions import evaluate

RIM_MASS_TRACE = 1e-6  # of the rod's mass; added to a free pulley, so that its spin is never undetermined
RIM_DRAG_TRACE = 1e-12  # of the tension, at the largest speed; likewise
STAND_IN_MASS = 1e-3  # of tension / speed²: the mass per length that sets the trace where the rod has none
SAFE_MOVE = 0.05  # of the smallest radius; a step that moves no node so far is not checked against the pulleys
NEAREST_APPROACH = 0.5  # the part of a node's squared distance from an axis, or of the squared radius, that must stay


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


class Surfaces(Part):
    """It has no terms until the context gives it a penalty."""

    name = "machine"
    smooth = False

    def __init__(self, line: Line, items: Sequence[Obstacle]) -> None:
        super().__init__(line, items)
        self.machine = line.problem.machine
        self.variational = not self.machine.pulleys
        self._sticking = False  # whether friction is a spring, as it is for small motions of a rod that nothing moves
        self._probes = self._read_probes()

    @staticmethod
    def takes(item: object) -> bool:
        return isinstance(item, Obstacle)

    @staticmethod
    def scalars(problem: Problem) -> Sequence[Kind]:
        machine = problem.machine
        kinds = [PLAIN_NUMBER] * machine.scalars
        if machine.driven:
            kinds[0] = Kind(Role.SPEED, Unit.SPEED, equation=Unit.FORCE, measure=1)
        for i in machine.spins.values():
            kinds[i] = Kind(Role.TIED_SPEED, Unit.SPEED, equation=Unit.FORCE, measure=1)
        for i in machine.shifts.values():
            kinds[i] = Kind(Role.POSITION, Unit.LENGTH, measure=1)
        return kinds

    @property
    def penalty(self) -> Penalty:
        return self.sites.context.settings[PENALTY]

    @property
    def is_engaged(self) -> bool:
        return PENALTY in self.sites.context.settings

    def own(self, x: Array) -> Array:
        """Its scalars in a vector, as a view."""
        return x[len(x) - self.machine.scalars :]

    def apply(self, before: Context, now: Context) -> None:
        old, new = before.settings.get(PENALTY), now.settings.get(PENALTY)
        if new is old:
            return
        if old is None or new is None or new.heading != old.heading:
            self.sites.cells.terms = [term for term in self.sites.cells.terms if term not in self.bound]
            self.bound = [] if new is None else self._bind()
        else:
            self._update()

    @contextmanager
    def at_rest(self) -> Iterator[Sequence[Term]]:
        """If nothing moves, a slip counts as a displacement, and the spin of a pulley as the way of its rim."""
        if not self.machine.rough or self.speed:
            yield ()
            return
        self._sticking = True
        try:
            self._update()
            yield [term for term in self.bound if term.effect is Effect.SURFACE]
        finally:
            self._sticking = False
            self._update()

    def _update(self) -> None:
        for term in self.bound:
            term.update(term.read())

    def magnitudes(self) -> tuple[float, float]:
        tension = self.tension if self.is_engaged else 0.0
        return tension, self.speed

    def resolution(self) -> Resolution:
        penalty = self.penalty
        speed = max(self.speed, penalty.least_speed)
        # Friction changes over a slip as small as the creep, so velocities must be known that well.
        slip = penalty.creep.min() * speed if self.machine.rough else np.inf
        return Resolution(penalty.depth.min(), speed, slip)

    def restraints(self, x: Array, scales: Scales) -> list[Array]:
        return [self._restraints(obstacle, scales) for obstacle in self.machine.obstacles]

    def _restraints(self, obstacle: Obstacle, scales: Scales) -> Array:
        """A symmetry must carry the surface, and its motion, into themselves."""
        identity = np.eye(3)
        along = np.outer(obstacle.unit_axis, obstacle.unit_axis)
        if isinstance(obstacle, Plane):
            held = along
        elif len(obstacle.flanks) == 1:
            held = identity - along
        else:  # a groove holds the rod along the axis too
            held = identity

        center = (obstacle.center() - self.line.space.origin) / scales.length
        turning = identity if obstacle.velocity.may_be_nonzero else identity - along
        rows = np.block([[held, held @ cross(identity, center)], [0 * identity, turning]])
        return np.column_stack([rows, np.zeros(6)])

    def _bind(self) -> list[BoundTerm]:
        space, curve = self.line.space, self.line.rod.curve
        drawn = {
            "drawn r": curve.position(space.gauss_points) - space.origin[:, None, None],
            "drawn tangent": rotate(curve.quaternion(space.gauss_points), E3),
        }
        cells = self.sites.cells
        terms = []
        fields = cells.fields(self.sites.dynamic)
        for i, flank, probe in self._pairs():
            is_rough = self.machine.obstacles[i] in self.machine.rough
            form = contact(self.penalty.heading, probe is not None, is_rough)
            read = partial(self._read, i, flank, probe)
            terms.append(cells.bind(built_in(form, fields), Effect.SURFACE, read, **drawn))
        if self.machine.scalars:
            terms.append(cells.bind(built_in(machine, fields), Effect.OWN, self._read_machine, **drawn))
        return terms

    def _pairs(self) -> Iterator[tuple[int, Array, int | None]]:
        """Each flank of each obstacle, with each probe of the section, or with None for the bare centreline."""
        for i, obstacle in enumerate(self.machine.obstacles):
            for flank in obstacle.flanks:
                for probe in range(len(self._probes)) or [None]:
                    yield i, flank, probe

    def _read_probes(self) -> Array:
        rod, flow = self.line.rod, self.line.flow
        if not (outline := rod.section.outline):
            return np.zeros(0)
        material = rod.material_at(self.line.space.gauss_points, flow.growth, flow.travel)
        return outline.probes(*(evaluate(size, material) + 0 * material for size in outline.dimensions))

    @property
    def speed(self) -> float:
        """The largest of the rod and the surfaces."""
        return max(np.abs(self.line.flow.speeds).max(), self.machine.surface_speed())

    @property
    def tension(self) -> float:
        """That which presses the rod on its pulleys."""
        return float((self.penalty.pressure * [obstacle.radius().item() for obstacle in self.machine.obstacles]).max())

    def _obstacle(self, i: int, flank: Array) -> dict[str, Any]:
        obstacle = self.machine.obstacles[i]
        penalty = self.penalty
        scalars = np.arange(self.machine.scalars)
        radius = obstacle.radius().item()
        depth = penalty.depth[i]
        pressure = penalty.pressure[i]
        mass = self.line.heaviest
        return {
            "center": obstacle.center() - self.line.space.origin,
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
            "lag": 0.0 if self._sticking else (mass * depth / pressure) ** 0.5,
            "creep": depth if self._sticking else penalty.creep[i] * max(self.speed, penalty.least_speed),
            "guide": (1 - penalty.engaged) / radius if flank[1] == 0 else 0.0,
            "spin": (scalars == self.machine.spins.get(obstacle)) / (radius or 1),  # type: ignore[call-overload]
            "shift": 1.0 * (scalars == self.machine.shifts.get(obstacle)),  # type: ignore[call-overload]
        }

    def _read(self, i: int, flank: Array, probe: int | None) -> dict[str, Any]:
        data = {f"obstacle {name}": value for name, value in self._obstacle(i, flank).items()}
        if probe is None:
            return data
        if self.line.rod.section.varies:
            self._probes = self._read_probes()
        return data | {"probe": self._probes[probe]}

    def _read_machine(self) -> dict[str, Any]:
        """The coefficients of the equation of each scalar: the belt's speed, the spins, and the tensioners' shifts."""
        penalty = self.penalty
        length = self.line.rod.length
        count = self.machine.scalars
        mass, damping, force = np.zeros((3, count))
        stiffness = np.ones(count)
        resting = np.zeros(count) if penalty.resting is None else penalty.resting
        tension = self.tension
        speed = max(self.speed, penalty.least_speed)
        brake = (1 - penalty.engaged) * tension / speed  # holds the speeds until friction does

        for pulley, i in self.machine.spins.items():
            assert pulley.torque is not None
            radius = pulley.radius().item()
            # Traces of inertia and drag give a speed to a pulley that slips, or that the rod has left.
            mass_per_length = self.line.heaviest or STAND_IN_MASS * tension / speed**2
            rim_mass = pulley.inertia().item() / radius**2 + RIM_MASS_TRACE * mass_per_length * length
            if self._sticking:  # the scalar is the way of the rim
                mass[i] = rim_mass
                stiffness[i] = brake + RIM_DRAG_TRACE * tension / length
            else:  # it is the speed of the rim, so that inertia goes with its first rate
                damping[i] = rim_mass
                stiffness[i] = brake + RIM_DRAG_TRACE * tension / speed
            force[i] = penalty.loaded * pulley.torque().item() / radius + brake * resting[i]

        for pulley, i in self.machine.shifts.items():
            slide = pulley.tensioner
            assert slide is not None
            mass[i] = slide.mass().item()
            damping[i] = slide.damping().item()
            stiffness[i] = slide.stiffness().item()
            force[i] = slide.force().item()

        if self.machine.driven and not self._sticking:
            stiffness[0] = 0
            gauge = np.array([tension / length, brake, resting[0]])
        else:
            stiffness[0] = 1
            gauge = np.zeros(3)

        found = {"mass": mass, "damping": damping, "stiffness": stiffness, "force": force, "gauge": gauge}
        return {f"machine {name}": values for name, values in found.items()}

    def evaluate(self, x: Array, *rates: Array, only: Obstacle | None = None) -> list[Touches]:
        """For each obstacle or for one, exactly what its terms see. Not collective."""
        space = self.line.space
        flow = self.line.flow.driven_by(x)
        points, weights = contact_rule(space.degree, self.penalty.heading)
        drawn = space.mesh.points(points).ravel()
        lengths = flow.growth * np.outer(np.diff(space.mesh.local), weights).ravel()

        w = rates[0] if rates else 0 * x
        motion = self.line.motion_at(points, x, w)
        scalars = self.own(x)
        scalars_t = self.own(w)

        found = []
        for i, obstacle in enumerate(self.machine.obstacles):
            if only not in (None, obstacle):
                continue
            parts = []
            for _, flank, probe in (pair for pair in self._pairs() if pair[0] == i):
                values = self._obstacle(i, flank)
                values |= {name: values[name][:, None] for name in VECTORS}
                spin = values["spin"] @ scalars
                shift = values["shift"] @ scalars
                drive = Drive(flow.speed_at(drawn), spin, shift, values["shift"] @ scalars_t)
                ball = None if probe is None else self.line.interpolated(points, self._probes[probe], nodal=False)
                parts.append(touch(motion, drive, values, ball))

            fields = Touch(*(np.stack(field, axis=-2) for field in zip(*parts, strict=True)))
            omega = values["omega"] + spin
            friction = obstacle.friction().item()
            found.append(Touches(flow.growth * drawn, lengths, fields, omega, shift, values["creep"], friction))
        return found

    def safe_fraction(self, x: Array, step: Array) -> float:
        """The part of a Newton step that takes no node deep into a pulley, let alone through it."""
        if not self.machine.pulleys:
            return 1.0
        space = self.line.space
        reach = self.line.distribution.max(np.abs(step[space.unknowns.of(Role.POSITION)]).max(initial=0))
        if reach < SAFE_MOVE * min(pulley.radius().item() for pulley in self.machine.pulleys):
            return 1.0

        backwards = -step  # Newton's method subtracts its step
        before = space.get(x, "r").reshape(3, -1)
        change = space.get(backwards, "r").reshape(3, -1)
        part = 1.0
        for pulley in self.machine.pulleys:
            track = pulley.track[:, None]
            start = before + space.origin[:, None] - self._shift(pulley, x) * track
            end = start + change - self._shift(pulley, backwards) * track
            part = min(part, _safe_part(pulley, start, end))
        return float(-self.line.distribution.max(-part))

    def _shift(self, pulley: Pulley, x: Array) -> float:
        """Its way along its tensioner."""
        index = self.machine.shifts.get(pulley)
        return 0.0 if index is None else self.own(x)[index]


def _safe_part(pulley: Pulley, start: Array, end: Array) -> float:
    """How far points may go from their starts to their ends, before one is too deep in a pulley."""
    arm = from_axis(pulley, start)
    move = from_axis(pulley, end) - arm
    limit = NEAREST_APPROACH * np.minimum(dot(arm, arm), pulley.radius().item() ** 2)

    # The first root of |arm + t move|² = limit, which is a t² + 2 b t + c = 0.
    a = dot(move, move)
    b = dot(arm, move)
    c = dot(arm, arm) - limit
    hits = (b < 0) & (b * b > a * c)
    if pulley.width is not None:
        hits &= np.abs((start.T - pulley.center()) @ pulley.unit_axis) < pulley.width
    roots = c[hits] / (np.sqrt((b * b - a * c)[hits]) - b[hits])
    return roots.min(initial=1)
