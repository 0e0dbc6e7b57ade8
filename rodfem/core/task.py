"""What every solver is given."""

from dataclasses import dataclass
from functools import cached_property

from petsc4py import PETSc

from rodfem.core.chart import Chart
from rodfem.core.log import Log
from rodfem.core.scales import Scales
from rodfem.core.structure import Symmetries
from rodfem.core.system import System
from rodfem.core.unknowns import PLAIN_NUMBER
from rodfem.linalg.chain import BlockMatrix
from rodfem.linalg.options import Options
from rodfem.linalg.solver import LinearSolver


@dataclass(frozen=True, eq=False)
class Task[Solved: System]:
    """A system with its scales, the user's options for PETSc, and the log of the work."""

    system: Solved
    scales: Scales
    options: Options
    log: Log

    @cached_property
    def chart(self) -> Chart:
        return self.system.structure.chart(self.scales)

    @cached_property
    def symmetries(self) -> Symmetries:
        """Collective."""
        return self.system.symmetries(self.scales)

    def linear_solver(self, matrix: BlockMatrix, borders: int = 0, snes: PETSc.SNES | None = None) -> LinearSolver:
        """For a matrix of the system's pattern, and some more scalar unknowns of a size near 1. Collective."""
        unknowns = self.system.unknowns.with_scalars([PLAIN_NUMBER] * borders)
        if borders:
            units, weights = self.scales.factors(unknowns)
        else:
            units, weights = self.scales.units, self.scales.weights
        return LinearSolver(matrix, borders, unknowns.distribution, units, weights, self.options, snes)
