"""The material law solved for the strains, for UFL and NumPy alike."""

from collections.abc import Mapping

from rodfem.algebra import Vector, vector


def torque_ratio(N: Vector, properties: Mapping[str, Vector]) -> Vector:
    """The true torque over that of the shear stresses. Tension stiffens torsion by `T (I1 + I2) / A`."""
    return 1 + properties["C_M"][2] * properties["stiffening"] * N[2]


def strains(N: Vector, m: Vector, properties: Mapping[str, Vector]) -> tuple[Vector, Vector]:
    """`Rᵀ r'` and the Darboux vector, from the true force and moment. All are in director components."""
    C_N, C_M, u0 = properties["C_N"], properties["C_M"], properties["u0"]
    twist = C_M[2] * m[2] / torque_ratio(N, properties)
    shortening = properties["stiffening"] * twist**2 / 2
    stretch = vector(C_N[0] * N[0], C_N[1] * N[1], 1 + C_N[2] * N[2] - shortening)
    return stretch, vector(u0[0] + C_M[0] * m[0], u0[1] + C_M[1] * m[1], u0[2] + twist)
