"""The properties of a line at the ends and the Gauss points of its cells, where its fields are recovered."""

from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import on_every_rank
from rodfem.fem.flow import Flow
from rodfem.fem.mesh import Mesh
from rodfem.forms.fields import PROPERTIES
from rodfem.model.rod import Rod
from rodfem.parts.line import Line
from rodfem.polynomials import sample_points
from rodfem.values.expressions import evaluate


class Samples(NamedTuple):
    """Attributes:
    rod, mesh, flow: As they are now.
    speed: That of the material along the line.
    sizes: The dimensions of the outline, if it has one.
    """

    rod: Rod
    mesh: Mesh
    flow: Flow
    properties: dict[str, Array]
    speed: Array
    sizes: list[Array]

    @staticmethod
    def of(line: Line, x: Array) -> "Samples":
        """Collective."""
        space = line.space
        rod = line.rod.frozen()
        flow = line.flow.driven_by(x)
        drawn = space.mesh.points(sample_points(space.degree))
        drawn[:, :2] = line.stations.alongs.off_breaks(drawn[:, :2])

        with on_every_rank(line.problem.comm):
            at_ends = rod.sample(drawn[:, :2], True, flow.growth, flow.travel)
            dimensions = rod.section.outline.dimensions if rod.section.outline else ()
            material = rod.material_at(drawn, flow.growth, flow.travel)
            sizes = [np.array(evaluate(size, material), ndmin=2)[None] for size in dimensions]

        properties = {name: _join(at_ends[name], line.data[name]) for name in (*PROPERTIES, "damping")}
        speed = np.array(flow.speed_at(drawn), ndmin=2)[None]
        return Samples(rod, space.mesh.stretched(flow.growth), flow, properties, speed, sizes)

    @property
    def relaxation_times(self) -> Array:
        """Infinite where there is no damping, so that one can divide by them."""
        return np.where(self.properties["damping"] > 0, self.properties["damping"], np.inf)

    def fields(self) -> dict[str, Array]:
        """Those of a profile that do not depend on the unknowns."""
        rhoA = self.properties["rhoA"]
        fields = {name: self.properties[name] for name in ("rhoA", "J", "C_M")}
        fields |= {"c": self.speed, "mass": rhoA + self.flow.fluid_mass}
        fields["momentum flux"] = self.flow.carried(rhoA, self.speed, 2)
        return fields | {f"size {i}": size for i, size in enumerate(self.sizes)}


def _join(at_ends: Array, inside: Array) -> Array:
    return at_ends if at_ends.shape[2] == 1 else np.concatenate([at_ends, inside], axis=2)
