"""The obstacles of a problem as a part."""

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.parts.admissible import check_travel
from rodfem.parts.contact import calibration
from rodfem.parts.contact.equilibrium import PenaltyMethod
from rodfem.parts.contact.penalty import engage
from rodfem.parts.contact.surfaces import Surfaces
from rodfem.parts.contact.traction import roll_along
from rodfem.parts.line import Start
from rodfem.solvers.nonlinear.equilibrium import Equilibrium


class Obstacles(Surfaces):
    def imposed_tension(self) -> float:
        return calibration.imposed_tension(self.line)

    def mesh_excess(self, x: Array) -> Array:
        return calibration.unresolved_touches(self, x)

    def equilibrium(self, task: Task, start: Start) -> Equilibrium:
        return PenaltyMethod(task, self).equilibrium(start)

    def begin_run(self, system: System, x: Array, until: float, tol: float) -> Array:
        check_travel(self.line)
        given = self.penalty if self.is_engaged else None
        tension = self.imposed_tension()
        scales = system.scales(x, tension)
        engage(system, calibration.in_motion(self.line, scales, tension, given, until, tol))
        return x if given else roll_along(self, x)
