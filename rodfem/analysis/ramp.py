"""Follows the equilibrium of a rod while its loads are applied slowly."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.admissible import starts_taut
from rodfem.analysis.buckling import Buckling
from rodfem.analysis.controls import LARGEST_STEP, Relaxation, corrector
from rodfem.analysis.gauged import Gauged
from rodfem.analysis.guess import FAR, Guess, distance, left_behind
from rodfem.analysis.newton import Control, Newton
from rodfem.analysis.scales import STRING, Scales
from rodfem.analysis.winding import check_winding
from rodfem.discrete.system import System
from rodfem.errors import SolveError
from rodfem.results.statistics import Statistics

LARGEST_PREDICTION = 0.7
ON_THE_WAY = 1e-4  # the tolerance of the states before the last
SHORTEST_STEP = 1e-7  # of the fraction reached; a path that needs less has come to a fold
MOST_STEPS = 2000
LEAP = 100  # of EI/L²; a larger change of force can pass many buckling loads, and then an imperfection hardly shows
NUDGES = (0.1, 1e-3, 1e-5)  # in radians; a rod that its supports push starts to buckle by very little


class Ramp:
    """Equilibria along a fraction from 0 to 1, which moves the supports to their targets.

    From the drawn shape it also scales the loads and the inertia. From a guess these are whole, and
    the fraction takes away the forces that would hold the guess in equilibrium. All is collective.

    Attributes:
        buckled: Whether the state that was found from the drawing is beyond a buckling load.
    """

    def __init__(self, system: System, scales: Scales, tolerance: float, prefix: str, statistics: Statistics) -> None:
        self._system, self._scales, self._tolerance = system, scales, tolerance
        self._prefix, self._statistics = prefix, statistics
        self._holding: Array | None = None
        self._give, self._near_buckling = 0.0, False
        self._watching = self._beyond_buckling = self.buckled = False
        self._least_factor = 0.0

    def from_drawing(self, x: Array, stress_free: bool) -> Array:
        scales = self._scales
        if starts_taut(self._system):
            # Its path has no tangent at the start. With a little compliance that fades on the way, it has.
            self._give = 1e-4 / scales.force
        with self._solver(x):
            start = self._small_support_motion() * (0.5 if self._give else 1)
            if scales.force * (self._extent(x) if stress_free else 1) > STRING * scales.bending:
                # A string takes its loads at once, unless they would buckle it on the way.
                found = self._creep(x, start, patient=False)
                if found is not None and not self._buckling.passed(found, start):
                    return self._follow(found, start)
                self._gauged.regauge(x)
            # A pendulum, or a slack rod between pins, has no stiffness until it is loaded.
            if len(self._gauged.symmetries.find(x, loaded=False)) > len(self._gauged.neutral):
                return self._follow(*self._loaded_a_little(x, min(start, scales.bending / scales.force)))
            if not stress_free:
                return self._follow(self._settle(x, 0.0), 0.0)
            self._prepare(0.0)
            self._newton.linearise(x, 0.0)
            return self._follow(x, 0.0, stable=True)

    def from_state(self, x: Array, judged: bool) -> Array:
        """Args:
        judged: Whether to find out if the result is `buckled`.
        """
        with self._solver(x):
            check_winding(self._system.space, x, 1.0)
            self._prepare(0.0)
            x = self._balance_stations(x, self._system.residual(x))
            self._holding = self._system.residual(x)
            self._newton.linearise(x, 1.0)
            x = self._follow(x, 0.0)
            self.buckled = judged and self._buckling.passed(x, 1.0)
            return x

    def from_curve(self, x: Array) -> Array:
        with self._solver(x):
            check_winding(self._system.space, x, 1.0)
            guess = Guess(self._system, self._scales, self._gauged, x, self._tolerance)
            return self._finish(guess.equilibrium(lambda x: self._relax(x, 1.0)))

    def by_creeping(self, x: Array, whole: bool) -> Array:
        """For a path that has a kink wherever the rod meets an obstacle.

        Args:
            whole: Whether the supports are in place already.
        """
        self._give = 1e-4 / self._scales.force if not whole and starts_taut(self._system) else 0.0
        stages = 1 if whole else int(np.ceil((2 if self._give else 1) / self._small_support_motion()))
        with self._solver(x):
            for stage in range(stages):
                x = self._relax(x, (stage + 1) / stages)
        return x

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

    def _loaded_a_little(self, x: Array, fraction: float) -> tuple[Array, float]:
        """The state at this fraction; or at a smaller one, if the supports have pushed the rod past buckling."""
        system, scales = self._system, self._scales
        compliance = system.distribution.max(system.data["C_N"][2].max(initial=0)) + self._give
        shift = max((np.linalg.norm(hold.position - hold.start_position) for hold in system.stations.holds), default=0)
        harmless = scales.bending * compliance * scales.length  # the shift that pushes with EI/L²
        if 0 < harmless < fraction * shift:
            found = self._creep(x, fraction, patient=False)
            if found is not None and not self._buckling.passed(found, fraction):
                return found, fraction
            self._gauged.regauge(x)
            fraction = harmless / shift
            self._let_loads_lead()
        return self._relax(x, fraction), fraction

    def _extent(self, x: Array) -> float:
        """The lever of the loads, over the length. That of a coil is short, so it is far from being a string."""
        distances = np.linalg.norm(x[self._system.space.index["r"]], axis=0)
        return self._system.distribution.max(distances.max(initial=0)) / self._scales.length

    def _small_support_motion(self) -> float:
        """The fraction up to which the supports can be put in place at once."""
        largest = LARGEST_STEP
        for hold in self._system.stations.holds:
            shift = np.linalg.norm(hold.position - hold.start_position) / self._scales.length
            largest = max(largest, float(np.linalg.norm(hold.rotation)), 5 * float(shift))
        return LARGEST_STEP / largest

    def _follow(self, x: Array, fraction: float, stable: bool = False) -> Array:
        """Predict along the tangent and correct, in steps that cannot leave the branch."""
        if fraction == 1:
            return self._judged(self._finish(x))
        step, tangent = 1.0, self._tangent(x, fraction)
        unstable, side = not stable and self._buckling.driven(x, tangent) is not None, None
        first_buckling = self._scales.bending / self._scales.force / max(1, self._scales.sizes(tangent)[1])
        trials, wound = 0, 0.0
        while (trials := trials + 1) < MOST_STEPS + 4 * wound:
            pace = self._scales.sizes(tangent)[0]
            step = min(step, LARGEST_PREDICTION / pace)
            if step > SHORTEST_STEP * max(fraction, 1e-3 * first_buckling):
                goal = 1.0 if fraction + 1.2 * step >= 1 else fraction + min(step, (1 - fraction) / 2)
                predicted = self._newton.moved(x, (goal - fraction) * tangent)
                harmless = 100 * self._scales.noise if self._near_buckling else 1e-3
                found = self._correct(predicted, goal, max(0.6 * pace * (goal - fraction), harmless))
                if found is None:
                    step = (goal - fraction) / 2.5
                    continue
                if goal == 1 and self._holding is None and not self._buckling.passed(found, 1.0):
                    self._statistics.steps += 1
                    return self._finish(found)
                if self._leaps(x, fraction, found, goal):
                    step = (goal - fraction) / 9.3  # a round number could land right on the buckling load
                    continue
                ahead = self._tangent(found, goal)
                buckle = self._buckling.driven(found, ahead)
                if buckle is not None and not unstable:
                    if not self._near_buckling:
                        # Both buckled branches will pass close by, so from here on nothing is too small to matter.
                        self._near_buckling = True
                        x = self._settle(x, fraction)
                        tangent = self._tangent(x, fraction)
                        # A guess that is unstable itself stays on its branch.
                        unstable = self._holding is not None and not fraction and self._buckling.passed(x, 1.0)
                    step, side = (goal - fraction) / 2.5, buckle
                    continue
                x, step, tangent, unstable = found, 4 * (goal - fraction), ahead, buckle is not None
            else:
                # The branch ends here and the rod snaps to another, or it turns more sharply than can be followed.
                goal = min(1.0, 1.01 * fraction or min(0.01, self._small_support_motion()))
                found = self._snap(x, goal, side, snapping=fraction > 0)
                if unstable and self._holding is not None and (way := distance(self._system, x, found)) > FAR:
                    raise left_behind(way)
                x, step, side = found, goal / 10, None
                tangent = self._tangent(x, goal)
                unstable = self._buckling.driven(x, tangent) is not None
            fraction, wound = goal, check_winding(self._system.space, x, goal)
            self._statistics.steps += 1
            if fraction == 1:
                return self._judged(self._finish(x))
            if self._gauged.regauge(x):
                x = self._settle(x, fraction)
                tangent = self._tangent(x, fraction)
        raise self._failure(fraction, f"the path took {trials} steps")

    def _leaps(self, x: Array, fraction: float, found: Array, goal: float) -> bool:
        """Whether a step has gone too far past a buckling load to tell a perfect rod from an imperfect one."""
        scales, factor = self._scales, self._factor(goal)
        level = max(self._factor(fraction), scales.sizes(x)[1])
        # A rod that is perfect for one buckling load may be imperfect for the next, so its forces grow by steps too.
        allowed = max(LEAP * scales.bending / scales.force, (4 if self._beyond_buckling else 1e-4) * level)
        long = max(factor - self._factor(fraction), scales.sizes(found - x)[1]) > allowed
        if not (long or self._watching):
            return False
        passed = self._buckling.passed(found, factor)
        if passed and long:
            self._watching = True
            return True
        self._beyond_buckling = passed
        return False

    def _snap(self, x: Array, fraction: float, side: Array | None, snapping: bool) -> Array:
        """Creep downhill; after a nudge to the side that the rod is pushed to, if it buckles here."""
        if self._near_buckling:
            self._let_loads_lead()
        if side is not None:
            for size in NUDGES:
                found = self._creep(self._newton.moved(x, size / self._scales.sizes(side)[0] * side), fraction)
                if found is not None and self._buckling.driven(found, side) is None:
                    return found
        return self._relax(x, fraction, snapping)

    def _let_loads_lead(self) -> None:
        """Supports can buckle a rod before its loads count at all, though only these keep it from swinging about.

        So loads that are too small to bend it go ahead of the fraction.
        """
        scales = self._scales
        self._least_factor = min(1.0, 0.01 * scales.bending / (scales.force - scales.bending))

    def _judged(self, x: Array) -> Array:
        self.buckled = self._holding is None and self._buckling.passed(x, 1.0)
        return x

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

    def _failure(self, fraction: float, reason: str) -> SolveError:
        where = "of the loads and support offsets" if self._holding is None else "of the way from the guess"
        return SolveError(f"no steady state of the rod was found at {100 * fraction:.4g}% {where}: {reason}")
