"""The base of every result."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np


class Fixed:
    """Nothing that it has can be set again, and its arrays and lists are handed out as copies.

    Read-only arrays would do too, but would break a script that converts the units of one in place.
    """

    if not TYPE_CHECKING:  # a type checker would take these to admit any name

        def __getattribute__(self, name: str) -> object:
            value = object.__getattribute__(self, name)
            return copy(value) if isinstance(value, np.ndarray | list) and name[0] != "_" else value

        def __setattr__(self, name: str, value: object) -> None:
            if name in vars(self) or hasattr(type(self), name):
                raise AttributeError(f"a {type(self).__name__} is a result, and its {name} cannot be changed")
            object.__setattr__(self, name, value)

        def __delattr__(self, name: str) -> None:
            raise AttributeError(f"a {type(self).__name__} is a result, and its {name} cannot be removed")
