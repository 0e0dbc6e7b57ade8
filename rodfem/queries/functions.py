"""The fields of a state as DOLFINx functions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import dolfinx
import numpy as np

from rodfem.algebra import rotate
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.windows import interval_mesh
from rodfem.forms.fields import gauss_element, nodal_element
from rodfem.queries.sharing import Holder, shared

if TYPE_CHECKING:
    from ufl import AbstractFiniteElement


def dolfinx_mesh(chain: Mesh) -> dolfinx.mesh.Mesh:
    """Collective. Each rank keeps its own cells. States with the same vertices get the same mesh."""
    cells = np.arange(chain.first, chain.last)
    holds_the_end = len(cells) > 0 and chain.last == chain.cells
    stop = chain.last + 1 if holds_the_end else chain.last

    def make() -> dolfinx.mesh.Mesh:
        vertices = chain.vertices[chain.first : stop]
        return interval_mesh(chain.comm, cells[:, None] + [0, 1], vertices)

    def unmoved(mesh: dolfinx.mesh.Mesh) -> bool:
        """A user may have deformed it for a picture."""
        x = mesh.geometry.x
        return np.array_equal(x[:, 0], chain.vertices[mesh.geometry.input_global_indices]) and not x[:, 1:].any()

    return shared(chain.comm, chain.vertices.tobytes(), make, unmoved)


def dolfinx_space(chain: Mesh, mesh: dolfinx.mesh.Mesh, element: AbstractFiniteElement) -> dolfinx.fem.FunctionSpace:
    """Collective. A space keeps its mesh alive, so the `id` is not used again meanwhile."""
    return shared(chain.comm, (id(mesh), element), lambda: dolfinx.fem.functionspace(mesh, element))


class Functions(Holder[dict[str, dolfinx.fem.Function]], Mapping[str, dolfinx.fem.Function]):
    """The functions by name. Creating it is collective."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        super().__init__(profile.mesh.comm)

    def __getitem__(self, name: str) -> dolfinx.fem.Function:
        return self._held()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._held())

    def __len__(self) -> int:
        return len(self._held())

    def __repr__(self) -> str:
        return f"<Functions {', '.join(_recipes(self._profile.mesh.degree))}>"

    def _make(self) -> dict[str, dolfinx.fem.Function]:
        chain = self._profile.mesh
        mesh = dolfinx_mesh(chain)
        recipes = _recipes(chain.degree)
        return {name: self._function(mesh, name, element, fields) for name, (element, fields) in recipes.items()}

    def _function(
        self, mesh: dolfinx.mesh.Mesh, name: str, element: AbstractFiniteElement, fields: list[str]
    ) -> dolfinx.fem.Function:
        chain = self._profile.mesh
        cells = np.array(mesh.topology.original_cell_index, dtype=int)
        result = dolfinx.fem.Function(dolfinx_space(chain, mesh, element), name=name)
        points = element.basix_element.points[:, 0]
        s = np.outer(chain.vertices[cells], 1 - points) + np.outer(chain.vertices[cells + 1], points)
        values = self._profile.in_cells(s.ravel(), np.repeat(cells, len(points)), fields)
        values = rotate(*values) if len(values) == 2 else values[0]
        result.x.array.reshape(-1, len(values))[result.function_space.dofmap.list.ravel()] = values.T
        return result


def _recipes(degree: int) -> dict[str, tuple[AbstractFiniteElement, list[str]]]:
    """The element of each function, and its field. Of two fields, the first is a frame that turns the second."""
    broken = gauss_element(degree + 2, 3)
    return {
        "position": (nodal_element(degree, 3), ["r"]),
        "quaternion": (gauss_element(degree + 2, 4), ["q"]),
        "force": (broken, ["n"]),
        "moment": (broken, ["q", "m"]),
        "curvature": (broken, ["U"]),
    }
