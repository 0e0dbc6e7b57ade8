"""What is done between the steps of a run: looking at the stop condition, and writing files."""

import os
import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.discrete.step import Step
from rodfem.errors import on_every_rank
from rodfem.model.checks import real
from rodfem.results import files
from rodfem.results.history import History
from rodfem.results.series import Series
from rodfem.results.state import State

type FileName = str | os.PathLike[str]
CHECKPOINT_SECONDS = 5


class Condition:
    """A user's stop condition, looked at twice in each step. Collective."""

    def __init__(self, history: History, function: Callable[[State], Any]) -> None:
        self._history, self._function, self._sign = history, function, 0.0

    def _met(self, time: float) -> bool:
        state = self._history.state(time)
        with on_every_rank(state.problem.comm):
            value = self._function(state)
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
    """Writes frames and checkpoints as the run goes. Collective."""

    def __init__(
        self, history: History, until: float, output: FileName | None, frames: int, checkpoint: FileName | None
    ) -> None:
        self._history, self._comm, self._frames = history, history.comm, frames
        self._output = None if output is None else files.checked_target(self._comm, output, (".pvd", ".gif"))
        self._checkpoint = None if checkpoint is None else files.checked_target(self._comm, checkpoint, (".npz",))
        for target in filter(None, (self._output, self._checkpoint)):
            files.check_writable(self._comm, target)
        streams = self._output and self._output.suffix.lower() == ".pvd"
        self._series = Series(self._comm, self._output, history.end) if self._output and streams else None
        self._due, self._saved = np.linspace(history.end, until, frames)[::-1].tolist(), -np.inf

    def _write_frames(self) -> None:
        while self._series and self._due and self._due[-1] <= self._history.end:
            self._series.add(self._history.state(self._due.pop()))

    def update(self) -> None:
        self._write_frames()
        if self._checkpoint and self._comm.bcast(clock.monotonic() - self._saved > CHECKPOINT_SECONDS):
            self._save()

    def finish(self) -> None:
        if self._checkpoint:
            self._save()
        self._write_frames()
        if self._series and self._due:
            self._series.add(self._history.state(self._history.end))
        elif self._output and not self._series:
            self._history.save(self._output, self._frames)

    def _save(self) -> None:
        assert self._checkpoint is not None
        self._history.state(self._history.end).save(self._checkpoint)
        self._saved = clock.monotonic()
