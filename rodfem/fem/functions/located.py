"""The data of a load's term. Values that depend on position are read again wherever the rod has got to."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import on_every_rank
from rodfem.fem.functions.jumps import arclengths, points_to_sample, with_jumps
from rodfem.fem.space import Space
from rodfem.polynomials import lagrange, lobatto_rule
from rodfem.values.field import at_positions
from rodfem.values.quantity import Quantity

DIFFERENCE_STEP = 1e-7  # of the length: a thousandth of the narrowest feature that is found
# The offsets of central differences, as columns: none, then forwards along each axis, then backwards.
STENCIL = np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)])


class CellPlaces:
    """Where values that do not depend on position are sampled, in the cells between present arclengths."""

    def __init__(self, vertices: Array, degree: int) -> None:
        self._vertices = vertices
        self._s = arclengths(vertices, np.arange(len(vertices) - 1), points_to_sample(degree))

    def data_of(self, value: Quantity) -> Array:
        table = value(self._s)
        if table.shape[2] == 1:  # it is uniform
            return table
        return with_jumps(table, lambda cells, fractions: value(arclengths(self._vertices, cells, fractions)))


class Located:
    """The values of a load that depend on position.

    Args:
        values: By the names of their symbols.
    """

    def __init__(self, space: Space, values: Mapping[str, Quantity]) -> None:
        self._space = space
        self._values = values
        self._nudge = DIFFERENCE_STEP * space.rod.length

    def blank(self) -> dict[str, float]:
        """Zeros for all that `read` gives."""
        zeros = {prefix + name: 0.0 for name in self._values for prefix in ("", "slope ")}
        return zeros | {"read at": 0.0}

    def read(self, x: Array, slopes: bool) -> dict[str, Array]:
        """The values at a state and, for a Jacobian, their gradients. Collective."""
        stencil = STENCIL if slopes else STENCIL[:, :1]
        offsets = self._nudge * stencil + self._space.origin[:, None]
        r, tables = self._tables(np.nan_to_num(x), offsets)

        data = {"read at": r}
        for name, table in zip(self._values, tables, strict=True):
            data[name] = table[:, 0]
            if slopes:
                forwards, backwards = table[:, 1:4], table[:, 4:]
                data[f"slope {name}"] = np.concatenate(forwards - backwards) / (2 * self._nudge)
        return data

    def _tables(self, x: Array, offsets: Array) -> tuple[Array, list[Array]]:
        """The stored positions of the term's points, and each value there: (component, offset, cell, point)."""
        raise NotImplementedError

    def _at(self, value: Quantity, s: Array, positions: Array) -> Array:
        with on_every_rank(self._space.mesh.comm), at_positions(positions):
            table = value(np.broadcast_to(s, positions.shape[1:]))
        return np.broadcast_to(table, (value.size, *positions.shape[1:]))


class LocatedAtStation(Located):
    """Args:
    ids: The unknowns of the station's position, as a row; none on the other ranks.
    place: Gives its present arclength.
    """

    def __init__(self, space: Space, values: Mapping[str, Quantity], ids: Array, place: Callable[[], Array]) -> None:
        super().__init__(space, values)
        self._ids = ids
        self._place = place

    def _tables(self, x: Array, offsets: Array) -> tuple[Array, list[Array]]:
        r = self._space.embed("r", x[self._ids].T[:, :, None])
        positions = r[:, None] + offsets[:, :, None, None]
        return r, [self._at(value, self._place(), positions) for value in self._values.values()]


class LocatedAlong(Located):
    """Args:
    vertices: Gives the present arclengths of this rank's vertices.
    """

    def __init__(self, space: Space, values: Mapping[str, Quantity], vertices: Callable[[], Array]) -> None:
        super().__init__(space, values)
        self._vertices = vertices
        self._nodes = lobatto_rule(space.degree)[0]
        self._points = points_to_sample(space.degree)
        self._to_points = lagrange(self._nodes, self._points).T

    def _tables(self, x: Array, offsets: Array) -> tuple[Array, list[Array]]:
        nodal = self._space.get(x, "r")
        vertices = self._vertices()
        comm = self._space.mesh.comm
        count = nodal.shape[1]

        # Each offset has its own copy of the cells.
        copies = (nodal[:, None] + offsets[:, :, None, None]).reshape(3, -1, len(self._nodes))
        originals = np.tile(np.arange(count), offsets.shape[1])

        def sample(value: Quantity, cells: Array, fractions: Array) -> Array:
            basis = lagrange(self._nodes, fractions.ravel()).reshape(*fractions.shape, len(self._nodes))
            positions = np.einsum("kcn,cfn->kcf", copies[:, cells], basis)
            return self._at(value, arclengths(vertices, originals[cells], fractions), positions)

        tables = []
        for value in self._values.values():
            table = self._at(value, arclengths(vertices, originals, self._points), copies @ self._to_points)
            table = with_jumps(table, partial(sample, value), lambda here: any(comm.allgather(here)))
            tables.append(table.reshape(value.size, offsets.shape[1], count, self._space.degree))
        return nodal @ self._to_points[:, 2:], tables
