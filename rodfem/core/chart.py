"""Coordinates in which steps are taken."""

from collections.abc import Callable

from rodfem.algebra import Array


class Chart:
    """This one is flat. A structure with rotations has its own, in which a straight step is a better one.

    Methods take vectors, which may have more unknowns at their end, or arrays with one in each row.
    """

    def normalise(self, x: Array) -> Array:
        """The nearest vector that is a state, in place."""
        return x

    def moved(self, x: Array, change: Array) -> Array:
        """`x + change` to first order."""
        return x + change

    def moved_far(self, x: Array, change: Array) -> Array:
        """The same for a change that may hold large rotations. Collective."""
        return self.moved(x, change)

    def to_local(self, states: Array) -> Array:
        """In the coordinates of the chart, which suit interpolation."""
        return states

    def to_global(self, states: Array) -> Array:
        return states

    def local_changes(self, changes: Array, reference: Array) -> Array:
        """For small changes of a state."""
        return changes

    def corrections(self, solve: Callable[[Array], Array], residuals: Array, reference: Array, states: Array) -> Array:
        """What to subtract from some states, if `solve` inverts the Jacobian of another one nearby."""
        return solve(residuals)
