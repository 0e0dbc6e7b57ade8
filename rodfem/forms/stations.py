"""Point terms: what a station passes on to the rod, and the constraints of a support."""

import ufl

from rodfem.algebra import Scalar, Vector, conjugate, dot, product, vector, vector_part
from rodfem.forms.fields import PointFields


def station(rod: PointFields) -> ufl.Form:
    work = dot(rod.part("point_force"), rod.dr - rod.part("r", rod.test))
    if rod.framed:
        work += dot(rod.part("point_moment"), rod.dtheta - rod.spin(rod.test))
    return work * rod.dx


def support(rod: PointFields) -> ufl.Form:
    """Every kind of support: they differ in the directions that they hold."""
    work = _hold(rod, "reaction_force", rod.part("r") - rod.data("position", 3), rod.dr)
    if rod.framed:
        rotation = 2 * vector_part(product(rod.q, conjugate(rod.data("frame", 4))))
        work += _hold(rod, "reaction_moment", rotation, rod.dtheta)
    return work * rod.dx


def _hold(rod: PointFields, reaction: str, error: Vector, virtual: Vector) -> Scalar:
    """Each multiplier acts along a held direction. Where that direction is zero, so is the multiplier."""
    multipliers, tests = rod.stored(reaction), rod.stored(reaction, rod.test)
    held = rod.data(f"held {reaction}", 3 * len(multipliers))
    total = 0
    for i, (multiplier, test) in enumerate(zip(multipliers, tests, strict=True)):
        direction = vector(*(held[3 * i + j] for j in range(3)))
        unused = ufl.conditional(ufl.lt(dot(direction, direction), 0.5), 1, 0)
        total += unused * multiplier * test - multiplier * dot(direction, virtual) - test * dot(direction, error)
    return total
