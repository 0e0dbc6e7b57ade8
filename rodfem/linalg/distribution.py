"""How unknowns are shared between ranks.

A rank's vector holds all that its blocks touch. The few unknowns that several ranks hold have a slot
each in a small interface vector, and one owner.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from mpi4py import MPI

from rodfem.algebra import Array


class Distribution:
    """Methods that take a vector are collective.

    Args:
        shared, slots: The local indices of the shared unknowns, and their places in the interface.
        ghost: For each of them, whether another rank owns it.
    """

    def __init__(
        self, comm: MPI.Intracomm, size: int, shared: Array, slots: Array, ghost: Array, interface_size: int
    ) -> None:
        self.comm = comm
        self.size = size
        self.interface_size = interface_size
        self.shared = shared
        self.slots = slots
        self.ghost = ghost
        self.ghosts = shared[ghost]

        self.owned: slice | Array = slice(size)
        if ghost.any():
            self.owned = np.ones(size, bool)  # NumPy copies the long runs of a mask faster than by indices
            self.owned[self.ghosts] = False
        self.owned_count = size - len(self.ghosts)

    @property
    def total_count(self) -> int:
        """Of the unknowns on all ranks. Collective."""
        return int(self.sum(self.owned_count))

    def bordered(self, scalars: int) -> Distribution:
        """With global scalars at the end of every rank's vector. Rank 0 owns them."""
        new = np.arange(scalars if self.comm.size > 1 else 0)
        shared = np.append(self.shared, self.size + new)
        slots = np.append(self.slots, self.interface_size + new)
        ghost = np.append(self.ghost, np.full(len(new), self.comm.rank > 0))
        return Distribution(self.comm, self.size + scalars, shared, slots, ghost, self.interface_size + len(new))

    def add_shares(self, x: Array) -> Array:
        """Give each shared entry, in place, the sum of its parts on all ranks."""
        if self.comm.size > 1:
            interface = np.zeros((self.interface_size, *x.shape[1:]), x.dtype)
            interface[self.slots] = x[self.shared]
            x[self.shared] = self.sum(interface)[self.slots]
        return x

    def from_owned(self, owned: Array) -> Array:
        x = np.zeros(self.size, owned.dtype)
        x[self.owned] = owned
        return self.add_shares(x)

    def global_indices(self) -> Array:
        first = self.comm.scan(self.owned_count) - self.owned_count
        return self.from_owned(np.arange(first, first + self.owned_count))

    def dot(self, a: Array, b: Array) -> Any:
        """The products of vectors, or of the rows of `a` with the rows of `b`."""
        products = a @ b.T
        if len(self.ghosts):  # taken off afterwards, which spares copying the rest
            products = products - a[..., self.ghosts] @ b[..., self.ghosts].T
        return self.sum(products)

    def sum(self, local: Any) -> Any:
        return self._reduce(local, MPI.SUM)

    def max(self, local: Any) -> Any:
        """The largest over the ranks. NaN counts as infinite, since MPI may drop it."""
        return self._reduce(np.fmin(local, np.inf), MPI.MAX)

    def _reduce(self, local: Any, operation: MPI.Op) -> Any:
        if self.comm.size == 1:
            return local
        total = np.array(local, order="C")
        self.comm.Allreduce(MPI.IN_PLACE, total, operation)
        return total[()]


def principal(vectors: Array, distribution: Distribution) -> tuple[Array, Array]:
    """The singular values of distributed rows, and the combinations of the rows that have them. Collective."""
    triangles = distribution.comm.allgather(np.linalg.qr(vectors[:, distribution.owned].T, mode="r"))
    padding = np.zeros((len(vectors), len(vectors)))  # so that there is a singular value for each row
    _, strengths, combinations = np.linalg.svd(np.vstack([*triangles, padding]), full_matrices=False)
    return strengths, combinations
