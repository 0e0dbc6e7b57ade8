"""Values that depend on where the rod is."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from dolfinx import fem

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.values.expressions import Shape, Value
from rodfem.values.probing import Probe
from rodfem.values.readings import as_read

_positions: ContextVar[Array | None] = ContextVar("positions", default=None)


@contextmanager
def at_positions(positions: Array) -> Iterator[None]:
    """Let fields be read at these points. They have the shape of the arclengths, after their three components."""
    token = _positions.set(positions)
    try:
        yield
    finally:
        _positions.reset(token)


class Field(Shape):
    @property
    def spatial(self) -> bool:
        return True

    def _sample(self, s: Array | None, size: int) -> Array:
        positions = _positions.get()
        if positions is None:
            raise InputError("rf.field can only be a value of a load along the rod, or of a force or a moment")
        points = positions.reshape(3, -1)
        try:
            result = as_read(self.function)(points.copy())
            rows = _components_of(result, size, points.shape[1])
            table = np.array([np.broadcast_to(np.squeeze(row), points.shape[1]) for row in rows], dtype=float)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"its field must take points of the shape (3, n), and failed: {error!r}") from error
        if len(table) not in (1, size):
            raise InputError(f"its field must return {size} component(s), and returned {len(table)}")
        return table.reshape(len(table), *positions.shape[1:])


def _components_of(result: Any, size: int, count: int) -> Iterable[Array | float]:
    """What a field has returned for `count` points, as one entry for each component."""
    if isinstance(result, tuple | list):
        return result
    one_for_each_point = isinstance(result, np.ndarray) and result.shape == (count,) and count != size
    if size > 1 and np.iterable(result) and not one_for_each_point:
        return result
    return [result]


def field(function: Callable[[Array], object] | fem.Function) -> Value:
    """Mark a value of a load as one that depends on the position of the rod.

    Args:
        function: It takes points of the shape (3, n), as for DOLFINx's `interpolate`, and returns n numbers or three
            components. Or it is a DOLFINx `Function` on a mesh in space, which must contain the rod.
    """
    if hasattr(function, "function_space"):
        return Field(Probe(function))
    if not callable(function):
        raise InputError(f"rf.field takes a function of position or a DOLFINx Function, not {function!r}")
    return Field(function)
