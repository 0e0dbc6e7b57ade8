"""Follows the equilibrium of a rod while its loads are applied slowly."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.controls import LARGEST_STEP, CappedNewton, Corrector, Relaxation
from rodfem.analysis.neutral import NeutralMotions, Symmetries
from rodfem.analysis.newton import Control, Newton
from rodfem.analysis.scales import Scales
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError
from rodfem.results.statistics import Statistics

LARGEST_PREDICTION = 0.7
ON_THE_WAY = 1e-4  # the tolerance of the states before the last
SHORTEST_STEP = 1e-7  # of the fraction reached; a path that needs less has come to a fold
STRING = 1e4  # loads over EI/L², from which the bending of the drawn shape no longer chooses the branch
MOST_STEPS = 2000


class Ramp:
    """Equilibria along a fraction from 0 to 1, which moves the supports to their targets.

    From the drawn shape it also scales the loads and the inertia. From a guess these are whole, and
    the fraction takes away the forces that would hold the guess in equilibrium. All is collective.
    """

    def __init__(
        self, system: System, scales: Scales, tolerance: float, prefix: str, statistics: Statistics
    ) -> None:
        self._system, self._scales, self._tolerance = system, scales, tolerance
        self._prefix, self._statistics = prefix, statistics
        self._symmetries = Symmetries(system, scales)
        self._holding: Array | None = None
        self._newton: Newton | None = None

    def from_drawing(self, x: Array, stress_free: bool) -> Array:
        scales = self._scales
        with self._solver():
            self._gauge(x)
            floppy = scales.force > STRING * scales.bending
            # A pendulum, or a slack rod between pins, has no stiffness until it is loaded.
            if floppy or len(self._symmetries.find(x, loaded=False)) > len(self._neutral):
                fraction = min(1.0 if floppy else scales.bending / scales.force, self._small_support_motion())
                return self._follow(self._relax(x, fraction), fraction)
            if not stress_free:
                return self._follow(self._settle(x, 0.0), 0.0)
            self.newton.linearise(x, 0.0)
            return self._follow(x, 0.0)

    def from_state(self, x: Array) -> Array:
        with self._solver():
            self._gauge(x)
            self._system.move_supports(0.0)
            self._holding = self._system.residual(x)
            self.newton.linearise(x, 1.0)
            return self._follow(x, 0.0)

    def from_curve(self, x: Array) -> Array:
        with self._solver():
            self._gauge(x)
            # A bare curve has no forces, and a slender rod no stiffness without them: find those that suit it.
            self.newton.linearise(x, 1.0, self._scales.force)
            forces = np.nan_to_num(self.newton.solve_linear(self._system.residual(x)))
            x = x - forces * (self._system.space.filled({"r": 1, "P": 1}) == 0)
            found = self._solve(x, 1.0, CappedNewton(self._scales, 6 * LARGEST_STEP, self._tolerance))
            return self._follow(self._relax(x, 1.0) if found is None else found, 1.0)

    @contextmanager
    def _solver(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):  # a step that is not finite is refused by its control
                yield
        except SolveError:
            self._check_balance(self._latest, self._latest_multipliers)
            raise
        finally:
            if self._newton:
                self._newton.destroy()

    @property
    def newton(self) -> Newton:
        assert self._newton is not None
        return self._newton

    def _gauge(self, x: Array) -> bool:
        """Hold the neutral motions of this state. True if their number has changed."""
        if self._newton is None or self._neutral.unbroken:
            self._neutral: NeutralMotions = self._symmetries.find(x)
        changed = self._newton is None or self._newton.gauges != len(self._neutral)
        if changed:
            if self._newton:
                self._newton.destroy()
            self._newton = Newton(
                self._system, self._scales, len(self._neutral), self._prefix, self._statistics
            )
        self.newton.hold(self._neutral.vectors * self._symmetries.metric, x)
        self._latest, self._latest_multipliers = x, self.newton.multipliers
        return changed

    def _factor(self, fraction: float) -> float:
        return fraction if self._holding is None else 1.0

    def _residual(self, x: Array, fraction: float) -> Array:
        self._system.move_supports(fraction)
        residual = self._system.residual(x, factor=self._factor(fraction))
        return residual if self._holding is None else residual - (1 - fraction) * self._holding

    def _solve(self, x: Array, fraction: float, control: Control) -> Array | None:
        return self.newton.solve(lambda x: self._residual(x, fraction), self._factor(fraction), x, control)

    def _correct(self, x: Array, fraction: float, reach: float) -> Array | None:
        tolerance = self._tolerance if fraction == 1 else ON_THE_WAY * min(1.0, 100 * reach)
        return self._solve(x, fraction, Corrector(self._scales, reach, tolerance))

    def _settle(self, x: Array, fraction: float) -> Array:
        found = self._correct(x, fraction, 0.1)
        return self._relax(x, fraction) if found is None else found

    def _small_support_motion(self) -> float:
        holds, length = self._system.stations.holds, self._scales.length
        sizes = [
            np.linalg.norm([*hold.rotation, *(5 * (hold.position - hold.start_position) / length)])
            for hold in holds
        ]
        return LARGEST_STEP / max(LARGEST_STEP, *sizes, 0)

    def _follow(self, x: Array, fraction: float) -> Array:
        """Predict along the tangent and correct, in steps that cannot leave the branch."""
        step, unstable = 1.0, None
        tangent = self._tangent(x, fraction) if fraction < 1 else x
        for _ in range(MOST_STEPS):
            if fraction == 1:
                return self._finish(x)
            if unstable is None:
                unstable = (fraction > 0 or self._holding is not None) and self._buckles(tangent)
            pace = self._scales.sizes(tangent)[0]
            step = min(step, LARGEST_PREDICTION / pace)
            goal = 1.0 if fraction + 1.2 * step >= 1 else fraction + min(step, (1 - fraction) / 2)
            if step > SHORTEST_STEP * max(fraction, 1e-3 * self._scales.bending / self._scales.force):
                predicted = self._system.space.normalise(x + (goal - fraction) * tangent)
                found = self._correct(predicted, goal, max(0.6 * pace * (goal - fraction), 0.01))
                ahead = None if found is None else self._tangent(found, goal)
                buckles = ahead is not None and self._buckles(ahead)
                if found is None or ahead is None or (buckles and not unstable):
                    step = (goal - fraction) / 2.5
                    continue
                x, step, tangent, unstable = found, 4 * (goal - fraction), ahead, buckles
            else:
                # The branch ends here, and the rod snaps to another.
                goal = min(1.0, 1.01 * fraction or min(0.01, self._small_support_motion()))
                x, step, unstable = self._relax(x, goal), goal / 10, None
                tangent = self._tangent(x, goal)
            fraction = goal
            self._statistics.steps += 1
            if fraction < 1 and self._gauge(x):
                x = self._settle(x, fraction)
                tangent = self._tangent(x, fraction)
        raise self._failure(fraction, f"the path took more than {MOST_STEPS} steps")

    def _finish(self, x: Array) -> Array:
        for _ in range(3):
            multipliers, neutral = self.newton.multipliers, self._neutral
            if not neutral.unbroken or not self._gauge(x):
                self._neutral = neutral
                self._check_balance(x, multipliers)
                return x
            x = self._settle(x, 1.0)
        raise self._failure(1.0, "it is so near a symmetric shape that its orientation is not determined")

    def _tangent(self, x: Array, fraction: float) -> Array:
        """The rate of the equilibrium with the fraction, by the latest Jacobian."""
        step = 1e-3  # only the turning of supports is not linear
        return self.newton.solve_linear(
            (self._residual(x, fraction) - self._residual(x, fraction + step)) / step
        )

    def _buckles(self, tangent: Array) -> bool:
        """Whether the loading drives a motion of negative stiffness, by the latest Jacobian.

        Then the step has jumped over the sharp turn in the path of an imperfect rod. A perfect rod is
        not driven to either side and stays on its symmetric branch, stable or not. Arnoldi's method
        from the tangent tells the two apart, since it sees only what the tangent holds.
        """
        dot, depth = self._system.distribution.dot, 6
        mass = self._symmetries.metric * self._positions
        size = np.sqrt(dot(tangent, mass * tangent))
        if not size > 1e-11:
            return False
        basis, hessenberg = np.zeros((depth + 1, len(tangent))), np.zeros((depth + 1, depth))
        basis[0] = tangent / size
        for k in range(depth):
            response = self.newton.solve_linear(mass * basis[k])
            hessenberg[: k + 1, k] = dot(basis[: k + 1], mass * response)
            response -= hessenberg[: k + 1, k] @ basis[: k + 1]
            hessenberg[k + 1, k] = np.sqrt(dot(response, mass * response))
            if not hessenberg[k + 1, k] > 1e-13 * np.abs(hessenberg).max():
                break
            basis[k + 1] = response / hessenberg[k + 1, k]
        if not np.isfinite(hessenberg).all():
            return False
        compliances, modes = np.linalg.eig(hessenberg[: k + 1, : k + 1])
        driven = size * np.abs(np.linalg.pinv(modes)[:, 0]) > 1e-10 * max(1, size)
        found = hessenberg[k + 1, k] * np.abs(modes[-1]) < 0.5 * np.abs(compliances)
        negative = (compliances.real < -1e-9 * np.abs(compliances).max()) & (
            np.abs(compliances.imag) < 1e-3 * -compliances.real
        )
        return bool((driven & found & negative).any())

    @property
    def _positions(self) -> Array:
        return self._system.space.filled({"r": 1})

    def _relax(self, x: Array, fraction: float) -> Array:
        """Let the rod creep to the equilibrium that lies downhill."""
        scales, space = self._scales, self._system.space
        viscosity = scales.bending + self._factor(fraction) * scales.force
        for _ in range(3):
            x = x - self._residual(x, fraction) * space.filled({"point_force": 1, "point_moment": 1})
            crept = self._solve(x, fraction, Relaxation(self._system, scales, viscosity, 1e-6 * viscosity))
            self._latest_multipliers = self.newton.multipliers
            if crept is None:
                break
            x, viscosity = crept, 1e-4 * viscosity
            self._gauge(x)
            if (found := self._correct(x, fraction, LARGEST_STEP)) is not None:
                return found
        raise self._failure(fraction, "the rod does not come to rest")

    def _check_balance(self, x: Array, multipliers: Array) -> None:
        """A gauge only picks one of many equilibria. If it has to push, there is none."""
        neutral, scales = self._neutral, self._scales
        if not len(neutral) or len(multipliers) != len(neutral):
            return
        system, exact = (
            self._system,
            np.abs(neutral.symmetries[:, -1]).max() < 1e-9 and neutral.symmetries.any(axis=1).all(),
        )
        unbalanced = np.linalg.norm(multipliers) * scales.force > (
            1e-9 if exact else 0.05
        ) * self._largest_force(x)
        if not exact and not unbalanced and scales.applied:
            unbalanced = np.linalg.norm(
                multipliers
            ) * scales.force > 1e-3 * scales.applied + 1e-6 * self._largest_force(x)
        if unbalanced:
            raise InputError(
                f"there is no steady state: the rod is free to {neutral.describe(multipliers)}, and the loads or "
                "the flow drive it to. Add a support that holds this motion, or balance the loads"
            )

    def _largest_force(self, x: Array) -> float:
        return self._scales.force * max(1.0, self._scales.sizes(x)[1])

    def _failure(self, fraction: float, reason: str) -> SolveError:
        where = (
            "of the way from the guess" if self._holding is not None else "of the loads and support offsets"
        )
        return SolveError(
            f"no steady state was found at {100 * fraction:.4g}% {where}: {reason}. The rod may have none, or may "
            "need more cells or a guess. An inextensible rod that is drawn straight and pushed together has no side "
            "to bow to: draw it with rf.slack"
        )
