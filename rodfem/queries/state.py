"""The shape and the forces of a rod at one time."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import dolfinx
import numpy as np

from rodfem.algebra import E3, Array, dot, rotate
from rodfem.errors import InputError, explaining
from rodfem.fixed import Fixed
from rodfem.forms.inertia import convective_force, convective_moment
from rodfem.model.loads import Load
from rodfem.model.obstacles import Obstacle
from rodfem.model.outline import Outline
from rodfem.model.place import arclength
from rodfem.model.points import SAME_PLACE
from rodfem.model.supports import Support
from rodfem.parts.contact.obstacles import Obstacles
from rodfem.parts.solution import Solution
from rodfem.queries import functions, integrals
from rodfem.queries.contact import Contact
from rodfem.queries.places import Places, arclengths
from rodfem.queries.weak_form import WeakForm
from rodfem.values.expressions import Parameter
from rodfem.values.readings import reading


class Wrench(NamedTuple):
    force: Array
    moment: Array


class Energy(NamedTuple):
    stored: float
    kinetic: float


class Stress(NamedTuple):
    """The largest stresses in a section. `von_mises` joins the other two as if they were at one point."""

    normal: Array
    shear: Array
    von_mises: Array


class RodState(Fixed):
    """The queries of a `State`. Those that read the rod are collective."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.problem = solution.problem
        self.statistics = solution.statistics
        self.time = solution.readings.time

        flow = solution.flow.driven_by(solution.x, *solution.rates)
        self.length = flow.length
        self.speed = float(flow.speeds[0])
        self.acceleration = float(flow.accelerations[0])

    def _together(self) -> Solution:
        """The solution, for a collective query. A subclass may first check that all ranks have come."""
        return self.solution

    @property
    def parameters(self) -> dict[Parameter, float]:
        """The value that each parameter had."""
        return dict(self.solution.readings)

    @property
    def vertices(self) -> Array:
        """The arclengths of the vertices of the mesh."""
        return self.solution.mesh.vertices * self.solution.flow.growth

    @property
    def degree(self) -> int:
        return self.solution.mesh.degree

    @property
    def error(self) -> float:
        """An estimate of the largest error that the mesh leaves in the positions, over the length, and the share of
        the user's functions that it misses. Collective."""
        return self._together().error

    def position(self, s: Places) -> Array:
        return _rows(self._fields(s, "r")[0])

    def frame(self, s: Places, side: int = 1) -> Array:
        """The matrices whose columns are `d1, d2, d3`."""
        (q,) = self._fields(s, "q", side=side)
        return np.stack([_rows(rotate(q, axis)) for axis in np.eye(3)], axis=-1)

    def curvature(self, s: Places, side: int = 1) -> Array:
        """The Darboux vector in director components: two curvatures and the twist."""
        return _rows(self._fields(s, "U", side=side)[0])

    def strain(self, s: Places, side: int = 1) -> Array:
        """The shears along `d1` and `d2`, and the extension."""
        return _rows(self._fields(s, "stretch", side=side)[0]) - E3

    def force(self, s: Places, side: int = 1) -> Array:
        """The true force of the part after `s` on the part before it, in the fixed frame."""
        return _rows(self._fields(s, "n", side=side)[0])

    def moment(self, s: Places, side: int = 1) -> Array:
        """The true moment of the part after `s` on the part before it, in the fixed frame."""
        return _rows(rotate(*self._fields(s, "q", "m", side=side)))

    def tension(self, s: Places, side: int = 1) -> Array:
        """The true force along `d3`."""
        q, n = self._fields(s, "q", "n", side=side)
        return dot(n, rotate(q, E3))

    def velocity(self, s: Places, side: int = 1) -> Array:
        """The velocity of the material."""
        return _rows(self._fields(s, "V", side=side)[0])

    def angular_velocity(self, s: Places, side: int = 1) -> Array:
        """That of the material, in the fixed frame."""
        return _rows(rotate(*self._fields(s, "q", "Omega", side=side)))

    def momentum(self) -> Wrench:
        """That of the rod with its fluids and bodies, and their angular momentum about the origin."""
        return Wrench(*np.split(integrals.momenta(self._together().profile, self.solution), 2))

    def energy(self) -> Energy:
        """That which is stored in the rod, and the kinetic one of the rod with its fluids and bodies."""
        return Energy(*integrals.energies(self._together().profile, self.solution)[:2])

    def inertia(self, s: Places, side: int = 1) -> Wrench:
        """The convective force and moment per unstretched length, in the fixed frame: the right sides of
        the balance laws. The force includes that of an internal flow."""
        names = ("q", "mass", "momentum flux", "c", "J", "U", "U'", "stretch", "stretch'")
        q, (mass,), (flux,), (speed,), J, u, u_s, *stretch = self._fields(s, *names, side=side)
        force = convective_force(flux, 1, 0, u, *stretch) + convective_force(mass, 0, self.acceleration, u, *stretch)
        moment = convective_moment(J, speed, self.acceleration, u, u_s)
        return Wrench(_rows(rotate(q, force)), _rows(rotate(q, moment)))

    def stress(self, s: Places, side: int = 1) -> Stress:
        """The largest normal stress, from tension and bending, and the largest shear stress from torsion."""
        outline = self.outline(s, side)
        if outline is None:
            raise InputError("stresses need the outline of the section: use Section.circle, .tube or .rectangle")
        ((axial, first, second, twisting),) = self._fields(s, "resultants over section", side=side)
        normal = np.abs(axial) + outline.bending_stress(first * outline.I[0], second * outline.I[1])
        shear = outline.torsion_stress(twisting * outline.torsion_constant)
        return Stress(normal, shear, np.sqrt(normal**2 + 3 * shear**2))

    def outline(self, s: Places, side: int = 1) -> Outline | None:
        """The outline of the section with its dimensions at `s`, if the section has one."""
        outline = self.problem.rod.section.outline
        if outline is None:
            return None
        sizes = self._fields(s, "size 0", "size 1", side=side)
        return type(outline)(*(np.asarray(size[0]) for size in sizes))

    def reaction(self, support: Support | Load | str | float) -> Wrench:
        """The force and the moment that a support or a spring exerts on the rod. Give it, or a support's place."""
        reactions = self._together().recovered.reactions
        exerting = support
        if not isinstance(support, Support | Load):
            with reading(self.solution.readings.copy()):
                s = arclength(support, self.length, self.problem.rod.closed)
            for hold in self.solution.stations.holds:
                if abs(hold.s * self.solution.flow.growth - s) <= SAME_PLACE * self.length:
                    exerting = hold.support

        for thing, (force, moment) in reactions.items():
            if thing is exerting:
                return Wrench(force.copy(), moment.copy())
        raise InputError(f"{support!r} is not one of the supports of this problem: {list(reactions)}")

    def contact(self, obstacle: Obstacle) -> Contact:
        """Pressure, friction, zones and loads between the rod and one of its planes or pulleys."""
        if not isinstance(obstacle, Obstacle) or obstacle not in self._contacts:
            raise InputError(f"{obstacle!r} is not one of the obstacles of this problem: {list(self._contacts)}")
        return self._contacts[obstacle]

    @cached_property
    def _contacts(self) -> dict[Obstacle, Contact]:
        if not self.problem.machine:
            return {}
        solution = self._together()
        with solution.revived(dynamic=bool(solution.rates)) as system:
            found = system.part(Obstacles).evaluate(solution.x, *solution.rates)
            pairs = zip(self.problem.machine.obstacles, found, strict=True)
            return {obstacle: Contact(solution, obstacle, touches) for obstacle, touches in pairs}

    @property
    def penetration(self) -> float:
        """The largest into any obstacle. Collective."""
        return max((contact.penetration for contact in self._contacts.values()), default=0.0)

    @cached_property
    def functions(self) -> functions.Functions:
        """The fields as DOLFINx functions, on a distributed interval mesh whose coordinate is `s`. Collective."""
        return functions.Functions(self._together().profile)

    @cached_property
    def weak_form(self) -> WeakForm:
        """The unknowns and the forms along the rod, as DOLFINx and UFL objects on the `mesh`. Collective."""
        return WeakForm(self.solution, self.mesh)

    @property
    def mesh(self) -> dolfinx.mesh.Mesh:
        """The DOLFINx mesh of the `functions`. Collective."""
        return self.functions["position"].function_space.mesh

    @explaining()
    def _fields(self, s: Places, *names: str, side: int = 1) -> list[Array]:
        places = arclengths(self.solution, s, side)
        return self._together().profile.at(places, names, side)

    def __repr__(self) -> str:
        return f"<State of length {self.length:g} at speed {self.speed:g}, on {self.solution.mesh.cells} cells>"


class Sampled(RodState):
    """A state for many queries at one array of places on the rod. It finds each field once."""

    def __init__(self, solution: Solution, s: Array) -> None:
        super().__init__(solution)
        self._s = s
        self._found: dict[str, Array] = {}

    @explaining()
    def _fields(self, s: Places, *names: str, side: int = 1) -> list[Array]:
        assert s is self._s
        if missing := [name for name in names if name not in self._found]:
            self._found.update(zip(missing, self.solution.profile.at(s, missing), strict=True))
        return [self._found[name] for name in names]


def _rows(components: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(components, 0, -1))
