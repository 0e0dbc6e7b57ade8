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
SHORT_OF_THE_CLUSTER = 0.95  # the share of the way to the overdamped roots of a viscous material that is searched
EIGEN_TOLERANCE = 1e-10  # of the Krylov method, unless the caller sets another

# The shift follows the smallest roots.
SHIFT_SHARE = 0.137  # the shift over the size of those roots
SHIFT_TOO_SMALL = 41  # a search is repeated if its shift was this many times smaller than its roots ask for,
SHIFT_TOO_LARGE = 14.6  # or this many times larger
MOST_SHIFTS = 4  # that are tried in one search
USUAL_GUIDING_ROOTS = 8  # how many roots set the shift if all are wanted
MOST_GUIDING_ROOTS = 20  # the most that set it if a count is wanted
BELOW_THE_ROOT = 0.7  # a shift that aims at one root, over the size of that root
LEAST_SHIFTED_TERM = 1e-10  # of its first size: a smaller `shift² M`, or `shift C`, is lost in the rounding of `K`
REFOUND_SLACK = 1.01  # a root that is found again may be this many times larger than it was

# A real shift brings out the growing roots from a third of itself to three times itself.
HALF_BAND = 3
BAND = HALF_BAND**2
DEFAULT_BANDS = 3  # how many bands lie between the first shift and the default top of the search

# The columns that a Krylov space is taken to need: so many for each eigenvalue, and some more.
COLUMNS_PER_ROOT = 2.3
SPARE_COLUMNS = 16
SPARE_COLUMNS_FROM_ROOTS = 7  # a search that goes on from the roots of a state nearby takes fewer
LEAST_FINITE_DIVISOR = 3  # constraints take up to two thirds of the dimension, so a third of the roots are finite
ADVISED_DIVISOR = 5  # a refusal advises a count of at most the dimension over this

# Bounds below which a number is taken for zero.
INFINITE_ROOT = 1e-7  # of `shift / (λ − shift)`
COMPLEX_BY_ROUNDING = 1e-8  # of an imaginary part, over the sizes of the root and the shift
NO_INERTIA = 1e-9  # of the scaled force of inertia and damping in a neutral motion, over the largest such force
LEAST_REFERENCE_FORCE = 1e-2  # what stands in for that largest force if it is smaller
ZERO_RATE = 1e-5  # of the root of a neutral motion, over the shift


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
        system, scales = task.system, task.scales
        self.system = system
        self._task = task
        self._scales = scales
        self._static = static
        check_options(task.options.prefix)

        own = system.structure.mode_metric(scales, stresses=not static)
        speeds = system.unknowns.of(Role.SPEED, Role.TIED_SPEED) * (SPEED_SHARE / scales.speed) ** 2
        shifts = system.unknowns.of(Role.POSITION) * scales.length**-2
        self.metric = np.where(own > 0, own, speeds + shifts)

        self.C = CompactMatrix(system.matrix)
        self.M = None if static else CompactMatrix(system.matrix)
        if static:
            self._damping = system.unknowns.diagonals(own)
            system.matrix.values.fill(0)
            self.C.take(self._damped(system.matrix, 1.0))

        self._shift = 0.0
        self._least_shift = 0.0
        self.tolerance = EIGEN_TOLERANCE
        self._inverses: dict[type, LinearSolver] = {}
        self._krylovs: dict[type, Krylov] = {}

    def linearise(self, x: Array, neutral: NeutralMotions) -> None:
        system = self.system
        self._x = x
        self.limit = np.inf
        grown = False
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

        for _ in range(MOST_SHIFTS):
            self._factorise(self._shift)
            roots = self._solve(count, start, repeated)
            if count and self.limit < np.inf:
                roots = roots.select((np.abs(roots.values) < self.limit) | roots.growing)

            guiding = min(count or USUAL_GUIDING_ROOTS, MOST_GUIDING_ROOTS)
            radius = np.abs(roots.values[:guiding]).max(initial=0) or self._shift
            # A real shift keeps clear of the roots of a stable state, and of the zeros of neutral motions.
            shift = max(SHIFT_SHARE * radius, self._least_shift)
            suited = shift / SHIFT_TOO_SMALL < self._shift < SHIFT_TOO_LARGE * shift
            self._shift = shift
            if suited:
                break
        return roots

    def sharpened(self, roots: Roots) -> Roots:
        """With those found again that are far below the shift, as the roots of a heavy body on a light structure are.

        After the inversion the two of such a pair nearly coincide, and lose digits as `(shift / λ)²`.
        """
        shift = abs(self._factorised) if len(roots) else 0.0
        while low := int((np.abs(roots.values) < shift / FAR_BELOW).sum()):
            largest_low = abs(roots.values[low - 1])
            shift = BELOW_THE_ROOT * largest_low
            if shift < self._least_shift:
                break

            self._factorise(shift)
            again = self._solve(low, start=None, repeated=True)
            if (np.abs(again.values) < REFOUND_SLACK * largest_low).sum() < low:
                break
            roots.values[:low] = again.values[:low]
            roots.vectors[:low] = again.vectors[:low]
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
        shift = HALF_BAND * np.abs(roots.values).max(initial=self._shift)
        top = top or shift * BAND**DEFAULT_BANDS
        pairs = None
        previous = 0.0
        while not roots.complete and roots.growing.sum() < most:
            if previous and not pairs and not shift < HALF_BAND * top:
                break

            if self._static and previous:  # which spares an assembly
                self._invert(self._damped(self.system.matrix, shift - previous), shift)
            else:
                self._factorise(shift)

            # The inversion maps the roots that do not grow into the circle from `−1 / shift` to zero.
            pairs = self._solver().outside_circle(0.5 / shift, self.tolerance, most)
            if pairs:
                found = self._convert(pairs)
                roots = roots.joined(found.select(found.growing))
            previous = shift
            shift = BAND * shift
        return roots

    def completed(self, roots: Roots) -> Array:
        """The eigenvectors with all their unknowns."""
        vectors = np.zeros_like(roots.vectors)
        for i, (value, vector) in enumerate(zip(roots.values, roots.vectors, strict=True)):
            shift = self._factorised
            inertia = (value + shift) * self.times(self.M, vector) if self.M else 0
            force = self.times(self.C, vector) + inertia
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
        """Find the unknowns that have inertia or damping, and the order and the size of their eigenproblem."""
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
        sure_modes = self.system.structure.fewest_modes()
        self._finite = max(self._dimension / LEAST_FINITE_DIVISOR, self._order * sure_modes)
        if not self._shift and self._dimension:
            self._guess_shift(totals[self._order - 1])

    def _guess_shift(self, inertia: float) -> None:
        """From the root at which the forces would balance the `inertia`, which at first order is the damping."""
        scales = self._scales
        work = scales.work * max(1, scales.sizes(self._x)[1])
        self._shift = BELOW_THE_ROOT * (work / inertia) ** (1 / self._order)
        # Where all roots vanish at once, a shift that followed them would be lost in the rounding of `K`.
        self._least_shift = self._shift * LEAST_SHIFTED_TERM ** (1 / self._order)

    def _sort_neutral(self, neutral: NeutralMotions) -> None:
        """Motions that meet neither inertia nor damping would make every λ a root, so they are held."""
        self.neutral = neutral
        self.held = neutral.vectors
        self.free = neutral.vectors[:0]
        if len(neutral) and self.M and self._dimension:
            shift, weights = self._shift, self._scales.weights
            forces = [
                (self.times(self.C, v) + shift * self.times(self.M, v)) * shift * weights for v in neutral.vectors
            ]
            strengths, combinations = principal(np.array(forces), self.system.distribution)
            moving = strengths > NO_INERTIA * max(LEAST_REFERENCE_FORCE, strengths[0])
            self.held = combinations[~moving] @ neutral.vectors
            self.free = combinations[moving] @ neutral.vectors

    def _factorise(self, shift: complex) -> None:
        system, x = self.system, self._x
        if self._static:
            matrix = self._damped(system.linearised(x), shift.real)
        elif isinstance(shift, complex):
            known = self._inverses.get(complex)
            matrix = known.matrix if known else BlockMatrix(system.unknowns.groups, complex)
            factors = shift ** np.arange(3)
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

        self._inverse = self._inverses[kind]
        self._factorised = shift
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
        distribution = self.system.distribution
        x, y, force = np.zeros((3, self.system.unknowns.size), packed.dtype)
        expand(packed, self._active, self._weights, shift, x, y)
        self.C.add_product(distribution.add_shares(x), force)
        if self._order == 2 and self.M:
            self.M.add_product(distribution.add_shares(y), force)
        response = self.response(distribution.add_shares(force))
        return contract(response, self._active, self._weights, shift, packed)

    def _solver(self, kind: type = float) -> Krylov:
        size = self._order * len(self._active)
        known = self._krylovs.get(kind)
        if self.system.distribution.max(float(known is None or known.entries != size)):
            if known:
                known.close()
            method = ComplexKrylov if kind is complex else Krylov
            self._krylovs[kind] = method(self.system.comm, size, self._apply, self._task.options.prefix)
        return self._krylovs[kind]

    def _is_small(self, wanted: int, spare: int = SPARE_COLUMNS) -> bool:
        """Whether a Krylov space for so many eigenvalues would exhaust the finite ones, and LAPACK can have all."""
        return COLUMNS_PER_ROOT * wanted + spare > self._finite and self._dimension <= LARGEST_DENSE

    def _solve(self, count: int | None, start: Roots | None, repeated: bool) -> Roots:
        wanted = self._order * (count + len(self.free)) if count else self._dimension
        solver = self._solver()  # in any case, so that the same options are read on every mesh
        may_repeat = repeated or len(self.free) > 0
        spare = SPARE_COLUMNS_FROM_ROOTS if start and not may_repeat else SPARE_COLUMNS
        if not self._is_small(wanted, spare) and 2 * wanted < self._dimension:
            floor = 1 / (self.limit + abs(self._factorised))
            pairs = solver.largest(wanted, self.tolerance, self._start(start), may_repeat, floor)
            if pairs is not None:
                return self._convert(pairs)
            if self._dimension > LARGEST_DENSE:
                raise SolveError(f"the {count} smallest eigenvalues did not converge: they may lie in a dense cluster")
        elif self._dimension > LARGEST_DENSE:
            advised = self._dimension // ADVISED_DIVISOR
            raise InputError(
                f"the whole spectrum is found by dense algebra, for up to {LARGEST_DENSE} unknowns, and this mesh has "
                f"{self._dimension}: ask for a count of at most {advised}, or use fewer cells"
            )
        return self._solve_densely()

    def _solve_densely(self) -> Roots:
        values, vectors = all_pairs(self.system.comm, self._order * len(self._active), self._apply)
        if not len(values):
            raise SolveError("the eigenproblem is singular: some motion meets neither stiffness nor inertia")
        finite = np.abs(values * self._factorised) > INFINITE_ROOT
        roots = self._convert((values[finite], vectors[finite]))
        roots.complete = True
        return roots

    def _start(self, start: Roots | None) -> Array | None:
        if not start or len(self.free):
            return None
        x = start.vectors[:, self._active] * self._weights
        if self._order == 2:
            rates = x * start.values[:, None] / self._factorised
            x = np.hstack([x, rates])
        return x.sum(axis=0).real

    def _convert(self, pairs: Pairs) -> Roots:
        """From the eigenpairs of the inverted operator to roots, one of each conjugate pair."""
        inverted, packed = pairs
        values = self._factorised + 1 / inverted

        # A repeated real root may come out as a pair that is complex by rounding. The real part of one of its
        # vectors and the imaginary part of the other are then its two shapes.
        real = np.abs(values.imag) <= COMPLEX_BY_ROUNDING * (np.abs(values) + abs(self._factorised))
        second_of_pair = real & (values.imag < 0)
        packed = np.where(second_of_pair[:, None], packed.imag, packed)[:, : len(self._active)]
        packed = np.where(real[:, None], packed.real, packed)
        values = np.where(real, values.real, values)

        order = [i for i in np.argsort(np.abs(values), kind="stable") if values[i].imag >= 0]
        packed = packed[order]
        squared_sizes = self.system.distribution.sum((np.abs(packed) ** 2).sum(axis=1))
        packed = packed / np.sqrt(squared_sizes)[:, None]
        vectors = np.array([self._expanded(row) for row in packed]).reshape(len(order), self.system.unknowns.size)
        return self._without_neutral(Roots(values[order], vectors))

    def _without_neutral(self, roots: Roots) -> Roots:
        if not len(self.free) or not len(roots):
            return roots
        inertia = self.M if self._order == 2 and self.M else self.C
        damping = self.C if self._order == 2 else None
        rate = ZERO_RATE * min(abs(self._factorised), self._shift)
        return roots.select(~are_neutral(roots, self.free, inertia, damping, rate, self.system.distribution))
