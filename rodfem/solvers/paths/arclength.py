"""Points on the curve of equilibria that a parameter traces, by pseudo-arclength."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.mesh import nearest
from rodfem.model.points import SAME_PLACE
from rodfem.parts.solution import Solution
from rodfem.results.state import State
from rodfem.solvers.nonlinear.controls import corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.values.checks import instance
from rodfem.values.expressions import Parameter, evaluate
from rodfem.values.readings import Readings, as_read, reading

TOLERANCE = 1e-11
NUDGE = 1e-3  # of a parameter, to see whether it moves a jump


class Varied:
    """A parameter of a system, counted from its value at the start in a `unit`. The user's own is not touched."""

    def __init__(self, system: System, readings: Readings, parameter: Parameter, unit: float) -> None:
        self._system, self._readings, self._parameter, self.unit = system, readings, parameter, unit
        self.start, self._amount = readings[parameter], 0.0

    def value(self, amount: float) -> float:
        return float(self.start + amount * self.unit)

    def size(self, amount: float) -> float:
        """That of the parameter there, in units. The unit itself says little if the goal is very far."""
        return float(np.clip(max(abs(self.value(amount) / self.unit), abs(amount)), 1e-4, 1))

    def set(self, value: float) -> None:
        if value != self._amount:
            self._amount, self._readings[self._parameter] = value, self.value(value)
            self._system.refresh()

    def around(self, size: float = 1.0) -> tuple[float, float]:
        """Amounts just below and above the present one, for differences of things that change at this `size`."""
        amount = self._amount
        value = self.value(amount) / self.unit
        step = 1e-5 * min(size, max(abs(value), 1e-3))
        if abs(value) > 10 * step:
            return amount - step, amount + step
        sides = []
        for side in (amount - step, amount + step):
            try:
                self.set(side)
                sides.append(side)
            except InputError:  # a mass or a drag of zero has no values below it
                sides.append(amount)
        self.set(amount)
        return sides[0], sides[1]

    def derivative(self, x: Array) -> Array:
        amount, (low, high) = self._amount, self.around()
        self.set(low)
        below = self._system.residual(x)
        self.set(high)
        above = self._system.residual(x)
        self.set(amount)
        return (above - below) / (high - low)

    def scales_up_to(self, amount: float, x: Array) -> Scales:
        """Scales that suit the system both now and at this amount."""
        present, both = self._amount, []
        for end in (amount, present):
            self.set(end)
            both.append(Scales(self._system, x))
        return max(both, key=lambda scales: scales.force)

    def state(self, x: Array, amount: float, statistics: Statistics) -> State:
        self.set(amount)
        return State(Solution.of(self._system, x, self._readings), statistics)


def check_parameter(state: State, parameter: Parameter) -> float:
    """The value that the parameter has in the state."""
    instance(parameter, "the parameter", Parameter, "an rf.Parameter")
    if parameter not in state.parameters:
        raise InputError(f"the problem does not depend on {parameter}")
    if _sets_a_place(state, parameter):
        raise InputError(f"{parameter} sets a place on the rod, and so the mesh: call steady for each of its values")
    return state.parameters[parameter]


def _sets_a_place(state: State, parameter: Parameter) -> bool:
    """Whether it moves a support, a point load, or a jump or kink of a function."""
    problem, alongs, readings = state.problem, state.solution.stations.alongs, state.solution.readings.copy()
    readings.used = set()
    with reading(readings):
        for item in problem.placed:
            evaluate(as_read(item).at)
        if parameter in readings.used:
            return True
        if parameter not in alongs.parameters:
            return False
        value = readings[parameter]
        known = np.concatenate([[0], alongs.breaks, [state.length]])
        for sign in (1, -1):
            readings[parameter] = value + sign * NUDGE * (abs(value) or state.length)
            with suppress(InputError):  # the value may be at the end of its range
                moved = Alongs(problem, state.length).breaks
                return bool((np.abs(nearest(known, moved) - moved) > SAME_PLACE * state.length).any())
    return False


@dataclass
class Point:
    """The unknowns and then the parameter, and the unit tangent of the curve there."""

    z: Array
    tangent: Array


class Branch:
    """Lengths along it count rotations, displacements over the rod's length, and the parameter over `span`.

    Attributes:
        span: In the parameter's unit, which is the whole way to the goal.
    """

    def __init__(
        self, system: System, scales: Scales, varied: Varied, x: Array, prefix: str, statistics: Statistics
    ) -> None:
        self._system, self.scales, self.varied = system, scales, varied
        self.gauged = Gauged(system, scales, x, prefix, statistics, varied)
        self.span = 1.0
        self._metric = self.gauged.symmetries.metric
        self.along_parameter = np.append(np.zeros_like(x), 1.0)

    def dot(self, a: Array, b: Array) -> float:
        return float(self._system.distribution.dot(a[:-1] * self._metric, b[:-1]) + a[-1] * b[-1] / self.span**2)

    def size(self, z: Array) -> float:
        """That of the parameter at a point, as a length along the branch."""
        return self.varied.size(z[-1]) / self.span

    def measure_at(self, point: Point) -> float:
        """Take a span that suits this point, however far the goal is. Lengths grow by the factor returned."""
        self.span = min(1.0, 20 * self.varied.size(point.z[-1]))
        factor = self.dot(point.tangent, point.tangent) ** 0.5
        point.tangent = point.tangent / factor
        return factor

    def distance(self, a: Array, b: Array) -> float:
        return self.dot(a - b, a - b) ** 0.5

    def point(self, guess: Array, normal: Array, reach: float, noise: float = 0.0) -> Point | None:
        """Where the curve meets the hyperplane through a guess, if that is near. Its tangent is along the normal."""
        newton, guess = self.gauged.newton, self._system.space.normalise(guess.copy())
        newton.confine(np.append(normal[:-1] * self._metric, normal[-1] / self.span**2), guess)
        z = newton.solve(
            self._system.residual, 1.0, guess, corrector(self._system, self.scales, reach, TOLERANCE, noise)
        )
        if z is None:
            return None
        tangent = newton.solve_linear(self.along_parameter)
        return Point(z, tangent / self.dot(tangent, tangent) ** 0.5)

    def between(self, a: Point, b: Point, fraction: float) -> Array:
        """On the cubic through two points."""
        t, length, following = fraction, self.distance(a.z, b.z), self.gauged.newton.following
        start, end = (following.in_sections(point.z) for point in (a, b))
        leaving, arriving = (following.changes_in_sections(point.tangent, point.z) for point in (a, b))
        bow = length * t * (1 - t) * ((1 - t) * leaving - t * arriving)
        return following.in_space(start + t * t * (3 - 2 * t) * (end - start) + bow)
