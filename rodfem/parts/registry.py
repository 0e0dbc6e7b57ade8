"""The parts that a system is made of. A new one is added here."""

from collections.abc import Sequence
from typing import Any

from rodfem.core.unknowns import Kind
from rodfem.fem.mesh import Mesh
from rodfem.fem.space import Space
from rodfem.fem.stations import Stations
from rodfem.model.problem import Problem
from rodfem.parts.contact.obstacles import Obstacles
from rodfem.parts.inertia import Inertia
from rodfem.parts.line import Line
from rodfem.parts.loads import Loads
from rodfem.parts.part import Part
from rodfem.parts.rod.rod import CosseratRod
from rodfem.parts.spring import Springs
from rodfem.parts.string.string import String
from rodfem.parts.supports import Supports

# An entry of a problem's loads goes to the first that takes it. The scalars of the obstacles are the last unknowns.
PARTS: list[type[Part]] = [Supports, Inertia, Springs, Loads, Obstacles]


def line_of(problem: Problem) -> type[Line]:
    return String if problem.rod.section.is_string else CosseratRod


def parts_of(problem: Problem) -> dict[type[Part], list[Any]]:
    """Those that it needs, each with its entries of the loads."""
    items: dict[type[Part], list[Any]] = {part: [] for part in PARTS}
    for item in problem.loads:
        items[next(part for part in PARTS if part.takes(item))].append(item)
    return {part: own for part, own in items.items() if own or not part.is_optional}


def scalars_of(problem: Problem) -> dict[str, Sequence[Kind]]:
    return {part.name: part.scalars(problem) for part in parts_of(problem)}


def space_of(problem: Problem, mesh: Mesh, stations: Stations) -> Space:
    return Space(problem, mesh, stations, line_of(problem).fields[0].framed, scalars_of(problem))
