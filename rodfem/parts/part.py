"""What a thing that acts on a line can tell the analyses, besides what any component can."""

from collections.abc import Sequence
from typing import Any, ClassVar

from rodfem.algebra import Array
from rodfem.core.component import Component
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.core.term import Term
from rodfem.core.unknowns import Kind
from rodfem.model.problem import Problem
from rodfem.parts.line import Line, Start
from rodfem.parts.sites import BoundTerm
from rodfem.solvers.nonlinear.equilibrium import Equilibrium


class Part(Component):
    """It binds its terms when it is made, which does not communicate. Methods are collective unless they say otherwise.

    Args:
        items: The entries of the problem's `loads` that it `takes`.
    """

    name: ClassVar[str]
    is_optional: ClassVar[bool] = True  # whether a problem with no items for it does without it

    def __init__(self, line: Line, items: Sequence[Any]) -> None:
        self.line = line
        self.sites = line.sites
        self.items = items
        self.bound: list[BoundTerm] = []

    @staticmethod
    def takes(item: object) -> bool:
        return False

    @staticmethod
    def scalars(problem: Problem) -> Sequence[Kind]:
        """Unknowns of its own that are the same all along. Its forms find them under its `name`."""
        return ()

    @property
    def terms(self) -> Sequence[Term]:
        return self.bound

    def restraints(self, x: Array, scales: Scales) -> list[Array]:
        """Rows whose products with a symmetry vanish if it is left unbroken. Not collective.

        A symmetry has seven components: a translation over the length, a rotation, and a spin of the sections.
        Terms that are loads or restraints need no rows, since they are tested one by one.
        """
        return []

    def imposed_tension(self) -> float:
        """The tension that it gives the line as drawn."""
        return 0.0

    def magnitudes(self) -> tuple[float, float]:
        """A tension and a speed that go with it now. Not collective."""
        return 0.0, 0.0

    def reactions(self, system: System, states: Sequence[Array]) -> dict[object, Array]:
        """The force and the moment that each of its things exerts, if they act at a point."""
        return {}

    def mesh_excess(self, x: Array) -> Array | float:
        """For each of this rank's cells, how many times too long it is for this part."""
        return 0.0

    def equilibrium(self, task: Task, start: Start) -> Equilibrium | None:
        """The steady state, if this part needs a way of its own to find one; else None."""
        return None

    def begin_run(self, system: System, x: Array, until: float, tol: float) -> Array:
        """Choose its settings for a run, and give the unknowns to start from."""
        return x
