"""Derivatives of results with respect to a parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.fixed import Fixed
from rodfem.results.state import State

QUERIES = (
    "position",
    "frame",
    "curvature",
    "strain",
    "force",
    "moment",
    "tension",
    "velocity",
    "inertia",
    "stress",
    "reaction",
)


class StateSensitivity(Fixed):
    """Has the queries of a `State`, such as `position` and `reaction`, and answers each with its derivative."""

    def __init__(self, before: State, after: State, width: float) -> None:
        self._sides = (before, after)
        self._width = width

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in QUERIES:
            raise AttributeError(f"a sensitivity has no {name!r}; it has {', '.join(QUERIES)}")

        def derivative(*arguments: Any, **options: Any) -> Any:
            before, after = (getattr(state, name)(*arguments, **options) for state in self._sides)
            rate = np.subtract(after, before) / self._width
            return type(before)(*rate) if isinstance(before, tuple) else rate

        return derivative


@dataclass(frozen=True)
class ModeSensitivity(Fixed):
    """The derivatives of the eigenvalues. Those of a repeated root are for an increase of the parameter."""

    eigenvalues: Array

    @property
    def frequencies(self) -> Array:
        return self.eigenvalues.imag
