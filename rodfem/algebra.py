"""Vectors and quaternions (scalar part first), by components, for UFL and NumPy alike.

NumPy arrays have their components on the first axis.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
import ufl
from ufl.core.expr import Expr

type Array = npt.NDArray[Any]
type Vector = Expr | Array
type Scalar = Expr | Array

E3 = (0.0, 0.0, 1.0)
TIE_DECIMALS = 9  # components of a direction that agree to so many count as equal, so that rounding picks no axis


def vector(*components: Scalar) -> Vector:
    for component in components:
        if isinstance(component, Expr):
            return ufl.as_vector(components)
    return np.array(components)


def dot(a: Vector, b: Vector) -> Scalar:
    return sum(a[i] * b[i] for i in range(len(a)))


def times(a: Vector, b: Vector) -> Vector:
    """The diagonal matrix `a` applied to `b`."""
    return vector(a[0] * b[0], a[1] * b[1], a[2] * b[2])


def cross(a: Vector, b: Vector) -> Vector:
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def conjugate(q: Vector) -> Vector:
    return vector(q[0], -q[1], -q[2], -q[3])


def pure(a: Vector) -> Vector:
    """The quaternion whose vector part is `a`."""
    return vector(0 * a[0], a[0], a[1], a[2])


def vector_part(q: Vector) -> Vector:
    return vector(q[1], q[2], q[3])


def product(p: Vector, q: Vector) -> Vector:
    p0, p1, p2, p3 = p[0], p[1], p[2], p[3]
    q0, q1, q2, q3 = q[0], q[1], q[2], q[3]
    return vector(
        p0 * q0 - p1 * q1 - p2 * q2 - p3 * q3,
        p0 * q1 + p1 * q0 + p2 * q3 - p3 * q2,
        p0 * q2 + p2 * q0 + p3 * q1 - p1 * q3,
        p0 * q3 + p3 * q0 + p1 * q2 - p2 * q1,
    )


def rotate(q: Vector, a: Vector) -> Vector:
    """`R(q) a`. The quaternion need not have unit length."""
    axis = vector_part(q)
    factor = 2 / dot(q, q)
    once = cross(axis, a)
    twice = cross(axis, once)
    return vector(*(a[i] + factor * (q[0] * once[i] + twice[i]) for i in range(3)))


def unrotate(q: Vector, a: Vector) -> Vector:
    """`R(q)ᵀ a`: the director components of a fixed-frame vector."""
    return rotate(conjugate(q), a)


def rate(q: Vector, a: Vector) -> Vector:
    """The angular rate, in director components, of a frame whose quaternion changes at the rate `a`."""
    turn = product(conjugate(q), a)
    factor = 2 / dot(q, q)
    return vector(factor * turn[1], factor * turn[2], factor * turn[3])


def exponential(rotation: npt.ArrayLike) -> Array:
    """The unit quaternions of rotation vectors, continuous past a half turn."""
    rotation = np.asarray(rotation, dtype=float)
    half_angle = np.sqrt(dot(rotation, rotation)) / 2
    return np.array([np.cos(half_angle), *(rotation * np.sinc(half_angle / np.pi) / 2)])


def about_d3(angle: Array | float) -> Array:
    return np.array([np.cos(angle / 2), 0 * angle, 0 * angle, np.sin(angle / 2)])


def angle_about_d3(q: Array) -> Array | float:
    """The angle, within two turns, of the part of a rotation that is about `d3`."""
    return 2 * np.arctan2(q[3], q[0])


def shortest_turn(a: Array, b: Array) -> Array:
    """The quaternion of the smallest rotation from one unit vector to another that is not opposite."""
    q = np.array([1 + dot(a, b), *cross(a, b)])
    return q / np.sqrt(dot(q, q))


def from_directors(d1: Array, d3: Array) -> Array:
    """The quaternion of the frame with these orthonormal directors."""
    # There is no shortest turn between opposite vectors, so a d3 that points down starts from a half turn.
    flip = np.array([0.0, 1.0, 0.0, 0.0] if d3[2] < 0 else [1.0, 0.0, 0.0, 0.0])
    tilt = product(shortest_turn(rotate(flip, E3), d3), flip)
    x, y, _ = unrotate(tilt, d1)
    return product(tilt, about_d3(np.arctan2(y, x)))


def perpendicular(direction: Array) -> Array:
    """The coordinate axis that is least along a unit vector, made normal to it."""
    axis = np.eye(3)[np.argmin(np.abs(direction).round(TIE_DECIMALS))]
    normal = axis - (axis @ direction) * direction
    return normal / np.linalg.norm(normal)
