"""Energy and momentum of a whole rod, with the fluids and bodies that it carries. All is collective."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array, cross, dot, rotate
from rodfem.fem.flow import Flow
from rodfem.fem.profile import Profile
from rodfem.parts.solution import Solution
from rodfem.polynomials import gauss_rule
from rodfem.values.readings import reading

MOTION = ("r", "q", "rhoA", "J", "V", "Omega", "stretch")
type ByName = dict[str, Array]


class Matter(NamedTuple):
    """Something with mass, per unstretched length or whole. `J` and `Omega` are in director components."""

    r: Array
    q: Array
    mass: Array | float
    J: Array | float
    V: Array
    Omega: Array

    def kinetic_energy(self) -> Array:
        return (dot(self.V, self.mass * self.V) + dot(self.Omega, self.J * self.Omega)) / 2

    def momenta(self) -> Array:
        linear = self.mass * self.V
        return np.concatenate([linear, cross(self.r, linear) + rotate(self.q, self.J * self.Omega)])


def momenta(profile: Profile, solution: Solution) -> Array:
    """The momentum, and the angular one about the origin."""
    along = _integrate(profile, lambda fields: sum(m.momenta() for m in _along(fields, solution.flow)), *MOTION)
    return along + sum(body.momenta() for body in _bodies(profile, solution))


def energies(profile: Profile, solution: Solution) -> Array:
    """The stored and the kinetic energy, and the rate of viscous dissipation."""

    def densities(fields: ByName) -> Array:
        kinetic = sum(matter.kinetic_energy() for matter in _along(fields, solution.flow))
        return np.vstack([fields["stored"], kinetic, fields["dissipation"]])

    totals = _integrate(profile, densities, "stored", "dissipation", *MOTION)
    totals[1] += sum(body.kinetic_energy() for body in _bodies(profile, solution))
    return totals


def energy_flux(profile: Profile, flow: Flow) -> float:
    """The stored and kinetic energy that the wall and the fluids carry in at the ends, less what they carry out."""
    names = ("stored", *MOTION)
    fields = dict(zip(names, profile.at(np.array([0, flow.length]), names), strict=True))
    carried = flow.speeds * fields["stored"][0]
    for matter, relative in zip(_along(fields, flow), (0, *flow.all_speeds[2:]), strict=True):
        carried += (flow.speeds + relative) * matter.kinetic_energy()
    return float(carried[0] - carried[1])


def _integrate(profile: Profile, density: Callable[[ByName], Array], *names: str) -> Array:
    """By the Gauss rule of the forms, in which the discrete balance laws hold."""
    mesh = profile.mesh
    points, weights = gauss_rule(mesh.degree)
    cells = np.repeat(np.arange(mesh.first, mesh.last), len(points))
    fields = profile.in_cells(mesh.points(points).ravel(), cells, names)
    values = density(dict(zip(names, fields, strict=True)))
    return mesh.comm.allreduce(values @ np.outer(np.diff(mesh.local), weights).ravel())


def _along(fields: ByName, flow: Flow) -> Iterator[Matter]:
    """The rod's own material, and then each fluid."""
    wall = Matter(*(fields[name] for name in ("r", "q", "rhoA", "J", "V", "Omega")))
    yield wall
    for mass, speed in zip(flow.fluid_masses, flow.all_speeds[2:], strict=True):
        yield wall._replace(mass=mass, J=0.0, V=wall.V + speed * rotate(wall.q, fields["stretch"]))


def _bodies(profile: Profile, solution: Solution) -> Iterator[Matter]:
    """A body stays at its place while the material passes."""
    for body in solution.problem.bodies:
        s = np.array(solution.flow.growth * solution.stations.place_of[id(body)])
        r, q, r_t, W = profile.at(s, ("r", "q", "r_t", "W"))
        with reading(solution.readings.copy()):
            mass, inertia = body.mass().item(), body.inertia()
        yield Matter(r, q, mass, inertia, r_t, W)
