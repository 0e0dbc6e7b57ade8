"""Follows the equilibrium of a rod while its loads are applied slowly."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import STRING
from rodfem.parts.admissible import starts_taut
from rodfem.parts.rod.winding import check_winding
from rodfem.solvers.nonlinear.controls import LARGEST_STEP
from rodfem.solvers.nonlinear.guess import FAR, Guess, distance, left_behind
from rodfem.solvers.nonlinear.partly_loaded import PartlyLoaded

LARGEST_PREDICTION = 0.7
SHORTEST_STEP = 1e-7  # of the fraction reached; a path that needs less has come to a fold
MOST_STEPS = 2000
LEAP = 100  # of EI/L²; a larger change of force can pass many buckling loads, and then an imperfection hardly shows
NUDGES = (0.1, 1e-3, 1e-5)  # in radians; a rod that its supports push starts to buckle by very little


class Ramp(PartlyLoaded):
    """Takes the fraction from 0 to 1. All is collective.

    Attributes:
        buckled: Whether the state that was found is beyond a buckling load that loading has passed.
    """

    buckled = False
    _has_leapt = _beyond_buckling = False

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
        unstable = not stable and self._buckling.driven(x, tangent) is not None
        side, buckled_at = None, 0.0  # to which a refused step would have buckled the rod, and its goal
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
                if not unstable and self._leaps(x, fraction, found, goal):
                    step = (goal - fraction) / 9.3  # a round number could land right on the buckling load
                    continue
                ahead = self._tangent(found, goal)
                # A push that is hardly more than rounding must not count in one step, and not in the next.
                margin = 1e-3 if side is not None else 100 if self._beyond_buckling else 1
                buckle = self._buckling.driven(found, ahead, margin)
                if buckle is not None and not unstable and side is None:
                    unstable = self._stays_on_its_branch(x, fraction, found, goal)
                if buckle is not None and not unstable:
                    if not self._near_buckling:
                        # Both buckled branches will pass close by, so from here on nothing is too small to matter.
                        self._near_buckling = True
                        x = self._settle(x, fraction)
                        tangent = self._tangent(x, fraction)
                    step, side, buckled_at = (goal - fraction) / 2.5, buckle, goal
                    continue
                x, step, tangent, unstable = found, 4 * (goal - fraction), ahead, buckle is not None
                if goal > buckled_at:
                    side = None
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

    def _stays_on_its_branch(self, x: Array, fraction: float, found: Array, goal: float) -> bool:
        """Whether a negative stiffness after a step comes from flutter, or was there in the guess already."""
        if not self._buckling.was_singular(found, self._factor(goal)):
            return True
        if self._holding is None or fraction > 0:
            return False
        self._newton.linearise(x, 1.0)
        unstable = self._buckling.passed(x, 1.0)
        self._newton.linearise(found, 1.0)
        return unstable

    def _leaps(self, x: Array, fraction: float, found: Array, goal: float) -> bool:
        """Whether a step has gone too far past a buckling load to tell a perfect rod from an imperfect one."""
        scales, factor = self._scales, self._factor(goal)
        level = max(self._factor(fraction), scales.sizes(x)[1])
        # A rod that is perfect for one buckling load may be imperfect for the next, so its forces grow by steps too.
        allowed = max(LEAP * scales.bending / scales.force, (4 if self._beyond_buckling else 1e-4) * level)
        long = max(factor - self._factor(fraction), scales.sizes(found - x)[1]) > allowed
        if not (long or self._has_leapt):
            return False
        passed = self._buckling.passed(found, factor)
        if passed and long:
            self._has_leapt = True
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

    def _judged(self, x: Array) -> Array:
        self.buckled = self._holding is None and self._buckling.passed(x, 1.0)
        return x
