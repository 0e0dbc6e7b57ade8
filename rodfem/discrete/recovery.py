"""Recovers forces, moments and strains to the order of the positions.

The unknowns `n` and `M` are of one degree less than `r`, but are that much better at the Gauss points.
At the ends of a cell, the cell's own residual gives the resultants to order 2p. A polynomial through
both has the order p + 1 everywhere.
"""

from collections.abc import Mapping

import numpy as np

from rodfem.algebra import Array, conjugate, product, rotate, unrotate, vector_part
from rodfem.discrete.profile import Profile, sample_points
from rodfem.discrete.system import CELLS, System
from rodfem.errors import on_every_rank
from rodfem.forms.fields import AT_NODES, PROPERTIES, count, layout
from rodfem.forms.material import strains, torque_ratio
from rodfem.model.values import evaluate


def reactions(system: System, x: Array) -> Array:
    """The force and the moment that each support exerts. Collective."""
    space, holds = system.space, system.stations.holds
    values = np.zeros((len(holds), 2, 3))
    for i, hold in enumerate(holds):
        if hold.s in space.support_group:
            values[i] = space.at_support(x, hold)[2:]
    return system.distribution.sum(values)


def recover(system: System, x: Array) -> Profile:
    """The fields of a steady solution. Collective."""
    space, rod = system.space, system.problem.rod.frozen()
    s = space.mesh.points(sample_points(rod.degree))
    with on_every_rank(system.problem.comm):
        at_ends = rod.sample(s[:, :2])
        dimensions = rod.section.outline.dimensions if rod.section.outline else ()
        outline = [np.array(evaluate(size, s), ndmin=2)[None] for size in dimensions]
    properties = {name: _join(at_ends[name], system.data[name]) for name in PROPERTIES}
    properties = {name: values[0] if PROPERTIES[name] == 1 else values for name, values in properties.items()}
    fields = {name: space.get(x, name) for name in ("r", "P")}
    profile = Profile(rod, space.mesh, space.origin, fields)
    cells = np.repeat(np.arange(space.mesh.first, space.mesh.last), s.shape[1])
    q = profile.in_cells(s.ravel(), cells, ["q"])[0].reshape(4, *s.shape)

    force, moment = _end_resultants(system, x, fields["P"][:, :, :2])
    N = unrotate(q, np.concatenate([force, space.get(x, "n")], axis=2))
    m = np.concatenate([unrotate(q[:, :, :2], moment), space.get(x, "M")], axis=2)
    # The unknown M lacks the torque that tension adds.
    m[2, :, 2:] *= torque_ratio(N, properties)[:, 2:]
    flux = system.momentum_flux(properties["rhoA"][None])
    if system.speeds[0] or system.fluid_momentum_flux:
        _add_flux(N, m, flux, system.speeds[0] ** 2 * properties["J"], properties)
    stretch, U = strains(N, m, properties)
    fields |= {"n": rotate(q, N), "m": m, "stretch": stretch, "U": U, "J": properties["J"], "C_M": properties["C_M"]}
    fields |= {"mass": properties["rhoA"][None] + system.fluid_mass, "momentum flux": flux}
    fields |= {f"size {i}": size for i, size in enumerate(outline)}
    fields["shear torque"] = m[2:] / torque_ratio(N, properties)
    return profile


def _join(at_ends: Array, inside: Array) -> Array:
    return at_ends if at_ends.shape[2] == 1 else np.concatenate([at_ends, inside], axis=2)


def _end_resultants(system: System, x: Array, P: Array) -> tuple[Array, Array]:
    """The force and the moment at both ends of each cell, less the momentum flux."""
    space, per_node = system.space, count(AT_NODES, system.space.planar)
    rows = system.residual_blocks(None, x)[CELLS][:, : 2 * per_node].reshape(-1, 2, per_node).transpose(2, 0, 1)
    force, on_P = (space.embed(name, rows[layout(AT_NODES, space.planar)[name]] * [-1, 1]) for name in ("r", "P"))
    return force, vector_part(product(on_P, conjugate(P))) / 2


def _add_flux(N: Array, m: Array, linear: Array, angular: Array, properties: Mapping[str, Array]) -> None:
    """Turn the resultants at the ends of the cells into the true ones, whose strains set the flux.

    Args:
        linear, angular: `ρA v²` and `J v²`.
    """
    without_flux = np.array([N, m])
    # Each component is linear in itself, and they are coupled only through the stiffening of torsion.
    for _ in range(4 if properties["stiffening"].any() else 1):
        stretch, U = strains(N, m, properties)
        error = np.array([N - linear * stretch, m - angular * U]) - without_flux
        C_M = np.broadcast_arrays(*properties["C_M"][:2], properties["C_M"][2] / torque_ratio(N, properties))
        for unknown, residual, slope in zip((N, m), error, (linear * properties["C_N"], angular * C_M), strict=True):
            # At a wave speed the resultant drops out of the balance; there it is left as it is.
            unknown[:, :, :2] -= (residual / np.where(slope == 1, np.inf, 1 - slope))[:, :, :2]
