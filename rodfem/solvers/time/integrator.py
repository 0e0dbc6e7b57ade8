"""Steps whose length follows the accuracy that is asked for."""

from contextlib import suppress

import numpy as np

from rodfem.algebra import Array
from rodfem.core.component import Switch
from rodfem.core.task import Task
from rodfem.core.unknowns import KINEMATIC, Role
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.polynomials import lagrange
from rodfem.solvers.time.error_norm import Sizes
from rodfem.solvers.time.initial_values import make_consistent
from rodfem.solvers.time.radau import Radau
from rodfem.solvers.time.step import NODES, STAGES, START_RATE, Interpolation, Step, node_times
from rodfem.solvers.time.timeline import Timeline

ALLOWED = 2.5  # the estimate of a step, over the tolerance
KEPT = 1.5  # a step that could grow by less keeps its length, and so its factors
# After so many failures in a row, the iteration founders on what the last step left of its constraints. Shorter steps
# would only make the forces larger that remove it.
STUCK = 4
OVERSHOOT_POWER = 3  # which makes what grows as the square of a step grow as its error does
COMFORTABLE = 12  # iterations of a step with kinks, where they limit it more than its error does
_EXTRAPOLATION = lagrange(NODES[1:], np.zeros(1))[0]


class Integrator:
    """Takes a system from a time to `until`, step by step. All methods are collective.

    Attributes:
        time, x, w, transported: Where it has got to.
    """

    fixed_step: float | None = None

    def __init__(self, task: Task, x: Array, w: Array, until: float, tolerance: float) -> None:
        system, scales = task.system, task.scales
        self._system, self._log, self._tolerance, self.until = system, task.log, tolerance, until
        self._transport, self._chart = system.structure.transport, task.chart
        self.time, self.x, self.w = system.context.time, x, w
        self.transported, self._span = np.array(system.context.transported), until - self.time
        system.switch(x, w)
        signals = system.signals(x)
        with on_every_rank(system.comm):
            self._timeline = Timeline(signals, self.time, until, int(np.clip(20 / tolerance**0.5, 2000, 20000)))
        found = system.comm.allgather((self._timeline.jumps, self._timeline.extremes, self._timeline.duty))
        self.jumps = sorted({jump for jumps, _, _ in found for jump in jumps})
        extremes, duty = sorted({time for _, times, _ in found for time in times}), min(part[2] for part in found)

        self._typical = min(self._span, (system.mass * scales.length / scales.force) ** 0.5 or self._span)
        self.sizes, self._rejected, self.longest = Sizes(system, scales, x, tolerance), 0, np.inf
        # Where the steps are long or the motion has kinks, a cubic extrapolates more safely than all nodes do.
        self._guess_from = [0, 2, 3, 5] if tolerance > 3e-4 or not system.smooth else list(range(STAGES + 1))
        self._extrapolation = Interpolation(NODES[self._guess_from])
        self.radau = Radau(task, x)
        try:
            self.restart()
            self._expect_motion(extremes, duty)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.radau.close()

    def _expect_motion(self, times: list[float], duty: float) -> None:
        """A motion that starts from nothing is measured against a modest part of what its loads will drive."""
        radau, system, still = self.radau, self._system, np.zeros_like(self.x)
        present = system.residual(self.x, still, still)
        solve = radau.real_inverse(4 / self._span, 16 / self._span**2)
        imbalances = [system.residual(self.x, self.w, still)]
        for time in times:
            with suppress(InputError):  # the run reports that, if it gets so far
                radau.set_time(time, self.transported)
                imbalances.append(duty * (system.residual(self.x, still, still) - present))
        responses = np.nan_to_num([solve(imbalance) for imbalance in imbalances])
        self.sizes.motion = 0.1 * np.minimum(self.sizes.of(responses), 1)
        radau.set_time(self.time, self.transported)

    def restart(self, speeds_before: Array | None = None) -> None:
        smooth_for = self.jumps[0][0] - self.time if self.jumps else np.inf
        self.x, self.w = make_consistent(
            self.radau, self.time, self.x, self.w, self.transported, speeds_before, self._typical, smooth_for
        )
        self._last: Step | None = None
        self._length = 0.02 * self._typical

    def advance(self) -> Step:
        self._log.begin("time stepping")
        self._pass_jumps()
        self._switch()
        goal = min(self.jumps[0][0], self.until) if self.jumps else self.until
        goal = self.until if self.until - goal <= 1e-11 * self._span else goal
        if self.fixed_step:
            step = self.attempt(goal if goal - self.time < 1.001 * self.fixed_step else self.time + self.fixed_step)[0]
            if step is None:
                raise SolveError(f"the iteration does not converge with the fixed step {self.fixed_step:g}")
            self.accept(step)
            return step
        failures = 0
        while True:
            if self._length < 1e-12 * self._span:
                raise SolveError(
                    "the time step has shrunk to nothing: the motion is singular here, or the mesh too coarse"
                )
            left, self._length = goal - self.time, min(self._length, self.longest)
            end = goal if left < 1.1 * self._length else self.time + min(self._length, left / 2)
            length = end - self.time
            times = node_times(self.time, end)
            misfit = self._system.distribution.max(self._timeline.misfit(times)) / (10 * self._tolerance)
            if misfit > 1 or length > self._transport.longest_step(self.transported):
                self._length = length * (0.5 if misfit <= 1 else max(0.3, 0.8 * misfit ** (-1 / (STAGES + 1))))
                continue
            step, error = self.attempt(end)
            factor = 0.5 if step is None else min(max(0.85 * (error + 1e-9) ** (-1 / (STAGES + 1)), 0.2), 4)
            if step and error <= 1:
                break
            self._length, self._rejected = length * factor, 2
            failures += step is None
            if step is None and failures == STUCK:
                self.restart()
        if not self._system.smooth:
            factor = min(factor, (COMFORTABLE / self.radau.effort) ** 0.7, 1 if self._rejected > 1 else 4)
        elif self._rejected or self.radau.contraction > 0.25:
            factor = min(factor, 1.0)
        factor = min(factor, 0.9 * (misfit + 1e-9) ** (-1 / (STAGES + 1)))
        self._length, self._rejected = length * (1 if 1 <= factor < KEPT else factor), max(0, self._rejected - 1)
        self.accept(step)
        return step

    def attempt(self, end: float) -> tuple[Step | None, float]:
        """The step to a time, and its estimated error over the allowed one."""
        guess, sizes = self._guess(end), self.sizes
        error_of = sizes.for_iteration(guess[-1], end - self.time)
        step = self.radau.step(self.time, end, guess, self.w, self.transported, error_of)
        if step is None or not self._transport.admits(step.transported):
            return None, np.inf
        # The polynomial of a step need not start at the velocity that the system has. The mismatch is about ten
        # times the error between the stages, which is larger than that at the end.
        mismatch = START_RATE @ (step.x[1:] - step.x[0]) - (end - self.time) * self.w
        self._motion = sizes.including(step.x[1:])
        allowed = sizes.allowed(self._motion)
        overshoot = self._system.overshoot(step.x, step.w, end - self.time)
        return step, float(
            max((overshoot / allowed[0]) ** OVERSHOOT_POWER, *(sizes.of(mismatch) / (ALLOWED * allowed)))
        )

    def accept(self, step: Step) -> None:
        if self._last is None:
            # Forces take part in no derivative, so their first values come from the stages.
            forces = ~self._system.unknowns.of(*KINEMATIC, Role.SPEED)
            step.x[0, forces] = _EXTRAPOLATION @ step.x[1:, forces]
        self.time, self.x, self.w, self.transported, self._last = (
            step.end,
            step.x[-1],
            step.w[-1],
            step.transported[-1],
            step,
        )
        self.sizes.motion = self._motion
        self._log.steps += 1

    def _guess(self, end: float) -> Array:
        last, chart, ahead = self._last, self._chart, (end - self.time) * NODES
        if last:
            known, weights = (
                chart.to_local(last.x[self._guess_from]),
                self._extrapolation(1 + ahead / (last.end - last.start)),
            )
            guess = chart.to_global(known[-1] + weights @ (known - known[-1]))
        else:
            guess = chart.to_global(chart.to_local(self.x) + ahead[:, None] * self.w)
        guess[0] = self.x
        return guess

    def check_period(self, period: float) -> None:
        with on_every_rank(self._system.comm):
            if not self._timeline.repeats_after(period):
                raise InputError(f"the functions of time in this problem do not have the period {period:g}")

    def _switch(self) -> None:
        switch = self._system.switch(self.x, self.w)
        if switch is Switch.CONSTRAINED:
            self.restart()
        if switch is not Switch.NONE:
            self.radau.forget_factors()

    def _pass_jumps(self) -> None:
        while self.jumps and self.jumps[0][0] - self.time <= 1e-11 * self._span:
            self._jump(self.jumps.pop(0)[1])

    def _jump(self, after: float) -> None:
        self.radau.set_time(self.time, self.transported)
        before, self.time = self._transport.speeds_at(np.array([self.time]))[0], after
        self._system.jump_to(self.radau.context_at(after, self.transported))
        self.restart(before)
