"""Compiles forms and has DOLFINx assemble them into one dense block per cell.

Inserting into a sparse matrix costs several times the kernels, and the chain solver wants the blocks
as they are. So each kernel is assembled as a vector, on a space with one block of entries per cell.
This is the one module that knows the versions of DOLFINx.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import dolfinx
import numpy as np
from dolfinx import cpp
from mpi4py import MPI

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fem.compiling import compile_form
from rodfem.forms.fields import DOMAIN, Fields, gauss_element
from rodfem.linalg.loops import gather

_BEFORE_0_10 = dolfinx.__version__.startswith("0.9")
RUN = 128  # the most cells that are assembled at once
_CELL = (dolfinx.fem.IntegralType.cell, 0)
_UNKNOWNS = ("z", "z_t", "z_tt")


@dataclass(frozen=True)
class Kernel:
    """A compiled form, with the name and size of each coefficient and constant that it reads."""

    address: int
    entries: int
    points: int
    at_points: set[str]
    coefficients: tuple[tuple[str, int], ...]
    constants: tuple[tuple[str, int], ...]
    module: Any  # keeps the code loaded


def compile_kernel(form: Any, fields: Fields) -> Kernel | None:
    """Compile a form, or load it from the cache on disk. Returns None if it vanishes. Not collective."""
    names = {symbol: name for name, symbol in fields.symbols.items()}
    if any(symbol not in names for symbol in (*form.coefficients(), *form.constants())):
        raise InputError("a load uses a function or constant of its own; pass numbers through rod.value")
    compiled, module = compile_form(form)
    if compiled.form_integral_offsets[1] == 0:
        return None
    used = [form.coefficients()[compiled.original_coefficient_positions[i]] for i in range(compiled.num_coefficients)]
    return Kernel(
        address=int(module.ffi.cast("uintptr_t", compiled.form_integrals[0].tabulate_tensor_float64)),
        entries=fields.size ** len(form.arguments()),
        points=fields.degree,
        at_points=fields.at_points,
        coefficients=tuple((names[symbol], symbol.ufl_element().dim) for symbol in used),
        constants=tuple((names[symbol], int(np.prod(symbol.ufl_shape))) for symbol in form.constants()),
        module=module,
    )


def interval_mesh(comm: MPI.Intracomm, cells: Array, vertices: Array) -> Any:
    """A DOLFINx mesh in which each rank keeps the cells that it gives. Collective."""

    def stay(*arguments: Any) -> Any:
        return cpp.graph.AdjacencyList_int32(np.full((len(cells), 1), comm.rank, dtype=np.int32))

    element, partitioner = DOMAIN.ufl_coordinate_element(), stay if comm.size > 1 else None
    return dolfinx.mesh.create_mesh(comm, cells=cells, x=vertices[:, None], e=element, partitioner=partitioner)


class _Window:
    """A DOLFINx mesh of separate cells, which is laid over one run of a rod's cells after another.

    It is small enough for its blocks to stay in the processor's cache, and serves every rod.
    """

    def __init__(self, count: int) -> None:
        self._mesh = interval_mesh(MPI.COMM_SELF, np.arange(2 * count).reshape(-1, 2), np.arange(2.0 * count))
        self._vertices, self._x = np.array(self._mesh.geometry.input_global_indices), self._mesh.geometry.x[:, 0]
        self._scalar = dolfinx.fem.functionspace(self._mesh, _constant_element())._cpp_object
        order = np.array(self._mesh.topology.original_cell_index, dtype=np.int32)
        self._blocks = cpp.graph.AdjacencyList_int32(order[:, None])
        self._cells = np.argsort(order).astype(np.int32)
        self._spaces: dict[int, Any] = {}
        self._forms: dict[int, Any] = {}
        self._over: Array | None = None

    def assemble(self, kernel: Kernel, ends: Array, entries: Array, constants: Array, packed: Array) -> None:
        if ends is not self._over:
            self._x[:], self._over = ends[self._vertices], ends
        if kernel.address not in self._forms:
            self._forms[kernel.address] = self._form(kernel)
        cpp.fem.assemble_vector(entries, self._forms[kernel.address], constants, {_CELL: packed})

    def _form(self, kernel: Kernel) -> Any:
        if kernel.entries not in self._spaces:
            scalar, entries = self._scalar, kernel.entries
            inside: Any = [[[], []], [[0]]]  # nothing at the two vertices, one block in the cell
            layout = cpp.fem.ElementDofLayout(entries, inside, inside, [], [])
            dofmap = cpp.fem.DofMap(layout, scalar.dofmap.index_map, entries, self._blocks, entries)
            shape: Any = ([],) if _BEFORE_0_10 else ()
            self._spaces[entries] = cpp.fem.FunctionSpace_float64(scalar.mesh, scalar.element, dofmap, *shape)
        integrals = {_CELL[0]: [(_CELL[1], kernel.address, self._cells, np.zeros(0, dtype=np.int8))]}
        no_maps: Any = {} if _BEFORE_0_10 else []
        spaces, mesh = [self._spaces[kernel.entries]], self._mesh._cpp_object
        return dolfinx.fem.form_cpp_class(np.float64)(spaces, integrals, [], [], False, no_maps, mesh)


_window = lru_cache(64)(_Window)  # each holds MPI communicators, of which there are few


@cache
def _constant_element() -> Any:
    return gauss_element(1, 1)


class Piece:
    """Consecutive cells on this rank; or several copies of them, one after the other.

    Attributes:
        runs: Its cells in slices, each with the arclengths of their ends and a window of its size.
    """

    def __init__(self, vertices: Array, copies: int = 1) -> None:
        self._ends, self._copies = np.column_stack([vertices[:-1], vertices[1:]]), copies
        self.count = copies * len(self._ends)
        self.stretch(1.0)

    def stretch(self, factors: Any) -> None:
        """Scale the arclengths, of all copies alike or of each by its own factor."""
        ends = np.multiply.outer(factors * np.ones(self._copies), self._ends).reshape(-1, 2)
        runs = [slice(first, min(first + RUN, self.count)) for first in range(0, self.count, RUN)]
        self.runs = [(cells, ends[cells].ravel(), _window(cells.stop - cells.start)) for cells in runs]


@cache
def unit_cell(copies: int = 1) -> Piece:
    """Point terms are integrals over this cell, of fields that are constant on it."""
    return Piece(np.array([0.0, 1.0]), copies)


class Assembler:
    """A kernel on a piece, with its data. The data's arrays are indexed (component, cell, Gauss point).

    Args:
        ids: The unknowns of each cell.
    """

    def __init__(self, kernel: Kernel, piece: Piece, ids: Array) -> None:
        self._kernel, self._piece, self._ids = kernel, piece, np.ascontiguousarray(ids, dtype=np.int32).view(np.uint32)
        self._cells = np.zeros((piece.count, sum(size for _, size in kernel.coefficients)))
        self._constants = np.zeros(sum(size for _, size in kernel.constants))
        self._views: dict[str, Array] = {}
        self._columns: dict[str, slice] = {}
        self._unknowns: list[tuple[int, int]] = []  # the order of each rate that it reads, and its first column
        start = 0
        for name, size in kernel.coefficients:
            self._columns[name] = slice(start, start + size)
            view = self._cells[:, self._columns[name]]
            if name in _UNKNOWNS:
                self._unknowns.append((_UNKNOWNS.index(name), start))
            elif name in kernel.at_points:
                self._views[name] = view.reshape(piece.count, kernel.points, -1).transpose(2, 0, 1)
            else:
                self._views[name] = view
            start += size
        start = 0
        for name, size in kernel.constants:
            self._views[name] = self._constants[start : start + size]
            start += size

    def fill(self, data: Mapping[str, Any]) -> None:
        """Give it all that it reads."""
        for name, view in self._views.items():
            view[...] = 1.0 if name in ("weight", "a") else data[name]

    def update(self, data: Mapping[str, Any]) -> None:
        for name, numbers in data.items():
            if name in self._views:
                self._views[name][...] = numbers

    def replicated(self, copies: Piece, ids: Array) -> "Assembler":
        """An assembler on copies of this one's piece, with the same constants and the weight 1."""
        twin = Assembler(self._kernel, copies, ids)
        twin._constants[:] = self._constants
        twin.update({"weight": 1.0})
        return twin

    def copy_to(self, twin: "Assembler", copy: int, names: Iterable[str] | None = None) -> None:
        """Give one of the copies all of this one's data, or some."""
        rows = twin._cells[copy * len(self._cells) : (copy + 1) * len(self._cells)]
        for columns in [slice(None)] if names is None else (self._columns[n] for n in names if n in self._columns):
            rows[:, columns] = self._cells[:, columns]

    def add(self, entries: Array, states: Sequence[Array], run: int | None = None) -> None:
        """Add to the flat entries of all blocks, or of those of one run. Rates that are not given are zero."""
        runs, size = self._piece.runs, self._kernel.entries
        for cells, ends, window in runs if run is None else runs[run : run + 1]:
            packed = self._cells[cells]
            for order, start in self._unknowns:
                if order < len(states):
                    gather(states[order], self._ids[cells], packed, start)
                else:
                    packed[:, start : start + self._ids.shape[1]] = 0
            first = cells.start * size if run is None else 0
            window.assemble(self._kernel, ends, entries[first : first + len(packed) * size], self._constants, packed)
