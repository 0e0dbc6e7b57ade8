"""Equilibria at given values of a parameter."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.errors import SolveError
from rodfem.solvers.homotopy import Homotopy, Outcome, drive
from rodfem.solvers.nonlinear.buckling import Buckling
from rodfem.solvers.nonlinear.controls import corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.paths.arclength import TOLERANCE
from rodfem.solvers.paths.varied import Varied

REACH = 0.05  # the largest correction of a step; a larger one may be to another branch
SHORTEST = 1e-6  # of the way from one value to the next
GROWTH = 1.5  # of the step, after a success
LAST_STRETCH = 1.01  # a step may grow by this factor to reach the end, so that no sliver is left
RESTART_STEP = 10 * SHORTEST  # the first one after the branch is allowed to become unstable
FORCE_TOLERANCE = 100 * TOLERANCE  # of the change of force in a step that is taken with the last factors alone


class Stepper(Homotopy):
    """Moves a state along its branch, in as many steps as that takes. All methods are collective."""

    name = "stepping the parameter"

    def __init__(self, task: Task, varied: Varied, x: Array) -> None:
        self._task = task
        self._varied = varied
        self.gauged = Gauged(task, x)
        self._buckling = Buckling(task, self.gauged)
        self._x = x
        self._amount = 0.0
        self._slope = np.zeros_like(x)

    def close(self) -> None:
        self.gauged.close()

    def move_to(self, amount: float) -> Array:
        self._ends = self._amount, amount
        self._keeps_stable = self._task.system.smooth
        if amount != self._amount:
            drive(self, self._task.log)
        self._varied.set(amount)
        return self._x

    def shortest(self, at: float) -> float:
        return SHORTEST

    def aim(self, at: float, step: float) -> float:
        return 1.0 if at + LAST_STRETCH * step >= 1 else at + step

    def attempt(self, at: float, goal: float) -> Outcome:
        chart = self._task.chart
        first, last = self._ends
        amount = last if goal == 1 else first + goal * (last - first)
        self._varied.set(amount)
        start = chart.to_local(self._x)
        predicted = chart.to_global(start + (amount - self._amount) * self._slope)
        x = self._correct(chart.normalise(predicted))
        if x is None:
            return Outcome(at, (goal - at) / 2)

        self._slope = (chart.to_local(x) - start) / (amount - self._amount)
        self._x = x
        self._amount = amount
        self.gauged.regauge(x)
        return Outcome(goal, GROWTH * (goal - at))

    def escape(self, at: float) -> Outcome:
        if not self._keeps_stable:
            value = self._varied.value(self._amount)
            raise SolveError(f"the branch ends near {value:.8g}; rf.follow goes through folds")
        self._keeps_stable = False  # no step is too short to pass the buckling load, so the branch does pass it
        return Outcome(at, RESTART_STEP)

    def _correct(self, guess: Array) -> Array | None:
        system, scales, newton = self._task.system, self._task.scales, self.gauged.newton
        # A straight span keeps its shape, and the last factorisation is enough to see that.
        if newton.linearised:
            step = newton.solve_linear(system.residual(guess))
            if (scales.sizes(step) < (TOLERANCE, FORCE_TOLERANCE)).all():
                return guess - step

        x = newton.solve(system.residual, 1.0, guess, corrector(system, scales, REACH, TOLERANCE))
        if x is not None and self._keeps_stable and self._has_left_its_branch(x):
            return None
        return x

    def _has_left_its_branch(self, x: Array) -> bool:
        """Past the buckling load of an imperfect structure lies an unstable branch that it never reaches."""
        buckling = self._buckling
        change = x - self._x
        if buckling.driven(x, change) is None or not buckling.was_singular(x, 1.0):
            return False
        self._varied.set(self._amount)
        self.gauged.newton.linearise(self._x, 1.0)
        self._keeps_stable = buckling.driven(self._x, change) is None
        return self._keeps_stable
