"""The shape and the forces of a rod at one time."""

from __future__ import annotations

import os
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rodfem.algebra import E3, Array, dot, rotate
from rodfem.core.log import Statistics
from rodfem.errors import InputError, explaining, on_every_rank
from rodfem.fem.estimate import largest_error
from rodfem.fem.profile import Profile
from rodfem.forms.inertia import convective_force, convective_moment
from rodfem.io import export, plot
from rodfem.model.obstacles import Obstacle
from rodfem.model.outline import Outline
from rodfem.model.place import arclength
from rodfem.model.points import SAME_PLACE
from rodfem.model.supports import Support
from rodfem.parts.rod.recovery import reactions, recover
from rodfem.parts.solution import Solution
from rodfem.queries import functions, integrals
from rodfem.queries.contact import Contact
from rodfem.queries.weak_form import WeakForm
from rodfem.values.checks import choice, real_array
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


class State:
    """A solved rod. Later solves and changes of parameters leave it as it is.

    Queries take an unstretched arclength, an array of them, `"start"` or `"end"`. They are collective,
    and give every rank the whole answer, with the components last. Where a field jumps, at a support or
    a point load, it is taken just after the place, or just before it with `side=-1`.

    Attributes:
        length: The unstretched length.
        speed, acceleration: `v` and `v_t`, at the start of the rod.
        time: Zero for a steady state.
    """

    _sampled: tuple[Any, dict[str, Array]] = (object(), {})

    def __init__(
        self, solution: Solution, statistics: Statistics, recovered: tuple[Profile, Array] | None = None
    ) -> None:
        self.solution, self.statistics, self._recovered = solution, statistics, recovered
        self.problem, self.time, flow = solution.problem, solution.readings.time, solution.flow
        flow = flow.driven_by(solution.x, *solution.rates)
        self.length, self.speed, self.acceleration = flow.length, float(flow.speeds[0]), float(flow.accelerations[0])
        self.holds = [replace(hold, s=hold.s * flow.growth) for hold in solution.stations.holds]
        self.places = solution.stations.places * flow.growth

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

    @cached_property
    def error(self) -> float:
        """An estimate of the largest error that the mesh leaves in the positions, over the length, and the share of
        the user's functions that it misses. Collective."""
        return largest_error(self.profile) + float(self.problem.comm.allreduce(self.missed.sum()))

    @cached_property
    def missed(self) -> Array:
        """For each of this rank's cells, the share of the user's functions that it misses. Collective."""
        return self.solution.missed(self.profile)

    def excess_missed(self, tol: float) -> Array:
        """The same over what each cell may miss, or zeros if all together meet a tolerance. Collective."""
        too_much = self.problem.comm.allreduce(self.missed.sum()) > tol
        return too_much * self.missed * self.solution.mesh.cells / tol

    @cached_property
    def stable(self) -> bool:
        """The verdict of `modes` on a steady state, worked out when it is first asked for. Collective."""
        from rodfem.adaptive.verdict import is_stable  # analyses import the results, so this one waits until now

        return is_stable(self)

    @property
    def profile(self) -> Profile:
        return self._recover()[0]

    def _recover(self) -> tuple[Profile, Array]:
        """Most states along a path are never looked at, so theirs waits for the first query."""
        if self._recovered is None:
            with self.solution.revived(dynamic=bool(self.solution.rates)) as (system, _):
                self._recovered = (
                    recover(system, self.solution.x, *self.solution.rates),
                    reactions(system, self.solution.x),
                )
        return self._recovered

    def position(self, s: Any) -> Array:
        return _rows(self._fields(s, "r")[0])

    def frame(self, s: Any, side: int = 1) -> Array:
        """The matrices whose columns are `d1, d2, d3`."""
        (q,) = self._fields(s, "q", side=side)
        return np.stack([_rows(rotate(q, axis)) for axis in np.eye(3)], axis=-1)

    def curvature(self, s: Any, side: int = 1) -> Array:
        """The Darboux vector in director components: two curvatures and the twist."""
        return _rows(self._fields(s, "U", side=side)[0])

    def strain(self, s: Any, side: int = 1) -> Array:
        """The shears along `d1` and `d2`, and the extension."""
        return _rows(self._fields(s, "stretch", side=side)[0]) - E3

    def force(self, s: Any, side: int = 1) -> Array:
        """The true force of the part after `s` on the part before it, in the fixed frame."""
        return _rows(self._fields(s, "n", side=side)[0])

    def moment(self, s: Any, side: int = 1) -> Array:
        """The true moment of the part after `s` on the part before it, in the fixed frame."""
        return _rows(rotate(*self._fields(s, "q", "m", side=side)))

    def tension(self, s: Any, side: int = 1) -> Array:
        """The true force along `d3`."""
        q, n = self._fields(s, "q", "n", side=side)
        return dot(n, rotate(q, E3))

    def velocity(self, s: Any, side: int = 1) -> Array:
        """The velocity of the material."""
        return _rows(self._fields(s, "V", side=side)[0])

    def angular_velocity(self, s: Any, side: int = 1) -> Array:
        """That of the material, in the fixed frame."""
        return _rows(rotate(*self._fields(s, "q", "Omega", side=side)))

    def momentum(self) -> Wrench:
        """That of the rod with its fluids and bodies, and their angular momentum about the origin."""
        return Wrench(*np.split(integrals.momenta(self.profile, self.solution), 2))

    def energy(self) -> Energy:
        """That which is stored in the rod, and the kinetic one of the rod with its fluids and bodies."""
        return Energy(*integrals.energies(self.profile, self.solution)[:2])

    def inertia(self, s: Any, side: int = 1) -> Wrench:
        """The convective force and moment per unstretched length, in the fixed frame: the right sides of
        the balance laws. The force includes that of an internal flow."""
        names = ("q", "mass", "momentum flux", "c", "J", "U", "U'", "stretch", "stretch'")
        q, (mass,), (flux,), (speed,), J, u, u_s, *stretch = self._fields(s, *names, side=side)
        force = convective_force(flux, 1, 0, u, *stretch) + convective_force(mass, 0, self.acceleration, u, *stretch)
        moment = convective_moment(J, speed, self.acceleration, u, u_s)
        return Wrench(_rows(rotate(q, force)), _rows(rotate(q, moment)))

    def stress(self, s: Any, side: int = 1) -> Stress:
        """The largest normal stress, from tension and bending, and the largest shear stress from torsion."""
        outline = self.outline(s, side)
        if outline is None:
            raise InputError("stresses need the outline of the section: use Section.circle, .tube or .rectangle")
        ((axial, first, second, twisting),) = self._fields(s, "resultants over section", side=side)
        normal = np.abs(axial) + outline.bending_stress(first * outline.I[0], second * outline.I[1])
        shear = outline.torsion_stress(twisting * outline.torsion_constant)
        return Stress(normal, shear, np.sqrt(normal**2 + 3 * shear**2))

    def outline(self, s: Any, side: int = 1) -> Outline | None:
        """The outline of the section with its dimensions at `s`, if the section has one."""
        outline = self.problem.rod.section.outline
        return outline and type(outline)(
            *(np.asarray(size[0]) for size in self._fields(s, "size 0", "size 1", side=side))
        )

    def reaction(self, support: Support | str | float) -> Wrench:
        """The force and the moment that a support exerts on the rod. Give the support, or its place."""
        with reading(self.solution.readings.copy()):
            s = None if isinstance(support, Support) else arclength(support, self.length, self.problem.rod.closed)
        for hold, (force, moment) in zip(self.holds, self._recover()[1], strict=True):
            if hold.support is support or (s is not None and abs(hold.s - s) <= SAME_PLACE * self.length):
                return Wrench(force.copy(), moment.copy())
        raise InputError(f"{support!r} is not one of the supports of this problem: {list(self.problem.supports)}")

    def contact(self, obstacle: Obstacle) -> Contact:
        """Pressure, friction, zones and loads between the rod and one of its planes or pulleys."""
        if not isinstance(obstacle, Obstacle) or obstacle not in self._contacts:
            raise InputError(f"{obstacle!r} is not one of the obstacles of this problem: {list(self._contacts)}")
        return self._contacts[obstacle]

    @cached_property
    def _contacts(self) -> dict[Obstacle, Contact]:
        if not self.problem.machine:
            return {}
        with self.solution.revived(dynamic=bool(self.solution.rates)) as (system, _):
            found = system.contacts.evaluate(self.solution.x, *self.solution.rates)
            pairs = zip(self.problem.machine.obstacles, found, strict=True)
            return {obstacle: Contact(self, obstacle, touches) for obstacle, touches in pairs}

    @property
    def penetration(self) -> float:
        """The largest into any obstacle. Collective."""
        return max((contact.penetration for contact in self._contacts.values()), default=0.0)

    def table(self, s: Any = None) -> dict[str, Array]:
        """All results as named columns, at `s` or at a few points in each cell."""
        return export.table(self, s)

    def plot(self, color: str = "tension", ax: Any = None) -> Any:
        """Draw the rod, coloured by a column of `table`. Returns the Matplotlib figure on every rank."""
        return plot.draw(self, self.table(export.rows_to_plot(self)), color, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the solid rod for ParaView (`.vtu`), a checkpoint (`.npz`), the table (`.csv`) or
        the plot (`.png`, `.pdf`, `.svg`)."""
        export.save(self, path)

    @cached_property
    def functions(self) -> functions.Functions:
        """The fields as DOLFINx functions, on a distributed interval mesh whose coordinate is `s`. Collective."""
        return functions.Functions(self.profile)

    @cached_property
    def weak_form(self) -> WeakForm:
        """The unknowns and the forms along the rod, as DOLFINx and UFL objects on the `mesh`. Collective."""
        return WeakForm(self.solution, self.mesh)

    @property
    def mesh(self) -> Any:
        """The DOLFINx mesh of the `functions`. Collective."""
        return self.functions["position"].function_space.mesh

    @explaining()
    def _fields(self, s: Any, *names: str, side: int = 1) -> list[Array]:
        if s is not self._sampled[0] or not np.array_equal(side, 1):
            return self.profile.at(self.arclengths(s, side), names, side)
        if missing := [name for name in names if name not in self._sampled[1]]:
            self._sampled[1].update(zip(missing, self.profile.at(s, missing), strict=True))
        return [self._sampled[1][name] for name in names]

    def sampled_at(self, s: Array) -> State:
        """The same state, for many queries at one array of places on the rod: it finds each field once."""
        self._recover()
        twin = copy(self)
        twin._sampled = (s, {})
        return twin

    def arclengths(self, s: Any, side: int = 1) -> Array:
        """A query's places as numbers on the rod; those on a loop wrap round. Collective."""
        with on_every_rank(self.problem.comm):
            return self._arclengths(s, side)

    def _arclengths(self, s: Any, side: int) -> Array:
        choice(side, "side", (1, -1))
        places = np.array(arclength(s, self.length, False)) if isinstance(s, str) else real_array(s, "s")
        outside = np.abs(places / self.length - 0.5) > 0.5 + SAME_PLACE
        if self.problem.rod.closed:
            return np.where(outside, places % self.length, np.where((places == 0) & (side < 0), self.length, places))
        if outside.any():
            raise InputError(
                f"s = {places[outside][0]:g} is not on the rod, whose unstretched length is {self.length:g}"
            )
        return places.clip(0, self.length)

    def __repr__(self) -> str:
        return f"<State of length {self.length:g} at speed {self.speed:g}, on {self.solution.mesh.cells} cells>"


def _rows(components: Array) -> Array:
    return np.ascontiguousarray(np.moveaxis(components, 0, -1))
