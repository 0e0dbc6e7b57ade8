"""A point of a line as an obstacle sees it, for UFL and NumPy alike."""

from typing import NamedTuple

from rodfem.algebra import Vector, rotate, unrotate, vector
from rodfem.forms.material import Material


class Motion(NamedTuple):
    """Vectors are in the fixed frame.

    Attributes:
        slope, turning: `r'`, and the rate at which the sections turn along the line.
        spin: The rate at which they turn in time.
        q: Their frame. Without one there is no `turning` and no `spin`.
    """

    r: Vector
    r_t: Vector
    slope: Vector
    q: Vector = None
    turning: Vector = None
    spin: Vector = None

    @staticmethod
    def of_rod(material: Material, r: Vector, q: Vector, n: Vector, M: Vector, r_t: Vector, W: Vector) -> "Motion":
        """Its strains come from the material law, since `r'` is accurate at the Gauss points only."""
        strain = material.strain(unrotate(q, n))
        slope = rotate(q, vector(strain[0], strain[1], 1 + strain[2]))
        return Motion(r, r_t, slope, q, rotate(q, material.curvature(M)), rotate(q, W))
