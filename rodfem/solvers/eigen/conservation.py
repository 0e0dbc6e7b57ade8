"""Whether small motions keep their energy, which often settles their stability with no search for roots."""

from typing import NamedTuple

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.compact import CompactMatrix
from rodfem.linalg.distribution import Distribution
from rodfem.solvers.eigen.pencil import Pencil

PROBES = 3  # the number of random loads


class Symmetry(NamedTuple):
    """Of the matrices on the motions that the constraints allow.

    Attributes:
        symmetric: Whether `K` is, so that the forces have a potential.
        gyroscopic: Whether `C` has a skew part, which can hold a state whose stiffness is negative.
        lossless: Whether `C` has no symmetric part.
    """

    symmetric: bool
    gyroscopic: bool
    lossless: bool


def probe(static: Pencil, dynamic: Pencil, distribution: Distribution, noise: float) -> Symmetry:
    """By the responses to a few random loads, since the whole matrices are not symmetric. Collective.

    With `R` the inverse of the shifted stiffness, the works of the loads through `R`, `R C R` and `R M R` have the
    symmetries of `K`, `C` and `M`.

    Args:
        static: Factorised at a shift that suits its smallest roots.
        noise: The relative size of rounding errors in a response.
    """
    random = np.random.default_rng(distribution.comm.rank)
    shapes = [distribution.from_owned(random.standard_normal(distribution.owned_count)) for _ in range(PROBES)]
    loads = np.array(shapes) * np.sqrt(static.metric)
    responses = np.array([static.response(load) for load in loads])

    def works(matrix: CompactMatrix | None) -> Array:
        assert matrix is not None
        return distribution.dot(loads, np.array([static.response(dynamic.times(matrix, x)) for x in responses]))

    K = distribution.dot(loads, responses)
    C = works(dynamic.C)
    M = works(dynamic.M)

    stiffness, damping, mass = (np.abs(matrix).max() for matrix in (K, C, M))
    least_damping = noise * max(damping, np.sqrt(stiffness * mass))
    return Symmetry(
        symmetric=bool(np.abs(K - K.T).max() <= noise * stiffness),
        gyroscopic=bool(np.abs(C - C.T).max() > least_damping),
        lossless=bool(np.abs(C + C.T).max() <= least_damping),
    )
