"""A solved vector of unknowns, with all that gives it meaning."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Log, Statistics
from rodfem.core.task import Task
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.functions.survey import Alongs, survey_fields
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Stations
from rodfem.linalg.options import petsc_options_of
from rodfem.model.loads import Drag
from rodfem.model.problem import Problem
from rodfem.parts.registry import scalars_of
from rodfem.parts.system import LineSystem, Recovered
from rodfem.values.readings import Readings, reading

MOST_IDLE = 2  # systems that are kept for reuse
MOST_IDLE_CELLS = 1000  # a system with more is not kept
UNDER_DRAG = 2  # it has a kink where a part of the velocity vanishes, which passes errors on from cell to cell

_idle: dict[tuple[Problem, Mesh, bool], LineSystem] = {}


@dataclass(frozen=True, eq=False)
class Solution:
    """It keeps no system: those are large. What it works out is collective, and waits until it is asked for.

    Attributes:
        readings: The values that the user's parameters, functions and loads had.
        rates: The first and the second, if it is in motion.
        settings: Those of the context.
    """

    problem: Problem
    mesh: Mesh
    stations: Stations
    flow: Flow
    readings: Readings
    x: Array
    rates: tuple[Array, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    statistics: Statistics = field(default_factory=Statistics)

    @staticmethod
    def of(system: LineSystem, log: Log, x: Array, *rates: Array, recovered: Recovered | None = None) -> "Solution":
        line = system.line
        solution = Solution(
            problem=system.problem,
            mesh=system.space.mesh,
            stations=line.stations,
            flow=line.flow,
            readings=system.sites.readings.copy(),
            x=x,
            rates=rates,
            settings=system.context.settings,
            statistics=log.statistics(),
        )
        if recovered:
            vars(solution)["recovered"] = recovered
        return solution

    @property
    def adapts(self) -> bool:
        """Whether the user has left the mesh to rodfem."""
        return self.problem.rod.cells is None

    def check_lasts(self, analysis: str) -> None:
        if self.rates:
            raise InputError(f"{analysis} needs a steady state, and this one is in motion")
        if self.flow.accelerations[0]:
            raise InputError(f"{analysis} needs a state that lasts, and this one has an acceleration")

    @property
    def scalars(self) -> Array:
        """The unknowns that are the same all along."""
        count = sum(len(kinds) for kinds in scalars_of(self.problem).values())
        return self.x[len(self.x) - count :]

    @cached_property
    def recovered(self) -> Recovered:
        with self.revived(dynamic=bool(self.rates)) as system:
            return system.recover(self.x, *self.rates)

    @property
    def profile(self) -> Profile:
        return self.recovered.profile

    @cached_property
    def error(self) -> float:
        has_drag = any(isinstance(load, Drag) for load in self.problem.loads)
        of_the_mesh = self.profile.largest_error() * (UNDER_DRAG if has_drag else 1)
        return of_the_mesh + float(self.problem.comm.allreduce(self.missed.sum()))

    def excess_missed(self, tol: float) -> Array:
        """What each cell misses over what it may miss, or zeros if all together meet a tolerance."""
        if self.problem.comm.allreduce(self.missed.sum()) > tol:
            return self.missed * self.mesh.cells / tol
        return np.zeros_like(self.missed)

    @cached_property
    def missed(self) -> Array:
        """For each of this rank's cells, the share of the user's functions that it misses."""
        profile = self.profile
        problem, flow = self.problem, self.flow
        alongs = self.stations.alongs
        mesh = profile.mesh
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
    def revived(self, dynamic: bool = False) -> Iterator[LineSystem]:
        """Its system, while parameters take their values from a copy of its readings."""
        with reading(self.readings.copy()):
            system = _idle.pop((self.problem, self.mesh, dynamic), None)
            if system is None:
                system = LineSystem(self.problem, self.mesh, self.stations, self.flow, dynamic, self.settings)
            else:
                system.take_up(self.stations, self.flow, self.settings)
            yield system
        keep_for_reuse(system)

    @contextmanager
    def task(self, petsc_options: Mapping[str, Any] | None = None, dynamic: bool = True) -> Iterator[Task[LineSystem]]:
        """For a solver that goes on from it. Steps that are not finite are refused where they arise."""
        with self.revived(dynamic) as system, petsc_options_of(petsc_options) as options, np.errstate(all="ignore"):
            yield Task(system, system.scales(self.x), options, Log(system.distribution.total_count))


def keep_for_reuse(system: LineSystem) -> None:
    """The states of a run or a path share their mesh, and on a small one a system costs more than its use.

    Ranks might keep different ones, and building one is collective. So a shared rod keeps none.
    """
    mesh = system.space.mesh
    if mesh.comm.size == 1 and mesh.cells <= MOST_IDLE_CELLS:
        _idle[system.problem, mesh, system.sites.dynamic] = system
        if len(_idle) > MOST_IDLE:
            del _idle[next(iter(_idle))]
