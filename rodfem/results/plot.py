"""A picture of a state."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.results import export

if TYPE_CHECKING:
    from rodfem.results.state import State

MOST_SEGMENTS = 20_000


def draw(state: State, color: str, ax: Any, new_figure: Callable[..., Any] | None = None) -> Any:
    """The rod over its drawn shape: flat if both lie in a coordinate plane, else in space. Collective."""
    # Matplotlib is slow to import, and most runs draw nothing.
    from matplotlib import pyplot
    from matplotlib.collections import LineCollection
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    s = export.rows(state)
    s = np.append(s[: -1 : 1 + len(s) // MOST_SEGMENTS], s[-1])
    columns = state.table(s)
    if color not in columns:
        raise InputError(f"color must be one of {', '.join(columns)}, not {color!r}")
    points, drawn = state.position(s), state.problem.rod.curve.position(s).T
    extent = np.ptp(np.vstack([points, drawn]), axis=0)
    axes = [0, 1, 2]
    if getattr(ax, "name", None) != "3d" and (ax is not None or extent.min() < 1e-7 * state.length):
        axes.remove(2 - int(np.argmin(np.maximum(extent, 1e-7 * state.length)[::-1])))
    if ax is None:
        figure = (new_figure or pyplot.figure)(figsize=(7, 5), layout="constrained")
        ax = figure.add_subplot(projection="3d" if len(axes) == 3 else None)

    ax.plot(*drawn[:, axes].T, color="0.7", linestyle="--", linewidth=1, label="drawn", zorder=1)
    segments = np.stack([points[:-1, axes], points[1:, axes]], axis=1)
    line = (Line3DCollection if len(axes) == 3 else LineCollection)(segments, linewidth=3, capstyle="round")
    line.set_array((columns[color][1:] + columns[color][:-1]) / 2)
    line.set_clim(_color_range(columns[color]))
    ax.add_collection(line)
    ax.plot(*points[:, axes].T, linewidth=0)  # a collection alone does not set the limits of the axes
    if state.holds:
        held = state.position([hold.s for hold in state.holds])
        ax.plot(*held[:, axes].T, "ks", markersize=6, label="support", zorder=4)
    if state.speed:
        places = state.length * np.array([0.2, 0.5, 0.8])
        flow = state.velocity(places) / abs(state.speed) * extent.max() / 10
        style = {} if len(axes) == 3 else {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005, "zorder": 3}
        ax.quiver(*state.position(places)[:, axes].T, *flow[:, axes].T, color="crimson", label="flow", **style)
    ax.set(**{f"{name}label": "xyz"[axis] for name, axis in zip("xyz", axes, strict=False)})
    ax.set_aspect("equal", adjustable="datalim")
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.figure.colorbar(line, ax=ax, label=color.replace("_", " "), shrink=0.8, pad=0.1 if len(axes) == 3 else 0.03)
    return ax.figure


def _color_range(values: Array) -> tuple[float, float]:
    """Wide enough that a uniform field has one colour, and does not show its rounding errors."""
    middle = (values.max() + values.min()) / 2
    half = max(np.ptp(values) / 2, 1e-4 * abs(middle)) or 1
    return middle - half, middle + half
