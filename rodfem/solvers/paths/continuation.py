"""Follows a branch of equilibria through folds, with its stability and its events."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.task import Task
from rodfem.errors import InputError, SolveError
from rodfem.solvers.eigen.spectrum import CROWD, Pencils, Spectrum
from rodfem.solvers.eigen.tracking import Tracks
from rodfem.solvers.homotopy import Homotopy, Outcome, drive
from rodfem.solvers.paths.arclength import Branch, Point
from rodfem.solvers.paths.events import Found, Step
from rodfem.solvers.paths.pace import largest_change, many_cross, typical_change, window_reach
from rodfem.solvers.paths.varied import Varied

# Steps are lengths along the branch, as `Branch` measures them.
LONGEST_STEP = 0.05
SHORTEST_STEP = 1e-11
FIRST_STEP = LONGEST_STEP / 8
TINY_STEP = 1e-5  # of the size of the parameter: whatever happens in such a step, happens at once
LARGEST_MOTION = 0.3  # in a step, in radians or over the length
LARGEST_CORRECTION = 0.3  # of the step; a larger one may be to another branch
LARGEST_TURN = 0.4  # of the tangent in a step; half of it is aimed at
LARGEST_CHANGE = 0.3  # of the smallest roots in a step
USUAL_CHANGE = 0.12  # the change of those that is aimed at
USUAL_SINGLE_CHANGE = 0.1  # the same for the one of the very lowest roots that changes the most
OF_THE_WAY = 0.2  # a step of this share of the way so far is short, however fast the roots change
OF_THE_WAY_SLACK = 1.5  # a step that is up to so many times longer than that is still accepted
SHRINKING = 3  # of the step, after a refusal
LEAST_STEP_FACTOR = 0.5  # the most that the typical change of the roots shortens the step after a success
WINDOW_SHRINKING = 100  # the most that the approach to a narrow window shortens a step
LAST_STRETCH = 1.2  # a step may grow by this factor to reach the goal, so that no sliver is left
START_REACH = 0.1  # the largest correction of the state to start from
# A step leaps if it multiplies the number of half waves that could buckle by more than a factor, and adds some more.
LEAP_FACTOR = 1.5
LEAP_WAVES = 2
TINY = 1e-9  # guards against division by zero

MOST_STEPS = 2000
FEWEST_ROOTS = 8  # that are found at each point, since they also set the length of the steps
MOST_ROOTS = 48  # that are found to keep the tracked modes in view
SPARE_ROOTS = 2  # are found beyond the tracked ones, so that those can cross others
FARTHEST_BACK = 4  # times the way from the start to the goal
RESCALED = 10  # the change of the forces after which the solvers take new scales
LEAVING = 0.02 / 4.0 ** np.arange(7)  # the distances at which a buckled branch is sought
SAME_EVENT = 1e-4  # of the size of the parameter: within it, a root that has crossed may not count as growing yet
SHAPE_CUTOFF = 1e-10  # of the largest singular value, in the fit of the buckling shapes to a side
LEAST_SIDEWAYS = 1e-6  # a fitted shape that is smaller does not move towards that side
LEAVING_DIVISOR = 4  # on leaving, the parameter may change by the longest step, or the way that is left, over this
NO_WAY_ON = "the branch cannot be followed"


class TooCoarse(Exception):
    """The waves that could grow have become too short for the mesh."""

    def __init__(self, excess: Array) -> None:
        self.excess = excess


@dataclass(frozen=True)
class Crossing[Snapshot]:
    """An event, with the state there and the index of the last state before it."""

    found: Found
    state: Snapshot
    after: int


class Continuation[Snapshot](Homotopy):
    """The parameter runs from 0 to `goal`, which is 1 unless there is nowhere to go. All methods are collective.

    Args:
        first: The snapshot of the equilibrium `x` to start from.
        snapshot: Makes one of an equilibrium, while the system is in its context.
        count: How many of the lowest modes to track.
        adaptive: Whether to raise `TooCoarse`.
    """

    name = "continuation"

    def __init__(
        self,
        task: Task,
        varied: Varied,
        x: Array,
        goal: float,
        first: Snapshot,
        snapshot: Callable[[Array], Snapshot],
        count: int,
        adaptive: bool,
    ) -> None:
        self._task = task
        self._system = task.system
        self._varied = varied
        self._x = x
        self._goal = goal
        self._snapshot = snapshot
        self._adaptive = adaptive

        self._count = max(count + SPARE_ROOTS, FEWEST_ROOTS)
        self._tracked = count
        self._solvers = ExitStack()
        self._travelled = 0.0
        self._stopped = False

        self.states = [first]
        self.values = [varied.start]
        self.crossings: list[Crossing[Snapshot]] = []

    def close(self) -> None:
        self._solvers.close()

    def start(self) -> None:
        self._take_scales(self._task.scales, self._x)
        self._task.log.begin(self.name)
        point = self._branch.point(np.append(self._x, 0.0), self._branch.along_parameter, START_REACH)
        if point is None:
            raise SolveError("follow cannot start at a fold or a bifurcation: start from a state before it")
        self._point = point
        self._first = self._spectrum = self._examine(point)
        self._check_mesh(self._spectrum)
        self.tracks = Tracks(self._spectrum.dynamic, self._tracked)
        self.stable = [not self._spectrum.instabilities]

    def run(self, stop: str | None, side: Array | None, report: Callable[[float], object]) -> None:
        """Args:
        stop: The kind of event to end at.
        side: A motion towards which to leave at the first divergence, or zeros for any side.
        report: Is told the part of the way that is done.
        """
        self._stop = stop
        self._side = side
        self._report = report
        self._hindrance = NO_WAY_ON
        drive(self, self._task.log, step=FIRST_STEP)

    def has_arrived(self, at: float) -> bool:
        return self._stopped or self._point.z[-1] == self._goal

    def limited(self, at: float, step: float) -> float:
        if len(self.states) > MOST_STEPS or self._point.z[-1] < -FARTHEST_BACK:
            raise SolveError("the branch has turned back, and does not return")
        return min(step, LARGEST_MOTION / self._branch.scales.sizes(self._point.tangent[:-1])[0])

    def shortest(self, at: float) -> float:
        return SHORTEST_STEP

    def aim(self, at: float, step: float) -> float:
        self._length = step  # which the difference of two places on a long branch would round
        return at + step

    def escape(self, at: float) -> Outcome:
        raise SolveError(self._hindrance)

    def attempt(self, at: float, goal: float) -> Outcome:
        point, length = self._step(self._length)
        judged = self._judge(point, length) if point else None
        if point is None or judged is None:
            return Outcome(at, length / SHRINKING)

        spectrum, comfortable = judged
        self._travelled += length
        self._hindrance = NO_WAY_ON
        self._check_mesh(spectrum)
        if self._pass_events(point, spectrum):
            reach = window_reach(self._pencils, self._spectrum, spectrum)
            length = min(comfortable, max(comfortable / WINDOW_SHRINKING, length * reach))
            self._accept(point, spectrum)
        else:
            length = FIRST_STEP

        factor = self._branch.measure_at(self._point)
        self._travelled *= factor
        return Outcome(goal, min(LONGEST_STEP, factor * length))

    def _step(self, length: float) -> tuple[Point | None, float]:
        """The point about so far ahead, or the one at the goal if that is near; and how far it is."""
        branch, z, tangent = self._branch, self._point.z, self._point.tangent
        is_last = z[-1] + LAST_STRETCH * length * tangent[-1] >= self._goal
        if is_last:
            length = (self._goal - z[-1]) / tangent[-1]
        guess = branch.chart.moved(z, length * tangent)
        normal = tangent
        if is_last:
            guess[-1] = self._goal
            normal = branch.along_parameter

        reach = LARGEST_CORRECTION * max(branch.scales.sizes(guess[:-1] - z[:-1])[0], length)
        try:
            if point := branch.point(guess, normal, reach):
                self._system.check_steady()
        except InputError as error:  # a step may overshoot into values that have no meaning
            point = None
            self._hindrance = str(error)

        if point and is_last:
            point.z[-1] = self._goal
        if point and point.z[-1] <= self._goal:
            return point, length
        return None, length

    def _judge(self, point: Point, length: float) -> tuple[Spectrum, float] | None:
        """The spectrum after a step and the length that suits the next one, or None if this one is too long."""
        turn = self._branch.distance(point.tangent, self._point.tangent)
        tiny = length < TINY_STEP * self._branch.size(point.z)
        if not turn < LARGEST_TURN or (not tiny and self._leaps(point)):
            return None

        spectrum = self._examine(point)
        change = typical_change(self._first, self._spectrum, spectrum)
        single_change = largest_change(self._spectrum, spectrum)
        # The way so far is a measure of the steps too, and unlike the goal it cannot be far too long.
        measured = OF_THE_WAY * self._travelled
        short = length < OF_THE_WAY_SLACK * measured
        gentle = change < LARGEST_CHANGE and (single_change < LARGEST_CHANGE or short)
        if not tiny and (not gentle or many_cross(self._spectrum, spectrum)):
            return None

        growth_by_turn = LARGEST_TURN / 2 / (turn + TINY)
        growth_by_roots = max(USUAL_CHANGE / (change + TINY), LEAST_STEP_FACTOR)
        growth = min(growth_by_turn, growth_by_roots)
        length_by_single_root = USUAL_SINGLE_CHANGE * length / (single_change + TINY)
        longest = min(LONGEST_STEP, max(measured, length_by_single_root))
        return spectrum, min(longest, length * growth)

    def _pass_events(self, point: Point, spectrum: Spectrum) -> bool:
        """Record those on the way to a point. False if one of them ends the path, or leads off the branch."""
        stable = self.stable[-1]
        step = Step(self._branch, self._pencils, [(self._point, self._spectrum), (point, spectrum)])
        for found in step.events():
            if self._completes_the_last(found):
                self._set_last_verdict(found.stable)
                stable = found.stable
                continue

            state = self._state(found.z)
            self.crossings.append(Crossing(found, state, len(self.states) - 1))
            side = self._side if found.kind == "divergence" else None
            if found.kind == self._stop or side is not None:
                at_event = Point(found.z, point.tangent)
                self._accept(at_event, self._examine(at_event), state, stable)
                self._stopped = found.kind == self._stop
                if side is not None and not self._stopped:
                    self._switch(found, side)
                return False
            stable = found.stable
        return True

    def _completes_the_last(self, found: Found) -> bool:
        """Whether only the verdict turns here, for a root that crossed at the very end of the step before."""
        if not self.crossings or found.errors is not None:
            return False
        last = self.crossings[-1].found
        near = self._branch.distance(last.z, found.z) < SAME_EVENT * self._branch.size(found.z)
        return near and last.kind == found.kind

    def _set_last_verdict(self, stable: bool) -> None:
        last = self.crossings[-1]
        self.crossings[-1] = replace(last, found=replace(last.found, stable=stable))
        self.stable[last.after + 1 :] = [stable] * (len(self.stable) - last.after - 1)

    def _switch(self, found: Found, side: Array) -> None:
        point = self._leave(found, side)
        self._side = None
        self._accept(point, self._examine(point))
        self.crossings[-1] = replace(self.crossings[-1], found=replace(found, stable=self.stable[-1]))

    def _leaps(self, point: Point) -> bool:
        """Whether the step lets many more shapes buckle, or many fewer, which the smallest roots need not show."""
        self._varied.set(point.z[-1])
        fewer, more = sorted((self._spectrum.waves.buckles, self._system.waves(point.z[:-1]).buckles))
        return fewer <= CROWD and more > LEAP_FACTOR * fewer + LEAP_WAVES

    def _examine(self, point: Point) -> Spectrum:
        self._varied.set(point.z[-1])
        return self._pencils.spectrum(point.z[:-1], self._branch.gauged.neutral, self._count)

    def _check_mesh(self, spectrum: Spectrum) -> None:
        if self._adaptive and not spectrum.crowded:
            excess = spectrum.excess()
            if self._system.distribution.max(excess.max(initial=0)) > 1:
                raise TooCoarse(excess)

    def _accept(
        self, point: Point, spectrum: Spectrum, state: Snapshot | None = None, stable: bool | None = None
    ) -> None:
        dynamic = self._pencils.dynamic
        self.tracks.extend(spectrum.dynamic, dynamic.successors(self._spectrum.dynamic, spectrum.dynamic))
        self.states.append(self._state(point.z) if state is None else state)
        self.values.append(self._varied.value(point.z[-1]))
        self.stable.append(not spectrum.instabilities if stable is None else stable)

        self._point = point
        self._spectrum = spectrum
        self._count = max(self._count, min(self.tracks.needed + SPARE_ROOTS, MOST_ROOTS))
        self._varied.set(point.z[-1])

        regauged = self._branch.gauged.regauge(point.z[:-1])
        rescaled = self._rescale(point.z[:-1])
        if regauged or rescaled:
            self._spectrum = self._examine(point)
            self.tracks.renumber(self._pencils.dynamic.successors(spectrum.dynamic, self._spectrum.dynamic))
        if rescaled:
            self._first = self._spectrum
        self._report(point.z[-1])

    def _rescale(self, x: Array) -> bool:
        scales = self._system.scales(x)
        if 1 / RESCALED < scales.force / self._pencils.scales.force < RESCALED:
            return False
        span = self._branch.span
        self._take_scales(scales, x)
        self._branch.span = span
        return True

    def _take_scales(self, scales: Scales, x: Array) -> None:
        """Those of the present state, since those of a far goal would lose it in rounding."""
        self._solvers.close()
        task = replace(self._task, scales=scales)
        self._branch = Branch(task, self._varied, x)
        self._solvers.callback(self._branch.gauged.close)
        self._pencils = self._solvers.enter_context(closing(Pencils(task)))

    def _state(self, z: Array) -> Snapshot:
        self._varied.set(z[-1])
        return self._snapshot(self._branch.chart.normalise(z[:-1].copy()))

    def _buckling_mode(self, found: Found, side: Array) -> Array:
        """The unit motion along which to leave: the one nearest to `side`, or any if that is zero."""
        assert found.shapes is not None
        branch, dot = self._branch, self._system.distribution.dot
        shape = found.shapes[0]
        is_chosen = dot(side, side) > 0
        if is_chosen:
            weighted = found.shapes * branch.metric
            amounts = np.linalg.lstsq(dot(weighted, found.shapes), dot(weighted, side), rcond=SHAPE_CUTOFF)[0]
            shape = amounts @ found.shapes

        mode = np.append(shape, 0)
        size = branch.dot(mode, mode) ** 0.5
        if is_chosen and size * branch.scales.length < LEAST_SIDEWAYS:
            name = self._system.structure.name
            raise InputError(f"the buckling mode does not move the {name} towards that side: use switch=True")
        return mode / size

    def _leave(self, found: Found, side: Array) -> Point:
        """A first point on the branch that crosses this one."""
        branch = self._branch
        mode = self._buckling_mode(found, side)
        room = min(LONGEST_STEP * branch.span, self._goal - found.z[-1]) / LEAVING_DIVISOR
        for size in LEAVING:
            guess = found.z + size * mode
            self._varied.set(guess[-1])
            branch.gauged.regauge(branch.chart.normalise(guess[:-1].copy()), afresh=True)
            with suppress(InputError):
                point = branch.point(guess, mode, size)
                if point and abs(point.z[-1] - found.z[-1]) < room:
                    return point
        raise SolveError("no buckled branch was found at the divergence")
