"""What the waves along any line have in common."""

from abc import ABC, abstractmethod
from math import factorial

import numpy as np

from rodfem.algebra import E3, Array, rotate
from rodfem.parts.line import Line
from rodfem.polynomials import gauss_rule

ALONG_THE_ROD = 0.999  # the cosine to the tangent above which a support slides only along the rod


class LineWaves(ABC):
    """The `Waves` of the core. Each Gauss point is taken as a uniform straight line. All methods are collective."""

    buckles: float
    horizon: float

    def __init__(self, line: Line, x: Array) -> None:
        space = line.space
        flow = line.flow.driven_by(x)
        self._distribution = line.distribution
        self._degree = space.degree
        self._lengths = np.outer(np.diff(space.mesh.local), gauss_rule(space.degree)[1])
        self._speed = flow.speed_at(space.gauss_points)
        carried = (np.abs(flow.carried(line.data["rhoA"][0], self._speed, power)) for power in range(3))
        self._mass, self._momentum, self._flux = carried

    @abstractmethod
    def phases(self, frequency: float) -> Array:
        """For each of this rank's cells, the radians that the shortest wave of this frequency has in it."""

    def excess(self, frequency: float, error: float, most: float = np.inf) -> Array:
        """For each of this rank's cells, the relative error that it leaves in such a wave, over the allowed one.

        Args:
            most: The number of half waves along the rod that is enough.
        """
        phases = self.phases(frequency)
        degree = self._degree
        half_waves = self._distribution.sum(phases.sum()) / np.pi
        if half_waves > most:
            phases *= most / half_waves
        # The dispersion of finite elements of this degree.
        return (factorial(degree) / factorial(2 * degree) * phases**degree) ** 2 / (4 * degree + 2) / error


def has_loose_end(line: Line) -> bool:
    """What leaves through an end that can move sideways is a jet, which acts as a follower force."""
    rod = line.rod
    loose = set() if rod.closed else {0.0, rod.length}
    for hold in line.stations.holds:
        tangent = rotate(rod.curve.quaternion(np.array([hold.s])), E3)
        if (np.abs(hold.support.free_directions @ tangent) > ALONG_THE_ROD).all():
            loose.discard(hold.s)
    return bool(loose)
