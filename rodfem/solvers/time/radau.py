"""One implicit time step, by simplified Newton iteration on the chain solver."""

import math
from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.stages import Stages
from rodfem.linalg.chain import BlockMatrix, ChainSolver
from rodfem.linalg.solver import Operator
from rodfem.model.loads import Load
from rodfem.parts.rod.rotations import FollowingForces
from rodfem.parts.symmetries import SPIN, Symmetries
from rodfem.solvers.time.anderson import Mixing
from rodfem.solvers.time.loops import combine, couple, decouple, fill_states, turn, turns_since
from rodfem.solvers.time.step import INTEGRALS, RATES, STAGES, Step, node_times
from rodfem.values.readings import Readings

# The stages decouple into one real system and two complex ones.
_ROOTS, _VECTORS = np.linalg.eig(RATES)
_KEPT = np.argsort(_ROOTS.imag)[STAGES // 2 :]
SHIFTS, _INTO = _ROOTS[_KEPT], np.linalg.inv(_VECTORS)[_KEPT]
_BACK = _VECTORS[:, _KEPT] * np.where(SHIFTS.imag > 0, 2, 1)
MOST_ITERATIONS = 12
SLOW = 0.1  # a rate of convergence at which new factors, worth about ten iterations, pay
_MIDDLE_LAST = sorted(range(STAGES), key=lambda stage: stage == STAGES // 2)


class Shifted:
    """Solves with a sum of `K`, `C` and `M`, the spin of massless sections held. All methods are collective.

    Attributes:
        bordered: The solver whose right side goes on with the spin that is to be taken away.
    """

    def __init__(self, system: System, scales: Scales, gauges: int, kind: type) -> None:
        self._padding = np.zeros(gauges)
        self._work = scales.force * scales.length
        self._operator = Operator(
            BlockMatrix(system.space.groups, kind), system.distribution, gauges, scales.units, scales.weights
        )
        self.bordered = ChainSolver(self._operator.matrix, self._operator.distribution, self._operator.weights)

    def factorise(self, matrices: Array, factors: Array, gauge: Array) -> None:
        values = self._operator.matrix.values
        combine(matrices, factors if np.iscomplexobj(values) else factors.real.astype(float), values)
        if len(gauge):
            self._operator.set_border(slice(None), gauge, self._work * gauge)
        self.bordered.factorise()

    def solve(self, rhs: Array) -> Array:
        """Refined, since in a very short step the mass swamps the digits of all else."""
        operator, whole = self._operator, np.append(rhs, self._padding)
        x = self.bordered.solve(whole)
        for _ in range(2):
            x += self.bordered.solve(whole - operator.distribution.add_shares(operator.matrix.multiply(x)))
        return x[: len(rhs)]


class Radau:
    """All methods are collective."""

    def __init__(self, system: System, readings: Readings, scales: Scales, x: Array) -> None:
        self.system, self.readings, self.scales = system, readings, scales
        problem, self._symmetries = system.problem, Symmetries(system, scales)
        with on_every_rank(problem.comm):
            self._timed = system.timed()
        if system.distribution.max(float(self._timed is None)):
            self._timed = None
        # A bent viscous rod resists the spin of its sections, though it has no inertia.
        curvature = np.abs(system.data["C_M"] * system.space.get(x, "M"))[:2].max(initial=0)
        resists = system.space.viscous and system.distribution.max(curvature) * scales.length > 0.1
        self._gauges = int(not problem.rotary and not resists and self._symmetries.allow_spin(x))
        quaternions = system.space.index["P"].reshape(len(system.space.index["P"]), -1).T
        self._nodes = quaternions[np.unique(quaternions[:, 0], return_index=True)[1]].astype(np.uint32)
        self.following = FollowingForces(system.space, scales.string)
        self._torques = any(isinstance(load, Load) and load.may_twist for load in problem.loads)
        self.real = Shifted(system, scales, self._gauges, float)
        self._solvers = [self.real, *(Shifted(system, scales, self._gauges, complex) for _ in SHIFTS[1:])]
        self._stages, self._matrices = Stages(system, STAGES, readings), np.empty((3, len(system.matrix.values)))
        self._factorised, self.contraction = 0.0, 1.0
        self.iterations = self.effort = 0  # in all, and in the last step

    def set_time(self, time: float, material: Array, accelerations: Array | float = 0.0) -> Flow:
        self.readings.time = time
        with on_every_rank(self.system.problem.comm):
            flow = Flow.steady(self.system.problem)
            self.system.reread(flow.moved(accelerations + 0 * flow.all_speeds, *material))
        return self.system.flow

    def linearise(self, *states: Array, extra_mass: float = 0.0) -> None:
        for values, factors in zip(self._matrices, np.eye(3), strict=True):
            values[:] = self.system.jacobian(*states, a=factors).values
        self._linearised_at = states[0].copy()
        if extra_mass:
            self.system.add_relaxation(states[0], extra_mass)
            self._matrices[2] = self.system.matrix.values
        self._gauge = np.zeros((0, len(states[0])))
        if self._gauges:
            self._gauge = (self._symmetries.motion(np.eye(7)[SPIN], states[0]) * self._symmetries.metric)[None]
        self._factorised = 0.0

    def factorise_real(self, damping: float, mass: float) -> None:
        self.real.factorise(self._matrices, np.array([1, damping, mass]), self._gauge)
        self._factorised = 0.0

    def step(
        self, start: float, end: float, guess: Array, w: Array, material: Array, error_of: Callable[[Array], float]
    ) -> Step | None:
        """The step, or None if its iteration does not converge.

        Args:
            guess: The unknowns at the start and, roughly, at the stages.
            error_of: The size of a change of the stages, against what may be left of their error.
        """
        length, x = end - start, guess[0]
        step = Step(start, end, guess, w[None].repeat(STAGES + 1, axis=0), *self._flows(start, end, material))
        changes, states = guess[1:] - x, np.empty((3, STAGES, len(x)))
        rates = RATES / length
        errors: list[float] = []
        mixing = Mixing(self.system.distribution, self.scales.measures) if self.system.problem.machine else None
        for iteration in range(MOST_ITERATIONS * (2 if mixing else 1)):
            fill_states(x, w, changes, rates, states)
            if not iteration:
                self._prepare(step, states)
            elif mixing and iteration % 8 == 7:
                self._factorise(length, states)
                mixing.forget()
            residuals = self._stages.residuals(states)
            correction = self._correction(residuals, changes, states[0])
            changes = mixing.next(changes, correction) if mixing else changes - correction
            self.iterations += 1
            error = error_of(correction)
            errors.append(error)
            stuck = iteration > 7 and error > errors[0] / 10 if mixing else iteration > 2 and error > max(1, errors[-2])
            if stuck or not math.isfinite(error):
                break
            # The forces lag behind the shape, so the first two corrections tell nothing of the rate.
            self.contraction = min(error / errors[-2], 0.9) if iteration > 1 and errors[-2] else 0.0
            left = error * (self.contraction / (1 - self.contraction) if iteration > 1 and not mixing else 1)
            if left <= 1 and (iteration or not error):
                fill_states(x, w, changes, rates, states)
                step.x[1:], step.w[1:] = states[0], states[1]
                self._check_spin(residuals[-1])
                self.effort = iteration + 1
                return step
        self.contraction = 1.0
        return None

    def _correction(self, residuals: Array, changes: Array, stages: Array) -> Array:
        """The Jacobian is taken to turn with each section. A taut rod is far stiffer against tilting one than
        against spinning it, and the slightest mixture of the two would keep the iteration from converging."""
        turns, residuals = turns_since(self._linearised_at, stages, self._nodes), residuals.copy()
        turn(residuals, turns, self._nodes, -1.0)
        if self._gauges:
            residuals = np.hstack([residuals, self.system.distribution.dot(changes, self._gauge)])
        parts = decouple(residuals, _INTO)
        for solver, part in zip(self._solvers, (parts[0].real, *parts[1:]), strict=True):
            part[:] = solver.bordered.solve(part)
        correction = self.following.changes_in_sections(couple(parts, _BACK, changes.shape[1]), self._linearised_at)
        turn(correction, turns, self._nodes, 1.0)
        self.following.correct(correction, stages)
        return correction

    def _flows(self, start: float, end: float, material: Array) -> tuple[Array, Array]:
        """The speeds at the nodes of a step, and the growth and travel that follow from them."""
        problem, speeds = self.system.problem, self.system.flow.all_speeds[None].repeat(STAGES + 1, axis=0)
        self._present = [self.system.flow] * (STAGES + 1)
        if self._timed is None and (problem.speed is not None or problem.fluids):
            with on_every_rank(problem.comm):
                for i, time in enumerate(node_times(start, end).tolist()):
                    self.readings.time = time
                    self._present[i] = Flow.steady(problem)
            speeds = np.array([flow.all_speeds for flow in self._present])
        rates = speeds[1:, :2] @ [[1, 1], [-1, 0]] / (problem.rod.length, 1)
        return speeds, np.concatenate([material[None], material + (end - start) * INTEGRALS @ rates])

    def _prepare(self, step: Step, states: Array) -> None:
        """Read the model at each stage, and factorise at the middle one unless the old factors still serve."""
        system, length, times = self.system, step.end - step.start, step.times.tolist()
        # The rate of a speed is that of its polynomial, so the two cannot disagree.
        accelerations = RATES @ (step.speeds[1:] - step.speeds[0]) / length
        terms = system.terms if self._timed is None else [term for term, _ in self._timed]
        with on_every_rank(system.problem.comm):
            for stage in _MIDDLE_LAST:
                self.readings.time = times[stage + 1]
                if self._timed is None:
                    system.reread(self._present[stage + 1].moved(accelerations[stage], *step.material[stage + 1]))
                elif terms:
                    system.stations = system.stations.reread(system.problem)
                    for term, read in self._timed:
                        term.update(read())
                self._stages.take(stage, self.readings, terms)
        if abs(length - self._factorised) > 1e-3 * length or self.contraction > SLOW:
            self._factorise(length, states)

    def _factorise(self, length: float, states: Array) -> None:
        self.linearise(*states[:, STAGES // 2])
        for solver, shift in zip(self._solvers, SHIFTS, strict=True):
            solver.factorise(self._matrices, (shift / length) ** np.arange(3), self._gauge)
        self._factorised = length

    def _check_spin(self, residual: Array) -> None:
        if self._gauges and self._torques:
            spin = self._gauge[0] / np.where(self._symmetries.metric > 0, self._symmetries.metric, np.inf)
            if abs(self.system.distribution.dot(spin, residual)) > 1e-3 * self.scales.force * self.scales.length:
                raise InputError(
                    "a torque spins the rod about its centreline, where it has no inertia: "
                    "give the section rhoI, or hold the spin with a support"
                )
