"""Numbers that may be parameters, functions of time or functions of arclength."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.values.checks import Rule, real
from rodfem.values.readings import as_read, current, present_readings

_tables: ContextVar[dict[Shape, Array] | None] = ContextVar("tables", default=None)


@contextmanager
def same_places() -> Iterator[None]:
    """Promise that all arclengths are the same meanwhile, so that a function in many formulas is sampled once."""
    token = _tables.set({})
    try:
        yield
    finally:
        _tables.reset(token)


def _operator(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Value, other: object) -> Any:
        if isinstance(other, np.ndarray) and other.ndim:
            return NotImplemented  # NumPy then works element by element
        if isinstance(other, bool | np.bool_):  # as in load * (s < 1)
            other = float(other)
        operand = number(other, "a number that is combined with a parameter", infinite=True)
        return Formula(operation, operand, self) if reflected else Formula(operation, self, operand)

    return method


class Value:
    """A number that is evaluated when an analysis needs it."""

    holds_function = False  # whether a user's function is in it, which may return a vector

    @property
    def spatial(self) -> bool:
        """Whether it depends on the position of the rod."""
        return False

    def evaluate(self, s: Array | None) -> Array | float:
        """One number, or one for each arclength. `s` is None for a quantity of the whole rod."""
        raise NotImplementedError

    def components(self, s: Array | None, size: int) -> Array:
        """The same where it may be a vector of this `size`: one or all components, on the first axis."""
        return np.asarray(self.evaluate(s))[None]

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
        readings = current.get()
        if readings is None:
            return self._value
        if readings.used is not None:
            readings.used.add(self)
        return readings.setdefault(self, self._value)

    @value.setter
    def value(self, value: float) -> None:
        self._value = real(value, f"the value of {self.name}", infinite=True)

    def evaluate(self, s: Array | None) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Parameter({self._value!r}, name={self.name!r})"


class Formula(Value):
    def __init__(self, function: Callable[..., Any], *arguments: Number) -> None:
        self.function = function
        self.arguments = arguments
        self.holds_function = any(isinstance(argument, Value) and argument.holds_function for argument in arguments)

    @property
    def spatial(self) -> bool:
        return any(isinstance(argument, Value) and argument.spatial for argument in self.arguments)

    def evaluate(self, s: Array | None) -> Array | float:
        return self._applied([evaluate(argument, s) for argument in self.arguments])

    def components(self, s: Array | None, size: int) -> Array:
        # With the components last, those that are the same all along spread over the places.
        arguments = [a.components(s, size).T if isinstance(a, Value) else a for a in self.arguments]
        return self._applied(arguments).T

    def _applied(self, arguments: list[Any]) -> Any:
        with np.errstate(all="ignore"):  # whoever uses the result checks it, and can name it
            return self.function(*arguments)


class UserFunction(Value):
    """A user's function, which returns a number or a vector."""

    holds_function = True
    variable: str

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def evaluate(self, s: Array | None) -> Array:
        return sized(self.components(s, 1), 1, one_for_all=False)[0]

    def _at(self, argument: float, s: Array | None, size: int) -> Array:
        try:
            return _table(as_read(self.function)(argument), s, size)
        except Exception as error:
            raise InputError(f"its function failed at {self.variable} = {argument:g}: {error!r}") from error


class InTime(UserFunction):
    variable = "t"

    @property
    def spatial(self) -> bool:
        with suppress(Exception):  # whoever reads its value reports that
            result = as_read(self.function)(present_readings().time)
            return any(isinstance(entry, Value) and entry.spatial for entry in _entries(result))
        return False

    def components(self, s: Array | None, size: int) -> Array:
        readings = current.get()
        if readings is None or readings.functions is None:
            return self._at(0.0 if readings is None else readings.time, s, size)
        with same_places():
            count = np.size(s)  # type: ignore[arg-type]
            readings.functions.add(Signal(as_read(self.function), count, size, s, copy_context()))
            return self._at(readings.time, s, size)


@dataclass(frozen=True)
class Signal:
    """A function of time, and the places at which an analysis reads what it returns."""

    function: Callable[[float], Any]
    count: int
    size: int
    s: Array | None = field(compare=False)
    context: Context = field(compare=False)

    def table(self, result: object) -> Array:
        """What the function has returned, indexed (component, place)."""
        table = self.context.run(_table, result, self.s, self.size)
        return np.broadcast_to(table.reshape(len(table), -1 if table.size else 0), (self.size, self.count))


class Shape(UserFunction):
    """A function of place."""

    breaks: tuple[Number, ...] = ()

    def components(self, s: Array | None, size: int) -> Array:
        readings = current.get()
        if readings is not None and readings.shapes is not None:
            readings.shapes[self] = size
            if self.spatial:  # there are no positions yet
                return np.ones(1)

        known = _tables.get()
        if known is None:
            return self._sample(s, size)
        if self not in known:
            known[self] = self._sample(s, size)
        return known[self]

    def _sample(self, s: Array | None, size: int) -> Array:
        raise NotImplementedError


class Along(Shape):
    variable = "s"

    def __init__(self, function: Callable[[float], Any], breaks: tuple[Number, ...]) -> None:
        self.function = function
        self.breaks = breaks

    def _sample(self, s: Array | None, size: int) -> Array:
        if s is None:
            raise InputError("it is one number for the whole rod, so it cannot be given by rf.along")
        places = s.ravel().tolist()
        try:
            rows = np.array(list(map(as_read(self.function), places)), dtype=float)
        except Exception:  # it returns parameters, or it fails; one place at a time will tell
            found = [self._at(place, None, size) for place in places]
            longest = max(map(len, found))
            rows = np.array([sized(row, longest, one_for_all=not row.any()) for row in found])
        table = rows.reshape(len(places), -1 if places else size).T
        return table.reshape(len(table), *s.shape)


def along(function: Callable[[float], object], breaks: Iterable[Number] | Number = ()) -> Value:
    """Mark a function as one of unstretched arclength. It is called with one float at a time.

    Args:
        breaks: Arclengths at which it jumps or kinks. They are found anyway, but for a feature that is narrower
            than 1e-4 of the length.
    """
    if not callable(function):
        raise InputError(f"rf.along takes a function of arclength, not {function!r}")
    places = _entries(list(breaks) if np.iterable(breaks) and not isinstance(breaks, str) else breaks)  # type: ignore[arg-type]
    return Along(function, tuple(p if isinstance(p, Value) else real(p, "each of the breaks") for p in places))


def _entries(result: object) -> Any:
    if isinstance(result, float | int | Value):
        return (result,)
    return np.ravel(np.array(result, dtype=object))


def _table(result: object, s: Array | None, size: int) -> Array:
    """What a user's function has returned, with the components on the first axis."""
    if isinstance(result, Value):
        return result.components(s, size)
    return stacked([entry.evaluate(s) if isinstance(entry, Value) else float(entry) for entry in _entries(result)])


def stacked(rows: list[Array | float]) -> Array:
    alike = all(isinstance(row, float) for row in rows)
    return np.array(rows if alike else np.broadcast_arrays(*rows))


def sized(table: Array, size: int, one_for_all: bool) -> Array:
    if len(table) == 1 and one_for_all:
        return np.repeat(table, size, axis=0)
    if len(table) != size:
        raise InputError(f"its function must return {size} number(s), and returned {len(table)}")
    return table


def evaluate(value: Number, s: Array | None = None) -> Array | float:
    return value.evaluate(s) if isinstance(value, Value) else value


def apply(function: Callable[..., Any], *arguments: Number) -> Number:
    """`function` of the arguments: at once if they are plain numbers, else whenever they are evaluated."""
    if any(isinstance(argument, Value) for argument in arguments):
        return Formula(function, *arguments)
    return float(function(*arguments))


def number(given: object, name: str, rule: Rule = "any", infinite: bool = False) -> Number:
    if isinstance(given, Value):
        return given
    return InTime(given) if callable(given) else real(given, name, rule, infinite)
