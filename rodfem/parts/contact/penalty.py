"""How soft the obstacles are made, and how smooth their friction."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System

PENALTY = "penalty"  # its name among the settings of a context


@dataclass(frozen=True)
class Penalty:
    """Arrays have one entry for each obstacle.

    Attributes:
        depth: The gap at which the pressure sets in.
        pressure: That at a gap of zero.
        creep: The slip at which friction is 70% of its limit, over the largest speed.
        least_speed: The largest speed counts as no less than this.
        heading: The direction of the flow, or zero if it has none throughout.
        instant: The time over which the velocity of an obstacle is taken, or zero if they stand still.
        engaged, loaded: The parts of the friction, and of the torques, that act.
        resting: The values at which the scalars are held while friction is not engaged.
    """

    depth: Array
    pressure: Array
    creep: Array
    least_speed: float
    heading: int
    instant: float = 0.0
    engaged: float = 1.0
    loaded: float = 1.0
    resting: Array | None = None

    def towards(self, goal: Penalty, part: float) -> Penalty:
        """The penalty that is a part of the way to another."""
        if part == 1:
            return goal
        geometric = {
            name: getattr(self, name) ** (1 - part) * getattr(goal, name) ** part
            for name in ("depth", "pressure", "creep")
        }
        linear = {name: getattr(self, name) * (1 - part) + getattr(goal, name) * part for name in ("engaged", "loaded")}
        return replace(goal, **geometric, **linear)

    def to_array(self) -> Array:
        return np.hstack([self.least_speed, self.heading, self.instant, self.depth, self.pressure, self.creep])

    @staticmethod
    def from_array(numbers: Array) -> Penalty:
        depth, pressure, creep = numbers[3:].reshape(3, -1)
        return Penalty(depth, pressure, creep, float(numbers[0]), int(numbers[1]), float(numbers[2]))


def engage(system: System, penalty: Penalty) -> None:
    """Collective."""
    system.set(system.context._replace(settings={**system.context.settings, PENALTY: penalty}))
