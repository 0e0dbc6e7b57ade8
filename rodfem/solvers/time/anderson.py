"""Anderson's acceleration of an iteration."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.distribution import Distribution

DEPTH = 6  # how many earlier iterates are mixed in
FIT_CUTOFF = 1e-10  # of the largest singular value, in the fit of their shares
TINY = 1e-300  # guards against division by zero


class Mixing:
    """One Jacobian serves all stages of a step, though a few points are on one side of a kink at one stage only.
    That error is of low rank, so the last few iterates can take it away. Collective.

    Args:
        measures: Factors that make the unknowns comparable.
    """

    def __init__(self, distribution: Distribution, measures: Array) -> None:
        self._distribution = distribution
        self._measures = measures
        self.forget()

    def forget(self) -> None:
        self._images: list[Array] = []
        self._errors: list[Array] = []

    def next(self, iterate: Array, correction: Array) -> Array:
        """A better one than `iterate − correction`."""
        error = (correction * self._measures)[:, self._distribution.owned].ravel()
        self._images = [*self._images[-DEPTH:], iterate - correction]
        self._errors = [*self._errors[-DEPTH:], error]

        differences = (np.array(self._errors) - error)[:-1]
        products = self._distribution.sum(differences @ np.vstack([differences, error]).T)
        if not len(products) or not np.isfinite(products).all():
            return self._images[-1]

        # The shares that leave the least error, by the normal equations with a unit diagonal.
        sizes = np.sqrt(np.diag(products)) + TINY
        normal_matrix = products[:, :-1] / np.outer(sizes, sizes)
        shares = np.linalg.lstsq(normal_matrix, -products[:, -1] / sizes, rcond=FIT_CUTOFF)[0]
        return self._images[-1] + np.tensordot(shares / sizes, np.array(self._images[:-1]) - self._images[-1], 1)
