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

DEPTH = 6  # steps of Arnoldi's method, in a search for negative stiffness
FULL_DEPTH = 40  # the same in a search for a load at which the Jacobian was singular
PERFECT = 1e-11  # of the length; rounding alone can drive a motion by less
# The side forces that rounding can make:
OF_LOADS = 3e-12  # as a share of the loads
OF_FORCES = 1e-14  # as a share of the forces that supports impose
NEUTRAL = 1e-4  # a stiffness below this share of the structure's own, and of that of its loads, is an error of the mesh
STIFFNESS_ROUNDING = 1e-11  # of the forces: what rounding adds to that error

# A compliance counts as negative if it is below zero by a share of the largest one:
DRIVEN_NEGATIVE = 1e-9  # among the motions that the loading drives
ANY_NEGATIVE = 1e-12  # among all motions
IMAGINARY_WEIGHT = 1e3  # a driven one must also be below zero by so many times its imaginary part
CONVERGED_RESIDUAL = 0.5  # of a Ritz value; with a smaller residual, its sign is trusted
# An eigenvalue is surely above 1 if it is so by a multiple of its residual and imaginary part, and a little more.
DOUBT_FACTOR = 100
LEAST_DOUBT = 1e-9
BREAKDOWN = 1e-13  # of the largest entry of the Hessenberg matrix; a smaller new direction ends the method
ASYMMETRY = 1e-3  # of the smallest Ritz value; a Hessenberg matrix with less counts as symmetric

NOISE_LENGTH = 1009  # so many random numbers are repeated to any length, which is cheaper than drawing more
_NOISE = np.random.default_rng(0).standard_normal(NOISE_LENGTH)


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
        self._system = task.system
        self._scales = task.scales
        self._gauged = gauged
        self._whole_metric = task.symmetries.metric
        # In this metric, a displacement by the length has the size 1.
        self._mass = self._whole_metric * task.system.unknowns.of(Role.POSITION)

    def driven(self, x: Array, tangent: Array, margin: float = 1.0) -> Array | None:
        """The part of the tangent that has negative stiffness, if any. It points to the side of the push.

        Args:
            margin: How many times larger than rounding the push must be.
        """
        metric = self._metric(x)
        size = np.sqrt(self._system.distribution.dot(tangent, metric * tangent))
        if not size > PERFECT:
            return None
        krylov = self._compliances(metric, tangent)
        if krylov is None:
            return None

        compliances = krylov.values
        bound = -DRIVEN_NEGATIVE * np.abs(compliances).max() - IMAGINARY_WEIGHT * np.abs(compliances.imag)
        negative = compliances.real < bound
        if not negative.any():
            return None

        converged = krylov.residuals < CONVERGED_RESIDUAL * np.abs(compliances)
        amounts = size * np.linalg.pinv(krylov.vectors)[:, 0]  # of each Ritz vector in the tangent
        pushed = self._are_pushed(amounts, compliances, x, tangent, margin)
        present = np.abs(amounts) > PERFECT * max(1, size)
        chosen = negative & converged & present & pushed
        if not chosen.any():
            return None

        # Once more through the inverse, for the forces and the rotations that the metric does not see.
        motion = (krylov.vectors[:, chosen] @ (amounts / compliances)[chosen]).real @ krylov.basis
        return self._gauged.newton.solve_linear(metric * motion)

    def _are_pushed(self, amounts: Array, compliances: Array, x: Array, tangent: Array, margin: float) -> Array:
        """For each motion in the tangent, whether the side force behind it is more than rounding can make."""
        scales = self._scales
        stiffnesses = 1 / np.abs(compliances)
        # Near a buckling load the tangent has a side force amplified twice. This takes away the second time.
        attenuation = np.minimum(1, stiffnesses / (scales.work * scales.sizes(x)[1]))
        pushes = np.abs(amounts) * stiffnesses * attenuation
        rounding = scales.work * max(OF_LOADS, OF_FORCES * scales.sizes(tangent)[1])
        return pushes > margin * rounding

    def passed(self, x: Array, factor: float) -> bool:
        """Whether the state at this load factor is beyond a buckling load."""
        scales = self._scales
        krylov = self._compliances(self._metric(x))
        if krylov is None:
            return False

        loads = factor * (scales.force - scales.stiffness) or scales.stiffness
        rounding = STIFFNESS_ROUNDING * scales.force
        neutral = (NEUTRAL * min(scales.stiffness, loads) + rounding) * scales.length
        compliances = krylov.values
        negative = compliances.real < -ANY_NEGATIVE * np.abs(compliances).max()
        significant = np.abs(compliances) * neutral < 1
        if not (negative & significant).any():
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
        doubt = DOUBT_FACTOR * (krylov.residuals + np.abs(krylov.values.imag)) + LEAST_DOUBT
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

        if start is None:
            start = response(self._random)
        return self._arnoldi(response, metric, start, DEPTH)

    def _arnoldi(self, operator: Callable[[Array], Array], metric: Array, start: Array, depth: int) -> _Krylov | None:
        """None if the Jacobian is singular."""
        inner = self._system.distribution.dot
        basis = np.zeros((depth + 1, len(start)))
        hessenberg = np.zeros((depth + 1, depth))
        basis[0] = start / np.sqrt(inner(start, metric * start))
        for k in range(depth):
            response = operator(basis[k])
            for _ in range(2):  # twice, since near a buckling load one motion swamps the others
                overlaps = inner(basis[: k + 1], metric * response)
                response -= overlaps @ basis[: k + 1]
                hessenberg[: k + 1, k] += overlaps
            hessenberg[k + 1, k] = np.sqrt(inner(response, metric * response))
            if not hessenberg[k + 1, k] > BREAKDOWN * np.abs(hessenberg).max():
                break
            basis[k + 1] = response / hessenberg[k + 1, k]
        if not np.isfinite(hessenberg).all():
            return None

        square = hessenberg[: k + 1, : k + 1]
        values, vectors = np.linalg.eig(square)
        symmetric = np.abs(square - square.T).max() < ASYMMETRY * np.abs(values).min()
        residuals = hessenberg[k + 1, k] * np.abs(vectors[-1])
        return _Krylov(values, vectors, residuals, basis[: k + 1], bool(symmetric))
