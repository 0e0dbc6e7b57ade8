"""Geometrically exact elastic rods whose material runs along the rod, for DOLFINx."""

from rodfem.requirements import __version__  # isort: skip  # first, since it checks what the others import

from rodfem.analysis.campbell import campbell
from rodfem.analysis.converge import converge
from rodfem.analysis.floquet import floquet
from rodfem.analysis.follow import follow
from rodfem.analysis.modes import modes
from rodfem.analysis.sensitivity import sensitivity
from rodfem.analysis.simulate import load, simulate
from rodfem.analysis.steady import steady
from rodfem.analysis.sweep import Failure, sweep
from rodfem.errors import (
    BucklingWarning,
    CrossingWarning,
    GrossSlip,
    InputError,
    OutOfMemory,
    SolveError,
    UnresolvedWarning,
)
from rodfem.forms.fields import Fields
from rodfem.forms.inertia import convective_force, convective_moment
from rodfem.model.belt import belt
from rodfem.model.curve import Curve
from rodfem.model.loads import Drag, Force, Gravity, LineLoad, Load, Moment, RotatingFrame
from rodfem.model.manufactured import Manufactured
from rodfem.model.matter import Body, InternalFlow
from rodfem.model.obstacles import Plane, Pulley, Tensioner
from rodfem.model.problem import Problem
from rodfem.model.rod import Rod
from rodfem.model.section import Section
from rodfem.model.shapes import arc, circle, helix, join, line, polyline, slack
from rodfem.model.spline import spline
from rodfem.model.spring import Spring
from rodfem.model.supports import Clamp, Hinge, Pin
from rodfem.model.water import AddedMass, Buoyancy
from rodfem.queries.contact import Contact
from rodfem.results.history import History
from rodfem.results.modes import Modes
from rodfem.results.path import Event, Path
from rodfem.results.state import State
from rodfem.values.expressions import Parameter, along
from rodfem.values.field import field

__all__ = [
    "AddedMass",
    "Body",
    "BucklingWarning",
    "Buoyancy",
    "Clamp",
    "Contact",
    "CrossingWarning",
    "Curve",
    "Drag",
    "Event",
    "Failure",
    "Fields",
    "Force",
    "Gravity",
    "GrossSlip",
    "Hinge",
    "History",
    "InputError",
    "InternalFlow",
    "LineLoad",
    "Load",
    "Manufactured",
    "Modes",
    "Moment",
    "OutOfMemory",
    "Parameter",
    "Path",
    "Pin",
    "Plane",
    "Problem",
    "Pulley",
    "Rod",
    "RotatingFrame",
    "Section",
    "SolveError",
    "Spring",
    "State",
    "Tensioner",
    "UnresolvedWarning",
    "__version__",
    "along",
    "arc",
    "belt",
    "campbell",
    "circle",
    "convective_force",
    "convective_moment",
    "converge",
    "field",
    "floquet",
    "follow",
    "helix",
    "join",
    "line",
    "load",
    "modes",
    "polyline",
    "sensitivity",
    "simulate",
    "slack",
    "spline",
    "steady",
    "sweep",
]
