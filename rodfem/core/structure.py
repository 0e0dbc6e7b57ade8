"""What a solver may ask of the component that has the shape."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rodfem.algebra import Array
from rodfem.core.chart import Chart
from rodfem.core.component import Component
from rodfem.core.scales import Scales
from rodfem.core.term import Term


@dataclass
class NeutralMotions:
    """Motions that meet no stiffness, because of a symmetry.

    Attributes:
        vectors: The motions as rows, orthonormal in `metric`.
        unbroken: The number of symmetries, with those that do not move this shape.
    """

    vectors: Array
    unbroken: int
    metric: Array

    def __len__(self) -> int:
        return len(self.vectors)

    def check_balance(self, pushes: Array, force: float, scales: Scales) -> None:
        """A gauge only picks one of many equilibria. If it has to push, there is none, and this raises.

        Args:
            pushes: The forces of the gauges.
            force: The size of the forces in the structure.
        """
        raise NotImplementedError

    def names(self) -> list[str]:
        """The motions in words."""
        raise NotImplementedError


class Symmetries(Protocol):
    """Attributes:
    metric: In it, a displacement by the length or a rotation by a radian has the size 1.
    """

    metric: Array

    def find(self, x: Array, loaded: bool = True) -> NeutralMotions:
        """Those of a state; or those that it would have without its ramped terms."""

    def count_massless(self, x: Array) -> int:
        """How many neutral motions have no inertia either, so that a run must hold them."""

    def massless(self, x: Array) -> Array:
        """Those motions, as rows."""

    def check_massless(self, motions: Array, residual: Array) -> None:
        """Raise if a load drives them."""


class Waves(Protocol):
    """What is known of the small motions of a state before any eigenvalue is.

    Attributes:
        buckles: The number of half waves into which its compression could buckle it. It is infinite if all shapes
            buckle at once.
        horizon: The size of the roots beyond which none can grow.
    """

    buckles: float
    horizon: float

    def excess(self, frequency: float, error: float, most: float = np.inf) -> Array:
        """For each of this rank's cells, the relative error that it leaves in such a wave, over the allowed one.

        Args:
            most: The number of half waves that is enough.
        """


class Transport(Protocol):
    """Speeds that the user prescribes, and the amounts that they add up to."""

    def speeds_at(self, times: Array) -> Array:
        """As rows. Collective."""

    def rates(self, speeds: Array) -> Array:
        """Those of the amounts, for each row of speeds."""

    def longest_step(self, transported: Array) -> float:
        """From the present speeds."""

    def admits(self, transported: Array) -> bool:
        """Whether some rows of amounts have a meaning."""


class Signal(Protocol):
    """A user's function of time, which returns `size` components at `count` places."""

    @property
    def function(self) -> Callable[[float], object]: ...

    @property
    def count(self) -> int: ...

    @property
    def size(self) -> int: ...

    def table(self, result: object) -> Array:
        """What the function has returned, indexed (component, place)."""


class Structure(Component, ABC):
    """Attributes:
    name: What messages call it.
    positions: The unknowns of the positions of its nodes, indexed (component, node).
    nodes: Their number, on all ranks.
    planes: The number of directions in which it vibrates across itself.
    transport: Its prescribed speeds.
    give: The strain under the scale of forces that it is allowed at first, if it `starts_locked`.
    """

    name: str
    positions: Array
    nodes: int
    planes: int
    transport: Transport
    give = 1e-4

    @property
    @abstractmethod
    def relaxation(self) -> Sequence[Term]:
        """Bilinear terms: a viscous metric in which it can creep towards equilibrium."""

    @abstractmethod
    def chart(self, scales: Scales) -> Chart: ...

    @abstractmethod
    def compliance(self) -> float:
        """The largest strain that a unit force gives it."""

    @abstractmethod
    def starts_locked(self) -> str | None:
        """If its constraints are redundant until the supports move: what to tell the user, should that fail."""

    def check_mesh(self, x: Array, fraction: float) -> float:
        """The angle by which it has wound at a fraction of its loads. It raises if the mesh cannot follow."""
        return 0.0

    def buckling_metric(self, metric: Array, x: Array, scales: Scales) -> Array:
        """A metric of displacements, with more weight wherever a short buckle could hide."""
        return metric

    @abstractmethod
    def mode_metric(self, scales: Scales, stresses: bool) -> Array:
        """That in which eigenvectors are compared; with the `stresses`, if those have rates."""

    @abstractmethod
    def mode_errors(self, vectors: Array, metric: Array) -> Array:
        """For each eigenvector and each of this rank's cells, its share of the relative error of the root."""

    @abstractmethod
    def fewest_modes(self) -> int:
        """How many it is sure to have."""

    @abstractmethod
    def relaxation_time(self) -> float:
        """The longest of its viscous material, or zero."""

    @abstractmethod
    def stiffest_buckle(self, scales: Scales, force: float) -> float:
        """A bound on the negative stiffness that a force can give a shape, in the `mode_metric`."""

    @abstractmethod
    def motion_sizes(self, x: Array) -> Callable[[Array], tuple[float, float, float]]:
        """For rows of changes, this rank's largest displacement, that across the structure, and what the iteration
        must settle besides. None has a dimension."""

    @abstractmethod
    def virtual_motions(self, motions: Array, x: Array) -> Array:
        """For rows of motions, the vectors whose products with a residual are the works in them."""
