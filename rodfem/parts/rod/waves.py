"""What the waves along a loaded rod tell before any eigenvalue is known: how short they are, and which could grow."""

import numpy as np

from rodfem.algebra import E3, Array, dot, product, rotate
from rodfem.forms.material import Material
from rodfem.parts.line import Line
from rodfem.parts.waves import LineWaves, has_loose_end
from rodfem.polynomials import at_sample_points

# A force `F` feeds a bending wave only while it matches the wave's own stiffness, so up to `k² = F/EI`. Pipes and
# columns under follower loads flutter at 0.2 to 0.6 of the frequency of that wave.
HORIZON = 1.5
STRINGLIKE = 1e7  # the momentum flux over `EI/L²`, from which the critical speeds are within a millionth of each other
FEWEST_BUCKLES = 0.5  # half waves that the compression must buckle before a stringlike rod counts as outrun
WAVE_NUMBER_ROUNDS = 8  # of the fixed-point iteration for the wave number; at zero frequency one is exact
TINY = 1e-300  # keeps a divisor from being zero


class RodWaves(LineWaves):
    """All shapes buckle at once where the material outruns the waves of a string, of stretch or of twist."""

    def __init__(self, line: Line, x: Array, follower: float) -> None:
        super().__init__(line, x)
        space, data = line.space, line.data
        frames = product(at_sample_points(space.get(x, "P"))[:, :, 2:], data["Q0"])
        tension = dot(space.get(x, "n"), rotate(frames, E3))
        self._tension = tension / (1 + Material(data).extension(tension)) - self._flux
        self._slowness = np.sqrt(self._mass * data["C_N"].max(axis=0))  # of the waves of stretch and shear
        if space.planar:
            self._compliance = (space.embedding["M"][:, :, None] ** 2 * data["C_M"]).sum(axis=0)
            self._coiling = 0.0
        else:
            self._compliance = data["C_M"][:2].max(axis=0)
            self._coiling = np.abs(space.get(x, "M")[2]) * self._compliance  # the wave number that a torque drives
            self._slowness = np.maximum(self._slowness, np.sqrt(data["J"][2] * data["C_M"][2]))

        self.buckles = self._count_buckles(line, tension)
        self.horizon = self._flutter_horizon(line, follower)

    def _count_buckles(self, line: Line, tension: Array) -> float:
        """The half waves that the compression buckles, or infinity where the material outruns a wave."""
        data = line.data
        buckles = self._distribution.sum(self.phases(0.0).sum()) / np.pi

        outrun = self._flux * data["C_N"][2] > 1
        if not line.space.planar:
            twist_flux = data["J"][2] * self._speed**2 - tension * data["stiffening"][0]
            outrun = outrun | (twist_flux * data["C_M"][2] > 1)
        stringlike = self._flux * self._compliance * line.space.rod.length**2 > STRINGLIKE
        limp = stringlike & (self._tension < 0) & (buckles > FEWEST_BUCKLES)
        if self._distribution.max(float(np.any(outrun | limp))):
            return np.inf
        return buckles

    def _flutter_horizon(self, line: Line, follower: float) -> float:
        """The highest frequency of a wave that compression or a follower force could feed."""
        bodies = line.problem.mass_of_bodies() / line.space.rod.length
        mass = np.where(self._mass > 0, self._mass, bodies or np.inf)
        compression = np.maximum(-self._tension, 0)

        # In a flow that is only just too fast, the waves of negative energy are much slower than the material.
        slowing = np.minimum(1, np.sqrt(compression * mass) / (self._momentum + TINY))
        followers = np.maximum(follower, self._flux if has_loose_end(line) else 0.0)
        force = np.maximum(np.nan_to_num(slowing) * compression, followers)
        return HORIZON * self._distribution.max((force * np.sqrt(self._compliance / mass)).max(initial=0))

    def phases(self, frequency: float) -> Array:
        """That is a bending wave against the flow: `EI k⁴ + (T − ρA v²) k² = ρA (ω² + 2 v ω k)`."""
        tension = self._tension * self._compliance
        k = np.zeros_like(self._lengths)
        for _ in range(WAVE_NUMBER_ROUNDS if frequency else 1):
            inertia = self._compliance * frequency * (self._mass * frequency + 2 * self._momentum * k)
            k = np.sqrt((np.hypot(tension, 2 * np.sqrt(inertia)) - tension) / 2)
        return (np.maximum(k + self._coiling, frequency * self._slowness) * self._lengths).sum(axis=1)
