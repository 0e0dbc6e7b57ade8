"""A solved vector of unknowns, with all that gives it meaning."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rodfem.algebra import Array
from rodfem.discrete.flow import Flow
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.penalty import Penalty
from rodfem.discrete.stations import Stations
from rodfem.discrete.system import System
from rodfem.model.problem import Problem
from rodfem.model.values import Readings, reading


@dataclass(frozen=True)
class Solution:
    """It keeps no system: those are large, and hold MPI communicators, of which there are few."""

    problem: Problem
    mesh: Mesh
    stations: Stations
    flow: Flow
    readings: Readings
    x: Array
    rates: tuple[Array, ...] = ()  # the first and the second, if it is in motion
    penalty: Penalty | None = None  # if it has obstacles

    @staticmethod
    def of(system: System, x: Array, readings: Readings, *rates: Array) -> "Solution":
        problem, mesh, penalty = system.problem, system.space.mesh, system.contacts.penalty
        return Solution(problem, mesh, system.stations, system.flow, readings.copy(), x, rates, penalty)

    def system(self, dynamic: bool) -> System:
        """Collective."""
        system = System(self.problem, self.mesh, self.stations, self.flow, dynamic)
        if self.penalty:
            system.contacts.engage(self.penalty)
        return system

    @contextmanager
    def revived(self, dynamic: bool = False) -> Iterator[tuple[System, Readings]]:
        """Its system, while parameters take their values from a copy of its readings. Collective."""
        readings = self.readings.copy()
        with reading(readings):
            yield self.system(dynamic), readings
