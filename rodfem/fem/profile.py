"""Fields along the rod as polynomials in each cell, which any rank can ask for at any place."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from rodfem.algebra import Array, dot, product
from rodfem.fem.mesh import Mesh
from rodfem.forms.fields import gauss_rule, lobatto_rule
from rodfem.model.rod import Rod

NODAL = ("r", "P", "dP")
JUST_BEFORE = 1e-14  # of the length; rounding may have put a vertex a little before the place that it is for


def sample_points(degree: int) -> Array:
    """Where the fields other than `r` and `P` are known in a cell: at both ends, then at the Gauss points."""
    return np.append([0.0, 1.0], gauss_rule(degree)[0])


def _coefficients(points: Array) -> Array:
    """The Legendre coefficients, as columns, of the Lagrange polynomials of points in [0, 1]."""
    return np.linalg.inv(legendre.legvander(2 * points - 1, len(points) - 1))


def lagrange(points: Array, at: Array, order: int = 0) -> Array:
    """The matrix from values at points in [0, 1] to their polynomial, or a derivative of it, at others."""
    coefficients = legendre.legder(_coefficients(points), order, scl=2)
    return legendre.legvander(2 * at - 1, len(coefficients) - 1) @ coefficients


@cache
def _lagrange(degree: int, nodal: bool, order: int) -> Array:
    return legendre.legder(_coefficients(lobatto_rule(degree)[0] if nodal else sample_points(degree)), order, scl=2)


def at_sample_points(values: Array, nodal: bool = True) -> Array:
    """From values at the nodes of each cell, or else at its Gauss points."""
    return values @ _to_sample_points(values.shape[2] - nodal, nodal)


@cache
def _to_sample_points(degree: int, nodal: bool) -> Array:
    return lagrange((lobatto_rule if nodal else gauss_rule)(degree)[0], sample_points(degree)).T


class Profile:
    """Args:
    fields: This rank's values by name, indexed (component, cell, point). A uniform field has one value.
    """

    def __init__(self, rod: Rod, mesh: Mesh, origin: Array, fields: dict[str, Array]) -> None:
        self.rod, self.mesh, self.origin, self.fields = rod, mesh, origin, fields

    def at(self, s: Array, names: Sequence[str], side: int = 1) -> list[Array]:
        """Fields at the arclengths `s`, which may differ between ranks. Collective.

        A name with a prime asks for the derivative, and `"q"` for the unit quaternion of the frame.
        At a vertex, `side` chooses the cell.
        """
        mesh = self.mesh
        cells = mesh.cell_at(s.ravel() - (side < 0) * JUST_BEFORE * mesh.vertices[-1], side)
        if mesh.comm.size == 1:
            found = self.in_cells(s.ravel(), cells, names)
        else:
            ranks = mesh.rank_of(cells)
            order = np.argsort(ranks, kind="stable")
            parts = np.split(order, np.cumsum(np.bincount(ranks, minlength=mesh.comm.size))[:-1])
            questions = mesh.comm.alltoall([(s.ravel()[part], cells[part]) for part in parts])
            answers = mesh.comm.alltoall([self.in_cells(places, cells, names) for places, cells in questions])
            found = [np.hstack(field)[:, np.argsort(order)] for field in zip(*answers, strict=True)]
        return [field.reshape(len(field), *s.shape) for field in found]

    def positions(self, s: Array) -> Array:
        """Collective."""
        return self.at(s, ["r"])[0]

    def in_cells(self, s: Array, cells: Array, names: Sequence[str]) -> list[Array]:
        """The same for places in given cells of this rank. Not collective."""
        start, end = self.mesh.vertices[cells], self.mesh.vertices[cells + 1]
        powers = legendre.legvander(2 * (s - start) / (end - start) - 1, self.mesh.degree + 1)
        found = []
        for name in names:
            key, order = {"q": "P"}.get(name, name.rstrip("'")), name.count("'")
            values = self.fields[key]
            if values.shape[2] == 1:
                field = np.repeat(values[:, 0] * (not order), len(s), axis=1)
            else:
                coefficients = _lagrange(self.mesh.degree, key in NODAL, order)
                basis = powers[:, : len(coefficients)] @ coefficients
                field = np.einsum("knj,nj->kn", values[:, cells - self.mesh.first], basis) / (end - start) ** order
            if name == "q":
                inside = np.clip(s, np.nextafter(start, end), np.nextafter(end, start))
                field = product(field, self.rod.reference_frames(inside * (self.rod.length / self.mesh.vertices[-1])))
                field /= np.sqrt(dot(field, field))
            found.append(field + self.origin[:, None] if name == "r" else field)
        return found
