"""Springs and dampers from a station to the ground."""

import ufl

from rodfem.algebra import Vector, dot, times
from rodfem.forms.fields import PointFields
from rodfem.forms.string import unit


def _span(rod: PointFields) -> Vector:
    """From the other end of the spring."""
    return rod.part("r") - rod.data("anchor", 3)


def _span_rate(rod: PointFields) -> Vector:
    return rod.r_t - rod.data("anchor velocity", 3)


def _direction(rod: PointFields) -> Vector:
    return unit(_span(rod))


def axis_springs(rod: PointFields) -> ufl.Form:
    """One along each axis of the fixed frame."""
    return dot(times(rod.data("stiffness", 3), _span(rod)), rod.dr) * rod.dx


def axis_dampers(rod: PointFields) -> ufl.Form:
    return dot(times(rod.data("viscosity", 3), _span_rate(rod)), rod.dr) * rod.dx


def axis_preload(rod: PointFields) -> ufl.Form:
    return -dot(rod.data("preload", 3), rod.dr) * rod.dx


def line_spring(rod: PointFields) -> ufl.Form:
    extension = _span(rod) - rod.data("spring length") * _direction(rod)
    return rod.data("line stiffness") * dot(extension, rod.dr) * rod.dx


def line_damper(rod: PointFields) -> ufl.Form:
    return rod.data("line viscosity") * dot(_span_rate(rod), _direction(rod)) * dot(_direction(rod), rod.dr) * rod.dx


def line_preload(rod: PointFields) -> ufl.Form:
    return rod.data("line preload") * dot(_direction(rod), rod.dr) * rod.dx
