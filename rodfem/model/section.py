"""Cross-sections: stiffness and inertia per unstretched length."""

from __future__ import annotations

from math import inf

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.model.outline import Outline, Rectangle, Tube
from rodfem.values.checks import Immutable, Rule, instance
from rodfem.values.expressions import Number, apply, same_places
from rodfem.values.given import NumberLike, VectorLike
from rodfem.values.quantity import Quantity

ISOTROPY_TOLERANCE = 1e-12  # the relative difference up to which a property is the same about d1 and d2


class Section(Immutable):
    """A section by its stiffnesses and inertias.

    `EI` and `rhoI` are one number or a pair about `d1, d2`; `GA` is one number or a pair along them.
    An infinite stiffness is imposed exactly, so the defaults give a Kirchhoff rod. `damping` is a time: the
    viscous stress is that times the rate at which the elastic stress in the material changes.
    With `EI=0` it is a string, which carries tension only; `GJ` and `GA` then play no part.
    """

    def __init__(
        self,
        *,
        EI: NumberLike | VectorLike,
        GJ: NumberLike | None = None,
        EA: NumberLike = inf,
        GA: NumberLike | VectorLike = inf,
        rhoA: NumberLike = 0,
        rhoI: NumberLike | VectorLike = 0,
        damping: NumberLike = 0,
        outline: Outline | None = None,
    ) -> None:
        fixed = Quantity(EI, "EI", 2, "zero or positive", infinite=True, one_for_all=True).fixed
        self.is_string = fixed is not None and not fixed.any()
        if GJ is None and not self.is_string:
            raise InputError("a section needs GJ, unless it is that of a string, with EI=0")
        least: Rule = "zero or positive" if self.is_string else "positive"
        self.EI = Quantity(EI, "EI", 2, least, infinite=True, one_for_all=True)
        self.GJ = Quantity(0 if GJ is None else GJ, "GJ", 1, least, infinite=True)
        self.EA = Quantity(EA, "EA", 1, "positive", infinite=True)
        self.GA = Quantity(GA, "GA", 2, "positive", infinite=True, one_for_all=True)
        self.rhoA = Quantity(rhoA, "rhoA", 1, "zero or positive")
        self.rhoI = Quantity(rhoI, "rhoI", 2, "zero or positive", one_for_all=True)
        self.damping = Quantity(damping, "damping", 1, "zero or positive")
        self.outline = instance(outline, "outline", Outline | None, "that of Section.circle, .tube or .rectangle")
        if self.is_string and (self.rhoI.may_be_nonzero or outline):
            raise InputError("a string (EI=0) has no frames, and so no rhoI and no outline")
        # Tension stiffens torsion by this much, the square of the polar radius of gyration.
        self.stiffening = Quantity(sum(outline.I) / outline.A if outline else 0, "(I1 + I2) / A")
        self.varies = any(
            value.fixed is None for value in (self.EI, self.GJ, self.EA, self.GA, self.rhoA, self.rhoI, self.damping)
        )

    @staticmethod
    def circle(
        radius: NumberLike,
        *,
        E: NumberLike,
        nu: NumberLike = 0.3,
        rho: NumberLike = 0,
        shear_factor: NumberLike | None = None,
        damping: NumberLike = 0,
    ) -> Section:
        """A solid round section."""
        return _of_material(Tube(_size(radius, "radius"), 0.0), E, nu, rho, shear_factor, damping)

    @staticmethod
    def tube(
        outer_radius: NumberLike,
        inner_radius: NumberLike,
        *,
        E: NumberLike,
        nu: NumberLike = 0.3,
        rho: NumberLike = 0,
        shear_factor: NumberLike | None = None,
        damping: NumberLike = 0,
    ) -> Section:
        """A hollow round section."""
        outer = _size(outer_radius, "outer_radius")
        inner = apply(_inside, Quantity(inner_radius, "inner_radius", 1, "zero or positive")[0], outer)
        return _of_material(Tube(outer, inner), E, nu, rho, shear_factor, damping)

    @staticmethod
    def rectangle(
        width: NumberLike,
        height: NumberLike,
        *,
        E: NumberLike,
        nu: NumberLike = 0.3,
        rho: NumberLike = 0,
        shear_factor: NumberLike | None = None,
        damping: NumberLike = 0,
    ) -> Section:
        """A solid section with `width` along `d1` and `height` along `d2`."""
        outline = Rectangle(_size(width, "width"), _size(height, "height"))
        return _of_material(outline, E, nu, rho, shear_factor, damping)

    def sample(self, s: Array) -> dict[str, Array]:
        """The properties at arclengths, by their names in the forms."""

        def diagonal(pair: Array, third: Array) -> Array:
            return np.array(np.broadcast_arrays(pair[0], pair[1], third[0]))

        with same_places():
            rotary = self.rhoI(s)
            if self.is_string:  # it has no shear and no moments
                rigid = np.full((2,) + (1,) * s.ndim, inf)
                forces = diagonal(rigid, self.EA(s))
                moments = diagonal(rigid, rigid)
            else:
                forces = diagonal(self.GA(s), self.EA(s))
                moments = diagonal(self.EI(s), self.GJ(s))
            return {
                "C_N": 1 / forces,
                "C_M": 1 / moments,
                "rhoA": self.rhoA(s),
                "J": diagonal(rotary, rotary[:1] + rotary[1:]),
                "stiffening": self.stiffening(s),
                "damping": self.damping(s),
            }

    def __repr__(self) -> str:
        names = ("EI", "GJ", "EA", "GA", "rhoA", "rhoI")
        return f"Section({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


def is_isotropic(properties: dict[str, Array]) -> bool:
    """Whether sampled properties are the same about `d1` and `d2`."""
    pairs = (properties[name] for name in ("C_N", "C_M", "J"))
    return all((np.abs(pair[0] - pair[1]) <= ISOTROPY_TOLERANCE * pair[0]).all() for pair in pairs)


def _size(given: NumberLike, name: str) -> Number:
    return Quantity(given, name, 1, "positive")[0]


def _inside(inner: Array | float, outer: Array | float) -> Array | float:
    if np.any(inner >= outer):
        raise InputError("the inner_radius of a tube must be less than its outer_radius, which comes first")
    return inner


def _poisson(nu: Array | float) -> Array | float:
    if np.any(nu <= -1) or np.any(nu > 0.5):
        raise InputError("nu must be above -1 and at most 0.5")
    return nu


def _of_material(
    outline: Outline,
    E: NumberLike,
    nu: NumberLike,
    rho: NumberLike,
    shear_factor: NumberLike | None,
    damping: NumberLike,
) -> Section:
    young = _size(E, "E")
    poisson = apply(_poisson, Quantity(nu, "nu")[0])
    density = Quantity(rho, "rho", 1, "zero or positive")[0]
    shear = young / (2 + 2 * poisson)
    if shear_factor is None:
        factor = outline.cowper_factor(poisson)
    else:
        factor = Quantity(shear_factor, "shear_factor", 1, "positive", infinite=True)[0]
    return Section(
        EI=[young * moment for moment in outline.I],
        GJ=shear * outline.torsion_constant,
        EA=young * outline.A,
        GA=factor * shear * outline.A,
        rhoA=density * outline.A,
        rhoI=[density * moment for moment in outline.I],
        damping=damping,
        outline=outline,
    )
