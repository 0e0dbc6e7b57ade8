"""Adds up terms, in one call of DOLFINx for the cells, one for the stations and one for the supports."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from rodfem.algebra import Array
from rodfem.core.term import Term
from rodfem.fem import fused
from rodfem.fem.kernels import Packed
from rodfem.fem.space import CELLS, Space
from rodfem.fem.terms import CompiledTerm
from rodfem.fem.windows import Piece, Run, unit_cells
from rodfem.linalg.chain import BlockMatrix, joined_ids
from rodfem.linalg.loops import scatter

RESIDUAL, JACOBIAN = range(2)


class Block(NamedTuple):
    """Where a term acts: in a group, on one of its blocks or on all. It has none if another rank has the place."""

    group: int
    row: int | None
    size: int  # the number of blocks


class KernelTerm(Term):
    """A compiled term with its data.

    Its kernels are compiled at once, where a failure can reach every rank. Their data is packed on first use.

    Attributes:
        version: Counts the changes of its data.
    """

    def __init__(self, compiled: CompiledTerm, block: Block, data: dict[str, Array]) -> None:
        self.compiled = compiled
        self.block = block
        self.data = data
        self.version = 0
        self._kernels = (compiled.residual, compiled.jacobian)
        self._packed: dict[int, Packed] = {}

    def update(self, data: Mapping[str, Array]) -> None:
        if data:
            self.data.update(data)
            self.version += 1
            for packed in self._packed.values():
                packed.update(data)

    def packed(self, kind: int) -> Packed | None:
        """For the residual or the Jacobian, if this rank has a part of it."""
        if kind not in self._packed and (kernel := self._kernels[kind]) and self.block.size:
            self._packed[kind] = Packed(kernel, self.block.size, self.data)
        return self._packed.get(kind)


class _Pass:
    """The plans for the residuals or the Jacobians of some terms. It keeps alive all that they point to.

    Attributes:
        rows: The data that each term's kernel reads, with a first axis for the copies.
        weights, factors: Those of the terms, and `a`.
    """

    def __init__(self, terms: Sequence[KernelTerm], kind: int, space: Space, cells: Piece, copies: int = 1) -> None:
        packs = {term: packed for term in terms if (packed := term.packed(kind))}
        self.rows = {term: p.rows[None] if copies == 1 else np.stack([p.rows] * copies) for term, p in packs.items()}
        orders = max((packed.orders for packed in packs.values()), default=1)
        self._states = np.zeros((orders, copies, space.size))
        self.weights = np.ones(len(terms))
        self.factors = np.ones(fused.ORDERS)

        self._plans: dict[int, tuple[Array, Piece, list[Array]]] = {}
        for group, (ids, _) in enumerate(space.groups):
            numbered = [(i, term) for i, term in enumerate(terms) if term in packs and term.block.group == group]
            numbered.sort(key=lambda pair: pair[1].block.row or 0)
            if not numbered:
                continue

            jobs = np.array([packs[term].job(i, self.rows[term]) for i, term in numbered], np.int64)
            if group == CELLS:
                piece = cells
                bounds = np.zeros(1, np.int64)
            else:
                piece = unit_cells(copies * len(ids))
                rows = [term.block.row for _, term in numbered]
                bounds = np.searchsorted(rows, np.arange(len(ids) + 1)).astype(np.int64)

            # In the order of the entries of a plan, which `fused` names.
            arrays = [np.ascontiguousarray(ids, np.int32), self._states, self.weights, self.factors, jobs, bounds]
            addresses = [array.ctypes.data for array in arrays]
            sizes = [*ids.shape, copies, space.size, len(terms), len(jobs), group == CELLS]
            plan = np.array(addresses + sizes, np.int64).view(np.float64)
            self._plans[group] = plan, piece, arrays

    def load(self, states: Sequence[Array] | Array) -> None:
        for order, own in enumerate(self._states):
            own[...] = states[order] if order < len(states) else 0

    def add(self, group: int, entries: Array) -> None:
        """To the blocks of a group, along the first axis."""
        if group in self._plans:
            plan, piece, _ = self._plans[group]
            for run in piece.runs:
                run.window.assemble(run, entries[run.cells].reshape(-1), plan)

    def add_run(self, run: Run, entries: Array) -> None:
        if CELLS in self._plans:
            run.window.assemble(run, entries[: len(run.ends) // 2].reshape(-1), self._plans[CELLS][0])


class KernelAssembly:
    """The `Assembly` of the core, for terms that DOLFINx assembles."""

    def __init__(self, terms: Sequence[KernelTerm], space: Space, cells: Piece) -> None:
        self._terms = terms
        self._space = space
        self._cells = cells
        self._numbers = {term: i for i, term in enumerate(terms)}
        self._ramped = np.array([term.ramped for term in terms], bool)
        self._passes: dict[int, _Pass] = {}

    def _prepared(
        self, kind: int, states: Sequence[Array], factor: float, only: Collection[Term] | None
    ) -> tuple[_Pass, Iterable[int]]:
        """The pass, and the groups that it has work in."""
        if kind not in self._passes:
            self._passes[kind] = _Pass(self._terms, kind, self._space, self._cells)
        found = self._passes[kind]
        found.load(states)
        if only is None:
            found.weights[:] = 1.0 if factor == 1 else np.where(self._ramped, factor, 1.0)
            return found, range(len(self._space.groups))
        numbers = [self._numbers[cast(KernelTerm, term)] for term in only]
        found.weights[:] = 0
        found.weights[numbers] = 1
        return found, {self._terms[i].block.group for i in numbers}

    def _entries(
        self, states: Sequence[Array], factor: float, only: Collection[Term] | None
    ) -> tuple[Array, list[Array]]:
        found, groups = self._prepared(RESIDUAL, states, factor, only)
        entries, blocks = _zero_blocks(self._space, 1)
        for group in groups:
            found.add(group, blocks[group])
        return entries, blocks

    def blocks(self, states: Sequence[Array], factor: float = 1.0, only: Collection[Term] | None = None) -> list[Array]:
        return self._entries(states, factor, only)[1]

    def vector(self, states: Sequence[Array], factor: float = 1.0, only: Collection[Term] | None = None) -> Array:
        return scatter(self._space.ids, self._entries(states, factor, only)[0], self._space.size)

    def add_jacobian(
        self,
        matrix: BlockMatrix,
        states: Sequence[Array],
        a: Sequence[float],
        factor: float = 1.0,
        only: Collection[Term] | None = None,
    ) -> None:
        found, groups = self._prepared(JACOBIAN, states, factor, only)
        found.factors[:] = a
        for group in groups:
            found.add(group, matrix.blocks[group])

    def add_jacobian_by_runs(self, matrix: BlockMatrix, x: Array, a: Sequence[float], factor: float) -> Iterator[int]:
        found, groups = self._prepared(JACOBIAN, [x], factor, None)
        found.factors[:] = a
        for group in groups:
            if group != CELLS:
                found.add(group, matrix.blocks[group])
        for run in self._cells.runs:
            found.add_run(run, matrix.blocks[CELLS])
            yield run.cells.stop

    def stages(self, count: int) -> "_Stages":
        return _Stages(self._terms, self._space, self._cells, count)


class _Stages:
    """The `StageAssembly` of the core."""

    def __init__(self, terms: Sequence[KernelTerm], space: Space, cells: Piece, count: int) -> None:
        self._space = space
        self._count = count
        self._original = cells
        self._cells = Piece(cells.vertices, count)
        self._growths = np.full(count, cells.factors)
        self._cells.stretch(self._growths)

        self._pass = _Pass(terms, RESIDUAL, space, self._cells, count)
        self._versions = [{term: term.version for term in self._pass.rows} for _ in range(count)]
        starts = space.size * np.arange(count, dtype=np.int32)[:, None, None]
        self._ids = joined_ids([ids + starts for ids, _ in space.groups])
        self._entries, self._blocks = _zero_blocks(space, count)

    def take(self, stage: int) -> None:
        versions = self._versions[stage]
        for term, rows in self._pass.rows.items():
            if versions[term] != term.version and (packed := term.packed(RESIDUAL)):
                rows[stage] = packed.rows
                versions[term] = term.version
        if self._growths[stage] != self._original.factors:
            self._growths[stage] = self._original.factors
            self._cells.stretch(self._growths)

    def give(self, stage: int, term: Term, data: Mapping[str, Array]) -> None:
        assert isinstance(term, KernelTerm)
        term.update(data)
        if packed := term.packed(RESIDUAL):
            for name in data.keys() & packed.columns.keys():
                self._pass.rows[term][stage, :, packed.columns[name]] = packed.rows[:, packed.columns[name]]

    def vectors(self, states: Array) -> Array:
        self._pass.load(states)
        self._entries.fill(0)
        for group, blocks in enumerate(self._blocks):
            self._pass.add(group, blocks)
        return scatter(self._ids, self._entries, self._count * self._space.size).reshape(self._count, self._space.size)


def _zero_blocks(space: Space, copies: int) -> tuple[Array, list[Array]]:
    """The entries of all residual blocks, and views of those of each group."""
    entries = np.zeros(copies * len(space.ids))
    blocks = []
    start = 0
    for ids, _ in space.groups:
        blocks.append(entries[start : start + copies * ids.size].reshape(copies * len(ids), ids.shape[1]))
        start += copies * ids.size
    return entries, blocks
