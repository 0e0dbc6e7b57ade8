"""The inertia of material that runs along the rod, in strong and in weak form."""

import ufl

from rodfem.algebra import Scalar, Vector, cross, dot, rotate, times, vector
from rodfem.forms.fields import CellFields, PointFields, d_ds


def convective_force(
    rhoA: Scalar, v: Scalar, v_t: Scalar, u: Vector, stretch: Vector = None, stretch_s: Vector = None
) -> Vector:
    """`ρA D²r/Dt²` in director components, where the shape stands still.

    Args:
        v, v_t: The speed of the material along the rod, and its rate.
        u: The Darboux components.
        stretch, stretch_s: `Rᵀ r'` and its derivative in `s`. Without them the rod neither stretches nor
            shears, and the result is `ρA (u2 v², −u1 v², v_t)`.
    """
    stretch = (0, 0, 1) if stretch is None else stretch
    stretch_s = (0, 0, 0) if stretch_s is None else stretch_s
    turning = cross(u, stretch)
    return vector(*(rhoA * (v**2 * (stretch_s[i] + turning[i]) + v_t * stretch[i]) for i in range(3)))


def convective_moment(rhoI: Vector, v: Scalar, v_t: Scalar, u: Vector, u_s: Vector) -> Vector:
    """`v² (J u' + u × J u) + v_t J u` in director components, where the shape stands still.

    Args:
        rhoI: `(ρ I1, ρ I2)`, so that `J = diag(ρ I1, ρ I2, ρ I1 + ρ I2)`.
        u, u_s: The Darboux components and their derivatives in `s`.
    """
    J = (rhoI[0], rhoI[1], rhoI[0] + rhoI[1])
    return v**2 * (times(J, u_s) + cross(u, times(J, u))) + v_t * times(J, u)


def _material_rate(rod: CellFields, mesh_rate: Vector, gradient: Vector) -> Vector:
    """The rate, at a fixed fraction of the length, of `mesh_rate + c gradient`."""
    c, c_t, e = rod.speed, rod.data("c_t"), _growth(rod)
    return rod.time_derivative(mesh_rate + c * gradient) + (c_t - c * e) * gradient


def _growth(rod: CellFields) -> ufl.Form:
    """`L_t / L`."""
    return rod.data("e") if rod.dynamic else 0


def translational_inertia(rod: CellFields) -> ufl.Form:
    rhoA, V = rod.rhoA, rod.velocity
    rhoA_t = rod.data("rhoA_t") if rod.dynamic else 0
    momentum_rate = rhoA * _material_rate(rod, rod.r_t, rod.r_s) + (rhoA_t + _growth(rod) * rhoA) * V
    return (dot(momentum_rate, rod.dr) - rod.speed * rhoA * dot(V, d_ds(rod.dr))) * rod.dx


def rotary_inertia(rod: CellFields) -> ufl.Form:
    J = rod.J
    H = times(J, rod.Omega)
    spin_rate = times(J, _material_rate(rod, rod.W, rod.U)) + cross(rod.W, H) + _growth(rod) * H
    if rod.dynamic:
        spin_rate += times(rod.data("J_t", 3), rod.Omega)
    # The variation of U is δΘ' + U × δΘ.
    return (dot(spin_rate, rod.dTheta) - rod.speed * dot(H, rod.variation(rod.U))) * rod.dx


def body_inertia(body: PointFields) -> ufl.Form:
    work = body.rhoA * dot(body.part("r", body.z_tt), body.dr)
    if body.framed:
        J, W = body.J, body.W
        work += dot(rotate(body.q, times(J, body.time_derivative(W)) + cross(W, times(J, W))), body.dtheta)
    return work * body.dx


def end_flux(rod: PointFields) -> ufl.Form:
    """The momentum and the angular momentum that material carries through an end."""
    momentum = rod.speed * rod.rhoA * rod.velocity
    if not rod.framed:  # it acts on the station, as a load does
        return rod.side * dot(momentum, rod.dr) * rod.dx
    work = dot(momentum, rod.part("r", rod.test))
    work += dot(rod.speed * times(rod.J, rod.Omega), rod.dTheta)
    return rod.side * work * rod.dx
