"""What a rod and a string have in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import ufl

from rodfem.algebra import Array, conjugate, product, pure, vector_part
from rodfem.core.context import NOTHING, Context
from rodfem.core.scales import Scales
from rodfem.core.structure import Structure, Waves
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.core.term import Term
from rodfem.core.unknowns import Role
from rodfem.errors import on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.mesh import Layers
from rodfem.fem.profile import Profile
from rodfem.fem.sampling import upwinding
from rodfem.fem.space import STATIONS
from rodfem.fem.stations import Stations
from rodfem.fem.terms import built_in
from rodfem.forms.fields import CellFields, PointFields
from rodfem.forms.layout import AT_NODES, OF_A_STATION
from rodfem.forms.motion import Motion
from rodfem.forms.relaxation import sliding
from rodfem.forms.stations import station
from rodfem.model.curve import Curve
from rodfem.parts.loops import largest_motions
from rodfem.parts.shares import Shares
from rodfem.parts.sites import BoundTerm, Effect, Reader, Sites
from rodfem.parts.transport import LineTransport
from rodfem.polynomials import interpolation, legendre_coefficients, lobatto_rule
from rodfem.solvers.nonlinear.equilibrium import Equilibrium
from rodfem.values.expressions import along
from rodfem.values.quantity import Quantity

STRESS_SHARE = 1e-4  # the weight of stresses in a mode, against that of the shape
TWIST_WEIGHT = 0.04  # that of the quaternions in a mode, in a rod that is not limp
TURN_WEIGHT = 0.05  # in the error of a time step, that of a change of quaternion against a motion over the length


class Origin(Enum):
    DRAWING = auto()
    CURVE = auto()
    SOLUTION = auto()


class Start(NamedTuple):
    """What an equilibrium is sought from.

    Attributes:
        tol, tolerance: The user's, and that of Newton's method.
        settings, scalars: Those of a solution that is the origin.
        keeps_settings: Whether the result must have the same.
        buckled: Whether that solution is beyond a buckling load.
    """

    x: Array
    origin: Origin
    tol: float
    tolerance: float
    settings: Mapping[str, Any] = NOTHING
    scalars: Array | None = None
    keeps_settings: bool = False
    buckled: bool = False


class Stiffnesses(NamedTuple):
    """Those of the `Scales` that depend on what the line is."""

    force: float
    stiffness: float
    rotational: float
    noise: float


class Line(Structure):
    """Making one does not communicate. Its methods are collective unless they say otherwise.

    Attributes:
        fields: The classes of those in a cell and at a point.
        data: What the forms read in the cells now.
        heaviest: The largest mass per length. It serves as a scale, which need not follow a change.
    """

    fields: ClassVar[tuple[type[CellFields], type[PointFields]]]
    elasticity: BoundTerm

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.problem = sites.problem
        self.rod = sites.problem.rod
        self.space = space = sites.space
        self.distribution = space.distribution
        self.data = sites.cells.data

        self.positions = space.index["r"].reshape(len(space.index["r"]), -1)
        self.nodes = space.mesh.cells * space.degree
        self.planes = 1 if space.planar else 2
        self.transport = LineTransport(sites)
        self.shares = Shares(sites)
        self._terms = [
            site.bind(built_in(station, site.fields(False)), Effect.PASSING_ON) for site in sites.at_stations.values()
        ]

    @property
    def terms(self) -> Sequence[Term]:
        return self._terms

    @property
    def flow(self) -> Flow:
        return self.sites.flow

    @property
    def stations(self) -> Stations:
        return self.sites.stations

    def add_term(self, form: Callable[[Any], ufl.Form], rates: bool = False, read: Reader = dict) -> BoundTerm:
        """Bind a form along the line, and make it a term of the line's own residual. Not collective."""
        self._terms.append(self.bind(form, rates, read))
        return self._terms[-1]

    def bind(self, form: Callable[[Any], ufl.Form], rates: bool = False, read: Reader = dict) -> BoundTerm:
        """Bind a form along the line, without adding it to the residual. Not collective."""
        cells = self.sites.cells
        return cells.bind(built_in(form, cells.fields(rates and self.sites.dynamic)), Effect.OWN, read)

    def upwinding(self) -> Mapping[str, Array]:
        return upwinding(self.space, self.flow)

    def connect(self) -> None:
        """Once all parts have bound their terms. Not collective."""

    def calibrate(self, system: System) -> None:
        """Once the system has all its terms, and whenever it takes up another solution."""
        self.heaviest = self._largest(self.data["rhoA"]) + self.flow.fluid_mass
        self.mass = self.heaviest * self.rod.length

    def _largest(self, values: Array) -> float:
        return float(self.distribution.max(values.max(initial=0)))

    def apply(self, before: Context, now: Context) -> None:
        self.sites.apply(before, now)
        if now.give != before.give:
            self.elasticity.update({"C_N": self.data["C_N"] + np.reshape([0, 0, now.give], (3, 1, 1))})

    @cached_property
    def relaxation(self) -> Sequence[Term]:
        return [self.bind(sliding)]

    def compliance(self) -> float:
        return self._largest(self.data["C_N"][2])

    def relaxation_time(self) -> float:
        return self._largest(self.data["damping"]) if self.space.viscous else 0.0

    def viscous_rows(self, form: Callable[[Any], ufl.Form], states: Sequence[Array]) -> Array:
        """The vector of a form whose rows of `n` and `M` are the viscous stresses times the Gauss weights."""
        if "_viscous" not in vars(self):
            with on_every_rank(self.problem.comm):
                self._viscous = self.sites.assembly_of([self.bind(form, rates=True, read=self.upwinding)])
        return self.distribution.add_shares(self._viscous.vector(states))

    def scales(self, x: Array, forces: float, couples: float, speed: float) -> Scales:
        """From the sums of the sizes of the loads, and the largest speed that is prescribed."""
        flow = self.flow
        length = self.rod.length
        mass = self._largest(self.data["rhoA"])
        applied = forces + couples + (mass + flow.fluid_mass) * length * abs(flow.accelerations[0])
        own = self.stiffnesses(x, applied + flow.carried(mass, np.abs(flow.speeds).max(), 2))
        wave_speed = (own.force / (mass + flow.fluid_mass or own.force)) ** 0.5  # 1 where there is no mass
        return Scales(
            unknowns=self.space.unknowns,
            length=length,
            stiffness=own.stiffness,
            rotational_stiffness=own.rotational,
            applied=applied,
            couples=couples,
            force=own.force,
            speed=max(speed, np.abs(flow.speeds).max()) or wave_speed,
            wave_speed=wave_speed,
            noise=own.noise,
        )

    def mode_metric(self, scales: Scales, stresses: bool) -> Array:
        space = self.space
        # Twisting must neither vanish from the metric nor, in a limp rod, swamp it.
        twisting = TWIST_WEIGHT * min(1, scales.rotational_stiffness / scales.force)
        metric = space.node_shares * space.filled({"r": scales.length**-2, "P": twisting})
        if stresses and space.viscous:
            share = STRESS_SHARE / (self.nodes * scales.force**2)
            metric += space.filled({"n": share, "M": share / scales.length**2})
        return metric

    def mode_errors(self, vectors: Array, metric: Array) -> Array:
        """From the square of the last Legendre term in each cell."""
        space = self.space
        shares = np.diff(space.mesh.local) / self.rod.length
        last = legendre_coefficients(lobatto_rule(space.degree)[0])[-1]

        errors = np.zeros((len(vectors), len(shares)))
        for name in ("r", "P"):
            index = space.index[name]
            weight = metric[index[:1, :, :1]] / space.node_shares[index[:1, :, :1]]
            errors += (np.abs((np.sqrt(weight) * vectors[:, index]) @ last) ** 2).sum(axis=1) * shares

        kinematic = metric * space.filled({"r": 1, "P": 1})
        return errors / (2 * self.distribution.dot(np.abs(vectors) ** 2, kinematic)[:, None])

    def fewest_modes(self) -> int:
        """A lower bound on their number: a line with mass all along can move across itself at every node."""
        if self.distribution.max(float(np.any(self.data["rhoA"] == 0))):
            return 0
        return self.nodes * self.planes - 6 * len(self.stations.holds)

    def virtual_motions(self, motions: Array, x: Array) -> Array:
        """The loads of a station act in equations of their own, which are tested with the station's motion."""
        space = self.space
        slots = space.layout.slots(OF_A_STATION)
        # The equations of these are no virtual works.
        tests = motions * ~space.unknowns.of(Role.AUXILIARY, Role.SPEED, Role.TIED_SPEED)
        r, P, force, moment = (space.groups[STATIONS][0][:, slots[name]].T for name in OF_A_STATION)
        tests[:, force] = motions[:, r]
        if space.layout.framed:
            changes = space.embed("P", motions[:, P].transpose(1, 0, 2))
            frames = space.embed("P", x[P][:, None])
            turning = 2 * vector_part(product(changes, conjugate(frames)))
            tests[:, moment] = space.stored("point_moment", turning).transpose(1, 0, 2)
        return tests

    def motion_sizes(self, x: Array) -> Callable[[Array], tuple[float, float, float]]:
        space = self.space
        length = self.rod.length
        positions = self.positions.T.astype(np.uint32, order="C")
        frames = np.unique(space.index["P"]).astype(np.uint32)

        tangents = np.zeros_like(x)
        space.put(tangents, "r", self.tangents(x))
        tangents = tangents[positions]

        # Sections without inertia follow the centreline, so their error in time needs no control of its own. But the
        # iteration must settle them too: in a limp rod it can lose the frames while the positions converge.
        turning = TURN_WEIGHT if self.problem.rotary else 0.0

        def sizes(changes: Array) -> tuple[float, float, float]:
            moved, across, turned = largest_motions(changes, positions, tangents, frames)
            return moved / length, max(across / length, turning * turned), turned

        return sizes

    def standing_rates(self, x: Array) -> Array:
        """The rates at fixed fractions of the length, where the shape stands still and its length changes."""
        space = self.space
        inlet, outlet = self.flow.speeds
        w = np.zeros_like(x)
        if inlet != outlet:
            anchor = next((hold.s for hold in self.stations.holds), 0.0)
            space.put(w, "r", (inlet - outlet) * (space.nodes - anchor) / self.rod.length * self.tangents(x))
        return w

    def added_rates(self, x: Array, velocity: Any, angular_velocity: Any) -> Array:
        """From fixed-frame vectors. At the start there is no time for a bare function to depend on."""
        space = self.space

        def at_nodes(given: Any, name: str) -> Array:
            quantity = Quantity(along(given) if callable(given) else given, name, 3)
            return quantity(self.flow.growth * space.nodes)

        with on_every_rank(self.problem.comm):
            linear = at_nodes(velocity, "velocity")
            angular = at_nodes(angular_velocity, "angular_velocity")

        w = np.zeros_like(x)
        space.put(w, "r", linear)
        space.put(w, "P", product(pure(angular), space.get(x, "P")) / 2)
        return self.agreed(w)

    def agreed(self, x: Array) -> Array:
        """With the values that the owners of shared unknowns have."""
        return self.distribution.from_owned(x[self.distribution.owned])

    def end_rows(self, name: str, blocks: Array) -> Array:
        """The rows of an unknown at both ends of each cell, signed as the resultants there are."""
        per_node = self.space.layout.count(AT_NODES)
        slots = self.space.layout.slots(AT_NODES)[name]
        rows = blocks[:, : 2 * per_node].reshape(-1, 2, per_node).transpose(2, 0, 1)
        return self.space.embed(name, rows[slots] * [-1, 1])

    def expected_layers(self, scales: Scales) -> Layers:
        """The boundary layers that a rough tension gives, before it is solved."""
        return {}

    @staticmethod
    def found_layers(stations: Stations, profile: Profile) -> Layers:
        return {}

    def may_spin(self) -> bool:
        """Whether this rank's sections can turn about the centreline with no change. Not collective."""
        return False

    def resists_spin(self, x: Array) -> bool:
        """Whether such a spin meets inertia or damping."""
        return True

    @abstractmethod
    def stiffnesses(self, x: Array, load: float) -> Stiffnesses:
        """Under loads and fluxes of momentum of this size."""

    @abstractmethod
    def drawn(self) -> Array:
        """The unknowns of its drawing."""

    @abstractmethod
    def from_curve(self, curve: Curve) -> Array:
        """Those of a curve's shape, stretched to its length."""

    @abstractmethod
    def from_profile(self, profile: Profile) -> Array:
        """Those of a solution on another mesh, or of another line, at the same fractions of the length."""

    @abstractmethod
    def equilibrium(self, task: Task, start: Start) -> Equilibrium: ...

    def check_vibrates(self, x: Array) -> None:
        """Raise if a state has no modes to speak of."""

    def check_equilibrium(self, x: Array) -> None:
        """Raise if a solution of its equations is no state that it can have."""

    @abstractmethod
    def recover(self, system: System, x: Array, *rates: Array) -> Profile:
        """The fields of a solution, and if it is in motion its first and second rates."""

    @abstractmethod
    def waves(self, x: Array, follower: float) -> Waves:
        """Args:
        follower: The largest rate at which a point force changes as its section turns.
        """

    @abstractmethod
    def tangents(self, x: Array) -> Array:
        """Unit vectors at the nodes. Not collective."""

    @abstractmethod
    def stress_frames(self, x: Array) -> Array:
        """At the ends and the Gauss points, those in which its material law is stated. Not collective."""

    @abstractmethod
    def turning(self, x: Array, change: Array) -> tuple[Array, Array]:
        """Quaternions at the nodes, and their changes, which turn as the line does. Not collective."""

    @abstractmethod
    def slide(self, x: Array) -> Array:
        """The change of a state as the mesh slides along it by a unit length."""

    @abstractmethod
    def motion_at(self, points: Array, x: Array, w: Array) -> Motion:
        """At fractions of each cell, as `CellFields.motion` gives it. Not collective."""

    def interpolated(self, points: Array, values: Array, nodal: bool) -> Array:
        """From the nodes or the Gauss points to fractions of each cell, indexed (component, point of the rank)."""
        if not nodal:
            values = np.broadcast_to(values, (len(values), *self.space.gauss_points.shape))
        basis = interpolation(self.space.degree, points, nodal)
        return (values @ basis).reshape(len(values), -1)
