"""Mass that a rod carries besides its own. It has the rod's forms of inertia, and feels gravity as the rod does."""

from rodfem.model.place import check_place
from rodfem.values.checks import Immutable
from rodfem.values.given import NumberLike, Place, VectorLike
from rodfem.values.quantity import Quantity


class InternalFlow(Immutable):
    """A fluid of mass `rhoA` per unstretched length, in plug flow at `speed` relative to the wall."""

    at = None

    def __init__(self, rhoA: NumberLike, speed: NumberLike) -> None:
        self.rhoA = Quantity(rhoA, "rhoA of InternalFlow", 1, "zero or positive")
        self.speed = Quantity(speed, "the speed of InternalFlow")


class Body(Immutable):
    """A rigid body that turns with the section at its place, where it has its centre of mass.

    `inertia` is one number, or the principal moments about `d1, d2, d3`.
    """

    def __init__(self, at: Place, mass: NumberLike, inertia: NumberLike | VectorLike = 0) -> None:
        self.at = check_place(at)
        self.mass = Quantity(mass, f"the mass of {self}", 1, "zero or positive")
        self.inertia = Quantity(inertia, f"the inertia of {self}", 3, "zero or positive", one_for_all=True)

    def __repr__(self) -> str:
        return f"Body({self.at!r})"
