"""The random numbers of one problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rodfem.algebra import Array


class Draw:
    """The same seed gives the same numbers, so a kind can state its problem again in other units."""

    def __init__(self, seed: int | Sequence[int]) -> None:
        self._generator = np.random.default_rng(seed)

    def uniform(self, low: float, high: float) -> float:
        return float(self._generator.uniform(low, high))

    def log(self, low: float, high: float) -> float:
        """A size for which each decade is as likely as any other."""
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def whole(self, low: int, high: int) -> int:
        """Both bounds can be drawn."""
        return int(self._generator.integers(low, high + 1))

    def chance(self, probability: float = 0.5) -> bool:
        return self.uniform(0, 1) < probability

    def choice(self, *options: Any) -> Any:
        return options[self.whole(0, len(options) - 1)]

    def sign(self) -> int:
        return self.choice(-1, 1)

    def normal(self, *shape: int) -> Array:
        return self._generator.normal(size=shape)

    def direction(self, planar: bool = False) -> Array:
        """A unit vector; a planar one lies in the x-y plane."""
        vector = self.normal(3)
        if planar:
            vector[2] = 0
        return vector / np.linalg.norm(vector)

    def places(self, count: int, length: float) -> Array:
        """Rising places inside a length, unevenly spaced but never close together."""
        gaps = self._generator.uniform(0.4, 1, count + 1)
        return length * np.cumsum(gaps)[:-1] / gaps.sum()
