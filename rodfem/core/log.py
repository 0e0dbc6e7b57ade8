"""How a result was found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple


class Stage(NamedTuple):
    """One part of the way, on a mesh with so many unknowns."""

    name: str
    unknowns: int
    steps: int
    iterations: int


@dataclass(frozen=True)
class Statistics:
    """Attributes:
    steps: Along a path, or in time.
    iterations: Of Newton's method; in a steady state, those with a new Jacobian.
    relaxation_iterations: Those of them in which the structure crept.
    stages: What was done, in order.
    """

    unknowns: int = 0
    steps: int = 0
    iterations: int = 0
    relaxation_iterations: int = 0
    stages: tuple[Stage, ...] = field(default=(), repr=False)


class Log:
    """Solvers count their work here. A result keeps the `statistics` of the moment at which it was found."""

    def __init__(self, unknowns: int = 0) -> None:
        self.unknowns = unknowns
        self.steps = self.iterations = self.relaxation_iterations = 0
        self._finished: tuple[Stage, ...] = ()
        self._begun = Stage("", 0, 0, 0)  # with the counts at its start

    def begin(self, name: str) -> None:
        """Work counts for this stage until another begins."""
        if name != self._begun.name or self.unknowns != self._begun.unknowns:
            self._finished = self._stages()
            self._begun = Stage(name, self.unknowns, self.steps, self.iterations)

    @contextmanager
    def interlude(self, name: str) -> Iterator[None]:
        """A stage after which the present one goes on."""
        present = self._begun.name
        self.begin(name)
        try:
            yield
        finally:
            self.begin(present)

    def statistics(self) -> Statistics:
        return Statistics(self.unknowns, self.steps, self.iterations, self.relaxation_iterations, self._stages())

    def _stages(self) -> tuple[Stage, ...]:
        name, unknowns, steps, iterations = self._begun
        stage = Stage(name, unknowns, self.steps - steps, self.iterations - iterations)
        if stage.steps or stage.iterations:
            return (*self._finished, stage)
        return self._finished
