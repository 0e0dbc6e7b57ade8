"""Numbers by which a checkpoint tells its own model from another.

Those whose names start with `model` are in every file. Those with `detail` and `field` are optional, and are compared
where both sides have them.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fem.mesh import Mesh
from rodfem.fem.space import Space
from rodfem.fem.terms import values_of
from rodfem.model.loads import Load
from rodfem.model.obstacles import Tensioner
from rodfem.model.place import OnStretch, arclength
from rodfem.model.points import SAME_PLACE
from rodfem.model.problem import Problem
from rodfem.model.rod import Rod
from rodfem.parts.solution import Solution
from rodfem.polynomials import at_sample_points
from rodfem.values.expressions import same_places
from rodfem.values.field import at_positions
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings, as_read, present_readings, reading

PROBES = np.linspace(0, 1, 24)[1:-1] ** 1.1  # fractions of the length at which models are compared
DENSE = 10_240  # samples of a function of arclength, so that no patch of 1e-4 of the length lies between two
SUMS = 32  # they are stored as this many weighted sums
MOST_FIELD_POINTS = 2048  # about so many places along the rod are stored for a load that has a field
# Fields are read on the rod, and at these distances from it, over its length, as far as they reach.
REACHES = (0.0, 3e-5, 0.03, 1.0)
# A field may come from an iterative solve, on another number of ranks.
SAME = {"model": 1e-9, "detail": 1e-9, "field": 1e-6}
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and miss the round numbers at which users put jumps


def field_points(solution: Solution, space: Space) -> dict[str, Array]:
    """For each load that has a field: the arclengths and the positions, as rows, at which it is read. Collective."""
    problem = solution.problem
    mesh = solution.mesh
    with reading(solution.readings.copy()):
        loads = {label: load for label, load, values in _loads(problem) if any(v.spatial for v in values)}
        places = {
            label: arclength(load.at, problem.rod.length, problem.rod.closed)
            for label, load in loads.items()
            if load.at is not None
        }
    if not loads:
        return {}

    nodes = space.get(solution.x, "r")
    stride = math.ceil(mesh.cells * mesh.degree / MOST_FIELD_POINTS)
    inside = np.vstack([space.gauss_points[None], at_sample_points(nodes)[:, :, 2:]]).reshape(4, -1)[:, ::stride]
    at_nodes = np.vstack([space.nodes[None], nodes]).reshape(4, -1)

    found = {}
    for label in loads:
        points = inside
        if label in places:
            points = at_nodes[:, np.abs(at_nodes[0] - places[label]) <= 2 * SAME_PLACE * problem.rod.length]
        points = np.hstack(mesh.comm.allgather(points))
        points[0] = points[0].clip(0, problem.rod.length) * solution.flow.growth
        points[1:] += space.origin[:, None]
        found[f"points of {label}"] = points
    return found


def describe(problem: Problem, readings: Readings, mesh: Mesh, stored: Mapping[str, Array]) -> dict[str, Array]:
    """At the start and at the time of the readings. Every rank must call it, since a field may be collective.

    Args:
        stored: The `material` and the `field_points` of the checkpoint.
    """
    rod = problem.rod
    time = readings.time
    numbers = {
        "model curve": _curve(rod),
        "model plane": [] if problem.plane is None else problem.plane,
        "detail list of supports and loads": list(", ".join(label for label, _ in _items(problem)).encode()),
    }
    if rod.section.is_string:
        numbers["model kind (string or rod)"] = [1]

    for moment in (0.0, time):
        readings.time = moment
        with reading(readings):
            for name, values in _outline(problem).items():
                numbers[f"model {name}"] = [*numbers.get(f"model {name}", []), *np.ravel(values)]
    with reading(readings), np.errstate(all="ignore"):
        numbers |= _details(problem, mesh, *stored["material"].tolist())
        numbers |= _fields(problem, stored)
    return {name: np.array(values, dtype=float) for name, values in numbers.items()}


def difference(stored: Mapping[str, Array], present: Mapping[str, Array]) -> str | None:
    """The name of the first thing in which two models differ."""
    nothing = np.zeros(0)
    for name in {**present, **stored}:
        kind, _, what = name.partition(" ")
        if kind == "model":
            # An attribute that a later release has added is empty unless it is used, but its owner must be there.
            owner = name.partition(" (")[0]
            owned = _has_owner(stored, owner) and _has_owner(present, owner)
            if not owned or not _same(stored.get(name, nothing), present.get(name, nothing), SAME[kind]):
                return what
        elif name in stored and name in present and not _same(stored[name], present[name], SAME[kind]):
            return f"field of {what}" if kind == "field" else what
    return None


def _has_owner(numbers: Mapping[str, Array], owner: str) -> bool:
    return any(name.partition(" (")[0] == owner for name in numbers)


def same_drawing(rod: Rod, stored: Mapping[str, Array]) -> bool:
    """Whether its curve and its frames are those of a checkpoint."""
    frames = rod.reference_frames(rod.length * PROBES).ravel()
    curve, stored_frames = (stored.get(name, np.zeros(0)) for name in ("model curve", "model rod's Q0"))
    return _same(curve, _curve(rod), SAME["model"]) and _same(stored_frames[: len(frames)], frames, SAME["model"])


def _curve(rod: Rod) -> Array:
    return np.array([*rod.curve.position(rod.length * PROBES[None]).ravel(), rod.length, rod.closed])


def _same(stored: Array, present: Array, tolerance: float) -> bool:
    if stored.shape != present.shape:
        return False
    return bool(np.abs(stored - present).max(initial=0) <= tolerance * np.abs(present).max(initial=0))


def _items(problem: Problem) -> list[tuple[str, Any]]:
    groups = (problem.supports, problem.loads)
    return [
        (f"{type(item).__name__} number {i + 1}", as_read(item)) for group in groups for i, item in enumerate(group)
    ]


def _outline(problem: Problem) -> dict[str, Any]:
    rod = problem.rod
    s = rod.length * PROBES[None]
    found = {f"rod's {name}": values for name, values in rod.sample(s).items()}
    found["speed"] = np.zeros(2) if problem.speed is None else problem.speed()
    for label, item in _items(problem):
        found |= {f"{label} ({name})": _numbers(value, s) for name, value in vars(item).items()}
    return found


def _numbers(value: Any, s: Array) -> Any:
    """An attribute of a support or a load as numbers, as far as it is any."""
    if isinstance(value, Tensioner):
        return np.concatenate([_numbers(part, s) for part in vars(value).values()], axis=None)
    if isinstance(value, str):
        return list(value.encode())
    with suppress(InputError, TypeError):
        if not isinstance(value, Quantity):
            value = Quantity(value, "", np.size(np.array(value, dtype=object)))
        return value(s)
    return [value] if isinstance(value, bool) else []


def _loads(problem: Problem) -> list[tuple[str, Load, list[Quantity]]]:
    """Each with its values."""
    return [(label, load, values_of(load)) for label, load in _items(problem) if isinstance(load, Load)]


def _details(problem: Problem, mesh: Mesh, growth: float, travel: float) -> dict[str, Array]:
    """Functions of arclength, sampled densely, and in the cells, which are narrow where a function's features are."""
    rod = problem.rod
    found: dict[str, Array] = {}
    middles = mesh.vertices[:-1] + _GOLDEN * np.diff(mesh.vertices)
    even = (np.arange(DENSE) + _GOLDEN) / DENSE * rod.length
    stride = math.ceil(mesh.cells / DENSE)
    s = np.append(even, middles[::stride])[None]

    with suppress(InputError):  # a function may fail where no analysis has read it
        material = rod.material_at(s, growth, travel)
        with same_places():
            properties = rod.section.sample(material)
            if rod.natural:
                properties = properties | {"u0": rod.natural(material)}
        found |= {f"detail rod's {name}": _sums(values, s.size) for name, values in properties.items()}
    with suppress(InputError):
        found["detail rod's twist"] = _sums(rod.twist(s), s.size)

    for label, load, values in _loads(problem):
        places = growth * s if load.at is None else _place(problem, load, growth)
        for i, value in enumerate(values):
            if isinstance(value, OnStretch):  # whose value may be zero at both times
                found[f"detail {label} (between)"] = np.array(value.ends(growth * rod.length, rod.closed))
            if not value.spatial:
                found |= _at_both_times(f"detail {label} (value {i + 1})", value, places)
    return found


def _place(problem: Problem, load: Load, growth: float) -> Array:
    return np.array([[growth * arclength(load.at, problem.rod.length, problem.rod.closed)]])


def _at_both_times(name: str, value: Quantity, s: Array) -> dict[str, Array]:
    """A function of time that multiplies a function of arclength may be zero at one of them."""
    found = {}
    readings = present_readings()
    time = readings.time
    with same_places():  # a function of arclength is then called only once
        for moment, label in ((0.0, f"{name} at the start"), (time, name)):
            readings.time = moment
            with suppress(InputError):
                found[label] = _sums(value(s), s.size)
    return found


def _sums(values: Array, count: int) -> Array:
    """Of each component, over runs of samples. The weights are uneven, so that a patch cannot move unseen."""
    rows = np.reshape(values, (len(values), -1))
    weights = _weights(count)
    starts = np.unique(np.arange(SUMS) * count // SUMS)
    if rows.shape[1] == 1:
        return rows * np.add.reduceat(weights, starts)
    return np.add.reduceat(rows * weights, starts, axis=1)


@lru_cache(4)
def _weights(count: int) -> Array:
    return 1 + np.arange(count) * _GOLDEN % 1


def _fields(problem: Problem, stored: Mapping[str, Array]) -> dict[str, Array]:
    """Where the rod was, since a field from DOLFINx need not reach further."""
    found = {}
    for label, _, values in _loads(problem):
        if f"points of {label}" not in stored:
            continue
        s, *positions = stored[f"points of {label}"][:, None]
        spatial = [value for value in values if value.spatial]
        scatter = np.cos(np.multiply.outer([2**0.5, 3**0.5, 5**0.5], np.arange(1, s.size + 1)))[:, None]
        found[f"field {label} (count)"] = np.array([len(spatial)])
        for i, value in enumerate(spatial):
            found[f"field {label} (value {i + 1}, reach 0)"] = np.zeros(0)  # on the rod it must not fail
            for reach in REACHES:
                with suppress(InputError), at_positions(positions + reach * problem.rod.length * scatter):
                    found[f"field {label} (value {i + 1}, reach {reach:g})"] = _sums(value(s), s.size)
    return found
