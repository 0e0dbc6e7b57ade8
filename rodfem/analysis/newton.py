"""Newton's method by PETSc's SNES, on a system that is bordered by the gauges of its neutral motions."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.analysis.scales import Scales
from rodfem.discrete.linear import Operator
from rodfem.discrete.system import System
from rodfem.results.statistics import Statistics


class Control(Protocol):
    """Decides how much of each step is taken, and when to stop."""

    viscosity: float
    converged: bool | None  # None while the iteration goes on

    def fraction(self, step: Array, residual: Array) -> float:
        """The part of `x -= step` to take."""


class Newton:
    """A SNES for a number of gauges. Vectors that go in and out are the system's. All is collective.

    Attributes:
        multipliers: After a solve, the forces that the gauges exert, over the scale of forces.
    """

    def __init__(self, system: System, scales: Scales, gauges: int, prefix: str, statistics: Statistics) -> None:
        self._system, self._scales, self._statistics, self.gauges = system, scales, statistics, gauges
        self._size, self.multipliers = system.space.size, np.zeros(gauges)
        distribution = system.distribution.bordered(gauges)
        self._border = system.matrix.border_rows = system.matrix.border_columns = np.zeros((gauges, distribution.size))
        units, weights = (np.append(a, np.ones(gauges)) for a in (scales.units, scales.weights))
        self._operator = Operator(system.matrix, distribution, units, weights)
        self._snes = snes = PETSc.SNES().create(system.problem.comm)
        snes.setOptionsPrefix(prefix)
        snes.setTolerances(max_it=1000)
        self._operator.prepare(snes.getKSP())
        self._x, self._f = self._operator.create_vector(), self._operator.create_vector()
        snes.setFunction(self._evaluate, self._f)
        snes.setConvergenceTest(self._test)
        snes.setLineSearchPreCheck(self._limit)
        snes.setFromOptions()
        snes.setJacobian(self._linearise, self._operator.create_matrix())

    def hold(self, rows: Array, reference: Array) -> None:
        """Keep `rows · (x − reference)` at zero, by forces along the rows."""
        self._rows, self._reference, self._work = rows, reference, self._scales.force * self._scales.length
        self._border[:, : self._size] = rows
        self._border[:, self._system.distribution.ghosts] = 0
        self._system.matrix.border_columns = self._work * self._border

    def solve(self, residual: Callable[[Array], Array], factor: float, x: Array, control: Control) -> Array | None:
        """The root of `residual`, whose Jacobian is the system's at a load `factor`, or None."""
        self._residual, self._factor, self._control = residual, factor, control
        self._operator.write(self._x, np.append(x, np.zeros(self.gauges)) / self._operator.units)
        self._snes.solve(None, self._x)
        x, self.multipliers = self._split(self._x)
        return x if control.converged else None

    def linearise(self, x: Array, factor: float, viscosity: float = 0.0) -> None:
        self._system.jacobian(x, factor=factor)
        if viscosity:
            self._system.add_relaxation(x, viscosity)
        self._operator.refresh()

    def solve_linear(self, rhs: Array) -> Array:
        """Solve with the latest Jacobian, the gauges held."""
        return self._operator.solve(np.append(rhs, np.zeros(self.gauges)))[: self._size]

    def destroy(self) -> None:
        for handle in (self._snes, self._x, self._f, self._operator):
            handle.destroy()

    def _split(self, vector: Any) -> tuple[Array, Array]:
        whole = self._operator.read(vector) * self._operator.units
        return whole[: self._size], whole[self._size :]

    def _evaluate(self, _: Any, scaled: Any, f: Any) -> None:
        x, multipliers = self._split(scaled)
        self._last_residual = residual = self._residual(x)
        if self.gauges:
            residual += self._work * multipliers @ self._rows
            residual = np.append(residual, self._system.distribution.dot(self._rows, x - self._reference))
        self._operator.write(f, residual * self._operator.weights)

    def _linearise(self, _: Any, scaled: Any, *matrices: Any) -> None:
        self.linearise(self._split(scaled)[0], self._factor, self._control.viscosity)

    def _limit(self, scaled: Any, scaled_step: Any) -> bool:
        self._statistics.iterations += 1
        self._statistics.relaxation_iterations += bool(self._control.viscosity)
        x, step = (self._operator.read(vector) * self._operator.units for vector in (scaled, scaled_step))
        fraction = self._control.fraction(step[: self._size], self._last_residual)
        step = x - self._system.space.normalise(x - fraction * step) if fraction else np.zeros_like(x)
        self._operator.write(scaled_step, step / self._operator.units)
        return True

    def _test(self, snes: Any, iteration: int, norms: tuple[float, float, float]) -> int:
        reasons = PETSc.SNES.ConvergedReason
        if self._control.converged:
            return reasons.CONVERGED_SNORM_RELATIVE
        if self._control.converged is not None:
            return reasons.DIVERGED_LINE_SEARCH
        return reasons.ITERATING if iteration < snes.getTolerances()[3] else reasons.DIVERGED_MAX_IT
