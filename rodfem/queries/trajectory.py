"""The steps of a run, from which its solution at any time follows."""

import tempfile
import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rodfem.core.log import Log
from rodfem.errors import on_every_rank
from rodfem.fem.flow import Flow
from rodfem.parts.solution import Solution
from rodfem.solvers.time.step import Step
from rodfem.values.readings import reading

IN_MEMORY = 2**24  # bytes of steps on a rank; more go to a temporary file
SAMPLES = 11  # times at which the mesh is judged


class Trajectory:
    """It grows while the run lasts. All methods are collective.

    Attributes:
        times: The start of the run and the ends of its steps.
        stopped: Whether it has ended at its `stop` condition.
        first_kink: The time from which kinks have run along the rod, as they do once a string has been slack.
    """

    first_kink = np.inf

    def __init__(self, first: Solution, log: Log) -> None:
        self.first = first
        self.log = log
        self.comm = first.problem.comm
        self.stopped = False
        self.times = array("d", [first.readings.time])

        self._step_bytes = 0  # the same for every step
        self._store = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._store.close)

    @property
    def start(self) -> float:
        return self.times[0]

    @property
    def end(self) -> float:
        return self.times[-1]

    def append(self, step: Step) -> None:
        with on_every_rank(self.comm):
            self._store.seek(self._step_bytes * (len(self.times) - 1))
            self._step_bytes = self._store.write(step.to_array())
        self.times.append(step.end)

    def stop_at(self, time: float) -> None:
        self.times[-1] = time
        self.stopped = True

    def steps(self) -> Iterator[tuple[Step, float]]:
        """Each step, with the time up to which it counts."""
        return ((self._step(i), self.times[i + 1]) for i in range(len(self.times) - 1))

    def _step(self, index: int) -> Step:
        self._store.seek(self._step_bytes * index)
        return Step.from_array(np.frombuffer(self._store.read(self._step_bytes)), len(self.first.x), amounts=2)

    def solution_at(self, time: float) -> Solution:
        steps = len(self.times) - 1
        if not steps:
            return self.first
        index = bisect_left(self.times, time) - 1
        return self.solution_in(self._step(min(max(index, 0), steps - 1)), time)

    def solution_in(self, step: Step, time: float) -> Solution:
        first = self.first
        time = float(min(max(time, step.start), step.end))
        x, w, a, accelerations, transported = step.at(time)

        readings = first.readings.copy()
        readings.time = time
        with on_every_rank(self.comm), reading(readings):
            flow = Flow.steady(first.problem).moved(accelerations, *transported.tolist())
            stations = first.stations.reread(first.problem)
        statistics = self.log.statistics()
        return replace(first, stations=stations, flow=flow, readings=readings, x=x, rates=(w, a), statistics=statistics)

    def samples(self) -> list[Solution]:
        """From all along the run."""
        return [self.solution_at(time) for time in np.linspace(self.start, self.end, SAMPLES + 1)[1:]]
