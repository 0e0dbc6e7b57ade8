"""Has DOLFINx assemble one dense block for each cell.

Inserting into a sparse matrix costs several times the kernels, and the chain solver wants the blocks
as they are. So a matrix too is assembled as a vector, on a space with one block of entries per cell.
This is the one module that knows the versions of DOLFINx.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import dolfinx
import numpy as np
import ufl
from dolfinx import cpp
from mpi4py import MPI

from rodfem.algebra import Array
from rodfem.core.term import RUN
from rodfem.fem.fused import fused_kernel
from rodfem.forms.fields import DOMAIN, gauss_element

_BEFORE_0_10 = dolfinx.__version__.startswith("0.9")
_CELL = (dolfinx.fem.IntegralType.cell, 0)
MOST_WINDOWS = 64  # that are kept; each holds MPI communicators, of which there are few


def interval_mesh(comm: MPI.Intracomm, cells: Array, vertices: Array) -> dolfinx.mesh.Mesh:
    """A DOLFINx mesh in which each rank keeps the cells that it gives. Collective."""

    def stay(*arguments: object) -> cpp.graph.AdjacencyList_int32:
        return cpp.graph.AdjacencyList_int32(np.full((len(cells), 1), comm.rank, dtype=np.int32))

    element = DOMAIN.ufl_coordinate_element()
    partitioner = stay if comm.size > 1 else None
    return dolfinx.mesh.create_mesh(comm, cells=cells, x=vertices[:, None], e=element, partitioner=partitioner)


class _Window:
    """A DOLFINx mesh of separate cells, which is laid over one run of a rod's cells after another.

    It is small enough for its blocks to stay in the processor's cache, and serves every rod.
    """

    def __init__(self, count: int) -> None:
        self._mesh = interval_mesh(MPI.COMM_SELF, np.arange(2 * count).reshape(-1, 2), np.arange(2.0 * count))
        self._vertices = np.array(self._mesh.geometry.input_global_indices)
        self._x = self._mesh.geometry.x[:, 0]
        self._scalar = dolfinx.fem.functionspace(self._mesh, _constant_element())._cpp_object
        order = np.array(self._mesh.topology.original_cell_index, dtype=np.int32)
        self._blocks = cpp.graph.AdjacencyList_int32(order[:, None])
        self._cells = np.argsort(order).astype(np.int32)
        self._forms: dict[int, cpp.fem.Form_float64] = {}
        self._over: Array | None = None

    def assemble(self, run: "Run", entries: Array, plan: Array) -> None:
        """Add to the flat entries of the run's blocks what the terms of a plan give."""
        if run.ends is not self._over:
            self._x[:] = run.ends[self._vertices]
            self._over = run.ends
        size = len(entries) // len(self._cells)
        if size not in self._forms:
            self._forms[size] = self._form(size)
        cpp.fem.assemble_vector(entries, self._forms[size], plan, run.numbers)

    def _form(self, entries: int) -> cpp.fem.Form_float64:
        scalar = self._scalar
        inside: Any = [[[], []], [[0]]]  # nothing at the two vertices, one block in the cell
        layout = cpp.fem.ElementDofLayout(entries, inside, inside, [], [])
        dofmap = cpp.fem.DofMap(layout, scalar.dofmap.index_map, entries, self._blocks, entries)
        shape: Any = ([],) if _BEFORE_0_10 else ()
        space = cpp.fem.FunctionSpace_float64(scalar.mesh, scalar.element, dofmap, *shape)
        integrals = {_CELL[0]: [(_CELL[1], fused_kernel().address, self._cells, np.zeros(0, dtype=np.int8))]}
        no_maps: Any = {} if _BEFORE_0_10 else []
        return dolfinx.fem.form_cpp_class(np.float64)(
            [space], integrals, [], [], False, no_maps, self._mesh._cpp_object
        )


_window = lru_cache(MOST_WINDOWS)(_Window)


@cache
def _constant_element() -> ufl.AbstractFiniteElement:
    return gauss_element(1, 1)


class Run(NamedTuple):
    """Cells that are assembled at once.

    Attributes:
        ends: The arclengths of both ends of each.
        numbers: Their numbers in the piece, as the one coefficient of the fused kernel.
    """

    cells: slice
    ends: Array
    numbers: dict[tuple[dolfinx.fem.IntegralType, int], Array]
    window: _Window


class Piece:
    """Consecutive cells on this rank; or several copies of them, one after the other."""

    def __init__(self, vertices: Array, copies: int = 1) -> None:
        self.vertices = vertices
        self._copies = copies
        self.stretch(1.0)

    def stretch(self, factors: float | Array) -> None:
        """Scale the arclengths, of all copies alike or of each by its own factor."""
        self.factors = factors
        ends = np.column_stack([self.vertices[:-1], self.vertices[1:]])
        ends = np.multiply.outer(factors * np.ones(self._copies), ends).reshape(-1, 2)
        numbers = np.arange(len(ends), dtype=float)[:, None]

        self.runs = []
        for first in range(0, len(ends), RUN):
            cells = slice(first, min(first + RUN, len(ends)))
            self.runs.append(Run(cells, ends[cells].ravel(), {_CELL: numbers[cells]}, _window(cells.stop - first)))


@lru_cache(16)
def unit_cells(count: int) -> Piece:
    """Point terms are integrals over these, of fields that are constant on each."""
    return Piece(np.array([0.0, 1.0]), count)
