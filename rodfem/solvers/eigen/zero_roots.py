"""Tells the zero roots of neutral motions from the modes."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.compact import CompactMatrix
from rodfem.linalg.distribution import Distribution
from rodfem.solvers.eigen.roots import Roots

MASS_CUTOFF = 1e-14  # of the largest mass of the neutral motions; a smaller one is taken for zero
NEUTRAL_ENERGY = 0.9  # a mode is neutral if those motions hold more than this share of its kinetic energy
RATE_MISMATCH = 0.5  # the relative distance within which a root is the one that drag or nutation predicts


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
    inverse_mass = np.linalg.pinv(dot(times(inertia, free), free), rcond=MASS_CUTOFF)
    overlaps = dot(momenta, free)
    energies = np.array([dot(vector.conj(), momentum) for vector, momentum in zip(roots.vectors, momenta, strict=True)])
    neutral_energies = np.einsum("ij,jk,ik->i", overlaps.conj(), inverse_mass, overlaps)
    neutral = neutral_energies.real > NEUTRAL_ENERGY * energies.real

    if damping:
        # A neutral shape can still nutate, or be slowed by drag. Those roots are not zero, and are kept.
        for rate in np.linalg.eigvals(-inverse_mass @ dot(free, times(damping, free))):
            distances = np.where(neutral, np.abs(roots.values - rate), np.inf)
            if rate.imag >= 0 and abs(rate) > least_rate and distances.min() < RATE_MISMATCH * abs(rate):
                neutral[distances.argmin()] = False
    return neutral
