"""The eigenproblem `(K + λ C + λ² M) x = 0` of small motions about a steady state."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.structure import NeutralMotions
from rodfem.core.task import Task
from rodfem.core.unknowns import Role
from rodfem.errors import InputError, SolveError
from rodfem.linalg.chain import BlockMatrix
from rodfem.linalg.compact import CompactMatrix
from rodfem.linalg.distribution import principal
from rodfem.linalg.krylov import ComplexKrylov, Krylov, Pairs, all_pairs, check_options
from rodfem.linalg.loops import contract, expand
from rodfem.linalg.solver import LinearSolver
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.tracking import match
from rodfem.solvers.eigen.zero_roots import are_neutral

LARGEST_DENSE = 3000  # unknowns of the first-order problem
FAR_BELOW = 50  # roots this many times smaller than the shift lose too many digits
SPEED_SHARE = 1 / 30  # the weight of an unknown speed in a mode, against that of the shape
SHORT_OF_THE_CLUSTER = 0.95
BAND = 9  # a real shift brings out the growing roots from a third of itself to three times itself


class Pencil:
    """Shift and invert, on the unknowns that have inertia or damping. All methods are collective.

    The others, and the constraints, only give infinite roots, which the inversion sends to zero.

    Args:
        static: Take no inertia, and a plain damping of the nodes in place of `C`. The roots are then those
            of the stiffness, with the opposite sign, and pass through zero smoothly where it is singular.

    Attributes:
        held, free: The neutral motions that meet neither inertia nor damping, and the others.
        limit: In a viscous material the overdamped roots of all short waves gather at `−1/damping`. They hide
            whatever is larger from `roots`, which therefore ends at this size.
    """

    def __init__(self, task: Task, static: bool = False) -> None:
        self.system, self._task, self._scales, self._static = task.system, task, task.scales, static
        system, scales = task.system, task.scales
        check_options(task.options.prefix)
        own = system.structure.mode_metric(scales, stresses=not static)
        speeds = system.unknowns.of(Role.SPEED, Role.TIED_SPEED) * (SPEED_SHARE / scales.speed) ** 2
        shifts = system.unknowns.of(Role.POSITION) * scales.length**-2
        self.metric = np.where(own > 0, own, speeds + shifts)
        self.C, self.M = CompactMatrix(system.matrix), None if static else CompactMatrix(system.matrix)
        if static:
            self._damping = system.unknowns.diagonals(own)
            system.matrix.values.fill(0)
            self.C.take(self._damped(system.matrix, 1.0))
        self._shift, self._least_shift, self.tolerance = 0.0, 0.0, 1e-10
        self._inverses: dict[type, LinearSolver] = {}
        self._krylovs: dict[type, Krylov] = {}

    def linearise(self, x: Array, neutral: NeutralMotions) -> None:
        system, self._x = self.system, x
        self.limit, grown = np.inf, False
        if self.M:
            if relaxation_time := system.structure.relaxation_time():
                self.limit = SHORT_OF_THE_CLUSTER / relaxation_time
            grown |= self.C.take(system.linearised(x, a=(0, 1, 0)))
            grown |= self.M.take(system.linearised(x, a=(0, 0, 1)))
        if system.distribution.max(float(grown or not self._shift)):
            self._find_active()
        self._sort_neutral(neutral)

    def roots(self, count: int | None, start: Roots | None = None, repeated: bool = True) -> Roots:
        """At least `count` of the smallest roots, or all that there are, without those of neutral motions.

        Args:
            start: Roots of a state nearby, to start from.
            repeated: False if no root can be repeated.
        """
        if not self._dimension:
            return Roots.none(self.system.unknowns.size, complete=True)
        for _ in range(4):
            self._factorise(self._shift)
            roots = self._solve(count, start, repeated)
            if count and self.limit < np.inf:
                roots = roots.select((np.abs(roots.values) < self.limit) | roots.growing)
            radius = np.abs(roots.values[: min(count or 8, 20)]).max(initial=0) or self._shift
            # A real shift keeps clear of the roots of a stable state, and of the zeros of neutral motions.
            shift = max(0.137 * radius, self._least_shift)
            suited, self._shift = shift / 41 < self._shift < 14.6 * shift, shift
            if suited:
                break
        return roots

    def sharpened(self, roots: Roots) -> Roots:
        """With those found again that are far below the shift, as the roots of a heavy body on a light structure are.

        After the inversion the two of such a pair nearly coincide, and lose digits as `(shift / λ)²`.
        """
        shift = abs(self._factorised) if len(roots) else 0.0
        while low := int((np.abs(roots.values) < shift / FAR_BELOW).sum()):
            shift = 0.7 * abs(roots.values[low - 1])
            if shift < self._least_shift:
                break
            self._factorise(shift)
            again = self._solve(low, None, True)
            if (np.abs(again.values) < 1.01 * abs(roots.values[low - 1])).sum() < low:
                break
            roots.values[:low], roots.vectors[:low] = again.values[:low], again.vectors[:low]
        return roots

    def around(self, center: complex, count: int, radius: float = np.inf) -> tuple[Roots, float]:
        """About `count` roots next to a point that is none itself, and the distance within which no other is."""
        if not self._dimension or self._is_small(count + len(self.free)):
            return self.roots(None), np.inf
        self._factorise(complex(center))
        wanted = count + 2 * len(self.free)
        pairs = self._solver(complex).largest(2 * wanted, self.tolerance, floor=1 / radius)
        if pairs is None:
            raise SolveError(f"the eigenvalues near {center:.4g} did not converge: they may lie in a dense cluster")
        reach = 1 / abs(pairs[0][wanted - 1]) if len(pairs[0]) >= wanted else radius
        return self._convert(pairs), min(reach, radius)

    def with_divergent(self, roots: Roots, top: float | None = None, most: float = np.inf) -> Roots:
        """Add the growing roots near the real axis that are larger than these.

        Args:
            top: The size up to which to search, by default some thousand times theirs. The search goes on for
                as long as it finds any.
            most: The number of growing roots that is enough.
        """
        shift, pairs, previous = 3 * np.abs(roots.values).max(initial=self._shift), None, 0.0
        top = top or shift * BAND**3
        while not roots.complete and roots.growing.sum() < most and (pairs or shift < 3 * top or not previous):
            if self._static and previous:  # which spares an assembly
                self._invert(self._damped(self.system.matrix, shift - previous), shift)
            else:
                self._factorise(shift)
            pairs = self._solver().outside_circle(0.5 / shift, self.tolerance, most)
            if pairs:
                found = self._convert(pairs)
                roots = roots.joined(found.select(found.growing))
            previous, shift = shift, BAND * shift
        return roots

    def completed(self, roots: Roots) -> Array:
        """The eigenvectors with all their unknowns."""
        vectors = np.zeros_like(roots.vectors)
        for i, (value, vector) in enumerate(zip(roots.values, roots.vectors, strict=True)):
            shift = self._factorised
            force = self.times(self.C, vector) + ((value + shift) * self.times(self.M, vector) if self.M else 0)
            vectors[i] = (shift - value) * self.response(force)
        return vectors

    def errors(self, roots: Roots) -> Array:
        """For each root and each of this rank's cells, the share of its relative error."""
        vectors = roots.vectors if self._static else self.completed(roots)
        return self.system.structure.mode_errors(vectors, self.metric)

    def successors(self, before: Roots, after: Roots) -> Array:
        """For each root of one state, the index of the one that it has become in the next, or -1."""
        return match(before, after, self.metric, self.system.distribution)[0]

    def response(self, force: Array) -> Array:
        """Through the matrix that was last factorised."""
        return self._inverse.solve(force)

    @property
    def shift(self) -> float:
        """One that suits the smallest roots."""
        return self._shift

    def close(self) -> None:
        for inverse in self._inverses.values():
            inverse.close()
        for krylov in self._krylovs.values():
            krylov.close()

    def _damped(self, matrix: BlockMatrix, factor: float) -> BlockMatrix:
        matrix.add_diagonals(factor * self._damping)
        return matrix

    def times(self, matrix: CompactMatrix, vector: Array) -> Array:
        return self.system.distribution.add_shares(matrix.multiply(vector))

    def _find_active(self) -> None:
        distribution, scales = self.system.distribution, self._scales
        matrices = [matrix for matrix in (self.C, self.M) if matrix]
        totals = distribution.sum(np.array([matrix.size_in(scales.units) for matrix in matrices]))
        self._order = 2 if self.M and totals[1] else 1
        touched = np.zeros(distribution.size)
        touched[np.concatenate([matrix.ids for matrix in matrices])] = 1
        distribution.add_shares(touched)[distribution.ghosts] = 0
        self._active = np.flatnonzero(touched * self.metric)
        self._weights = np.sqrt(self.metric[self._active])
        self._dimension = self._order * distribution.sum(len(self._active))
        # Constraints take up to two thirds of the dimension.
        self._finite = max(self._dimension / 3, self._order * self.system.structure.fewest_modes())
        if not self._shift and self._dimension:
            work = scales.work * max(1, scales.sizes(self._x)[1])
            self._shift = 0.7 * (work / totals[self._order - 1]) ** (1 / self._order)
            # Where all roots vanish at once, a shift that followed them would be lost in the rounding of `K`.
            self._least_shift = self._shift * 1e-10 ** (1 / self._order)

    def _sort_neutral(self, neutral: NeutralMotions) -> None:
        """Motions that meet neither inertia nor damping would make every λ a root, so they are held."""
        self.neutral, self.held, self.free = neutral, neutral.vectors, neutral.vectors[:0]
        if len(neutral) and self.M and self._dimension:
            shift, weights = self._shift, self._scales.weights
            forces = [
                (self.times(self.C, v) + shift * self.times(self.M, v)) * shift * weights for v in neutral.vectors
            ]
            strengths, combinations = principal(np.array(forces), self.system.distribution)
            moving = strengths > 1e-9 * max(1e-2, strengths[0])
            self.held, self.free = combinations[~moving] @ neutral.vectors, combinations[moving] @ neutral.vectors

    def _factorise(self, shift: complex) -> None:
        system, x = self.system, self._x
        if self._static:
            matrix = self._damped(system.linearised(x), shift.real)
        elif isinstance(shift, complex):
            known = self._inverses.get(complex)
            matrix, factors = (
                known.matrix if known else BlockMatrix(system.unknowns.groups, complex),
                shift ** np.arange(3),
            )
            matrix.values.real = system.linearised(x, a=factors.real).values
            matrix.values.imag = system.linearised(x, a=factors.imag).values
        else:
            matrix = system.linearised(x, a=(1, shift, shift**2))
        self._invert(matrix, shift)

    def _invert(self, matrix: BlockMatrix, shift: complex) -> None:
        kind = complex if isinstance(shift, complex) else float
        if kind in self._inverses and self._inverses[kind].borders != len(self.held):
            self._inverses.pop(kind).close()
        if kind not in self._inverses:
            self._inverses[kind] = self._task.linear_solver(matrix, len(self.held))
        self._inverse, self._factorised = self._inverses[kind], shift
        self._inverse.set_border(slice(None), *self.gauges())
        self._inverse.factorise()

    def gauges(self) -> tuple[Array, Array]:
        """The rows and the columns that hold neutral motions."""
        rows = self.held * self.neutral.metric
        return rows, rows * self._scales.work

    def _expanded(self, packed: Array) -> Array:
        vector = np.zeros(self.system.unknowns.size, packed.dtype)
        vector[self._active] = packed / self._weights
        return self.system.distribution.add_shares(vector)

    def _apply(self, packed: Array) -> Array:
        """The operator whose eigenvalues are `1 / (λ − shift)`, on `x` and, at second order, `λ x / shift`."""
        shift = self._factorised
        distribution, (x, y, force) = self.system.distribution, np.zeros((3, self.system.unknowns.size), packed.dtype)
        expand(packed, self._active, self._weights, shift, x, y)
        self.C.add_product(distribution.add_shares(x), force)
        if self._order == 2 and self.M:
            self.M.add_product(distribution.add_shares(y), force)
        return contract(self.response(distribution.add_shares(force)), self._active, self._weights, shift, packed)

    def _solver(self, kind: type = float) -> Krylov:
        size, comm = self._order * len(self._active), self.system.comm
        known = self._krylovs.get(kind)
        if self.system.distribution.max(float(known is None or known.entries != size)):
            if known:
                known.close()
            self._krylovs[kind] = (ComplexKrylov if kind is complex else Krylov)(
                comm, size, self._apply, self._task.options.prefix
            )
        return self._krylovs[kind]

    def _is_small(self, wanted: int) -> bool:
        """Whether a Krylov space for so many eigenvalues would exhaust the finite ones, and LAPACK can have all."""
        return 2.3 * wanted + 16 > self._finite and self._dimension <= LARGEST_DENSE

    def _solve(self, count: int | None, start: Roots | None, repeated: bool) -> Roots:
        wanted = self._order * (count + len(self.free)) if count else self._dimension
        solver = self._solver()  # in any case, so that the same options are read on every mesh
        if not self._is_small(wanted) and 2 * wanted < self._dimension:
            floor = 1 / (self.limit + abs(self._factorised))
            pairs = solver.largest(wanted, self.tolerance, self._start(start), repeated or len(self.free) > 0, floor)
            if pairs is not None:
                return self._convert(pairs)
            if self._dimension > LARGEST_DENSE:
                raise SolveError(f"the {count} smallest eigenvalues did not converge: they may lie in a dense cluster")
        elif self._dimension > LARGEST_DENSE:
            raise InputError(
                f"the whole spectrum is found by dense algebra, for up to {LARGEST_DENSE} unknowns, and this mesh has "
                f"{self._dimension}: ask for a count of at most {self._dimension // 5}, or use fewer cells"
            )
        values, vectors = all_pairs(self.system.comm, self._order * len(self._active), self._apply)
        if not len(values):
            raise SolveError("the eigenproblem is singular: some motion meets neither stiffness nor inertia")
        finite = np.abs(values * self._factorised) > 1e-7
        roots = self._convert((values[finite], vectors[finite]))
        roots.complete = True
        return roots

    def _start(self, start: Roots | None) -> Array | None:
        if not start or len(self.free):
            return None
        x = start.vectors[:, self._active] * self._weights
        return np.hstack([x, x * start.values[:, None] / self._factorised][: self._order]).sum(axis=0).real

    def _convert(self, pairs: Pairs) -> Roots:
        values = self._factorised + 1 / pairs[0]
        # A repeated real root may come out as a pair that is complex by rounding.
        real = np.abs(values.imag) <= 1e-8 * (np.abs(values) + abs(self._factorised))
        packed = np.where((real & (values.imag < 0))[:, None], pairs[1].imag, pairs[1])[:, : len(self._active)]
        packed, values = np.where(real[:, None], packed.real, packed), np.where(real, values.real, values)
        order = [i for i in np.argsort(np.abs(values), kind="stable") if values[i].imag >= 0]
        packed = (
            packed[order] / np.sqrt(self.system.distribution.sum((np.abs(packed[order]) ** 2).sum(axis=1)))[:, None]
        )
        vectors = np.array([self._expanded(row) for row in packed]).reshape(len(order), self.system.unknowns.size)
        roots = Roots(values[order], vectors)
        if not len(self.free) or not order:
            return roots
        inertia = self.M if self._order == 2 and self.M else self.C
        damping = self.C if self._order == 2 else None
        rate = 1e-5 * min(abs(self._factorised), self._shift)
        return roots.select(~are_neutral(roots, self.free, inertia, damping, rate, self.system.distribution))
