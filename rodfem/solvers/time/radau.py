"""One implicit time step, by simplified Newton iteration."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

import numpy as np

from rodfem.algebra import Array
from rodfem.core.context import Context
from rodfem.core.task import Task
from rodfem.linalg.chain import BlockMatrix
from rodfem.linalg.loops import combine
from rodfem.linalg.solver import LinearSolver
from rodfem.solvers.time.anderson import Mixing
from rodfem.solvers.time.loops import couple, decouple, fill_states
from rodfem.solvers.time.stages import Stages
from rodfem.solvers.time.step import INTEGRALS, RATES, STAGES, Step, node_times

# The stages decouple into one real system and two complex ones.
_ROOTS, _VECTORS = np.linalg.eig(RATES)
_KEPT = np.argsort(_ROOTS.imag)[STAGES // 2 :]
SHIFTS = _ROOTS[_KEPT]
_INTO = np.linalg.inv(_VECTORS)[_KEPT]
_BACK = _VECTORS[:, _KEPT] * np.where(SHIFTS.imag > 0, 2, 1)
_MIDDLE = STAGES // 2
_MIDDLE_LAST = sorted(range(STAGES), key=lambda stage: stage == _MIDDLE)

MOST_ITERATIONS = 12
MOST_WITH_KINKS = 24
FRESH_FACTORS = 8  # with kinks, the iterations after which the factors are made anew
LEAST_GAIN = 10  # with kinks, the factor by which the error must have fallen after those iterations
FREE_ITERATIONS = 3  # without kinks, so many may let the error grow
SLOW = 0.1  # a rate of convergence at which new factors, worth about ten iterations, pay
SLOWEST = 0.9  # the rate that is assumed for an iteration which does not contract
SAME_LENGTH = 1e-3  # steps that differ by less share their factors
REFINEMENTS = 2  # of a solve for a very short step, in which the mass swamps the digits of all else


class Radau:
    """All methods are collective.

    Attributes:
        contraction, effort: The rate of convergence in the last step, and its iterations.
    """

    def __init__(self, task: Task, x: Array) -> None:
        system = task.system
        self.task = task
        self.system = system
        self.scales = task.scales
        self._transport = system.structure.transport
        self._gauges = task.symmetries.count_massless(x)
        self._stages = Stages(system, STAGES)
        self._matrices = np.empty((3, len(system.matrix.values)))  # the values of K, C and M
        self._factorised = 0.0  # the length of step that the factors are for, or zero
        self.contraction = 1.0
        self.effort = 0

        self._solvers: list[LinearSolver] = []
        with ExitStack() as made:
            for shift in SHIFTS:
                matrix = BlockMatrix(system.unknowns.groups, complex if shift.imag else float)
                self._solvers.append(made.enter_context(closing(task.linear_solver(matrix, self._gauges))))
            self.close = made.pop_all().close

    def set_time(self, time: float, transported: Array, accelerations: Array | None = None) -> None:
        self.system.set(self.context_at(time, transported, accelerations))

    def context_at(self, time: float, transported: Array, accelerations: Array | None = None) -> Context:
        present = self.system.context
        rates = (0.0,) * len(present.accelerations) if accelerations is None else tuple(accelerations.tolist())
        return present._replace(time=time, transported=tuple(transported.tolist()), accelerations=rates, step=0.0)

    def linearise(self, *states: Array, extra_mass: float = 0.0) -> None:
        for values, factors in zip(self._matrices, np.eye(3), strict=True):
            values[:] = self.system.jacobian(*states, a=factors).values
        self._linearised_at = states[0].copy()
        if extra_mass:
            self.system.add_relaxation(states[0], extra_mass)
            self._matrices[2] = self.system.matrix.values
        if self._gauges:
            self._massless = self.task.symmetries.massless(states[0])
            self._gauge = self._massless * self.task.symmetries.metric
        self._factorised = 0.0

    def forget_factors(self) -> None:
        self._factorised = 0.0

    def real_inverse(self, damping: float, mass: float) -> Callable[[Array], Array]:
        """That of `K + damping C + mass M`, until the next step."""
        self._factorise_one(self._solvers[0], np.array([1.0, damping, mass]))
        self._factorised = 0.0
        return partial(self._solvers[0].solve, refinements=REFINEMENTS)

    def step(
        self, start: float, end: float, guess: Array, w: Array, transported: Array, error_of: Callable[[Array], float]
    ) -> Step | None:
        """The step, or None if its iteration does not converge.

        Args:
            guess: The unknowns at the start and, roughly, at the stages.
            error_of: The size of a change of the stages, against what may be left of their error.
        """
        length = end - start
        x = guess[0]
        speeds = self._transport.speeds_at(node_times(start, end))
        amounts = np.vstack([transported, transported + length * INTEGRALS @ self._transport.rates(speeds[1:])])
        step = Step(start, end, guess, w[None].repeat(STAGES + 1, axis=0), speeds, amounts)

        changes = guess[1:] - x
        states = np.empty((3, STAGES, len(x)))
        rates = RATES / length
        fill_states(x, w, changes, rates, states)
        self._prepare(step, states)

        errors: list[float] = []
        mixing = None if self.system.smooth else Mixing(self.system.distribution, self.scales.measures)
        for iteration in range(MOST_WITH_KINKS if mixing else MOST_ITERATIONS):
            if mixing and (iteration + 1) % FRESH_FACTORS == 0:
                self._factorise(length, states)
                mixing.forget()

            residuals = self._stages.residuals(states)
            solve = partial(self._solve_stages, changes)
            correction = self.task.chart.corrections(solve, residuals, self._linearised_at, states[0])
            changes = mixing.next(changes, correction) if mixing else changes - correction
            fill_states(x, w, changes, rates, states)

            self.task.log.iterations += 1
            errors.append(error_of(correction))
            if self._diverges(errors):
                break
            if self._has_converged(errors):
                step.x[1:], step.w[1:] = states[0], states[1]
                if self._gauges:
                    self.task.symmetries.check_massless(self._massless, residuals[-1])
                self.effort = len(errors)
                return step
        self.contraction = 1.0
        return None

    def _diverges(self, errors: list[float]) -> bool:
        if not math.isfinite(errors[-1]):
            return True
        if self.system.smooth:
            return len(errors) > FREE_ITERATIONS and errors[-1] > max(1, errors[-2])
        return len(errors) > FRESH_FACTORS and errors[-1] > errors[0] / LEAST_GAIN

    def _has_converged(self, errors: list[float]) -> bool:
        # The forces lag behind the shape, so the first two corrections tell nothing of the rate.
        has_rate = len(errors) > 2
        left = errors[-1]
        self.contraction = min(errors[-1] / errors[-2], SLOWEST) if has_rate and errors[-2] else 0.0
        if has_rate and self.system.smooth:
            left *= self.contraction / (1 - self.contraction)
        return left <= 1 and (len(errors) > 1 or not errors[-1])

    def _solve_stages(self, changes: Array, residuals: Array) -> Array:
        if self._gauges:
            residuals = np.hstack([residuals, self.system.distribution.dot(changes, self._gauge)])
        parts = decouple(residuals, _INTO)
        for solver, part in zip(self._solvers, (parts[0].real, *parts[1:]), strict=True):
            part[:] = solver.solve(part)
        return couple(parts, _BACK, changes.shape[1])

    def _prepare(self, step: Step, states: Array) -> None:
        """Read the model at each stage, and factorise at the middle one unless the old factors still serve."""
        length = step.end - step.start
        times = step.times[1:].tolist()
        # The rate of a speed is that of its polynomial, so the two cannot disagree.
        accelerations = RATES @ (step.speeds[1:] - step.speeds[0]) / length
        contexts = {i: self.context_at(times[i], step.transported[i + 1], accelerations[i]) for i in _MIDDLE_LAST}
        self._stages.set({i: context._replace(step=length) for i, context in contexts.items()})
        if abs(length - self._factorised) > SAME_LENGTH * length or self.contraction > SLOW:
            self._factorise(length, states)

    def _factorise(self, length: float, states: Array) -> None:
        self.linearise(*states[:, _MIDDLE])
        for solver, shift in zip(self._solvers, SHIFTS, strict=True):
            factors = (shift / length) ** np.arange(3)
            self._factorise_one(solver, factors if shift.imag else factors.real.copy())
        self._factorised = length

    def _factorise_one(self, solver: LinearSolver, factors: Array) -> None:
        combine(self._matrices, factors, solver.matrix.values)
        if self._gauges:
            solver.set_border(slice(None), self._gauge, self.scales.work * self._gauge)
        solver.factorise(checked=False)
