"""Kelvin-Voigt damping on the rate at which the material, not the place, is strained.

The strains are the compliances times the unknowns `n` and `M`, which jump between cells. So their
material rate has an upwind term, and each vertex holds the values that the material brings to it.
"""

from math import factorial

import ufl

from rodfem.algebra import Scalar, Vector, cross, dot, rotate, unrotate, vector
from rodfem.forms.fields import CellFields, d_ds


def viscosity(rod: CellFields) -> ufl.Form:
    force, moment = _stresses(rod)
    work = dot(force, rod.variation(unrotate(rod.q, rod.r_s))) + dot(moment, rod.variation(rod.U))
    return (work + upwind_values(rod, "n") + upwind_values(rod, "M")) * rod.dx


def viscous_stress(rod: CellFields) -> ufl.Form:
    force, moment = _stresses(rod)
    return (dot(rotate(rod.q, force), rod.part("n", rod.test)) + dot(moment, rod.part("M", rod.test))) * rod.dx


def _stresses(rod: CellFields) -> tuple[Vector, Vector]:
    """In director components. A rigid direction has no strain, and so no viscous stress."""
    N = unrotate(rod.q, rod.part("n"))
    rates = (unrotate(rod.q, material_rate(rod, "n")) - cross(rod.Omega, N), material_rate(rod, "M"))
    force, moment = (
        vector(*(ufl.conditional(ufl.gt(compliance[i], 0), rod.data("damping"), 0) * rate[i] for i in range(3)))
        for compliance, rate in zip((rod.properties["C_N"], rod.properties["C_M"]), rates, strict=True)
    )
    return force, moment


def _at_end(rod: CellFields, f: Vector, end: int, degree: int) -> Vector:
    """The value of a polynomial at the start (0) or the end (1) of its cell, by its Taylor series."""
    total = f
    for order in range(1, degree + 1):
        f = d_ds(f)
        total = total + rod.data("reach", 2)[end] ** order / factorial(order) * f
    return total


def _jump(rod: CellFields, name: str, end: int) -> Vector:
    return _at_end(rod, rod.part(name), end, rod.degree - 1) - _at_end(rod, rod.part(f"{name}_upwind"), end, 1)


def material_rate(rod: CellFields, name: str) -> Vector:
    lifted = [rod.data("lift", 2)[end] * _jump(rod, name, end) for end in (0, 1)]
    return rod.part(name, rod.z_t) + rod.speed * d_ds(rod.part(name)) + lifted[0] + lifted[1]


def upwind_values(rod: CellFields, name: str) -> Scalar:
    """A vertex takes the value of the cell before it. At an inlet, the material comes in relaxed."""
    total = 0
    for end in (0, 1):
        jump = _jump(rod, name, end)
        rate = _at_end(rod, rod.part(name, rod.z_t), end, rod.degree - 1) + rod.data("lift at the end", 2)[end] * jump
        rate += rod.data("c at the end", 2)[end] * _at_end(rod, d_ds(rod.part(name)), end, rod.degree - 2)
        if name == "n" and rod.framed:
            rate -= cross(rotate(rod.q, rod.Omega), rod.part("n"))
        error = rod.data("gives", 2)[end] * jump + rod.data("inlet", 2)[end] * rate
        total -= dot(error, _at_end(rod, rod.part(f"{name}_upwind", rod.test), end, 1))
    return total
