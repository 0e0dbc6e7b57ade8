"""What every solver is given."""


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
        units, weights = self.scales.factors(unknowns) if borders else (self.scales.units, self.scales.weights)
        return LinearSolver(matrix, borders, unknowns.distribution, units, weights, self.options, snes)
