"""A rod: a drawn curve, a section and a stress-free shape."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Literal

import numpy as np

from rodfem.algebra import E3, Array, about_d3, angle_about_d3, conjugate, product, unrotate
from rodfem.errors import InputError
from rodfem.model.curve import Curve, Helical
from rodfem.model.points import SAME_PLACE
from rodfem.model.section import Section, is_isotropic
from rodfem.values.checks import Immutable, instance, real_array, whole
from rodfem.values.given import NumberLike, VectorLike
from rodfem.values.quantity import Quantity

MOST_CELLS = 5_000_000
TIP = 1e-9  # of the length; the section is read no nearer to an end, where it may vanish
HIGHEST_DEGREE = 8

# To see whether its properties differ along it, a rod is sampled at two places, after some travel. All of the length.
TAPER_PLACES = (0.3, 0.6)
TAPER_TRAVEL = 0.1

# The reference frames of a loop turn about its normal if it is plane and untwisted within these bounds.
POINTS_ROUND_LOOP = 257
PLANE_LOOP = 1e-6  # of curvature × mean curvature, in units of the length
UNTWISTED_LOOP = 1e-9  # radians


class Rod(Immutable):
    """An elastic rod, drawn along a curve.

    Args:
        natural: The stress-free shape: `"drawn"`, `"straight"` or three Darboux components.
            Required unless the rod is drawn straight and untwisted, or is a string.
        twist: A total angle about the tangent, put evenly into the drawn frames.
        cells: The number of cells, or the arclengths of their vertices. Without it the mesh adapts.
        degree: The polynomial degree in each cell, from 1 to 8.
    """

    def __init__(
        self,
        curve: Curve,
        section: Section,
        natural: Literal["drawn", "straight"] | VectorLike | None = None,
        twist: NumberLike = 0,
        cells: int | Sequence[float] | Array | None = None,
        degree: int | None = None,
    ) -> None:
        self.curve: Curve = instance(curve, "the curve of a rod", Curve, "a curve, such as rf.line(...)")
        self.section: Section = instance(section, "the section of a rod", Section, "an rf.Section")
        self.length = curve.length
        self.closed = curve.closed
        self._given: dict[str, Any] = {"natural": natural, "twist": twist, "degree": degree}
        self.twist = Quantity(twist, "twist")
        self.degree = None if degree is None else whole(degree, "degree", 1, HIGHEST_DEGREE)
        self.cells = _cells(cells, curve.length)
        natural = "straight" if section.is_string else natural
        self.natural = _natural(natural, curve, self.twist.may_be_nonzero)

        oriented = _is_oriented(section)
        if oriented:
            self.require_d1()
        # The frames of a loop need not meet where its section is round; else the least twist closes them.
        self._gap = frame_gap(curve) if curve.closed else 0.0
        self._closing_twist = np.pi / 2 - (self._gap + np.pi / 2) % np.pi if oriented else 0.0

        self._uniform = isinstance(curve, Helical) and (curve.straight or not self.twist.may_be_nonzero)
        natural_varies = self.natural.fixed is None if self.natural else not self._uniform
        self.varies = section.varies or natural_varies

        is_spline = not curve.analytic and not curve.joints
        only_a_first_shape = self.natural is not None and self.twist.fixed is not None
        self._smooth_reference = self._screw() if is_spline and only_a_first_shape else None

    @property
    def total_twist(self) -> float:
        return self.twist().item() + self._closing_twist

    @property
    def seam_angle(self) -> float:
        """The angle about the tangent by which the last frame of a loop is ahead of its first."""
        return self._gap + self.total_twist

    @property
    def tapered(self) -> bool:
        """Whether its properties differ along it, and not only from one solve or time to the next."""
        if not self.varies:
            return False
        s = np.array([TAPER_PLACES]) * self.length
        probed = self.sample(s, everything=False, travel=TAPER_TRAVEL * self.length)
        return any(probed[name].shape[-1] > 1 for name in probed.keys() - {"Q0", "u_reference"})

    def frozen(self) -> "Rod":
        """The rod with the frames that it has now, whatever becomes of a parameter in its twist."""
        rod = copy(self)
        vars(rod)["twist"] = Quantity(self.twist().item(), "twist")
        return rod

    def drawn_as(self, curve: Curve) -> "Rod":
        """The same rod along another curve."""
        cells = self.cells * (curve.length / self.length) if isinstance(self.cells, np.ndarray) else self.cells
        return Rod(curve, self.section, cells=cells, **self._given)

    def require_d1(self) -> None:
        if not self.curve.directed:
            raise InputError("the section is not round, so its orientation matters: give the curve a d1")

    def frames(self, s: Array) -> Array:
        """The drawn quaternions."""
        frames = self.curve.quaternion(s)
        return product(frames, about_d3(self.total_twist * s / self.length)) if self.total_twist else frames

    def curvature(self, s: Array) -> Array:
        """The drawn Darboux components."""
        curvature = self.curve.curvature(s)
        if self.total_twist:
            curvature = unrotate(about_d3(self.total_twist * s / self.length), curvature)
            curvature[2] += self.total_twist / self.length
        return curvature

    def reference_frames(self, s: Array) -> Array:
        """The frames `Q0` from which the unknown rotation `P` is measured: `q = P ⊗ Q0`."""
        return self._smooth_reference.quaternion(s) if self._smooth_reference else self.frames(s)

    def sample(self, s: Array, everything: bool = True, growth: float = 1.0, travel: float = 0.0) -> dict[str, Array]:
        """The properties at drawn arclengths, by their names in the forms: all, or only those that can change.

        Args:
            growth: The length over the drawn one.
            travel: How much material has come in at the start.
        """
        material = self.material_at(s, growth, travel)
        properties = {}
        if self.section.varies and material is s:
            properties = self.section.sample(s.clip(TIP * self.length, (1 - TIP) * self.length))
        elif everything or self.section.varies:
            properties = self.section.sample(material)
        if properties and not self.curve.directed and not is_isotropic(properties):
            self.require_d1()

        redrawn = everything or self.twist.fixed is None
        if redrawn or growth != 1:
            properties["u_reference"] = (self._smooth_reference or self).curvature(s) / growth
        if redrawn:
            properties["Q0"] = self.reference_frames(s)

        if self.natural:
            if everything or self.natural.fixed is None:
                properties["u0"] = self.natural(material)
        elif material is s:
            if redrawn:
                properties["u0"] = properties["u_reference"]
        elif redrawn or not self._uniform:
            # Material from beyond the drawing is curved as its nearer end is.
            properties["u0"] = self.curvature(material.clip(0, self.length))
        return properties

    def material_at(self, s: Array, growth: float, travel: float) -> Array:
        """Where the material that is now at these drawn arclengths was at the start."""
        if growth == 1 and not travel:
            return s
        return (s - travel) % self.length if self.closed else growth * s - travel

    def _screw(self) -> Helical:
        """Frames that turn evenly and close as the drawn ones do.

        A spline is only a few times differentiable. Where it is just a first shape, measuring from it
        would put its roughness into `P` and lower the order of convergence.
        """
        s = np.linspace(0, self.length, POINTS_ROUND_LOOP)
        start = self.frames(s[:1])[:, 0]
        turning = self._even_turning(s[1:]) if self.closed else np.zeros(3)
        return Helical(np.zeros(3), start, turning, self.length)

    def _even_turning(self, s: Array) -> Array:
        """A constant Darboux vector that closes the frames of a loop, which is sampled at `s`."""
        curvature = self.curvature(s)
        mean = curvature.mean(axis=1)
        turns = np.round(np.linalg.norm(mean) * self.length / (2 * np.pi))
        in_one_plane = np.abs(np.cross(curvature.T, mean)).max() * self.length**2 < PLANE_LOOP
        if in_one_plane and turns and abs(self.total_twist) < UNTWISTED_LOOP:
            return mean / np.linalg.norm(mean) * 2 * np.pi * turns / self.length
        return np.array(E3) * self.seam_angle / self.length


def _is_oriented(section: Section) -> bool:
    """Whether it is known to differ between `d1` and `d2`. Properties that vary are checked when they are sampled."""
    if section.outline and not section.outline.round:
        return True
    pairs = [pair.entries for pair in (section.EI, section.GA, section.rhoI) if pair.fixed is not None]
    return any(first != second for first, second in pairs)


def frame_gap(curve: Curve) -> float:
    """The angle about the tangent by which the last frame of a loop is ahead of its first."""
    first, last = curve.quaternion(np.array([0, curve.length])).T
    return float(angle_about_d3(product(conjugate(first), last)))


def _cells(given: object, length: float) -> int | Array | None:
    if given is None:
        return None
    if np.ndim(given) == 0:
        return whole(given, "cells", 1, MOST_CELLS)

    vertices = real_array(given, "cells")
    if vertices.ndim != 1 or len(vertices) < 2 or (np.diff(vertices) <= 0).any():
        raise InputError("cells must be a count, or the arclengths of the vertices in increasing order")
    if max(abs(vertices[0]), abs(vertices[-1] - length)) > SAME_PLACE * length:
        raise InputError(
            f"the vertices in cells must run from 0 to the length {length!r}, "
            f"and run from {vertices[0]:g} to {vertices[-1]:g}"
        )
    vertices[0], vertices[-1] = 0, length
    return vertices


def _natural(given: object, curve: Curve, twist: bool) -> Quantity | None:
    """The natural Darboux components, or None for those of the drawing."""
    if given is None:
        if not curve.straight or twist:
            raise InputError(
                f"the rod is drawn {'twisted' if curve.straight else 'curved'}, so say what its stress-free "
                'shape is: natural="drawn", natural="straight", or three curvatures'
            )
        return None
    if isinstance(given, str):
        if given not in ("drawn", "straight"):
            raise InputError(f'natural must be "drawn", "straight" or three curvatures, not {given!r}')
        return None if given == "drawn" else Quantity((0, 0, 0), "natural", 3)
    return Quantity(given, "natural", 3)
