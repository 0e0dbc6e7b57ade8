"""The equilibrium that a curve points to. A curve has positions, but no forces and no twist to speak of."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.core.unknowns import KINEMATIC, Role, Unit
from rodfem.errors import SolveError
from rodfem.solvers.nonlinear.controls import LARGEST_STEP, CappedNewton, FullNewton, Relaxation
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.nonlinear.newton import Control

# Distances over the size of the guess.
ON_IT = 0.01  # an equilibrium so near is taken with no further search
NEAR = 0.1  # a guess whose first Newton step is shorter points to an equilibrium
FAR = 0.15  # an equilibrium that is farther is not the one that was meant,
FAR_OVER_STEP = 3  # unless it is within so many times that first step
# Springs that hold a structure to its guess, over its forces by its length. Soft ones smooth a rough guess more.
TETHERS = (1e3, 1e5)
TETHERED_TOLERANCE = 1e-4  # of a tethered state, which is only a start for Newton's method
TETHERED_VISCOSITY = 10  # over the forces: that with which a tethered structure starts to creep
NEWTON_REACH = 6 * LARGEST_STEP  # the whole way that Newton's method may go from a guess


def extent(system: System, x: Array) -> float:
    """The size of a shape. That of a coil is far less than its length. Collective."""
    positions = x[system.structure.positions]
    corners = system.distribution.max(np.array([positions, -positions]).max(axis=2, initial=-np.inf))
    return float(np.linalg.norm(corners.sum(axis=0)))


def distance(system: System, guess: Array, x: Array) -> float:
    """The largest displacement from a guess, over its size. Collective."""
    displacements = np.linalg.norm((x - guess)[system.structure.positions], axis=0)
    return system.distribution.max(displacements.max(initial=0)) / extent(system, guess)


def left_behind(system: System, how_far: float) -> SolveError:
    return SolveError(
        "the guess is near an equilibrium, but Newton's method does not converge to it, and the "
        f"{system.structure.name} moves off by {how_far:.2g} of its size. Give a closer guess or more cells; "
        "or no guess, or a rougher one, to let it go"
    )


class Guess:
    """All methods are collective."""

    def __init__(self, task: Task, gauged: Gauged, x: Array, tolerance: float) -> None:
        system, unknowns = task.system, task.system.unknowns
        self._system = system
        self._scales = task.scales
        self._gauged = gauged
        self._tolerance = tolerance
        self._shares = task.symmetries.metric * unknowns.of(Role.POSITION)

        # A slender structure has no stiffness without forces: find those that suit the curve.
        gauged.newton.linearise(x, 1.0, task.scales.force)
        forces = np.nan_to_num(gauged.newton.solve_linear(system.residual(x)))
        self._x = x - forces * ~unknowns.of(*KINEMATIC)
        # The same with the moments of its own curvature.
        self._bent = np.where(unknowns.of(Role.STRESS, unit=Unit.MOMENT), x, self._x)

    def equilibrium(self, creep: Callable[[Array], Array]) -> Array:
        """The one nearby, stable or not. Only a guess that is plainly none may lead to a distant one."""
        found = self._newton(self._x)
        if self._distance(found) < ON_IT:
            assert found is not None
            return found

        least_step = np.inf
        for stiffness in TETHERS:
            if (held := self._tethered(stiffness)) is None:
                continue
            least_step = min(least_step, self._first_step(held))
            other = self._newton(held)
            if self._distance(other) < min(FAR, self._distance(found) / 2):
                found = other
            if self._distance(found) < NEAR / 2:
                break

        if found is None:
            found = creep(self._x)
        if least_step < NEAR and self._distance(found) > max(FAR, FAR_OVER_STEP * least_step):
            raise left_behind(self._system, self._distance(found))
        return found

    def _distance(self, x: Array | None) -> float:
        return np.inf if x is None else distance(self._system, self._x, x)

    def _newton(self, x: Array) -> Array | None:
        control = CappedNewton(self._scales, NEWTON_REACH, self._tolerance)
        return self._gauged.newton.solve(self._system.residual, 1.0, x, control)

    def _first_step(self, held: Array) -> float:
        """How far from the guess Newton's method expects the equilibrium."""
        self._gauged.newton.linearise(held, 1.0)
        return self._distance(held - self._gauged.newton.solve_linear(self._system.residual(held)))

    def _tethered(self, stiffness: float) -> Array | None:
        """The structure tied to the curve by springs. It finds its twist and its forces, and cannot run away."""
        system, scales, newton = self._system, self._scales, self._gauged.newton
        springs = stiffness * scales.work * self._shares

        def solve(x: Array, control: Control) -> Array | None:
            return newton.solve(lambda x: system.residual(x) + springs * (x - self._x), 1.0, x, control)

        with newton.on_springs(springs):
            if (held := solve(self._bent, FullNewton(scales, np.inf, TETHERED_TOLERANCE))) is not None:
                return held
            # A strip, or what is under a large torque, has to creep to its twist.
            creeping = Relaxation(system, scales, TETHERED_VISCOSITY * scales.force, patient=True)
            creeping.turns_far = True
            return solve(self._bent, creeping)
