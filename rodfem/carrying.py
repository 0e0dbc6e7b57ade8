"""Carries an exception to other ranks, where it has the same class.

Pickling would not do: a class may be local to a function, or take other arguments than it keeps.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

_BUILT_IN_FIELDS = ("errno", "strerror", "filename", "filename2", "code")


@dataclass(frozen=True)
class Carried:
    """Attributes:
    lineage: The module and the name of the exception's class, and of each of its bases.
    """

    lineage: list[tuple[str, str]]
    args: tuple[object, ...]
    attributes: dict[str, object]

    @classmethod
    def of(cls, error: BaseException) -> Self:
        built_in = {name: getattr(error, name, None) for name in _BUILT_IN_FIELDS}
        attributes = {name: value for name, value in built_in.items() if value is not None}
        attributes |= {name: value for name, value in vars(error).items() if not name.startswith("_")}
        return cls(
            [_name(kind) for kind in type(error).__mro__],
            tuple(map(_plain, error.args)),
            {name: _plain(value) for name, value in attributes.items()},
        )

    def is_like(self, error: BaseException) -> bool:
        return _name(type(error)) == self.lineage[0]

    def rebuilt(self) -> BaseException:
        """Of the nearest class that this rank has. A group of exceptions cannot be made without its members."""
        known = {_name(kind): kind for kind in _family(BaseException) if not issubclass(kind, BaseExceptionGroup)}
        kind = next(known[name] for name in self.lineage if name in known)
        error = kind.__new__(kind, *self.args)
        error.args = self.args
        for name, value in self.attributes.items():
            with suppress(AttributeError):  # it is worked out from the others
                setattr(error, name, value)
        return error


def _name(kind: type) -> tuple[str, str]:
    return kind.__module__, kind.__qualname__


def _family(kind: type[BaseException]) -> Iterator[type[BaseException]]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


def _plain(value: object) -> object:
    is_plain = value is None or type(value) in (bool, int, float, str, bytes) or isinstance(value, np.number)
    return value if is_plain else str(value)
