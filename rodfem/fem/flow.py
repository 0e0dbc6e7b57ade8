"""How material moves along a rod at one instant."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rodfem.algebra import Array
from rodfem.model.matter import Body, InternalFlow
from rodfem.model.problem import Problem


@dataclass(frozen=True)
class Flow:
    """Attributes:
    all_speeds: At the inlet, at the outlet, and of each fluid relative to the wall.
    accelerations: Their rates.
    growth: The length over the drawn one.
    travel: How much material has come in at the start of the rod.
    """

    problem: Problem
    all_speeds: Array
    accelerations: Array
    fluid_masses: tuple[float, ...]
    growth: float = 1.0
    travel: float = 0.0

    @staticmethod
    def steady(problem: Problem, acceleration: float = 0.0) -> Flow:
        """With the present values of the model."""
        fluids = problem.fluids
        wall = (0.0, 0.0) if problem.speed is None else problem.speed()
        speeds = np.array([*wall, *(fluid.speed().item() for fluid in fluids)])
        rates = np.array([acceleration] * 2 + [0.0] * len(fluids))
        return Flow(problem, speeds, rates, tuple(fluid.rhoA().item() for fluid in fluids))

    def moved(self, accelerations: Array, growth: float, travel: float) -> Flow:
        return replace(self, accelerations=accelerations, growth=growth, travel=travel)

    def driven_by(self, x: Array, *rates: Array) -> Flow:
        """The flow of a solution. Where pulleys drive a belt, `x` holds what its speed gains over the nominal one."""
        machine = self.problem.machine
        if not machine.driven:
            return self

        gain = x[-machine.scalars]
        gain_t = rates[0][-machine.scalars] if rates else 0.0
        wall = np.arange(len(self.all_speeds)) < 2  # the fluids keep their speeds relative to the wall
        return replace(self, all_speeds=self.all_speeds + wall * gain, accelerations=self.accelerations + wall * gain_t)

    @property
    def speeds(self) -> Array:
        return self.all_speeds[:2]

    @property
    def length(self) -> float:
        return self.growth * self.problem.rod.length

    @property
    def fluid_mass(self) -> float:
        return sum(self.fluid_masses)

    def speed_at(self, s: Array, of: Array | None = None) -> Array:
        """The speed `c` past drawn arclengths, or the like of another pair of values at the inlet and the outlet."""
        values = self.all_speeds if of is None else of
        inlet, outlet = values[:2]
        if inlet == outlet:
            return inlet
        return inlet + (outlet - inlet) * s / self.problem.rod.length

    def carried(self, rhoA: Array | float, c: Array | float, power: int) -> Array:
        """The sum of `ρA c^power` over a wall of this mass and speed, and the fluids in it."""
        fluids = zip(self.fluid_masses, self.all_speeds[2:], strict=True)
        return rhoA * c**power + sum(mass * (c + speed) ** power for mass, speed in fluids)

    def in_place_of_the_wall(
        self, matter: InternalFlow | Body, wall: Mapping[str, Array | float]
    ) -> dict[str, Array | float]:
        """What the forms take for a fluid or a body instead of the rod's own data."""
        if isinstance(matter, Body):
            return {"rhoA": matter.mass().item(), "J": np.reshape(matter.inertia(), (3, 1, 1)), "c": 0.0}
        i = self.problem.fluids.index(matter)
        motion = {"c": wall["c"] + self.all_speeds[2 + i], "c_t": wall["c_t"] + self.accelerations[2 + i]}
        return motion | {"rhoA": self.fluid_masses[i], "rhoA_t": 0.0, "J": 0.0}
