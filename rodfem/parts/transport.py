"""The speeds at which material and fluids pass along a line, as a time integrator sees them."""

from functools import cached_property

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import on_every_rank
from rodfem.fem.flow import Flow
from rodfem.parts.sites import Sites
from rodfem.values.readings import calls_time, reading

LARGEST_LOSS = 0.25  # of the length, in one step


class LineTransport:
    """The `Transport` of the core. Its amounts are the growth of the length and the travel of the material."""

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._problem = sites.problem
        self._to_rates = np.array([[1, 1], [-1, 0]]) / (sites.problem.rod.length, 1)

    @cached_property
    def _timed(self) -> bool:
        return calls_time(lambda: Flow.steady(self._problem))

    def speeds_at(self, times: Array) -> Array:
        if not self._timed:
            return self._sites.flow.all_speeds[None].repeat(len(times), axis=0)

        readings = self._sites.readings.copy()
        speeds = []
        with on_every_rank(self._problem.comm), reading(readings):
            for time in times.tolist():
                readings.time = time
                speeds.append(Flow.steady(self._problem).all_speeds)
        return np.array(speeds)

    def rates(self, speeds: Array) -> Array:
        return speeds[:, :2] @ self._to_rates

    def longest_step(self, transported: Array) -> float:
        inlet, outlet = self._sites.flow.speeds.tolist()
        if outlet <= inlet:
            return np.inf
        return float(LARGEST_LOSS * transported[0] * self._problem.rod.length / (outlet - inlet))

    def admits(self, transported: Array) -> bool:
        return bool(transported[:, 0].min() > 0)
