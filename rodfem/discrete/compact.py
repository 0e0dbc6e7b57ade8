"""Block matrices that are mostly zero, as those of mass and damping are."""

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.chain import BlockMatrix


class CompactMatrix:
    """Keeps of each group of blocks only the unknowns whose rows or columns have had entries."""

    def __init__(self, pattern: BlockMatrix) -> None:
        self._used = [np.zeros(ids.shape[1], bool) for ids in pattern.groups]
        self._rebuild(pattern)

    def _rebuild(self, pattern: BlockMatrix) -> None:
        self._sources = [(i, np.flatnonzero(used)) for i, used in enumerate(self._used) if used.any()]
        groups = [pattern.groups[i][:, kept] for i, kept in self._sources]
        self._matrix = BlockMatrix([(ids, np.zeros(len(ids))) for ids in groups])
        self.multiply = self._matrix.multiply

    def take(self, full: BlockMatrix) -> None:
        if self._copy(full) < np.count_nonzero(full.values):
            for used, blocks in zip(self._used, full.blocks, strict=True):
                entries = blocks.any(axis=0)
                used |= entries.any(axis=0) | entries.any(axis=1)
            self._rebuild(full)
            self._copy(full)

    def _copy(self, full: BlockMatrix) -> int:
        for target, (i, kept) in zip(self._matrix.blocks, self._sources, strict=True):
            target[:] = full.blocks[i][:, kept[:, None], kept]
        return np.count_nonzero(self._matrix.values)

    def column_sizes(self, size: int) -> Array:
        """This rank's share of the sum of the magnitudes in each column."""
        sums = np.concatenate([[], *(np.abs(blocks).sum(axis=1) for blocks in self._matrix.blocks)], axis=None)
        return np.bincount(self._matrix.ids, sums, size).astype(float, copy=False)
