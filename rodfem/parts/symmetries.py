"""Neutral motions: the symmetries of the rod that its supports and loads leave unbroken.

The rod's own equations do not change under a rigid motion; nor, if it is round and naturally straight,
under a spin of its sections; nor, if it is a uniform loop, when the mesh slides along it. The last two
hold only to the error of the discretisation, so no threshold on the rank of a matrix would find them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from rodfem.algebra import Array, cross, product, pure, rotate
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.core.term import Term
from rodfem.errors import InputError
from rodfem.linalg.distribution import principal
from rodfem.model.loads import Load
from rodfem.parts.line import Line
from rodfem.parts.neutral import SPIN, RigidMotions
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect

BROKEN = 1e-7  # the relative defect from which a symmetry is broken
LEAST_MOTION = 1e-7  # in the metric; a combination of symmetries that moves the rod less is no motion
UNIFORM = 1e-9  # the relative variation along a loop that still lets the mesh slide
PURE_SPIN = 1 - 1e-6  # the square of the part of a spin that must lie among the unbroken symmetries
LEAST_TORQUE = 1e-3  # of the scale of work; a larger torque on sections without inertia is refused
DIFFERENCE_STEP = 1e-5  # along a symmetry, for the central difference of a load
LEAST_LOAD = 1e-7  # is added to the scaled size of a load, so that one that vanishes breaks nothing
OVERLAP_RCOND = 1e-9  # rigid motions whose positions are dependent to this degree count as one
LEAST_SLIDE_DOUBT = 1e-3  # a slide that differs from a rigid motion by a smaller part is that motion
MESH_SLIDE_DOUBT = 0.1  # times turn^(degree + 1) of the longest cell: the same, on a coarse mesh


class LineSymmetries:
    """The `Symmetries` of the core. All methods are collective."""

    def __init__(self, system: System, line: Line, parts: Sequence[Part], scales: Scales) -> None:
        self._system = system
        self._line = line
        self._parts = parts
        self._scales = scales
        space, rod = line.space, line.rod

        # Each rank sees only its own cells, and a fault on one is a fault of the whole.
        free_loop = rod.closed and not (line.stations.s or line.problem.machine.driven) and self._is_uniform()
        faults = np.array([not line.may_spin(), not free_loop], dtype=float)
        spin_fault, slide_fault = system.distribution.max(faults)
        spins = not spin_fault and not rod.curve.kinks and not space.planar
        self._slides = not slide_fault and not rod.curve.kinks
        self._candidates = _candidates(*line.stations.bases, spins)

        # A round rod can turn about a clamp while its sections spin back. Any other is held by one.
        has_clamp = any(not len(s.free_axes) and not len(s.free_directions) for s in line.problem.supports)
        self._clamped = space.layout.framed and len(self._candidates) < 7 and has_clamp
        self.metric = space.node_shares * space.filled({"r": rod.length**-2, "P": 4})

    def _is_uniform(self) -> bool:
        sampled = [self._line.data[name] for name in ("C_N", "C_M", "rhoA", "J", "u0")]
        for term in self._line.sites.terms(Effect.LOAD):
            sampled += [values for values in term.read().values() if np.ndim(values) == 3]
        return all(not v.size or np.ptp(v, axis=(1, 2)).max() <= UNIFORM * np.abs(v).max() for v in sampled)

    def find(self, x: Array, loaded: bool = True) -> RigidMotions:
        motions = RigidMotions(np.zeros((0, len(x))), 0, self.metric, np.zeros((0, 7)), self._line.name)
        if self._clamped:
            return motions

        symmetries = self._unbroken(self._candidates, self._restraints(x))
        effects = (Effect.RESTRAINT, Effect.LOAD) if loaded else (Effect.RESTRAINT,)
        for term in self._line.sites.terms(*effects):
            if len(symmetries):
                symmetries = self._unbroken(symmetries, self._load_defects(term, x, symmetries))

        if len(symmetries):
            vectors = np.array([self.motion(symmetry, x) for symmetry in symmetries])
            strengths, combinations = principal(vectors * np.sqrt(self.metric), self._system.distribution)
            moving = strengths > LEAST_MOTION
            combinations = combinations[moving] / strengths[moving, None]
            motions.vectors = combinations @ vectors
            motions.symmetries = combinations @ symmetries
            motions.unbroken = len(symmetries)
        if self._slides:
            self._add_slide(motions, x)
        return motions

    def count_massless(self, x: Array) -> int:
        """One, if the sections are free to spin and have no inertia."""
        if self._line.resists_spin(x):
            return 0
        spin = self._unbroken(self._candidates, self._restraints(x))[:, SPIN]
        return int(spin @ spin > PURE_SPIN)

    def massless(self, x: Array) -> Array:
        return self.motion(np.eye(7)[SPIN], x)[None]

    def check_massless(self, motions: Array, residual: Array) -> None:
        if self._has_torques:
            torque = self._system.distribution.dot(motions[0] * (self.metric > 0), residual)
            if abs(torque) > LEAST_TORQUE * self._scales.work:
                raise InputError(
                    "a torque spins the rod about its centreline, where it has no inertia: "
                    "give the section rhoI, or hold the spin with a support"
                )

    @cached_property
    def _has_torques(self) -> bool:
        return any(isinstance(load, Load) and load.may_twist for load in self._line.problem.loads)

    def _unbroken(self, symmetries: Array, defects: tuple[Array, Array]) -> Array:
        strengths, combinations = defects
        return combinations[strengths < BROKEN] @ symmetries

    def _restraints(self, x: Array) -> tuple[Array, Array]:
        """The singular values of the candidates' defects at the parts, and the combinations that have them."""
        rows = [np.zeros((7, 7))]  # so that there is a singular value for each candidate
        for part in self._parts:
            rows += part.restraints(x, self._scales)
        defects = np.vstack(self._system.comm.allgather(np.vstack(rows))) @ self._candidates.T
        return np.linalg.svd(defects, full_matrices=False)[1:]

    def _load_defects(self, term: Term, x: Array, symmetries: Array) -> tuple[Array, Array]:
        """A load must turn with the rod, and not change otherwise."""
        system = self._system
        weights = self._scales.weights
        load = system.residual(x, only=[term])

        defects = []
        for symmetry in symmetries:
            motion = DIFFERENCE_STEP * self.motion(symmetry, x)
            ahead = system.residual(x + motion, only=[term])
            behind = system.residual(x - motion, only=[term])
            change = (ahead - behind) / (2 * DIFFERENCE_STEP)
            defects.append((change - self._turned(symmetry, load)) * weights)

        strengths, combinations = principal(np.array(defects), system.distribution)
        size = np.sqrt(system.distribution.dot(load * weights, load * weights))
        return strengths / (size + strengths[0] + LEAST_LOAD), combinations

    def motion(self, symmetry: Array, x: Array) -> Array:
        space = self._line.space
        motion = self._turned(symmetry, x)
        if symmetry[:3].any():
            space.put(motion, "r", space.get(motion, "r") + self._scales.length * symmetry[:3, None, None])
        return motion

    def _turned(self, symmetry: Array, vector: Array) -> Array:
        """The rate at which a state, or a residual, turns under a symmetry."""
        space = self._line.space
        rotation, spin = symmetry[3:6], symmetry[SPIN]
        rate = np.zeros(space.size)
        for name in ("r", "n", "n_upwind", "point_force", "point_moment"):
            space.put(rate, name, cross(rotation, space.get(vector, name)))

        P = space.get(vector, "P")
        turning = product(pure(rotation / 2), P)
        if spin:
            turning += product(P, pure(rotate(space.node_references, (0, 0, spin / 2))))
            space.put(rate, "M", cross((0, 0, -spin), space.get(vector, "M")))
        space.put(rate, "P", turning)
        return rate

    def _add_slide(self, motions: RigidMotions, x: Array) -> None:
        """On a circle the slide is one of the rotations; on any other loop it is a motion of its own."""
        space = self._line.space
        dot = self._system.distribution.dot
        slide = self._line.slide(x)

        positions = self.metric * space.filled({"r": 1})
        overlaps = dot(motions.vectors, motions.vectors * positions)
        amounts = np.linalg.lstsq(overlaps, dot(motions.vectors, slide * positions), rcond=OVERLAP_RCOND)[0]
        rigid = amounts @ motions.vectors

        # A coarse mesh makes them differ on a circle too.
        turn = 2 * np.pi * np.diff(space.mesh.vertices).max() / space.rod.length
        doubt = max(LEAST_SLIDE_DOUBT, MESH_SLIDE_DOUBT * turn ** (space.degree + 1))
        if dot(slide - rigid, (slide - rigid) * positions) > doubt**2 * dot(slide, slide * positions):
            slide -= dot(motions.vectors, slide * self.metric) @ motions.vectors
            motions.vectors = np.vstack([motions.vectors, slide / np.sqrt(dot(slide, slide * self.metric))])
            motions.symmetries = np.vstack([motions.symmetries, np.zeros(7)])


def _candidates(directions: Array, axes: Array, spins: bool) -> Array:
    """As rows: the translations along some columns, the rotations about others, and perhaps the spin."""
    translations, rotations = directions.shape[1], axes.shape[1]
    candidates = np.zeros((translations + rotations + int(spins), 7))
    candidates[:translations, :3] = directions.T
    candidates[translations : translations + rotations, 3:6] = axes.T
    candidates[6:, SPIN] = 1
    return candidates
