"""The one loop that repeats a solve on finer meshes, until one is fine enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import SolveError
from rodfem.fem.mesh import MOST_REFINED, NARROWEST, Mesh

MOST_ATTEMPTS = 8
MOST_PARTS = 4  # of a cell in one refinement; an estimate on so coarse a mesh is no better
PATIENCE = 4  # refinements, in which the worst error must halve if their number has no limit


class Attempt[Result](NamedTuple):
    """Attributes:
    excess: For each of this rank's cells, its error over the allowed one.
    order: That at which the errors fall.
    reached: Says how accurate the result is. Collective.
    """

    result: Result
    mesh: Mesh
    excess: Array
    order: int
    reached: Callable[[], str]

    @staticmethod
    def enough[Found](result: Found, mesh: Mesh) -> "Attempt[Found]":
        return Attempt(result, mesh, np.zeros(mesh.last - mesh.first), 1, str)

    @staticmethod
    def halving[Found](result: Found, mesh: Mesh, reached: Callable[[], str]) -> "Attempt[Found]":
        """One that asks for two cells in place of each."""
        return Attempt(result, mesh, np.full(mesh.last - mesh.first, 1.5), 2, reached)


def until_resolved[Result](
    attempt: Callable[[Mesh | None], Attempt[Result]], most: int | None = MOST_ATTEMPTS, insist: bool = True
) -> Result:
    """The first attempt is given no mesh, and takes its own. Collective.

    Args:
        most: The number of attempts; None goes on for as long as they gain.
        insist: If False, the last of them counts though it is not fine enough.
    """
    mesh, worst = None, []
    while True:
        last = attempt(mesh)
        excess = np.nan_to_num(np.concatenate(last.mesh.comm.allgather(last.excess)), nan=np.inf, posinf=np.inf)
        worst.append(excess.max())
        stalled = len(worst) > PATIENCE and not worst[-1] <= worst[-1 - PATIENCE] / 2
        exhausted = stalled if most is None else len(worst) == most
        if worst[-1] <= 1 or (exhausted and not insist):
            return last.result
        mesh = None if exhausted else _refined(last.mesh, excess, last.order)
        if mesh is None:
            raise SolveError(
                f"the tolerance cannot be reached: {last.reached()} on {last.mesh.cells} cells of degree "
                f"{last.mesh.degree}. Ask for less, or give the rod its cells"
            )


def _refined(mesh: Mesh, excess: Array, order: float) -> Mesh | None:
    """With each cell split whose error is too large; or None if that passes the limits of a mesh."""
    # Cells that are nearly too coarse are split too, or they would ask for another round.
    parts = np.ceil((2 * excess) ** (1 / order)).clip(1, MOST_PARTS).astype(int)
    sizes = np.diff(mesh.vertices) / parts
    if parts.sum() > MOST_REFINED or sizes.min() < NARROWEST * mesh.vertices[-1]:
        return None
    return mesh.split(parts)
