"""A block matrix as a PETSc operator, with the chain solver as its default preconditioner."""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.errors import InputError, SolveError
from rodfem.linalg.chain import BlockMatrix, ChainSolver, Refill
from rodfem.linalg.distribution import Distribution
from rodfem.linalg.options import Options

# Backward errors of a linear solve: the residual over the sizes of its terms.
ROUNDING = 1e-14  # what a stable direct solver leaves
ACCURATE = 1e-11  # the most that the user's solver may leave, since slender rods magnify it a millionfold
GARBAGE = 1e-7  # from here on, the chain solver's pivots have failed
MOST_REFINEMENTS = 8

_options: dict[str, Options] = {}
_prefixes = (f"rodfem{i}_" for i in count())


@contextmanager
def option_prefix(given: Mapping[str, Any] | None, eigenproblem: bool = True) -> Iterator[str]:
    """A prefix under which PETSc finds these options for a while. Any that it has not read by then are refused."""
    prefix = next(_prefixes)
    options = _options[prefix] = Options(given, prefix)
    try:
        options.insert()
        yield prefix
        options.check_all_were_read(eigenproblem)
    except PETSc.Error as error:
        if given:
            raise InputError(f"PETSc failed with petsc_options = {options.given}: {error}") from error
        raise
    finally:
        _options.pop(prefix).remove()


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
    """Whether the user left the linear solver alone, so that the matrix is only ever factorised."""
    return not _options[prefix].concern_the_ksp


class Operator:
    """Blocks bordered by global `scalars`. PETSc sees the unknowns in their `units` and the equations times their
    `weights`, so that its norms have no dimensions.

    By default the chain solver factorises the blocks, and PETSc's matrix is an empty shell. If the user has options
    for the KSP, the matrix is copied into the AIJ format, and every solve is checked. All methods are collective.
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
        self._options = _options[ksp.getOptionsPrefix()]
        self._options.comm, self._direct = self.distribution.comm, not self._options.concern_the_ksp
        ksp.setType("preonly")
        self._pc.setType("python")

    def create_matrix(self) -> Any:
        comm, self._chain = self.distribution.comm, None
        if self._pc.getType() == "python":
            self._chain = ChainSolver(self.matrix, self.distribution, self.weights)
            self._pc.setPythonContext(_ChainPreconditioner(self, self._chain))
        if self._direct:
            self.petsc = self.own(PETSc.Mat().createPython((self._sizes, self._sizes), _Shell(), comm))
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
        if not self._direct:
            self._share = share = self._scaled_share()
            if self.petsc.isAssembled():
                self.petsc.zeroEntries()
            self.petsc.setValuesLocalCSR(share.indptr, share.indices, share.data, addv=True)
            self._norm = self._norm_of(share)
        self.petsc.assemble()
        self._ksp.setOperators(self.petsc)
        with calling_back():
            self._ksp.setUp()  # at once, since other operators may share the blocks
        if self._direct and refill is None:  # Newton's method holds no matrix, and has its residual as a check
            self._check_factors()

    def solve(self, b: Array) -> Array:
        """The solution through the KSP, in the model's units. It is not finite if the matrix is singular."""
        if self._chain and self._direct:
            return self._chain.solve(b)  # the KSP would only scale it, which costs more than a small solve
        return self.refined(b, self._iterate(b))

    def refined(self, b: Array, x: Array) -> Array:
        """A solution of the KSP, improved until its true residual is that of rounding; or an error."""
        if self._direct:
            return x
        previous = np.inf
        for _ in range(MOST_REFINEMENTS):
            residual = b - self.distribution.add_shares(self._share @ (x / self.units)) / self.weights
            error = self._backward_error(residual, b, x, self._norm)
            if np.isnan(error):
                return np.full_like(b, np.nan)
            if error <= ROUNDING or previous / 2 < error <= ACCURATE:
                return x
            if error > previous / 2:
                break
            x, previous = x + self._iterate(residual), error
        if error > ACCURATE:
            raise self._unsuited(f"leaves a relative residual of {error:.1g}")
        return x

    def check_convergence(self) -> None:
        """A singular matrix is the analysis's affair. A KSP that gives up on a regular one is the user's."""
        reasons, reason = PETSc.KSP.ConvergedReason, self._ksp.getConvergedReason()
        if reason < 0 and reason not in (reasons.DIVERGED_PCSETUP_FAILED, reasons.DIVERGED_NANORINF):
            raise self._unsuited(f"does not converge (KSPConvergedReason {reason})")

    def _unsuited(self, fault: str) -> InputError:
        return InputError(
            f"the linear solver of petsc_options = {self._options.given} {fault}. The matrix is indefinite and not "
            "symmetric: take LU by MUMPS, or the default preconditioner and tight tolerances"
        )

    def _iterate(self, b: Array) -> Array:
        self.write(self._rhs, b * self.weights)
        with calling_back():
            self._ksp.solve(self._rhs, self._solution)
        self.check_convergence()
        if self._ksp.getConvergedReason() < 0:
            return np.full_like(b, np.nan)
        return self.read(self._solution) * self.units

    def _check_factors(self) -> None:
        """One solve and one product show whether the pivots have held."""
        b = self._trial_load
        x = self.solve(b)
        residual = b - self.distribution.add_shares(self.matrix.multiply(x))
        # The norm of the matrix is dear. The load alone does as a scale, unless the matrix is nearly singular.
        if self._backward_error(residual, b, x, 0.0) > GARBAGE:
            error = self._backward_error(residual, b, x, self._norm_of(self._scaled_share()))
            if error > GARBAGE:
                raise SolveError(f"the linear solver has lost its accuracy: its relative residual is {error:.1g}")

    @cached_property
    def _trial_load(self) -> Array:
        return self.distribution.from_owned(np.cos(np.arange(self.distribution.owned_count))) / self.weights

    def _backward_error(self, residual: Array, b: Array, x: Array, norm: float) -> float:
        """NaN if the solution is not finite."""
        scaled = np.abs([residual * self.weights, b * self.weights, x / self.units])
        left, load, size = self.distribution.max(scaled.max(axis=1, initial=0))
        if not np.isfinite(left + load + size):
            return np.nan
        return left / (load + norm * size) if left else 0.0

    def _scaled_share(self) -> Any:
        share = self.matrix.to_sparse(self.distribution.size)
        share.data *= np.repeat(self.weights, np.diff(share.indptr)) * self.units[share.indices]
        return share

    def _norm_of(self, share: Any) -> float:
        return float(self.distribution.max(np.abs(share.data).max(initial=0)))

    def read(self, vector: Any) -> Array:
        return self.distribution.from_owned(vector.array_r)

    def write(self, vector: Any, x: Array) -> None:
        vector.array_w[:] = x[self.distribution.owned]

    def destroy(self) -> None:
        """With its KSP, whose preconditioner holds this operator where Python's collector cannot see it."""
        self._handles.close()


class _Shell:
    """The SNES wants a matrix. With a direct solver and no line search, it never multiplies by it."""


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
