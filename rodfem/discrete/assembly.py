"""Compiles forms and has DOLFINx assemble them into one dense block per cell.

Inserting into a sparse matrix costs several times the kernels, and the chain solver wants the blocks
as they are. So each kernel is assembled as a vector, on a space with one block of entries per cell.
This is the one module that knows the versions of DOLFINx.
"""

import fcntl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import dolfinx
import dolfinx.jit
import numpy as np
from dolfinx import cpp
from mpi4py import MPI

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.forms.fields import DOMAIN, Fields, gauss_element

_BEFORE_0_10 = dolfinx.__version__.startswith("0.9")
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
    folder = dolfinx.jit.get_options()["cache_dir"] / "rodfem"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        # Ranks and jobs take turns. Under the lock, a source that is not marked done is from a killed job.
        fcntl.flock(lock, fcntl.LOCK_EX)
        for source in folder.glob("*.c"):
            if not source.with_suffix(".c.cached").exists():
                source.unlink()
        options = {"cache_dir": folder, "cffi_extra_compile_args": ["-O2", "-g0", "-fno-math-errno"]}
        compiled, module, _ = dolfinx.jit.ffcx_jit(
            MPI.COMM_SELF, form, form_compiler_options={"scalar_type": np.float64}, jit_options=options
        )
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


class Piece:
    """Consecutive cells on this rank, as a DOLFINx mesh; or several copies of them, one after the other."""

    def __init__(self, vertices: Array, copies: int = 1) -> None:
        self.count = copies * (len(vertices) - 1)
        starts = np.add.outer(len(vertices) * np.arange(copies), np.arange(len(vertices) - 1)).reshape(-1, 1)
        self._mesh = interval_mesh(MPI.COMM_SELF, starts + np.arange(2), np.tile(vertices, copies))
        geometry = self._mesh.geometry
        self._copy_of, self._x = np.array(geometry.input_global_indices) // len(vertices), geometry.x[:, 0]
        self._drawn = self._x.copy()
        self._scalar = dolfinx.fem.functionspace(self._mesh, _constant_element())._cpp_object
        order = np.array(self._mesh.topology.original_cell_index, dtype=np.int32)
        self._blocks = cpp.graph.AdjacencyList_int32(order[:, None])
        self._cells = np.argsort(order).astype(np.int32)
        self._spaces: dict[int, Any] = {}

    def stretch(self, factors: Any) -> None:
        """Scale the arclengths, of all copies alike or of each by its own factor."""
        self._x[:] = self._drawn * (np.asarray(factors)[self._copy_of] if np.ndim(factors) else factors)

    def form(self, kernel: Kernel) -> Any:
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


@cache
def _constant_element() -> Any:
    return gauss_element(1, 1)


@cache
def unit_cell(copies: int = 1) -> Piece:
    """Point terms are integrals over this cell, of fields that are constant on it."""
    return Piece(np.array([0.0, 1.0]), copies)


class Assembler:
    """A kernel on a piece, with its data. The data's arrays are indexed (component, cell, Gauss point)."""

    def __init__(self, kernel: Kernel, piece: Piece, data: Mapping[str, Any] | None) -> None:
        self._kernel, self._form = kernel, piece.form(kernel)
        self._packed = {_CELL: np.zeros((piece.count, sum(size for _, size in kernel.coefficients)))}
        self._constants = np.zeros(sum(size for _, size in kernel.constants))
        self._views: dict[str, Array] = {}
        start = 0
        for name, size in kernel.coefficients:
            view = self._packed[_CELL][:, start : start + size]
            is_data = name in kernel.at_points
            self._views[name] = view.reshape(piece.count, kernel.points, -1).transpose(2, 0, 1) if is_data else view
            start += size
        start = 0
        for name, size in kernel.constants:
            self._views[name] = self._constants[start : start + size]
            start += size
        if data is not None:
            self.update({name: data[name] for name in self._views if name not in (*_UNKNOWNS, "weight", "a")})

    def replicated(self, copies: Piece) -> "Assembler":
        """An assembler on copies of this one's piece, each with the data that this one has now."""
        twin = Assembler(self._kernel, copies, None)
        twin._constants[:] = self._constants
        self.copy_to(twin, slice(None))
        return twin

    def copy_to(self, twin: "Assembler", copy: int | slice) -> None:
        packed = self._packed[_CELL]
        twin._packed[_CELL].reshape(-1, *packed.shape)[copy] = packed

    def update(self, data: Mapping[str, Any]) -> None:
        for name, numbers in data.items():
            if name in self._views:
                self._views[name][...] = numbers

    def add(self, blocks: Array, inputs: Mapping[str, Any]) -> None:
        """Add to the contiguous `blocks`. The inputs are the unknowns by cell, and the factors of the form."""
        self.update(inputs)
        cpp.fem.assemble_vector(blocks.reshape(-1), self._form, self._constants, self._packed)
