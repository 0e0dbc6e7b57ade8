"""A state as a table, and its files."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import explaining
from rodfem.io import checkpoint, files, plot, solid, vtu
from rodfem.queries.places import Places, arclengths
from rodfem.queries.state import RodState, Sampled

FEWEST_ROWS = 200  # so that a coarse mesh still looks smooth
MOST_PLOTTED = 10_000  # points of a picture
PARTS = (2000, 20_000)  # the fewest and the most cells; between them a part is as long as the piece of a rank


def rows(state: RodState, cells: slice = slice(None)) -> Array:
    """Arclengths that show some cells smoothly. A station or a joint has two, just before it and at it."""
    mesh = state.solution.mesh
    first, last, _ = cells.indices(mesh.cells)
    vertices = mesh.vertices[first : last + 1] * state.solution.flow.growth
    parts = max(state.degree, math.ceil(FEWEST_ROWS / mesh.cells))
    even = (vertices[:-1, None] + np.diff(vertices)[:, None] * np.arange(parts) / parts).ravel()

    places = state.solution.stations.places * state.solution.flow.growth
    jumps = [s for s in places if vertices[0] < s <= vertices[-1] and s < state.length]
    return np.sort(np.concatenate([even, np.nextafter(jumps, 0), vertices[-1:]]))


def rows_in_parts(state: RodState) -> Iterator[Array]:
    """Each part starts where the last has ended. No rank need hold a long rod whole."""
    mesh = state.solution.mesh
    fewest, most = PARTS
    per_rank = math.ceil(mesh.cells / mesh.pieces)
    size = min(max(per_rank, fewest), most)
    return (rows(state, slice(first, first + size)) for first in range(0, mesh.cells, size))


def rows_to_plot(state: RodState) -> Array:
    cells = state.solution.mesh.cells
    if cells * state.degree <= MOST_PLOTTED:
        return rows(state)

    # Even in the numbers of the cells, so that the points are dense where the mesh is.
    numbers = np.linspace(0, cells, MOST_PLOTTED)
    vertices = state.solution.mesh.vertices
    low = vertices[np.floor(numbers).astype(int)]
    high = vertices[np.ceil(numbers).astype(int)]
    return (low + numbers % 1 * (high - low)) * state.solution.flow.growth


def fields(state: RodState, s: Array) -> dict[str, Array]:
    contacts = [state.contact(obstacle) for obstacle in state.problem.machine.obstacles]
    state = Sampled(state.solution, s)
    frame = state.frame(s)
    inertia = state.inertia(s)

    found = {"position": state.position(s), **{f"d{i + 1}": frame[..., i] for i in range(3)}}
    found |= {"tension": state.tension(s), "force": state.force(s), "moment": state.moment(s)}
    found |= {"curvature": state.curvature(s), "strain": state.strain(s), "velocity": state.velocity(s)}
    found |= {"inertia_force": inertia.force, "inertia_moment": inertia.moment}
    if state.problem.rod.section.outline:
        found |= {f"{name}_stress": values for name, values in state.stress(s)._asdict().items()}
    if contacts:
        found |= {name: sum(getattr(c, name)(s) for c in contacts) for name in ("pressure", "friction")}
    return found


def table(state: RodState, s: Places | None) -> dict[str, Array]:
    s = rows(state) if s is None else arclengths(state.solution, s).ravel()
    columns = {"s": s}
    for name, values in fields(state, s).items():
        if values.ndim == 1:
            columns[name] = values
        else:
            prefix = "" if name == "position" else f"{name}_"
            axes = "123" if name in ("curvature", "strain") else "xyz"
            columns |= {prefix + axis: column for axis, column in zip(axes, values.T, strict=True)}
    return columns


@explaining()
def save(state: RodState, path: str | os.PathLike[str]) -> None:
    target = files.checked_target(state.problem.comm, path, _WRITERS)
    with files.writing(state.problem.comm, target) as write:
        _WRITERS[target.suffix.lower()](state, write)


def _csv(state: RodState, write: Callable[[files.Writer], None]) -> None:
    for i, s in enumerate(rows_in_parts(state)):
        write(partial(_write_rows, table(state, s), i == 0))


def _write_rows(columns: dict[str, Array], first: bool, path: Path) -> None:
    """A later part starts with the row that ended the one before."""
    numbers = np.column_stack(list(columns.values()))
    if first:
        header = ",".join(columns)
    else:
        header = ""
        numbers = numbers[1:]
    with path.open("w" if first else "a") as file:
        np.savetxt(file, numbers, fmt="%.17g", delimiter=",", header=header, comments="")


def _vtu(state: RodState, write: Callable[[files.Writer], None]) -> None:
    grid = vtu.Grid()
    for s in rows_in_parts(state):
        write(partial(solid.add, grid, {"s": s} | fields(state, s), state.outline(s), state.length))
    write(grid.finish)


def _picture(state: RodState, write: Callable[[files.Writer], None]) -> None:
    figure = plot.draw(state, table(state, rows_to_plot(state)), "tension", None, managed=False)
    write(lambda path: figure.savefig(path, dpi=150))


def _checkpoint(state: RodState, write: Callable[[files.Writer], None]) -> None:
    checkpoint.save(state.solution, write)


_WRITERS = {".vtu": _vtu, ".csv": _csv, ".npz": _checkpoint, ".png": _picture, ".pdf": _picture, ".svg": _picture}
