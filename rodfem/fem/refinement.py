"""Repeats an analysis on finer meshes, until one is fine enough."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rodfem.algebra import Array
from rodfem.fem.estimate import refined, unreached
from rodfem.fem.mesh import Mesh

MOST_ATTEMPTS = 8


class Attempt(NamedTuple):
    """Attributes:
    excess: For each of this rank's cells, its error over the allowed one.
    order: That at which the errors fall.
    reached: Says how accurate the result is. Collective.
    """

    result: Any
    mesh: Mesh
    excess: Array
    order: int
    reached: Callable[[], str]


def until_resolved(attempt: Callable[[Mesh | None], Attempt], most: int = MOST_ATTEMPTS) -> Any:
    """The first attempt is given no mesh, and takes its own. Collective."""
    mesh = None
    for _ in range(most):
        last = attempt(mesh)
        if all(last.mesh.comm.allgather((last.excess <= 1).all())):  # a maximum over the ranks could drop NaN
            return last.result
        mesh = refined(last.mesh, last.excess, last.order, reached := last.reached())
    raise unreached(last.mesh, reached)
