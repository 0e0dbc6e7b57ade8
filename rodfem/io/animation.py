"""Modes and runs in motion."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rodfem.algebra import Array
from rodfem.io import files, plot
from rodfem.queries.state import RodState
from rodfem.queries.trajectory import Trajectory

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.artist import Artist

FRAMES = 36
POINTS = 241  # along the rod
LARGEST_MOTION = 0.1  # of the size of the shape: how far a mode is drawn to move
LARGEST_TWIST = 0.5  # radians: how far it is drawn to twist
VISIBLE_TWIST = 0.05  # radians; a mode that is drawn to twist less gets no ticks
TICK_SPACING = 8  # points from one tick to the next


def animate_mode(
    state: RodState, motion: Callable[[Array], tuple[Array, Array]], title: str, path: str | os.PathLike[str] | None
) -> FuncAnimation:
    """The centreline over its steady shape, with ticks along `d1` where the mode twists. Collective.

    Args:
        motion: Gives the mode's complex displacements and rotations at arclengths.
    """
    target = None if path is None else files.checked_target(state.problem.comm, path, [".gif"])
    s = np.linspace(0, state.length, POINTS)
    steady = state.position(s)
    frame = state.frame(s)
    moving, turning = motion(s)

    size = np.ptp(steady, axis=0).max()
    twist = np.abs(np.einsum("nk,nk->n", turning, frame[:, :, 2])).max()
    amplitude = 1 / max(np.abs(moving).max() / (LARGEST_MOTION * size), twist / LARGEST_TWIST)
    has_ticks = twist * amplitude > VISIBLE_TWIST
    tick = size / 20 * frame[::TICK_SPACING, :, 0]

    def line(phase: float) -> Array:
        factor = amplitude * np.exp(2j * np.pi * phase)
        points = steady + (factor * moving).real
        centres = points[::TICK_SPACING]
        across = tick + np.cross((factor * turning[::TICK_SPACING]).real, tick)
        ticks = np.stack([np.nan * across, centres - across, centres + across], axis=1)  # NaN parts the lines
        if not has_ticks:
            ticks[:] = np.nan
        return np.vstack([points, *ticks])

    lines = np.array([line(k / FRAMES) for k in range(FRAMES)])
    return _animate(state, lines, steady, [title] * FRAMES, target)


def animate_run(trajectory: Trajectory, frames: int, target: Path) -> None:
    """Collective."""
    times = np.linspace(trajectory.start, trajectory.end, frames)
    states = (RodState(trajectory.solution_at(time)) for time in times)
    lines = np.array([state.position(np.linspace(0, state.length, POINTS)) for state in states])
    first = RodState(trajectory.solution_at(trajectory.start))
    _animate(first, lines, lines[0], [f"t = {time:.4g}" for time in times], target)


def _animate(state: RodState, lines: Array, backdrop: Array, titles: list[str], target: Path | None) -> FuncAnimation:
    from matplotlib.animation import FuncAnimation, PillowWriter  # slow to import

    everywhere = lines.reshape(-1, 3)[np.isfinite(lines[..., 0]).ravel()]
    axes = plot.visible_axes(everywhere, state.length, None)
    ax = plot.new_axes(len(axes) == 3, managed=target is None)
    ax.plot(*np.array([everywhere.min(axis=0), everywhere.max(axis=0)])[:, axes].T, linewidth=0)
    ax.plot(*backdrop[:, axes].T, color="0.7", linestyle="--", linewidth=1)
    plot.draw_obstacles(state, everywhere, axes, ax)
    (artist,) = ax.plot(*lines[0][:, axes].T, color="C0", linewidth=2)
    plot.label_space(ax, axes)

    def show(frame: int) -> list[Artist]:
        set_data = artist.set_data_3d if len(axes) == 3 else artist.set_data
        set_data(*lines[frame][:, axes].T)
        return [artist, ax.set_title(titles[frame])]

    animation = FuncAnimation(ax.figure, show, len(lines), interval=50)
    if target:
        files.write(state.problem.comm, target, lambda partial: animation.save(partial, PillowWriter(20), dpi=80))
    animation._draw_was_started = True  # else Matplotlib warns on the ranks that did not write it
    return animation
