"""Where the vertices go, and which rank has which cells."""

from collections.abc import Iterable, Mapping

import numpy as np
from mpi4py import MPI

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.rod import Rod
from rodfem.model.shapes import SAME_PLACE

# By the place and the side (-1 before it, 1 after it): the thickness of a boundary layer, and its share
# of the cells as against a share of 1 for the whole length.
Layers = Mapping[tuple[float, int], tuple[float, float]]


class Mesh:
    """Vertices by unstretched arclength. The first ranks each have a run of cells; the others have none."""

    def __init__(self, vertices: Array, comm: MPI.Intracomm) -> None:
        self.vertices, self.comm, self.cells = vertices, comm, len(vertices) - 1
        self.pieces = min(comm.size, self.cells)
        self.bounds = np.minimum(np.arange(comm.size + 1), self.pieces) * self.cells // self.pieces
        self.first, self.last = self.bounds[comm.rank : comm.rank + 2].tolist()
        self.local = vertices[self.first : self.last + 1]

    def stretched(self, factor: float) -> "Mesh":
        return self if factor == 1 else Mesh(factor * self.vertices, self.comm)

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


def place_vertices(rod: Rod, places: Array, layers: Layers) -> Array:
    """The rod's own vertices, or its count of cells graded into the layers; and the `places` in any case."""
    if rod.cells is None:
        raise InputError("give the rod a number of cells, such as Rod(..., cells=16)")
    if isinstance(rod.cells, np.ndarray):
        near = np.abs(nearest(places, rod.cells) - rod.cells) <= SAME_PLACE * rod.length
        return np.sort(np.append(places, rod.cells[~near]))
    spans = [_span(rod, a, b, layers) for a, b in zip(places.tolist(), places[1:].tolist(), strict=False)]
    shares = np.cumsum([0] + [share[-1] for _, share in spans])
    counts = np.maximum(1, np.diff(np.floor(shares / shares[-1] * rod.cells + 0.5 + 1e-9))).astype(int)
    runs = [np.interp(np.arange(n) / n * share[-1], share, s) for n, (s, share) in zip(counts, spans, strict=True)]
    return np.concatenate([*runs, [rod.length]])


def _span(rod: Rod, start: float, end: float, layers: Layers) -> tuple[Array, Array]:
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
        depth = np.abs(s - place) / ((rod.degree + 1) * thickness)
        tail = np.log1p(depth) / np.log1p(rod.length / thickness)
        share += side * weight * (0.6 * -np.expm1(-depth) + 0.4 * tail)
    return s, share - share[0]
