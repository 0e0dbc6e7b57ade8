"""The material law of a rod, for UFL and NumPy alike. Vectors are in director components."""

from collections.abc import Mapping

import numpy as np

from rodfem.algebra import E3, Array, Scalar, Vector, dot, times, unrotate, vector


class Material:
    """Linear, but that tension stiffens torsion. It is stated by compliances, so that a rigid direction is exact.

    `N` is the force. `m` is the true moment, and `M` the part of it that comes from the stresses of bending and shear.

    Args:
        properties: By their names in the forms.
    """

    def __init__(self, properties: Mapping[str, Vector]) -> None:
        self.C_N, self.C_M, self.u0 = properties["C_N"], properties["C_M"], properties["u0"]
        stiffening = properties["stiffening"]
        self._stiffening = stiffening[0] if isinstance(stiffening, np.ndarray) else stiffening

    def potential(self, n: Vector, M: Vector, q: Vector, r_s: Vector, U: Vector) -> Scalar:
        """The mixed one, which is stationary where the strains are those of the stresses. `n` and `r_s` are in the
        fixed frame."""
        N = unrotate(q, n)
        bending = U - self.u0
        stretching = dot(n, r_s) - N[2] - dot(N, self.strain(N)) / 2
        turning = dot(M, bending) - dot(M, times(self.C_M, M)) / 2 + N[2] * self._stiffening * bending[2] ** 2 / 2
        return stretching + turning

    def strain(self, N: Vector) -> Vector:
        """The shears and the extension that a force alone gives."""
        return times(self.C_N, N)

    def curvature(self, M: Vector) -> Vector:
        return self.u0 + times(self.C_M, M)

    def torque_ratio(self, N: Vector) -> Scalar:
        """The true torque over that of the shear stresses. Tension stiffens torsion by `T (I1 + I2) / A`."""
        return 1 + self.C_M[2] * self._stiffening * N[2]

    def strains(self, N: Vector, m: Vector) -> tuple[Vector, Vector]:
        """`Rᵀ r'` and the Darboux vector."""
        C_M, u0 = self.C_M, self.u0
        strain = self.strain(N)
        twist = C_M[2] * m[2] / self.torque_ratio(N)
        shortening = self._stiffening * twist**2 / 2
        stretch = vector(strain[0], strain[1], 1 + strain[2] - shortening)
        return stretch, vector(u0[0] + C_M[0] * m[0], u0[1] + C_M[1] * m[1], u0[2] + twist)

    def energy(self, N: Vector, M: Vector) -> Scalar:
        return (dot(N, self.strain(N)) + dot(M, times(self.C_M, M))) / 2

    def moment(self, U: Array) -> Array:
        """The `M` of a curvature. It is zero in a rigid direction, where the curvature does not tell."""
        return (U - self.u0) / np.where(self.C_M > 0, self.C_M, np.inf)

    def tension(self, extension: Array | float) -> Array:
        """The same for an extension."""
        return extension / np.where(self.C_N[2] > 0, self.C_N[2], np.inf)

    def extension(self, tension: Scalar) -> Scalar:
        return self.C_N[2] * tension

    def compliances(self, N: Array) -> tuple[Array, Array]:
        """The rates of both `strains`, each component with its own force or true moment."""
        return self.C_N, np.array(np.broadcast_arrays(*self.C_M[:2], self.C_M[2] / self.torque_ratio(N)))

    def stresses(self, stretch: Vector, U: Vector) -> tuple[Vector, Vector]:
        """`N` and `M`, for a section that has no outline and no rigid direction."""
        force = vector(*((stretch[i] - E3[i]) / self.C_N[i] for i in range(3)))
        return force, vector(*((U[i] - self.u0[i]) / self.C_M[i] for i in range(3)))
