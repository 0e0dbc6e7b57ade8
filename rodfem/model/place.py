"""Places on a rod."""

from collections.abc import Callable, Sequence

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.points import SAME_PLACE
from rodfem.values.checks import components
from rodfem.values.expressions import Parameter, evaluate
from rodfem.values.given import Place, VectorLike
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings, reading


def check_place[Given](at: Given, name: str = "at") -> Given:
    if isinstance(at, str):
        if at not in ("start", "end"):
            raise InputError(f'{name} must be "start", "end" or an arclength, not {at!r}')
    elif callable(at):
        raise InputError(f"{name} stays put, so it cannot be a function of time")
    else:
        Quantity(at, name)
    return at


def arclength(at: object, length: float, closed: bool) -> float:
    """Where `at` is. The end of a loop is its start."""
    check_place(at)
    s = {"start": 0.0, "end": length}[at] if isinstance(at, str) else Quantity(at, "at")().item()

    if not -SAME_PLACE <= s / length <= 1 + SAME_PLACE:
        raise InputError(f"at = {s:g} is not on the rod, whose unstretched length is {length:g}")
    if s / length > 1 - SAME_PLACE:
        return 0.0 if closed else length
    return 0.0 if s / length < SAME_PLACE else s


class OnStretch(Quantity):
    """A quantity that is zero but between two places. On a loop the stretch may run over the seam."""

    def __init__(self, given: VectorLike, name: str, size: int, between: Sequence[Place]) -> None:
        super().__init__(given, name, size)
        self._inside = Quantity(given, name, size)
        self.fixed = None
        self.between = tuple(check_place(at, "each end of between") for at in components(between, "between", 2))

    def ends(self, length: float, closed: bool) -> tuple[float, float]:
        start, end = self._unbounded_ends()
        if any(not -SAME_PLACE <= s / length <= 1 + SAME_PLACE for s in (start, end) if s < np.inf):
            raise InputError(f"between = {self.between} is not on the rod, whose unstretched length is {length:g}")
        if start > end and not closed:
            raise InputError(f"between = {self.between} runs backwards: give the smaller arclength first")
        return min(start, length), min(end, length)

    def parameters(self) -> set[Parameter]:
        """Those that set its ends."""
        readings = Readings()
        with reading(readings):
            self._unbounded_ends()
        return set(readings)

    def restricted(self, sample: Callable[[Array], Array], s: Array) -> Array:
        """What a function gives on the stretch, and zero elsewhere. It need not be defined there."""
        start, end = self._unbounded_ends()
        if start <= end:
            inside = (start <= s) & (s <= end)
            stand_in = (start + end) / 2 if end < np.inf else start * (1 + SAME_PLACE)
        else:
            inside = (start <= s) | (s <= end)
            stand_in = end / 2
        if not stand_in < np.inf:
            stand_in = 0.0

        # Outside the stretch the function is called at a stand-in within it, and the result is dropped.
        return inside * sample(np.where(inside, s, stand_in))

    def __call__(self, s: Array | None = None) -> Array:
        assert s is not None
        return self.restricted(self._inside, s)

    def _unbounded_ends(self) -> list[float]:
        """The arclengths of its ends. That of "end" is infinite, since the length of the rod may change."""
        return [
            {"start": 0.0, "end": np.inf}[at] if isinstance(at, str) else float(evaluate(at)) for at in self.between
        ]
