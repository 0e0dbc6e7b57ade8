"""The fields of a state as DOLFINx functions."""

from collections.abc import Iterator, Mapping
from typing import Any

import dolfinx
import numpy as np

from rodfem.algebra import rotate
from rodfem.fem.mesh import Mesh
from rodfem.fem.profile import Profile
from rodfem.fem.windows import interval_mesh
from rodfem.forms.fields import gauss_element, nodal_element
from rodfem.queries.sharing import Holder, shared


def dolfinx_mesh(chain: Mesh) -> Any:
    """Collective. Each rank keeps its own cells. States with the same vertices get the same mesh."""
    cells = np.arange(chain.first, chain.last)
    ends_here = len(cells) > 0 and chain.last == chain.cells

    def make() -> Any:
        vertices = chain.vertices[chain.first : chain.last + ends_here]
        return interval_mesh(chain.comm, cells[:, None] + [0, 1], vertices)

    def unmoved(mesh: Any) -> bool:
        """A user may have deformed it for a picture."""
        x = mesh.geometry.x
        return np.array_equal(x[:, 0], chain.vertices[mesh.geometry.input_global_indices]) and not x[:, 1:].any()

    return shared(chain.comm, chain.vertices.tobytes(), make, unmoved)


def dolfinx_space(chain: Mesh, mesh: Any, element: Any) -> Any:
    """Collective. A space keeps its mesh alive, so the `id` is not used again meanwhile."""
    return shared(chain.comm, (id(mesh), element), lambda: dolfinx.fem.functionspace(mesh, element))


class Functions(Holder[dict[str, Any]], Mapping[str, Any]):
    """The functions by name. Creating it is collective."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        super().__init__(profile.mesh.comm)

    def __getitem__(self, name: str) -> Any:
        return self._held()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._held())

    def __len__(self) -> int:
        return len(self._held())

    def __repr__(self) -> str:
        return f"<Functions {', '.join(_recipes(self._profile.mesh.degree))}>"

    def _make(self) -> dict[str, Any]:
        chain = self._profile.mesh
        mesh = dolfinx_mesh(chain)
        return {name: self._function(mesh, name, *recipe) for name, recipe in _recipes(chain.degree).items()}

    def _function(self, mesh: Any, name: str, element: Any, *fields: str) -> Any:
        chain, cells = self._profile.mesh, np.array(mesh.topology.original_cell_index, dtype=int)
        result = dolfinx.fem.Function(dolfinx_space(chain, mesh, element), name=name)
        points = element.basix_element.points[:, 0]
        s = np.outer(chain.vertices[cells], 1 - points) + np.outer(chain.vertices[cells + 1], points)
        values = self._profile.in_cells(s.ravel(), np.repeat(cells, len(points)), fields)
        values = rotate(*values) if len(values) == 2 else values[0]
        result.x.array.reshape(-1, len(values))[result.function_space.dofmap.list.ravel()] = values.T
        return result


def _recipes(degree: int) -> dict[str, tuple[Any, ...]]:
    """The element of each function, and the fields that it is made of."""
    broken = gauss_element(degree + 2, 3)
    return {
        "position": (nodal_element(degree, 3), "r"),
        "quaternion": (gauss_element(degree + 2, 4), "q"),
        "force": (broken, "n"),
        "moment": (broken, "q", "m"),
        "curvature": (broken, "U"),
    }
