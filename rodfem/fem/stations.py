"""Stations, the vertices at which something acts, and supports with their values read."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rodfem.algebra import Array, exponential, product
from rodfem.errors import InputError
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.mesh import Layers, Mesh, first_mesh, merge, nearest, with_wakes
from rodfem.model.place import arclength
from rodfem.model.problem import Problem
from rodfem.model.shapes import NEARLY_TANGENT
from rodfem.model.supports import Support
from rodfem.values.readings import as_read

# A direction is held if more than this part of it is normal to all that is free.
LEAST_HELD_IN_SPACE = 1e-9
# A plane may come from rounded points. What is free within that rounding of it must not lock.
LEAST_HELD_IN_PLANE = 2 * NEARLY_TANGENT


@dataclass(frozen=True)
class Hold:
    """A support at one time. It moves from `start_position` and `start_rotation` to its target."""

    support: Support
    s: float
    position: Array
    rotation: Array
    start_position: Array
    start_rotation: Array
    drawn_frame: Array
    directions: Array  # orthonormal rows that are held, padded with zero rows
    axes: Array

    @property
    def moves(self) -> bool:
        return bool((self.position != self.start_position).any() or (self.rotation != self.start_rotation).any())

    def reread(self) -> "Hold":
        position = self.position if self.support.position is None else self.support.position()
        return replace(self, position=position, rotation=self.support.rotation())

    def target(self, fraction: float) -> tuple[Array, Array]:
        """The position and the frame, part of the way."""
        rotation = self.rotation + (1 - fraction) * (self.start_rotation - self.rotation)
        position = self.position + (1 - fraction) * (self.start_position - self.position)
        if not rotation.any():
            return position, self.drawn_frame
        return position, product(exponential(rotation), self.drawn_frame)


class Stations:
    """The same on every rank.

    Args:
        alongs: The survey of the problem's functions of arclength, if there is one already.

    Attributes:
        corners: The ends, the joints of the curve, and the places of supports and point loads.
        places: All arclengths that must be vertices: those, and the breaks of the `alongs`.
        s: Those that are stations.
        place_of: The arclength of each support and point load, by its `id`.
    """

    def __init__(self, problem: Problem, alongs: Alongs | None = None) -> None:
        rod = problem.rod
        items = problem.placed
        asked = np.array([arclength(as_read(item).at, rod.length, rod.closed) for item in items])
        self.alongs = alongs or Alongs(problem, rod.length)
        self.corners = merge([0, *rod.curve.joints, rod.length], asked, rod.length)
        self.places = merge(self.corners, self.alongs.breaks, rod.length)
        self.place_of = dict(zip(map(id, items), nearest(self.corners, asked).tolist(), strict=True))
        ends = () if rod.closed else (0.0, rod.length)
        self.s = sorted({*self.place_of.values(), *ends})

        self.bases = _bases(problem.plane)
        holds = (self._hold(problem, support) for support in problem.supports)
        self.holds = sorted(holds, key=lambda hold: hold.s)
        _refuse_shared_places(self.holds, rod.closed)

    def first_mesh(self, problem: Problem, layers: Layers, tol: float) -> Mesh:
        """The user's, or one to adapt that resolves the `alongs` already. Not collective."""
        if problem.is_polygon:  # this is exact, and has no node without mass that could go astray when it is slack
            return Mesh(self.places, problem.comm, 1)
        mesh = first_mesh(problem, self.places, layers, tol)
        if problem.rod.cells is not None:
            return mesh
        return self.alongs.resolving(with_wakes(problem, mesh, self.corners, tol), tol)

    def reread(self, problem: Problem) -> "Stations":
        """The same stations, with the present values of the supports."""
        values = (value for support in problem.supports for value in (support.position, support.rotation))
        if all(value is None or value.fixed is not None for value in (problem.rod.twist, *values)):
            return self
        stations = copy(self)
        if problem.rod.twist.fixed is None:
            stations.holds = [self._hold(problem, hold.support) for hold in self.holds]
        else:
            stations.holds = [hold.reread() for hold in self.holds]
        return stations

    def started_in_place(self, rotations: Mapping[float, Array]) -> "Stations":
        """With each support at its position from the start, and turning from a given rotation or from its own."""
        stations = copy(self)
        stations.holds = [
            replace(hold, start_position=hold.position, start_rotation=rotations.get(hold.s, hold.rotation))
            for hold in self.holds
        ]
        return stations

    def _hold(self, problem: Problem, support: Support) -> Hold:
        s = np.array(self.place_of[id(support)])
        drawn = problem.rod.curve.position(s)
        position = drawn if support.position is None else support.position()

        all_directions, all_axes = self.bases
        directions = _held(support.free_directions, all_directions)
        axes = _held(support.free_axes, all_axes)
        if problem.rod.section.is_string:  # it has no frames to hold
            axes = axes[:0]

        return Hold(
            support,
            float(s),
            position,
            support.rotation(),
            start_position=drawn,
            start_rotation=np.zeros(3),
            drawn_frame=problem.rod.frames(s),
            directions=directions,
            axes=axes,
        )


def _refuse_shared_places(holds: list[Hold], closed: bool) -> None:
    for first, second in pairwise(holds):
        if first.s == second.s:
            hint = "; the end of a loop is its start" if closed else ""
            raise InputError(
                f"{first.support} and {second.support} are at the same place, so their reactions are not "
                f"determined: keep one{hint}"
            )


def _bases(plane: Array | None) -> tuple[Array, Array]:
    """The directions of motion and the axes of rotation that a problem has, as columns."""
    if plane is None:
        return np.eye(3), np.eye(3)
    return np.linalg.svd(plane[None])[2][1:].T, plane[:, None]


def _held(free: Array, basis: Array) -> Array:
    """Orthonormal rows that, within the basis, are normal to all that is free."""
    if not len(free):
        return basis.T
    _, strengths, rows = np.linalg.svd(basis - free.T @ (free @ basis))
    least = LEAST_HELD_IN_SPACE if basis.shape[1] == 3 else LEAST_HELD_IN_PLANE
    is_held = strengths > least
    return is_held[:, None] * rows @ basis.T  # the other rows stay, as zeros
