"""The linear solver of every analysis."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.errors import SolveError
from rodfem.linalg.chain import BlockMatrix, ChainSolver, Refill
from rodfem.linalg.distribution import Distribution
from rodfem.linalg.options import Options
from rodfem.linalg.petsc import PetscSystem

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Backward errors of a linear solve: the residual over the sizes of its terms.
ROUNDING = 1e-14  # what a stable direct solver leaves
ACCURATE = 1e-11  # the most that the user's solver may leave, since slender structures magnify it a millionfold
GARBAGE = 1e-7  # from here on, the chain solver's pivots have failed
MOST_REFINEMENTS = 8


class LinearSolver:
    """For a real or complex block matrix, with dense borders for the last unknowns. All methods are collective.

    By default the chain solver factorises it. If the user has options for the KSP, that solves, and is checked.

    Args:
        distribution: Of all unknowns, with those of the borders.
        units, weights: Factors that take the dimensions from them, and from their equations.
        snes: A SNES that is to solve through it.

    Attributes:
        matrix: Shares the blocks that were given.
        rows: The equations of the borders.
        petsc: The same system as PETSc sees it, if there are options or a SNES.
    """

    def __init__(
        self,
        blocks: BlockMatrix,
        borders: int,
        distribution: Distribution,
        units: Array,
        weights: Array,
        options: Options,
        snes: PETSc.SNES | None = None,
    ) -> None:
        self.borders = borders
        self._distribution = distribution
        self._direct = options.direct
        self._units = units
        self._weights = weights

        self.rows, self._columns = np.zeros((2, borders, distribution.size), blocks.values.dtype)
        self.matrix = blocks.bordered(self.rows, self._columns)
        self.petsc: PetscSystem | None = None
        if snes is None and options.direct:  # a KSP would only scale the vectors, which costs more than a small solve
            self._chain: ChainSolver | None = ChainSolver(self.matrix, distribution, weights)
        else:
            self.petsc = PetscSystem(self.matrix, distribution, units, weights, options, snes)
            self._chain = self.petsc.chain if options.direct else None

    def set_border(self, borders: int | slice, rows: Array | None = None, columns: Array | None = None) -> None:
        """Give the equations of some of the last unknowns, or what those add to the other equations."""
        for border, vectors in ((self.rows, rows), (self._columns, columns)):
            if vectors is not None and len(border):
                border[borders, : vectors.shape[-1]] = vectors
                border[:, self._distribution.ghosts] = 0

    def factorise(self, refill: Refill | None = None, checked: bool = True) -> None:
        """The present values of the blocks, or those that `refill` puts there.

        Args:
            checked: False in an iteration, whose own residual shows whether the pivots have held.
        """
        if self.petsc is None:
            assert self._chain is not None
            self._chain.factorise(refill)
        elif self._direct:
            self.petsc.set_up(None, refill)
        else:
            self._share = self._scaled_share()
            self._norm = self._norm_of(self._share)
            self.petsc.set_up(self._share, None)
        if checked and self._direct:
            self._check_factors()

    def solve(self, b: Array, refinements: int = 0) -> Array:
        """As long as `b`, which may lack the zeros of the borders. It is not finite if the matrix is singular.

        Args:
            refinements: For a matrix in which one term swamps the digits of the others.
        """
        if np.iscomplexobj(b) and not np.iscomplexobj(self.matrix.values):
            return self.solve(b.real, refinements) + 1j * self.solve(b.imag, refinements)
        missing = self._distribution.size - len(b)
        whole = np.append(b, np.zeros(missing)) if missing else b
        x = self._solve(whole)
        for _ in range(refinements):
            x += self._solve(self._residual(whole, x))
        return x[: len(b)]

    def _solve(self, b: Array) -> Array:
        if self._chain:
            return self._chain.solve(b)
        assert self.petsc is not None
        return self.verified(b, self.petsc.solve(b))

    def verified(self, b: Array, x: Array) -> Array:
        """A solution of the KSP, improved until its true residual is that of rounding; or an error."""
        if self._direct:
            return x
        assert self.petsc is not None
        previous = np.inf
        for _ in range(MOST_REFINEMENTS):
            residual = b - self._distribution.add_shares(self._share @ (x / self._units)) / self._weights
            error = self._backward_error(residual, b, x, self._norm)
            if np.isnan(error):
                return np.full_like(x, np.nan)
            stalled = error > previous / 2
            if error <= ROUNDING or stalled:
                break
            x = x + self.petsc.solve(residual)
            previous = error
        if error > ACCURATE:
            raise self.petsc.unsuited(f"leaves a relative residual of {error:.1g}")
        return x

    def close(self) -> None:
        if self.petsc:
            self.petsc.destroy()

    def _residual(self, b: Array, x: Array) -> Array:
        return b - self._distribution.add_shares(self.matrix.multiply(x))

    def _check_factors(self) -> None:
        """One solve and one product show whether the pivots have held."""
        b = self._trial_load
        x = self._solve(b)
        residual = self._residual(b, x)
        # The norm of the matrix is dear. The load alone does as a scale, unless the matrix is nearly singular.
        if self._backward_error(residual, b, x, 0.0) > GARBAGE:
            error = self._backward_error(residual, b, x, self._norm_of(self._scaled_share()))
            if error > GARBAGE:
                raise SolveError(f"the linear solver has lost its accuracy: its relative residual is {error:.1g}")

    @cached_property
    def _trial_load(self) -> Array:
        return self._distribution.from_owned(np.cos(np.arange(self._distribution.owned_count))) / self._weights

    def _backward_error(self, residual: Array, b: Array, x: Array, norm: float) -> float:
        """NaN if the solution is not finite."""
        scaled = np.abs([residual * self._weights, b * self._weights, x / self._units])
        left, load, size = self._distribution.max(scaled.max(axis=1, initial=0))
        if not np.isfinite(left + load + size):
            return np.nan
        return left / (load + norm * size) if left else 0.0

    def _scaled_share(self) -> "csr_array":
        share = self.matrix.to_sparse(self._distribution.size)
        share.data *= np.repeat(self._weights, np.diff(share.indptr)) * self._units[share.indices]
        return share

    def _norm_of(self, share: "csr_array") -> float:
        return float(self._distribution.max(np.abs(share.data).max(initial=0)))
