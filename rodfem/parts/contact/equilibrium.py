"""The steady state of a line on obstacles. It settles on soft ones without friction, and then they harden."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.core.unknowns import Role
from rodfem.errors import SolveError
from rodfem.parts.contact import calibration
from rodfem.parts.contact.penalty import PENALTY, Penalty, engage
from rodfem.parts.contact.surfaces import Surfaces
from rodfem.parts.contact.traction import Traction, roll_along
from rodfem.parts.line import Origin, Start
from rodfem.solvers.homotopy import Homotopy, Outcome, drive
from rodfem.solvers.nonlinear.buckling import Buckling
from rodfem.solvers.nonlinear.controls import DampedNewton
from rodfem.solvers.nonlinear.equilibrium import Equilibrium, by_creeping
from rodfem.solvers.nonlinear.gauged import Gauged

ON_THE_WAY = 1e-3  # the tolerance of the stages before the last
TIGHTEST = 1e-9  # the tolerance of the last, at most; the kinks leave no more digits
HARDENING = 12  # the most by which one stage divides the depth
SHARPENING = 5  # the most by which one stage divides the creep
STAGE_SLACK = 0.1  # of a stage; so small a remainder gets no stage of its own
SHORTEST_PENALTY_STEP = 1 / 200  # of a stage
SOFTENINGS = (0, 0.3, 0.6)  # parts of the way back to the softest penalty, tried for a solution from elsewhere
AT_ONCE_TOL = 1e-4  # the tightest tol whose penalty is tried straight from the drawing
BALANCE_SLACK = 100  # a neutral motion may be pushed so many times harder than on a rod without obstacles

# The torques are applied in steps towards the limit of friction.
FIRST_TORQUE_STEP = 0.7  # of the way to the limit
LATER_TORQUE_STEP = 0.45  # of the way that is left
SHORTEST_TORQUE_STEP = 1e-4  # of the torques that act
NEAR_THE_LIMIT = 0.9  # of the limit; from there the obstacles harden, as it is only as accurate as the penalty
LIMIT_TOL = 1e-6  # the tol that they harden to
LIMIT_MESH_ERROR = 3e-6  # and the error of the mesh that is assumed for it
AT_THE_LIMIT = 1.05  # steps that stall within this factor of the limit have met gross slip
NEGLIGIBLE_TORQUES = 1e-3  # of the full ones; if even less was too much, a failure is passed on


class PenaltyMethod:
    """All methods are collective."""

    def __init__(self, task: Task, contacts: Surfaces) -> None:
        self.task = task
        self.contacts = contacts
        self._line = contacts.line
        self._machine = contacts.machine
        self._system = task.system
        self._scales = task.scales
        self._heading = int(np.sign(self._line.flow.speeds[0])) if self._machine.rough else 0
        self._solvers = ExitStack()

    def equilibrium(self, start: Start) -> Equilibrium:
        with self._solvers, np.errstate(all="ignore"):
            x = self._first_state(start)
            x = self.harden(x, self._final_penalty(start, x))
            x = self._finish(x, max(start.tolerance, TIGHTEST))
            may_have_buckled = start.origin is Origin.DRAWING or start.buckled
            return Equilibrium(x, may_have_buckled and self._has_buckled(x))

    def _first_state(self, start: Start) -> Array:
        """With all friction and torques, on obstacles that may still be soft. A short cut is tried first."""
        given = start.settings.get(PENALTY)
        x = None
        if given and start.scalars is not None and len(start.scalars) == self._machine.scalars:
            self.contacts.own(start.x)[:] = start.scalars
            x = self._resume(start.x, given)
        elif start.origin is Origin.DRAWING:
            x = self._at_once(start.x, start.tol)
        if x is None:
            x = self._settle(start.x, in_place=start.origin is not Origin.DRAWING)
        return x

    def _final_penalty(self, start: Start, x: Array) -> Penalty:
        given = start.settings.get(PENALTY)
        if given and start.keeps_settings:
            return given
        goal = self.suited(x, start.tol, 0.0)
        if not self._stages_to(goal):
            return goal
        mesh_error = self._line.recover(self._system, x).largest_error()
        return self.suited(x, start.tol, mesh_error)

    def engage(self, penalty: Penalty) -> None:
        engage(self._system, penalty)

    def _new_solver(self, x: Array) -> None:
        self._gauged = self._solvers.enter_context(closing(Gauged(self.task, x)))

    def _settle(self, x: Array, in_place: bool) -> Array:
        """On soft obstacles, from a rough shape that may have its supports in place already."""
        contacts = self.contacts
        self.engage(calibration.first_penalty(self._line, self._scales, self._heading))
        x[self._system.unknowns.of(Role.SPEED, Role.TIED_SPEED)] = 0
        x = by_creeping(self.task, x, ON_THE_WAY, in_place).x
        self._new_solver(x)

        if not self._machine.rough:
            self.engage(replace(contacts.penalty, loaded=1.0))
        else:
            x = self.move(x, self._with_pressures(x), "finding the pressures")
            x = roll_along(contacts, x)
            creep = self.suited(x, 1.0, 0.0).creep
            self.engage(replace(contacts.penalty, creep=creep, resting=contacts.own(x).copy()))
        x = self.move(x, replace(contacts.penalty, engaged=1.0), "engaging friction")

        torques = _Torques(self, x)
        drive(torques, self.task.log, contacts.penalty.loaded)
        self.engage(replace(contacts.penalty, loaded=1.0))
        return torques.x

    def _at_once(self, x: Array, tol: float) -> Array | None:
        """A belt that is drawn taut in a plane is so near its state that it can take friction and torques at once."""
        curve = self._line.rod.curve
        is_drawn_taut = curve.taut and curve.analytic and curve.stretch > 1
        if not is_drawn_taut or not self._machine.driven or self._machine.shifts:
            return None

        self.task.log.begin("Newton's method from the drawn belt")
        first = calibration.first_penalty(self._line, self._scales, self._heading, tension=self._scales.applied)
        self.engage(replace(first, engaged=1.0, loaded=1.0))
        self.engage(self.suited(x, max(tol, AT_ONCE_TOL), 0.0))
        self._new_solver(x)
        found = self.solve(roll_along(self.contacts, x))
        if found is None or Traction(self.contacts, found).slips:
            return None
        if not self._stages_to(self.suited(found, tol, 0.0)):  # else hardening will correct the estimated pressures
            self.engage(self._with_pressures(found))
        return found

    def _resume(self, x: Array, penalty: Penalty) -> Array | None:
        """From a solution on another mesh or of a problem nearby, with softer obstacles if that needs them."""
        if len(penalty.depth) != len(self._machine.obstacles) or penalty.heading not in (0, self._heading):
            return None

        self.task.log.begin("Newton's method from the guess")
        penalty = replace(penalty, heading=self._heading, instant=0.0)
        self._new_solver(x)
        softest = calibration.tightened(self._line, penalty, calibration.strain(self._line, x), 1.0)
        for part in SOFTENINGS:
            self.engage(penalty.towards(softest, part))
            if (found := self.solve(x)) is not None:
                return None if Traction(self.contacts, found).slips else found
        return None

    def suited(self, x: Array, tol: float, error: float) -> Penalty:
        """The present penalty, with the depth and the creep that suit a tolerance and an error of the mesh."""
        return calibration.tightened(self._line, self.contacts.penalty, calibration.strain(self._line, x), tol, error)

    def _stages_to(self, goal: Penalty) -> int:
        now = self.contacts.penalty
        stages = np.log(now.depth / goal.depth).max() / np.log(HARDENING)
        if self._machine.rough:
            stages = max(stages, np.log(now.creep / goal.creep).max() / np.log(SHARPENING))
        return max(0, int(np.ceil(stages - STAGE_SLACK)))

    def harden(self, x: Array, goal: Penalty) -> Array:
        """To the depth and the creep of a penalty."""
        while stages := self._stages_to(goal):
            now = self._with_pressures(x)
            harder = now.towards(replace(now, depth=goal.depth, creep=goal.creep), 1 / stages)
            x = self.move(x, harder, "hardening the obstacles")
        return x

    def _finish(self, x: Array, tolerance: float) -> Array:
        # A limp rod has so little torsional stiffness that new gauges for the same motions would only set it twisting.
        if len(self.task.symmetries.find(x)) != len(self._gauged.neutral):
            self._gauged.regauge(x, afresh=True)
        found = self.solve(x, tolerance)
        if found is None:
            raise self.failure("converge")

        force = self._scales.force
        neutral = self._gauged.neutral
        if len(neutral):
            pushes = self._gauged.newton.multipliers * force
            largest_force = max(1, self._scales.sizes(found)[1])  # over the scale
            neutral.check_balance(pushes, BALANCE_SLACK * force * largest_force, self._scales)
        return found

    def _has_buckled(self, x: Array) -> bool:
        """Friction and pulleys can hold what the Jacobian would let slide."""
        if self._machine.rough or self._machine.pulleys:
            return False
        return Buckling(self.task, self._gauged).passed(x, 1.0)

    def _with_pressures(self, x: Array) -> Penalty:
        return replace(self.contacts.penalty, pressure=calibration.typical_pressures(self.contacts, x))

    def solve(self, x: Array, tolerance: float = ON_THE_WAY) -> Array | None:
        control = DampedNewton(self._system, self._scales, 1.0, tolerance)
        return self._gauged.newton.solve(self._system.residual, 1.0, x, control)

    def move(self, x: Array, goal: Penalty, name: str) -> Array:
        """To another penalty, in as many steps as that takes."""
        change = _PenaltyChange(self, x, goal, name)
        drive(change, self.task.log)
        return change.x

    def failure(self, what: str) -> SolveError:
        return SolveError(
            f"no steady state on the obstacles was found: the {self._line.name} does not {what}. If it has one, it "
            "needs a drawing or a guess nearer to it, or more cells. "
            "A belt may also run off flat pulleys that are askew"
        )


class _PenaltyChange(Homotopy):
    def __init__(self, method: PenaltyMethod, x: Array, goal: Penalty, name: str) -> None:
        self.x = x
        self.name = name
        self._method = method
        self._start = method.contacts.penalty
        self._goal = goal

    def shortest(self, at: float) -> float:
        return SHORTEST_PENALTY_STEP

    def attempt(self, at: float, goal: float) -> Outcome:
        self._method.engage(self._start.towards(self._goal, goal))
        if (found := self._method.solve(self.x)) is None:
            return Outcome(at, (goal - at) / 4)
        self.x = found
        return Outcome(goal, 2 * (goal - at))

    def escape(self, at: float) -> Outcome:
        raise self._method.failure("take on friction" if self._start.engaged < 1 else "follow as the obstacles harden")


class _Torques(Homotopy):
    """Applies them as far as the pulleys grip. Past that a belt may find a state, but it falls behind."""

    name = "applying the torques"

    def __init__(self, method: PenaltyMethod, x: Array) -> None:
        self.x = x
        self._method = method
        self._traction = Traction(method.contacts, x)
        self._too_much = np.inf  # the last part of the torques that failed

    def has_arrived(self, at: float) -> bool:
        return at == 1 or self._traction.reach == np.inf

    def limited(self, at: float, step: float) -> float:
        """A part of the way to the limit, which moves as the pressures do."""
        limit = min(self._traction.reach, self._too_much)
        part = LATER_TORQUE_STEP if at else FIRST_TORQUE_STEP
        self._step = part * (limit - at)
        return np.inf if at + self._step >= 1 else self._step

    def shortest(self, at: float) -> float:
        return SHORTEST_TORQUE_STEP * at

    def attempt(self, at: float, goal: float) -> Outcome:
        method = self._method
        if goal < 1 and at > NEAR_THE_LIMIT * self._traction.reach:
            self.x = method.harden(self.x, method.suited(self.x, LIMIT_TOL, LIMIT_MESH_ERROR))

        before = method.contacts.penalty
        try:
            found = method.move(self.x, replace(before, loaded=goal), self.name)
        except SolveError:
            if self._too_much < NEGLIGIBLE_TORQUES:
                raise
        else:
            traction = Traction(method.contacts, found)
            if not traction.slips:
                self.x = found
                self._traction = traction
                return Outcome(goal, 1.0)

        self._too_much = goal
        method.engage(before)
        return Outcome(at, 1.0)

    def escape(self, at: float) -> Outcome:
        if self._traction.reach <= AT_THE_LIMIT * at:
            raise self._traction.error(at + self._step)
        raise self._method.failure("take the torques")
