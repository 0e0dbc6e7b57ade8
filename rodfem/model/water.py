"""What a surrounding fluid does to a rod, besides drag."""

import ufl

from rodfem.algebra import Vector, dot
from rodfem.forms.fields import Fields
from rodfem.model.loads import ROOT_GUARD, Load
from rodfem.values.checks import Immutable
from rodfem.values.given import NumberLike, VectorLike
from rodfem.values.quantity import Quantity

WATERLINE = 1e-3  # of the length: the height over which a rod comes out of the water


class Buoyancy(Load, Immutable):
    """The lift `−rhoA g` on a rod that displaces the mass `rhoA` per unstretched length.

    Args:
        surface: A point on the surface, above which there is no lift. By default all is under water.
    """

    def __init__(self, rhoA: NumberLike, g: VectorLike, surface: VectorLike | None = None) -> None:
        self.rhoA = Quantity(rhoA, "rhoA of Buoyancy", 1, "zero or positive")
        self.g = Quantity(g, "the vector g of Buoyancy", 3)
        self.surface = None if surface is None else Quantity(surface, "the surface of Buoyancy", 3)

    def force(self, rod: Fields) -> Vector:
        g = rod.value(self.g)
        wet = 1
        if self.surface:
            depth = dot(rod.r - rod.value(self.surface), g) / ufl.sqrt(dot(g, g) + ROOT_GUARD)
            level = ufl.max_value(-1, ufl.min_value(1, 2 * depth / (WATERLINE * rod.constant("length"))))
            wet = (2 + 3 * level - level**3) / 4
        return -wet * rod.value(self.rhoA) * g


class AddedMass(Load, Immutable):
    """The mass `rhoA` of fluid, per unstretched length, that moves with the rod across itself. It has no weight.

    The fluid is not carried along the rod, so material that runs through a still shape does not feel it.
    """

    needs_motion = True

    def __init__(self, rhoA: NumberLike) -> None:
        self.rhoA = Quantity(rhoA, "rhoA of AddedMass", 1, "zero or positive")

    def force(self, rod: Fields) -> Vector:
        # The acceleration of the shape at a place that does not slide along it, however the mesh does.
        sliding = dot(rod.r_t, rod.r_s) / dot(rod.r_s, rod.r_s)
        acceleration = rod.part("r", rod.z_tt) - 2 * sliding * rod.r_t.dx(0) + sliding**2 * rod.r_s.dx(0)
        return -rod.value(self.rhoA) * (acceleration - dot(acceleration, rod.tangent) * rod.tangent)
