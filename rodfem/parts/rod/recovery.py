"""Recovers forces, moments and strains to the order of the positions.

The unknowns `n` and `M` are of one degree less than `r`, but are that much better at the Gauss points.
At the ends of a cell, the cell's own residual gives the resultants to order 2p. A polynomial through
both has the order p + 1 everywhere.
"""

from collections.abc import Mapping

import numpy as np

from rodfem.algebra import Array, conjugate, product, rate, rotate, unrotate, vector_part
from rodfem.core.system import System
from rodfem.errors import on_every_rank
from rodfem.fem.profile import Profile, at_sample_points, sample_points
from rodfem.fem.tips import settle_tips
from rodfem.forms.fields import AT_NODES, PROPERTIES, count, layout
from rodfem.forms.material import strains, torque_ratio
from rodfem.parts.line import CELLS
from rodfem.parts.shares import stress_in_rows
from rodfem.values.expressions import evaluate


def reactions(system: System, x: Array) -> Array:
    """The force and the moment that each support exerts. Collective."""
    space, holds = system.space, system.stations.holds
    values = np.zeros((len(holds), 2, 3))
    for i, hold in enumerate(holds):
        if hold.s in space.support_group:
            values[i] = space.at_support(x, hold)[2:]
    return system.distribution.sum(values)


def recover(system: System, x: Array, *rates: Array) -> Profile:
    """The fields of a solution, and if it is in motion its first and second rates. Collective."""
    space, rod, flow = system.space, system.problem.rod.frozen(), system.flow.driven_by(x)
    drawn = space.mesh.points(sample_points(space.degree))
    drawn[:, :2] = system.stations.alongs.off_breaks(drawn[:, :2])
    with on_every_rank(system.problem.comm):
        at_ends = rod.sample(drawn[:, :2], True, flow.growth, flow.travel)
        dimensions = rod.section.outline.dimensions if rod.section.outline else ()
        material = rod.material_at(drawn, flow.growth, flow.travel)
        outline = [np.array(evaluate(size, material), ndmin=2)[None] for size in dimensions]
    properties = {name: _join(at_ends[name], system.data[name]) for name in (*PROPERTIES, "damping")}
    rhoA, J, c = properties["rhoA"], properties["J"], np.array(flow.speed_at(drawn), ndmin=2)[None]
    law = properties | {"stiffening": properties["stiffening"][0]}
    fields = {name: space.get(x, name) for name in ("r", "P")}
    profile = Profile(rod, space.mesh.stretched(flow.growth), space.origin, fields)
    P = at_sample_points(fields["P"])
    q = product(P, properties["Q0"])
    r_t = W = np.zeros((3, 1, 1))
    if rates:
        r_t, P_t = (at_sample_points(space.get(rates[0], name)) for name in ("r", "P"))
        W = rate(q, product(P_t, properties["Q0"]))

    # Until the end these are the elastic parts, from which the strains follow.
    viscous = _viscous_stress(system, q, x, *rates)
    force, moment = _end_resultants(system, fields["P"][:, :, :2], x, *rates)
    shares = system.shares.at(q, np.diff(profile.mesh.local), (x, *rates))
    inelastic = viscous + shares
    N = unrotate(q, np.concatenate([force, space.get(x, "n")], axis=2))
    m = np.concatenate([unrotate(q[:, :, :2], moment), space.get(x, "M")], axis=2)
    N[:, :, :2] += (unrotate(q, flow.carried(rhoA, c, 1) * r_t) - inelastic[0])[:, :, :2]
    m[:, :, :2] += (c * J * W - inelastic[1])[:, :, :2]
    # The unknown M lacks the torque that tension adds.
    m[2, :, 2:] *= torque_ratio(N, law)[:, 2:]
    flux = flow.carried(rhoA, c, 2)
    if flux.any() or c.any():
        _add_flux(N, m, flux, c**2 * J, law)
    settle_tips(space.mesh, N, law["C_N"])
    settle_tips(space.mesh, m, law["C_M"])
    stretch, U = strains(N, m, law)
    fields |= {"r_t": r_t, "W": W}
    fields |= {"n": rotate(q, N + inelastic[0]), "m": m + inelastic[1], "stretch": stretch, "U": U, "c": c, "frame": q}
    fields |= {"V": r_t + c * rotate(q, stretch), "Omega": W + c * U}
    shear_torque = m[2:] / torque_ratio(N, law)
    if rod.section.outline:
        # These are smooth where the section runs out, and the resultants themselves vanish.
        shape = type(rod.section.outline)(*(size[0] for size in outline))
        tension, bending = (N + viscous[0])[2], (m + viscous[1])[:2]
        stresses = (tension / shape.A, *(bending / shape.I), shear_torque[0] / shape.torsion_constant)
        fields["resultants over section"] = np.array(stresses)
    fields |= {"rhoA": rhoA, "J": J, "C_M": properties["C_M"], "mass": rhoA + flow.fluid_mass, "momentum flux": flux}
    compliances = np.concatenate(np.broadcast_arrays(properties["C_N"], properties["C_M"]))
    elastic, viscous = np.concatenate([N, m[:2], shear_torque]), np.concatenate(viscous)
    fields["stored"] = (compliances * elastic**2).sum(axis=0, keepdims=True) / 2
    times = np.where(properties["damping"] > 0, properties["damping"], np.inf)
    fields["dissipation"] = (compliances * viscous**2).sum(axis=0, keepdims=True) / times
    fields |= {f"size {i}": size for i, size in enumerate(outline)}
    return profile


def _join(at_ends: Array, inside: Array) -> Array:
    return at_ends if at_ends.shape[2] == 1 else np.concatenate([at_ends, inside], axis=2)


def _end_resultants(system: System, P: Array, *states: Array) -> tuple[Array, Array]:
    """The force and the moment at both ends of each cell, less the momentum flux."""
    space, per_node = system.space, count(AT_NODES, system.space.planar)
    blocks = system.residual_blocks(None, *states)[CELLS]
    rows = blocks[:, : 2 * per_node].reshape(-1, 2, per_node).transpose(2, 0, 1)
    force, on_P = (space.embed(name, rows[layout(AT_NODES, space.planar)[name]] * [-1, 1]) for name in ("r", "P"))
    return force, vector_part(product(on_P, conjugate(P))) / 2


def _viscous_stress(system: System, q: Array, *states: Array) -> Array:
    """The viscous force and moment in director components, carried out to the ends of the cells."""
    space = system.space
    if not space.viscous:
        return np.zeros((2, 3, 1, 1))
    rows = system.assemble([(system.viscous_stress, 1.0)], *states)
    return stress_in_rows(space, rows, system.flow.growth * np.diff(space.mesh.local), q)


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
