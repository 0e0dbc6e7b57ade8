"""Checks of plain input, with messages that name the argument."""

import math
import numbers
from collections.abc import Sequence
from types import UnionType
from typing import Any, Literal

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError

Rule = Literal["any", "positive", "zero or positive", "at least 1"]


def real(given: object, name: str, rule: Rule = "any", infinite: bool = False) -> float:
    if rule == "any" and type(given) is float and math.isfinite(given):  # the usual case in a time step
        return given
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given.item()
    if isinstance(given, bool) or not isinstance(given, numbers.Real):
        raise InputError(f"{name} must be a plain number, not {given!r}")
    value = float(given)
    if math.isnan(value) or (math.isinf(value) and not infinite):
        raise InputError(f"{name} must be a {'' if infinite else 'finite '}number, not {value}")
    if not _obeys(value, rule):
        raise InputError(f"{name} must be {rule}, not {value:g}")
    return value


def _obeys(value: float, rule: Rule) -> bool:
    match rule:
        case "any":
            return True
        case "positive":
            return value > 0
        case "zero or positive":
            return value >= 0
        case "at least 1":
            return value >= 1


def whole(given: object, name: str, least: int, most: float = math.inf) -> int:
    value = real(given, name)
    if value != int(value) or not least <= value <= most:
        bounds = f"of at least {least}" if math.isinf(most) else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number {bounds}, not {given!r}")
    return int(value)


def components(given: object, name: str, size: int) -> list[Any]:
    entries = np.array(given, dtype=object)
    if entries.size != size or max(entries.shape, default=0) != size:
        raise InputError(f"{name} must have {size} components, not {given!r}")
    return list(entries.ravel())


def point(given: object, name: str) -> Array:
    return np.array([real(entry, f"each component of {name}") for entry in components(given, name, 3)])


def direction(given: object, name: str) -> Array:
    value = point(given, name)
    if not value.any():
        raise InputError(f"{name} is a direction, so it cannot be zero")
    return value / math.hypot(*value)


def real_array(given: object, name: str) -> Array:
    try:
        values = np.array(given).astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of plain numbers: {error}") from error
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite, and holds {values[~np.isfinite(values)][0]}")
    return values


def instance(given: object, name: str, kind: type | UnionType, example: str) -> Any:
    if not isinstance(given, kind):
        raise InputError(f"{name} must be {example}, not {given!r}")
    return given


def members(given: Any, name: str, kind: type | UnionType, example: str) -> tuple[Any, ...]:
    """From a collection, one alone, or None."""
    if given is None:
        return ()
    entries = given if np.iterable(given) else (given,)
    return tuple(instance(entry, f"each entry of {name}", kind, example) for entry in entries)


def function(given: Any, name: str, of: str) -> Any:
    if not callable(given):
        raise InputError(f"{name} must be a function of {of}, not {given!r}")
    return given


def choice(given: Any, name: str, allowed: Sequence[Any]) -> Any:
    if np.ndim(np.array(given, dtype=object)) or given not in allowed:
        raise InputError(f"{name} must be one of {', '.join(map(str, allowed))}, not {given!r}")
    return given


class Immutable:
    """Attributes can be set once, so that a state can rely on its problem."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(
                f"{type(self).__name__}.{name} cannot be changed: make a new one, or use an rf.Parameter"
            )
        super().__setattr__(name, value)
