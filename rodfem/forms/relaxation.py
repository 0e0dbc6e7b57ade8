"""The viscous metric in which a rod creeps towards equilibrium where Newton's method cannot be trusted."""

from typing import Any

from rodfem.algebra import dot
from rodfem.forms.fields import CellFields, d_ds, measure


def sliding(rod: CellFields) -> Any:
    r = rod.part("r", rod.trial)
    return (dot(r, rod.dr) / rod.constant("length") ** 2 + dot(d_ds(r), d_ds(rod.dr))) * rod.dx


def turning(rod: CellFields) -> Any:
    """At the nodes, since Gauss points do not see the rotation that alternates between them."""
    return 4 * dot(rod.part("P", rod.trial), rod.part("P", rod.test)) * measure(rod.degree, at_nodes=True)
