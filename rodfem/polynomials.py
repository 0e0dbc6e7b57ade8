"""Rules of integration on [0, 1], and interpolation between their points."""

from functools import cache

import basix.ufl
import numpy as np
from numpy.polynomial import legendre

from rodfem.algebra import Array
from rodfem.jit import compiled_loop


@cache
def gauss_rule(degree: int) -> tuple[Array, Array]:
    """The points and weights that go with cells of this degree."""
    points, weights = legendre.leggauss(degree)
    return (points + 1) / 2, weights / 2


@cache
def lobatto_rule(degree: int) -> tuple[Array, Array]:
    """The nodes of a cell, both ends first as in Basix, and their weights."""
    element = basix.ufl.element("Lagrange", "interval", degree, basix.LagrangeVariant.gll_warped)
    points = element.basix_element.points[:, 0]
    last = legendre.Legendre.basis(degree)(2 * points - 1)
    return points, 1 / (degree * (degree + 1) * last**2)


def sample_points(degree: int) -> Array:
    """Where recovered fields are known in a cell: at both ends, then at the Gauss points."""
    return np.append([0.0, 1.0], gauss_rule(degree)[0])


def legendre_coefficients(points: Array) -> Array:
    """Those of the Lagrange polynomials of some points, as columns."""
    return np.linalg.inv(legendre.legvander(2 * points - 1, len(points) - 1))


def lagrange(points: Array, at: Array, order: int = 0) -> Array:
    """The matrix from values at some points to their polynomial, or a derivative of it, at others."""
    coefficients = legendre.legder(legendre_coefficients(points), order, scl=2)
    return legendre.legvander(2 * at - 1, len(coefficients) - 1) @ coefficients


def interpolation(degree: int, points: Array, nodal: bool = True, order: int = 0) -> Array:
    """The matrix from the values at the nodes, or at the Gauss points, to a derivative at fractions of a cell."""
    return _interpolation(degree, tuple(points.tolist()), nodal, order)


@cache
def _interpolation(degree: int, points: tuple[float, ...], nodal: bool, order: int) -> Array:
    rule = lobatto_rule if nodal else gauss_rule
    return lagrange(rule(degree)[0], np.array(points), order).T


def at_sample_points(values: Array, nodal: bool = True) -> Array:
    """From values at the nodes of each cell, or else at its Gauss points."""
    degree = values.shape[2] - 1 if nodal else values.shape[2]
    return values @ _to_sample_points(degree, nodal)


@cache
def _to_sample_points(degree: int, nodal: bool) -> Array:
    rule = lobatto_rule if nodal else gauss_rule
    return lagrange(rule(degree)[0], sample_points(degree)).T


@compiled_loop()
def legendre_table(x: Array, degree: int) -> Array:
    """NumPy's `legvander`, whose call costs more than a query of a few places does."""
    table = np.ones((len(x), degree + 1))
    for i in range(len(x)):
        table[i, 1] = x[i]
        for k in range(2, degree + 1):
            table[i, k] = (table[i, k - 1] * x[i] * (2 * k - 1) - table[i, k - 2] * (k - 1)) / k
    return table
