"""A solved vector of unknowns, with all that gives it meaning."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.errors import on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.functions.survey import Alongs, survey_fields
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Stations
from rodfem.model.problem import Problem
from rodfem.parts.contact.penalty import Penalty
from rodfem.values.readings import Readings, reading

MOST_IDLE_CELLS = 1000
_idle: dict[tuple[object, ...], System] = {}


@dataclass(frozen=True)
class Solution:
    """It keeps no system: those are large."""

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

    def missed(self, profile: Profile) -> Array:
        """For each of this rank's cells, the share of the user's functions that it misses. Collective."""
        problem, alongs, flow, mesh = self.problem, self.stations.alongs, self.flow, profile.mesh
        with reading(self.readings.copy()):
            with on_every_rank(problem.comm):
                if not alongs.holds_at(self.readings.time) or flow.growth != 1:
                    alongs = Alongs(problem, flow.length, material=flow.growth == 1 and not flow.travel)
                missed = alongs.missed(mesh.local, mesh.degree)
            if alongs.has_fields:
                fields = survey_fields(problem, flow.length, profile.positions)
                missed = missed + fields.missed(mesh.vertices, mesh.degree)[mesh.first : mesh.last]
        return missed

    @contextmanager
    def revived(self, dynamic: bool = False) -> Iterator[tuple[System, Readings]]:
        """Its system, while parameters take their values from a copy of its readings. Collective."""
        readings = self.readings.copy()
        with reading(readings):
            system = _idle.pop((self.problem, self.mesh, dynamic, self.penalty and self.penalty.heading), None)
            if system is None:
                system = System(self.problem, self.mesh, self.stations, self.flow, dynamic)
            else:
                system.stations = self.stations
                system.refresh(self.flow)
            if self.penalty:
                system.contacts.engage(self.penalty)
            yield system, readings
        keep_for_reuse(system, dynamic)


def keep_for_reuse(system: System, dynamic: bool) -> None:
    """The states of a run or a path share their mesh, and on a small one a system costs more than its use.

    Ranks might keep different ones, and building one is collective. So a shared rod keeps none.
    """
    mesh, penalty = system.space.mesh, system.contacts.penalty
    if mesh.comm.size == 1 and mesh.cells <= MOST_IDLE_CELLS:
        _idle[system.problem, mesh, dynamic, penalty and penalty.heading] = system
        if len(_idle) > 2:
            del _idle[next(iter(_idle))]
