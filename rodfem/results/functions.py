"""The fields of a state as DOLFINx functions."""

from typing import Any

import dolfinx
import numpy as np

from rodfem.algebra import rotate
from rodfem.discrete.assembly import interval_mesh
from rodfem.discrete.profile import Profile
from rodfem.forms.fields import gauss_element, nodal_element


def as_functions(profile: Profile) -> dict[str, Any]:
    """Collective. Each rank keeps its own cells."""
    chain, degree = profile.mesh, profile.mesh.degree
    cells = np.arange(chain.first, chain.last)
    ends_here = len(cells) > 0 and chain.last == chain.cells
    mesh = interval_mesh(chain.comm, cells[:, None] + [0, 1], chain.vertices[chain.first : chain.last + ends_here])
    cells = np.array(mesh.topology.original_cell_index, dtype=int)

    def function(name: str, element: Any, *fields: str) -> Any:
        result = dolfinx.fem.Function(dolfinx.fem.functionspace(mesh, element), name=name)
        points = element.basix_element.points[:, 0]
        s = np.outer(chain.vertices[cells], 1 - points) + np.outer(chain.vertices[cells + 1], points)
        values = profile.in_cells(s.ravel(), np.repeat(cells, len(points)), fields)
        values = rotate(*values) if len(values) == 2 else values[0]
        result.x.array.reshape(-1, len(values))[result.function_space.dofmap.list.ravel()] = values.T
        return result

    broken = gauss_element(degree + 2, 3)
    recipes = {
        "position": (nodal_element(degree, 3), "r"),
        "quaternion": (gauss_element(degree + 2, 4), "q"),
        "force": (broken, "n"),
        "moment": (broken, "q", "m"),
        "curvature": (broken, "U"),
    }
    return {name: function(name, *recipe) for name, recipe in recipes.items()}
