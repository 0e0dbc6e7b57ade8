"""Which points of a string are taut during a time step."""

import numpy as np

from rodfem.algebra import Array, dot
from rodfem.core.component import Switch
from rodfem.forms.material import Material
from rodfem.forms.string import TINY, unit, viscous_stress
from rodfem.parts.line import Line
from rodfem.polynomials import gauss_rule, lagrange, lobatto_rule

FIRST_SLACK = 1e-6  # a string that starts shorter by less is taut: that is the error of its drawing on the mesh
FIRST_SHORTENING = 1e-3  # the same for its rate, over the largest rate of turning
ENERGY_SHARE = 0.01  # of the error that a step may make, since what is gained in many steps adds up
NO_FORCE, NO_STRAIN = 1e-9, 1e-12  # of the forces, and as they are: what rounding makes of a zero


class Tautness:
    """All methods are collective.

    A step keeps each Gauss point taut or slack, so that its equations are smooth. It counts as an error if a slack
    point is stretched or a taut one pushes, so steps end where that sets in.

    Attributes:
        taut: For each of this rank's Gauss points.
    """

    def __init__(self, line: Line, force: float, x: Array, w: Array) -> None:
        self._line, self._force = line, force
        self._basis = lagrange(lobatto_rule(line.space.degree)[0], gauss_rule(line.space.degree)[0], order=1).T
        slopes, rates = (z[line.space.index["r"]] @ self._basis for z in (x, w))
        # What cannot stretch has no tension to lose first, if it starts to shorten.
        shortens = dot(unit(slopes), rates) < -FIRST_SHORTENING * line.distribution.max(np.abs(rates).max(initial=0))
        self.taut = (self._strains(x)[0] > -FIRST_SLACK) & ~(shortens & (line.data["C_N"][2] == 0))

    def switch(self, x: Array, w: Array) -> Switch:
        extension, tension = self._strains(x)
        pushes = tension + self._viscous(x, w) < -NO_FORCE * self._force
        taut = ~pushes & (self.taut | (extension > NO_STRAIN))
        rigid = taut & ~self.taut & (self._line.data["C_N"][2] == 0)
        switch = Switch.CONSTRAINED if rigid.any() else Switch(int((taut != self.taut).any()))
        self.taut = taut
        return Switch(int(self._line.distribution.max(float(switch))))

    def overshoot(self, x: Array, w: Array, duration: float) -> float:
        line, (extension, tension) = self._line, self._strains(x)
        # The viscous force is worked out for the end of the step alone.
        tension = tension[-1:] + self._viscous(x[-1], w[-1]) if line.space.viscous else tension[1:]
        # Within the step a push moves the string between two nodes. Its impulse moves the whole for long after.
        length, whole = line.flow.length, line.mass + sum(body.mass().item() for body in line.problem.bodies) + TINY
        piece = line.heaviest * np.diff(line.space.mesh.local)[:, None] / line.space.degree if line.heaviest else whole
        lasting = np.sqrt(whole * length / self._force) / whole
        compliance = duration * np.maximum(duration / piece, lasting) / length
        pushing = np.maximum(-tension - NO_FORCE * self._force, 0) * compliance
        pushed = line.distribution.max((pushing * self.taut).max(initial=0))

        # What is stretched while it counts as slack is too long, and gets its energy for nothing when it turns taut.
        gained = ~self.taut * np.maximum(extension.max(axis=0) - np.maximum(extension[0], NO_STRAIN), 0)
        energies = gained * Material(line.data).tension(gained) / (2 * self._force)
        too_long, energy = (
            line.distribution.sum((np.array([gained, energies]) * self._weights).sum(axis=(1, 2))) / length
        )
        return float(max(pushed, too_long, energy / ENERGY_SHARE))

    @property
    def _weights(self) -> Array:
        return np.outer(np.diff(self._line.sites.present_vertices()), gauss_rule(self._line.space.degree)[1])

    def _strains(self, x: Array) -> tuple[Array, Array]:
        """The extension and the elastic tension, for one state or for rows of them."""
        line = self._line
        r, n = (np.moveaxis(x[..., line.space.index[name]], -3, 0) for name in ("r", "n"))
        slopes = r @ self._basis / np.diff(line.sites.present_vertices())[:, None]
        tension = dot(n, unit(slopes))
        return np.sqrt(dot(slopes, slopes)) - 1, tension

    def _viscous(self, x: Array, w: Array) -> Array | float:
        line, space = self._line, self._line.space
        if not space.viscous:
            return 0.0
        forces = line.viscous_rows(viscous_stress, (x, w))[space.index["n"]] / self._weights
        return dot(forces, unit(x[space.index["r"]] @ self._basis))
