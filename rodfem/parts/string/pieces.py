"""Which points of a string are taut during a time step, and what keeps their changing over from ringing."""

import math

import numpy as np

from rodfem.algebra import Array, dot
from rodfem.forms.material import Material
from rodfem.forms.string import TINY, unit, viscous_stress
from rodfem.parts.line import Line
from rodfem.polynomials import gauss_rule, interpolation

# A string that starts shorter or shortening by less is taut: that is the error of its drawing on the mesh.
FIRST_SLACK = 1e-6
FIRST_SHORTENING = 1e-3  # of the largest rate of turning
NO_FORCE, NO_STRAIN = 1e-9, 1e-12  # of the forces, and as they are: what rounding makes of a zero
# Of the forces that its own mass makes. The mesh leaves such pushes near a free end, where slack would chatter.
HARMLESS_PUSH = 1e-3
ENERGY_SHARE = 0.01  # of the error that a step may make, since what is gained in many steps adds up
LAG = 0.03  # of the time of its slowest motion; what a step has stretched too far goes back within it


class Tautness:
    """All methods but `data` are collective.

    A step keeps each Gauss point taut or slack, so that its equations are smooth. It counts as an error if a slack
    point is stretched or a taut one pushes, so steps end where that sets in.
    """

    def __init__(self, line: Line, force: float, x: Array, w: Array) -> None:
        self._line, self._force = line, force
        degree = line.space.degree
        self._basis = interpolation(degree, gauss_rule(degree)[0], order=1)
        self._spans = np.searchsorted(line.stations.s, line.space.gauss_points)
        self._mass = line.mass + line.problem.mass_of_bodies() + TINY
        self._period = math.sqrt(self._mass * line.flow.length / force)
        self._harmless = force * (NO_FORCE + HARMLESS_PUSH * line.mass / self._mass)

        # What cannot stretch has no tension to lose first, if it starts to shorten.
        turning = line.distribution.max(np.abs(self._slopes(w)).max(initial=0))
        lets_go = self._is_rigid & (self._stretching(x, w) < -FIRST_SHORTENING * turning)
        self._taut = (self._extensions(x) > -FIRST_SLACK) & ~lets_go
        self._loose = ~self._taut  # what has been slack since its span was last taut throughout

    def data(self, stepping: bool) -> dict[str, Array]:
        """Outside a step there is no viscosity of these kinds, so that impulses are exact."""
        line, degree = self._line, self._line.space.degree
        # Loose points meet again and again. Without a lag each would rebound, with the energy of the step's error.
        lags = self._is_rigid if line.space.viscous else self._is_rigid | self._loose
        # This damps the highest term of a cell about critically. A term of the size 1 has this highest derivative.
        sizes = np.diff(line.sites.present_vertices())[:, None]
        derivative = math.factorial(2 * degree) / math.factorial(degree) / sizes**degree
        impedance = math.sqrt(self._force * line.heaviest) if degree > 1 else 0.0
        viscosity = impedance * degree**2 / sizes / ((2 * degree + 1) * derivative**2)
        return {
            "taut": self._taut[None],
            "lag": (stepping * LAG * self._period * lags)[None],
            "ripple viscosity": (stepping * viscosity)[None],
        }

    def switch(self, x: Array, w: Array) -> bool:
        line = self._line
        pushes = self._tensions(x) + self._viscous(x, w) < -self._harmless
        tightens = (self._extensions(x) > NO_STRAIN) & (self._stretching(x, w) > 0)
        taut = ~pushes & (self._taut | tightens)
        has_changed = bool(line.distribution.max(float((taut != self._taut).any())))
        if has_changed:
            slack = np.bincount(self._spans[~taut], minlength=len(line.stations.s) + 1)
            in_slack_span = line.distribution.sum(slack.astype(float))[self._spans] > 0
            self._taut, self._loose = taut, (self._loose | ~taut) & in_slack_span
        return has_changed

    def overshoot(self, x: Array, w: Array, duration: float) -> float:
        return max(self._by_pushing(x, w, duration), self._by_stretching(x))

    def _by_pushing(self, x: Array, w: Array, duration: float) -> float:
        line = self._line
        # The viscous force is worked out for the end of the step alone.
        tensions = self._tensions(x[-1]) + self._viscous(x[-1], w[-1]) if line.space.viscous else self._tensions(x[1:])
        # A larger push is the spike of an impulse, which would not shrink with the step.
        pushes = self._taut * np.clip(-tensions - self._harmless, 0, self._force)

        # Within the step a push moves the string between two nodes. Its impulse moves the whole for long after.
        spacings = np.diff(line.space.mesh.local)[:, None] / line.space.degree
        piece = line.heaviest * spacings if line.heaviest else self._mass
        displacements = pushes * duration * np.maximum(duration / piece, self._period / self._mass)
        return float(line.distribution.max(displacements.max(initial=0))) / line.flow.length

    def _by_stretching(self, x: Array) -> float:
        """What is stretched while it counts as slack is too long, and has energy for nothing when it turns taut."""
        line, extensions = self._line, self._extensions(x)
        gained = ~self._taut * np.maximum(extensions.max(axis=0) - np.maximum(extensions[0], NO_STRAIN), 0)
        energies = gained * Material(line.data).tension(gained) / (2 * self._force * ENERGY_SHARE)
        totals = line.distribution.sum((np.array([gained, energies]) * self._weights).sum(axis=(1, 2)))
        return float(totals.max()) / line.flow.length

    @property
    def _is_rigid(self) -> Array:
        return self._line.data["C_N"][2] == 0

    @property
    def _weights(self) -> Array:
        return np.outer(np.diff(self._line.sites.present_vertices()), gauss_rule(self._line.space.degree)[1])

    def _stored(self, x: Array, name: str) -> Array:
        """For one state or for rows of them, with the components first."""
        return np.moveaxis(x[..., self._line.space.index[name]], -3, 0)

    def _slopes(self, x: Array) -> Array:
        return self._stored(x, "r") @ self._basis / np.diff(self._line.sites.present_vertices())[:, None]

    def _extensions(self, x: Array) -> Array:
        slopes = self._slopes(x)
        return np.sqrt(dot(slopes, slopes)) - 1

    def _stretching(self, x: Array, w: Array) -> Array:
        """The rate of the extension. The cells of a string that is paid out grow without it."""
        slopes, (inlet, outlet) = self._slopes(x), self._line.flow.speeds
        return dot(unit(slopes), self._slopes(w) - (inlet - outlet) / self._line.flow.length * slopes)

    def _tensions(self, x: Array) -> Array:
        return dot(self._stored(x, "n"), unit(self._slopes(x)))

    def _viscous(self, x: Array, w: Array) -> Array | float:
        if not self._line.space.viscous:
            return 0.0
        forces = self._stored(self._line.viscous_rows(viscous_stress, (x, w)), "n") / self._weights
        return dot(forces, unit(self._slopes(x)))
