"""The elastic part of the weak form: the first variation of a mixed potential."""

import ufl

from rodfem.algebra import dot
from rodfem.forms.fields import CellFields, measure


def elasticity(rod: CellFields) -> ufl.Form:
    potential = rod.material.potential(rod.part("n"), rod.part("M"), rod.q, rod.r_s, rod.U)
    # Only as many Gauss points as the degree: that is what removes locking.
    return rod.variation(potential) * rod.dx


def unit_quaternions(rod: CellFields) -> ufl.Form:
    P = rod.part("P")
    return rod.variation(rod.part("multiplier")[0] * (dot(P, P) - 1) / 2) * measure(rod.degree, at_nodes=True)
