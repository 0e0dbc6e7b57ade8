"""The residual and the Jacobian of a problem on a mesh."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.fem.terms import Term
from rodfem.linalg.chain import BlockMatrix, Refill
from rodfem.linalg.loops import scatter
from rodfem.parts.line import CELLS, Effects


class System(Effects):
    """`F = structure + contact + factor × (inertia + loads)`.

    Vectors hold this rank's unknowns, with the shared ones complete. All methods are collective.
    """

    def _add(
        self, blocks: Sequence[Array], weighted: Iterable[tuple[Term, float]], states: Sequence[Array], **factors: Any
    ) -> None:
        for term, weight in weighted:
            if weight:
                if term in self.located:
                    term.update(self.located[term].read(states[0], slopes=blocks[CELLS].ndim == 3))
                term.add(blocks[term.group], states, {"weight": weight, **factors}, None)

    def _weighted(self, factor: float, stiffness: float = 1.0) -> list[tuple[Term, float]]:
        weights = [(self.structure, stiffness), (self.viscous + self.contacts.terms, 1.0)]
        weights += [(self.inertia + self.loads, factor)]
        return [(term, weight) for terms, weight in weights for term in terms]

    @property
    def terms(self) -> list[Term]:
        return [term for term, _ in self._weighted(1.0)]

    def residual_blocks(self, weighted: Iterable[tuple[Term, float]] | None, *states: Array) -> list[Array]:
        """The parts of the residual by group, of some weighted terms or of all."""
        blocks = [np.zeros(ids.shape) for ids, _ in self.space.groups]
        self._add(blocks, self._weighted(1.0) if weighted is None else weighted, states)
        return blocks

    def assemble(self, weighted: Iterable[tuple[Term, float]], *states: Array) -> Array:
        entries = np.concatenate(self.residual_blocks(weighted, *states), axis=None)
        return self.distribution.add_shares(scatter(self.space.ids, entries, self.space.size))

    def residual(self, *states: Array, factor: float = 1.0) -> Array:
        """The residual at the unknowns and, if the system is dynamic, their first and second rates."""
        return self.assemble(self._weighted(factor), *states)

    @cached_property
    def matrix(self) -> BlockMatrix:
        return BlockMatrix(self.space.groups)

    def jacobian(self, *states: Array, factor: float = 1.0, a: Sequence[float] = (1, 0, 0)) -> BlockMatrix:
        """`a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`, in `matrix`."""
        matrix = self.matrix
        matrix.values.fill(0)
        self._add(matrix.blocks, self._weighted(factor, a[0]), states, a=a)
        return matrix

    def jacobian_by_runs(self, matrix: BlockMatrix, x: Array, factor: float, viscosity: float) -> Refill:
        """What fills a matrix that holds one run of cells at a time. That is not collective."""
        weighted = self._weighted(factor) + [(term, viscosity) for term in (self._relaxation if viscosity else ())]
        for term, located in self.located.items():
            term.update(located.read(x, slopes=True))

        def fill() -> Iterator[int]:
            for run, (cells, _, _) in enumerate(self._cells.piece.runs if self._cells.piece else []):
                (matrix.blocks[CELLS] if run else matrix.values).fill(0)
                for term, weight in weighted:
                    if weight and (term.group == CELLS or not run):
                        term.add(matrix.blocks[term.group], [x], {"weight": weight, "a": (1, 0, 0)}, run)
                yield cells.stop

        return fill

    def linearised(self, x: Array, a: Sequence[float] = (1, 0, 0)) -> BlockMatrix:
        """The Jacobian for small motions about a steady state. Where nothing moves, friction holds them as a spring."""
        contacts = self.contacts
        if not self.problem.machine.rough or contacts.speed:
            return self.jacobian(x, a=a)
        with contacts.stuck():
            matrix = self.jacobian(x, a=a)
            self._add(matrix.blocks, [(term, 1.0) for term in contacts.surfaces], [x], a=(0, a[0] - a[1], 0))
        return matrix

    def add_relaxation(self, x: Array, viscosity: float) -> None:
        self._add(self.matrix.blocks, [(term, viscosity) for term in self._relaxation], [x])
