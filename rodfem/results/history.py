"""The motion of a rod over a time."""

import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rodfem.errors import InputError, on_every_rank
from rodfem.fixed import Fixed
from rodfem.io import animation, files, series
from rodfem.queries.energy import EnergyBalance, balance
from rodfem.queries.trajectory import Trajectory
from rodfem.results.state import State
from rodfem.values.checks import real, real_array, whole

SAME_TIME = 1e-9  # of the run: a time that misses it by less has only been rounded


class History(Fixed):
    """All methods are collective.

    Attributes:
        times: The start of the run and the ends of its steps.
        stopped: Whether the run ended at its `stop` condition.
        statistics: How it was found.
    """

    def __init__(self, trajectory: Trajectory) -> None:
        self.comm = trajectory.comm
        self._trajectory = trajectory
        self.statistics = trajectory.log.statistics()
        self.times = np.array(trajectory.times)
        self.end = trajectory.end
        self.stopped = trajectory.stopped

    def state(self, t: float) -> State:
        """The state at any time of the run."""
        start, end = self._trajectory.start, self.end
        with on_every_rank(self.comm):
            time = real(t, "t")
            rounding = SAME_TIME * (end - start)
            if not start - rounding <= time <= end + rounding:
                raise InputError(f"t = {time:g} is not in the run, which goes from {start:g} to {end:g}")
        return State(self._trajectory.solution_at(time))

    def states(self, times: ArrayLike) -> Iterator[State]:
        return (self.state(time) for time in real_array(times, "times").ravel())

    @cached_property
    def error(self) -> float:
        """The largest estimated error that the mesh leaves at some times all along the run, over the length."""
        return float(np.max([sample.error for sample in self._trajectory.samples()]))

    def energy(self) -> EnergyBalance:
        """The balance of energy at `times`. It is worked out on the first call, which takes longer than the run."""
        return self._energy

    @cached_property
    def _energy(self) -> EnergyBalance:
        return balance(self._trajectory)

    def save(self, path: str | os.PathLike[str], frames: int = 100) -> None:
        """Write states at even times as a ParaView series (`.pvd`) or as an animation (`.gif`)."""
        comm = self.comm
        target = files.checked_target(comm, path, (".pvd", ".gif"))
        frames = whole(frames, "frames", 2)
        if target.suffix.lower() == ".gif":
            animation.animate_run(self._trajectory, frames, target)
        else:
            writer = series.Series(comm, target)
            for state in self.states(np.linspace(self._trajectory.start, self.end, frames)):
                writer.add(state)
            writer.remove_other_frames()

    def __repr__(self) -> str:
        return f"<History from t = {self._trajectory.start:g} to {self.end:g} in {self.statistics.steps} steps>"
