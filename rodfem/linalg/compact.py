"""Block matrices that are mostly zero, as those of mass and damping are."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg import frontal
from rodfem.linalg.chain import BlockMatrix


class CompactMatrix:
    """Keeps of each group of blocks only the unknowns whose rows or columns have had entries."""

    def __init__(self, pattern: BlockMatrix) -> None:
        self._used = [np.zeros(ids.shape[1], bool) for ids in pattern.groups]
        self._rebuild(pattern)

    def _rebuild(self, pattern: BlockMatrix) -> None:
        kept = {i: np.flatnonzero(used) for i, used in enumerate(self._used) if used.any()}
        self._sources = [(i, np.add.outer(local * len(self._used[i]), local)) for i, local in kept.items()]
        groups = [pattern.groups[i][:, local] for i, local in kept.items()]
        self._matrix = BlockMatrix([(ids, np.zeros(len(ids))) for ids in groups])
        self.ids = self._matrix.ids
        self.multiply = self._matrix.multiply

    def take(self, full: BlockMatrix) -> bool:
        """Copy a matrix of the pattern. True if it has entries where no earlier one had."""
        grows = self._copy(full) < np.count_nonzero(full.values != 0)
        if grows:
            for used, blocks in zip(self._used, full.blocks, strict=True):
                entries = blocks.any(axis=0)
                used |= entries.any(axis=0) | entries.any(axis=1)
            self._rebuild(full)
            self._copy(full)
        return bool(grows)

    def _copy(self, full: BlockMatrix) -> int:
        """Returns the number of nonzero entries that were copied."""
        for target, (i, places) in zip(self._matrix.blocks, self._sources, strict=True):
            full.blocks[i].reshape(len(target), -1).take(places, axis=1, out=target, mode="clip")
        return np.count_nonzero(self._matrix.values != 0)

    def add_product(self, x: Array, total: Array) -> None:
        frontal.add_product(self.ids, self._matrix.table, self._matrix.values, x, total)

    def size_in(self, units: Array) -> float:
        """This rank's share of the sum of the entries' magnitudes, with each column in its units squared."""
        blocks = zip(self._matrix.groups, self._matrix.blocks, strict=True)
        return float(sum((np.abs(values).sum(axis=1) * units[ids] ** 2).sum() for ids, values in blocks))
