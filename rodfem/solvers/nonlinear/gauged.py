"""A Newton solver that holds whatever neutral motions the present state has."""

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.parts.symmetries import Symmetries
from rodfem.solvers.nonlinear.newton import FreeParameter, Newton


class Gauged:
    """All methods are collective."""

    def __init__(
        self,
        system: System,
        scales: Scales,
        x: Array,
        prefix: str,
        statistics: Statistics,
        free: FreeParameter | None = None,
    ) -> None:
        self._new_newton = lambda gauges: Newton(system, scales, gauges, prefix, statistics, free)
        self.symmetries = Symmetries(system, scales)
        self.neutral = self.symmetries.find(x)
        self.newton = self._new_newton(len(self.neutral))
        self._hold(x)

    def regauge(self, x: Array, afresh: bool = False) -> bool:
        """Hold the neutral motions of this state. True if their number has changed.

        A state does not gain symmetries that its loads broke, so unless `afresh` none are sought then.
        """
        if not self.neutral.unbroken and not afresh:
            return False
        self.neutral = self.symmetries.find(x)
        changed = self.newton.gauges != len(self.neutral)
        if changed:
            self.newton.destroy()
            self.newton = self._new_newton(len(self.neutral))
        self._hold(x)
        return changed

    def _hold(self, x: Array) -> None:
        self.newton.hold(self.neutral.vectors * self.symmetries.metric, x)

    def close(self) -> None:
        self.newton.destroy()
