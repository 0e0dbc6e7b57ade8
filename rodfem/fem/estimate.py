"""Estimates of the error of a mesh, cell by cell, and the finer mesh that they ask for."""

from functools import cache

import numpy as np
from numpy.polynomial import Legendre

from rodfem.algebra import Array, dot, rotate
from rodfem.errors import SolveError
from rodfem.fem.mesh import MOST_REFINED, NARROWEST, Mesh
from rodfem.fem.profile import Profile, lagrange
from rodfem.fem.space import Space
from rodfem.fem.tips import tips
from rodfem.forms.fields import gauss_rule, lobatto_rule

# The error of a smooth cell has nearly vanished again at its ends. Where the rod is not smooth, it is passed on.
ON_A_SPLINE = 4  # the knots in a cell do that, and it adds up from cell to cell
AT_A_TIP = 10  # the equations are singular where the section runs out, and the residual does not show at that end


@cache
def _rules(degree: int) -> tuple[Array, Array, float]:
    """From nodes to end slopes, from Gauss points to ends, and the largest integral of the Legendre polynomial."""
    ends, bump = np.array([0.0, 1.0]), Legendre.basis(degree, (0, 1)).integ(lbnd=0)
    slopes, values = lagrange(lobatto_rule(degree)[0], ends, order=1).T, lagrange(gauss_rule(degree)[0], ends).T
    return slopes, values, float(np.abs(bump(gauss_rule(degree)[0])).max())


def cell_errors(profile: Profile) -> Array:
    """For each of this rank's cells, the error of its positions over the length, and that of its frames.

    The equations hold at the Gauss points. So the residual of `r' = R stretch` in a cell is a multiple of the
    Legendre polynomial, whose size shows at the ends, where the recovered fields are far more accurate. These
    hold the balance laws with all their inertia. The integral of the residual is the error.
    """
    fields, sizes = profile.fields, np.diff(profile.mesh.local)[:, None]
    slopes, values, bump = _rules(profile.mesh.degree)
    stretching = fields["r"] @ slopes - sizes * rotate(fields["frame"][:, :, :2], fields["stretch"][:, :, :2])
    turning = sizes * (fields["U"][:, :, 2:] @ values - fields["U"][:, :, :2])
    errors = np.array([np.sqrt(dot(mismatch, mismatch)).mean(axis=1) for mismatch in (stretching, turning)])
    curve = profile.rod.curve
    if not (curve.analytic or curve.taut):
        errors *= ON_A_SPLINE
    for cell, _, _ in tips(profile.mesh, fields["C_M"]):
        errors[:, cell] *= AT_A_TIP
    return bump * errors / [[profile.mesh.vertices[-1]], [1]]


def largest_error(profile: Profile) -> float:
    return float(np.max(profile.mesh.comm.allgather(cell_errors(profile)[0].max(initial=0))))


def frequency_errors(space: Space, vectors: Array, metric: Array) -> Array:
    """For each mode and cell, its share of the mode's relative error: from the square of its last Legendre term."""
    degree, shares = space.degree, np.diff(space.mesh.local) / space.rod.length
    nodes = lobatto_rule(degree)[0]
    last = np.linalg.inv(np.polynomial.legendre.legvander(2 * nodes - 1, degree))[-1]
    errors = np.zeros((len(vectors), len(shares)))
    for name in ("r", "P"):
        index = space.index[name]
        weight = metric[index[:1, :, :1]] / space.node_shares[index[:1, :, :1]]
        errors += (np.abs((np.sqrt(weight) * vectors[:, index]) @ last) ** 2).sum(axis=1) * shares
    kinematic = metric * space.filled({"r": 1, "P": 1})
    return errors / (2 * space.distribution.dot(np.abs(vectors) ** 2, kinematic)[:, None])


def refined(mesh: Mesh, excess: Array, order: float, reached: str) -> Mesh:
    """Split each of this rank's cells whose error is `excess` times too large. Collective."""
    excess = np.concatenate(mesh.comm.allgather(excess))
    # Cells that are nearly too coarse are split too, or they would ask for another round.
    parts = np.ceil((2 * np.nan_to_num(excess, nan=1e9)) ** (1 / order)).clip(1, 4).astype(int)
    sizes = np.diff(mesh.vertices) / parts
    if parts.sum() > MOST_REFINED or sizes.min() < NARROWEST * mesh.vertices[-1]:
        raise unreached(mesh, reached)
    return mesh.split(parts)


def unreached(mesh: Mesh, reached: str) -> SolveError:
    return SolveError(
        f"the tolerance cannot be reached: {reached} on {mesh.cells} cells of degree {mesh.degree}. "
        "Ask for less, or give the rod its cells"
    )
