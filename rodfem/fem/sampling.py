"""The numbers that the forms read, by their names there."""

from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.core.unknowns import Role
from rodfem.fem.flow import Flow
from rodfem.fem.space import Space
from rodfem.polynomials import gauss_rule, lagrange, lobatto_rule


def sample(space: Space, flow: Flow, s: Array, everything: bool = True) -> dict[str, Any]:
    """At drawn arclengths: all the data, or only those that can change."""
    data: dict[str, Any] = space.rod.sample(s, everything, flow.growth, flow.travel)
    if everything:
        data |= {"s": s, "origin": space.origin, "length": space.rod.length, "rhoA_t": 0, "J_t": 0}
        data["shifts"] = [kind.role is Role.POSITION for kind in space.scalar_kinds]
        data |= {f"embedding {name}": matrix.ravel() for name, matrix in space.embedding.items()}
    if flow.growth != 1:
        data["s"] = flow.growth * s
    if everything or flow.problem.speed is not None:
        data |= {"c": flow.speed_at(s), "c_t": flow.speed_at(s, flow.accelerations)}
        data["e"] = (flow.speeds[0] - flow.speeds[1]) / flow.length

    if s is space.gauss_points and _mass_may_differ_along(space, data, s):
        if flow.speeds.any() or flow.travel:
            data |= _travelling_mass(space, flow, data["c"])
        else:
            data |= {"rhoA_t": 0, "J_t": 0}
    return data


def _mass_may_differ_along(space: Space, data: dict[str, Array], s: Array) -> bool:
    if space.degree == 1:  # with one Gauss point in a cell, the shape of the data does not tell
        return space.rod.section.varies
    if "rhoA" not in data:
        return False
    points = max(data["rhoA"].shape[2], data["J"].shape[2])
    return points == s.shape[1]


def _travelling_mass(space: Space, flow: Flow, c: Array | float) -> dict[str, Array]:
    """The inertia that passes each point, and its rate there.

    Both come from one continuous interpolant, so that they cancel exactly in the weak form where the rod
    moves uniformly. A splice then exerts no false force, however sharp it is.
    """
    rod = space.rod
    nodes = lobatto_rule(space.degree)[0]
    points = gauss_rule(space.degree)[0]
    s = np.outer(space.mesh.local[:-1], 1 - nodes) + np.outer(space.mesh.local[1:], nodes)  # cells share their ends
    at_nodes = rod.section.sample(rod.material_at(s, flow.growth, flow.travel))
    sizes = flow.growth * np.diff(space.mesh.local)[:, None]

    data = {}
    for name in ("rhoA", "J"):
        if at_nodes[name].shape[2] > 1:
            data[name] = at_nodes[name] @ lagrange(nodes, points).T
            data[f"{name}_t"] = -c * (at_nodes[name] @ lagrange(nodes, points, order=1).T) / sizes
    return data


def upwinding(space: Space, flow: Flow) -> dict[str, Array]:
    """For the start and the end of each cell: how its upwind value is found, and how it enters the rates."""
    mesh = space.mesh
    points, weights = gauss_rule(space.degree)
    sizes = flow.growth * np.diff(mesh.local)[:, None]
    c = np.broadcast_to(flow.speed_at(mesh.local), mesh.local.shape)[:, None]
    outflow = np.array([c[:-1] < 0, c[1:] >= 0])
    inflow = np.array([c[:-1].clip(0), -c[1:].clip(None, 0)])

    boundary = np.zeros((2, len(sizes), 1), bool)
    if not space.rod.closed:
        boundary[0, :1] = mesh.first == 0
        boundary[1, -1:] = mesh.last == mesh.cells
    gives = outflow | (boundary & (inflow == 0))
    inlet = boundary & (inflow > 0)

    # The polynomial that has the same integrals against all others as a unit spike at that end.
    spikes = (lagrange(points, np.array([0.0, 1.0])) / weights)[:, None] / sizes
    return {
        "reach": np.array([-points, 1 - points])[:, None] * sizes,
        "lift": inflow * spikes,
        "lift at the end": inflow * space.degree**2 / sizes,
        "gives": gives / sizes,
        "inlet": inlet / np.where(inflow > 0, inflow * space.degree**2, 1),
        "c at the end": np.array([c[:-1], c[1:]]),
    }
