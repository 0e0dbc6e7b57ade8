"""The balance of energy of a run, with each term worked out on its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rodfem.algebra import Array, dot, product, pure, rate, rotate
from rodfem.core.system import System
from rodfem.fem.terms import Term
from rodfem.model.matter import Body
from rodfem.parts.rod.recovery import recover
from rodfem.parts.solution import Solution
from rodfem.queries.integrals import energies, energy_flux
from rodfem.solvers.time.step import INTEGRALS, NODES
from rodfem.values.readings import as_read

if TYPE_CHECKING:
    from rodfem.results.history import History


@dataclass(frozen=True)
class EnergyBalance:
    """Arrays over `times`. The last three are sums from the start.

    Attributes:
        stored, kinetic: In the rod, its fluids and its bodies.
        work: Done on them by loads and supports, and by whatever drives the material and the fluids.
        dissipation: By damping and drag.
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


def balance(history: History) -> EnergyBalance:
    """Collective."""
    with history.first.revived(dynamic=True) as (system, readings):

        def terms(solution: Solution) -> Array:
            readings.time = solution.readings.time
            system.refresh(solution.flow)
            return _terms(system, solution)

        rows = [np.append(terms(history.state(history.times[0]).solution)[:2], np.zeros(3))]
        for step, end in history.steps():
            length = end - step.start
            stages = np.array([terms(history.solution_in(step, step.start + length * node)) for node in NODES[1:]])
            rows.append(np.append(stages[-1, :2], rows[-1][2:] + length * INTEGRALS[-1] @ stages[:, 2:]))
    return EnergyBalance(history.times, *np.transpose(rows))


def _terms(system: System, solution: Solution) -> Array:
    """The two energies, and the rates of work, dissipation and flux."""
    x, rates = solution.x, solution.rates
    space, profile, flow = system.space, recover(system, x, *rates), system.flow.driven_by(x)
    stored, kinetic, dissipation = energies(profile, solution)

    cells = np.repeat(np.arange(space.mesh.first, space.mesh.last), space.nodes.shape[1])
    V, q, Omega, stretch = (
        f.reshape(len(f), *space.nodes.shape)
        for f in profile.in_cells(flow.growth * space.nodes.ravel(), cells, ("V", "q", "Omega", "stretch"))
    )
    motion = _virtual_motion(system, r=V, P=product(pure(rotate(q, Omega)), space.get(x, "P")) / 2)

    def power(terms: list[Term], motion: Array = motion) -> float:
        return float(-system.distribution.dot(system.assemble([(term, 1.0) for term in terms], x, *rates), motion))

    along = [term for term in system.loads if as_read(system.sources[term]).at is None]
    drag = power([term for term in along if as_read(system.sources[term]).dissipates])
    # What acts at a station is passed on by the structure, in the rows of the rod there.
    work = power(along + system.passing_on + system.contacts.surfaces) - drag
    work += sum(_gain_of_body(system, body, x, *rates) for body in system.problem.bodies)
    for fluid, speed in zip(system.problem.fluids, flow.all_speeds[2:], strict=True):
        # Whatever keeps a fluid at its speed works against its inertia along the wall.
        inertia = [term for term in system.inertia if system.sources[term] is fluid]
        work -= power(inertia, _virtual_motion(system, r=speed * rotate(q, stretch)))

    flux = 0.0 if system.problem.rod.closed else energy_flux(profile, flow)
    return np.array([stored, kinetic, work, dissipation - drag, flux])


def _virtual_motion(system: System, **nodal: Array) -> Array:
    """From the rates of unknowns at the nodes. Where one jumps, a point force works on the mean of both sides."""
    space = system.space
    motion, shares = np.zeros((2, space.size))
    for name, values in nodal.items():
        stored_values = np.tensordot(space.embedding[name].T, values, 1) if space.planar else values
        np.add.at(motion, space.index[name], stored_values)
        np.add.at(shares, space.index[name], 1)
    return system.distribution.add_shares(motion) / np.maximum(system.distribution.add_shares(shares), 1)


def _gain_of_body(system: System, body: Body, x: Array, w: Array, a: Array) -> float:
    """The rate of a body's kinetic energy, which the station has taken from the work done there."""
    space, s, found = system.space, system.stations.place_of[id(body)], 0.0
    if s in space.station_group:
        ids, count = space.groups[space.station_group[s]][0][0], len(space.index["r"])
        (_, P), (v, P_t), (v_t, P_tt) = (
            (space.embed("r", z[ids[:count]]), space.embed("P", z[ids[count : count + len(space.index["P"])]]))
            for z in (x, w, a)
        )
        reference = space.rod.reference_frames(np.array(s))
        W, W_t = (rate(product(P, reference), product(change, reference)) for change in (P_t, P_tt))
        mass, inertia = body.mass().item(), body.inertia()
        found = mass * dot(v, v_t) + dot(W, inertia * W_t)
    return float(system.distribution.sum(found))
