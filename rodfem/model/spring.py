"""A spring and a damper between the rod and the ground."""

from typing import Any

from rodfem.errors import InputError
from rodfem.model.loads import Load
from rodfem.model.place import check_place
from rodfem.values.checks import Immutable
from rodfem.values.quantity import Quantity


class Spring(Load, Immutable):
    """A linear spring with a viscous damper beside it. It exerts a force and no moment.

    Without a `length` it resists displacement from the drawn place, with one stiffness or with three, along x, y
    and z. With one it acts along the line to the point `to`, and is free of force at that length.
    """

    def __init__(self, at: Any, stiffness: Any, damping: Any = 0, to: Any = None, length: Any = None) -> None:
        self.at = check_place(at)
        if isinstance(to, str):
            raise InputError(f"{self} leads to the ground, so to must be a point such as (0, 0, 1), not {to!r}")
        self.to = None if to is None else Quantity(to, f"the point to of {self}", 3)
        self.length = None if length is None else Quantity(length, f"the length of {self}", 1, "zero or positive")
        if self.to is None and self.length is not None:
            raise InputError(f"{self} has a length, and so needs the point that it leads to: give to=(x, y, z)")
        if self.to is not None and self.length is None and self.to.fixed is None:
            raise InputError(f"{self} leads to a point that changes, and so needs its length; that may be 0")

        size, kind = (3, "") if length is None else (1, ", which acts along one line,")
        self.stiffness, self.damping = (
            Quantity(given, f"the {name} of {self}{kind}", size, "zero or positive", one_for_all=True)
            for name, given in (("stiffness", stiffness), ("damping", damping))
        )
