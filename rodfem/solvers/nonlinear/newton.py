"""Newton's method by PETSc's SNES, on a system that is bordered by a few global scalars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.core.term import RUN
from rodfem.linalg.chain import BlockMatrix, Refill
from rodfem.linalg.petsc import calling_back
from rodfem.solvers.nonlinear.controls import Ahead

NEAR = 0.05  # the size of a step after which the Jacobian hardly changes
CONTRACTION = 20  # old factors are kept while each step is so many times shorter than the last
WORTH_REUSING = 100  # nodes, from which a factorisation costs more than a further iteration
MOST_LOADED = 1e5  # forces over the stiffness; beyond, the Jacobian changes too fast to be kept
MOST_ITERATIONS = 1000  # of the SNES; each control stops sooner


class Control(Protocol):
    """Decides how much of each step is taken, and when to stop."""

    viscosity: float
    turns_far: bool  # whether a step may hold large rotations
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

    def __init__(self, task: Task, gauges: int, free: FreeParameter | None) -> None:
        system, scales = task.system, task.scales
        self._system = system
        self._scales = scales
        self._chart = task.chart
        self._log = task.log
        self._free = free

        slowly_changing = system.smooth and not free and scales.force < MOST_LOADED * scales.stiffness
        self._reuses = slowly_changing and system.structure.nodes > WORTH_REUSING
        self._size = system.unknowns.size
        self.gauges = gauges
        self.multipliers = np.zeros(gauges)
        self.linearised = False
        self._gauges = slice(self._size, self._size + gauges)
        self._springs: Array | None = None
        # A matrix that is only factorised need never be there as a whole, which saves a third of the memory.
        self._by_runs = task.options.direct
        self._matrix = BlockMatrix(system.unknowns.groups, held=RUN) if self._by_runs else system.matrix

        self._snes = snes = PETSc.SNES().create(system.comm)
        snes.setTolerances(max_it=MOST_ITERATIONS)
        borders = gauges + 1 if free else gauges
        self._solver = task.linear_solver(self._matrix, borders, snes)
        assert self._solver.petsc is not None
        self._petsc = self._solver.petsc
        self._references = np.zeros_like(self._solver.rows)
        self._x = self._petsc.create_vector()
        snes.setFunction(self._evaluate, self._petsc.create_vector())
        snes.setJacobian(self._linearise, self._petsc.matrix)
        snes.setConvergenceTest(self._test)
        snes.setLineSearchPreCheck(self._limit)

    def hold(self, rows: Array, reference: Array) -> None:
        """Keep `rows · (x − reference)` at zero, by forces along the rows."""
        self._forces = self._scales.work * rows
        self._references[: self.gauges, : self._size] = reference
        self._solver.set_border(slice(self.gauges), rows, self._forces)

    def confine(self, normal: Array, point: Array) -> None:
        """Keep the unknowns and the free parameter on the hyperplane through a point."""
        self._references[-1] = self._widened(point)
        self._solver.set_border(-1, rows=self._widened(normal))

    @contextmanager
    def on_springs(self, stiffnesses: Array) -> Iterator[None]:
        """Add these to the diagonal of the Jacobian, for unknowns of the structure."""
        self._springs = self._system.unknowns.diagonals(stiffnesses)
        try:
            yield
        finally:
            self._springs = None

    def solve(self, residual: Callable[[Array], Array], factor: float, start: Array, control: Control) -> Array | None:
        """The root of `residual`, whose Jacobian is the system's at a load `factor`, or None."""
        self._residual = residual
        self._factor = factor
        self._control = control
        self._last_change = np.inf
        self._reusing = False

        self._petsc.write(self._x, self._widened(start))
        with calling_back():
            self._snes.solve(None, self._x)
        reason = self._snes.getConvergedReason()
        if reason == PETSc.SNES.ConvergedReason.DIVERGED_LINEAR_SOLVE:
            self._petsc.check_convergence()

        whole = self._petsc.read(self._x)
        self.multipliers = whole[self._gauges]
        return self._narrowed(whole) if control.converged and reason > 0 else None

    def linearise(self, x: Array, factor: float, viscosity: float = 0.0) -> None:
        if self._free:
            self._solver.set_border(-1, columns=self._free.derivative(x))
        refill = None
        if self._by_runs:
            refill = self._with_springs(self._system.jacobian_by_runs(self._matrix, x, factor, viscosity))
        else:
            self._system.jacobian(x, factor=factor)
            if viscosity:
                self._system.add_relaxation(x, viscosity)
            if self._springs is not None:
                self._matrix.add_diagonals(self._springs)
        self._solver.factorise(refill, checked=False)
        self.linearised = True

    def _with_springs(self, refill: Refill) -> Refill:
        if (springs := self._springs) is None:
            return refill

        def fill() -> Iterator[int]:
            first = 0
            for done in refill():
                self._matrix.add_diagonals(springs[first:done])
                first = done
                yield done

        return fill

    def solve_linear(self, rhs: Array) -> Array:
        """Solve with the latest Jacobian, the gauges held."""
        return self._narrowed(self._solver.solve(self._widened(rhs)))

    def close(self) -> None:
        self._solver.close()

    def _widened(self, vector: Array) -> Array:
        return np.insert(vector, self._size, np.zeros(self.gauges)) if self.gauges else vector

    def _narrowed(self, whole: Array) -> Array:
        return np.delete(whole, self._gauges) if self.gauges else whole

    def _evaluate(self, _: PETSc.SNES, x: PETSc.Vec, f: PETSc.Vec) -> None:
        self._last_residual = self._bordered_residual(self._petsc.read(x))
        self._petsc.write_residual(f, self._last_residual)

    def _bordered_residual(self, whole: Array) -> Array:
        if self._free:
            self._free.set(whole[-1])
        residual = self._residual(whole[: self._size])
        rows = self._solver.rows
        if not len(rows):
            return residual
        held = self._system.distribution.sum((rows * (whole - self._references)).sum(axis=1))
        return np.append(residual + whole[self._gauges] @ self._forces, held)

    def _linearise(self, _: PETSc.SNES, x: PETSc.Vec, *matrices: PETSc.Mat) -> None:
        # Near the root the last factors serve, and on a fine mesh they are nine tenths of an iteration's cost.
        self._reusing = self._reuses and self._last_change < NEAR and not self._control.viscosity
        if not self._reusing:
            self.linearise(self._petsc.read(x)[: self._size], self._factor, self._control.viscosity)

    def _limit(self, present: PETSc.Vec, proposed: PETSc.Vec) -> bool:
        """Replace the proposed step by the part of it that the control allows. True tells PETSc that it has changed."""
        x = self._petsc.read(present)
        step = self._solver.verified(self._last_residual, self._petsc.read(proposed))
        if self._reuses:
            before = self._last_change
            self._last_change = self._scales.sizes(step[: self._size]).max()
            if self._reusing and not self._last_change < before / CONTRACTION:
                # The old factors no longer serve: stay here, and make new ones in the next iteration.
                self._last_change = np.inf
                proposed.zeroEntries()
                return True

        if not self._reusing:
            self._log.iterations += 1
        if self._control.viscosity:
            self._log.relaxation_iterations += 1

        def ahead(part: float) -> Array:
            return self._solver.solve(self._bordered_residual(self._chart.moved(x, -part * step)))[: self._size]

        fraction = self._control.fraction(step[: self._size], self._last_residual[: self._size], ahead)
        if fraction:
            fraction *= self._system.safe_fraction(x[: self._size], fraction * step[: self._size])
        if fraction:
            move = self._chart.moved_far if self._control.turns_far else self._chart.moved
            self._petsc.write(proposed, x - move(x, -fraction * step))
        else:
            proposed.zeroEntries()
        return True

    def _test(self, snes: PETSc.SNES, iteration: int, norms: tuple[float, float, float]) -> int:
        reasons = PETSc.SNES.ConvergedReason
        if self._control.converged:
            return reasons.CONVERGED_SNORM_RELATIVE
        if self._control.converged is not None:
            return reasons.DIVERGED_LINE_SEARCH
        *_, most_iterations = snes.getTolerances()
        return reasons.ITERATING if iteration < most_iterations else reasons.DIVERGED_MAX_IT
