"""A state in NumPy's `.npz` container, in an order that does not depend on the number of ranks."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise, product
from pathlib import Path
from typing import IO, Any

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.chain import joined_ids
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
from rodfem.results.files import Writer

FORMAT = 1
PROBES = np.linspace(0, 1, 24)[1:-1] ** 1.1  # fractions of the length at which models are compared


def save(solution: Solution, write: Callable[[Writer], None]) -> None:
    """Collective. The cells pass through rank 0 one piece at a time."""
    problem, flow, comm = solution.problem, solution.flow, solution.problem.comm
    readings = solution.readings.copy()
    with on_every_rank(comm), reading(readings):
        space, model = Space(problem, solution.mesh, solution.stations), _model(problem, readings)
    vectors, cells = np.array([solution.x, *solution.rates]), space.groups[0][0]
    points = np.hstack([vectors[:, :0], *(vectors[:, ids[0]] for ids, _ in space.point_groups)])
    arrays = {
        "rodfem_format": FORMAT,
        "time": solution.readings.time,
        "vertices": solution.mesh.vertices,
        "model degree": [solution.mesh.degree],
        "material": [flow.growth, flow.travel],
        "accelerations": flow.accelerations,
        "points": np.hstack(comm.allgather(points)),
        **({"penalty": solution.penalty.to_array()} if solution.penalty else {}),
        **{f"model {name}": values for name, values in model.items()},
    }
    header = {"descr": "<f8", "fortran_order": False, "shape": (len(vectors), solution.mesh.cells, cells.shape[1])}
    with ExitStack() as stack:
        entry: list[IO[bytes]] = []

        def begin(path: Path) -> None:
            np.savez(path, **arrays)
            archive = stack.enter_context(zipfile.ZipFile(path, "a"))
            entry.append(stack.enter_context(archive.open("cells.npy", "w", force_zip64=True)))
            np.lib.format.write_array_header_1_0(entry[0], header)

        write(begin)
        for vector, rank in product(vectors, range(solution.mesh.pieces)):
            pieces = comm.gather(vector[cells] if comm.rank == rank else None)
            write(lambda _, piece=pieces and pieces[rank]: entry[0].write(piece.astype("<f8").tobytes()))  # type: ignore[misc]
        write(lambda _: stack.close())


def read(path: str | os.PathLike[str], problem: Problem) -> Solution:
    """Collective. Each rank reads its own cells."""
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
        first_cell, cells = _own_cells(path, mesh, space.groups[0][0].shape[1])
    point_ids = joined_ids([ids for ids, _ in space.point_groups])
    first, vectors = comm.scan(len(point_ids)) - len(point_ids), np.zeros((len(cells), space.size))
    vectors[:, space.groups[0][0]] = cells
    vectors[:, point_ids] = stored["points"][:, first : first + len(point_ids)]
    vectors[:, space.index["scalars"]] = first_cell[:, first_cell.shape[1] - problem.machine.scalars :]
    penalty = Penalty.from_array(stored["penalty"]) if problem.machine else None
    return Solution(problem, mesh, stations, flow, readings, vectors[0], tuple(vectors[1:]), penalty)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    name = os.fspath(path)
    with open(os.path.expanduser(name), "rb") as file:
        try:
            yield np.load(file, allow_pickle=False)
        except InputError:
            raise
        except (
            *(ValueError, TypeError, LookupError, AttributeError, EOFError, OSError, RuntimeError),
            *(zipfile.BadZipFile, zlib.error),
        ) as error:
            raise InputError(f"{name!r} is damaged, or is no checkpoint of rodfem: {error!r}") from error


def _load(path: str | os.PathLike[str]) -> dict[str, Array]:
    """All but the cells."""
    with _opened(path) as archive:
        if (version := int(archive["rodfem_format"])) > FORMAT:
            raise InputError(
                f"the checkpoint {os.fspath(path)!r} has the format {version}, and this rodfem reads up to {FORMAT}: "
                "upgrade it"
            )
        needed = ("time", "vertices", "material", "accelerations", "points", "model degree")
        return {key: archive[key] for key in (*needed, *archive.files) if key != "cells"}


def _own_cells(path: str | os.PathLike[str], mesh: Mesh, width: int) -> tuple[Array, Array]:
    """The first cell of the rod, and those of this rank. The others are read past, which checks their sum."""
    with _opened(path) as archive, archive.zip.open("cells.npy") as file:
        np.lib.format.read_magic(file)
        shape, by_columns, kind = np.lib.format.read_array_header_1_0(file)
        if by_columns or shape[1:] != (mesh.cells, width):
            cells = archive["cells"].reshape(-1, mesh.cells, width)
            return cells[:, 0], cells[:, mesh.first : mesh.last]
        firsts, own, bounds = [], [], np.unique([0, 1, *mesh.bounds])
        for _ in range(shape[0]):
            own.append([np.zeros((0, width))])
            for start, end in pairwise(bounds.tolist()):
                piece = np.frombuffer(file.read((end - start) * width * kind.itemsize), kind).reshape(
                    end - start, width
                )
                firsts += [piece[0]] * (start == 0)
                own[-1] += [piece] * (mesh.first <= start < mesh.last)
        return np.array(firsts), np.array([np.vstack(pieces) for pieces in own])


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
