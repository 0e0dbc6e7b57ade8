"""The viscous metric in which a rod creeps towards equilibrium where Newton's method cannot be trusted."""

import ufl

from rodfem.algebra import dot
from rodfem.forms.fields import CellFields, d_ds, measure


def sliding(rod: CellFields) -> ufl.Form:
    r = rod.part("r", rod.trial)
    moving = dot(r, rod.dr)
    for i, (trial, test) in enumerate(zip(*(rod.stored("scalars", z) for z in (rod.trial, rod.test)), strict=True)):
        moving += rod.constant("shifts", rod.count("scalars"))[i] * trial * test
    return (moving / rod.constant("length") ** 2 + dot(d_ds(r), d_ds(rod.dr))) * rod.dx


def turning(rod: CellFields) -> ufl.Form:
    """At the nodes, since Gauss points do not see the rotation that alternates between them."""
    return 4 * dot(rod.part("P", rod.trial), rod.part("P", rod.test)) * measure(rod.degree, at_nodes=True)
