"""The unknowns and data of a rod as UFL symbols, in a cell or at a point.

The symbols belong to no particular mesh, so a form is built once and serves every rod.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import basix
import basix.ufl
import numpy as np
import ufl
from ufl.core.expr import Expr

from rodfem.algebra import E3, Vector, conjugate, dot, product, pure, rate, rotate, vector, vector_part
from rodfem.forms.layout import (
    AT_GAUSS_POINTS,
    AT_NODES,
    AT_STATION,
    AT_VERTICES,
    OF_A_STATION,
    OF_A_SUPPORT,
    SIZES,
    Layout,
)
from rodfem.forms.material import Material
from rodfem.forms.motion import Motion
from rodfem.values.given import NumberLike, VectorLike
from rodfem.values.quantity import Quantity

DOMAIN = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(1,)))  # its coordinate is s

PROPERTIES = {"C_N": 3, "C_M": 3, "rhoA": 1, "J": 3, "stiffening": 1, "u0": 3, "Q0": 4, "u_reference": 3}


def nodal_element(degree: int, size: int) -> ufl.AbstractFiniteElement:
    shape = (size,) if size > 1 else None
    return basix.ufl.element("Lagrange", "interval", degree, basix.LagrangeVariant.gll_warped, shape=shape)


def gauss_element(degree: int, size: int) -> ufl.AbstractFiniteElement:
    """The discontinuous element whose values are those at the Gauss points."""
    variant = basix.LagrangeVariant.gl_warped
    shape = (size,) if size > 1 else None
    return basix.ufl.element("Lagrange", "interval", degree - 1, variant, discontinuous=True, shape=shape)


def measure(degree: int, at_nodes: bool = False) -> ufl.Measure:
    """The Gauss rule of as many points as the degree, or the Lobatto rule on the nodes."""
    metadata = {"quadrature_rule": "GLL" if at_nodes else "default", "quadrature_degree": 2 * degree - 1}
    return ufl.Measure("dx", DOMAIN, metadata=metadata)


def d_ds(f: Expr) -> Expr:
    """The derivative along the rod."""
    return f if isinstance(f, ufl.constantvalue.Zero) else f.dx(0)


class Fields:
    """What a load can use. Vectors are in the fixed frame unless their description says otherwise.

    Attributes:
        s: The unstretched arclength.
        r: The position of the centreline.
        r_s: Its derivative along the rod.
        U: The Darboux vector, in director components.
        dr, dtheta: The virtual displacement and rotation.
        rhoA, J: The mass and the diagonal of the rotary inertia, per unstretched length.
        rotary: False if `J` is sure to be zero, so that a load can leave out its costly terms.
        speed: The speed of the material along the rod.
    """

    s: Expr
    r_s: Vector
    dr: Vector
    framed = True

    def __init__(
        self, element: ufl.AbstractFiniteElement, slots: dict[str, range], degree: int, planar: bool, dynamic: bool
    ) -> None:
        self.degree = degree
        self.planar = planar
        self.dynamic = dynamic
        self._slots = slots
        self.symbols: dict[str, Expr] = {}
        self.at_points: set[str] = set()
        # These two belong to the load whose form is being built.
        self.values: list[Quantity] = []
        self.rotary = False

        self.dx = measure(degree)
        space = ufl.FunctionSpace(DOMAIN, element)
        self.size = element.dim
        self.test = ufl.TestFunction(space)
        self.trial = ufl.TrialFunction(space)
        self.z = self.symbols["z"] = ufl.Coefficient(space)
        self.z_t = self.z_tt = ufl.zero(*self.z.ufl_shape)
        if dynamic:
            self.z_t = self.symbols["z_t"] = ufl.Coefficient(space)
            self.z_tt = self.symbols["z_tt"] = ufl.Coefficient(space)

        if planar:  # made in a fixed order, since their order is part of the name under which a form is cached
            for name in filter(slots.get, SIZES):
                self.constant(f"embedding {name}", *SIZES[name])
        self.properties = {name: self.data(name, size) for name, size in PROPERTIES.items()}
        self.rhoA = self.properties["rhoA"]
        self.J = self.properties["J"]
        self.speed = self.data("c")

        # Positions are stored from a point on the rod, so that a rod far from the origin keeps its digits.
        self.r = self.constant("origin", 3) + self.part("r")
        self.r_t = self.part("r", self.z_t)
        self.material = Material(self.properties)
        if self.framed:
            self.q = self.quaternion(self.z)
            self.W = rate(self.q, self.quaternion(self.z_t))

    @cached_property
    def U(self) -> Vector:
        raise NotImplementedError

    @cached_property
    def dtheta(self) -> Vector:
        raise NotImplementedError

    @cached_property
    def dTheta(self) -> Vector:
        """The virtual rotation of the nodes, in director components."""
        return rate(self.q, self.quaternion(self.test))

    def data(self, name: str, size: int = 1) -> Expr:
        """The symbol of numbers that are given at each Gauss point."""
        if name not in self.symbols:
            self.symbols[name] = ufl.Coefficient(ufl.FunctionSpace(DOMAIN, gauss_element(self.degree, size)))
            self.at_points.add(name)
        return self.symbols[name]

    def uniform(self, name: str, size: int = 1) -> Expr:
        """The symbol of numbers that are the same all along. Unlike a constant, it may differ between stages."""
        if name not in self.symbols:
            self.symbols[name] = ufl.Coefficient(ufl.FunctionSpace(DOMAIN, gauss_element(1, size)))
        return self.symbols[name]

    def constant(self, name: str, *shape: int) -> Expr:
        if name not in self.symbols:
            self.symbols[name] = ufl.Constant(DOMAIN, shape)
        return self.symbols[name]

    def value(self, given: Quantity | NumberLike | VectorLike, size: int | None = None) -> Expr:
        """The symbol of a number or vector, which may hold parameters and functions.

        A function that returns a vector needs its `size`.
        """
        if not isinstance(given, Quantity):
            given = Quantity(given, "a value of a load", size or np.size(np.array(given, dtype=object)))
        if given not in self.values:
            self.values.append(given)
        name = f"value {self.values.index(given)} {given.size}"
        value = self.data(name, given.size)
        if not given.spatial:
            return value

        # The value is read at the present positions, so `moved` is zero. It is there to give the Jacobian the gradient.
        slope = self.data(f"slope {name}", 3 * given.size)
        moved = self.part("r") - self.data("read at", 3)
        changes = [dot(moved, [slope[3 * i + j] for j in range(3)]) for i in range(given.size)]
        return value + (vector(*changes) if given.size > 1 else changes[0])

    def stored(self, name: str, z: Vector = None) -> Sequence[Expr]:
        """The components of an unknown as they are stored in `z`, by default the state."""
        return [(self.z if z is None else z)[i] for i in self._slots[name]]

    def count(self, name: str) -> int:
        """Of the components of an unknown as they are stored."""
        return len(self._slots.get(name, ()))

    def part(self, name: str, z: Vector = None) -> Vector:
        """An unknown with all its components, also in a plane problem."""
        stored = vector(*self.stored(name, z))
        if not self.planar or name == "multiplier":
            return stored
        embedding = self.constant(f"embedding {name}", *SIZES[name])
        return vector(*(dot(stored, embedding[i, :]) for i in range(SIZES[name][0])))

    def quaternion(self, z: Vector) -> Vector:
        return product(self.part("P", z), self.properties["Q0"])

    def spin(self, z: Vector) -> Vector:
        """The fixed-frame rotation that goes with the change `z` of the unknowns."""
        P = self.part("P")
        return 2 / dot(P, P) * vector_part(product(self.part("P", z), conjugate(P)))

    def variation(self, f: Expr) -> Expr:
        """The change of an expression in the virtual motion."""
        f = ufl.as_ufl(f)
        return f if isinstance(f, ufl.constantvalue.Zero) else ufl.derivative(f, self.z, self._virtual_motion)

    def time_derivative(self, f: Expr) -> Expr:
        """The rate, at a fixed place, of an expression of the unknowns and their first rates."""
        if not self.dynamic:
            return ufl.zero(*f.ufl_shape)
        return ufl.derivative(f, self.z, self.z_t) + ufl.derivative(f, self.z_t, self.z_tt)

    def turned(self, drawn: Vector) -> Vector:
        """A vector that is fixed to the section, given as in the drawn shape."""
        return rotate(product(self.q, conjugate(self.data("drawn", 4))), drawn)

    @property
    def _virtual_motion(self) -> Vector:
        return self.test

    @cached_property
    def frame(self) -> Expr:
        """The matrix whose columns are `d1, d2, d3`."""
        return ufl.as_matrix([[self.d1[i], self.d2[i], self.d3[i]] for i in range(3)])

    @cached_property
    def d1(self) -> Vector:
        return rotate(self.q, (1, 0, 0))

    @cached_property
    def d2(self) -> Vector:
        return rotate(self.q, (0, 1, 0))

    @cached_property
    def d3(self) -> Vector:
        return rotate(self.q, E3)

    @cached_property
    def tangent(self) -> Vector:
        """The unit tangent of the centreline. It differs from `d3` by the shear."""
        return self.r_s / ufl.sqrt(dot(self.r_s, self.r_s))

    @cached_property
    def velocity(self) -> Vector:
        """The velocity of the material."""
        return self.r_t + self.speed * self.r_s

    @cached_property
    def Omega(self) -> Vector:
        """The angular velocity of the material, in director components."""
        return self.W + self.speed * self.U


class CellFields(Fields):
    """The scalars of the layout are constant in a cell, and all cells share them."""

    def __init__(self, degree: int, layout: Layout, dynamic: bool) -> None:
        parts = [nodal_element(degree, layout.count(AT_NODES)), gauss_element(degree, layout.count(AT_GAUSS_POINTS))]
        names: tuple[str, ...] = AT_NODES + AT_GAUSS_POINTS
        if layout.viscous:
            parts.append(nodal_element(1, layout.count(AT_VERTICES)))
            names += AT_VERTICES
        if layout.scalars:
            parts.append(gauss_element(1, layout.scalar_count))
        slots = layout.slots(names) | layout.scalar_slots(layout.count(names))
        super().__init__(basix.ufl.mixed_element(parts), slots, degree, layout.planar, dynamic)
        if "machine" in slots:  # pulleys may add to the speed
            self.speed += self.stored("machine")[0]
        self.s = ufl.SpatialCoordinate(DOMAIN)[0]
        self.r_s = d_ds(self.part("r"))
        self.dr = self.part("r", self.test)

    @cached_property
    def U(self) -> Vector:
        # q' = P' ⊗ Q0 + P ⊗ Q0', and the second term turns the frame at the exact rate of the reference.
        return rate(self.q, self.quaternion(d_ds(self.z))) + self.properties["u_reference"]

    @cached_property
    def dtheta(self) -> Vector:
        return self.spin(self.test)

    def motion(self) -> Motion:
        """What an obstacle sees."""
        return Motion.of_rod(self.material, self.part("r"), self.q, self.part("n"), self.part("M"), self.r_t, self.W)


class PointFields(Fields):
    """The fields at a station: a vertex with supports, point loads, or an end that material passes.

    The resultants of all that acts there are unknowns, `point_force` and `point_moment`. Loads enter
    their equations, and the station passes them on to the rod. At an end they are the true resultants
    of the rod, and the strains follow from them with no loss of order.
    """

    def __init__(self, layout: Layout, dynamic: bool, supported: bool) -> None:
        names = OF_A_SUPPORT if supported else OF_A_STATION
        super().__init__(gauss_element(1, layout.count(names)), layout.slots(names), 1, layout.planar, dynamic)
        self.s = self.data("s")
        self.side = self.data("side")  # -1 at the start, 1 at the end, else 0
        self.dr = self.part("point_force", self.test)
        self._share = self.data("share of loads", 6)  # of those along the rod that work on its strains
        self.r_s = self._slope()

    def _slope(self) -> Vector:
        inverse = conjugate(self.q)
        share = self._share
        N, m = (self.side * rotate(inverse, self.part(name)) for name in AT_STATION)
        N = N - vector(share[0], share[1], share[2])
        m = m - vector(share[3], share[4], share[5])
        stretch, self._curvature = self.material.strains(N, m)
        return rotate(self.q, stretch)

    @cached_property
    def U(self) -> Vector:
        return self._curvature

    @cached_property
    def dtheta(self) -> Vector:
        return self.part("point_moment", self.test)

    @cached_property
    def _virtual_motion(self) -> Vector:
        moved = [*self.stored("point_force", self.test)]
        if self.framed:
            dP = product(pure(self.dtheta), self.part("P")) / 2
            if self.planar:
                dP = ufl.dot(dP, self.constant("embedding P", 4, 2))
            moved += [dP[i] for i in range(len(dP))]
        return ufl.as_vector(moved + [0] * (self.size - len(moved)))


_shared: dict[Hashable, Any] = {}


def shared_fields[Kind: Fields](kind: Callable[..., Kind], *arguments: Hashable) -> Kind:
    """Forms are cached by their fields, so equal ones must be one object."""
    if (kind, arguments) not in _shared:
        _shared[kind, arguments] = kind(*arguments)
    return _shared[kind, arguments]
