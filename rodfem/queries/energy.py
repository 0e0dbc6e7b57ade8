"""The balance of energy of a run, with each term worked out on its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array, product, pure, rotate
from rodfem.core.term import Term
from rodfem.core.unknowns import Role
from rodfem.fem.space import CELLS, Space
from rodfem.fixed import Fixed
from rodfem.model.matter import Body
from rodfem.parts.sites import Effect, context_of
from rodfem.parts.solution import Solution
from rodfem.parts.system import LineSystem
from rodfem.queries.integrals import energies, energy_flux
from rodfem.queries.trajectory import Trajectory
from rodfem.solvers.time.step import INTEGRALS, NODES


@dataclass(frozen=True)
class EnergyBalance(Fixed):
    """Arrays over `times`. The last three are sums from the start.

    Attributes:
        stored, kinetic: In the rod, its fluids and its bodies.
        work: Done on them by loads and supports, and by whatever drives the material and the fluids.
        dissipation: By damping, drag and dampers.
        flux: The stored and kinetic energy that material and fluids have carried in, less what they have carried out.
    """

    times: Array
    stored: Array
    kinetic: Array
    work: Array
    dissipation: Array
    flux: Array

    @property
    def error(self) -> Array:
        """What the terms leave unexplained: the error of the mesh and of the steps, and losses in jumps of speed."""
        total = self.stored + self.kinetic
        return total - total[0] - self.work + self.dissipation - self.flux


def balance(trajectory: Trajectory) -> EnergyBalance:
    """Collective."""
    with trajectory.first.revived(dynamic=True) as system:

        def terms(solution: Solution) -> Array:
            then = context_of(solution.flow, solution.readings, system.context.settings)
            system.set(then._replace(parameters=system.context.parameters))
            return _terms(system, solution)

        energies_at_start = terms(trajectory.solution_at(trajectory.start))[:2]
        rows = [np.append(energies_at_start, np.zeros(3))]
        for step, end in trajectory.steps():
            length = end - step.start
            stages = np.array([terms(trajectory.solution_in(step, step.start + length * node)) for node in NODES[1:]])
            sums = rows[-1][2:] + length * INTEGRALS[-1] @ stages[:, 2:]
            rows.append(np.append(stages[-1, :2], sums))
    return EnergyBalance(np.array(trajectory.times), *np.transpose(rows))


def _terms(system: LineSystem, solution: Solution) -> Array:
    """The two energies, and the rates of work, dissipation and flux."""
    x, rates = solution.x, solution.rates
    line, space, sites = system.line, system.space, system.sites
    profile = line.recover(system, x, *rates)
    flow = line.flow.driven_by(x)
    stored, kinetic, viscous = energies(profile, solution)

    cells = np.repeat(np.arange(space.mesh.first, space.mesh.last), space.nodes.shape[1])
    at_nodes = profile.in_cells(flow.growth * space.nodes.ravel(), cells, ("V", "q", "Omega", "stretch"))
    V, q, Omega, stretch = (values.reshape(len(values), *space.nodes.shape) for values in at_nodes)
    of_material = _virtual_motion(space, r=V, P=product(pure(rotate(q, Omega)), space.get(x, "P")) / 2)

    def power(terms: Sequence[Term], motion: Array) -> float:
        return float(-system.distribution.dot(system.residual(x, *rates, only=terms), motion)) if terms else 0.0

    def power_at_stations(terms: Sequence[Term], motion: Array) -> float:
        if not terms:
            return 0.0
        return power(terms, line.virtual_motions(motion[None], x)[0] * space.unknowns.of(Role.RESULTANT))

    loads = sites.terms(Effect.LOAD, Effect.RESTRAINT)
    inertia = sites.terms(Effect.INERTIA)
    along = [term for term in loads if term.block.group == CELLS]

    # What acts at a station is passed on to the rod there. A body or a damper has taken its share before that.
    work = power(along + sites.terms(Effect.PASSING_ON, Effect.SURFACE), of_material)
    work -= power_at_stations([term for term in inertia if isinstance(term.source, Body)], rates[0])
    if not space.layout.framed:
        # A string passes on the momentum that flows through its ends too, which the flux of energy has already.
        work -= power_at_stations([term for term in inertia if not isinstance(term.source, Body)], of_material)
    lost = -power([term for term in along if term.dissipates], of_material)
    lost -= power_at_stations([term for term in loads if term.dissipates and term not in along], rates[0])
    for fluid, speed in zip(system.problem.fluids, flow.all_speeds[2:], strict=True):
        # Whatever keeps a fluid at its speed works against its inertia along the wall.
        own = [term for term in inertia if term.source is fluid]
        work -= power(own, _virtual_motion(space, r=speed * rotate(q, stretch)))

    flux = 0.0 if system.problem.rod.closed else energy_flux(profile, flow)
    return np.array([stored, kinetic, work + lost, viscous + lost, flux])


def _virtual_motion(space: Space, **nodal: Array) -> Array:
    """From the rates of unknowns at the nodes. Where one jumps, a point force works on the mean of both sides."""
    motion, shares = np.zeros((2, space.size))
    for name, values in nodal.items():
        np.add.at(motion, space.index[name], space.stored(name, values))
        np.add.at(shares, space.index[name], 1)
    return space.distribution.add_shares(motion) / np.maximum(space.distribution.add_shares(shares), 1)
