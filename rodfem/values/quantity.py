"""A named number or vector of the model, with its checks."""

from collections.abc import Sequence

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.values.checks import Rule, components, real
from rodfem.values.expressions import InTime, Number, Value, evaluate, number, sized, stacked
from rodfem.values.readings import calls_time, present_readings, reading


class Quantity:
    """A named number or vector of the model, checked when it is given and whenever it is evaluated."""

    def __init__(
        self,
        given: object,
        name: str,
        size: int = 1,
        rule: Rule = "any",
        infinite: bool = False,
        one_for_all: bool = False,
    ) -> None:
        self.name = name
        self.size = size
        self.one_for_all = one_for_all
        self.rule = rule
        self.infinite = infinite

        # A function may return all components at once, so it is kept whole. All else is split into entries.
        given = InTime(given) if callable(given) else given
        self.whole = given if isinstance(given, Value) and given.holds_function else None
        self.entries: Sequence[Number] = ()
        if self.whole is None:
            single = isinstance(given, Value) or np.ndim(np.array(given, dtype=object)) == 0
            if size == 1 or (one_for_all and single):
                self.entries = (number(given, name, rule, infinite),) * size
            else:
                self.entries = [number(e, name, rule, infinite) for e in components(given, name, size)]

        plain = self.whole is None and not any(isinstance(entry, Value) for entry in self.entries)
        self.fixed: Array | None = np.array(self.entries) if plain else None

    @property
    def spatial(self) -> bool:
        return any(isinstance(entry, Value) and entry.spatial for entry in (self.whole, *self.entries))

    def __call__(self, s: Array | None = None) -> Array:
        """The components on the first axis, with the axes of `s` after it (of length 1 if uniform)."""
        spread = (slice(None),) + (None,) * np.ndim(s)  # type: ignore[arg-type]
        if self.fixed is not None:
            return self.fixed[spread]
        try:
            if self.whole is not None:
                table = sized(self.whole.components(s, self.size), self.size, self.one_for_all)
            else:
                table = stacked([evaluate(entry, s) for entry in self.entries])
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

        if table.ndim == 1:  # it is uniform
            for component in table.tolist():
                real(component, self.name, self.rule, self.infinite)
            return table[spread]
        if table.size:
            for extreme in (table.min(), table.max()):
                real(extreme, self.name, self.rule, self.infinite)
        return table

    def depends_on_time(self) -> bool:
        """For a quantity of the whole rod."""
        return calls_time(self)

    def rate(self, instant: float) -> Array:
        """The mean rate over an instant round the present time, for a quantity of the whole rod."""
        present = present_readings()
        if not instant or self.fixed is not None:
            return np.zeros(self.size)

        readings = present.copy()
        with reading(readings):
            readings.time = max(0.0, present.time - instant / 2)
            before = self()
            readings.time = present.time + instant / 2
            after = self()
        return (after - before) / min(instant, readings.time)  # the instant is cut short at t = 0

    @property
    def may_be_nonzero(self) -> bool:
        return self.fixed is None or bool(self.fixed.any())

    def __getitem__(self, index: int) -> Number:
        """One component, for arithmetic."""
        return _Component(self, index) if self.fixed is None else float(self.fixed[index])

    def __repr__(self) -> str:
        return "<varying>" if self.fixed is None else str(self.fixed.squeeze().tolist())


class _Component(Value):
    def __init__(self, quantity: Quantity, index: int) -> None:
        self.quantity = quantity
        self.index = index

    @property
    def spatial(self) -> bool:
        return self.quantity.spatial

    def evaluate(self, s: Array | None) -> Array | float:
        return self.quantity(s)[self.index]
