"""The steady state of a rod on obstacles. It settles on soft ones without friction, and then they harden."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import SolveError
from rodfem.parts.contact import calibration as softness
from rodfem.parts.contact.penalty import Penalty
from rodfem.parts.contact.traction import Grip, roll_along
from rodfem.solvers.nonlinear.buckling import Buckling
from rodfem.solvers.nonlinear.controls import DampedNewton
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.nonlinear.load_stepping import Ramp

ON_THE_WAY = 1e-3  # the tolerance of the stages before the last
HARDENING, SMOOTHING = 12, 5  # the most by which one stage divides the depth, and the creep
SHORTEST = 1 / 200  # of a stage


class Seating:
    """All methods are collective."""

    def __init__(
        self, system: System, scales: Scales, tolerance: float, prefix: str, statistics: Statistics, stack: ExitStack
    ) -> None:
        self._system, self._scales, self._statistics = system, scales, statistics
        self._tolerance, self._contacts, self._machine = max(tolerance, 1e-9), system.contacts, system.problem.machine
        self._ramp = Ramp(system, scales, ON_THE_WAY, prefix, statistics)
        self._new_solver = lambda x: stack.enter_context(closing(Gauged(system, scales, x, prefix, statistics)))
        self._heading = int(np.sign(system.flow.speeds[0])) * bool(self._machine.rough)
        stack.enter_context(np.errstate(all="ignore"))

    def settle(self, x: Array, whole: bool) -> Array:
        """On soft obstacles, from a rough shape.

        Args:
            whole: Whether the shape has its supports in place already.
        """
        system = self._system
        self._contacts.engage(softness.first_penalty(system, self._scales, self._heading))
        x[system.space.index["speeds"]] = 0
        x = self._ramp.by_creeping(x, whole)
        self._gauged = self._new_solver(x)
        if not self._machine.rough:
            self._contacts.engage(replace(self._contacts.penalty, loaded=1.0))
        else:
            x = self._move(x, self._with_pressures(x))
            x = roll_along(system, x)
            creep = softness.tightened(system, self._contacts.penalty, softness.strain(system, x), 1.0).creep
            self._contacts.engage(replace(self._contacts.penalty, creep=creep))
        return self._load(self._move(x, replace(self._contacts.penalty, engaged=1.0)))

    def at_once(self, x: Array, tol: float) -> Array | None:
        """A belt that is drawn taut in a plane is so near its state that it can take friction and torques at once."""
        system, curve = self._system, self._system.problem.rod.curve
        if not (curve.taut and curve.analytic and curve.stretch > 1 and self._machine.driven) or self._machine.shifts:
            return None
        first = softness.first_penalty(system, self._scales, self._heading, tension=self._scales.applied)
        self._contacts.engage(replace(first, engaged=1.0, loaded=1.0))
        self._contacts.engage(self.suited(x, max(tol, 1e-4), 0.0))
        self._gauged = self._new_solver(x)
        found = self._solve(roll_along(system, x), ON_THE_WAY)
        if found is None or Grip(system, found).slips:
            return None
        if not self.stages_to(self.suited(found, tol, 0.0)):  # else hardening will correct the estimated pressures
            self._contacts.engage(self._with_pressures(found))
        return found

    def resume(self, x: Array, penalty: Penalty) -> Array | None:
        """From a solution on another mesh or of a problem nearby, with softer obstacles if that needs them."""
        if len(penalty.depth) != len(self._machine.obstacles) or penalty.heading not in (0, self._heading):
            return None
        penalty, self._gauged = replace(penalty, heading=self._heading, instant=0.0), self._new_solver(x)
        softest = softness.tightened(self._system, penalty, softness.strain(self._system, x), 1.0)
        for part in (0, 0.3, 0.6):
            self._contacts.engage(penalty.towards(softest, part))
            if (found := self._solve(x, ON_THE_WAY)) is not None:
                return None if Grip(self._system, found).slips else found
        return None

    def suited(self, x: Array, tol: float, error: float) -> Penalty:
        return softness.tightened(self._system, self._contacts.penalty, softness.strain(self._system, x), tol, error)

    def stages_to(self, goal: Penalty) -> int:
        now = self._contacts.penalty
        ratios = np.log([now.depth / goal.depth, now.creep / goal.creep]) / np.log([[HARDENING], [SMOOTHING]])
        return max(0, int(np.ceil(ratios[: 1 + bool(self._machine.rough)].max() - 0.1)))

    def harden(self, x: Array, goal: Penalty) -> Array:
        """To the depth and the creep of a penalty."""
        while stages := self.stages_to(goal):
            now = self._with_pressures(x)
            x = self._move(x, now.towards(replace(now, depth=goal.depth, creep=goal.creep), 1 / stages))
        return x

    def finish(self, x: Array) -> Array:
        # A string has so little torsional stiffness that new gauges for the same motions would only set it twisting.
        if len(self._gauged.symmetries.find(x)) != len(self._gauged.neutral):
            self._gauged.regauge(x, afresh=True)
        found = self._solve(x, self._tolerance)
        if found is None:
            raise self._failure("converge")
        force, neutral = self._scales.force, self._gauged.neutral
        if len(neutral):
            pushes = self._gauged.newton.multipliers * force
            neutral.check_balance(pushes, 100 * force * max(1, self._scales.sizes(found)[1]), self._scales)
        return found

    def has_buckled(self, x: Array) -> bool:
        """For the state that `finish` gave. Friction and pulleys can hold what the Jacobian would let slide."""
        if self._machine.rough or self._machine.pulleys:
            return False
        return Buckling(self._system, self._scales, self._gauged).passed(x, 1.0)

    def _with_pressures(self, x: Array) -> Penalty:
        pressures = softness.typical_pressures(self._system, self._contacts.evaluate(x))
        return replace(self._contacts.penalty, pressure=pressures)

    def _solve(self, x: Array, tolerance: float) -> Array | None:
        return self._gauged.newton.solve(
            self._system.residual, 1.0, x, DampedNewton(self._system, self._scales, 1.0, tolerance)
        )

    def _move(self, x: Array, goal: Penalty) -> Array:
        """To another penalty, in as many steps as that takes."""
        start, done, step = self._contacts.penalty, 0.0, 1.0
        while done < 1:
            part = min(1.0, done + step)
            self._contacts.engage(start.towards(goal, part))
            if (found := self._solve(x, ON_THE_WAY)) is not None:
                x, done, step = found, part, 2 * (part - done)
                self._statistics.steps += 1
            elif (step := (part - done) / 4) < SHORTEST:
                raise self._failure("take on friction" if start.engaged < 1 else "follow as the obstacles harden")
        return x

    def _load(self, x: Array) -> Array:
        """Apply the torques, as far as the pulleys grip. Past that a belt may find a state, but it falls behind."""
        grip, too_much = Grip(self._system, x), np.inf
        while grip.reach < np.inf and (loaded := self._contacts.penalty.loaded) < 1:
            goal = min(1.0, loaded + (0.45 if loaded else 0.7) * (min(grip.reach, too_much) - loaded))
            if goal < 1 and goal <= loaded * (1 + 1e-4):
                raise grip.error(goal) if grip.reach <= 1.05 * loaded else self._failure("take the torques")
            if goal < 1 and loaded > 0.9 * grip.reach:  # the limit is only as accurate as the penalty
                x = self.harden(x, self.suited(x, 1e-6, 3e-6))
            before = self._contacts.penalty
            try:
                found = self._move(x, replace(before, loaded=goal))
            except SolveError:
                if too_much < 1e-3:
                    raise
                found = None
            if found is None or (ahead := Grip(self._system, found)).slips:
                too_much = goal
                self._contacts.engage(before)
            else:
                x, grip = found, ahead
        self._contacts.engage(replace(self._contacts.penalty, loaded=1.0))
        return x

    def _failure(self, what: str) -> SolveError:
        return SolveError(
            f"no steady state on the obstacles was found: the rod does not {what}. If it has one, it needs a drawing "
            "or a guess nearer to it, or more cells. A belt may also run off flat pulleys that are askew"
        )
