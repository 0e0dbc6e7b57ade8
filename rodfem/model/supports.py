"""Supports. Each stays at its place on the rod while material passes through it."""

import numpy as np

from rodfem.algebra import Array
from rodfem.model.place import check_place
from rodfem.values.checks import Immutable, direction
from rodfem.values.given import Coordinates, Place, VectorLike
from rodfem.values.quantity import Quantity


class Support(Immutable):
    """Holds a point of the rod at `position` (by default as drawn), but for the direction `slides`."""

    def __init__(
        self,
        at: Place,
        position: VectorLike | None,
        slides: Coordinates | None,
        rotation: VectorLike | None,
        free_axes: Array,
    ) -> None:
        self.at = check_place(at)
        self.position = None if position is None else Quantity(position, f"the position of {self}", 3)
        self.rotation = Quantity((0, 0, 0) if rotation is None else rotation, f"the rotation of {self}", 3)
        self.free_directions = np.zeros((0, 3)) if slides is None else direction(slides, "slides")[None]
        self.free_axes = free_axes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.at!r})"


class Clamp(Support):
    """Holds position and frame. `rotation` is a fixed-frame rotation vector from the drawn frame, of any size."""

    def __init__(
        self,
        at: Place,
        position: VectorLike | None = None,
        rotation: VectorLike | None = None,
        slides: Coordinates | None = None,
    ) -> None:
        super().__init__(at, position, slides, rotation, np.zeros((0, 3)))


class Pin(Support):
    """Holds the position, and exerts no moment."""

    def __init__(self, at: Place, position: VectorLike | None = None, slides: Coordinates | None = None) -> None:
        super().__init__(at, position, slides, None, np.eye(3))


class Hinge(Support):
    """Holds the position, and lets the section turn about the fixed `axis` only."""

    def __init__(
        self, at: Place, axis: Coordinates, position: VectorLike | None = None, slides: Coordinates | None = None
    ) -> None:
        super().__init__(at, position, slides, None, direction(axis, "the axis of a hinge")[None])
