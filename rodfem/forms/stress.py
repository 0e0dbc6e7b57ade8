"""The share of a load in the resultants. A tendon or a sleeve has one, since it works on the strains."""

import ufl
from ufl.algorithms import expand_derivatives
from ufl.corealg.traversal import unique_pre_traversal

from rodfem.algebra import conjugate, product, pure
from rodfem.forms.fields import CellFields


def stress_of(form: ufl.Form, rod: CellFields) -> ufl.Form | None:
    """A form whose rows of `n` and `M` are that share times the weights of the Gauss points, or None if it has none.

    The share is what multiplies the slope of the virtual motion. So the motion is taken away, and the slope is made
    that of the strains which those rows stand for.
    """
    (integral,) = expand_derivatives(form).integrals()
    slope = ufl.grad(rod.test)
    if slope not in set(unique_pre_traversal(integral.integrand())):
        return None
    rows = [*rod.stored("n", rod.test)]
    if rod.framed:
        turning = product(product(rod.q, pure(rod.part("M", rod.test))), conjugate(rod.properties["Q0"])) / 2
        if rod.planar:
            turning = ufl.dot(turning, rod.constant("embedding P", 4, 2))
        rows += [turning[i] for i in range(len(turning))]
    rows += [0] * (len(rod.test) - len(rows))
    replaced = {slope: ufl.as_matrix([[row] for row in rows]), rod.test: ufl.zero(len(rod.test))}
    return ufl.replace(integral.integrand(), replaced) * rod.dx
