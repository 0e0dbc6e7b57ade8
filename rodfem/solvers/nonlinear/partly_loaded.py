"""A structure under a fraction of its loads and support offsets, and the ways to find its equilibrium there."""

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.core.unknowns import Role
from rodfem.errors import SolveError
from rodfem.solvers.nonlinear.buckling import Buckling
from rodfem.solvers.nonlinear.controls import LARGEST_STEP, Relaxation, corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.nonlinear.newton import Control, Newton

ON_THE_WAY = 1e-4  # the tolerance of the states before the last
SETTLING_REACH = 0.1  # a state that needs a larger first step is not near enough for Newton's method
SMALL_TURN = 0.01  # of a support, in radians: the step of the difference that gives the tangent of the path
SHIFT_AS_TURN = 5  # a shift of a support by a share of the length bends by about so many times that, in radians
HARMLESS_LOAD = 0.01  # of the stiffness
MOST_LEAD = 1e6  # the largest load factor to start from
CREEPS = 3  # each with far less viscosity, until Newton's method can take over
THINNING = 1e-4  # of the viscosity, from one of those to the next
REGAUGINGS = 3  # a state whose symmetries change more often is between two orientations
SURELY_UNBALANCED = 1e5  # times the forces; on the way, only so large a multiple of a gauge's slack is no accident
REACH_OVER_TOLERANCE = 100  # a state on the way is also solved so many times more finely than it may be corrected
UNLOADED_VISCOSITY = 10  # over the stiffness: that with which creeping starts, before the loads add theirs


class PartlyLoaded:
    """Equilibria at a fraction from 0 to 1, which moves the supports to their targets. All is collective.

    From the drawn shape it also scales the loads and the inertia. From a guess these are whole, and
    the fraction takes away the forces that would hold the guess in equilibrium.

    Attributes:
        holding: Those forces, if it goes from a guess.
        give: The compliance that redundant constraints have at the start. It fades on the way.
        exact: Whether the states on the way are solved to the full tolerance too.
    """

    def __init__(self, task: Task, x: Array, tolerance: float) -> None:
        self.task = task
        self.system = task.system
        self.scales = task.scales
        self.tolerance = tolerance

        self.holding: Array | None = None
        self.give = 0.0
        self.exact = False
        self._least_factor = 0.0
        self._resultants = task.system.unknowns.of(Role.RESULTANT)
        self.gauged = Gauged(task, x)
        self.buckling = Buckling(task, self.gauged)

    def close(self) -> None:
        self.gauged.close()

    @property
    def newton(self) -> Newton:
        return self.gauged.newton

    def factor(self, fraction: float) -> float:
        """The factor of the loads at a fraction."""
        if self.holding is not None:
            return 1.0
        return fraction + (1 - fraction) * self._least_factor

    def let_loads_lead(self) -> None:
        """Supports can buckle a structure before its loads count, though only these keep it from swinging about.

        So the loads start from a size that hardly bends it, and go from there to their own.
        """
        scales = self.scales
        self._least_factor = min(MOST_LEAD, HARMLESS_LOAD * scales.stiffness / (scales.force - scales.stiffness))

    def small_support_motion(self) -> float:
        """The fraction up to which the supports can be put in place at once."""
        shift, turn = self.system.imposed_motion()
        return LARGEST_STEP / max(LARGEST_STEP, turn, SHIFT_AS_TURN * shift / self.scales.length)

    def move_to(self, fraction: float) -> None:
        context = self.system.context
        give = (1 - fraction) * self.give
        if (fraction, give) != (context.progress, context.give):
            self.system.set(context._replace(progress=fraction, give=give))

    def residual(self, x: Array, fraction: float) -> Array:
        self.move_to(fraction)
        residual = self.system.residual(x, factor=self.factor(fraction))
        return residual if self.holding is None else residual - (1 - fraction) * self.holding

    def with_resultants(self, x: Array, fraction: float) -> Array:
        """With the unknowns solved for that their own equations give outright."""
        return x - self.residual(x, fraction) * self._resultants

    def correct(self, x: Array, fraction: float, reach: float) -> Array | None:
        in_full = fraction == 1 or self.exact
        tolerance = self.tolerance if in_full else min(ON_THE_WAY, reach / REACH_OVER_TOLERANCE)
        return self._solve(x, fraction, corrector(self.system, self.scales, reach, tolerance))

    def settle(self, x: Array, fraction: float) -> Array:
        found = self.correct(x, fraction, SETTLING_REACH)
        return self.relax(x, fraction) if found is None else found

    def tangent(self, x: Array, fraction: float) -> Array:
        """The rate of the equilibrium with the fraction, by the latest Jacobian."""
        # Only the turning of a support is not linear in the fraction, and a long step rounds less.
        step = SMALL_TURN / max(SMALL_TURN, self.system.imposed_motion()[1])
        ahead = self.residual(x, fraction + step)
        return self.newton.solve_linear((self.residual(x, fraction) - ahead) / step)

    def creep(self, x: Array, fraction: float, patient: bool = True) -> Array | None:
        """To the equilibrium that lies downhill."""
        scales = self.scales
        viscosity = UNLOADED_VISCOSITY * scales.stiffness + self.factor(fraction) * scales.force
        with self.task.log.interlude("creeping"):
            for _ in range(CREEPS):
                x = self.with_resultants(x, fraction)
                crept = self._solve(x, fraction, Relaxation(self.system, scales, viscosity, patient))
                if crept is None:
                    break
                x = crept
                viscosity = THINNING * viscosity

                # New gauges would replace these two, which the check of the balance needs.
                multipliers = self.newton.multipliers
                neutral = self.gauged.neutral
                self.gauged.regauge(x)
                if (found := self.correct(x, fraction, LARGEST_STEP)) is not None:
                    return found
                if self.holding is None and len(self.gauged.neutral) >= len(neutral):
                    # Gauges that cancel the loads can leave the structure with no stiffness.
                    force = SURELY_UNBALANCED * scales.force * fraction
                    neutral.check_balance(multipliers * scales.force, force, scales)
        return None

    def relax(self, x: Array, fraction: float, snapping: bool = False) -> Array:
        """`creep`, but raise if it finds no equilibrium."""
        if (found := self.creep(x, fraction)) is not None:
            return found
        if self.give and (locked := self.system.structure.starts_locked()):
            raise self.failure(fraction, locked)

        if snapping:
            reason = "its branch ends there, and it snaps without coming to rest"
        else:
            reason = "it does not come to rest"
        advice = f"If the {self.system.structure.name} has a steady state, it needs a guess or more cells"
        raise self.failure(fraction, f"{reason}. {advice}")

    def finish(self, x: Array) -> Array:
        """The state under the whole loads, once its gauges are those of its own symmetries and do not push."""
        for _ in range(REGAUGINGS):
            multipliers, neutral = self.newton.multipliers, self.gauged.neutral
            if not self.gauged.regauge(x):
                if len(neutral):
                    force = self.scales.force
                    largest_force = force * max(1, self.scales.sizes(x)[1])
                    neutral.check_balance(multipliers * force, largest_force, self.scales)
                return x
            x = self.settle(x, 1.0)
        raise self.failure(1.0, "it is so near a symmetric shape that its orientation is not determined")

    def failure(self, fraction: float, reason: str) -> SolveError:
        where = "of the loads and support offsets" if self.holding is None else "of the way from the guess"
        name = self.system.structure.name
        return SolveError(f"no steady state of the {name} was found at {100 * fraction:.4g}% {where}: {reason}")

    def _solve(self, x: Array, fraction: float, control: Control) -> Array | None:
        return self.newton.solve(lambda x: self.residual(x, fraction), self.factor(fraction), x, control)
