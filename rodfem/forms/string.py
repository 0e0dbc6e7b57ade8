"""A string: a line that carries tension only, and has no frames.

Its law has two pieces. Where it is taut, `|r'| = 1 + T / EA`, and the force `n` is `T` along `r'`. Where it is slack,
`n` vanishes and `|r'|` may be anything less. The compliance `c` gives the equations one unit, and changes no solution.
"""

from functools import cached_property
from typing import Any, NoReturn

import ufl

from rodfem.algebra import Scalar, Vector, dot, vector
from rodfem.errors import InputError
from rodfem.forms.fields import CellFields, Fields, PointFields, d_ds
from rodfem.forms.material import Material
from rodfem.forms.motion import Motion
from rodfem.forms.viscosity import material_rate, upwind_values

TINY = 1e-150  # keeps a direction finite where its vector vanishes
BARELY_TAUT = 1e-12  # a string that rounding alone makes slack has the stiffness of a taut one
SLACK_STIFFNESS = 1e-12  # of the forces; it moves a frequency by as much
BIAS = 1e-6  # of the momentum flux: where the force at an end is smaller, the nodes give the direction


def unit(v: Vector) -> Vector:
    return v / (dot(v, v) + TINY) ** 0.5


def slope_of(r_s: Vector, n: Vector, c: Scalar, material: Material) -> Vector:
    """`r'` of a taut string by its law, for UFL and NumPy alike. That of the nodes is exact at Gauss points only."""
    direction = unit(r_s + c * n)
    return (1 + material.extension(dot(n, direction))) * direction


def tension(string: CellFields) -> ufl.Form:
    """The variation of the augmented Lagrangian `(|r' + c n| − 1)₊² / 2(c + 1/EA) − c n² / 2`, for both pieces."""
    n, dn, c = string.part("n"), string.part("n", string.test), string.uniform("augmentation")
    trial = string.r_s + c * n
    excess = ufl.sqrt(dot(trial, trial) + TINY) - 1
    force = ufl.conditional(ufl.gt(excess, -BARELY_TAUT), excess, 0) / (c + string.material.extension(1)) * unit(trial)
    work = dot(force, d_ds(string.dr)) + c * dot(force - n, dn)
    if string.count("n_upwind"):
        work += dot(_viscous_force(string), d_ds(string.dr)) + upwind_values(string, "n")
    return work * string.dx


def tension_by_pieces(string: CellFields) -> ufl.Form:
    """The same law for a time step, in which each point is told whether it is taut."""
    is_taut = string.data("taut")
    work = is_taut * _while_taut(string) + (1 - is_taut) * _while_slack(string) + _against_ripples(string)
    if string.count("n_upwind"):
        work += is_taut * dot(_viscous_force(string), d_ds(string.dr)) + upwind_values(string, "n")
    return work * string.dx


def _while_taut(string: CellFields) -> Scalar:
    """With a `lag`, the law holds for the extension that it is heading for. If that is to be zero, nothing changes."""
    n, c, direction = string.part("n"), string.uniform("augmentation"), unit(string.r_s)
    stretch, tension = dot(direction, string.r_s), dot(direction, n)
    stretching = dot(direction, d_ds(string.r_t)) - string.data("e") * stretch
    too_long = stretch - 1 + string.data("lag") * stretching - string.material.extension(tension)
    law = too_long * direction + c * (tension * direction - n)
    return dot(n, d_ds(string.dr)) + dot(law, string.part("n", string.test))


def _while_slack(string: CellFields) -> Scalar:
    """A trace of tension keeps what has no mass either from going astray."""
    c, direction = string.uniform("augmentation"), unit(string.r_s)
    error = string.part("n")
    if string.count("n_upwind"):
        # `n` acts on nothing, but keeps up with any extension. Else its rate would spike when the point turns taut.
        extension, compliance = dot(direction, string.r_s) - 1, string.material.extension(1)
        is_stretched = ufl.And(ufl.gt(extension, 0), ufl.gt(compliance, 0))
        error -= ufl.conditional(is_stretched, extension / (compliance + TINY), 0) * direction
    return SLACK_STIFFNESS / c * dot(string.r_s, d_ds(string.dr)) - c * dot(error, string.part("n", string.test))


def _against_ripples(string: CellFields) -> Scalar:
    """A viscosity on the highest Legendre term of each cell, which a motion that the mesh resolves does not have."""
    ripple, virtual = string.r_t, string.dr
    for _ in range(string.degree):
        ripple, virtual = d_ds(ripple), d_ds(virtual)
    return string.data("ripple viscosity") * dot(ripple, virtual)


def slack_stiffness(string: CellFields) -> ufl.Form:
    """In the Jacobian alone, so that it changes no solution. What no load reaches then keeps its shape."""
    stiffness = SLACK_STIFFNESS / string.uniform("augmentation") * (string.constant("a", 3)[0] if string.dynamic else 1)
    return stiffness * dot(d_ds(string.part("r", string.trial)), d_ds(string.dr)) * string.dx


def viscous_stress(string: CellFields) -> ufl.Form:
    return dot(_viscous_force(string), string.part("n", string.test)) * string.dx


def _viscous_force(string: CellFields) -> Vector:
    """A string that does not stretch has none."""
    direction = unit(string.r_s)
    damping = ufl.conditional(ufl.gt(string.material.extension(1), 0), string.data("damping"), 0)
    return damping * dot(material_rate(string, "n"), direction) * direction


def _missing(what: str) -> Any:
    def refuse(_: object) -> NoReturn:
        raise InputError(f"a string (EI=0) has no frames, and so {what}. Give the section EI and GJ")

    return property(refuse)


class _Frameless(Fields):
    framed = False
    q = W = U = d1 = d2 = frame = Omega = dTheta = _missing("nothing can turn with its sections")
    dtheta = _missing("takes no moment")

    @property
    def d3(self) -> Vector:
        return self.tangent


class StringCells(_Frameless, CellFields):
    def motion(self) -> Motion:
        slope = slope_of(self.r_s, self.part("n"), self.uniform("augmentation"), self.material)
        return Motion(self.part("r"), self.r_t, slope)


class StringPoints(_Frameless, PointFields):
    """At an end the string points along the force there. At any other station it has a kink, and no tangent.

    `point_force` lacks the momentum flux through an end. The true force would not tell on which side of it the flux is.
    """

    def _slope(self) -> Vector:
        return self._along_the_force("rough tangent")

    @cached_property
    def velocity(self) -> Vector:
        return self.r_t + self.speed * self._along_the_force("rough flow")

    def _along_the_force(self, name: str) -> Vector:
        """Each use has its own symbol for the rough direction, so that one can see which of them a load makes."""
        rough, flux = self.data(name, 3), self.data("whole flux")
        share = vector(*(self._share[i] for i in range(3)))
        effective = self.side * self.part("point_force") - share + self.data("whole momentum") * self.r_t
        outrun = ufl.conditional(ufl.And(ufl.gt(flux, 0), ufl.lt(dot(effective, rough), 0)), -1, 1)
        direction = unit(outrun * effective + (BIAS * flux + TINY**0.25) * rough)
        tension = (dot(effective, direction) + flux) / (1 - self.material.extension(flux))
        return (1 + self.material.extension(tension)) * direction
