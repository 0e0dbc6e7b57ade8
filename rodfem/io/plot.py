"""A picture of a state."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rodfem.algebra import Array, perpendicular
from rodfem.errors import InputError
from rodfem.queries.contact import Contact
from rodfem.queries.state import RodState

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import Collection
    from matplotlib.figure import Figure

FLAT = 1e-7  # of the length; points with a smaller extent along a coordinate are drawn without it
LEAST_COLOR_RANGE = 1e-4  # of the middle value, on each side of it


def new_axes(spatial: bool = False, managed: bool = True) -> Axes:
    """Axes in a new figure, which `pyplot.show` shows if it is `managed`."""
    # Matplotlib is slow to import, and most runs draw nothing.
    from matplotlib import figure, pyplot

    make_figure = pyplot.figure if managed else figure.Figure
    new = make_figure(figsize=(7, 5), layout="constrained")
    return new.add_subplot(projection="3d" if spatial else None)


def visible_axes(points: Array, length: float, ax: Axes | None) -> list[int]:
    """Two coordinates if the points lie in a coordinate plane, or if `ax` is flat; else all three."""
    if getattr(ax, "name", None) == "3d":
        return [0, 1, 2]
    extent = np.ptp(points, axis=0)
    is_flat = extent.min() < FLAT * length
    if ax is None and not is_flat:
        return [0, 1, 2]

    # Of equally thin directions the last is left out, so that a rod along x is drawn in x and y.
    thinnest = 2 - int(np.argmin(np.maximum(extent, FLAT * length)[::-1]))
    return [axis for axis in range(3) if axis != thinnest]


def label_space(ax: Axes, axes: list[int]) -> None:
    ax.set(**{f"{name}label": "xyz"[axis] for name, axis in zip("xyz", axes, strict=False)})
    ax.set_aspect("equal", adjustable="datalim")


def draw(state: RodState, columns: dict[str, Array], color: str, ax: Axes | None, managed: bool = True) -> Figure:
    """The rod over its drawn shape, from its table. Collective."""
    if color not in columns:
        raise InputError(f"color must be one of {', '.join(columns)}, not {color!r}")

    points = np.column_stack([columns[axis] for axis in "xyz"])
    drawn = state.problem.rod.curve.position(columns["s"] / state.solution.flow.growth).T
    axes = visible_axes(np.vstack([points, drawn]), state.length, ax)
    ax = ax or new_axes(len(axes) == 3, managed)

    ax.plot(*drawn[:, axes].T, color="0.7", linestyle="--", linewidth=1, label="drawn", zorder=1)
    line = _draw_rod(points, columns[color], axes, ax)
    draw_obstacles(state, points, axes, ax)
    if holds := state.solution.stations.holds:
        held = state.position([hold.s * state.solution.flow.growth for hold in holds])
        ax.plot(*held[:, axes].T, "ks", markersize=6, label="support", zorder=4)
    if state.speed:
        _draw_flow(state, points, axes, ax)

    label_space(ax, axes)
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    ax.figure.colorbar(line, ax=ax, label=color.replace("_", " "), shrink=0.8, pad=0.1 if len(axes) == 3 else 0.03)
    return ax.figure


def _draw_rod(points: Array, values: Array, axes: list[int], ax: Axes) -> Collection:
    from matplotlib.collections import LineCollection
    from mpl_toolkits.mplot3d.art3d import Line3DCollection

    segments = np.stack([points[:-1, axes], points[1:, axes]], axis=1)
    kind = Line3DCollection if len(axes) == 3 else LineCollection
    line = kind(segments, linewidth=3, capstyle="round")
    line.set_array((values[1:] + values[:-1]) / 2)
    line.set_clim(_color_range(values))
    ax.add_collection(line)
    ax.plot(*points[:, axes].T, linewidth=0)  # a collection alone does not set the limits of the axes
    return line


def _draw_flow(state: RodState, points: Array, axes: list[int], ax: Axes) -> None:
    places = state.length * np.array([0.2, 0.5, 0.8])
    flow = state.velocity(places) / abs(state.speed) * np.ptp(points, axis=0).max() / 10
    style = {} if len(axes) == 3 else {"angles": "xy", "scale_units": "xy", "scale": 1, "width": 0.005, "zorder": 3}
    ax.quiver(*state.position(places)[:, axes].T, *flow[:, axes].T, color="crimson", label="flow", **style)


def draw_obstacles(state: RodState, points: Array, axes: list[int], ax: Axes) -> None:
    for obstacle in state.problem.machine.obstacles:
        ax.plot(*_obstacle_lines(state.contact(obstacle), points)[:, axes].T, color="0.3", linewidth=1, zorder=2)


def _obstacle_lines(contact: Contact, points: Array) -> Array:
    """The rims of a pulley, or the part of a plane that lies under the points. Rows of NaN part the lines."""
    axis, center = contact.axis, contact.center
    first = perpendicular(axis)
    across = np.array([first, np.cross(axis, first)])
    if not contact.radius:
        inside = (points - center) @ across.T
        margin = np.ptp(points, axis=0).max() / 20
        low, high = inside.min(axis=0) - margin, inside.max(axis=0) + margin
        return center + np.array([low, (low[0], high[1]), high, (high[0], low[1]), low]) @ across

    gap = np.full((1, 3), np.nan)
    angles = np.linspace(0, 2 * np.pi, 73)
    rim = center + contact.radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ across
    half = (contact.obstacle.width or contact.radius / 2) / 2 * axis
    sides = [np.vstack([point - half, point + half, gap]) for point in rim[::18]]
    return np.vstack([rim - half, gap, rim + half, gap, *sides])


def _color_range(values: Array) -> tuple[float, float]:
    """Wide enough that a uniform field has one colour, and does not show its rounding errors."""
    middle = (values.max() + values.min()) / 2
    half = max(np.ptp(values) / 2, LEAST_COLOR_RANGE * abs(middle)) or 1
    return middle - half, middle + half
