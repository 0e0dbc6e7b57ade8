"""A rod under a fraction of its loads and support offsets, and the ways to find its equilibrium there."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import SolveError
from rodfem.solvers.nonlinear.buckling import Buckling
from rodfem.solvers.nonlinear.controls import LARGEST_STEP, Relaxation, corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.nonlinear.newton import Control, Newton

ON_THE_WAY = 1e-4  # the tolerance of the states before the last


class PartlyLoaded:
    """Equilibria at a fraction from 0 to 1, which moves the supports to their targets.

    From the drawn shape it also scales the loads and the inertia. From a guess these are whole, and
    the fraction takes away the forces that would hold the guess in equilibrium. All is collective.
    """

    def __init__(self, system: System, scales: Scales, tolerance: float, prefix: str, statistics: Statistics) -> None:
        self._system, self._scales, self._tolerance = system, scales, tolerance
        self._prefix, self._statistics = prefix, statistics
        self._holding: Array | None = None
        self._give, self._least_factor, self._near_buckling = 0.0, 0.0, False

    @contextmanager
    def _solver(self, x: Array) -> Iterator[None]:
        with closing(Gauged(self._system, self._scales, x, self._prefix, self._statistics)) as self._gauged:
            self._buckling = Buckling(self._system, self._scales, self._gauged)
            with np.errstate(all="ignore"):  # a step that is not finite is refused by its control
                yield

    @property
    def _newton(self) -> Newton:
        return self._gauged.newton

    def _factor(self, fraction: float) -> float:
        return fraction + (1 - fraction) * self._least_factor if self._holding is None else 1.0

    def _let_loads_lead(self) -> None:
        """Supports can buckle a rod before its loads count at all, though only these keep it from swinging about.

        So the loads start from a size that hardly bends it, and go from there to their own.
        """
        scales = self._scales
        self._least_factor = min(1e6, 0.01 * scales.bending / (scales.force - scales.bending))

    def _prepare(self, fraction: float) -> None:
        self._system.move_supports(fraction)
        if self._give:
            self._system.soften((1 - fraction) * self._give)

    def _residual(self, x: Array, fraction: float) -> Array:
        self._prepare(fraction)
        residual = self._system.residual(x, factor=self._factor(fraction))
        return residual if self._holding is None else residual - (1 - fraction) * self._holding

    def _balance_stations(self, x: Array, residual: Array) -> Array:
        return x - residual * self._system.space.filled({"point_force": 1, "point_moment": 1})

    def _solve(self, x: Array, fraction: float, control: Control) -> Array | None:
        return self._newton.solve(lambda x: self._residual(x, fraction), self._factor(fraction), x, control)

    def _correct(self, x: Array, fraction: float, reach: float) -> Array | None:
        tolerance = self._tolerance if fraction == 1 or self._near_buckling else min(ON_THE_WAY, reach / 100)
        return self._solve(x, fraction, corrector(self._system, self._scales, reach, tolerance))

    def _settle(self, x: Array, fraction: float) -> Array:
        found = self._correct(x, fraction, 0.1)
        return self._relax(x, fraction) if found is None else found

    def _tangent(self, x: Array, fraction: float) -> Array:
        """The rate of the equilibrium with the fraction, by the latest Jacobian."""
        # Only the turning of a support is not linear in the fraction, and a long step rounds less.
        holds = self._system.stations.holds
        step = 0.01 / max(0.01, *(np.abs(hold.rotation - hold.start_rotation).max() for hold in holds), 0)
        ahead = self._residual(x, fraction + step)
        return self._newton.solve_linear((self._residual(x, fraction) - ahead) / step)

    def _creep(self, x: Array, fraction: float, patient: bool = True) -> Array | None:
        """Let the rod creep to the equilibrium that lies downhill."""
        scales = self._scales
        viscosity = 10 * scales.bending + self._factor(fraction) * scales.force
        for _ in range(3):
            x = self._balance_stations(x, self._residual(x, fraction))
            crept = self._solve(x, fraction, Relaxation(self._system, scales, viscosity, patient))
            if crept is None:
                break
            x, viscosity = crept, 1e-4 * viscosity
            multipliers, neutral = self._newton.multipliers, self._gauged.neutral
            self._gauged.regauge(x)
            if (found := self._correct(x, fraction, LARGEST_STEP)) is not None:
                return found
            if self._holding is None:
                # Gauges that cancel the loads can leave the rod with no stiffness.
                neutral.check_balance(multipliers * scales.force, 1e5 * scales.force * fraction, scales)
        return None

    def _relax(self, x: Array, fraction: float, snapping: bool = False) -> Array:
        if (found := self._creep(x, fraction)) is not None:
            return found
        if self._give:
            raise self._failure(
                fraction,
                "the rod is inextensible and drawn straight, and its supports cannot be met, since nothing "
                "gives it a side to bow to. Draw it with rf.slack",
            )
        reason = (
            "its branch ends there, and it snaps without coming to rest" if snapping else "it does not come to rest"
        )
        raise self._failure(fraction, f"{reason}. If the rod has a steady state, it needs a guess or more cells")

    def _finish(self, x: Array) -> Array:
        for _ in range(3):
            multipliers, neutral = self._newton.multipliers, self._gauged.neutral
            if not self._gauged.regauge(x):
                if len(neutral):
                    force = self._scales.force
                    neutral.check_balance(multipliers * force, force * max(1, self._scales.sizes(x)[1]), self._scales)
                return x
            x = self._settle(x, 1.0)
        raise self._failure(1.0, "it is so near a symmetric shape that its orientation is not determined")

    def _failure(self, fraction: float, reason: str) -> SolveError:
        where = "of the loads and support offsets" if self._holding is None else "of the way from the guess"
        return SolveError(f"no steady state of the rod was found at {100 * fraction:.4g}% {where}: {reason}")
