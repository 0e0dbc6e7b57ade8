"""What an analysis has read of the model: the values of its parameters, the time, and the user's code."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rodfem.errors import explained


class Readings(dict[Any, float]):
    """The values of the parameters, and the time.

    Attributes:
        snapshot: Copies of the user's functions and loads, by the `id` of each.
        functions: If not None, collects the functions of time that are called.
        shapes: If not None, collects the functions of place that are called, with the size of what they stand in.
        used: If not None, collects the parameters that are read.
    """

    time = 0.0
    snapshot: Mapping[int, Any] = {}
    functions: set[Any] | None = None
    shapes: dict[Any, int] | None = None
    used: set[Any] | None = None

    def copy(self) -> Readings:
        readings = Readings(self)
        readings.time = self.time
        readings.snapshot = self.snapshot
        return readings


current: ContextVar[Readings | None] = ContextVar("readings", default=None)


@contextmanager
def reading(readings: Readings) -> Iterator[None]:
    """Let parameters take their values from `readings`, and enter there those that it lacks."""
    token = current.set(readings)
    try:
        yield
    except MemoryError as error:  # every analysis passes through here
        raise explained(error)  # noqa: B904, since it has its cause
    finally:
        current.reset(token)


def present_readings() -> Readings:
    present = current.get()
    return Readings() if present is None else present


def as_read[Thing](thing: Thing) -> Thing:
    """A user's function or load as it was when the analysis began."""
    present = current.get()
    return thing if present is None else present.snapshot.get(id(thing), thing)


def calls_time(read: Callable[[], object]) -> bool:
    """Whether something reads a function of time."""
    readings = present_readings().copy()
    readings.functions = set()
    with reading(readings):
        read()
    return bool(readings.functions)
