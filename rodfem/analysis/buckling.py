"""Tells a step that has jumped past buckling from one along a branch that is unstable in its own right.

An imperfect rod turns sharply near its buckling load, and a long step lands on an unstable branch that
the rod never reaches. A perfect rod is not driven to either side, and stays on its symmetric branch.
Arnoldi's method, started from the tangent of the path, sees only the motions that the loading drives.
"""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.distribution import Distribution

DEPTH = 6
PERFECT = 1e-11  # of the length; rounding alone can drive a motion by less


def drives_buckling(tangent: Array, solve: Callable[[Array], Array], mass: Array, distribution: Distribution) -> bool:
    """Whether the tangent holds a motion of negative stiffness. Collective.

    Args:
        solve: Applies the inverse of the stiffness.
        mass: A diagonal metric in which a displacement of the rod by its length has the size 1.
    """
    dot = distribution.dot
    size = np.sqrt(dot(tangent, mass * tangent))
    if not size > PERFECT:
        return False
    basis, hessenberg = np.zeros((DEPTH + 1, len(tangent))), np.zeros((DEPTH + 1, DEPTH))
    basis[0] = tangent / size
    for k in range(DEPTH):
        response = solve(mass * basis[k])
        hessenberg[: k + 1, k] = dot(basis[: k + 1], mass * response)
        response -= hessenberg[: k + 1, k] @ basis[: k + 1]
        hessenberg[k + 1, k] = np.sqrt(dot(response, mass * response))
        if not hessenberg[k + 1, k] > 1e-13 * np.abs(hessenberg).max():
            break
        basis[k + 1] = response / hessenberg[k + 1, k]
    if not np.isfinite(hessenberg).all():
        return False
    compliances, modes = np.linalg.eig(hessenberg[: k + 1, : k + 1])
    negative = compliances.real < -1e-9 * np.abs(compliances).max() - 1e3 * np.abs(compliances.imag)
    if not negative.any():
        return False
    converged = hessenberg[k + 1, k] * np.abs(modes[-1]) < 0.5 * np.abs(compliances)
    driven = size * np.abs(np.linalg.pinv(modes)[:, 0]) > PERFECT * max(1, size)
    return bool((negative & converged & driven).any())
