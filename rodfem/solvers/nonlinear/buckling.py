"""Finds motions of negative stiffness by a few steps of Arnoldi's method, with the factors that Newton's method left.

The path of an imperfect structure turns sharply near its buckling load, and a long step lands on an unstable branch
that it never reaches. A perfect one is not driven to either side, and stays on its symmetric branch.
Started from the tangent of the path, the method sees only the motions that the loading drives.
Started from a random motion, it sees them all.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.core.task import Task
from rodfem.core.unknowns import KINEMATIC, Role
from rodfem.linalg.chain import BlockMatrix
from rodfem.solvers.nonlinear.gauged import Gauged

DEPTH, FULL_DEPTH = 6, 40
PERFECT = 1e-11  # of the length; rounding alone can drive a motion by less
# The side forces that rounding can make: as a share of the loads, and of the forces that supports impose.
OF_LOADS, OF_FORCES = 3e-12, 1e-14
NEUTRAL = 1e-4  # a stiffness below this share of the structure's own, and of that of its loads, is an error of the mesh
_NOISE = np.random.default_rng(0).standard_normal(1009)  # repeated to any length, which is cheaper than drawing more


class _Krylov(NamedTuple):
    """Ritz values, their vectors as columns in the orthonormal rows of `basis`, and their residuals."""

    values: Array
    vectors: Array
    residuals: Array
    basis: Array
    symmetric: bool


class Buckling:
    """Judges the state at which the Jacobian was last factorised. All methods are collective."""

    def __init__(self, task: Task, gauged: Gauged) -> None:
        self._system, self._scales, self._gauged = task.system, task.scales, gauged
        self._whole_metric = task.symmetries.metric
        # In this metric, a displacement by the length has the size 1.
        self._mass = self._whole_metric * task.system.unknowns.of(Role.POSITION)

    def driven(self, x: Array, tangent: Array, margin: float = 1.0) -> Array | None:
        """The part of the tangent that has negative stiffness, if any. It points to the side of the push.

        Args:
            margin: How many times larger than rounding the push must be.
        """
        scales, metric = self._scales, self._metric(x)
        size = np.sqrt(self._system.distribution.dot(tangent, metric * tangent))
        if not size > PERFECT:
            return None
        krylov = self._compliances(metric, tangent)
        if krylov is None:
            return None
        compliances = krylov.values
        negative = compliances.real < -1e-9 * np.abs(compliances).max() - 1e3 * np.abs(compliances.imag)
        if not negative.any():
            return None
        converged = krylov.residuals < 0.5 * np.abs(compliances)
        amounts = size * np.linalg.pinv(krylov.vectors)[:, 0]
        # The side forces behind them. Near a buckling load the tangent has these amplified twice.
        work = scales.work
        stiffnesses = 1 / np.abs(compliances)
        pushes = np.abs(amounts) * stiffnesses * np.minimum(1, stiffnesses / (work * scales.sizes(x)[1]))
        rounding = work * max(OF_LOADS, OF_FORCES * scales.sizes(tangent)[1])
        real = (np.abs(amounts) > PERFECT * max(1, size)) & (pushes > margin * rounding)
        chosen = negative & converged & real
        if not chosen.any():
            return None
        # Once more through the inverse, for the forces and the rotations that the metric does not see.
        motion = (krylov.vectors[:, chosen] @ (amounts / compliances)[chosen]).real @ krylov.basis
        return self._gauged.newton.solve_linear(metric * motion)

    def passed(self, x: Array, factor: float) -> bool:
        """Whether the state at this load factor is beyond a buckling load."""
        scales = self._scales
        krylov = self._compliances(self._metric(x))
        if krylov is None:
            return False
        loads = factor * (scales.force - scales.stiffness) or scales.stiffness
        rounding = 1e-11 * scales.force
        neutral = (NEUTRAL * min(scales.stiffness, loads) + rounding) * scales.length
        compliances = krylov.values
        negative = (compliances.real < -1e-12 * np.abs(compliances).max()) & (np.abs(compliances) * neutral < 1)
        if not negative.any():
            return False
        return krylov.symmetric or self.was_singular(x, factor)

    def was_singular(self, x: Array, factor: float) -> bool:
        """Under follower loads a stiffness can turn negative by way of flutter, without passing through zero.

        So take the part `G` that the loads and the stresses add to the Jacobian `K`. If `K⁻¹ G` has a real
        eigenvalue ν above 1, the Jacobian was singular at the share `1 − 1/ν` of them.
        """
        system = self._system
        unstressed = x * system.unknowns.of(*KINEMATIC, Role.SPEED, Role.TIED_SPEED)
        added = BlockMatrix(system.unknowns.groups)
        added.values[:] = system.jacobian(x, factor=factor).values
        added.values -= system.jacobian(unstressed, factor=0.0).values

        def response(motion: Array) -> Array:
            return self._gauged.newton.solve_linear(system.distribution.add_shares(added.multiply(motion)))

        # `G` reads the rotations too, so they must count.
        start = response(self._gauged.newton.solve_linear(self._mass * self._random))
        krylov = self._arnoldi(response, self._whole_metric, start, FULL_DEPTH)
        if krylov is None:
            return False
        doubt = 100 * (krylov.residuals + np.abs(krylov.values.imag)) + 1e-9
        return bool((krylov.values.real - 1 > doubt).any())

    @cached_property
    def _random(self) -> Array:
        distribution = self._system.distribution
        return distribution.from_owned(np.resize(np.roll(_NOISE, distribution.comm.rank), distribution.owned_count))

    def _metric(self, x: Array) -> Array:
        """No metric changes the sign of a stiffness, but it decides which motions a few steps see."""
        return self._system.structure.buckling_metric(self._mass, x, self._scales)

    def _compliances(self, metric: Array, start: Array | None = None) -> _Krylov | None:
        def response(motion: Array) -> Array:
            return self._gauged.newton.solve_linear(metric * motion)

        return self._arnoldi(response, metric, response(self._random) if start is None else start, DEPTH)

    def _arnoldi(self, operator: Callable[[Array], Array], metric: Array, start: Array, depth: int) -> _Krylov | None:
        """None if the Jacobian is singular."""
        inner = self._system.distribution.dot
        basis, hessenberg = np.zeros((depth + 1, len(start))), np.zeros((depth + 1, depth))
        basis[0] = start / np.sqrt(inner(start, metric * start))
        for k in range(depth):
            response = operator(basis[k])
            for _ in range(2):  # near a buckling load one motion swamps the others
                overlaps = inner(basis[: k + 1], metric * response)
                response -= overlaps @ basis[: k + 1]
                hessenberg[: k + 1, k] += overlaps
            hessenberg[k + 1, k] = np.sqrt(inner(response, metric * response))
            if not hessenberg[k + 1, k] > 1e-13 * np.abs(hessenberg).max():
                break
            basis[k + 1] = response / hessenberg[k + 1, k]
        if not np.isfinite(hessenberg).all():
            return None
        square = hessenberg[: k + 1, : k + 1]
        values, vectors = np.linalg.eig(square)
        symmetric = np.abs(square - square.T).max() < 1e-3 * np.abs(values).min()
        return _Krylov(values, vectors, hessenberg[k + 1, k] * np.abs(vectors[-1]), basis[: k + 1], bool(symmetric))
