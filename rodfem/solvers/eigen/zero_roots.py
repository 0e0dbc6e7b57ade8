"""Tells the zero roots of neutral motions from the modes."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.compact import CompactMatrix
from rodfem.linalg.distribution import Distribution
from rodfem.solvers.eigen.roots import Roots


def are_neutral(
    roots: Roots,
    free: Array,
    inertia: CompactMatrix,
    damping: CompactMatrix | None,
    least_rate: float,
    distribution: Distribution,
) -> Array:
    """By their shapes, since the error of the mesh can move these roots well away from zero. Collective.

    Args:
        free: The neutral motions that have inertia, as rows.
        least_rate: The size below which a root counts as zero.
    """
    dot = distribution.dot

    def times(matrix: CompactMatrix, vectors: Array) -> Array:
        return np.array([distribution.add_shares(matrix.multiply(vector)) for vector in vectors])

    momenta = times(inertia, roots.vectors)
    inverse_mass = np.linalg.pinv(dot(times(inertia, free), free), rcond=1e-14)
    overlaps = dot(momenta, free)
    energies = np.array([dot(vector.conj(), momentum) for vector, momentum in zip(roots.vectors, momenta, strict=True)])
    neutral = np.einsum("ij,jk,ik->i", overlaps.conj(), inverse_mass, overlaps).real > 0.9 * energies.real
    if damping:
        # A neutral shape can still nutate, or be slowed by drag. Those roots are not zero, and are kept.
        for rate in np.linalg.eigvals(-inverse_mass @ dot(free, times(damping, free))):
            distances = np.where(neutral, np.abs(roots.values - rate), np.inf)
            if rate.imag >= 0 and abs(rate) > least_rate and distances.min() < 0.5 * abs(rate):
                neutral[distances.argmin()] = False
    return neutral
