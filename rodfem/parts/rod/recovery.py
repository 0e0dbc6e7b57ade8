"""Recovers forces, moments and strains to the order of the positions.

The unknowns `n` and `M` are of one degree less than `r`, but are that much better at the Gauss points.
At the ends of a cell, the cell's own residual gives the resultants to order 2p. A polynomial through
both has the order p + 1 everywhere.
"""

from collections.abc import Sequence

import numpy as np

from rodfem.algebra import Array, conjugate, product, rate, rotate, unrotate, vector_part
from rodfem.core.system import System
from rodfem.fem.profile import Profile
from rodfem.fem.space import CELLS
from rodfem.fem.tips import settle_tips
from rodfem.forms.material import Material
from rodfem.forms.viscosity import viscous_stress
from rodfem.parts.line import Line
from rodfem.parts.rod.profile import RodProfile
from rodfem.parts.samples import Samples
from rodfem.parts.shares import stress_in_rows
from rodfem.polynomials import at_sample_points

FLUX_ROUNDS = 4  # of the iteration for the end resultants, where tension stiffens torsion; else one is exact


def recover(system: System, line: Line, x: Array, *rates: Array) -> Profile:
    """Collective."""
    space = line.space
    states = (x, *rates)
    samples = Samples.of(line, x)
    properties = samples.properties
    law = Material(properties)
    c = samples.speed
    rhoA, J = properties["rhoA"], properties["J"]

    fields = {name: space.get(x, name) for name in ("r", "P")}
    q = product(at_sample_points(fields["P"]), properties["Q0"])
    r_t = W = np.zeros((3, 1, 1))
    if rates:
        r_t, P_t = (at_sample_points(space.get(rates[0], name)) for name in ("r", "P"))
        W = rate(q, product(P_t, properties["Q0"]))

    viscous = np.zeros((2, 3, 1, 1))
    if space.viscous:
        viscous = stress_in_rows(space, line.viscous_rows(viscous_stress, states), np.diff(samples.mesh.local), q)
    force, moment = _end_resultants(system, line, fields["P"][:, :, :2], states)
    inelastic = viscous + line.shares.at(q, states)

    # These are the elastic parts, from which the strains follow.
    N = unrotate(q, np.concatenate([force, space.get(x, "n")], axis=2))
    m = np.concatenate([unrotate(q[:, :, :2], moment), space.get(x, "M")], axis=2)
    N[:, :, :2] += (unrotate(q, samples.flow.carried(rhoA, c, 1) * r_t) - inelastic[0])[:, :, :2]
    m[:, :, :2] += (c * J * W - inelastic[1])[:, :, :2]
    # The unknown M lacks the torque that tension adds.
    m[2, :, 2:] *= law.torque_ratio(N)[:, 2:]

    flux = samples.flow.carried(rhoA, c, 2)
    if flux.any() or c.any():
        _add_flux(N, m, flux, c**2 * J, law, rounds=FLUX_ROUNDS if properties["stiffening"].any() else 1)
    settle_tips(space.mesh, N, law.C_N)
    settle_tips(space.mesh, m, law.C_M)
    stretch, U = law.strains(N, m)
    M = np.concatenate([m[:2], m[2:] / law.torque_ratio(N)])

    fields |= samples.fields() | {"r_t": r_t, "W": W, "frame": q, "stretch": stretch, "U": U}
    fields |= {"n": rotate(q, N + inelastic[0]), "m": m + inelastic[1]}
    fields |= {"V": r_t + c * rotate(q, stretch), "Omega": W + c * U}
    fields["stored"] = law.energy(N, M)[None]
    fields["dissipation"] = 2 * law.energy(*viscous)[None] / samples.relaxation_times
    if outline := samples.rod.section.outline:
        # These are smooth where the section runs out, and the resultants themselves vanish.
        shape = type(outline)(*(size[0] for size in samples.sizes))
        tension = (N + viscous[0])[2]
        bending = (m + viscous[1])[:2]
        stresses = (tension / shape.A, *(bending / shape.I), M[2] / shape.torsion_constant)
        fields["resultants over section"] = np.array(stresses)
    return RodProfile(samples.rod, samples.mesh, space.origin, fields)


def _end_resultants(system: System, line: Line, P: Array, states: Sequence[Array]) -> tuple[Array, Array]:
    """The force and the moment at both ends of each cell, less the momentum flux."""
    system.read_state(states[0], slopes=False)
    blocks = system.assembly.blocks(states)[CELLS]
    return line.end_rows("r", blocks), vector_part(product(line.end_rows("P", blocks), conjugate(P))) / 2


def _add_flux(N: Array, m: Array, linear: Array, angular: Array, law: Material, rounds: int) -> None:
    """Turn the resultants at the ends of the cells into the true ones, whose strains set the flux.

    Args:
        linear, angular: `ρA v²` and `J v²`.
    """
    without_flux = np.array([N, m])
    # Each component is linear in itself, and they are coupled only through the stiffening of torsion.
    for _ in range(rounds):
        stretch, U = law.strains(N, m)
        error = np.array([N - linear * stretch, m - angular * U]) - without_flux
        C_N, C_M = law.compliances(N)
        for unknown, residual, slope in zip((N, m), error, (linear * C_N, angular * C_M), strict=True):
            # At a wave speed the resultant drops out of the balance; there it is left as it is.
            unknown[:, :, :2] -= (residual / np.where(slope == 1, np.inf, 1 - slope))[:, :, :2]
