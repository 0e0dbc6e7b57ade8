"""Where the vertices go, and which rank has which cells."""

from collections.abc import Iterable, Mapping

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
WAKE = np.array([2, 6, 16])  # where cells end behind a station, in lengths of relaxation
MOST_FIRST_NODES = 1600  # away from the pulleys


class Mesh:
    """Vertices by unstretched arclength. The first ranks each have a run of cells; the others have none."""

    def __init__(self, vertices: Array, comm: MPI.Intracomm, degree: int) -> None:
        self.degree = degree
        self.vertices, self.comm, self.cells = vertices, comm, len(vertices) - 1
        self.pieces = min(comm.size, self.cells)
        self.bounds = np.minimum(np.arange(comm.size + 1), self.pieces) * self.cells // self.pieces
        self.first, self.last = self.bounds[comm.rank : comm.rank + 2].tolist()
        self.local = vertices[self.first : self.last + 1]

    def stretched(self, factor: float) -> "Mesh":
        return self if factor == 1 else Mesh(factor * self.vertices, self.comm, self.degree)

    def split(self, parts: Array) -> "Mesh":
        """With each cell in so many equal parts."""
        within = np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts)
        starts = np.repeat(self.vertices[:-1], parts) + within * np.repeat(np.diff(self.vertices) / parts, parts)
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
    kept, added = np.unique(np.fromiter(fixed, float)), np.unique(np.fromiter(extra, float))
    added = added[np.diff(added, prepend=-np.inf) > SAME_PLACE * length]
    return np.sort(np.append(kept, added[np.abs(nearest(kept, added) - added) > SAME_PLACE * length]))


def nearest(places: Array, s: Array) -> Array:
    return places[np.searchsorted((places[1:] + places[:-1]) / 2, s)]


def first_mesh(problem: Problem, places: Array, layers: Layers, tolerance: float) -> Mesh:
    """The user's mesh, or one to adapt. A high degree pays at a tight tolerance, but not for the kinks of contact."""
    rod = problem.rod
    adapted = 4 if tolerance > 2e-5 or problem.machine else 6 if tolerance > 2e-10 else 8
    degree = rod.degree or (adapted if rod.cells is None else DEFAULT_DEGREE)
    mesh = Mesh(_place_vertices(rod, degree, places, layers), problem.comm, degree)
    return _round_pulleys(problem, mesh) if rod.cells is None and problem.machine.pulleys else mesh


def with_wakes(problem: Problem, mesh: Mesh, places: Array, tolerance: float) -> Mesh:
    """Viscous material that passes a support or a point load relaxes within speed × damping behind it.

    That hardly shows in the shape, so no estimate finds it. But it changes the frequencies by its share of the length.
    """
    rod, wakes = problem.rod, []
    if problem.speed is None or not rod.section.damping.may_be_nonzero:
        return mesh
    speed = problem.speed()[0]
    dampings = np.broadcast_to(rod.section.damping(places)[0], places.shape)
    for place, damping in zip(places.tolist(), dampings.tolist(), strict=True):
        if abs(speed) * damping < 0.1 * tolerance * rod.length:
            continue
        cell = np.diff(mesh.vertices)[mesh.cell_at(np.array(place), 1 if speed > 0 else -1)]
        distances = speed * damping * WAKE
        wakes += (place + distances[np.abs(distances) < cell / 2]).tolist()
    inside = [s for s in wakes if 0 < s < rod.length]
    return Mesh(merge(mesh.vertices, inside, rod.length), mesh.comm, mesh.degree)


def _round_pulleys(problem: Problem, mesh: Mesh) -> Mesh:
    """Cells so short that no pulley can pass between nodes, and that follow those which the drawing touches."""
    rod, sizes, parts = problem.rod, np.diff(mesh.vertices), np.ones(mesh.cells)
    points = rod.curve.position(mesh.vertices[:-1, None] + sizes[:, None] * np.linspace(0, 1, 17))
    for pulley in problem.machine.pulleys:
        radius = pulley.radius().item()
        near = np.linalg.norm(from_axis(pulley, points), axis=0).min(axis=1) < 1.3 * radius
        spacing = np.where(near, radius / 10, max(radius / 4, rod.length / MOST_FIRST_NODES))
        parts = np.maximum(parts, np.ceil(sizes / (spacing * mesh.degree)))
    return mesh.split(parts.astype(int))


def _first_count(rod: Rod, degree: int, layers: Layers) -> int:
    """Enough to find the branch on."""
    turning = np.linalg.norm(rod.curvature(np.linspace(0, rod.length, 257)), axis=0).mean() * rod.length
    # The knots of a spline limit its smoothness, and a cell that holds many turns the rest of the rod unseen.
    least = 30 if rod.curve.analytic or rod.curve.taut else 100
    nodes = max(least, 5 * turning) * (1 + 2 * sum(share for _, share in layers.values()))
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
    spans = [_span(rod, degree, a, b, layers) for a, b in zip(places.tolist(), places[1:].tolist(), strict=False)]
    shares = np.cumsum([0] + [share[-1] for _, share in spans])
    counts = np.maximum(1, np.diff(np.floor(shares / shares[-1] * cells + 0.5 + 1e-9))).astype(int)
    runs = [np.interp(np.arange(n) / n * share[-1], share, s) for n, (s, share) in zip(counts, spans, strict=True)]
    return np.concatenate([*runs, [rod.length]])


def _span(rod: Rod, degree: int, start: float, end: float, layers: Layers) -> tuple[Array, Array]:
    """Arclengths from one fixed place to the next, and the share of the cells up to each.

    In a layer the density of cells follows the root of the error that the layer's exponential would
    leave (Bakhvalov's mesh). A geometric tail leads from there to the outer cells: Gauss rules do not
    damp what is left of a layer, so it must have died before the cells grow.
    """
    here = [(place, side, *layers[place, side]) for place, side in ((start, 1), (end, -1)) if (place, side) in layers]
    s = np.array([start, end])
    for place, side, thickness, _ in here:
        s = np.append(s, place + side * np.geomspace(thickness / 1024, end - start, 1024)[:-1])
    s = np.unique(s.clip(start, end))
    share = (s - start) / rod.length
    for place, side, thickness, weight in here:
        depth = np.abs(s - place) / ((degree + 1) * thickness)
        tail = np.log1p(depth) / np.log1p(rod.length / thickness)
        share += side * weight * (0.6 * -np.expm1(-depth) + 0.4 * tail)
    return s, share - share[0]


def layers_differ(first: Layers, second: Layers) -> bool:
    """Whether the mesh for one would serve the other badly."""
    if first.keys() != second.keys():
        return True
    return any(not 0.6 < thickness / second[side][0] < 1 / 0.6 for side, (thickness, _) in first.items())
