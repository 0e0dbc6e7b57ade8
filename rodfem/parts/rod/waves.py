"""What the waves along a loaded rod tell before any eigenvalue is known: how short they are, and which could grow."""

from math import factorial

import numpy as np

from rodfem.algebra import E3, Array, dot, product, rotate
from rodfem.core.system import System
from rodfem.fem.profile import at_sample_points
from rodfem.forms.fields import gauss_rule
from rodfem.values.readings import as_read

# A force `F` feeds a bending wave only while it matches the wave's own stiffness, so up to `k² = F/EI`. Pipes and
# columns under follower loads flutter at 0.2 to 0.6 of the frequency of that wave.
HORIZON = 1.5
LIMP = 1e7  # the momentum flux over `EI/L²`, from which the critical speeds are within a millionth of each other


class Waves:
    """Each Gauss point is taken as a uniform straight rod. All methods are collective.

    Attributes:
        buckles: The number of half waves into which its compression could buckle the rod. It is infinite
            where all shapes buckle at once, since the material outruns the waves of a string, of stretch or of twist.
        horizon: The size of the roots beyond which no load or flow can make one grow.
    """

    def __init__(self, system: System, x: Array) -> None:
        space, data, flow = system.space, system.data, system.flow.driven_by(x)
        self._distribution, self._degree = system.distribution, space.degree
        self._lengths = np.outer(np.diff(space.mesh.local), gauss_rule(space.degree)[1])
        frames = product(at_sample_points(space.get(x, "P"))[:, :, 2:], data["Q0"])
        tension = dot(space.get(x, "n"), rotate(frames, E3))
        speed = flow.speed_at(space.gauss_points)
        self._mass, self._momentum, flux = (np.abs(flow.carried(data["rhoA"][0], speed, power)) for power in range(3))
        self._tension = tension / (1 + data["C_N"][2] * tension) - flux
        self._slowness = np.sqrt(self._mass * data["C_N"].max(axis=0))  # of the waves of stretch and shear
        outrun = flux * data["C_N"][2] > 1
        if space.planar:
            self._compliance = (space.embedding["M"][:, :, None] ** 2 * data["C_M"]).sum(axis=0)
            self._coiling = 0.0
        else:
            self._compliance = data["C_M"][:2].max(axis=0)
            self._coiling = np.abs(space.get(x, "M")[2]) * self._compliance  # the wave number that a torque drives
            self._slowness = np.maximum(self._slowness, np.sqrt(data["J"][2] * data["C_M"][2]))
            outrun = outrun | ((data["J"][2] * speed**2 - tension * data["stiffening"][0]) * data["C_M"][2] > 1)
        self.buckles = self._distribution.sum(self.phases(0.0).sum()) / np.pi
        limp = (flux * self._compliance * space.rod.length**2 > LIMP) & (self._tension < 0) & (self.buckles > 0.5)
        if self._distribution.max(float(np.any(outrun | limp))):
            self.buckles = np.inf

        bodies = sum(body.mass().item() for body in system.problem.bodies) / space.rod.length
        mass = np.where(self._mass > 0, self._mass, bodies or np.inf)
        compression = np.maximum(-self._tension, 0)
        # In a flow that is only just too fast, the waves of negative energy are much slower than the material.
        slowing = np.minimum(1, np.sqrt(compression * mass) / (self._momentum + 1e-300))
        # What leaves through an end that can move sideways is a jet, which acts as a follower force.
        follower = np.maximum(_follower_force(system, x), flux * _has_loose_end(system))
        force = np.maximum(np.nan_to_num(slowing) * compression, follower)
        self.horizon = HORIZON * self._distribution.max((force * np.sqrt(self._compliance / mass)).max(initial=0))

    def phases(self, frequency: float) -> Array:
        """For each of this rank's cells, the radians that the shortest wave of this frequency has in it.

        That is a bending wave that runs against the flow: `EI k⁴ + (T − ρA v²) k² = ρA (ω² + 2 v ω k)`.
        """
        tension, k = self._tension * self._compliance, np.zeros_like(self._lengths)
        for _ in range(8 if frequency else 1):
            inertia = self._compliance * frequency * (self._mass * frequency + 2 * self._momentum * k)
            k = np.sqrt((np.sqrt(tension**2 + 4 * inertia) - tension) / 2)
        return (np.maximum(k + self._coiling, frequency * self._slowness) * self._lengths).sum(axis=1)

    def excess(self, frequency: float, error: float, most: float = np.inf) -> Array:
        """For each of this rank's cells, the relative error that it leaves in such a wave, over the allowed one.

        Args:
            most: The number of half waves along the rod that is enough.
        """
        phases, degree = self.phases(frequency), self._degree
        half_waves = self._distribution.sum(phases.sum()) / np.pi
        if half_waves > most:
            phases *= most / half_waves
        # The dispersion of finite elements of this degree.
        return (factorial(degree) / factorial(2 * degree) * phases**degree) ** 2 / (4 * degree + 2) / error


def _follower_force(system: System, x: Array) -> float:
    """The largest rate at which a point force changes as its section turns."""
    space, largest = system.space, 0.0
    translations, quaternion = len(space.index["r"]), len(space.index["P"])
    for term in system.loads:
        if as_read(system.sources[term]).at is not None and term not in system.located:
            ids = space.groups[term.group][0]
            blocks = np.zeros((len(ids), ids.shape[1], ids.shape[1])) if term.group else np.zeros((0, 0, 0))
            term.add(blocks, [x], {"weight": 1.0, "a": (1, 0, 0)}, None)
            forces = blocks[:, translations + quaternion :][:, :translations]
            largest = max(largest, np.abs(forces[:, :, translations : translations + quaternion]).max(initial=0) / 2)
    return float(system.distribution.max(largest))


def _has_loose_end(system: System) -> bool:
    rod = system.problem.rod
    loose = set() if rod.closed else {0.0, rod.length}
    for hold in system.stations.holds:
        tangent = rotate(rod.curve.quaternion(np.array([hold.s])), E3)
        if (np.abs(hold.support.free_directions @ tangent) > 0.999).all():
            loose.discard(hold.s)
    return bool(loose)
