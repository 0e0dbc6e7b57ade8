"""What is done between the steps of a run: looking at the stop condition, and writing files."""

import os
import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.errors import InputError, SolveError, is_on_every_rank, meet, visiting
from rodfem.io import files
from rodfem.io.animation import animate_run
from rodfem.io.reruns import KeptCheckpoint, KeptSeries, behind
from rodfem.model.problem import Problem
from rodfem.parts.solution import Solution
from rodfem.queries.trajectory import Trajectory
from rodfem.results.history import History
from rodfem.results.state import State
from rodfem.solvers.time.step import Step
from rodfem.values.checks import real
from rodfem.values.readings import Readings

type FileName = str | os.PathLike[str]
CHECKPOINT_SECONDS = 5
BISECTIONS = 30  # which find the time of a stop to a billionth of its step


class _Watched(State):
    """Its queries first learn whether another rank has left the stop condition, and will never join them."""

    def _together(self) -> Solution:
        meet(self.problem.comm)
        return self.solution


class Condition:
    """A user's stop condition, looked at twice in each step. Collective."""

    def __init__(self, trajectory: Trajectory, function: Callable[[State], Any]) -> None:
        self._trajectory = trajectory
        self._function = function
        self._sign = 0.0  # that of the first number other than zero that the function has given

    def _met(self, time: float) -> bool:
        state = _Watched(self._trajectory.solution_at(time))
        with visiting(state.problem.comm):
            value = self._function(state)
            if not isinstance(value, bool | np.bool_):
                value = real(value, "the result of stop")
                self._sign = self._sign or np.sign(value)
                value = value * self._sign < 0
        return any(state.problem.comm.allgather(bool(value)))

    def met_in(self, step: Step) -> float | None:
        if self._trajectory.log.steps == 1 and self._met(step.start):
            return step.start

        low = step.start
        for high in ((step.start + step.end) / 2, step.end):
            if self._met(high):
                return self._first_met(low, high)
            low = high
        return None

    def _first_met(self, low: float, high: float) -> float:
        """By bisection between a time at which it is not met and one at which it is."""
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if self._met(middle):
                high = middle
            else:
                low = middle
        return high


class Recorder:
    """Writes frames and checkpoints as the run goes, through all its passes on finer meshes. Collective."""

    def __init__(
        self,
        problem: Problem,
        readings: Readings,
        until: float,
        output: FileName | None,
        frames: int,
        checkpoint: FileName | None,
    ) -> None:
        self._comm = comm = problem.comm
        shown = None if output is None else files.checked_target(comm, output, (".pvd", ".gif"))
        saved = None if checkpoint is None else files.checked_target(comm, checkpoint, (".npz",))
        for target in filter(None, (shown, saved)):
            files.check_writable(comm, target)

        self._checkpoint = KeptCheckpoint(problem, readings, saved) if saved else None
        self._animation = shown if shown and shown.suffix.lower() == ".gif" else None
        self._series = None
        if shown and not self._animation:
            foreign = bool(self._checkpoint and self._checkpoint.foreign)
            self._series = KeptSeries(comm, shown, readings.time, foreign)
        self._frame_times = np.linspace(readings.time, until, frames)
        self._has_begun = False

    def begin(self, trajectory: Trajectory) -> None:
        """Start a pass, which is the whole run on one mesh."""
        self._trajectory = trajectory
        self._has_begun = True
        self._due = self._frame_times[::-1].tolist()  # the next is last
        self._saved_at = -np.inf  # by the clock
        self._saved_end = -np.inf  # in the time of the run
        if self._series:
            self._series.restart()

    def update(self) -> None:
        """After a step."""
        self._write_frames()
        if self._checkpoint and self._comm.bcast(clock.monotonic() - self._saved_at > CHECKPOINT_SECONDS):
            self._save()

    def flush(self) -> None:
        """At the end of a pass."""
        self._save()
        self._write_frames()
        if self._series and self._due:
            self._series.add(self._state(self._trajectory.end))
            self._due = []

    def conclude(self) -> None:
        """The run is finished, so its files get the names that were asked for."""
        for kept in filter(None, (self._checkpoint, self._series)):
            kept.conclude()
        if self._animation:
            animate_run(self._trajectory, len(self._frame_times), self._animation)
            if self._comm.rank == 0:
                behind(self._animation).unlink(missing_ok=True)

    def rescue(self, error: BaseException) -> None:
        """Give an error the history, and write what there is. If a rank is alone here, the last checkpoint must do."""
        if not self._has_begun:
            return
        vars(error)["history"] = History(self._trajectory)
        if not is_on_every_rank(error, self._comm):
            return
        try:
            self.flush()
            if self._animation:
                taken = self._comm.bcast(self._animation.exists())
                target = behind(self._animation) if taken else self._animation
                animate_run(self._trajectory, len(self._frame_times), target)
        except (OSError, InputError, SolveError, MemoryError) as second:
            error.add_note(f"The files of the run could not be brought up to date: {second}")

    def _state(self, time: float) -> State:
        return State(self._trajectory.solution_at(time))

    def _write_frames(self) -> None:
        while self._series and self._due and self._due[-1] <= self._trajectory.end:
            self._series.add(self._state(self._due.pop()))

    def _save(self) -> None:
        end = self._trajectory.end
        if self._checkpoint and end != self._saved_end:
            self._checkpoint.add(self._state(end))
            self._saved_at = clock.monotonic()
            self._saved_end = end
