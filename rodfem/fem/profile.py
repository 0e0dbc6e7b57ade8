"""Fields along the rod as polynomials in each cell, which any rank can ask for at any place."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import legendre

from rodfem.algebra import Array
from rodfem.fem.mesh import Mesh
from rodfem.model.rod import Rod
from rodfem.polynomials import gauss_rule, lagrange, legendre_coefficients, legendre_table, lobatto_rule, sample_points

NODAL = ("r", "P", "dP")
JUST_BEFORE = 1e-14  # of the length; rounding may have put a vertex a little before the place that it is for


@cache
def _lagrange(degree: int, nodal: bool, order: int) -> Array:
    points = lobatto_rule(degree)[0] if nodal else sample_points(degree)
    return legendre.legder(legendre_coefficients(points), order, scl=2)


class Profile:
    """Args:
    fields: This rank's values by name, indexed (component, cell, point). A uniform field has one value.
    """

    def __init__(self, rod: Rod, mesh: Mesh, origin: Array, fields: dict[str, Array]) -> None:
        self.rod = rod
        self.mesh = mesh
        self.origin = origin
        self.fields = fields

    def at(self, s: Array, names: Sequence[str], side: int = 1) -> list[Array]:
        """Fields at the arclengths `s`, which may differ between ranks. Collective.

        A name with a prime asks for the derivative, and `"q"` for the unit quaternion of the frame.
        At a vertex, `side` chooses the cell.
        """
        mesh = self.mesh
        places = s.ravel()
        back = JUST_BEFORE * mesh.vertices[-1] if side < 0 else 0.0
        cells = mesh.cell_at(places - back, side)

        evaluate = self.in_cells if mesh.comm.size == 1 else self._from_owners
        found = evaluate(places, cells, names)
        return [field.reshape(len(field), *s.shape) for field in found]

    def _from_owners(self, s: Array, cells: Array, names: Sequence[str]) -> list[Array]:
        """Ask for each place on the rank that has its cell. Collective."""
        comm = self.mesh.comm
        ranks = self.mesh.rank_of(cells)
        order = np.argsort(ranks, kind="stable")
        counts = np.bincount(ranks, minlength=comm.size)
        parts = np.split(order, np.cumsum(counts)[:-1])

        questions = comm.alltoall([(s[part], cells[part]) for part in parts])
        answers = comm.alltoall([self.in_cells(places, asked, names) for places, asked in questions])
        return [np.hstack(field)[:, np.argsort(order)] for field in zip(*answers, strict=True)]

    def positions(self, s: Array) -> Array:
        """Collective."""
        return self.at(s, ["r"])[0]

    def in_cells(self, s: Array, cells: Array, names: Sequence[str]) -> list[Array]:
        """The same for places in given cells of this rank. Not collective."""
        start, end = self.mesh.vertices[cells], self.mesh.vertices[cells + 1]
        powers = legendre_table(2 * (s - start) / (end - start) - 1, self.mesh.degree + 1)
        found = []
        for name in names:
            key = name.rstrip("'")
            order = name.count("'")
            if name == "q":
                field = self.frames(s, cells)
            elif self.fields[key].shape[2] == 1:
                uniform = self.fields[key][:, 0]
                if order:
                    uniform = 0 * uniform
                field = np.repeat(uniform, len(s), axis=1)
            else:
                coefficients = _lagrange(self.mesh.degree, key in NODAL, order)
                basis = powers[:, : len(coefficients)] @ coefficients
                values = self.fields[key][:, cells - self.mesh.first]
                field = np.einsum("knj,nj->kn", values, basis) / (end - start) ** order
            found.append(field + self.origin[:, None] if name == "r" else field)
        return found

    def as_drawn(self, s: Array, cells: Array) -> Array:
        """Arclengths of the drawing, kept inside their cells, since the drawn frames jump at a kink."""
        start, end = self.mesh.vertices[cells], self.mesh.vertices[cells + 1]
        inside = np.clip(s, np.nextafter(start, end), np.nextafter(end, start))
        return inside * (self.rod.length / self.mesh.vertices[-1])

    def frames(self, s: Array, cells: Array) -> Array:
        """The unit quaternions at places in given cells of this rank."""
        raise NotImplementedError

    @cached_property
    def cell_errors(self) -> Array:
        """For each of this rank's cells, the error of its positions over the length, and that of its frames.

        The equations hold at the Gauss points. So the residual of `r' = R stretch` in a cell is a multiple of the
        Legendre polynomial, whose size shows at the ends, where the recovered fields are far more accurate. These
        hold the balance laws with all their inertia. The integral of the residual is the error.
        """
        raise NotImplementedError

    def largest_error(self) -> float:
        """Of the positions. Collective."""
        return float(np.max(self.mesh.comm.allgather(self.cell_errors[0].max(initial=0))))


@cache
def error_rules(degree: int) -> tuple[Array, Array, float]:
    """From nodes to end slopes, from Gauss points to ends, and the largest integral of the Legendre polynomial."""
    ends = np.array([0.0, 1.0])
    gauss_points = gauss_rule(degree)[0]
    slopes = lagrange(lobatto_rule(degree)[0], ends, order=1).T
    values = lagrange(gauss_points, ends).T
    bump = legendre.Legendre.basis(degree, (0, 1)).integ(lbnd=0)
    return slopes, values, float(np.abs(bump(gauss_points)).max())
