"""A block matrix as a PETSc operator, with the chain solver as its default preconditioner."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import Any

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.discrete.chain import BlockMatrix, ChainSolver, Refill
from rodfem.discrete.distribution import Distribution
from rodfem.errors import InputError

DEFAULTS = {
    "snes_linesearch_type": "basic",  # the analyses control their own steps
    "mat_mumps_icntl_14": 200,  # pivoting in a saddle-point problem needs more room than MUMPS expects
}
_plain: set[str] = set()
_prefixes = (f"rodfem{i}_" for i in count())


@contextmanager
def option_prefix(options: Mapping[str, Any] | None) -> Iterator[str]:
    """A prefix under which PETSc finds these options for a while. MUMPS reads its own as late as it can."""
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f'petsc_options must be a dict such as {{"snes_monitor": None}}, not {options!r}')
    entries = DEFAULTS | {str(key).lstrip("-"): value for key, value in (options or {}).items()}
    prefix, database = next(_prefixes), PETSc.Options()
    for key, value in entries.items():
        database[prefix + key] = value
    _plain.update([] if options else [prefix])
    try:
        yield prefix
    except PETSc.Error as error:
        if options:
            raise InputError(f"PETSc failed with petsc_options = {dict(options)}: {error}") from error
        raise
    finally:
        _plain.discard(prefix)
        for key in entries:
            del database[prefix + key]


@contextmanager
def calling_back() -> Iterator[None]:
    """PETSc wraps what a callback raises, such as an interrupt or the error of a user's function. This unwraps it."""
    try:
        yield
    except (PETSc.Error, SystemError) as error:
        cause: Any = error
        while isinstance(cause, PETSc.Error | SystemError) and cause.__cause__:
            cause = cause.__cause__
        # The arguments of a callback are PETSc's objects, which must not outlive the solver that owns them.
        for frame, _ in traceback.walk_tb(cause.__traceback__ if cause is not error else None):
            if frame.f_globals.get("__name__", "").startswith("rodfem."):
                frame.clear()
        raise cause from cause.__cause__


def is_direct(prefix: str) -> bool:
    """Whether the user gave no options, so that the matrix is only ever factorised."""
    return prefix in _plain


class Operator:
    """Blocks bordered by global `scalars`. PETSc sees the unknowns in their `units` and the equations times their
    `weights`, so that its norms have no dimensions.

    The matrix is a shell round the blocks. If the options of the KSP name another preconditioner, such
    as LU by MUMPS, it is copied into the AIJ format instead. All methods are collective.
    """

    def __init__(
        self, blocks: BlockMatrix, distribution: Distribution, scalars: int, units: Array, weights: Array
    ) -> None:
        self.distribution = distribution = distribution.bordered(scalars)
        self.rows, self._columns = np.zeros((2, scalars, distribution.size), blocks.values.dtype)
        self.matrix = blocks.bordered(self.rows, self._columns)
        self.units, self.weights = (np.append(factors, np.ones(scalars)) for factors in (units, weights))
        self._sizes = (distribution.owned_count, distribution.total_count)
        self._handles = ExitStack()

    def own(self, handle: Any) -> Any:
        """Destroy this PETSc object with the operator. On several ranks, the collector would never do so."""
        self._handles.callback(handle.destroy)
        return handle

    def set_border(self, scalars: int | slice, rows: Array | None = None, columns: Array | None = None) -> None:
        """Give the equations of some global scalars, or what those add to the other equations."""
        for border, vectors in ((self.rows, rows), (self._columns, columns)):
            if vectors is not None:
                border[scalars, : vectors.shape[-1]] = vectors
                border[:, self.distribution.ghosts] = 0

    def prepare(self, ksp: Any) -> None:
        """Set the defaults. Call it before the options are read, and `create_matrix` after."""
        self._ksp, self._pc = self.own(ksp), self.own(ksp.getPC())
        ksp.setType("preonly")
        self._pc.setType("python")

    def create_matrix(self) -> Any:
        comm, pc = self.distribution.comm, self._pc
        self._chain, self._direct = None, self._ksp.getType() == "preonly"
        if pc.getType() == "python":
            self._chain = ChainSolver(self.matrix, self.distribution, self.weights)
            self.petsc = self.own(PETSc.Mat().createPython((self._sizes, self._sizes), _Shell(self), comm))
            pc.setPythonContext(_ChainPreconditioner(self, self._chain))
        else:
            self.petsc = self.own(PETSc.Mat().create(comm))
            self.petsc.setSizes((self._sizes, self._sizes))
            self.petsc.setType("aij")
            numbering = PETSc.LGMap().create(self.distribution.global_indices().astype(PETSc.IntType), comm=comm)
            self.petsc.setLGMap(numbering, numbering)
            numbering.destroy()
            self.petsc.setUp()
        self._rhs, self._solution = self.create_vector(), self.create_vector()
        return self.petsc

    def create_vector(self) -> Any:
        return self.own(PETSc.Vec().createMPI(self._sizes, comm=self.distribution.comm))

    def refresh(self, refill: Refill | None = None) -> None:
        """Factorise the present values of the blocks, or those that `refill` puts there."""
        self.refill = refill
        if self._chain is None:
            share = self.matrix.to_sparse(self.distribution.size)
            share.data *= np.repeat(self.weights, np.diff(share.indptr)) * self.units[share.indices]
            if self.petsc.isAssembled():
                self.petsc.zeroEntries()
            self.petsc.setValuesLocalCSR(share.indptr, share.indices, share.data, addv=True)
        self.petsc.assemble()
        self._ksp.setOperators(self.petsc)
        with calling_back():
            self._ksp.setUp()  # at once, since other operators may share the blocks

    def solve(self, b: Array) -> Array:
        """The solution through the KSP, in the model's units. It is not finite if the matrix is singular."""
        if self._chain and self._direct:
            return self._chain.solve(b)  # the KSP would only scale it, which costs more than a small solve
        self.write(self._rhs, b * self.weights)
        with calling_back():
            self._ksp.solve(self._rhs, self._solution)
        if self._ksp.getConvergedReason() < 0:
            return np.full_like(b, np.nan)
        return self.read(self._solution) * self.units

    def read(self, vector: Any) -> Array:
        return self.distribution.from_owned(vector.array_r)

    def write(self, vector: Any, x: Array) -> None:
        vector.array_w[:] = x[self.distribution.owned]

    def destroy(self) -> None:
        """With its KSP, whose preconditioner holds this operator where Python's collector cannot see it."""
        self._handles.close()


class _Shell:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def mult(self, _: Any, x: Any, y: Any) -> None:
        operator = self._operator
        share = operator.matrix.multiply(operator.read(x) * operator.units)
        operator.write(y, operator.distribution.add_shares(share) * operator.weights)


class _ChainPreconditioner:
    def __init__(self, operator: Operator, chain: ChainSolver) -> None:
        self._operator, self._chain = operator, chain

    def setUp(self, _: Any) -> None:
        self._chain.factorise(self._operator.refill)

    def apply(self, _: Any, b: Any, x: Any) -> None:
        operator = self._operator
        rhs = np.zeros(operator.distribution.size)
        rhs[operator.distribution.owned] = b.array_r
        operator.write(x, self._chain.solve(rhs / operator.weights) / operator.units)

    def view(self, _: Any, viewer: Any) -> None:
        viewer.printfASCII("rodfem's frontal LU along the chain, with threshold pivoting\n")
