"""Points on the curve of equilibria that a parameter traces, by pseudo-arclength."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.solvers.nonlinear.controls import corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.paths.varied import Varied

TOLERANCE = 1e-11  # of Newton's method, for every point of a branch
SPAN_OVER_SIZE = 20  # the longest span, over the parameter's size, so that a far goal does not make the steps long


@dataclass
class Point:
    """The unknowns and then the parameter, and the unit tangent of the curve there."""

    z: Array
    tangent: Array


class Branch:
    """Lengths along it count rotations, displacements over the length, and the parameter over `span`.

    Attributes:
        span: In the parameter's unit, which is the whole way to the goal.
    """

    def __init__(self, task: Task, varied: Varied, x: Array) -> None:
        self._system = task.system
        self.scales = task.scales
        self.chart = task.chart
        self.varied = varied
        self.gauged = Gauged(task, x, varied)
        self.span = 1.0
        self.metric = task.symmetries.metric
        self.along_parameter = np.append(np.zeros_like(x), 1.0)

    def dot(self, a: Array, b: Array) -> float:
        return float(self._system.distribution.dot(a[:-1] * self.metric, b[:-1]) + a[-1] * b[-1] / self.span**2)

    def size(self, z: Array) -> float:
        """That of the parameter at a point, as a length along the branch."""
        return self.varied.size(z[-1]) / self.span

    def measure_at(self, point: Point) -> float:
        """Take a span that suits this point, however far the goal is. Lengths grow by the factor returned."""
        self.span = min(1.0, SPAN_OVER_SIZE * self.varied.size(point.z[-1]))
        factor = self.dot(point.tangent, point.tangent) ** 0.5
        point.tangent = point.tangent / factor
        return factor

    def distance(self, a: Array, b: Array) -> float:
        return self.dot(a - b, a - b) ** 0.5

    def point(self, guess: Array, normal: Array, reach: float, noise: float = 0.0) -> Point | None:
        """Where the curve meets the hyperplane through a guess, if that is near. Its tangent is along the normal."""
        newton = self.gauged.newton
        guess = self.chart.normalise(guess.copy())
        newton.confine(np.append(normal[:-1] * self.metric, normal[-1] / self.span**2), guess)
        control = corrector(self._system, self.scales, reach, TOLERANCE, noise)
        z = newton.solve(self._system.residual, 1.0, guess, control)
        if z is None:
            return None
        tangent = newton.solve_linear(self.along_parameter)
        return Point(z, tangent / self.dot(tangent, tangent) ** 0.5)

    def between(self, a: Point, b: Point, fraction: float) -> Array:
        """On the cubic through two points."""
        chart = self.chart
        t = fraction
        length = self.distance(a.z, b.z)
        start, end = (chart.to_local(point.z) for point in (a, b))
        leaving, arriving = (chart.local_changes(point.tangent, point.z) for point in (a, b))
        bow = length * t * (1 - t) * ((1 - t) * leaving - t * arriving)
        return chart.to_global(start + t * t * (3 - 2 * t) * (end - start) + bow)
