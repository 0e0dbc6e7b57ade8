"""Finds the user's functions of place among the values of a problem."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fem.terms import values_of
from rodfem.model.loads import Load
from rodfem.model.place import OnStretch
from rodfem.model.problem import Problem
from rodfem.values.expressions import Shape, Signal
from rodfem.values.quantity import Quantity
from rodfem.values.readings import Readings, as_read, present_readings, reading

SCANNED_TIMES = 2001  # at which a function of time is asked whether it returns a function of place
MOST_TIMES = 16  # at which those are then collected
TRIAL_PLACE = 0.4321  # of the length: where a quantity is read once, to see which functions it calls


@dataclass(frozen=True)
class Source:
    """A function of place, with the quantity that it is in and the readings with which to call it."""

    shape: Shape
    size: int
    quantity: Quantity
    readings: Readings

    def sample(self, s: Array) -> Array:
        with reading(self.readings), np.errstate(all="ignore"):
            try:
                if isinstance(self.quantity, OnStretch):
                    return self.quantity.restricted(self._values, s)
                return self._values(s)
            except InputError as error:
                raise InputError(f"{self.quantity.name}: {error}") from error

    def _values(self, s: Array) -> Array:
        try:
            return self.shape.components(s, self.size)
        except InputError:
            # The search for a jump ends on it, where a formula such as x / abs(x) has no value.
            return self.shape.components(np.nextafter(s, 0), self.size)


def of_section(problem: Problem) -> list[Quantity]:
    section = problem.rod.section
    if not section.varies:
        return []
    return [value for value in vars(section).values() if isinstance(value, Quantity)]


def of_loads(problem: Problem) -> Iterator[Quantity]:
    """Those of the loads along the rod."""
    for load in map(as_read, problem.loads):
        if isinstance(load, Load) and load.at is None:
            yield from values_of(load)


def sources_in(quantity: Quantity, length: float, until: float | None = None) -> list[Source]:
    """Those that it has now and, for a run, those that it will have `until` a time."""
    if quantity.fixed is not None:
        return []

    now = present_readings().time
    found, signals = _sources_at(quantity, length, now)
    if until is None:
        return found

    for signal in signals:
        for time in _times_with_values(signal, np.linspace(now, until, SCANNED_TIMES)):
            found += _sources_at(quantity, length, time)[0]
    return found


def is_timed(quantity: Quantity, length: float) -> bool:
    """Whether it calls a function of time."""
    _, signals = _sources_at(quantity, length, present_readings().time)
    return bool(signals)


def _sources_at(quantity: Quantity, length: float, time: float) -> tuple[list[Source], set[Signal]]:
    readings = present_readings().copy()
    readings.time = time
    readings.shapes = {}
    readings.functions = set()
    with reading(readings), suppress(InputError):  # whoever needs the value reports that
        quantity(np.array([TRIAL_PLACE * length]))

    sources = [Source(shape, size, quantity, readings.copy()) for shape, size in readings.shapes.items()]
    return sources, readings.functions


def _times_with_values(signal: Signal, times: Array) -> list[float]:
    """Some of those at which a function returns more than plain numbers."""
    results: list[object] = []
    with suppress(Exception):  # the run reports that, if it gets so far
        results.extend(map(signal.function, times.tolist()))
    if _is_plain(results):
        return []

    found = [time for time, result in zip(times.tolist(), results, strict=False) if not _is_plain(result)]
    if not found:
        return []

    # Steps of the golden ratio, so that the times do not all fall on the zeros of a sine.
    fractions = np.arange(1, MOST_TIMES + 1) * (5**0.5 - 1) / 2 % 1
    picks = np.unique((fractions * len(found)).astype(int))
    return [found[pick] for pick in picks]


def _is_plain(result: object) -> bool:
    try:
        np.array(result, dtype=float)
    except (TypeError, ValueError):
        return False
    return True
