"""A Newton solver that holds whatever neutral motions the present state has."""

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.solvers.nonlinear.newton import FreeParameter, Newton


class Gauged:
    """All methods are collective."""

    def __init__(self, task: Task, x: Array, free: FreeParameter | None = None) -> None:
        self._task = task
        self._free = free
        self.neutral = task.symmetries.find(x)
        self.newton = Newton(task, len(self.neutral), free)
        self._hold(x)

    def regauge(self, x: Array, afresh: bool = False) -> bool:
        """Hold the neutral motions of this state. True if their number has changed.

        A state does not gain symmetries that its loads broke, so unless `afresh` none are sought then.
        """
        if not self.neutral.unbroken and not afresh:
            return False
        self.neutral = self._task.symmetries.find(x)
        changed = self.newton.gauges != len(self.neutral)
        if changed:
            self.newton.close()
            self.newton = Newton(self._task, len(self.neutral), self._free)
        self._hold(x)
        return changed

    def _hold(self, x: Array) -> None:
        self.newton.hold(self.neutral.vectors * self.neutral.metric, x)

    def close(self) -> None:
        self.newton.close()
