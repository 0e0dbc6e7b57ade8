"""The waves of a string."""

import numpy as np

from rodfem.algebra import Array, dot
from rodfem.forms.material import Material
from rodfem.parts.line import Line
from rodfem.parts.waves import LineWaves

NO_TENSION = 1e-9  # of the largest; less is rounding


class StringWaves(LineWaves):
    """All shapes buckle at once where the material outruns the waves. Short of that, none grows for being short."""

    horizon = 0.0

    def __init__(self, line: Line, x: Array) -> None:
        super().__init__(line, x)
        n = line.space.get(x, "n")
        tension = np.sqrt(dot(n, n))
        effective = tension / (1 + Material(line.data).extension(tension)) - self._flux
        least = NO_TENSION * self._distribution.max(np.maximum(tension, self._flux).max(initial=0))
        self.buckles = np.inf if self._distribution.max(float(np.any(effective < -least))) else 0.0

        # The slower wave is that against the flow: (T − ρA v²) k² = ρA (ω² + 2 v ω k).
        effective = np.where(np.abs(effective) > least, np.abs(effective), np.inf)
        across = self._momentum / effective + np.sqrt((self._momentum / effective) ** 2 + self._mass / effective)
        self._slowness = np.maximum(across, np.sqrt(Material(line.data).extension(self._mass)))

    def phases(self, frequency: float) -> Array:
        return frequency * (self._slowness * self._lengths).sum(axis=1)
