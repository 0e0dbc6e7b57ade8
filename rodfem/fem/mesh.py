"""Where the vertices go, and which rank has which cells."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from mpi4py import MPI

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.machine import from_axis
from rodfem.model.points import SAME_PLACE
from rodfem.model.problem import Problem
from rodfem.model.rod import MOST_CELLS, Rod

# By the place and the side (-1 before it, 1 after it): the thickness of a boundary layer, and its share
# of the cells as against a share of 1 for the whole length.
Layers = Mapping[tuple[float, int], tuple[float, float]]

DEFAULT_DEGREE = 4
MOST_REFINED = 20_000  # cells of a mesh that adapts
NARROWEST = 1e-12  # of the length, for a cell of such a mesh
BESIDE_BREAK = 4 * SAME_PLACE  # of the length: so far from its vertex, a place is surely past a jump

# The degree of a mesh that adapts is 4 at a tolerance above the first of these, 6 above the second, and else 8.
LOOSE_TOLERANCE = 2e-5
TIGHT_TOLERANCE = 2e-10

WAKE_VERTICES = np.array([2, 6, 16])  # where cells end behind a station, in lengths of relaxation
NEGLIGIBLE_WAKE = 0.1  # of tolerance × length; a shorter relaxation gets no cells

# The first mesh round pulleys.
POINTS_TO_FIND_PULLEYS = 17  # in each cell
NEAR_PULLEY = 1.3  # radii from its axis; a cell that comes nearer counts as touching it
NODES_PER_RADIUS_NEAR = 10
NODES_PER_RADIUS_AWAY = 4
MOST_NODES_AWAY = 1600  # over the whole length, however small a pulley is

# The size of the first mesh.
POINTS_TO_MEASURE_TURNING = 257
FEWEST_NODES = 30
# The knots of a spline limit its smoothness, and a cell that holds many turns the rest of the rod unseen.
FEWEST_NODES_ON_SPLINE = 100
NODES_PER_RADIAN = 5
TIE_BREAK = 1e-9  # of a cell; half a cell is then rounded up, whatever the last digits of the shares are

# The grading of cells into a boundary layer.
LAYER_TABLE_POINTS = 1024  # at which the share of the cells is tabulated
LAYER_TABLE_START = 1 / 1024  # of the thickness: how near to the layer's place the first of them is
LAYER_CORE_SHARE = 0.6  # of a layer's cells: those that follow its exponential
LAYER_TAIL_SHARE = 0.4  # the rest, which lead to the outer cells
SIMILAR_THICKNESS = 0.6  # a mesh serves for a layer whose thickness has changed by less than this ratio


class Mesh:
    """Vertices by unstretched arclength. The first ranks each have a run of cells; the others have none."""

    def __init__(self, vertices: Array, comm: MPI.Intracomm, degree: int) -> None:
        self.degree = degree
        self.vertices = vertices
        self.comm = comm
        self.cells = len(vertices) - 1

        self.pieces = min(comm.size, self.cells)
        self.bounds = np.minimum(np.arange(comm.size + 1), self.pieces) * self.cells // self.pieces
        self.first, self.last = self.bounds[comm.rank : comm.rank + 2].tolist()
        self.local = vertices[self.first : self.last + 1]

    def stretched(self, factor: float) -> "Mesh":
        return self if factor == 1 else Mesh(factor * self.vertices, self.comm, self.degree)

    def split(self, parts: Array) -> "Mesh":
        """With each cell in so many equal parts."""
        first_parts = np.cumsum(parts) - parts
        number_in_cell = np.arange(parts.sum()) - np.repeat(first_parts, parts)
        part_sizes = np.repeat(np.diff(self.vertices) / parts, parts)
        starts = np.repeat(self.vertices[:-1], parts) + number_in_cell * part_sizes
        return Mesh(np.append(starts, self.vertices[-1]), self.comm, self.degree)

    def points(self, fractions: Array) -> Array:
        """Arclengths in this rank's cells, indexed (cell, fraction).

        Ends move inside by the least amount, so that data with a jump at a vertex is taken from the cell.
        """
        start, end = self.local[:-1, None], self.local[1:, None]
        return np.clip(start + (end - start) * fractions, np.nextafter(start, end), np.nextafter(end, start))

    def cell_at(self, s: Array, side: int = 1) -> Array:
        cell = np.searchsorted(self.vertices, s, side="right" if side > 0 else "left") - 1
        return np.clip(cell, 0, self.cells - 1)

    def rank_of(self, cell: Array) -> Array:
        return np.searchsorted(self.bounds[1:], cell, side="right")


def merge(fixed: Iterable[float], extra: Iterable[float], length: float) -> Array:
    """The `fixed` places, and those of `extra` that are not next to another, in order."""
    kept = np.unique(np.fromiter(fixed, float))
    added = np.unique(np.fromiter(extra, float))

    apart_from_previous = np.diff(added, prepend=-np.inf) > SAME_PLACE * length
    added = added[apart_from_previous]
    apart_from_fixed = np.abs(nearest(kept, added) - added) > SAME_PLACE * length
    return np.sort(np.append(kept, added[apart_from_fixed]))


def nearest(places: Array, s: Array) -> Array:
    """For each of `s`, the nearest of the sorted `places`."""
    midpoints = (places[1:] + places[:-1]) / 2
    return places[np.searchsorted(midpoints, s)]


def first_mesh(problem: Problem, places: Array, layers: Layers, tolerance: float) -> Mesh:
    """The user's mesh, or one to adapt."""
    rod = problem.rod
    degree = _first_degree(problem, tolerance)
    mesh = Mesh(_place_vertices(rod, degree, places, layers), problem.comm, degree)
    if rod.cells is None and problem.machine.pulleys:
        return _round_pulleys(problem, mesh)
    return mesh


def _first_degree(problem: Problem, tolerance: float) -> int:
    """A high degree pays at a tight tolerance, but not for the kinks of contact."""
    rod = problem.rod
    if rod.degree:
        return rod.degree
    if rod.cells is not None:
        return DEFAULT_DEGREE
    if tolerance > LOOSE_TOLERANCE or problem.machine:
        return 4
    if tolerance > TIGHT_TOLERANCE:
        return 6
    return 8


def with_wakes(problem: Problem, mesh: Mesh, places: Array, tolerance: float) -> Mesh:
    """Viscous material that passes a support or a point load relaxes within speed × damping behind it.

    That hardly shows in the shape, so no estimate finds it. But it changes the frequencies by its share of the length.
    """
    rod = problem.rod
    if problem.speed is None or not rod.section.damping.may_be_nonzero:
        return mesh

    speed = problem.speed()[0]
    downstream = 1 if speed > 0 else -1
    dampings = np.broadcast_to(rod.section.damping(places)[0], places.shape)
    wakes = []
    for place, damping in zip(places.tolist(), dampings.tolist(), strict=True):
        if abs(speed) * damping < NEGLIGIBLE_WAKE * tolerance * rod.length:
            continue
        cell_size = np.diff(mesh.vertices)[mesh.cell_at(np.array(place), downstream)]
        distances = speed * damping * WAKE_VERTICES
        wakes += (place + distances[np.abs(distances) < cell_size / 2]).tolist()

    inside = [s for s in wakes if 0 < s < rod.length]
    return Mesh(merge(mesh.vertices, inside, rod.length), mesh.comm, mesh.degree)


def _round_pulleys(problem: Problem, mesh: Mesh) -> Mesh:
    """Cells so short that no pulley can pass between nodes, and that follow those which the drawing touches."""
    rod = problem.rod
    sizes = np.diff(mesh.vertices)
    fractions = np.linspace(0, 1, POINTS_TO_FIND_PULLEYS)
    points = rod.curve.position(mesh.vertices[:-1, None] + sizes[:, None] * fractions)

    parts = np.ones(mesh.cells)
    for pulley in problem.machine.pulleys:
        radius = pulley.radius().item()
        distances = np.linalg.norm(from_axis(pulley, points), axis=0).min(axis=1)
        spacing_near = radius / NODES_PER_RADIUS_NEAR
        spacing_away = max(radius / NODES_PER_RADIUS_AWAY, rod.length / MOST_NODES_AWAY)
        spacing = np.where(distances < NEAR_PULLEY * radius, spacing_near, spacing_away)
        parts = np.maximum(parts, np.ceil(sizes / (spacing * mesh.degree)))
    return mesh.split(parts.astype(int))


def _first_count(rod: Rod, degree: int, layers: Layers) -> int:
    """An even number of cells that is enough to find the right branch of solutions. Refinement gives the accuracy."""
    s = np.linspace(0, rod.length, POINTS_TO_MEASURE_TURNING)
    turning = np.linalg.norm(rod.curvature(s), axis=0).mean() * rod.length
    fewest = FEWEST_NODES if rod.curve.analytic or rod.curve.taut else FEWEST_NODES_ON_SPLINE
    share_of_layers = sum(share for _, share in layers.values())

    nodes = max(fewest, NODES_PER_RADIAN * turning) * (1 + 2 * share_of_layers)
    if nodes > MOST_CELLS * degree:
        raise InputError(
            f"the rod turns by {turning:.3g} radians, which takes more than the limit of {MOST_CELLS} cells"
        )
    return 2 * int(np.ceil(nodes / (2 * degree)))


def _place_vertices(rod: Rod, degree: int, places: Array, layers: Layers) -> Array:
    """The rod's own vertices, or a count of cells graded into the layers; and the `places` in any case."""
    if isinstance(rod.cells, np.ndarray):
        near = np.abs(nearest(places, rod.cells) - rod.cells) <= SAME_PLACE * rod.length
        return np.sort(np.append(places, rod.cells[~near]))

    cells = rod.cells or _first_count(rod, degree, layers)
    spans = [_span(rod, degree, start, end, layers) for start, end in pairwise(places.tolist())]
    shares = np.cumsum([0] + [share[-1] for _, share in spans])
    cells_before = np.floor(shares / shares[-1] * cells + 0.5 + TIE_BREAK)
    counts = np.maximum(1, np.diff(cells_before)).astype(int)

    runs = []
    for count, (s, share) in zip(counts, spans, strict=True):
        equal_shares = np.arange(count) / count * share[-1]
        runs.append(np.interp(equal_shares, share, s))
    return np.concatenate([*runs, [rod.length]])


def _span(rod: Rod, degree: int, start: float, end: float, layers: Layers) -> tuple[Array, Array]:
    """Arclengths from one fixed place to the next, and the share of the cells up to each.

    In a layer the density of cells follows the root of the error that the layer's exponential would
    leave (Bakhvalov's mesh). A geometric tail leads from there to the outer cells: Gauss rules do not
    damp what is left of a layer, so it must have died before the cells grow.
    """
    inward = ((start, 1), (end, -1))
    here = [(place, side, *layers[place, side]) for place, side in inward if (place, side) in layers]

    s = np.array([start, end])
    for place, side, thickness, _ in here:
        distances = np.geomspace(LAYER_TABLE_START * thickness, end - start, LAYER_TABLE_POINTS)[:-1]
        s = np.append(s, place + side * distances)
    s = np.unique(s.clip(start, end))

    share = (s - start) / rod.length
    for place, side, thickness, weight in here:
        depth = np.abs(s - place) / ((degree + 1) * thickness)
        tail = np.log1p(depth) / np.log1p(rod.length / thickness)
        core = -np.expm1(-depth)
        share += side * weight * (LAYER_CORE_SHARE * core + LAYER_TAIL_SHARE * tail)
    return s, share - share[0]


def layers_differ(first: Layers, second: Layers) -> bool:
    """Whether the mesh for one would serve the other badly."""
    if first.keys() != second.keys():
        return True
    ratios = (thickness / second[key][0] for key, (thickness, _) in first.items())
    return not all(SIMILAR_THICKNESS < ratio < 1 / SIMILAR_THICKNESS for ratio in ratios)
