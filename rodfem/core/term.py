"""The terms of a residual, and what adds them up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from rodfem.algebra import Array
from rodfem.linalg.chain import BlockMatrix

# From the unknowns, and whether a Jacobian is wanted, to the data of a term. Collective.
type StateReader = Callable[[Array, bool], Mapping[str, Any]]


class Term(ABC):
    """Attributes:
    ramped: Whether it grows with the load factor.
    at_state: For a term whose data depend on the unknowns, what reads them.
    """

    ramped = False
    at_state: StateReader | None = None

    @abstractmethod
    def update(self, data: Mapping[str, Any]) -> None:
        """Take new values for some of its data."""


class StageAssembly(Protocol):
    """Copies of the terms, with the data of one instant each. Not collective."""

    def take(self, stage: int) -> None:
        """Give a stage the data that the terms have now."""

    def give(self, stage: int, term: Term, data: Mapping[str, Any]) -> None:
        """Give it some data of one term."""

    def vectors(self, states: Array) -> Array:
        """This rank's share of the residuals, from unknowns and rates that are indexed (order, stage, unknown)."""


class Assembly(Protocol):
    """Adds up some terms on this rank. Not collective.

    `states` are the unknowns and as many of their rates as are not zero. The ramped terms count `factor` times.
    With `only`, just those terms count, and in full.
    """

    def blocks(self, states: Sequence[Array], factor: float = 1.0, only: Collection[Term] | None = None) -> list[Array]:
        """The residual of each block, by group."""

    def vector(self, states: Sequence[Array], factor: float = 1.0, only: Collection[Term] | None = None) -> Array:
        """This rank's share of the residual."""

    def add_jacobian(
        self,
        matrix: BlockMatrix,
        states: Sequence[Array],
        a: Sequence[float],
        factor: float = 1.0,
        only: Collection[Term] | None = None,
    ) -> None:
        """Add `a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`."""

    def add_jacobian_by_runs(self, matrix: BlockMatrix, x: Array, a: Sequence[float], factor: float) -> Iterator[int]:
        """The same for a matrix that holds one `RUN` of its first group. Yields the end of each run that it adds."""

    def stages(self, count: int) -> StageAssembly: ...


RUN = 128  # blocks that are assembled at once; so many stay in the processor's cache
