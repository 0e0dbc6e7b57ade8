"""The numbering of a rank's unknowns: along its cells, then those of its stations and supports, and scalars."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from rodfem.algebra import Array, product, pure, unrotate
from rodfem.core.unknowns import Kind, Role, Unit, Unknowns
from rodfem.fem.mesh import Mesh
from rodfem.fem.stations import Hold, Stations
from rodfem.forms.layout import (
    AT_GAUSS_POINTS,
    AT_NODES,
    AT_STATION,
    AT_SUPPORT,
    AT_VERTICES,
    OF_A_STATION,
    OF_A_SUPPORT,
    OF_FRAMES,
    SIZES,
    Layout,
)
from rodfem.linalg.chain import Group, joined_ids
from rodfem.linalg.distribution import Distribution
from rodfem.model.problem import Problem
from rodfem.polynomials import gauss_rule, lobatto_rule

FILLING = ("n", "P", "M", "multiplier", "r")  # from the unknown whose elimination fills the factors most to the least


CELLS, STATIONS, SUPPORTS = range(3)  # the groups of blocks

KINDS = {
    "r": Kind(Role.POSITION, Unit.LENGTH, measure=1),
    "P": Kind(Role.ROTATION, Unit.ONE, measure=2),  # a quaternion changes by half the angle
    "multiplier": Kind(Role.REACTION, Unit.FORCE),
    "n": Kind(Role.STRESS, Unit.FORCE, measure=1),
    "M": Kind(Role.STRESS, Unit.MOMENT, measure=1),
    "n_upwind": Kind(Role.AUXILIARY, Unit.FORCE, equation=Unit.FORCE),
    "M_upwind": Kind(Role.AUXILIARY, Unit.MOMENT, equation=Unit.MOMENT),
    "point_force": Kind(Role.RESULTANT, Unit.FORCE, equation=Unit.FORCE),
    "point_moment": Kind(Role.RESULTANT, Unit.MOMENT, equation=Unit.MOMENT),
    "reaction_force": Kind(Role.REACTION, Unit.FORCE),
    "reaction_moment": Kind(Role.REACTION, Unit.MOMENT),
}


class Space:
    """Args:
        scalars: The kinds of the unknowns that are the same all along, by the name of each set.

    Attributes:
        index: For each unknown by name, its places in a vector, indexed (component, cell or station, point).
        groups: The blocks of the matrix: the cells, the stations and the supports of this rank.
        station_row, support_row: The numbers of those blocks in their groups, by arclength.
        embedding: For each unknown that lacks components, the matrix that gives it all.
    """

    def __init__(
        self, problem: Problem, mesh: Mesh, stations: Stations, framed: bool, scalars: Mapping[str, Sequence[Kind]]
    ) -> None:
        rod = problem.rod
        self.rod = rod
        self.mesh = mesh
        self.degree = mesh.degree
        self.planar = problem.plane is not None
        self.viscous = rod.section.damping.may_be_nonzero
        self.layout = layout_of(problem, framed, scalars)
        self.origin = rod.curve.position(np.array(0.0))
        self.nodes = mesh.points(lobatto_rule(mesh.degree)[0])
        self.gauss_points = mesh.points(gauss_rule(mesh.degree)[0])
        self.read_references()

        self.embedding = {} if problem.plane is None else self._embedding(problem.plane, stations)
        if not framed:
            self.embedding |= {name: np.zeros((SIZES[name][0], 0)) for name in OF_FRAMES}

        self.index: dict[str, Array] = {}
        self._per_vertex = self.layout.count(AT_NODES + AT_VERTICES if self.viscous else AT_NODES)
        size = self._number_cells()
        size = self._number_stations(stations, size)
        self.distribution = self._distribute(size)
        self._own_distribution = self.distribution  # without the scalars
        self.scalar_kinds = [kind for kinds in scalars.values() for kind in kinds]
        self._number_scalars(size)

    @cached_property
    def unknowns(self) -> Unknowns:
        """Collective."""
        own = self._own_distribution
        shares = np.ones(own.size)
        # The equations for the unit length of quaternions shrink with their cells.
        shares[self.index["multiplier"]] = self.node_shares[self.index["r"][: self.layout.size("multiplier")]]
        places = [(kind, self.index[name]) for name, kind in KINDS.items()]
        return Unknowns(own, self.groups, places, shares).with_scalars(self.scalar_kinds)

    def _number_cells(self) -> int:
        """Returns how many unknowns they have."""
        mesh = self.mesh
        degree = self.degree
        cells = mesh.last - mesh.first
        per_vertex = self._per_vertex
        per_node = self.layout.count(AT_NODES)
        per_point = self.layout.count(AT_GAUSS_POINTS)
        self._stride = stride = degree * (per_node + per_point) + per_vertex - per_node

        # Basix puts both vertices first. Here the second follows the inside, as the first of the next cell.
        node, upwind = np.split(np.arange(per_vertex), [per_node])
        inside = per_vertex + _numbers_inside(degree, self.layout.at_points)
        in_cell = np.concatenate([node, stride + node, inside, upwind, stride + upwind])
        ids = np.add.outer(stride * np.arange(cells), in_cell, dtype=np.int32, casting="unsafe")

        size = cells * stride
        if self.rod.closed and mesh.pieces == 1:  # the last vertex is the first
            ids[-1:] %= size
        elif cells:
            size += per_vertex
        self.groups: list[Group] = [(ids, np.arange(cells) + 0.5)]

        nodal = (degree + 1) * per_node
        self.gauss_entries = slice(nodal, nodal + degree * per_point)
        upwind_ends = 2 if self.viscous else 0
        self._name(AT_NODES, ids[:, :nodal].reshape(cells, degree + 1, per_node))
        self._name(AT_GAUSS_POINTS, ids[:, self.gauss_entries].reshape(cells, degree, per_point))
        self._name(AT_VERTICES, ids[:, self.gauss_entries.stop :].reshape(cells, upwind_ends, per_point))
        return size

    def _distribute(self, size: int) -> Distribution:
        """Neighbouring ranks share the unknowns of the vertex at which the rod is cut between them."""
        mesh = self.mesh
        closed = self.rod.closed
        rank = mesh.comm.rank
        cells = mesh.last - mesh.first

        cuts = []  # the local start, the number of the cut, and whether the next rank owns it
        if cells and mesh.pieces > 1:
            if rank > 0 or closed:
                cuts.append((0, (rank - 1) % mesh.pieces, False))
            if rank < mesh.pieces - 1 or closed:
                cuts.append((cells * self._stride, rank, True))
        start, number, owned_by_next = np.array(cuts, dtype=int).reshape(-1, 3, 1).transpose(1, 0, 2)

        vertex = np.arange(self._per_vertex)
        shared = (start + vertex).ravel()
        slots = (self._per_vertex * number + vertex).ravel()
        ghost = np.repeat(owned_by_next == 1, self._per_vertex)
        all_cuts = mesh.pieces if closed and mesh.pieces > 1 else mesh.pieces - 1
        return Distribution(mesh.comm, size, shared, slots, ghost, all_cuts * self._per_vertex)

    def _number_stations(self, stations: Stations, size: int) -> int:
        """They follow the first `size` unknowns. Returns how many there are then."""
        mesh = self.mesh
        supported = {hold.s for hold in stations.holds}
        width = self.layout.count(AT_STATION)
        local_cells = mesh.cell_at(np.array(stations.s)) - mesh.first

        self.station_row: dict[float, int] = {}
        self.support_row: dict[float, int] = {}
        blocks: dict[int, list[tuple[Array, int]]] = {STATIONS: [], SUPPORTS: []}
        for s, cell in zip(stations.s, local_cells.tolist(), strict=True):
            if not 0 <= cell < mesh.last - mesh.first:
                continue
            end = 1 if s == self.rod.length else 0
            r, P = self.index["r"][:, cell, end], self.index["P"][:, cell, end]
            ids = np.concatenate([r, P, size + np.arange(width)])
            self.station_row[s] = len(blocks[STATIONS])
            blocks[STATIONS].append((ids, cell + end))
            size += width
            if s in supported:
                self.support_row[s] = len(blocks[SUPPORTS])
                blocks[SUPPORTS].append((np.append(ids, size + np.arange(width)), cell + end))
                size += width

        for group, names, own in ((STATIONS, OF_A_STATION, AT_STATION), (SUPPORTS, OF_A_SUPPORT, AT_SUPPORT)):
            ids = np.array([ids for ids, _ in blocks[group]], np.int32).reshape(-1, self.layout.count(names))
            places = np.array([place for _, place in blocks[group]], float)
            self.groups.append((ids, places))
            self._name(own, ids[:, None, -width:])
        return size

    def _number_scalars(self, size: int) -> None:
        """Every rank has them last, and every cell has them all."""
        for name, slots in self.layout.scalar_slots(size).items():
            self.index[name] = np.array(slots, np.int32)

        scalars = self.index["scalars"]
        ids, places = self.groups[CELLS]
        self.size = size + len(scalars)
        if len(scalars):
            self.groups[CELLS] = np.hstack([ids, np.tile(scalars, (len(ids), 1))]), places
            if not len(ids):  # the solver knows unknowns by their blocks
                self.groups.append((scalars[None], np.zeros(1)))
            self.distribution = self.distribution.bordered(len(scalars))

    @property
    def point_ids(self) -> Array:
        """Those of each station and then of its support, along the rod."""
        rows = []
        for s, row in self.station_row.items():
            rows.append(self.groups[STATIONS][0][row])
            if s in self.support_row:
                rows.append(self.groups[SUPPORTS][0][self.support_row[s]])
        return joined_ids(rows)

    def _name(self, names: tuple[str, ...], ids: Array) -> None:
        for name, slots in self.layout.slots(names).items():
            self.index[name] = ids[:, :, slots.start : slots.stop].transpose(2, 0, 1)

    def _embedding(self, normal: Array, stations: Stations) -> dict[str, Array]:
        directions, axes = stations.bases
        return {
            **dict.fromkeys(("r", "n", "n_upwind", "point_force"), directions),
            "P": np.column_stack([(1, 0, 0, 0), pure(normal)]),
            **dict.fromkeys(("M", "M_upwind"), unrotate(self.rod.frames(np.array(0.0)), normal)[:, None]),
            "point_moment": axes,
        }

    @cached_property
    def ids(self) -> Array:
        """Those of all groups, one after the other."""
        return joined_ids([ids for ids, _ in self.groups])

    def get(self, x: Array, name: str) -> Array:
        """An unknown with all its components. Positions are from the `origin`."""
        return self.embed(name, x[self.index[name]])

    def embed(self, name: str, stored: Array) -> Array:
        return _applied(self.embedding[name], stored) if name in self.embedding else stored

    def stored(self, name: str, values: Array) -> Array:
        """The inverse of `embed`: only the components that are stored."""
        return _applied(self.embedding[name].T, values) if name in self.embedding else values

    def put(self, x: Array, name: str, values: Array) -> None:
        x[self.index[name]] = self.stored(name, values)

    def at_support(self, x: Array, hold: Hold) -> tuple[Array, Array, Array, Array]:
        """`r`, `P` and the reaction's force and moment at a support of this rank."""
        stored = x[self.groups[SUPPORTS][0][self.support_row[hold.s]]]
        part = {name: stored[slots.start : slots.stop] for name, slots in self.layout.slots(OF_A_SUPPORT).items()}
        force = part["reaction_force"] @ hold.directions
        moment = part["reaction_moment"] @ hold.axes
        return self.embed("r", part["r"]), self.embed("P", part["P"]), force, moment

    def filled(self, values: dict[str, float]) -> Array:
        """A vector with one number for all entries of each named unknown, and zero elsewhere."""
        x = np.zeros(self.size)
        for name, value in values.items():
            x[self.index[name]] = value
        return x

    def normalise(self, x: Array) -> Array:
        """Give the nodal quaternions unit length, in place."""
        P = x[self.index["P"]]
        x[self.index["P"]] = P / np.sqrt((P * P).sum(axis=0))
        return x

    @cached_property
    def node_shares(self) -> Array:
        """For each entry at a node, the fraction of the rod's length that the node stands for."""
        shares = np.zeros(self.size)
        first = self.index["r"][0]
        weights = np.outer(np.diff(self.mesh.local) / self.rod.length, lobatto_rule(self.degree)[1])
        np.add.at(shares, first.ravel(), weights.ravel())
        self.distribution.add_shares(shares)
        shares[self.index["r"]] = shares[self.index["P"]] = shares[first]
        return shares

    def frames(self, x: Array) -> Array:
        """The quaternions at the nodes."""
        return product(self.get(x, "P"), self.node_references)

    def read_references(self) -> None:
        self.node_references = self.rod.reference_frames(self.nodes)


def layout_of(problem: Problem, framed: bool, scalars: Mapping[str, Sequence[Kind]]) -> Layout:
    counts = tuple((name, len(kinds)) for name, kinds in scalars.items() if kinds)
    return Layout(problem.plane is not None, framed, problem.rod.section.damping.may_be_nonzero, counts)


@cache
def _numbers_inside(degree: int, layout: Layout) -> Array:
    """For the entries of a cell that are at no vertex. The solver eliminates from the highest number down."""
    fillings = []
    for names, points in ((AT_NODES, degree - 1), (AT_GAUSS_POINTS, degree)):
        at_one_point = [FILLING.index(name) for name, slots in layout.slots(names).items() for _ in slots]
        fillings.append(np.tile(at_one_point, points))

    order = np.argsort(np.concatenate(fillings), kind="stable")
    return np.argsort(order)


def _applied(matrix: Array, vectors: Array) -> Array:
    places = vectors.shape[1:]
    columns = vectors.reshape(len(vectors), math.prod(places))
    return (matrix @ columns).reshape(len(matrix), *places)
