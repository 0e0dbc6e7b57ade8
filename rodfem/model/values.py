"""Numbers that may be parameters, functions of time or functions of arclength."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.checks import Rule, components, real


class Readings(dict["Parameter", float]):
    """The values of the parameters, and the time.

    Attributes:
        functions: If not None, collects the functions of time that are called.
    """

    time = 0.0
    functions: set[Callable[[float], Any]] | None = None

    def copy(self) -> Readings:
        readings = Readings(self)
        readings.time = self.time
        return readings


_readings: ContextVar[Readings | None] = ContextVar("readings", default=None)
_tables: ContextVar[dict[Any, Array] | None] = ContextVar("tables", default=None)


@contextmanager
def reading(readings: Readings) -> Iterator[None]:
    """Let parameters take their values from `readings`, and enter there those that it lacks."""
    token = _readings.set(readings)
    try:
        yield
    finally:
        _readings.reset(token)


def present_readings() -> Readings:
    present = _readings.get()
    return Readings() if present is None else present


def calls_time(read: Callable[[], Any]) -> bool:
    """Whether something reads a function of time."""
    readings = present_readings().copy()
    readings.functions = set()
    with reading(readings):
        read()
    return bool(readings.functions)


@contextmanager
def same_places() -> Iterator[None]:
    """Promise that all arclengths are the same meanwhile, so that a function in many formulas is sampled once."""
    token = _tables.set({})
    try:
        yield
    finally:
        _tables.reset(token)


def _operator(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Value, other: Any) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return NotImplemented  # NumPy then works element by element
        operand = number(other, "a number that is combined with a parameter", infinite=True)
        return Formula(operation, operand, self) if reflected else Formula(operation, self, operand)

    return method


class Value:
    """A number that is evaluated when an analysis needs it."""

    spatial = False  # whether it depends on the position of the rod

    def evaluate(self, s: Array | None) -> Any:
        """One number, or one for each arclength. `s` is None for a quantity of the whole rod."""
        raise NotImplementedError

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)

    def __neg__(self) -> Value:
        return Formula(operator.neg, self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return Formula(abs, self)

    # NumPy's functions of these names call these methods.
    def sqrt(self) -> Value:
        return Formula(np.sqrt, self)

    def exp(self) -> Value:
        return Formula(np.exp, self)

    def sin(self) -> Value:
        return Formula(np.sin, self)

    def cos(self) -> Value:
        return Formula(np.cos, self)


Number = float | Value


class Parameter(Value):
    """A number whose `value` can be set between solves, with no new problem and no compilation."""

    def __init__(self, value: float, name: str = "parameter") -> None:
        self.name = name
        self.value = value

    @property
    def value(self) -> float:
        readings = _readings.get()
        return self._value if readings is None else readings.setdefault(self, self._value)

    @value.setter
    def value(self, value: float) -> None:
        self._value = real(value, f"the value of {self.name}", infinite=True)

    def evaluate(self, s: Array | None) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Parameter({self._value!r}, name={self.name!r})"


class Formula(Value):
    def __init__(self, function: Callable[..., Any], *arguments: Number) -> None:
        self.function, self.arguments = function, arguments
        self.spatial = any(isinstance(argument, Value) and argument.spatial for argument in arguments)

    def evaluate(self, s: Array | None) -> Any:
        arguments = [evaluate(argument, s) for argument in self.arguments]
        with np.errstate(all="ignore"):  # whoever uses the result checks it, and can name it
            return self.function(*arguments)


class UserFunction(Value):
    """A user's function of time or of arclength, which returns a number or a vector."""

    def __init__(self, function: Callable[[float], Any], of_arclength: bool) -> None:
        self.function, self.of_arclength = function, of_arclength

    def evaluate(self, s: Array | None) -> Array:
        return self.table(s, 1, False)[0]

    def table(self, s: Array | None, size: int, one_for_all: bool) -> Array:
        """The `size` components, on the first axis."""
        if not self.of_arclength:
            readings = _readings.get()
            if readings is not None and readings.functions is not None:
                readings.functions.add(self.function)
            return np.array(self._row(0.0 if readings is None else readings.time, s, size, one_for_all))
        if s is None:
            raise InputError("it is one number for the whole rod, so it cannot be given by rf.along")
        known = _tables.get()
        if known is None or (self, size) not in known:
            rows = [self._row(place, None, size, one_for_all) for place in s.ravel().tolist()]
            known = {} if known is None else known
            known[self, size] = np.array(rows).T.reshape(size, *s.shape)
        return known[self, size]

    def _row(self, argument: float, s: Array | None, size: int, one_for_all: bool) -> list[Any]:
        try:
            result = self.function(argument)
            entries = (result,) if isinstance(result, float | int) else np.ravel(np.array(result, dtype=object))
            row = [e.evaluate(s) if isinstance(e, Value) else float(e) for e in entries]
        except Exception as error:
            variable = "s" if self.of_arclength else "t"
            raise InputError(f"its function failed at {variable} = {argument:g}: {error!r}") from error
        if len(row) == 1 and one_for_all:
            return row * size
        if len(row) != size:
            raise InputError(f"its function must return {size} number(s), and returned {len(row)}")
        return row


def along(function: Callable[[float], Any]) -> Value:
    """Mark a function as one of unstretched arclength. It is called with one float at a time."""
    if not callable(function):
        raise InputError(f"rf.along takes a function of arclength, not {function!r}")
    return UserFunction(function, of_arclength=True)


def evaluate(value: Number, s: Array | None = None) -> Any:
    return value.evaluate(s) if isinstance(value, Value) else value


def apply(function: Callable[..., Any], *arguments: Number) -> Number:
    """`function` of the arguments: at once if they are plain numbers, else whenever they are evaluated."""
    if any(isinstance(argument, Value) for argument in arguments):
        return Formula(function, *arguments)
    return float(function(*arguments))


class Quantity:
    """A named number or vector of the model, checked when it is given and whenever it is evaluated."""

    def __init__(
        self,
        given: Any,
        name: str,
        size: int = 1,
        rule: Rule = "any",
        infinite: bool = False,
        one_for_all: bool = False,
    ) -> None:
        self.name, self.size, self.one_for_all = name, size, one_for_all
        self.rule, self.infinite = rule, infinite
        given = UserFunction(given, of_arclength=False) if callable(given) else given
        self.whole = given if isinstance(given, UserFunction) else None
        self.entries: Sequence[Number] = ()
        if self.whole is None:
            single = isinstance(given, Value) or np.ndim(np.array(given, dtype=object)) == 0
            if size == 1 or (one_for_all and single):
                self.entries = (number(given, name, rule, infinite),) * size
            else:
                self.entries = [number(e, name, rule, infinite) for e in components(given, name, size)]
        plain = self.whole is None and not any(isinstance(entry, Value) for entry in self.entries)
        self.spatial = any(isinstance(entry, Value) and entry.spatial for entry in (self.whole, *self.entries))
        self.fixed: Array | None = np.array(self.entries) if plain else None

    def __call__(self, s: Array | None = None) -> Array:
        """The components on the first axis, with the axes of `s` after it (of length 1 if uniform)."""
        spread = (slice(None),) + (None,) * np.ndim(s)  # type: ignore[arg-type]
        if self.fixed is not None:
            return self.fixed[spread]
        try:
            if self.whole is not None:
                table = self.whole.table(s, self.size, self.one_for_all)
            else:
                rows = [evaluate(entry, s) for entry in self.entries]
                alike = all(isinstance(row, float) for row in rows)
                table = np.array(rows if alike else np.broadcast_arrays(*rows))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        for extreme in table.tolist() if table.ndim == 1 else (table.min(), table.max()) if table.size else ():
            real(extreme, self.name, self.rule, self.infinite)
        return table[spread] if table.ndim == 1 else table

    def depends_on_time(self) -> bool:
        """For a quantity of the whole rod."""
        return calls_time(self)

    def rate(self, instant: float) -> Array:
        """The mean rate over an instant round the present time, for a quantity of the whole rod."""
        present = present_readings()
        if not instant or self.fixed is not None:
            return np.zeros(self.size)
        readings, values = present.copy(), []
        with reading(readings):
            for readings.time in (max(0.0, present.time - instant / 2), present.time + instant / 2):
                values.append(self())
        return (values[1] - values[0]) / min(instant, readings.time)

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
        self.quantity, self.index, self.spatial = quantity, index, quantity.spatial

    def evaluate(self, s: Array | None) -> Any:
        return self.quantity(s)[self.index]


def number(given: Any, name: str, rule: Rule = "any", infinite: bool = False) -> Number:
    if isinstance(given, Value):
        return given
    return UserFunction(given, of_arclength=False) if callable(given) else real(given, name, rule, infinite)
