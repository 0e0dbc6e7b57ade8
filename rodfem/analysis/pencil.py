"""The eigenproblem `(K + λ C + λ² M) x = 0` of small motions about a steady state."""

from dataclasses import dataclass

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.analysis.neutral import NeutralMotions, principal
from rodfem.analysis.scales import Scales
from rodfem.discrete.chain import BlockMatrix
from rodfem.discrete.compact import CompactMatrix
from rodfem.discrete.effects import CELLS
from rodfem.discrete.eigen import Krylov, Pairs, all_pairs
from rodfem.discrete.linear import Operator
from rodfem.discrete.loops import contract, expand
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError
from rodfem.forms.fields import lobatto_rule

LARGEST_DENSE = 3000  # unknowns of the first-order problem
GROWTH = 1e-6  # a real part below this share of its root is rounding


@dataclass
class Roots:
    """Eigenvalues by rising size, one of each conjugate pair.

    Attributes:
        vectors: As rows, of unit size in the pencil's metric; zero for unknowns that have no inertia.
        complete: Whether there are no others.
    """

    values: Array
    vectors: Array
    complete: bool

    @property
    def growing(self) -> Array:
        return self.values.real > GROWTH * (np.abs(self.values) + 1e-3 * np.abs(self.values[:8]).max(initial=0))

    def select(self, chosen: Array | slice) -> "Roots":
        return Roots(self.values[chosen], self.vectors[chosen], False)


class Pencil:
    """Shift and invert, on the unknowns that have inertia or damping. All methods are collective.

    The others, and the constraints, only give infinite roots, which the inversion sends to zero.

    Args:
        static: Take no inertia, and a plain damping of the nodes in place of `C`. The roots are then those
            of the stiffness, with the opposite sign, and pass through zero smoothly where it is singular.
    """

    def __init__(self, system: System, scales: Scales, prefix: str, static: bool = False) -> None:
        self._system, self._scales, self._prefix, self._static = system, scales, prefix, static
        space = system.space
        # Twisting must neither vanish from the metric nor, in a string, swamp it.
        sizes = {"r": scales.length**-2, "P": 0.04 * min(1, scales.twisting / scales.force)}
        self.metric = space.node_shares * space.filled(sizes)
        if space.viscous and not static:  # then the stresses have rates too
            share = 1e-4 / (space.mesh.cells * space.degree * scales.force**2)
            self.metric += space.filled({"n": share, "M": share / scales.length**2})
        self.metric += space.filled({"shifts": scales.length**-2, "speeds": (30 * scales.speed) ** -2})
        self.C, self.M = CompactMatrix(system.matrix), None if static else CompactMatrix(system.matrix)
        if static:
            shares = np.outer(np.diff(space.mesh.local) / scales.length, lobatto_rule(space.degree)[1])
            by_entry = np.repeat(shares, space.nodal_entries // shares.shape[1], axis=1)
            self._damping = by_entry * space.filled(sizes)[space.groups[CELLS][0][:, : space.nodal_entries]]
            system.matrix.values.fill(0)
            self.C.take(self._damped(system.matrix, 1.0))
        self._shift, self._least_shift, self.tolerance = 0.0, 0.0, 1e-10
        self._operator: Operator | None = None
        self._krylov: Krylov | None = None

    def linearise(self, x: Array, neutral: NeutralMotions) -> None:
        system, self._x = self._system, x
        # The overdamped roots of all short waves gather at −1/damping, and hide whatever is larger.
        damping = (
            system.distribution.max(system.data["damping"].max(initial=0)) if system.space.viscous and self.M else 0
        )
        self._horizon = 0.95 / damping if damping else np.inf
        grown = self.M and self.C.take(system.linearised(x, a=(0, 1, 0))) | self.M.take(
            system.linearised(x, a=(0, 0, 1))
        )
        if system.distribution.max(float(grown or not self._shift)):
            self._find_active()
        self._sort_neutral(neutral)

    def roots(self, count: int | None, near: Roots | None = None, repeated: bool = True) -> Roots:
        """At least `count` of the smallest roots, or all that there are, without those of neutral motions.

        Args:
            near: Roots of a state nearby, to start from.
            repeated: False if no root can be repeated.
        """
        if not self._dimension:
            return Roots(np.zeros(0, complex), np.zeros((0, self._system.space.size), complex), True)
        for _ in range(4):
            self._factorise(self._shift)
            roots = self._solve(count, near, repeated)
            if count and self._horizon < np.inf:
                roots = roots.select((np.abs(roots.values) < self._horizon) | roots.growing)
            radius = np.abs(roots.values[: min(count or 8, 20)]).max(initial=0) or self._shift
            # A real shift keeps clear of the roots of a stable rod, and of the zeros of neutral motions.
            shift = max(0.137 * radius, self._least_shift)
            suited, self._shift = shift / 41 < self._shift < 14.6 * shift, shift
            if suited:
                break
        return roots

    def with_divergent(self, roots: Roots) -> Roots:
        """Add growing roots near the real axis that are up to some thousand times larger than these."""
        shift = 3 * np.abs(roots.values).max(initial=self._shift)
        for _ in range(0 if roots.complete else 4):
            self._factorise(shift)
            if pairs := self._solver().outside_circle(0.5 / shift, self.tolerance):
                found = self._convert(pairs)
                new = [np.abs(roots.values - value).min(initial=np.inf) > 1e-6 * abs(value) for value in found.values]
                found = found.select(found.growing & np.array(new, dtype=bool))
                roots = Roots(np.append(roots.values, found.values), np.vstack([roots.vectors, found.vectors]), False)
            shift *= 9
        order = np.argsort(np.abs(roots.values), kind="stable")
        return Roots(roots.values[order], roots.vectors[order], roots.complete)

    def completed(self, roots: Roots) -> Array:
        """The eigenvectors with all their unknowns."""
        shift, vectors = self._factorised, np.zeros_like(roots.vectors)
        for i, (value, vector) in enumerate(zip(roots.values, roots.vectors, strict=True)):
            force = self._times(self.C, vector) + ((value + shift) * self._times(self.M, vector) if self.M else 0)
            vectors[i] = (shift - value) * (self._inverse(force.real) + 1j * self._inverse(force.imag))
        return vectors

    def close(self) -> None:
        self._drop_operator()
        if self._krylov:
            self._krylov.destroy()

    def _damped(self, matrix: BlockMatrix, factor: float) -> BlockMatrix:
        nodal = np.arange(self._damping.shape[1])
        matrix.blocks[CELLS][:, nodal, nodal] += factor * self._damping
        return matrix

    def _times(self, matrix: CompactMatrix, vector: Array) -> Array:
        return self._system.distribution.add_shares(matrix.multiply(vector))

    def _find_active(self) -> None:
        distribution, scales = self._system.distribution, self._scales
        matrices = [matrix for matrix in (self.C, self.M) if matrix]
        totals = distribution.sum(np.array([matrix.size_in(scales.units) for matrix in matrices]))
        self._order = 2 if self.M and totals[1] else 1
        touched = np.zeros(distribution.size)
        touched[np.concatenate([matrix.ids for matrix in matrices])] = 1
        distribution.add_shares(touched)[distribution.ghosts] = 0
        self._active = np.flatnonzero(touched * self.metric)
        self._weights = np.sqrt(self.metric[self._active])
        self._dimension = self._order * distribution.sum(len(self._active))
        if not self._shift and self._dimension:
            work = scales.force * scales.length * max(1, scales.sizes(self._x)[1])
            self._shift = 0.7 * (work / totals[self._order - 1]) ** (1 / self._order)
            # Where all roots vanish at once, a shift that followed them would be lost in the rounding of `K`.
            self._least_shift = self._shift * 1e-10 ** (1 / self._order)

    def _sort_neutral(self, neutral: NeutralMotions) -> None:
        """Motions that meet neither inertia nor damping would make every λ a root, so they are held."""
        self.neutral, self.held, self._free = neutral, neutral.vectors, neutral.vectors[:0]
        if len(neutral) and self.M and self._dimension:
            shift, weights = self._shift, self._scales.weights
            forces = [
                (self._times(self.C, v) + shift * self._times(self.M, v)) * shift * weights for v in neutral.vectors
            ]
            strengths, combinations = principal(np.array(forces), self._system.distribution)
            moving = strengths > 1e-9 * max(1e-2, strengths[0])
            self.held, self._free = combinations[~moving] @ neutral.vectors, combinations[moving] @ neutral.vectors

    def _factorise(self, shift: float) -> None:
        system, scales = self._system, self._scales
        if self._operator is None or len(self._operator.rows) != len(self.held):
            self._drop_operator()
            self._operator = Operator(system.matrix, system.distribution, len(self.held), scales.units, scales.weights)
            self._ksp = PETSc.KSP().create(system.problem.comm)
            self._ksp.setOptionsPrefix(self._prefix)
            self._operator.prepare(self._ksp)
            self._ksp.setFromOptions()
            self._operator.create_matrix()
        if len(self.held):
            self._operator.set_border(slice(None), *self.gauges())
        if self._static:
            self._damped(system.linearised(self._x), shift)
        else:
            system.linearised(self._x, a=(1, shift, shift**2))
        self._operator.refresh()
        self._factorised = shift

    def gauges(self) -> tuple[Array, Array]:
        """The rows and the columns that hold neutral motions."""
        rows = self.held * self.neutral.metric
        return rows, rows * self._scales.force * self._scales.length

    def _drop_operator(self) -> None:
        if self._operator:
            self._operator.destroy()
            self._ksp.destroy()

    def _inverse(self, force: Array) -> Array:
        assert self._operator is not None
        if not len(self.held):
            return self._operator.solve(force)
        return self._operator.solve(np.append(force, np.zeros(len(self.held))))[: len(force)]

    def _expanded(self, packed: Array) -> Array:
        vector = np.zeros(self._system.space.size, packed.dtype)
        vector[self._active] = packed / self._weights
        return self._system.distribution.add_shares(vector)

    def _apply(self, packed: Array) -> Array:
        """The operator whose eigenvalues are `1 / (λ − shift)`, on `x` and, at second order, `λ x / shift`."""
        shift = self._factorised
        distribution, (x, y, force) = self._system.distribution, np.zeros((3, self._system.space.size))
        expand(packed, self._active, self._weights, shift, x, y)
        self.C.add_product(distribution.add_shares(x), force)
        if self._order == 2 and self.M:
            self.M.add_product(distribution.add_shares(y), force)
        return contract(self._inverse(distribution.add_shares(force)), self._active, self._weights, shift, packed)

    def _solver(self) -> Krylov:
        size, comm = self._order * len(self._active), self._system.problem.comm
        if self._system.distribution.max(float(self._krylov is None or self._krylov.size != size)):
            if self._krylov:
                self._krylov.destroy()
            self._krylov = Krylov(comm, size, self._apply, self._prefix)
        assert self._krylov is not None
        return self._krylov

    def _solve(self, count: int | None, near: Roots | None, repeated: bool) -> Roots:
        wanted = self._order * (count + len(self._free)) if count else self._dimension
        # Constraints take up to two thirds of the dimension, and a Krylov space must not exhaust the rest.
        if 6 * wanted + 24 < self._dimension or (2 * wanted < self._dimension and self._dimension > LARGEST_DENSE):
            pairs = self._solver().largest(
                wanted,
                self.tolerance,
                self._start(near),
                repeated or len(self._free) > 0,
                1 / (self._horizon + self._factorised),
            )
            if pairs is not None:
                return self._convert(pairs)
            if self._dimension > LARGEST_DENSE:
                raise SolveError(f"the {count} smallest eigenvalues did not converge: they may lie in a dense cluster")
        elif self._dimension > LARGEST_DENSE:
            raise InputError(
                f"the whole spectrum is found by dense algebra, for up to {LARGEST_DENSE} unknowns, and this mesh has "
                f"{self._dimension}: ask for a count of at most {self._dimension // 5}, or use fewer cells"
            )
        values, vectors = all_pairs(self._system.problem.comm, self._order * len(self._active), self._apply)
        if not len(values):
            raise SolveError("the eigenproblem is singular: some motion meets neither stiffness nor inertia")
        finite = np.abs(values) * self._factorised > 1e-7
        roots = self._convert((values[finite], vectors[finite]))
        roots.complete = True
        return roots

    def _start(self, near: Roots | None) -> Array | None:
        if near is None or not len(near.values) or len(self._free):
            return None
        x = near.vectors[:, self._active] * self._weights
        return np.hstack([x, x * near.values[:, None] / self._factorised][: self._order]).sum(axis=0).real

    def _convert(self, pairs: Pairs) -> Roots:
        values = self._factorised + 1 / pairs[0]
        # A repeated real root may come out as a pair that is complex by rounding.
        real = np.abs(values.imag) <= 1e-8 * (np.abs(values) + self._factorised)
        packed = np.where((real & (values.imag < 0))[:, None], pairs[1].imag, pairs[1])[:, : len(self._active)]
        packed, values = np.where(real[:, None], packed.real, packed), np.where(real, values.real, values)
        order = [i for i in np.argsort(np.abs(values), kind="stable") if values[i].imag >= 0]
        packed = (
            packed[order] / np.sqrt(self._system.distribution.sum((np.abs(packed[order]) ** 2).sum(axis=1)))[:, None]
        )
        vectors = np.array([self._expanded(row) for row in packed]).reshape(len(order), self._system.space.size)
        roots = Roots(values[order], vectors, False)
        return roots.select(~self._are_neutral(roots)) if len(self._free) and order else roots

    def _are_neutral(self, roots: Roots) -> Array:
        """By their shapes, since the error of the mesh can move these roots well away from zero."""
        dot, free = self._system.distribution.dot, self._free
        inertia = self.M if self._order == 2 and self.M else self.C
        momenta = np.array([self._times(inertia, vector) for vector in (*free, *roots.vectors)])
        mass, overlaps = np.split(dot(momenta, free), [len(free)])
        inverse_mass = np.linalg.pinv(mass.real, rcond=1e-14)
        energies = np.array([dot(v.conj(), p) for v, p in zip(roots.vectors, momenta[len(free) :], strict=True)])
        neutral = np.einsum("ij,jk,ik->i", overlaps.conj(), inverse_mass, overlaps).real > 0.9 * energies.real
        if self._order == 2:
            # A neutral shape can still nutate, or be slowed by drag. Those roots are not zero, and are kept.
            damping = dot(free, np.array([self._times(self.C, vector) for vector in free]))
            for rate in np.linalg.eigvals(-inverse_mass @ damping):
                distances = np.where(neutral, np.abs(roots.values - rate), np.inf)
                if rate.imag >= 0 and abs(rate) > 1e-5 * self._factorised and distances.min() < 0.5 * abs(rate):
                    neutral[distances.argmin()] = False
        return neutral
