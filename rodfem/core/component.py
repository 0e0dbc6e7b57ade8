"""What a solver may ask of each thing in a problem."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.core.context import Context
from rodfem.core.term import Term


class Resolution(NamedTuple):
    """How finely a component with kinks needs the motion.

    Attributes:
        length: The width of its kinks. A much smaller displacement is no motion worth resolving.
        speed: That against which the unknown speeds are measured.
        velocity: The forces turn on differences of velocity that are so small.
    """

    length: float = 0.0
    speed: float = 0.0
    velocity: float = np.inf


class Component:
    """One thing in a problem. The defaults suit one that only adds terms. Methods are collective unless they say
    otherwise.

    Attributes:
        smooth: False if its terms have kinks.
        variational: False if some of its equations are no virtual works.
        mass: That which it adds to the whole.
    """

    smooth = True
    variational = True
    mass = 0.0

    @property
    def terms(self) -> Sequence[Term]:
        return ()

    def apply(self, before: Context, now: Context) -> None:
        """Bring the data of its terms from one context to another. Not collective."""

    def imposed_motion(self) -> tuple[float, float]:
        """The largest shift, and the largest turn, that the `progress` of a context makes."""
        return 0.0, 0.0

    def safe_fraction(self, x: Array, step: Array) -> float:
        """The part of `x -= step` that can be taken without passing through anything."""
        return 1.0

    def switch(self, x: Array, w: Array) -> bool:
        """If its law is smooth piece by piece: keep to the piece that this state is in, until the next call.

        True if that is another one.
        """
        return False

    def overshoot(self, x: Array, w: Array, duration: float) -> float:
        """The error, over the length, of keeping to that piece through a step that has these rows of states."""
        return 0.0

    def resolution(self) -> Resolution:
        return Resolution()

    def at_rest(self) -> AbstractContextManager[Sequence[Term]]:
        """Meanwhile its terms are those of small motions. It gives those whose rates then count as displacements."""
        return nullcontext(())
