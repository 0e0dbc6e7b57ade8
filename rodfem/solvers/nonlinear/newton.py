"""Newton's method by PETSc's SNES, on a system that is bordered by a few global scalars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.analysis.spin import spun
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.fem.assembly import RUN
from rodfem.linalg.chain import BlockMatrix, Refill
from rodfem.linalg.solver import Operator, calling_back, is_direct
from rodfem.parts.line import CELLS
from rodfem.parts.rod.rotations import FollowingForces
from rodfem.solvers.nonlinear.controls import Ahead

NEAR = 0.05  # the size of a step after which the Jacobian hardly changes


class Control(Protocol):
    """Decides how much of each step is taken, and when to stop."""

    viscosity: float
    spins_far: bool  # whether the sections may be far from their twist
    converged: bool | None  # None while the iteration goes on

    def fraction(self, step: Array, residual: Array, ahead: Ahead) -> float:
        """The part of `x -= step` to take."""


class FreeParameter(Protocol):
    """A number of the model that is an unknown too, of a size near 1."""

    def set(self, value: float) -> None:
        """Let the system take this value."""

    def derivative(self, x: Array) -> Array:
        """That of the residual."""


class Newton:
    """The scalars are the forces of the gauges of neutral motions, and then a free parameter if there is one.

    Vectors that go in and out are the system's, with the free parameter after them. All is collective.

    Attributes:
        multipliers: After a solve, the forces that the gauges exert, over the scale of forces.
    """

    def __init__(
        self,
        system: System,
        scales: Scales,
        gauges: int,
        prefix: str,
        statistics: Statistics,
        free: FreeParameter | None,
    ) -> None:
        self._system, self._statistics, self._free = system, statistics, free
        self._scales = scales
        # The Jacobian of a string, or of contact, changes too fast to be kept.
        smooth = scales.force < 1e5 * scales.bending and not (free or system.problem.machine)
        self._long = smooth and system.space.mesh.cells * system.space.degree > 100
        self.following = FollowingForces(system.space, scales.string)
        self._size, self._work = system.space.size, scales.force * scales.length
        self.gauges, self.multipliers, self.linearised = gauges, np.zeros(gauges), False
        self._gauges = slice(self._size, self._size + gauges)
        # A matrix that is only factorised need never be there as a whole, which saves a third of the memory.
        self._by_runs = is_direct(prefix)
        self._matrix = BlockMatrix(system.space.groups, held=RUN) if self._by_runs else system.matrix
        self._operator = Operator(self._matrix, system.distribution, gauges + bool(free), scales.units, scales.weights)
        self._references = np.zeros_like(self._operator.rows)
        self._springs: Array | None = None
        try:
            self._create_snes(prefix)
        except BaseException:
            self.destroy()
            raise

    def _create_snes(self, prefix: str) -> None:
        operator = self._operator
        self._snes = snes = operator.own(PETSc.SNES().create(self._system.problem.comm))
        snes.setOptionsPrefix(prefix)
        snes.setTolerances(max_it=1000)
        operator.prepare(snes.getKSP())
        self._x, self._f = operator.create_vector(), operator.create_vector()
        snes.setFunction(self._evaluate, self._f)
        snes.setConvergenceTest(self._test)
        snes.setLineSearchPreCheck(self._limit)
        snes.setFromOptions()
        snes.setJacobian(self._linearise, operator.create_matrix())

    def hold(self, rows: Array, reference: Array) -> None:
        """Keep `rows · (x − reference)` at zero, by forces along the rows."""
        self._forces = self._work * rows
        self._references[: self.gauges, : self._size] = reference
        self._operator.set_border(slice(self.gauges), rows, self._forces)

    def confine(self, normal: Array, point: Array) -> None:
        """Keep the unknowns and the free parameter on the hyperplane through a point."""
        self._references[-1] = self._widened(point)
        self._operator.set_border(-1, rows=self._widened(normal))

    @contextmanager
    def on_springs(self, stiffnesses: Array) -> Iterator[None]:
        """Add these to the diagonal of the Jacobian, for unknowns of the cells."""
        ids = self._system.space.groups[CELLS][0]
        sharing = self._system.distribution.add_shares(np.bincount(ids.ravel(), minlength=self._size))
        self._springs = stiffnesses[ids] / sharing[ids]
        try:
            yield
        finally:
            self._springs = None

    def solve(self, residual: Callable[[Array], Array], factor: float, start: Array, control: Control) -> Array | None:
        """The root of `residual`, whose Jacobian is the system's at a load `factor`, or None."""
        self._residual, self._factor, self._control = residual, factor, control
        self._last_change, self._reusing = np.inf, False
        self._operator.write(self._x, self._widened(start) / self._operator.units)
        with calling_back():
            self._snes.solve(None, self._x)
        reason = self._snes.getConvergedReason()
        if reason == PETSc.SNES.ConvergedReason.DIVERGED_LINEAR_SOLVE:
            self._operator.check_convergence()
        whole = self._read(self._x)
        self.multipliers = whole[self._gauges]
        return self._narrowed(whole) if control.converged and reason > 0 else None

    def linearise(self, x: Array, factor: float, viscosity: float = 0.0) -> None:
        if self._free:
            self._operator.set_border(-1, columns=self._free.derivative(x))
        if self._by_runs:
            refill = self._system.jacobian_by_runs(self._matrix, x, factor, viscosity)
            self._operator.refresh(refill if self._springs is None else self._with_springs(refill))
        else:
            self._system.jacobian(x, factor=factor)
            if viscosity:
                self._system.add_relaxation(x, viscosity)
            if self._springs is not None:
                _add_diagonals(self._matrix, self._springs)
            self._operator.refresh()
        self.linearised = True

    def _with_springs(self, refill: Refill) -> Refill:
        def fill() -> Iterator[int]:
            assert self._springs is not None
            first = 0
            for done in refill():
                _add_diagonals(self._matrix, self._springs[first:done])
                first = done
                yield done

        return fill

    def moved(self, x: Array, change: Array) -> Array:
        """`x + change` to first order, with unit quaternions."""
        return self._system.space.normalise(self.following.moved(x, change))

    def solve_linear(self, rhs: Array) -> Array:
        """Solve with the latest Jacobian, the gauges held."""
        return self._narrowed(self._operator.solve(self._widened(rhs)))

    def destroy(self) -> None:
        self._operator.destroy()

    def _widened(self, vector: Array) -> Array:
        return np.insert(vector, self._size, np.zeros(self.gauges)) if self.gauges else vector

    def _narrowed(self, whole: Array) -> Array:
        return np.delete(whole, self._gauges) if self.gauges else whole

    def _read(self, vector: Any) -> Array:
        return self._operator.read(vector) * self._operator.units

    def _evaluate(self, _: Any, scaled: Any, f: Any) -> None:
        residual = self._bordered_residual(self._read(scaled))
        self._last_residual = residual
        self._operator.write(f, residual * self._operator.weights)

    def _bordered_residual(self, whole: Array) -> Array:
        if self._free:
            self._free.set(whole[-1])
        residual, rows = self._residual(whole[: self._size]), self._operator.rows
        if not len(rows):
            return residual
        held = self._system.distribution.sum((rows * (whole - self._references)).sum(axis=1))
        return np.append(residual + whole[self._gauges] @ self._forces, held)

    def _linearise(self, _: Any, scaled: Any, *matrices: Any) -> None:
        # Near the root the last factors serve, and on a long rod they are nine tenths of an iteration's cost.
        self._reusing = self._long and self._last_change < NEAR and not self._control.viscosity
        if not self._reusing:
            self.linearise(self._read(scaled)[: self._size], self._factor, self._control.viscosity)

    def _limit(self, scaled: Any, scaled_step: Any) -> bool:
        x, step = self._read(scaled), self._operator.refined(self._last_residual, self._read(scaled_step))
        if self._long:
            before, self._last_change = self._last_change, self._scales.sizes(step[: self._size]).max()
            if self._reusing and not self._last_change < before / 20:
                self._last_change = np.inf
                scaled_step.zeroEntries()
                return True
        self._statistics.iterations += not self._reusing
        self._statistics.relaxation_iterations += bool(self._control.viscosity)

        def ahead(part: float) -> Array:
            return self._operator.solve(self._bordered_residual(self.moved(x, -part * step)))[: self._size]

        fraction = self._control.fraction(step[: self._size], self._last_residual[: self._size], ahead)
        if fraction and self._system.problem.machine.pulleys:
            fraction *= self._system.contacts.clear_part(x[: self._size], fraction * step[: self._size])
        if not fraction:
            step = np.zeros_like(x)
        elif self._control.spins_far and not self._system.space.planar:
            step = x - spun(self._system.space, self.moved, x, -fraction * step)
        else:
            step = x - self.moved(x, -fraction * step)
        self._operator.write(scaled_step, step / self._operator.units)
        return True

    def _test(self, snes: Any, iteration: int, norms: tuple[float, float, float]) -> int:
        reasons = PETSc.SNES.ConvergedReason
        if self._control.converged:
            return reasons.CONVERGED_SNORM_RELATIVE
        if self._control.converged is not None:
            return reasons.DIVERGED_LINE_SEARCH
        return reasons.ITERATING if iteration < snes.getTolerances()[3] else reasons.DIVERGED_MAX_IT


def _add_diagonals(matrix: BlockMatrix, diagonals: Array) -> None:
    """To the first blocks of the cells."""
    entries = np.arange(diagonals.shape[1])
    matrix.blocks[CELLS][: len(diagonals), entries, entries] += diagonals
