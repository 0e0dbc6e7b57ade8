"""Steps whose length follows the accuracy that is asked for."""

from contextlib import suppress

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.fem.profile import lagrange
from rodfem.solvers.time.error_norm import Sizes
from rodfem.solvers.time.initial_values import make_consistent
from rodfem.solvers.time.radau import Radau
from rodfem.solvers.time.step import NODES, STAGES, START_RATE, Interpolation, Step, node_times
from rodfem.solvers.time.timeline import Timeline
from rodfem.values.readings import Readings

ALLOWED = 2.5  # the estimate of a step, over the tolerance
KEPT = 1.5  # a step that could grow by less keeps its length, and so its factors
COMFORTABLE = 12  # iterations of a step with contact, where they limit it more than its error does
_EXTRAPOLATION = lagrange(NODES[1:], np.zeros(1))[0]


class Integrator:
    """Takes a system from a time to `until`, step by step. All methods are collective.

    Attributes:
        time, x, w, material: Where it has got to.
    """

    fixed_step: float | None = None

    def __init__(self, system: System, readings: Readings, x: Array, w: Array, until: float, tolerance: float) -> None:
        self._system, self._tolerance, self.until = system, tolerance, until
        self.time, self.x, self.w = readings.time, x, w
        self.material, self._span = np.array([system.flow.growth, system.flow.travel]), until - readings.time
        comm = system.problem.comm
        readings.functions = set()
        system.refresh()
        for located in system.located.values():
            located.read(x, slopes=False)
        functions, readings.functions = readings.functions, None
        with on_every_rank(comm):
            self._timeline = Timeline(functions, self.time, until, int(np.clip(20 / tolerance**0.5, 2000, 20000)))
        found = comm.allgather((self._timeline.jumps, self._timeline.extremes, self._timeline.duty))
        self.jumps = sorted({jump for jumps, _, _ in found for jump in jumps})
        extremes, duty = sorted({time for _, times, _ in found for time in times}), min(part[2] for part in found)

        scales = Scales(system, x)
        self.radau = Radau(system, readings, scales, x)
        mass = system.heaviest * scales.length + sum(body.mass().item() for body in system.problem.bodies)
        self._typical = min(self._span, (mass * scales.length / scales.force) ** 0.5 or self._span)
        self.sizes, self._rejected, self.longest = Sizes(system, x, tolerance, scales.noise), 0, np.inf
        # Where the steps are long or the motion has kinks, a cubic extrapolates more safely than all nodes do.
        self._guess_from = [0, 2, 3, 5] if tolerance > 3e-4 or system.problem.machine else list(range(STAGES + 1))
        self._extrapolation = Interpolation(NODES[self._guess_from])
        self.restart()
        self._expect_motion(extremes, duty)

    def _expect_motion(self, times: list[float], duty: float) -> None:
        """A motion that starts from nothing is measured against a modest part of what its loads will drive."""
        radau, system, still = self.radau, self._system, np.zeros_like(self.x)
        present = system.residual(self.x, still, still)
        radau.factorise_real(4 / self._span, 16 / self._span**2)
        imbalances = [system.residual(self.x, self.w, still)]
        for time in times:
            with suppress(InputError):  # the run reports that, if it gets so far
                radau.set_time(time, self.material)
                imbalances.append(duty * (system.residual(self.x, still, still) - present))
        responses = np.nan_to_num([radau.real.solve(imbalance) for imbalance in imbalances])
        self.sizes.motion = 0.1 * np.minimum(self.sizes.of(responses), 1)
        radau.set_time(self.time, self.material)

    def restart(self, speeds_before: Array | None = None) -> None:
        self.x, self.w = make_consistent(
            self.radau, self.time, self.x, self.w, self.material, speeds_before, self._typical
        )
        self._last: Step | None = None
        self._length = 0.02 * self._typical

    def advance(self) -> Step:
        self._pass_jumps()
        goal = min(self.jumps[0][0], self.until) if self.jumps else self.until
        goal = self.until if self.until - goal <= 1e-11 * self._span else goal
        if self.fixed_step:
            step = self.attempt(goal if goal - self.time < 1.001 * self.fixed_step else self.time + self.fixed_step)[0]
            if step is None:
                raise SolveError(f"the iteration does not converge with the fixed step {self.fixed_step:g}")
            self.accept(step)
            return step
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
            if misfit > 1 or self._shrinking(length) > 1:
                self._length = length * (0.5 if misfit <= 1 else max(0.3, 0.8 * misfit ** (-1 / (STAGES + 1))))
                continue
            step, error = self.attempt(end)
            factor = 0.5 if step is None else min(max(0.85 * (error + 1e-9) ** (-1 / (STAGES + 1)), 0.2), 4)
            if step and error <= 1:
                break
            self._length, self._rejected = length * factor, 2
        if self._system.problem.machine:
            factor = min(factor, (COMFORTABLE / self.radau.effort) ** 0.7, 1 if self._rejected > 1 else 4)
        elif self._rejected or self.radau.contraction > 0.25:
            factor = min(factor, 1.0)
        factor = min(factor, 0.9 * (misfit + 1e-9) ** (-1 / (STAGES + 1)))
        self._length, self._rejected = length * (1 if 1 <= factor < KEPT else factor), max(0, self._rejected - 1)
        self.accept(step)
        return step

    def _shrinking(self, length: float) -> float:
        """The loss of length in a step, over the most that one may take."""
        inlet, outlet = self._system.flow.speeds
        return float((outlet - inlet) * length / (0.25 * self.material[0] * self._system.problem.rod.length))

    def attempt(self, end: float) -> tuple[Step | None, float]:
        """The step to a time, and its estimated error over the allowed one."""
        guess, sizes = self._guess(end), self.sizes
        error_of = sizes.for_iteration(guess[-1], end - self.time)
        step = self.radau.step(self.time, end, guess, self.w, self.material, error_of)
        if step is None or step.material[:, 0].min() <= 0:
            return None, np.inf
        # The polynomial of a step need not start at the velocity that the rod has. The mismatch is about ten
        # times the error between the stages, which is larger than that at the end.
        mismatch = START_RATE @ (step.x[1:] - step.x[0]) - (end - self.time) * self.w
        self._motion = sizes.including(step.x[1:])
        return step, float((sizes.of(mismatch) / (ALLOWED * sizes.allowed(self._motion))).max())

    def accept(self, step: Step) -> None:
        if self._last is None:
            # Forces take part in no derivative, so their first values come from the stages.
            forces = self._system.space.filled({"r": 1, "P": 1, "shifts": 1, "speed": 1}) == 0
            step.x[0, forces] = _EXTRAPOLATION @ step.x[1:, forces]
        self.time, self.x, self.w, self.material, self._last = step.end, step.x[-1], step.w[-1], step.material[-1], step
        self.sizes.motion = self._motion

    def _guess(self, end: float) -> Array:
        last, following, ahead = self._last, self.radau.following, (end - self.time) * NODES
        if last:
            known, weights = (
                following.in_sections(last.x[self._guess_from]),
                self._extrapolation(1 + ahead / (last.end - last.start)),
            )
            guess = following.in_space(known[-1] + weights @ (known - known[-1]))
        else:
            guess = following.in_space(following.in_sections(self.x) + ahead[:, None] * self.w)
        guess[0] = self.x
        return guess

    def check_period(self, period: float) -> None:
        with on_every_rank(self._system.problem.comm):
            if not self._timeline.repeats_after(period):
                raise InputError(f"the functions of time in this problem do not have the period {period:g}")

    def _pass_jumps(self) -> None:
        while self.jumps and self.jumps[0][0] - self.time <= 1e-11 * self._span:
            self._jump(self.jumps.pop(0)[1])

    def _jump(self, after: float) -> None:
        before = self.radau.set_time(self.time, self.material).all_speeds
        holds, self.time = self._system.stations.holds, after
        self.radau.set_time(after, self.material)
        for old, new in zip(holds, self._system.stations.holds, strict=True):
            moved = np.append((new.position - old.position) / self._system.flow.length, new.rotation - old.rotation)
            if np.abs(moved).max() > 1e-8:
                raise InputError(
                    f"{new.support} jumps at t = {after:.9g}, which takes infinite energy: move it in some time"
                )
        self.restart(before)
