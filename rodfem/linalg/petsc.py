"""A block matrix as PETSc's Mat with a KSP, whose default preconditioner is the chain solver."""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.linalg.chain import BlockMatrix, ChainSolver, Refill
from rodfem.linalg.distribution import Distribution
from rodfem.linalg.options import Options

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TIMES_I = np.array([[0.0, -1.0], [1.0, 0.0]])  # on the two parts of a complex number


@contextmanager
def calling_back() -> Iterator[None]:
    """PETSc wraps what a callback raises, such as an interrupt or the error of a user's function. This unwraps it."""
    try:
        yield
    except (PETSc.Error, SystemError) as error:
        cause: BaseException = error
        while isinstance(cause, PETSc.Error | SystemError) and cause.__cause__:
            cause = cause.__cause__
        # The arguments of a callback are PETSc's objects, which must not outlive the solver that owns them.
        for frame, _ in traceback.walk_tb(cause.__traceback__ if cause is not error else None):
            if frame.f_globals.get("__name__", "").startswith("rodfem."):
                frame.clear()
        raise cause from cause.__cause__


class PetscSystem:
    """PETSc sees the unknowns in their `units` and the equations times their `weights`, so that its norms have no
    dimensions. It is built for real numbers, so it sees a complex one as a pair. All methods are collective.

    If the user has options for the KSP, the matrix is in the AIJ format. Else it is an empty shell.

    Args:
        snes: The SNES whose KSP this is, if any. It is destroyed with this system.
    """

    def __init__(
        self,
        matrix: BlockMatrix,
        distribution: Distribution,
        units: Array,
        weights: Array,
        options: Options,
        snes: PETSc.SNES | None,
    ) -> None:
        self._blocks = matrix
        self._distribution = distribution
        self._options = options
        self._units = units
        self._weights = weights
        self._parts = 2 if np.iscomplexobj(matrix.values) else 1
        self._handles = ExitStack()
        self._refill: Refill | None = None
        self.chain: ChainSolver | None = None
        try:
            self._create(snes)
        except BaseException:
            self.destroy()
            raise

    def _create(self, snes: PETSc.SNES | None) -> None:
        distribution = self._distribution
        outermost = self._own(PETSc.KSP().create(distribution.comm) if snes is None else snes)
        outermost.setOptionsPrefix(self._options.prefix)
        self._ksp = outermost if snes is None else self._own(snes.getKSP())
        self._ksp.setType("preonly")
        preconditioner = self._own(self._ksp.getPC())
        preconditioner.setType("python")
        self._options.comm = distribution.comm
        outermost.setFromOptions()
        if preconditioner.getType() == "python":
            self.chain = ChainSolver(self._blocks, distribution, self._weights)
            preconditioner.setPythonContext(_ChainPreconditioner(self))

        self._sizes = (self._parts * distribution.owned_count, self._parts * distribution.total_count)
        if self._options.direct:
            self.matrix = self._own(PETSc.Mat().createPython((self._sizes, self._sizes), _Shell(), distribution.comm))
        else:
            self.matrix = self._create_aij()
            self._rhs, self._solution = self.create_vector(), self.create_vector()

    def _create_aij(self) -> PETSc.Mat:
        comm = self._distribution.comm
        matrix = self._own(PETSc.Mat().create(comm))
        matrix.setSizes((self._sizes, self._sizes))
        matrix.setType("aij")
        indices = np.add.outer(self._parts * self._distribution.global_indices(), np.arange(self._parts))
        numbering = PETSc.LGMap().create(indices.ravel().astype(PETSc.IntType), comm=comm)
        matrix.setLGMap(numbering, numbering)
        numbering.destroy()
        matrix.setUp()
        return matrix

    def _own[Handle: PETSc.Object](self, handle: Handle) -> Handle:
        """On several ranks, the collector would never destroy it."""
        self._handles.callback(handle.destroy)
        return handle

    def create_vector(self) -> PETSc.Vec:
        return self._own(PETSc.Vec().createMPI(self._sizes, comm=self._distribution.comm))

    def set_up(self, share: "csr_array | None", refill: Refill | None) -> None:
        """Args:
        share: This rank's part of the scaled matrix, if that is in the AIJ format.
        """
        self._refill = refill
        if share is not None:
            if self._parts == 2:
                share = _as_real(share)
            if self.matrix.isAssembled():
                self.matrix.zeroEntries()
            self.matrix.setValuesLocalCSR(share.indptr, share.indices, share.data, addv=True)
        self.matrix.assemble()
        self._ksp.setOperators(self.matrix)
        with calling_back():
            self._ksp.setUp()  # at once, since other solvers may share the blocks

    def solve(self, b: Array) -> Array:
        """In the model's units. The solution is not finite if the matrix is singular."""
        self.write_residual(self._rhs, b)
        with calling_back():
            self._ksp.solve(self._rhs, self._solution)
        self.check_convergence()
        if self._ksp.getConvergedReason() < 0:
            return np.full_like(b, np.nan)
        return self.read(self._solution)

    def check_convergence(self) -> None:
        """A singular matrix is the analysis's affair. A KSP that gives up on a regular one is the user's."""
        reasons = PETSc.KSP.ConvergedReason
        reason = self._ksp.getConvergedReason()
        if reason < 0 and reason not in (reasons.DIVERGED_PCSETUP_FAILED, reasons.DIVERGED_NANORINF):
            raise self.unsuited(f"does not converge (KSPConvergedReason {reason})")

    def unsuited(self, fault: str) -> InputError:
        return InputError(
            f"the linear solver of petsc_options = {self._options.given} {fault}. The matrix is indefinite and not "
            "symmetric: take LU by MUMPS, or the default preconditioner and tight tolerances"
        )

    def read(self, vector: PETSc.Vec) -> Array:
        return self._distribution.from_owned(self._numbers(vector)) * self._units

    def write(self, vector: PETSc.Vec, x: Array) -> None:
        self._put(vector, x / self._units)

    def write_residual(self, vector: PETSc.Vec, residual: Array) -> None:
        self._put(vector, residual * self._weights)

    def _numbers(self, vector: PETSc.Vec) -> Array:
        return vector.array_r.view(self._blocks.values.dtype)

    def _put(self, vector: PETSc.Vec, scaled: Array) -> None:
        vector.array_w.view(self._blocks.values.dtype)[:] = scaled[self._distribution.owned]

    def factorise_chain(self) -> None:
        assert self.chain is not None
        self.chain.factorise(self._refill)

    def apply_chain(self, b: PETSc.Vec, x: PETSc.Vec) -> None:
        assert self.chain is not None
        rhs = np.zeros(self._distribution.size, self._blocks.values.dtype)
        rhs[self._distribution.owned] = self._numbers(b)
        self.write(x, self.chain.solve(rhs / self._weights))

    def destroy(self) -> None:
        """Its preconditioner holds this system where Python's collector cannot see it."""
        self._handles.close()


def _as_real(share: "csr_array") -> "csr_array":
    """With each complex entry as a block of two by two."""
    from scipy.sparse import bsr_array  # slow to import

    blocks = np.multiply.outer(share.data.real, np.eye(2)) + np.multiply.outer(share.data.imag, _TIMES_I)
    size = 2 * share.shape[0]
    return bsr_array((blocks, share.indices, share.indptr), shape=(size, size)).tocsr()


class _Shell:
    """The SNES wants a matrix. With a direct solver and no line search, it never multiplies by it."""


class _ChainPreconditioner:
    def __init__(self, system: PetscSystem) -> None:
        self._system = system

    def setUp(self, _: PETSc.PC) -> None:
        self._system.factorise_chain()

    def apply(self, _: PETSc.PC, b: PETSc.Vec, x: PETSc.Vec) -> None:
        self._system.apply_chain(b, x)

    def view(self, _: PETSc.PC, viewer: PETSc.Viewer) -> None:
        viewer.printfASCII("rodfem's frontal LU along the chain, with threshold pivoting\n")
