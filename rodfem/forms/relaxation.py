"""The viscous metric in which a rod creeps towards equilibrium where Newton's method cannot be trusted."""

from typing import Any

from rodfem.algebra import dot
from rodfem.forms.fields import CellFields, d_ds


def relaxation(rod: CellFields) -> Any:
    """A bilinear form. Its last term lets an inextensible rod give way while its tension is undetermined."""
    r, n = rod.part("r", rod.trial), rod.part("n", rod.trial)
    moving = dot(r, rod.dr) / rod.constant("length") ** 2 + dot(d_ds(r), d_ds(rod.dr))
    yielding = rod.constant("yielding") * dot(n, rod.part("n", rod.test))
    return (moving + dot(rod.spin(rod.trial), rod.dtheta) - yielding) * rod.dx
