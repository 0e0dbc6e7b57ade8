"""Matrices that are sums of dense blocks along a chain, and their direct solution on many ranks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt

from rodfem.algebra import Array
from rodfem.errors import on_every_rank
from rodfem.linalg import frontal
from rodfem.linalg.distribution import Distribution

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Group = tuple[Array, Array]  # the unknowns of equal-sized blocks, as rows, and their places along the chain
Refill = Callable[[], Iterator[int]]  # fills a matrix run by run, and yields how many of its first blocks are done


def joined_ids(groups: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0, np.int32), *groups], axis=None, dtype=np.int32)


class BlockMatrix:
    """This rank's part of a matrix: dense blocks of any size, and dense borders for its last unknowns.

    A block may hold any unknowns, such as those of two neighbouring cells. Work and memory are linear
    in the length of the chain as long as the unknowns of a block are near it.
    """

    def __init__(self, groups: Sequence[Group], dtype: npt.DTypeLike = np.float64, held: int | None = None) -> None:
        """With `held`, only so many blocks of the first group are there at a time, and it can only be factorised."""
        self.groups = [ids for ids, _ in groups]
        self.ids = joined_ids(self.groups)
        counts = [len(ids) for ids in self.groups]
        if held and counts:
            counts[0] = min(counts[0], held)
        offsets = self._allocate(counts, dtype)

        # The table has a row for each block, in order along the chain: its start in `ids`, its size, and its start
        # in `values`.
        sizes = np.repeat([ids.shape[1] for ids in self.groups], [len(ids) for ids in self.groups]).astype(int)
        order = np.argsort(np.concatenate([[], *(places for _, places in groups)]), kind="stable")
        self.table = np.column_stack([np.cumsum(sizes) - sizes, sizes, offsets])[order]

        # The row of the table for each block of the first group, and one past the last.
        in_first_group = len(self.groups[0]) if groups else 0
        self.rows_of_first = np.append(np.flatnonzero(order < in_first_group), len(order))
        self.border_rows = self.border_columns = np.zeros((0, 0), dtype)

    def _allocate(self, counts: Sequence[int], dtype: npt.DTypeLike) -> Array:
        """Make `values`, and `blocks` as views of it, for so many blocks of each group. Returns each block's start."""
        ends = np.cumsum([0] + [count * ids.shape[1] ** 2 for count, ids in zip(counts, self.groups, strict=True)])
        self.values = np.zeros(ends[-1], dtype)
        self.blocks: list[Array] = []
        offsets = [np.zeros(0, int)]
        for ids, count, start, end in zip(self.groups, counts, ends, ends[1:], strict=False):
            size = ids.shape[1]
            self.blocks.append(self.values[start:end].reshape(count, size, size))
            slots = np.arange(len(ids)) % max(count, 1)  # blocks that are not all held take turns
            offsets.append(start + slots * size**2)
        return np.concatenate(offsets)

    def bordered(self, rows: Array, columns: Array) -> "BlockMatrix":
        """A matrix that shares these blocks, and has borders of its own."""
        matrix = copy(self)
        matrix.border_rows, matrix.border_columns = rows, columns
        return matrix

    def add_diagonals(self, diagonals: Array) -> None:
        """To the first blocks of the first group, one row for each."""
        entries = np.arange(diagonals.shape[1])
        self.blocks[0][: len(diagonals), entries, entries] += diagonals

    def multiply(self, x: Array) -> Array:
        """This rank's share of the product."""
        y = np.zeros(len(x), np.result_type(x, self.values))
        frontal.add_product(self.ids, self.table, self.values, x, y)
        if scalars := len(self.border_rows):
            y += x[-scalars:] @ self.border_columns
            y[-scalars:] += self.border_rows @ x
        return y

    def to_sparse(self, size: int) -> "csr_array":
        """This rank's share in SciPy's CSR format, with a pattern that does not depend on the values."""
        from scipy.sparse import csr_array  # slow to import, and the chain solver does without

        scalars = np.arange(size - len(self.border_rows), size, dtype=np.int32)
        across = np.repeat(scalars, size)
        along = np.tile(np.arange(size, dtype=np.int32), len(scalars))
        rows = [np.repeat(ids.ravel(), ids.shape[1]) for ids in self.groups] + [across, along]
        columns = [np.tile(ids, ids.shape[1]).ravel() for ids in self.groups] + [along, across]
        entries = np.concatenate([self.values, self.border_rows, self.border_columns], axis=None)
        places = tuple(np.concatenate(indices, dtype=np.int32) for indices in (rows, columns))
        return csr_array((entries, places), shape=(size, size))


class _Elimination:
    """The factors of one rank's blocks, but for the kept unknowns."""

    def __init__(self, matrix: BlockMatrix, size: int, kept: Array) -> None:
        self.matrix = matrix
        self.kept = kept
        self._arrivals = joined_ids([np.sort(ids) for ids in matrix.groups])

        is_kept = np.zeros(size, bool)
        is_kept[kept] = True
        self._last, widest = frontal.lifetimes(matrix.ids, matrix.table, is_kept)
        self._last[size - len(matrix.border_rows) :] = len(matrix.table) - 1
        self._last[kept] = frontal.NEVER

        self._width = 2 * (widest + len(kept) + len(matrix.border_rows)) + 1
        self._pivots = np.empty((size, frontal.PIVOT_FIELDS), np.int64)
        self._inverses = np.empty(size, matrix.values.dtype)
        block_entries = int((matrix.table[:, 1] ** 2).sum())
        self._reserve(block_entries // 2 + size * len(matrix.border_rows) + self._width**2)

    def _reserve(self, capacity: int) -> None:
        self._entries = np.empty((2, capacity), self.matrix.values.dtype)
        self._indices = np.empty((2, capacity), np.uint32)

    def _eliminate(self, weights: Array, refill: Refill | None) -> tuple[Array, Array, Array, int] | None:
        """The front, its rows and its columns, and how many are left; or None if the factors need more room."""
        matrix, width = self.matrix, self._width
        front = np.zeros((width, width), matrix.values.dtype)
        rows, columns = np.empty((2, width), np.int32)
        places = np.full((2, len(weights)), -1, np.int32)
        counts = np.zeros(4, np.int64)  # as `frontal.factorise` lists them

        # Each run must be eliminated before the next one overwrites it, so these are made one at a time.
        run_ends = (matrix.rows_of_first[done] for done in refill()) if refill else ()
        first = -1
        for last in chain(run_ends, [len(matrix.table)]):
            status = frontal.factorise(
                *(matrix.ids, self._arrivals, matrix.table, matrix.values, self._last),
                *(matrix.border_rows, matrix.border_columns, weights),
                *(front, rows, columns, self._pivots, self._inverses, self._entries, self._indices),
                *(places, counts, first, last),
            )
            if status != frontal.GOES_ON:
                break
            first = last

        left, self._done = counts[:2]
        if status == frontal.FULL:
            return None
        return front, rows, columns, left

    def factorise(self, weights: Array, refill: Refill | None = None) -> bool:
        """Leaves what was not eliminated in `front`, `rows` and `columns`. False if singular."""
        while (found := self._eliminate(weights, refill)) is None:
            self._reserve(2 * self._entries.shape[1])
        front, rows, columns, left = found
        self._factors = self._pivots[: self._done], self._entries, self._indices
        if self._done + left < len(weights) or left > 2 * len(self.kept):
            return False

        if not left:
            self.rows = rows[:0]
            self.columns = columns[:0]
            self.front = front[:0, :0]
            return True

        # The kept unknowns come first, in their order, and then those that found no pivot.
        place = {unknown: i for i, unknown in enumerate(self.kept.tolist())}
        by_row = np.argsort([place.get(unknown, left) for unknown in rows[:left].tolist()])
        by_column = np.argsort([place.get(unknown, left) for unknown in columns[:left].tolist()])
        self.rows = rows[by_row]
        self.columns = columns[by_column]
        self.front = front[np.ix_(by_row, by_column)]
        return True

    def forward(self, rhs: Array) -> Array:
        frontal.forward(*self._factors, rhs)
        return rhs

    def backward(self, rhs: Array, x: Array) -> Array:
        frontal.backward(*self._factors, self._inverses, rhs, x)
        return x


class ChainSolver:
    """Each rank eliminates the inside of its piece. What is left is a short chain of one block per rank,
    which every rank solves in the same way. All methods are collective.

    Args:
        weights: Factors that make the rows comparable in the choice of pivots.
    """

    def __init__(self, matrix: BlockMatrix, distribution: Distribution, weights: Array) -> None:
        self._distribution = distribution
        self._weights = weights
        with on_every_rank(distribution.comm):
            self._piece = _Elimination(matrix, distribution.size, distribution.shared)

    def factorise(self, refill: Refill | None = None) -> bool:
        """Factorise the present values of the matrix. False if it is singular; solutions are then NaN."""
        self._regular = self._factorise(refill)
        return self._regular

    def _factorise(self, refill: Refill | None) -> bool:
        piece, distribution = self._piece, self._distribution
        regular = piece.factorise(self._weights, refill)
        if not distribution.interface_size:
            return not distribution.max(float(not regular))

        mine = (distribution.slots, piece.front, self._weights[piece.rows]) if regular else None
        parts = distribution.comm.allgather(mine)
        if any(part is None for part in parts):
            return False
        return self._factorise_interface(parts)

    def _factorise_interface(self, parts: Sequence[tuple[Array, Array, Array]]) -> bool:
        """From the slots, the front and the weights of its rows that each rank has left."""
        # Unknowns that found no pivot in their piece join the interface.
        size = self._distribution.interface_size
        ids = []
        by_size = defaultdict(list)
        for rank, (slots, front, _) in enumerate(parts):
            extra = len(front) - len(slots)
            ids.append(np.append(slots, size + np.arange(extra)) if extra else slots)
            by_size[len(front)].append(rank)
            size += extra

        groups = [(np.array([ids[rank] for rank in ranks]), np.array(ranks)) for ranks in by_size.values()]
        interface = BlockMatrix(groups, self._piece.front.dtype)
        weights = np.empty(size)
        for (unknowns, ranks), blocks in zip(groups, interface.blocks, strict=True):
            _, fronts, row_weights = zip(*(parts[rank] for rank in ranks), strict=True)
            blocks[:] = fronts
            weights[unknowns] = row_weights

        self._slots = ids[self._distribution.comm.rank]
        self._size = size
        self._interface = _Elimination(interface, size, np.zeros(0, int))
        return self._interface.factorise(weights)

    def solve(self, b: Array) -> Array:
        piece, distribution = self._piece, self._distribution
        rhs = b.astype(piece.matrix.values.dtype, casting="safe")
        if not self._regular:
            return np.full_like(rhs, np.nan)
        if not distribution.interface_size:
            return piece.backward(piece.forward(rhs), np.empty_like(rhs))

        rhs[distribution.ghosts] = 0
        x = np.empty_like(rhs)
        reduced = np.zeros(self._size, rhs.dtype)
        reduced[self._slots] = piece.forward(rhs)[piece.rows]
        reduced = self._interface.forward(distribution.sum(reduced))
        x[piece.columns] = self._interface.backward(reduced, np.empty_like(reduced))[self._slots]
        return piece.backward(rhs, x)
