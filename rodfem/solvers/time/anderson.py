"""Anderson's acceleration of an iteration."""

import numpy as np

from rodfem.algebra import Array
from rodfem.linalg.distribution import Distribution

DEPTH = 6


class Mixing:
    """One Jacobian serves all stages of a step, though a few points are on one side of a kink at one stage only.
    That error is of low rank, so the last few iterates can take it away. Collective.

    Args:
        measures: Factors that make the unknowns comparable.
    """

    def __init__(self, distribution: Distribution, measures: Array) -> None:
        self._distribution, self._measures = distribution, measures
        self.forget()

    def forget(self) -> None:
        self._images: list[Array] = []
        self._errors: list[Array] = []

    def next(self, iterate: Array, correction: Array) -> Array:
        """A better one than `iterate − correction`."""
        error = (correction * self._measures)[:, self._distribution.owned].ravel()
        self._images, self._errors = [*self._images[-DEPTH:], iterate - correction], [*self._errors[-DEPTH:], error]
        differences = (np.array(self._errors) - error)[:-1]
        products = self._distribution.sum(differences @ np.vstack([differences, error]).T)
        if not len(products) or not np.isfinite(products).all():
            return self._images[-1]
        sizes = np.sqrt(np.diag(products)) + 1e-300
        shares = np.linalg.lstsq(products[:, :-1] / np.outer(sizes, sizes), -products[:, -1] / sizes, rcond=1e-10)[0]
        return self._images[-1] + np.tensordot(shares / sizes, np.array(self._images[:-1]) - self._images[-1], 1)
