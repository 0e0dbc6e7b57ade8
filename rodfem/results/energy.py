"""The balance of energy of a run, with each term worked out on its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rodfem.algebra import Array, dot, product, pure, rate, rotate
from rodfem.discrete.recovery import recover
from rodfem.discrete.solution import Solution
from rodfem.discrete.step import INTEGRALS, NODES
from rodfem.discrete.system import System
from rodfem.discrete.terms import Term
from rodfem.model.matter import Body, InternalFlow
from rodfem.results.integrals import ENERGY_FIELDS, energy_densities, integrate

if TYPE_CHECKING:
    from rodfem.results.history import History


@dataclass(frozen=True)
class EnergyBalance:
    """Arrays over `times`. The last three are sums from the start.

    Attributes:
        stored, kinetic: In the rod and its bodies.
        work: Done on them by loads, fluids and supports. A support that drives the material does work.
        dissipation: By damping and drag.
        flux: The stored and kinetic energy that material has carried in, less what it has carried out.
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
            return _terms(system, solution.x, *solution.rates)

        rows = [np.append(terms(history.state(history.times[0]).solution)[:2], np.zeros(3))]
        for step, end in history.steps():
            length = end - step.start
            stages = np.array([terms(history.solution_in(step, step.start + length * node)) for node in NODES[1:]])
            rows.append(np.append(stages[-1, :2], rows[-1][2:] + length * INTEGRALS[-1] @ stages[:, 2:]))
    return EnergyBalance(history.times, *np.transpose(rows))


def _terms(system: System, x: Array, *rates: Array) -> Array:
    """The two energies, and the rates of work, dissipation and flux."""
    space, profile, flow = system.space, recover(system, x, *rates), system.flow.driven_by(x)
    stored, kinetic, dissipation = integrate(profile, energy_densities, *ENERGY_FIELDS)

    # The motion of the material, as a virtual one. Where it jumps, a point force works on the mean of both sides.
    cells = np.repeat(np.arange(space.mesh.first, space.mesh.last), space.nodes.shape[1])
    V, q, Omega = (
        f.reshape(len(f), *space.nodes.shape)
        for f in profile.in_cells(flow.growth * space.nodes.ravel(), cells, ("V", "q", "Omega"))
    )
    turning = product(pure(rotate(q, Omega)), space.get(x, "P")) / 2
    motion, shares = np.zeros((2, space.size))
    for name, values in (("r", V), ("P", turning)):
        stored_values = np.tensordot(space.embedding[name].T, values, 1) if space.planar else values
        np.add.at(motion, space.index[name], stored_values)
        np.add.at(shares, space.index[name], 1)
    motion = system.distribution.add_shares(motion) / np.maximum(system.distribution.add_shares(shares), 1)

    def power(terms: list[Term]) -> float:
        return float(-system.distribution.dot(system.assemble([(term, 1.0) for term in terms], x, *rates), motion))

    along = [term for term in system.loads if system.sources[term].at is None]
    fluids = [term for term in system.inertia if isinstance(system.sources[term], InternalFlow)]
    drag = power([term for term in along if system.sources[term].dissipates])
    # What acts at a station is passed on by the structure, in the rows of the rod there.
    work = power(along + fluids + system.passing_on + system.contacts.surfaces) - drag
    for body in system.problem.bodies:
        energy, gain = _body(system, body, x, *rates)
        kinetic, work = kinetic + energy, work + gain

    flux = 0.0
    if not system.problem.rod.closed:
        densities = energy_densities(*profile.at(np.array([0, flow.length]), ENERGY_FIELDS))
        flux = (densities[0] + densities[1]) @ (flow.speeds * [1, -1])
    return np.array([stored, kinetic, work, dissipation - drag, flux])


def _body(system: System, body: Body, x: Array, w: Array, a: Array) -> Array:
    """The kinetic energy of a body and its rate, which the station has taken from the work done there."""
    space, s, found = system.space, system.stations.place_of[id(body)], np.zeros(2)
    if s in space.station_group:
        ids, count = space.groups[space.station_group[s]][0][0], len(space.index["r"])
        (_, P), (v, P_t), (v_t, P_tt) = (
            (space.embed("r", z[ids[:count]]), space.embed("P", z[ids[count : count + len(space.index["P"])]]))
            for z in (x, w, a)
        )
        reference = space.rod.reference_frames(np.array(s))
        W, W_t = (rate(product(P, reference), product(change, reference)) for change in (P_t, P_tt))
        mass, inertia = body.mass().item(), body.inertia()
        found[:] = (mass * dot(v, v) + dot(W, inertia * W)) / 2, mass * dot(v, v_t) + dot(W, inertia * W_t)
    return system.distribution.sum(found)
