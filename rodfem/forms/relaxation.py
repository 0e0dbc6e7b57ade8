"""The viscous metric in which a rod creeps towards equilibrium where Newton's method cannot be trusted."""

from typing import Any

from rodfem.algebra import dot
from rodfem.forms.fields import CellFields, d_ds, measure


def relaxation(rod: CellFields) -> Any:
    """A bilinear form. Rotations are damped at the nodes: Gauss points do not see the one that alternates."""
    r = rod.part("r", rod.trial)
    moving = dot(r, rod.dr) / rod.constant("length") ** 2 + dot(d_ds(r), d_ds(rod.dr))
    turning = 4 * dot(rod.part("P", rod.trial), rod.part("P", rod.test))
    return moving * rod.dx + turning * measure(rod.degree, at_nodes=True)
