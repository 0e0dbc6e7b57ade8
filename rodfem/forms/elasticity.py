"""The elastic part of the weak form: the first variation of a mixed potential."""

from typing import Any

from rodfem.algebra import dot, times, unrotate
from rodfem.forms.fields import CellFields, measure


def elasticity(rod: CellFields) -> Any:
    C_N, C_M, stiffening = (rod.properties[name] for name in ("C_N", "C_M", "stiffening"))
    n, M = rod.part("n"), rod.part("M")
    N, bending = unrotate(rod.q, n), rod.U - rod.properties["u0"]
    stretching = dot(n, rod.r_s) - N[2] - dot(N, times(C_N, N)) / 2
    turning = dot(M, bending) - dot(M, times(C_M, M)) / 2 + N[2] * stiffening * bending[2] ** 2 / 2
    # Only as many Gauss points as the degree: that is what removes locking.
    return rod.variation(stretching + turning) * rod.dx


def unit_quaternions(rod: CellFields) -> Any:
    P = rod.part("P")
    return rod.variation(rod.part("multiplier")[0] * (dot(P, P) - 1) / 2) * measure(rod.degree, at_nodes=True)
