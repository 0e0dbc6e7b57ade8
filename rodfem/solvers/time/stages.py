"""The residuals at all stages of a time step, in one pass."""

from collections.abc import Mapping

from rodfem.algebra import Array
from rodfem.core.context import Context
from rodfem.core.system import System
from rodfem.errors import on_every_rank


class Stages:
    """On a small mesh a call costs more than its work. So each stage has a copy of the terms, with its own data."""

    def __init__(self, system: System, count: int) -> None:
        self._system = system
        self._assembly = system.assembly.stages(count)
        self._times = [system.context.time] * count

    def set(self, contexts: Mapping[int, Context]) -> None:
        """Give each stage its own. The system is left in the last of them. Collective."""
        with on_every_rank(self._system.comm):
            for stage, context in contexts.items():
                self._system.apply(context)
                self._assembly.take(stage)
                self._times[stage] = context.time

    def residuals(self, states: Array) -> Array:
        """From the unknowns and their two rates, indexed (order, stage, unknown). Collective."""
        for term, read in self._system.state_readers.items():
            for stage, x in enumerate(states[0]):
                with self._system.at_time(self._times[stage]):
                    self._assembly.give(stage, term, read(x, False))
        return self._system.distribution.add_shares(self._assembly.vectors(states).T).T
