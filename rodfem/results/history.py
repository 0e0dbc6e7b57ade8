"""The motion of a rod over a time."""

from __future__ import annotations

import os
import tempfile
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.io import animation, files, series
from rodfem.parts.solution import Solution
from rodfem.queries import energy
from rodfem.results.state import State
from rodfem.solvers.time.step import Step
from rodfem.values.checks import real, real_array, whole
from rodfem.values.readings import reading

IN_MEMORY = 2**24  # bytes of steps on a rank; more go to a temporary file


class History:
    """All methods are collective.

    Attributes:
        stopped: Whether the run ended at its `stop` condition.
    """

    def __init__(self, first: Solution, statistics: Statistics) -> None:
        self.first, self.statistics, self.stopped = first, statistics, False
        self.comm = first.problem.comm
        self._store = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._times, self._step_bytes = array("d", [first.readings.time]), 0

    def append(self, step: Step) -> None:
        with on_every_rank(self.comm):
            self._store.seek(self._step_bytes * (len(self._times) - 1))
            self._step_bytes = self._store.write(step.to_array())
        self._times.append(step.end)
        self.statistics.steps += 1

    def stop_at(self, time: float) -> None:
        self._times[-1], self.stopped = time, True

    def steps(self) -> Iterator[tuple[Step, float]]:
        """Each step, with the time up to which it counts."""
        return ((self._step(i), self._times[i + 1]) for i in range(len(self._times) - 1))

    def _step(self, index: int) -> Step:
        self._store.seek(self._step_bytes * index)
        return Step.from_array(np.frombuffer(self._store.read(self._step_bytes)), len(self.first.x))

    @property
    def times(self) -> Array:
        """The start of the run and the ends of its steps."""
        return np.array(self._times)

    @property
    def end(self) -> float:
        return self._times[-1]

    def state(self, t: float) -> State:
        """The state at any time of the run."""
        start, end = self._times[0], self.end
        with on_every_rank(self.comm):
            time = real(t, "t")
            if not start - 1e-9 * (end - start) <= time <= end + 1e-9 * (end - start):
                raise InputError(f"t = {time:g} is not in the run, which goes from {start:g} to {end:g}")
        if len(self._times) == 1:
            return State(self.first, self.statistics)
        step = self._step(min(max(bisect_left(self._times, time) - 1, 0), len(self._times) - 2))
        return State(self.solution_in(step, time), self.statistics)

    def solution_in(self, step: Step, time: float) -> Solution:
        time, first = min(max(time, step.start), step.end), self.first
        x, w, a, accelerations, material = step.at(time)
        readings = first.readings.copy()
        readings.time = time
        with on_every_rank(first.problem.comm), reading(readings):
            flow = Flow.steady(first.problem).moved(accelerations, *material.tolist())
            stations = first.stations.reread(first.problem)
        return replace(first, stations=stations, flow=flow, readings=readings, x=x, rates=(w, a))

    def states(self, times: Any) -> Iterator[State]:
        return (self.state(time) for time in real_array(times, "times").ravel())

    @property
    def samples(self) -> list[State]:
        """Some states from all along the run."""
        return list(self.states(np.linspace(self._times[0], self.end, 12)[1:]))

    @property
    def error(self) -> float:
        """The largest estimated error that the mesh leaves in the `samples`, over the length."""
        return float(np.max([state.error for state in self.samples]))

    def energy(self) -> energy.EnergyBalance:
        """The balance of energy at `times`. It is worked out on the first call, which takes longer than the run."""
        if getattr(self, "_energy", None) is None or len(self._energy.times) != len(self._times):
            self._energy: energy.EnergyBalance = energy.balance(self)
        return self._energy

    def save(self, path: str | os.PathLike[str], frames: int = 100) -> None:
        """Write states at even times as a ParaView series (`.pvd`) or as an animation (`.gif`)."""
        comm = self.comm
        target = files.checked_target(comm, path, (".pvd", ".gif"))
        times = np.linspace(self._times[0], self.end, whole(frames, "frames", 2))
        if target.suffix.lower() == ".gif":
            animation.animate_history(self, times, target)
        else:
            writer = series.Series(comm, target)
            for state in self.states(times):
                writer.add(state)
            writer.remove_other_frames()

    def __repr__(self) -> str:
        return f"<History from t = {self._times[0]:g} to {self.end:g} in {self.statistics.steps} steps>"
