"""Geometrically exact elastic rods whose material runs along the rod, for DOLFINx."""

from rodfem.analysis.steady import steady
from rodfem.errors import InputError, SolveError
from rodfem.forms.fields import Fields
from rodfem.forms.inertia import convective_force, convective_moment
from rodfem.model.curve import Curve
from rodfem.model.loads import Drag, Force, Gravity, LineLoad, Load, Moment
from rodfem.model.problem import Problem
from rodfem.model.rod import Rod
from rodfem.model.section import Section
from rodfem.model.shapes import arc, circle, helix, join, line, polyline, slack
from rodfem.model.spline import spline
from rodfem.model.supports import Clamp, Hinge, Pin
from rodfem.model.values import Parameter, along
from rodfem.results.state import State

__all__ = [
    "Clamp",
    "Curve",
    "Drag",
    "Fields",
    "Force",
    "Gravity",
    "Hinge",
    "InputError",
    "LineLoad",
    "Load",
    "Moment",
    "Parameter",
    "Pin",
    "Problem",
    "Rod",
    "Section",
    "SolveError",
    "State",
    "along",
    "arc",
    "circle",
    "convective_force",
    "convective_moment",
    "helix",
    "join",
    "line",
    "polyline",
    "slack",
    "spline",
    "steady",
]
