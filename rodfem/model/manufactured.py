"""The loads under which a chosen shape is the steady state, for convergence studies."""

from collections.abc import Callable

import ufl

from rodfem.algebra import Scalar, Vector, cross, rate, rotate, unrotate
from rodfem.forms.fields import Fields, d_ds
from rodfem.forms.inertia import convective_force, convective_moment
from rodfem.model.loads import Load


class Manufactured(Load):
    """Makes a shape balance, with the flow and the acceleration of its problem. Clamp both ends on that shape.

    The section must be uniform, have no outline or damping, and have finite stiffnesses.

    Args:
        position, quaternion: UFL functions of `s`. The quaternion of the frame need not have unit length.
    """

    def __init__(self, position: Callable[[Scalar], Vector], quaternion: Callable[[Scalar], Vector]) -> None:
        self.position, self.quaternion = position, quaternion

    def virtual_work(self, rod: Fields) -> Scalar:
        r = ufl.as_vector(self.position(rod.s))
        q = ufl.as_vector(self.quaternion(rod.s))
        stretch = unrotate(q, d_ds(r))
        U = rate(q, d_ds(q))
        n, m = (rotate(q, resultant) for resultant in rod.material.stresses(stretch, U))
        motion = rod.speed, rod.data("c_t"), U
        force = rotate(q, convective_force(rod.rhoA, *motion, stretch, d_ds(stretch))) - d_ds(n)
        moment = rotate(q, convective_moment(rod.J, *motion, d_ds(U))) - d_ds(m) - cross(d_ds(r), n)
        return ufl.dot(force, rod.dr) + ufl.dot(moment, rod.dtheta)
