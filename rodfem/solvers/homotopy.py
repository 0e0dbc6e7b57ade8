"""The one loop that goes along a family of problems, in steps that shrink where they fail."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from rodfem.core.log import Log


class Outcome(NamedTuple):
    """Where a homotopy stands after an attempt, and the step to try from there."""

    at: float
    step: float


class Homotopy(ABC):
    """A family of problems, one for each value of a number. It keeps the solution of the last one reached.

    Attributes:
        name: That of its stage in the log.
    """

    name: str
    end = 1.0

    def has_arrived(self, at: float) -> bool:
        return at == self.end

    def limited(self, at: float, step: float) -> float:
        """The step, or the longest that is safe from here."""
        return step

    @abstractmethod
    def shortest(self, at: float) -> float:
        """The bound on the step at or below which the path is stuck, and must `escape`."""

    def aim(self, at: float, step: float) -> float:
        return min(self.end, at + step)

    @abstractmethod
    def attempt(self, at: float, goal: float) -> Outcome:
        """Go to the goal, or stay and ask for a shorter step."""

    @abstractmethod
    def escape(self, at: float) -> Outcome:
        """Where no step is short enough: get on in some other way, or raise."""


def drive(homotopy: Homotopy, log: Log, at: float = 0.0, step: float = 1.0) -> None:
    """Collective."""
    while not homotopy.has_arrived(at):
        log.begin(homotopy.name)
        step = homotopy.limited(at, step)
        if step > homotopy.shortest(at):
            goal = homotopy.aim(at, step)
            outcome = homotopy.attempt(at, goal)
        else:
            outcome = homotopy.escape(at)
        if outcome.at != at:
            log.steps += 1
        at, step = outcome
