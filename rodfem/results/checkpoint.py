"""A state in NumPy's `.npz` container, in an order that does not depend on the number of ranks."""

import os
import zipfile
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.flow import Flow
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.penalty import Penalty
from rodfem.discrete.solution import Solution
from rodfem.discrete.space import Space
from rodfem.discrete.stations import Stations
from rodfem.errors import InputError, on_every_rank
from rodfem.model.obstacles import Tensioner
from rodfem.model.problem import Problem
from rodfem.model.values import Quantity, Readings, reading

FORMAT = 1
PROBES = np.linspace(0, 1, 24)[1:-1] ** 1.1  # fractions of the length at which models are compared


def arrays(solution: Solution) -> dict[str, Any]:
    """What to store; complete on rank 0 only. Collective."""
    problem, flow = solution.problem, solution.flow
    readings = solution.readings.copy()
    with on_every_rank(problem.comm), reading(readings):
        space, model = Space(problem, solution.mesh, solution.stations), _model(problem, readings)
    vectors = np.array([solution.x, *solution.rates])
    groups = [space.groups[0], *space.point_groups]
    pieces = problem.comm.gather([vectors[:, ids] for ids, _ in groups]) or [[vectors[:, :0, None]]]
    points = [block[:, 0] for groups in pieces for block in groups[1:]]
    return {
        "rodfem_format": FORMAT,
        "time": solution.readings.time,
        "vertices": solution.mesh.vertices,
        "model degree": [solution.mesh.degree],
        "material": [flow.growth, flow.travel],
        "accelerations": flow.accelerations,
        "cells": np.concatenate([groups[0] for groups in pieces], axis=1),
        "points": np.hstack([vectors[:, :0], *points]),
        **({"penalty": solution.penalty.to_array()} if solution.penalty else {}),
        **{f"model {name}": values for name, values in model.items()},
    }


def read(path: str | os.PathLike[str], problem: Problem) -> Solution:
    """Collective. Every rank reads the file."""
    comm, readings = problem.comm, Readings()
    with on_every_rank(comm), reading(readings):
        stored = _load(path)
        readings.time = float(stored["time"])
        model = {f"model {name}": values for name, values in _model(problem, readings).items()}
        model["model degree"] = np.array([problem.rod.degree or stored["model degree"][0]])
        for name in [*model, *(name for name in stored if name.startswith("model "))]:
            if not _same(stored.get(name), model.get(name)):
                raise InputError(
                    f"the checkpoint {os.fspath(path)!r} is of another model: it differs in its {name[6:]}"
                )
        mesh, stations = Mesh(stored["vertices"], comm, int(model["model degree"][0])), Stations(problem)
        space = Space(problem, mesh, stations)
        flow = Flow.steady(problem).moved(stored["accelerations"], *stored["material"].tolist())
    point_ids = np.concatenate([np.zeros(0, int), *(ids for ids, _ in space.point_groups)], axis=None)
    first, vectors = comm.scan(len(point_ids)) - len(point_ids), np.zeros((len(stored["cells"]), space.size))
    vectors[:, space.groups[0][0]] = stored["cells"][:, mesh.first : mesh.last]
    vectors[:, point_ids] = stored["points"][:, first : first + len(point_ids)]
    vectors[:, space.index["scalars"]] = stored["cells"][:, 0, stored["cells"].shape[2] - problem.machine.scalars :]
    penalty = Penalty.from_array(stored["penalty"]) if problem.machine else None
    return Solution(problem, mesh, stations, flow, readings, vectors[0], tuple(vectors[1:]), penalty)


def _load(path: str | os.PathLike[str]) -> dict[str, Array]:
    name = os.fspath(path)
    with open(os.path.expanduser(name), "rb") as file:
        try:
            stored = dict(np.load(file, allow_pickle=False))
            version = int(stored["rodfem_format"])
            if version <= FORMAT:
                return stored | {
                    key: stored[key]
                    for key in ("time", "vertices", "material", "accelerations", "cells", "points", "model degree")
                }
        except (
            ValueError,
            TypeError,
            KeyError,
            EOFError,
            OSError,
            NotImplementedError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise InputError(f"{name!r} is damaged, or is no checkpoint of rodfem: {error!r}") from error
    raise InputError(
        f"the checkpoint {name!r} has the format {version}, and this rodfem reads up to {FORMAT}: upgrade it"
    )


def _model(problem: Problem, readings: Readings) -> dict[str, Array]:
    """Numbers that tell one model from another, at the start and at the time of the readings."""
    rod, s = problem.rod, problem.rod.length * PROBES[None]
    items = {
        f"{type(item).__name__} number {i + 1}": item
        for group in (problem.supports, problem.loads)
        for i, item in enumerate(group)
    }
    model = {
        "curve": [*rod.curve.position(s).ravel(), rod.length, rod.closed],
        "plane": [] if problem.plane is None else problem.plane,
    }
    time = readings.time
    for readings.time in (0.0, time):
        found = {f"rod's {name}": values for name, values in rod.sample(s).items()}
        found["speed"] = np.zeros(2) if problem.speed is None else problem.speed()
        for label, item in items.items():
            found |= {f"{label} ({name})": _numbers(value, s) for name, value in vars(item).items()}
        model |= {name: [*model.get(name, []), *np.ravel(values)] for name, values in found.items()}
    return {name: np.array(values, dtype=float) for name, values in model.items()}


def _numbers(value: Any, s: Array) -> Any:
    """An attribute of a support or a load as numbers, as far as it is any."""
    if isinstance(value, Tensioner):
        return np.concatenate([_numbers(part, s) for part in vars(value).values()], axis=None)
    if isinstance(value, str):
        return list(value.encode())
    with suppress(InputError, TypeError):
        return (value if isinstance(value, Quantity) else Quantity(value, "", np.size(np.array(value, dtype=object))))(
            s
        )
    return [value] if isinstance(value, bool) else []


def _same(stored: Array | None, present: Array | None) -> bool:
    if stored is None or present is None or stored.shape != present.shape:
        return False
    return bool(np.abs(stored - present).max(initial=0) <= 1e-9 * np.abs(present).max(initial=0))
