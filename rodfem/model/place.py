"""Places on a rod."""

from typing import Any

from rodfem.errors import InputError
from rodfem.model.shapes import SAME_PLACE
from rodfem.model.values import Quantity


def check_place(at: Any) -> Any:
    if isinstance(at, str):
        if at not in ("start", "end"):
            raise InputError(f'at must be "start", "end" or an arclength, not {at!r}')
    elif callable(at):
        raise InputError("at stays put, so it cannot be a function of time")
    else:
        Quantity(at, "at")
    return at


def arclength(at: Any, length: float, closed: bool) -> float:
    """Where `at` is. The end of a loop is its start."""
    s = {"start": 0.0, "end": length}[at] if isinstance(check_place(at), str) else Quantity(at, "at")().item()
    if not -SAME_PLACE <= s / length <= 1 + SAME_PLACE:
        raise InputError(f"at = {s:g} is not on the rod, whose unstretched length is {length:g}")
    if s / length > 1 - SAME_PLACE:
        return 0.0 if closed else length
    return 0.0 if s / length < SAME_PLACE else s
