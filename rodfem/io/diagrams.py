"""Diagrams of a path."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.io.plot import new_axes
from rodfem.queries.state import RodState
from rodfem.values.expressions import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKERS = {"fold": "D", "divergence": "s", "flutter": "*", "restabilisation": "o"}
LEAST_GROWTH_SHOWN = 0.01  # of the largest root; so that undamped roots do not show their rounding errors


class Marked(Protocol):
    """What the diagrams read of an event."""

    @property
    def kind(self) -> str: ...
    @property
    def value(self) -> float: ...
    @property
    def frequency(self) -> float: ...
    @property
    def state(self) -> Any: ...
    @property
    def stable(self) -> bool: ...
    @property
    def after(self) -> int: ...


class Traced(Protocol):
    """What they read of a path."""

    parameter: Parameter
    values: Array
    eigenvalues: Array

    @property
    def states(self) -> Sequence[Any]: ...
    @property
    def events(self) -> Sequence[Marked]: ...
    @property
    def stable(self) -> Array: ...


def campbell(path: Traced, ax: Axes | None) -> Figure:
    ax = _mode_axes(path, ax)
    for i, roots in enumerate(path.eigenvalues.T):
        ax.plot(path.values, roots.imag, color=f"C{i}")
    unstable = [(a, b) for a, b, stable in _segments(path) if not stable]
    for i, (start, end) in enumerate(unstable):
        ax.axvspan(start[0], end[0], color="mistyrose", linewidth=0, label=None if i else "unstable", zorder=0)
    _finish(ax, path, [(event.value, event.frequency) for event in path.events])
    ax.set(xlabel=_text(path.parameter.name), ylabel="circular frequency")
    return ax.figure


def root_locus(path: Traced, ax: Axes | None) -> Figure:
    ax = _mode_axes(path, ax)
    roots = path.eigenvalues
    values = np.broadcast_to(path.values[:, None], roots.shape)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.plot(roots.real, roots.imag, color="0.8", zorder=1)
    dots = ax.scatter(roots.real, roots.imag, c=values, s=14, zorder=2)
    ax.figure.colorbar(dots, label=_text(path.parameter.name))
    _finish(ax, path, [(0, event.frequency) for event in path.events])

    least = LEAST_GROWTH_SHOWN * np.nanmax(np.abs(roots))
    left, right = ax.get_xlim()
    ax.set(xlabel="growth rate, Re λ", ylabel="circular frequency, Im λ", xlim=(min(left, -least), max(right, least)))
    return ax.figure


def bifurcation(path: Traced, measure: Callable[[Any], float] | None, label: str, ax: Axes | None) -> Figure:
    if measure is None:
        s = np.linspace(0, path.states[0].length, 101)
        start = path.states[0].position(s)
        label = label or "largest displacement"

        def measure(state: RodState, /) -> float:
            return float(np.linalg.norm(state.position(s) - start, axis=1).max())

    ax = ax or new_axes()
    shown = {line.get_label() for line in ax.lines}
    runs: list[tuple[bool, list[tuple[float, float]]]] = []
    for (value, state), (next_value, next_state), stable in _segments(path):
        if not runs or runs[-1][0] != stable:
            runs.append((stable, [(value, measure(state))]))
        runs[-1][1].append((next_value, measure(next_state)))

    for stable, points in runs:
        name = "stable" if stable else "unstable"
        ax.plot(*np.transpose(points), "C0-" if stable else "C3--", label=None if name in shown else name)
        shown.add(name)
    _finish(ax, path, [(event.value, measure(event.state)) for event in path.events])
    ax.set(xlabel=_text(path.parameter.name), ylabel=_text(label))
    return ax.figure


def _segments(path: Traced) -> list[tuple[tuple[float, RodState], tuple[float, RodState], bool]]:
    """From each state or event to the next, with the stability between them."""
    # The first entry gives the order: an event lies halfway between the states before and after it.
    points = [
        (float(i), value, state, stable)
        for i, (value, state, stable) in enumerate(zip(path.values, path.states, path.stable, strict=True))
    ]
    points += [(event.after + 0.5, event.value, event.state, event.stable) for event in path.events]
    points.sort(key=lambda point: point[0])

    segments = []
    for (_, value, state, stable), (place, next_value, next_state, next_stable) in pairwise(points):
        at_event = place != int(place)
        segments.append(((value, state), (next_value, next_state), bool(stable if at_event else next_stable)))
    return segments


def _mode_axes(path: Traced, ax: Axes | None) -> Axes:
    if not path.eigenvalues.size:
        raise InputError("there are no modes to draw, since the model has no mass")
    return ax or new_axes()


def _finish(ax: Axes, path: Traced, places: Sequence[tuple[float, float]] | Array) -> None:
    shown = {line.get_label() for line in ax.lines}
    for kind, marker in MARKERS.items():
        if points := [place for place, event in zip(places, path.events, strict=True) if event.kind == kind]:
            style = {"color": "black", "markersize": 11 if marker == "*" else 6, "zorder": 3}
            ax.plot(*np.transpose(points), marker, label=None if kind in shown else kind, **style)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5)


def _text(given: str) -> str:
    """A user's text as it is, and not as mathematics."""
    return str(given).replace("$", r"\$")
