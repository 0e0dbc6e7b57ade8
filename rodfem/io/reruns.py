"""The files of a run, written so that no earlier work is lost. All is collective.

A run that has not got further than the file that it finds writes to `NAME.behind` until it has, or has finished. A file
that it then replaces is kept as `NAME.earlier-…`, if that went further or was of another model.
"""

import hashlib
from pathlib import Path

import numpy as np
from mpi4py import MPI

from rodfem.errors import InputError, on_every_rank
from rodfem.io import checkpoint, export, series
from rodfem.model.problem import Problem
from rodfem.queries.state import RodState
from rodfem.values.readings import Readings

SAME_END = 1e-6  # of the time; where a run stops depends a little on its ranks and steps


def behind(target: Path) -> Path:
    return target.with_name(f"{target.stem}.behind{target.suffix}")


def _earlier(target: Path, *contents: Path) -> Path:
    """Named by the contents, so that a script that is run again and again leaves one copy."""
    digest = hashlib.sha256()
    for path in filter(Path.is_file, contents):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return target.with_name(f"{target.stem}.earlier-{digest.hexdigest()[:8]}{target.suffix}")


class Kept:
    """Args:
    reached: The last time in the file that is there, or None.
    foreign: Whether that is of another model.
    """

    def __init__(self, comm: MPI.Intracomm, target: Path, reached: float | None, foreign: bool) -> None:
        self._comm = comm
        self._target = target
        self.foreign = foreign
        self._reached = -np.inf if reached is None or foreign else reached
        self._inherited = reached is not None  # the target is still an earlier run's
        self._lagging: float | None = None  # the last time that was written behind

    def add(self, state: RodState) -> None:
        self._write(state)
        self._lagging = state.time
        if state.time > self._reached:
            self.conclude()

    def conclude(self) -> None:
        """Let the target be what was added last."""
        if self._lagging is None:
            return
        if self._inherited and (self.foreign or self._reached > self._lagging * (1 + SAME_END)):
            self._set_aside()
        self._take_over()
        self._reached = self._lagging
        self._inherited = False
        self._lagging = None

    def _write(self, state: RodState) -> None:
        raise NotImplementedError

    def _set_aside(self) -> None:
        raise NotImplementedError

    def _take_over(self) -> None:
        raise NotImplementedError


class KeptCheckpoint(Kept):
    def __init__(self, problem: Problem, readings: Readings, target: Path) -> None:
        comm = problem.comm
        target = comm.bcast(target.resolve() if target.resolve().suffix.lower() == ".npz" else target)

        reached = None
        foreign = False
        if comm.bcast(target.is_file() and target.stat().st_size > 0):
            try:
                reached = checkpoint.read(target, problem, readings).readings.time
            except (InputError, OSError):
                reached = 0.0
                foreign = True
        super().__init__(comm, target, reached, foreign)
        self._written = target

    def _write(self, state: RodState) -> None:
        leads = state.time > self._reached and not (self._inherited and self.foreign)
        self._written = self._target if leads else behind(self._target)
        export.save(state, self._written)

    def _set_aside(self) -> None:
        with on_every_rank(self._comm):
            if self._comm.rank == 0 and self._target.exists():
                self._target.replace(_earlier(self._target, self._target))

    def _take_over(self) -> None:
        with on_every_rank(self._comm):
            if self._comm.rank == 0:
                self._written.replace(self._target)
                behind(self._target).unlink(missing_ok=True)


class KeptSeries(Kept):
    """Args:
    start: The time of the run's first frame. Earlier frames of the series that is there stay.
    """

    def __init__(self, comm: MPI.Intracomm, target: Path, start: float, foreign: bool) -> None:
        self._found = series.read_frames(comm, target)
        self._before = [frame for frame in self._found if frame[0] < start]
        reached = self._found[-1][0] if self._found else None
        super().__init__(comm, target, reached, foreign and start == 0)
        self.restart()

    def restart(self) -> None:
        """For a pass on a finer mesh."""
        nothing_to_keep = self._reached == -np.inf and not self._inherited
        place = self._target if nothing_to_keep else behind(self._target)
        self._series = series.Series(self._comm, place, self._before)
        self._tidy = False

    def _write(self, state: RodState) -> None:
        self._series.add(state)

    def _set_aside(self) -> None:
        with on_every_rank(self._comm):
            last_frame = self._target.parent / self._found[-1][1]
            name = _earlier(self._target, self._target, last_frame) if self._comm.rank == 0 else None
        series.Series(self._comm, self._target).moved(self._comm.bcast(name), leaving=len(self._before))

    def _take_over(self) -> None:
        if self._series.target != self._target:
            self._series = self._series.moved(self._target)
        if not self._tidy:
            with on_every_rank(self._comm):
                if self._comm.rank == 0:
                    series.remove(behind(self._target))
            self._tidy = True
