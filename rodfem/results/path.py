"""States along a parameter, with their modes and the events between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rodfem.algebra import Array
from rodfem.fixed import Fixed
from rodfem.io import diagrams
from rodfem.parts.solution import Solution
from rodfem.results.state import State
from rodfem.values.expressions import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SAMPLES = 8  # the most states of a path by which its mesh is judged, besides those of its events


@dataclass(frozen=True)
class Event:
    """Attributes:
    kind: `"fold"`, `"divergence"`, `"flutter"` or `"restabilisation"`.
    value: That of the parameter.
    frequency: That of the root that crosses the imaginary axis.
    stable: Whether the branch is stable just after the event.
    after: The index of the last state of the path before it.
    """

    kind: str
    value: float
    frequency: float
    state: State
    stable: bool
    after: int

    def __repr__(self) -> str:
        return f"{self.kind} at {self.value:.8g}" + (f" (frequency {self.frequency:.8g})" if self.frequency else "")


class Path(Fixed):
    """Attributes:
    states, values: For each point its state, and the value of the parameter.
    eigenvalues: Indexed (point, mode). A column stays with its mode through crossings; NaN if that is lost.
    events: In the order of the path.
    """

    def __init__(
        self,
        parameter: Parameter,
        states: list[State],
        values: Sequence[float],
        eigenvalues: Sequence[Array],
        stable: Sequence[bool] | None,
        events: list[Event],
    ) -> None:
        self.parameter = parameter
        self.states = states
        self.events = events
        self.values = np.array(values)
        self.eigenvalues = np.array(eigenvalues)
        self._stable = stable
        if states[0].problem.comm.size > 1:  # scripts print and draw it on one rank, which must not wait for the others
            self.stable  # noqa: B018

    @cached_property
    def stable(self) -> Array:
        """For each point, whether it is stable. If the analysis did not need that, it is worked out now."""
        return np.array([state.stable for state in self.states] if self._stable is None else self._stable)

    @property
    def frequencies(self) -> Array:
        return self.eigenvalues.imag.copy()

    @property
    def error(self) -> float:
        """The largest estimated error of some states from all along it, and of those of its events. Collective."""
        return max(sample.error for sample in samples_of(self))

    def plot_campbell(self, ax: Axes | None = None) -> Figure:
        """The frequencies against the parameter. Returns the Matplotlib figure."""
        return diagrams.campbell(self, ax)

    def plot_root_locus(self, ax: Axes | None = None) -> Figure:
        """The eigenvalues in the complex plane. Returns the Matplotlib figure."""
        return diagrams.root_locus(self, ax)

    def plot_bifurcation(
        self, measure: Callable[[State], float] | None = None, label: str = "", ax: Axes | None = None
    ) -> Figure:
        """A measure of the states against the parameter, dashed where they are unstable. Collective.

        The measure is by default the largest displacement from the first state. Returns the Matplotlib figure.
        """
        return diagrams.bifurcation(self, measure, label, ax)

    def __repr__(self) -> str:
        return f"<Path of {len(self.states)} states to {self.parameter.name} = {self.values[-1]:g}: {self.events}>"


def samples_of(path: Path) -> list[Solution]:
    """By which its mesh is judged: the last state, some before it, and those of the events."""
    stride = 1 + len(path.states) // SAMPLES
    chosen = [*path.states[::-stride], *(event.state for event in path.events)]
    return [state.solution for state in chosen]
