"""The largest eigenvalues of a real operator, repeated ones included. All is collective."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
from mpi4py import MPI
from petsc4py import PETSc
from slepc4py import SLEPc

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.linalg.petsc import calling_back

Apply = Callable[[Array], Array]  # on this rank's part of a vector
LAPACK_ERROR = 76  # PETSc's code for an error in a library that it calls
MOST_RETRIES = 4  # runs of the solver, if each ends in that error

RESTARTS = 60  # of the Krylov-Schur method in one run
RESTARTS_WITH_FLOOR = 6  # the same where fewer eigenvalues than are asked for may be large enough
# A Krylov space has two columns for each eigenvalue, and some more:
SPARE_COLUMNS = 12
SPARE_COLUMNS_FROM_START = 3  # if there is a vector to start from
CHECK_TOLERANCE = 1e-3  # of a run that only asks whether a large eigenvalue has been missed
AS_LARGE = 0.99  # of the last eigenvalue that is wanted; one of this size may be its repetition

# The search outside a circle.
MOST_OUTSIDE = 48  # runs, each of which must find more
WELL_OUTSIDE = 1.3  # the least distance from the centre that counts, over the radius
TRIAL_POWERS = 12  # a few powers are cheap, and nearly always show that there is nothing to find
RESTARTS_OUTSIDE = 10

LEAST_STRENGTH = 1e-6  # an eigenvalue of a Gram matrix below which a direction only repeats the others
RANK_CUTOFF = 1e-13  # of the norm of a dense operator; a smaller pivot belongs to its null space

# One call runs the EPS many times, each with the sizes, the tolerance and the end of the spectrum that it needs.
OWN_SETTINGS = (
    *("eps_nev", "eps_ncv", "eps_mpd", "eps_tol", "eps_max_it", "eps_target", "eps_interval", "eps_all"),
    *(f"eps_{end}_{part}" for end in ("largest", "smallest", "target") for part in ("magnitude", "real", "imaginary")),
    *("eps_hermitian", "eps_conv_abs", "st_type", "st_shift"),
)
Pairs = tuple[Array, Array]  # eigenvalues by falling size, and this rank's part of their vectors as rows


def check_options(prefix: str) -> None:
    database = PETSc.Options(prefix)
    if given := [key for key in OWN_SETTINGS if database.hasName(key)]:
        raise InputError(
            f"petsc_options cannot set {' or '.join(given)}: the eigenvalue solver runs many times, with settings "
            "of its own. Choose the modes by count and near, and their accuracy by tol"
        )


class Krylov:
    """SLEPc's Krylov-Schur method. The operator may have a null space with Jordan blocks."""

    def __init__(self, comm: MPI.Intracomm, size: int, apply: Apply, prefix: str) -> None:
        self._comm = comm
        self._apply = apply
        self.size = size
        self.entries = size  # of the caller's vectors
        self._random = np.random.default_rng(comm.rank)
        self._shell = _Shell(self)
        sizes = (size, comm.allreduce(size))
        self._matrix = PETSc.Mat().createPython((sizes, sizes), self._shell, comm)
        self._vector, self._imaginary = self._matrix.createVecs()
        self._prefix = prefix
        self._create_solver()
        self._known = np.zeros((0, size))
        self._offset = 0.0

    def largest(
        self, count: int, tolerance: float, start: Array | None = None, repeated: bool = True, floor: float = 0.0
    ) -> Pairs | None:
        """At least `count` pairs, or all that are larger than `floor`; or None if they do not converge.

        One Krylov space holds one vector of each eigenspace. So unless the caller knows that none is
        `repeated`, new spaces are tried beside what has been found, until they hold nothing as large.
        """
        self._known = self._known[:0]
        self._offset = 0.0
        restarts = RESTARTS_WITH_FLOOR if floor else RESTARTS
        pairs = np.zeros(0, complex), np.zeros((0, self.size), complex)
        for _ in range(count + 1):  # each space adds a pair at least
            converged = self._run(count, tolerance, start, restarts)
            if converged < count and not floor:
                return None
            if converged >= count and not repeated:
                return self._first_pairs(count)
            if converged:
                pairs = self._add_converged()
            start = None

            values = pairs[0]
            least = floor
            if len(values) >= count:
                least = max(floor, AS_LARGE * abs(values[count - 1]))
            if self._run(1, CHECK_TOLERANCE) and abs(self._solver.getEigenvalue(0)) < least:
                return pairs
            if not converged:
                break
        return None

    def outside_circle(self, radius: float, tolerance: float, most: float) -> Pairs | None:
        """Up to `most` eigenvalues well outside the circle from `−2 radius` to zero, which holds nearly all."""
        self._known = self._known[:0]
        self._offset = radius
        pairs = None
        for _ in range(MOST_OUTSIDE):
            vector, growth = self._powers(radius)
            if not growth > WELL_OUTSIDE or not self._run(1, tolerance, vector, RESTARTS_OUTSIDE):
                break

            # Rounding splits the zeros of the null space into eigenvalues just outside, which may converge too.
            values, vectors = self._add_converged()
            outside = np.abs(values + radius) > WELL_OUTSIDE * radius
            if outside.sum() == (len(pairs[0]) if pairs else 0):
                break
            pairs = values[outside], vectors[outside]
            if outside.sum() >= most:
                break
        return pairs

    def _powers(self, radius: float) -> tuple[Array, float]:
        """A random vector after a few powers of the operator, and its last growth over the radius."""
        vector = self._start()
        growth = 0.0
        for _ in range(TRIAL_POWERS):
            vector = self.deflated(vector) / radius
            growth = np.sqrt(self._sum(vector @ vector))
            vector /= growth
        return vector, growth

    def deflated(self, vector: Array) -> Array:
        """The operator plus the offset, without the part of its image that lies in the known subspace."""
        image = self._apply(vector)
        if self._offset:
            image += self._offset * vector
        if len(self._known):
            return image - self._sum(self._known @ image) @ self._known
        return image

    def close(self) -> None:
        for handle in (self._solver, self._vector, self._imaginary, self._matrix):
            handle.destroy()

    def _create_solver(self) -> None:
        self._solver = SLEPc.EPS().create(self._comm)
        self._solver.setOptionsPrefix(self._prefix)
        self._solver.setOperators(self._matrix)
        self._solver.setProblemType(SLEPc.EPS.ProblemType.NHEP)
        self._solver.setFromOptions()
        self._settings: tuple[int, float, int, bool] | None = None

    def _start(self) -> Array:
        """Random, and rid of the null space."""
        vector = self._apply(self._apply(self._random.standard_normal(self.size)))
        for _ in range(2):
            vector -= self._sum(self._known @ vector) @ self._known
        return vector

    def _run(self, count: int, tolerance: float, start: Array | None = None, restarts: int = RESTARTS) -> int:
        """Returns the number of eigenvalues that have converged."""
        for _ in range(MOST_RETRIES):
            solver = self._solver
            settings = (count, tolerance, restarts, start is None)
            if self._settings != settings:
                self._settings = settings
                spare = SPARE_COLUMNS_FROM_START if start is not None and count > 1 else SPARE_COLUMNS
                columns = min(2 * count + spare, self._matrix.getSize()[0])
                solver.setDimensions(count, columns, columns)
                solver.setTolerances(tolerance, restarts)

            self._vector.array_w[:] = self._start() if start is None else start
            solver.setInitialSpace(self._vector)
            try:
                with calling_back():
                    solver.solve()
                return int(solver.getConverged())
            except PETSc.Error as error:
                if error.ierr != LAPACK_ERROR:
                    raise
                # LAPACK now and then refuses to reorder the nearly defective roots of rigid motions.
                solver.destroy()
                self._create_solver()
                start = None
        return 0

    def _first_pairs(self, count: int) -> Pairs:
        real, imaginary = self._vector, self._imaginary
        values = np.zeros(count, complex)
        vectors = np.zeros((count, self.size), complex)
        for i in range(count):
            if i and values[i - 1].imag > 0:
                values[i] = values[i - 1].conjugate()
                vectors[i] = vectors[i - 1].conjugate()
            else:
                values[i] = self._solver.getEigenpair(i, real, imaginary)
                vectors[i] = real.array_r + 1j * imaginary.array_r
        return values, vectors

    def _add_converged(self) -> Pairs:
        """Add the solver's Schur vectors to those known, and find the pairs in them all."""
        found = self._solver.getInvariantSubspace()
        basis = np.vstack([self._known, *(vector.array_r for vector in found)])
        for vector in found:
            vector.destroy()
        self._known = basis

        images = np.array([self._apply(vector) for vector in basis])
        gram = self._sum(basis @ basis.T)
        projected = self._sum(basis @ images.T)
        # A defective root may be found twice, which leaves the basis dependent.
        values, combinations = np.linalg.eig(np.linalg.lstsq(gram, projected)[0])
        order = np.argsort(-np.abs(values), kind="stable")
        return values[order].astype(complex), combinations.T[order].astype(complex) @ images

    def _sum[Summed](self, local: Summed) -> Summed:
        return self._comm.allreduce(local) if self._comm.size > 1 else local


class ComplexKrylov(Krylov):
    """For a complex operator, which a real PETSc sees as one of twice the size. Counts are of that real one,
    which has each eigenvalue and its conjugate."""

    def __init__(self, comm: MPI.Intracomm, size: int, apply: Apply, prefix: str) -> None:
        def apply_to_parts(parts: Array) -> Array:
            return apply(parts.copy().view(complex)).view(float)

        super().__init__(comm, 2 * size, apply_to_parts, prefix)
        self.entries = size
        self._apply_complex = apply

    def largest(
        self, count: int, tolerance: float, start: Array | None = None, repeated: bool = True, floor: float = 0.0
    ) -> Pairs | None:
        pairs = super().largest(count, tolerance, floor=floor)
        if pairs is None:
            return None
        if not len(self._known):
            return pairs[0], np.zeros((0, self.entries), complex)

        # The real vectors of the invariant subspace span each complex direction twice.
        spanning = np.ascontiguousarray(self._known).view(complex)
        strengths, combinations = np.linalg.eigh(self._sum(spanning.conj() @ spanning.T))
        kept = strengths > LEAST_STRENGTH
        basis = (combinations[:, kept] / np.sqrt(strengths[kept])).T @ spanning

        images = np.array([self._apply_complex(vector) for vector in basis])
        values, combinations = np.linalg.eig(self._sum(basis.conj() @ images.T))
        order = np.argsort(-np.abs(values), kind="stable")
        return values[order], combinations.T[order] @ images


class _Shell:
    def __init__(self, krylov: Krylov) -> None:
        self._krylov = krylov

    def mult(self, _: PETSc.Mat, x: PETSc.Vec, y: PETSc.Vec) -> None:
        y.array_w[:] = self._krylov.deflated(x.array_r)


def all_pairs(comm: MPI.Intracomm, size: int, apply: Apply) -> Pairs:
    """Every nonzero eigenvalue of a small operator, by dense algebra."""
    ends = np.cumsum(comm.allgather(size))
    mine = slice(ends[comm.rank] - size, ends[comm.rank])
    columns = np.array([apply(unit[mine]) for unit in np.eye(ends[-1])])
    matrix = np.hstack(comm.allgather(columns)).T
    if not np.isfinite(matrix).all():
        return np.zeros(0, complex), np.zeros((0, size), complex)

    basis = np.eye(ends[-1])
    # Rounding would split a Jordan block of zeros into roots that look real. So restrict the operator to its
    # own range, again and again, until it is regular.
    smallest = RANK_CUTOFF * np.linalg.norm(matrix, 2)
    while len(matrix):
        # LAPACK's fast SVD now and then fails to converge on so many zeros. A pivoted QR cannot fail.
        directions, triangle, _ = scipy.linalg.qr(matrix, pivoting=True)
        kept = directions[:, np.abs(triangle.diagonal()) > smallest]
        if kept.shape[1] == len(matrix):
            break
        matrix = kept.T @ matrix @ kept
        basis = basis @ kept

    values, combinations = np.linalg.eig(matrix)
    order = np.argsort(-np.abs(values), kind="stable")
    values = values[order].astype(complex)
    vectors = (basis @ combinations).T[order].astype(complex)
    # Ranks must agree to the last digit, which their own LAPACKs need not.
    values, vectors = comm.bcast((values, vectors))
    return values, vectors[:, mine]
