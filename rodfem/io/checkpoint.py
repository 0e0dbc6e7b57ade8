"""A state in NumPy's `.npz` container, in an order that does not depend on the number of ranks."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import IO, Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.mesh import Mesh, nearest
from rodfem.fem.stations import Stations
from rodfem.io import fingerprint
from rodfem.io.files import Writer
from rodfem.model.points import SAME_PLACE
from rodfem.model.problem import Problem
from rodfem.model.snapshot import fresh_readings
from rodfem.parts.contact.penalty import PENALTY, Penalty
from rodfem.parts.registry import space_of
from rodfem.parts.solution import Solution
from rodfem.values.readings import Readings, reading

FORMAT = 1
# The arrays that every file has besides its cells, with their numbers of axes.
AXES = {"time": 0, "vertices": 1, "material": 1, "accelerations": 1, "points": 2, "model degree": 1}
HIGHEST_DEGREE = 8  # a file that claims a higher one is damaged


def save(solution: Solution, write: Callable[[Writer], None]) -> None:
    """Collective. The cells pass through rank 0 one piece at a time."""
    problem = solution.problem
    comm = problem.comm
    flow = solution.flow
    readings = solution.readings.copy()
    with on_every_rank(comm), reading(readings):
        space = space_of(problem, solution.mesh, solution.stations)

    vectors = np.array([solution.x, *solution.rates])
    points = vectors[:, space.point_ids]
    arrays: dict[str, Any] = {
        "rodfem_format": FORMAT,
        "time": solution.readings.time,
        "vertices": solution.mesh.vertices,
        "model degree": [solution.mesh.degree],
        "material": np.array([flow.growth, flow.travel]),
        "accelerations": flow.accelerations,
        "points": np.hstack(comm.allgather(points)),
    }
    if problem.machine:
        arrays["penalty"] = solution.settings[PENALTY].to_array()
    arrays |= fingerprint.field_points(solution, space)
    with on_every_rank(comm):
        arrays |= fingerprint.describe(problem, readings, solution.mesh, arrays)
    _write_archive(arrays, vectors, space.groups[0][0], solution.mesh, write)


def _write_archive(
    arrays: dict[str, Any], vectors: Array, cells: Array, mesh: Mesh, write: Callable[[Writer], None]
) -> None:
    """The small arrays, and then the entry `cells`, which no rank holds whole.

    Args:
        cells: For each of this rank's cells, the places of its unknowns in a vector.
    """
    comm = mesh.comm
    header = {"descr": "<f8", "fortran_order": False, "shape": (len(vectors), mesh.cells, cells.shape[1])}
    with ExitStack() as stack:
        entry: list[IO[bytes]] = []

        def begin(path: Path) -> None:
            np.savez(path, **arrays)
            archive = stack.enter_context(zipfile.ZipFile(path, "a"))
            entry.append(stack.enter_context(archive.open("cells.npy", "w", force_zip64=True)))
            np.lib.format.write_array_header_1_0(entry[0], header)

        def append(pieces: list[Array], rank: int, path: Path) -> None:
            entry[0].write(pieces[rank].astype("<f8").tobytes())

        write(begin)
        for vector, rank in product(vectors, range(mesh.pieces)):
            pieces = comm.gather(vector[cells] if comm.rank == rank else None)
            write(partial(append, pieces, rank))
        write(lambda _: stack.close())


def read(path: str | os.PathLike[str], problem: Problem, parameters: Readings | None = None) -> Solution:
    """Collective. Each rank reads its own cells. Parameters have their present values unless others are given."""
    comm = problem.comm
    name = os.fspath(path)
    with on_every_rank(comm):
        if comm.rank == 0:
            _check_sums(name)
    with on_every_rank(comm):
        stored = _load(name)
        problem = _as_stored(problem, stored)

    readings = fresh_readings(problem)
    readings.update(parameters or {})
    readings.time = float(stored["time"])
    mesh = Mesh(stored["vertices"], comm, int(stored["model degree"][0]))
    with on_every_rank(comm), reading(readings):
        model = fingerprint.describe(problem, readings, mesh, stored)
        model["model degree"] = np.array([1 if problem.is_polygon else problem.rod.degree or mesh.degree])
        if what := fingerprint.difference(stored, model):
            raise InputError(f"the checkpoint {name!r} is of another model: it differs in its {what}")
        stations, flow = Stations(problem), Flow.steady(problem)
        with _reading(name):
            _check_fit(stored, stations, flow)
        space = space_of(problem, mesh, stations)
        flow = flow.moved(stored["accelerations"], *stored["material"].tolist())
        first_cell, cells = _own_cells(name, mesh, space.groups[0][0].shape[1])

    point_ids = space.point_ids
    counts = comm.allgather(len(point_ids))
    with _reading(name):
        _require(stored["points"].shape == (len(cells), sum(counts)), "its points do not fit its cells and supports")

    first = sum(counts[: comm.rank])
    vectors = np.zeros((len(cells), space.size))
    vectors[:, space.groups[0][0]] = cells
    vectors[:, point_ids] = stored["points"][:, first : first + len(point_ids)]
    vectors[:, space.index["scalars"]] = first_cell[:, first_cell.shape[1] - space.layout.scalar_count :]
    settings = {PENALTY: Penalty.from_array(stored["penalty"])} if problem.machine else {}
    return Solution(problem, mesh, stations, flow, readings, vectors[0], tuple(vectors[1:]), settings)


def _as_stored(problem: Problem, stored: dict[str, Array]) -> Problem:
    """Release 0.2 took a curve's points as they came. Its unknowns belong to that curve, and not to the tidied one."""
    if problem.rod.curve.literal and not fingerprint.same_drawing(problem.rod, stored):
        with suppress(InputError):  # then no release has drawn it
            literal = problem.drawn_literally()
            if fingerprint.same_drawing(literal.rod, stored):
                return literal
    return problem


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the parsers of zip files and of arrays raise all kinds
        raise InputError(f"{name!r} is damaged, or is no checkpoint of rodfem: {error!r}") from error


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


@contextmanager
def _opened(name: str) -> Iterator[np.lib.npyio.NpzFile]:
    with open(os.path.expanduser(name), "rb") as file, _reading(name):
        yield np.lib.npyio.NpzFile(file, allow_pickle=False)


def _check_sums(name: str) -> None:
    """Before any header is believed."""
    with _opened(name) as archive:
        faulty = archive.zip.testzip()
        _require(faulty is None, f"the checksum of {faulty} is wrong")


def _load(name: str) -> dict[str, Array]:
    """All but the cells."""
    with _opened(name) as archive:
        version = archive["rodfem_format"].item()
        _require(version == int(version) >= 1, "it has no format")
        if version > FORMAT:
            raise InputError(
                f"the checkpoint {name!r} has the format {version}, and this rodfem reads up to {FORMAT}: upgrade it"
            )

        stored = {key: _numbers(archive[key], key) for key in (*AXES, *archive.files) if key != "cells"}
        for key, axes in AXES.items():
            _require(stored[key].ndim == axes, f"{key} has the wrong shape")
        for key, values in stored.items():
            if key.startswith("points of "):
                _require(values.ndim == 2 and len(values) == 4 and values.size, f"{key} has the wrong shape")
        vertices = stored["vertices"]
        _require(len(vertices) > 1 and vertices[0] == 0 and (np.diff(vertices) > 0).all(), "its vertices are no mesh")
        _require(stored["model degree"].item() in range(1, HIGHEST_DEGREE + 1), "it has no degree")
        _require(stored["time"] >= 0, "its time is negative")
        _require(len(stored["material"]) == 2 and stored["material"][0] > 0, "its rod has no length")
        return stored


def _numbers(values: Array, key: str) -> Array:
    _require(values.dtype.kind in "if" and np.isfinite(values).all(), f"{key} holds other than finite numbers")
    return values.astype(float, copy=False)


def _check_fit(stored: dict[str, Array], stations: Stations, flow: Flow) -> None:
    """The model is the same, so what does not fit it is damage."""
    rod = flow.problem.rod
    machine = flow.problem.machine
    vertices = stored["vertices"]
    needed = np.array([*stations.s, rod.length])
    misses = np.append(nearest(vertices, needed) - needed, vertices[-1] - rod.length)
    _require(np.abs(misses).max() <= 2 * SAME_PLACE * rod.length, "its vertices miss an end, a support or a load")
    _require(stored["accelerations"].shape == flow.accelerations.shape, "accelerations has the wrong shape")
    if machine:
        _require(stored["penalty"].shape == (3 + 3 * len(machine.obstacles),), "penalty has the wrong shape")


def _own_cells(name: str, mesh: Mesh, width: int) -> tuple[Array, Array]:
    """The first cell of the rod, and those of this rank. The others are read past."""
    with _opened(name) as archive, archive.zip.open("cells.npy") as file:
        np.lib.format.read_magic(file)
        shape, by_columns, kind = np.lib.format.read_array_header_1_0(file)
        _require(kind.kind == "f" and kind.itemsize == 8, "cells is not in double precision")
        _require(shape in [(orders, mesh.cells, width) for orders in (1, 3)], "cells has the wrong shape")
        if by_columns:
            cells = _numbers(archive["cells"], "cells")
            return cells[:, 0], cells[:, mesh.first : mesh.last]

        bounds = np.unique([0, 1, *mesh.bounds])
        firsts, own = [], []
        for _ in range(shape[0]):
            own.append([np.zeros((0, width))])
            for start, end in pairwise(bounds.tolist()):
                data = file.read((end - start) * width * kind.itemsize)
                piece = _numbers(np.frombuffer(data, kind), "cells").reshape(end - start, width)
                if start == 0:
                    firsts.append(piece[0])
                if mesh.first <= start < mesh.last:
                    own[-1].append(piece)
        return np.array(firsts), np.array([np.vstack(pieces) for pieces in own])
