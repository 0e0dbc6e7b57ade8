"""Modes and runs in motion."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.io import files, plot
from rodfem.queries.state import RodState
from rodfem.queries.trajectory import Trajectory

FRAMES = 36
POINTS = 241  # along the rod


def animate_mode(
    state: RodState, motion: Callable[[Array], tuple[Array, Array]], title: str, path: str | os.PathLike[str] | None
) -> Any:
    """The centreline over its steady shape, with ticks along `d1` where the mode twists. Collective.

    Args:
        motion: Gives the mode's complex displacements and rotations at arclengths.
    """
    target = None if path is None else files.checked_target(state.problem.comm, path, [".gif"])
    s = np.linspace(0, state.length, POINTS)
    steady, frame, (moving, turning) = state.position(s), state.frame(s), motion(s)
    size = np.ptp(steady, axis=0).max()
    twist = np.abs(np.einsum("nk,nk->n", turning, frame[:, :, 2])).max()
    amplitude = 1 / max(np.abs(moving).max() / (0.1 * size), 2 * twist)
    tick = size / 20 * frame[::8, :, 0] * (twist * amplitude > 0.05)

    def line(phase: float) -> Any:
        factor = amplitude * np.exp(2j * np.pi * phase)
        points = steady + (factor * moving).real
        across = tick + np.cross((factor * turning[::8]).real, tick)
        ticks = np.stack([np.nan * across, points[::8] - across, points[::8] + across], axis=1)
        return np.vstack([points, *ticks * np.where(tick.any(), 1, np.nan)])

    lines = np.array([line(k / FRAMES) for k in range(FRAMES)])
    return _animate(state, lines, steady, [title] * FRAMES, target)


def animate_run(trajectory: Trajectory, frames: int, target: Path) -> None:
    """Collective."""
    times = np.linspace(trajectory.start, trajectory.end, frames)
    states = (RodState(trajectory.solution_at(time)) for time in times)
    lines = np.array([state.position(np.linspace(0, state.length, POINTS)) for state in states])
    first = RodState(trajectory.solution_at(trajectory.start))
    _animate(first, lines, lines[0], [f"t = {time:.4g}" for time in times], target)


def _animate(state: RodState, lines: Array, backdrop: Array, titles: list[str], target: Path | None) -> Any:
    from matplotlib.animation import FuncAnimation, PillowWriter  # slow to import

    everywhere = lines.reshape(-1, 3)[np.isfinite(lines[..., 0]).ravel()]
    axes = plot.visible_axes(everywhere, state.length, None)
    ax = plot.new_axes(len(axes) == 3, managed=target is None)
    ax.plot(*np.array([everywhere.min(axis=0), everywhere.max(axis=0)])[:, axes].T, linewidth=0)
    ax.plot(*backdrop[:, axes].T, color="0.7", linestyle="--", linewidth=1)
    plot.draw_obstacles(state, everywhere, axes, ax)
    (artist,) = ax.plot(*lines[0][:, axes].T, color="C0", linewidth=2)
    plot.label_space(ax, axes)

    def show(frame: int) -> Any:
        (artist.set_data_3d if len(axes) == 3 else artist.set_data)(*lines[frame][:, axes].T)
        return [artist, ax.set_title(titles[frame])]

    animation = FuncAnimation(ax.figure, show, len(lines), interval=50)
    if target:
        files.write(state.problem.comm, target, lambda partial: animation.save(partial, PillowWriter(20), dpi=80))
    animation._draw_was_started = True  # else Matplotlib warns on the ranks that did not write it
    return animation
