"""Lets one Jacobian serve the states of a time step, though the string turns between them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rodfem.algebra import Array, dot
from rodfem.core.chart import Chart
from rodfem.fem.space import Space
from rodfem.forms.string import TINY, unit
from rodfem.polynomials import gauss_rule, interpolation


class StringChart(Chart):
    """Each taut Gauss point has one equation for its length, and others for the direction of its force. The former is
    far stiffer, so the slightest mixture of them would keep the iteration from converging."""

    def __init__(self, space: Space, data: Mapping[str, Any]) -> None:
        self._data = data
        self._positions, self._forces = space.index["r"], space.index["n"]
        self._slopes = interpolation(space.degree, gauss_rule(space.degree)[0], order=1)

    def corrections(self, solve: Callable[[Array], Array], residuals: Array, reference: Array, states: Array) -> Array:
        now, then = (unit(np.moveaxis(x[:, self._positions], 1, 0) @ self._slopes) for x in (states, reference[None]))
        rows, residuals = np.moveaxis(residuals[:, self._forces], 1, 0), residuals.copy()
        residuals[:, self._forces] = np.moveaxis(np.where(self._data["taut"], _turned(rows, now, then), rows), 0, 1)
        return solve(residuals)


def _turned(vectors: Array, start: Array, end: Array) -> Array:
    """By the least rotation that takes one unit vector to another."""
    middle = start + end
    return vectors - 2 * dot(vectors, middle) / (dot(middle, middle) + TINY) * middle + 2 * dot(vectors, start) * end
