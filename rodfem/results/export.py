"""A state as a table, and its files."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.algebra import Array
from rodfem.results import checkpoint, files, plot
from rodfem.results.solid import solid

if TYPE_CHECKING:
    from rodfem.results.state import State

FEWEST_ROWS = 200


def rows(state: State) -> Array:
    """Arclengths that show the rod smoothly. A station or a joint has two, just before it and at it."""
    vertices = state.vertices
    parts = max(state.degree, -(-FEWEST_ROWS // (len(vertices) - 1)))
    even = (vertices[:-1, None] + np.diff(vertices)[:, None] * np.arange(parts) / parts).ravel()
    jumps = [s for s in state.places if 0 < s < state.length]
    return np.sort(np.concatenate([even, np.nextafter(jumps, 0), [state.length]]))


def fields(state: State, s: Any) -> dict[str, Array]:
    frame, inertia = state.frame(s), state.inertia(s)
    found = {"position": state.position(s), **{f"d{i + 1}": frame[..., i] for i in range(3)}}
    found |= {"tension": state.tension(s), "force": state.force(s), "moment": state.moment(s)}
    found |= {"curvature": state.curvature(s), "strain": state.strain(s), "velocity": state.velocity(s)}
    found |= {"inertia_force": inertia.force, "inertia_moment": inertia.moment}
    if state.problem.rod.section.outline:
        found |= {f"{name}_stress": values for name, values in state.stress(s)._asdict().items()}
    if obstacles := state.problem.machine.obstacles:
        contacts = [state.contact(obstacle) for obstacle in obstacles]
        found |= {name: sum(getattr(c, name)(s) for c in contacts) for name in ("pressure", "friction")}
    return found


def table(state: State, s: Any) -> dict[str, Array]:
    s = rows(state) if s is None else state.arclengths(s).ravel()
    columns = {"s": s}
    for name, values in fields(state, s).items():
        if values.ndim == 1:
            columns[name] = values
        else:
            prefix = "" if name == "position" else f"{name}_"
            axes = "123" if name in ("curvature", "strain") else "xyz"
            columns |= {prefix + axis: column for axis, column in zip(axes, values.T, strict=True)}
    return columns


def save(state: State, path: str | os.PathLike[str]) -> None:
    target = files.checked_target(state.problem.comm, path, _WRITERS)
    files.write(state.problem.comm, target, _WRITERS[target.suffix.lower()](state))


def _csv(state: State) -> Callable[[Path], Any]:
    columns = table(state, None)
    numbers = np.column_stack(list(columns.values()))
    return lambda path: np.savetxt(path, numbers, fmt="%.17g", delimiter=",", header=",".join(columns), comments="")


def _vtu(state: State) -> Callable[[Path], Any]:
    s = rows(state)
    along, outline = {"s": s} | fields(state, s), state.outline(s)
    return lambda path: solid(along, outline, state.length).write(path, "vtu")


def _checkpoint(state: State) -> Callable[[Path], Any]:
    arrays = checkpoint.arrays(state.solution)
    return lambda path: np.savez(path, **arrays)


def _picture(state: State) -> Callable[[Path], Any]:
    figure = plot.draw(state, table(state, plot.sparse_rows(rows(state))), "tension", None, managed=False)
    return lambda path: figure.savefig(path, dpi=150)


_WRITERS = {".vtu": _vtu, ".csv": _csv, ".npz": _checkpoint, ".png": _picture, ".pdf": _picture, ".svg": _picture}
