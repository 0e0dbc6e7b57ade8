"""Steps whose length follows the accuracy that is asked for."""

from contextlib import suppress

import numpy as np

from rodfem.algebra import Array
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
EFFORT_POWER = 0.7  # of the ratio of those to the iterations taken, in the factor of the next step
SLOW_CONTRACTION = 0.25  # a step whose iteration contracts by less does not grow

# The length of the next step.
LENGTH_POWER = -1 / (STAGES + 1)  # of an error, in the factor of the step that would bring it to 1
SAFETY = 0.85  # the share that is taken of the length that the error allows
LEAST_FACTOR = 0.2
MOST_FACTOR = 4
FAILURE_FACTOR = 0.5  # after a step that failed, and so has no error to go by
FIRST_LENGTH = 0.02  # of the typical time, at the start and after a restart
SHORTEST_LENGTH = 1e-12  # of the span
SAME_INSTANT = 1e-11  # of the span: a jump or a goal that is so near has been reached
LAST_STRETCH = 1.1  # a step may grow by this factor to reach its goal, so that no sliver is left
FIXED_STRETCH = 1.001  # the same for a fixed step
CAUTIOUS_STEPS = 2  # after a rejection, so many steps of a smooth system do not let the next one grow
TINY = 1e-9  # guards against division by zero

# The user's functions of time. They are scanned at `SAMPLE_DENSITY / √tolerance` times, within two bounds.
SAMPLE_DENSITY = 20
FEWEST_SAMPLES = 2000
MOST_SAMPLES = 20000
ALLOWED_MISFIT = 10  # of their polynomials in a step, over the tolerance
MISFIT_SAFETY = 0.9  # the share that is taken of the length that the misfit allows, after a success
MISFIT_RETRY_SAFETY = 0.8  # the same after a refusal
LEAST_MISFIT_FACTOR = 0.3

PROBE_RATE = 4  # times the inverse of the span: the rate of the motion by which the effect of the loads is estimated
EXPECTED_SHARE = 0.1  # of that effect, which counts as the size of the motion from the start

# Where the steps are long or the motion has kinks, a cubic extrapolates more safely than all nodes do.
LOOSE_TOLERANCE = 3e-4  # above it, the steps count as long
CUBIC_NODES = [0, 2, 3, 5]

_EXTRAPOLATION = lagrange(NODES[1:], np.zeros(1))[0]


class Integrator:
    """Takes a system from a time to `until`, step by step. All methods are collective.

    Attributes:
        time, x, w, transported: Where it has got to.
        first_kink: When a law first changed its piece in a way that leaves kinks running along the structure.
    """

    fixed_step: float | None = None
    first_kink = np.inf

    def __init__(self, task: Task, x: Array, w: Array, until: float, tolerance: float) -> None:
        system, scales = task.system, task.scales
        self._system = system
        self._log = task.log
        self._chart = task.chart
        self._transport = system.structure.transport
        self._tolerance = tolerance
        self.until = until

        self.time = system.context.time
        self.x = x
        self.w = w
        self.transported = np.array(system.context.transported)
        self._span = until - self.time
        system.switch(x, w)
        extremes, duty = self._scan_signals()

        inertial_time = (system.mass * scales.length / scales.force) ** 0.5
        self._typical = min(self._span, inertial_time or self._span)
        self.sizes = Sizes(system, scales, x, tolerance)
        self.longest = np.inf
        self._cautious_steps = 0

        if tolerance > LOOSE_TOLERANCE or not system.smooth:
            self._guess_from = CUBIC_NODES
        else:
            self._guess_from = list(range(STAGES + 1))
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

    def _scan_signals(self) -> tuple[list[float], float]:
        """Find the `jumps` of the functions of time on all ranks. Returns their `extremes` and their `duty`."""
        system = self._system
        signals = system.signals(self.x)
        with on_every_rank(system.comm):
            samples = int(np.clip(SAMPLE_DENSITY / self._tolerance**0.5, FEWEST_SAMPLES, MOST_SAMPLES))
            self._timeline = Timeline(signals, self.time, self.until, samples)

        found = system.comm.allgather((self._timeline.jumps, self._timeline.extremes, self._timeline.duty))
        self.jumps = sorted({jump for jumps, _, _ in found for jump in jumps})
        extremes = sorted({time for _, times, _ in found for time in times})
        return extremes, min(duty for _, _, duty in found)

    def _expect_motion(self, times: list[float], duty: float) -> None:
        """A motion that starts from nothing is measured against a modest part of what its loads will drive."""
        radau, system = self.radau, self._system
        still = np.zeros_like(self.x)
        present = system.residual(self.x, still, still)
        solve = radau.real_inverse(PROBE_RATE / self._span, PROBE_RATE**2 / self._span**2)
        imbalances = [system.residual(self.x, self.w, still)]
        for time in times:
            with suppress(InputError):  # the run reports that, if it gets so far
                radau.set_time(time, self.transported)
                imbalances.append(duty * (system.residual(self.x, still, still) - present))
        responses = np.nan_to_num([solve(imbalance) for imbalance in imbalances])
        self.sizes.motion = EXPECTED_SHARE * np.minimum(self.sizes.of(responses), 1)
        radau.set_time(self.time, self.transported)

    def restart(self, speeds_before: Array | None = None) -> None:
        smooth_for = self.jumps[0][0] - self.time if self.jumps else np.inf
        self.x, self.w = make_consistent(
            self.radau, self.time, self.x, self.w, self.transported, speeds_before, self._typical, smooth_for
        )
        self._last: Step | None = None
        self._length = FIRST_LENGTH * self._typical

    def advance(self) -> Step:
        self._log.begin("time stepping")
        self._pass_jumps()
        self._switch()

        goal = self._next_stop()
        step = self._fixed_step_towards(goal, self.fixed_step) if self.fixed_step else self._adaptive_step_towards(goal)
        self.accept(step)
        return step

    def _next_stop(self) -> float:
        """The time that no step may pass: that of the next jump, or the end."""
        goal = min(self.jumps[0][0], self.until) if self.jumps else self.until
        if self.until - goal <= SAME_INSTANT * self._span:
            return self.until
        return goal

    def _fixed_step_towards(self, goal: float, length: float) -> Step:
        end = goal if goal - self.time < FIXED_STRETCH * length else self.time + length
        step, _ = self.attempt(end)
        if step is None:
            raise SolveError(f"the iteration does not converge with the fixed step {length:g}")
        return step

    def _adaptive_step_towards(self, goal: float) -> Step:
        """Try shorter and shorter steps until one is accurate enough."""
        failures = 0
        while True:
            end, misfit = self._plan_step(goal)
            length = end - self.time
            step, error = self.attempt(end)
            if step is None:
                factor = FAILURE_FACTOR
            else:
                factor = min(max(SAFETY * (error + TINY) ** LENGTH_POWER, LEAST_FACTOR), MOST_FACTOR)
            if step and error <= 1:
                self._set_next_length(length, factor, misfit)
                return step

            self._length = length * factor
            self._cautious_steps = CAUTIOUS_STEPS
            if step is None:
                failures += 1
                if failures == STUCK:
                    self.restart()

    def _plan_step(self, goal: float) -> tuple[float, float]:
        """The end of a step that suits the functions of time and the transport, and its misfit over the allowed one."""
        while True:
            if self._length < SHORTEST_LENGTH * self._span:
                raise SolveError(
                    "the time step has shrunk to nothing: the motion is singular here, or the mesh too coarse"
                )
            self._length = min(self._length, self.longest)
            left = goal - self.time
            end = goal if left < LAST_STRETCH * self._length else self.time + min(self._length, left / 2)
            length = end - self.time

            own_misfit = self._timeline.misfit(node_times(self.time, end))
            misfit = self._system.distribution.max(own_misfit) / (ALLOWED_MISFIT * self._tolerance)
            if misfit > 1:
                self._length = length * max(LEAST_MISFIT_FACTOR, MISFIT_RETRY_SAFETY * misfit**LENGTH_POWER)
            elif length > self._transport.longest_step(self.transported):
                self._length = length / 2
            else:
                return end, misfit

    def _set_next_length(self, length: float, factor: float, misfit: float) -> None:
        """After a success, whose error alone would let the step grow by `factor`."""
        if not self._system.smooth:
            just_rejected = self._cautious_steps == CAUTIOUS_STEPS
            by_effort = (COMFORTABLE / self.radau.effort) ** EFFORT_POWER
            factor = min(factor, by_effort, 1 if just_rejected else MOST_FACTOR)
        elif self._cautious_steps or self.radau.contraction > SLOW_CONTRACTION:
            factor = min(factor, 1.0)
        factor = min(factor, MISFIT_SAFETY * (misfit + TINY) ** LENGTH_POWER)

        self._length = length if 1 <= factor < KEPT else length * factor
        self._cautious_steps = max(0, self._cautious_steps - 1)

    def attempt(self, end: float) -> tuple[Step | None, float]:
        """The step to a time, and its estimated error over the allowed one."""
        sizes = self.sizes
        guess = self._guess(end)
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
        errors = sizes.of(mismatch) / (ALLOWED * allowed)
        return step, float(max((overshoot / allowed[0]) ** OVERSHOOT_POWER, *errors))

    def accept(self, step: Step) -> None:
        if self._last is None:
            # Forces take part in no derivative, so their first values come from the stages.
            forces = ~self._system.unknowns.of(*KINEMATIC, Role.SPEED)
            step.x[0, forces] = _EXTRAPOLATION @ step.x[1:, forces]

        self.time = step.end
        self.x = step.x[-1]
        self.w = step.w[-1]
        self.transported = step.transported[-1]
        self._last = step
        self.sizes.motion = self._motion
        self._log.steps += 1

    def _guess(self, end: float) -> Array:
        last, chart = self._last, self._chart
        ahead = (end - self.time) * NODES
        if last:
            known = chart.to_local(last.x[self._guess_from])
            weights = self._extrapolation(1 + ahead / (last.end - last.start))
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
        if self._system.switch(self.x, self.w):
            self.radau.forget_factors()
            if not self._system.smooth:
                self.first_kink = min(self.first_kink, self.time)

    def _pass_jumps(self) -> None:
        while self.jumps and self.jumps[0][0] - self.time <= SAME_INSTANT * self._span:
            self._jump(self.jumps.pop(0)[1])

    def _jump(self, after: float) -> None:
        self.radau.set_time(self.time, self.transported)
        before = self._transport.speeds_at(np.array([self.time]))[0]
        self.time = after
        self._system.jump_to(self.radau.context_at(after, self.transported))
        self.restart(before)
