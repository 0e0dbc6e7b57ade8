"""A rod with its flow, supports and loads."""

from collections.abc import Iterable
from contextvars import ContextVar
from copy import copy
from typing import Any

import numpy as np
from mpi4py import MPI

from rodfem.algebra import E3, rotate
from rodfem.errors import InputError
from rodfem.model.loads import Load
from rodfem.model.machine import Machine
from rodfem.model.matter import Body, InternalFlow
from rodfem.model.obstacles import Obstacle
from rodfem.model.place import arclength
from rodfem.model.rod import Rod
from rodfem.model.shapes import nearest_plane
from rodfem.model.supports import Support
from rodfem.values.checks import Immutable, direction, instance, members
from rodfem.values.expressions import Value
from rodfem.values.given import Coordinates, NumberLike, VectorLike
from rodfem.values.quantity import Quantity
from rodfem.values.readings import as_read

AnyLoad = Load | InternalFlow | Body | Obstacle
default_comm: ContextVar[MPI.Intracomm] = ContextVar("comm", default=MPI.COMM_WORLD)

SLIDES_ALONG_ROD = 0.9  # the cosine between a support's free direction and the tangent, above which it is a guide


class Problem(Immutable):
    """All that an analysis needs to know. Every rank of `comm` must state the same problem.

    Args:
        speed: Unstretched length per time, towards larger `s`, or a pair `(inlet, outlet)`.
            Without it the rod is at rest, unless it is a belt that its pulleys drive.
        plane: The normal of a plane that holds all motion, and takes up the loads across it.
        comm: The ranks that share the rod; by default all, and inside `sweep` the one that runs the case.
    """

    def __init__(
        self,
        rod: Rod,
        speed: NumberLike | VectorLike | None = None,
        supports: Iterable[Support] | Support = (),
        loads: Iterable[AnyLoad] | AnyLoad = (),
        plane: Coordinates | None = None,
        comm: MPI.Intracomm | None = None,
    ) -> None:
        self.rod: Rod = instance(rod, "the rod of a problem", Rod, "an rf.Rod")
        self.supports: tuple[Support, ...] = members(supports, "supports", Support, "a Clamp, Pin or Hinge")
        self.loads: tuple[AnyLoad, ...] = members(loads, "loads", AnyLoad, "a load, such as rf.Force(...)")

        obstacles = [load for load in self.loads if isinstance(load, Obstacle)]
        free_to_run = bool(obstacles) and rod.closed and speed is None and self._only_guided()
        self.machine = Machine(obstacles, rod.curve, free_to_run)
        speed = self.machine.nominal_speed if self.machine.driven else speed
        self.speed = None if speed is None else _speeds(speed)
        self.plane = None if plane is None else nearest_plane(rod.curve, direction(plane, "plane"))
        self.comm: MPI.Intracomm = default_comm.get() if comm is None else comm
        instance(self.comm, "comm", MPI.Intracomm, "an mpi4py communicator")

        self.fluids = tuple(load for load in self.loads if isinstance(load, InternalFlow))
        self.bodies = tuple(load for load in self.loads if isinstance(load, Body))
        self._check_mass()

        self.changes_length = self.speed is not None and _ends_differ(speed, self.speed)
        if self.changes_length:
            self._check_changing_length()

    @property
    def placed(self) -> tuple[Support | AnyLoad, ...]:
        """The supports and the point loads."""
        return (*self.supports, *(load for load in self.loads if as_read(load).at is not None))

    @property
    def rotary(self) -> bool:
        """Whether anything may have rotary inertia."""
        return self.rod.section.rhoI.may_be_nonzero or any(body.inertia.may_be_nonzero for body in self.bodies)

    def mass_of_bodies(self) -> float:
        return sum(body.mass().item() for body in self.bodies)

    @property
    def is_polygon(self) -> bool:
        """Whether its spans are straight: it is a uniform string with no mass, and is loaded at points only."""
        section = self.rod.section
        if not section.is_string or section.rhoA.may_be_nonzero or self.rod.closed or self.speed is not None:
            return False
        along = (load for load in self.loads if as_read(load).at is None)
        return all(isinstance(load, Load) and load.acts_on_mass for load in along) and not self.rod.tapered

    def drawn_literally(self) -> "Problem":
        """With its curve through the points just as they were given, which a checkpoint may need."""
        problem = copy(self)
        literal = self.rod.curve.literal
        if literal:
            vars(problem)["rod"] = self.rod.drawn_as(literal())
        return problem

    def _only_guided(self) -> bool:
        """Whether every support slides along the rod."""
        for support in self.supports:
            s = np.array([arclength(support.at, self.rod.length, self.rod.closed)])
            tangent = rotate(self.rod.curve.quaternion(s), E3)
            if not (np.abs(support.free_directions @ tangent) > SLIDES_ALONG_ROD).any():
                return False
        return True

    def _check_mass(self) -> None:
        section = self.rod.section
        if section.rhoA.may_be_nonzero or self.fluids or self.bodies:
            return
        for load in self.loads:
            if isinstance(load, Load) and load.acts_on_mass:
                raise InputError(
                    f"{type(load).__name__} acts on mass, and the model has none: give the section rhoA (or rho), "
                    "or use LineLoad for a weight"
                )

    def _check_changing_length(self) -> None:
        if self.rod.closed:
            raise InputError("a closed loop has no inlet or outlet, so its speed is one number")
        for item in self.placed:
            if not isinstance(item.at, str):
                raise InputError(f'the length changes, so {item} must be at "start" or "end"')


def _speeds(given: object) -> Quantity:
    """One function is one speed, so that it is plain from the problem whether the length changes."""
    if callable(given) or isinstance(given, Value):
        given = [given, given]
    return Quantity(given, "speed", 2, one_for_all=True)


def _ends_differ(given: Any, speeds: Quantity) -> bool:
    """Whether the inlet and the outlet were given different speeds."""
    if np.ndim(np.array(given, dtype=object)) == 0:
        return False
    inlet, outlet = speeds.entries
    # One function that is given twice makes two entries that are not equal.
    return inlet != outlet and given[0] is not given[1]
