"""What is done between the steps of a run: looking at the stop condition, and writing files."""

import os
import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.errors import InputError, SolveError, is_on_every_rank, meet, visiting
from rodfem.fem.profile import Profile
from rodfem.io import files
from rodfem.io.reruns import KeptCheckpoint, KeptSeries, behind
from rodfem.model.problem import Problem
from rodfem.results.history import History
from rodfem.results.state import State
from rodfem.solvers.time.step import Step
from rodfem.values.checks import real
from rodfem.values.readings import Readings

type FileName = str | os.PathLike[str]
CHECKPOINT_SECONDS = 5


class _Watched(State):
    """Its queries first learn whether another rank has left the stop condition, and will never join them."""

    @property
    def profile(self) -> Profile:
        meet(self.problem.comm)
        return super().profile


class Condition:
    """A user's stop condition, looked at twice in each step. Collective."""

    def __init__(self, history: History, function: Callable[[State], Any]) -> None:
        self._history, self._function, self._sign = history, function, 0.0

    def _met(self, time: float) -> bool:
        state = self._history.state(time)
        with visiting(state.problem.comm):
            value = self._function(_Watched(state.solution, state.statistics))
            if not isinstance(value, bool | np.bool_):
                value = real(value, "the result of stop")
                self._sign = self._sign or np.sign(value)
                value = value * self._sign < 0
        return any(state.problem.comm.allgather(bool(value)))

    def met_in(self, step: Step) -> float | None:
        if self._history.statistics.steps == 1 and self._met(step.start):
            return step.start
        low = step.start
        for high in ((step.start + step.end) / 2, step.end):
            if self._met(high):
                for _ in range(30):
                    middle = (low + high) / 2
                    low, high = (low, middle) if self._met(middle) else (middle, high)
                return high
            low = high
        return None


class Recorder:
    """Writes frames and checkpoints as the run goes, through all its passes on finer meshes. Collective.

    Attributes:
        history: That of the latest pass.
    """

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
            self._series = KeptSeries(comm, shown, readings.time, bool(self._checkpoint and self._checkpoint.foreign))
        self._frame_times = np.linspace(readings.time, until, frames)
        self.history: History | None = None

    def begin(self, history: History) -> None:
        self.history, self._due = history, self._frame_times[::-1].tolist()
        self._saved_at, self._saved_end = -np.inf, -np.inf  # by the clock, and in the run
        if self._series:
            self._series.restart()

    def update(self, history: History) -> None:
        """After a step."""
        self._write_frames(history)
        if self._checkpoint and self._comm.bcast(clock.monotonic() - self._saved_at > CHECKPOINT_SECONDS):
            self._save(history)

    def flush(self, history: History) -> None:
        """At the end of a pass."""
        self._save(history)
        self._write_frames(history)
        if self._series and self._due:
            self._series.add(history.state(history.end))
            self._due = []

    def conclude(self, history: History) -> None:
        """The run is finished, so its files get the names that were asked for."""
        for kept in filter(None, (self._checkpoint, self._series)):
            kept.conclude()
        if self._animation:
            history.save(self._animation, len(self._frame_times))
            if self._comm.rank == 0:
                behind(self._animation).unlink(missing_ok=True)

    def rescue(self, error: BaseException) -> None:
        """Give an error the history, and write what there is. If a rank is alone here, the last checkpoint must do."""
        if self.history is None:
            return
        vars(error)["history"] = self.history
        if not is_on_every_rank(error, self._comm):
            return
        try:
            self.flush(self.history)
            if self._animation:
                taken = self._comm.bcast(self._animation.exists())
                self.history.save(behind(self._animation) if taken else self._animation, len(self._frame_times))
        except (OSError, InputError, SolveError, MemoryError) as second:
            error.add_note(f"The files of the run could not be brought up to date: {second}")

    def _write_frames(self, history: History) -> None:
        while self._series and self._due and self._due[-1] <= history.end:
            self._series.add(history.state(self._due.pop()))

    def _save(self, history: History) -> None:
        if self._checkpoint and history.end != self._saved_end:
            self._checkpoint.add(history.state(history.end))
            self._saved_at, self._saved_end = clock.monotonic(), history.end
