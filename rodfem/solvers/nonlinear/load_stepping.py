"""Follows an equilibrium while its loads are applied slowly."""

from rodfem.algebra import Array
from rodfem.solvers.homotopy import Homotopy, Outcome
from rodfem.solvers.nonlinear.guess import FAR, distance, left_behind
from rodfem.solvers.nonlinear.partly_loaded import PartlyLoaded

LARGEST_PREDICTION = 0.7  # in radians, or over the length
LARGEST_CORRECTION = 0.6  # of the prediction; a larger one may be to another branch
HARMLESS_CORRECTION = 1e-3  # one that is allowed after any prediction, unless two branches pass close by
SHORTEST_STEP = 1e-7  # of the fraction reached; a path that needs less has come to a fold
EARLIEST_FRACTION = 1e-3  # of that of the first buckling load: what the fraction reached counts as at the start
EXACT_CORRECTION = 100  # times the noise: the correction that is always allowed where two branches pass close by
SHRINKING = 2.5  # of the step, after a refusal
GROWTH = 4  # of the step, after a success
LAST_STRETCH = 1.2  # a step may grow by this factor to reach the end
AFTER_A_SNAP = 10  # the fraction reached, over the first step on the new branch
BACKING_OFF = 9.3  # after a leap; a round number could land right on the buckling load
MOST_STEPS = 2000
STEPS_PER_RADIAN = 4  # more steps are allowed for the angle by which the structure has wound
LEAP = 100  # of the stiffness; a larger change of force can pass many buckling loads, and hide an imperfection
LEAST_LEAP = 1e-4  # of the forces reached; a smaller change is no leap, however small the stiffness is
NUDGES = (0.1, 1e-3, 1e-5)  # in radians; what its supports push starts to buckle by very little
PAST_THE_END = 0.01  # of the fraction: how far beyond the end of a branch the next one is sought
# How many times larger than rounding a push must be. A push at the threshold could count in one step and not in the
# next, so the threshold moves away from it.
MARGIN_ONCE_SEEN = 1e-3
MARGIN_BEYOND_BUCKLING = 100


class LoadStepping(Homotopy):
    """Predicts along the tangent and corrects, in steps that cannot leave the branch. All is collective.

    Args:
        x: The equilibrium at the `fraction`, at which the Jacobian was last factorised.
        stable: Whether that is known to be so.

    Attributes:
        x: The equilibrium that it has got to.
        cleared: Whether that has been found to be short of all buckling loads.
    """

    def __init__(self, loaded: PartlyLoaded, x: Array, fraction: float, stable: bool = False) -> None:
        self.name = "load stepping" if loaded.holding is None else "releasing the guess"
        self._loaded = loaded
        self._scales = loaded.scales
        self._buckling = loaded.buckling

        self.x = x
        self._tangent = loaded.tangent(x, fraction)
        self._unstable = not stable and self._buckling.driven(x, self._tangent) is not None
        scales = self._scales
        self._first_buckling = scales.stiffness / scales.force / max(1, scales.sizes(self._tangent)[1])
        self._side: Array | None = None  # to which a refused step would have buckled the structure
        self._buckled_at = 0.0  # the goal of that step
        self._trials = 0
        self._wound = 0.0
        self._has_leapt = False
        self._beyond_buckling = False
        self.cleared = False

    def limited(self, at: float, step: float) -> float:
        self._trials += 1
        if self._trials >= MOST_STEPS + STEPS_PER_RADIAN * self._wound:
            raise self._loaded.failure(at, f"the path took {self._trials} steps")
        self._pace = self._scales.sizes(self._tangent)[0]
        return min(step, LARGEST_PREDICTION / self._pace)

    def shortest(self, at: float) -> float:
        return SHORTEST_STEP * max(at, EARLIEST_FRACTION * self._first_buckling)

    def aim(self, at: float, step: float) -> float:
        """So that no sliver is left for the last step."""
        if at + LAST_STRETCH * step >= 1:
            return 1.0
        return at + min(step, (1 - at) / 2)

    def attempt(self, at: float, goal: float) -> Outcome:
        loaded = self._loaded
        step = goal - at
        predicted = loaded.task.chart.moved(self.x, step * self._tangent)
        harmless = EXACT_CORRECTION * self._scales.noise if loaded.exact else HARMLESS_CORRECTION
        found = loaded.correct(predicted, goal, max(LARGEST_CORRECTION * self._pace * step, harmless))
        if found is None:
            return Outcome(at, step / SHRINKING)
        if goal == 1 and loaded.holding is None and not self._buckling.passed(found, 1.0):
            self.x = found
            self.cleared = True
            return Outcome(goal, step)
        if not self._unstable and self._leaps(at, found, goal):
            return Outcome(at, step / BACKING_OFF)

        ahead = loaded.tangent(found, goal)
        buckle = self._buckling.driven(found, ahead, self._margin)
        if buckle is not None and not self._unstable and self._side is None:
            self._unstable = self._stays_on_its_branch(at, found, goal)
        if buckle is not None and not self._unstable:
            self._approach_buckling(at)
            self._side = buckle
            self._buckled_at = goal
            return Outcome(at, step / SHRINKING)

        if goal > self._buckled_at:
            self._side = None
        self._unstable = buckle is not None
        self._arrive(found, ahead, goal)
        return Outcome(goal, GROWTH * step)

    def escape(self, at: float) -> Outcome:
        """The branch ends here and the structure snaps to another, or it turns more sharply than can be followed."""
        loaded = self._loaded
        goal = min(1.0, (1 + PAST_THE_END) * at) if at else min(PAST_THE_END, loaded.small_support_motion())
        found = self._snap(goal, snapping=at > 0)
        if self._unstable and loaded.holding is not None:
            way = distance(loaded.system, self.x, found)
            if way > FAR:
                raise left_behind(loaded.system, way)

        tangent = loaded.tangent(found, goal)
        self._side = None
        self._unstable = self._buckling.driven(found, tangent) is not None
        self._arrive(found, tangent, goal)
        return Outcome(goal, goal / AFTER_A_SNAP)

    @property
    def _margin(self) -> float:
        if self._side is not None:
            return MARGIN_ONCE_SEEN
        return MARGIN_BEYOND_BUCKLING if self._beyond_buckling else 1

    def _arrive(self, x: Array, tangent: Array, fraction: float) -> None:
        self.x, self._tangent = x, tangent
        self._wound = self._loaded.system.structure.check_mesh(x, fraction)
        if fraction < 1 and self._loaded.gauged.regauge(x):
            self._settle(fraction)

    def _settle(self, fraction: float) -> None:
        self.x = self._loaded.settle(self.x, fraction)
        self._tangent = self._loaded.tangent(self.x, fraction)

    def _approach_buckling(self, fraction: float) -> None:
        """Both buckled branches will pass close by, so from here on nothing is too small to matter."""
        if not self._loaded.exact:
            self._loaded.exact = True
            self._settle(fraction)

    def _stays_on_its_branch(self, fraction: float, found: Array, goal: float) -> bool:
        """Whether a negative stiffness after a step comes from flutter, or was there in the guess already."""
        loaded = self._loaded
        if not self._buckling.was_singular(found, loaded.factor(goal)):
            return True
        if loaded.holding is None or fraction > 0:
            return False
        loaded.newton.linearise(self.x, 1.0)
        unstable = self._buckling.passed(self.x, 1.0)
        loaded.newton.linearise(found, 1.0)
        return unstable

    def _leaps(self, fraction: float, found: Array, goal: float) -> bool:
        """Whether a step has gone too far past a buckling load to tell a perfect structure from an imperfect one."""
        scales = self._scales
        before = self._loaded.factor(fraction)
        after = self._loaded.factor(goal)
        level = max(before, scales.sizes(self.x)[1])
        # What is perfect for one buckling load may be imperfect for the next, so its forces grow by steps too.
        share = GROWTH if self._beyond_buckling else LEAST_LEAP
        allowed = max(LEAP * scales.stiffness / scales.force, share * level)
        long = max(after - before, scales.sizes(found - self.x)[1]) > allowed
        if not (long or self._has_leapt):
            return False

        passed = self._buckling.passed(found, after)
        if passed and long:
            self._has_leapt = True
            return True
        self._beyond_buckling = passed
        return False

    def _snap(self, fraction: float, snapping: bool) -> Array:
        """Creep downhill; after a nudge to the side that the structure is pushed to, if it buckles here."""
        loaded, side = self._loaded, self._side
        if loaded.exact:
            loaded.let_loads_lead()
        if side is not None:
            for size in NUDGES:
                nudged = loaded.task.chart.moved(self.x, size / self._scales.sizes(side)[0] * side)
                found = loaded.creep(nudged, fraction)
                if found is not None and self._buckling.driven(found, side) is None:
                    return found
        return loaded.relax(self.x, fraction, snapping)
