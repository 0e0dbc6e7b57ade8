"""Neutral motions: the symmetries of the rod that its supports and loads leave unbroken.

The rod's own equations do not change under a rigid motion; nor, if it is round and naturally straight,
under a spin of its sections; nor, if it is a uniform loop, when the mesh slides along it. The last two
hold only to the error of the discretisation, so no threshold on the rank of a matrix would find them.
"""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import E3, Array, cross, product, pure, rotate
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError
from rodfem.fem.terms import Term
from rodfem.linalg.distribution import Distribution
from rodfem.model.obstacles import Obstacle, Plane
from rodfem.model.section import is_isotropic

SPIN = 6  # a symmetry is a translation over the length, a rotation and a spin, in this order
BROKEN = 1e-7


@dataclass
class NeutralMotions:
    """Attributes:
    vectors: The motions as rows, orthonormal in `metric`.
    symmetries: For each its seven components; zero for the slide along a loop.
    unbroken: The number of symmetries, with those that do not move this shape.
    """

    vectors: Array
    symmetries: Array
    unbroken: int
    metric: Array

    def __len__(self) -> int:
        return len(self.vectors)

    def check_balance(self, pushes: Array, force: float, scales: Scales) -> None:
        """A gauge only picks one of many equilibria. If it has to push, there is none.

        Args:
            pushes: The forces of the gauges.
            force: The size of the forces in the rod.
        """
        spin, slide = self.symmetries[:, SPIN], ~self.symmetries.any(axis=1)
        spinning = spin * (spin @ pushes) / (spin @ spin) if spin @ spin > 1e-12 else 0 * pushes
        # Spin and slide are pushed by the error of the mesh too, so there must be loads that can drive them.
        for part, slack in (
            (pushes - spinning - slide * pushes, 1e-8 * force),
            (spinning, 1e-3 * scales.torques + 1e-8 * force if scales.torques else np.inf),
            (slide * pushes, 1e-3 * scales.applied or np.inf),
        ):
            if np.linalg.norm(part) > slack:
                motion = self._describe(part)
                hint = "; a belt that pulleys drive takes no speed" if motion == "run along itself" else ""
                raise InputError(
                    f"there is no steady state: the rod is free to {motion}, and its loads or its acceleration "
                    f"drive it to. Add a support that holds this motion, or balance the loads{hint}"
                )

    def names(self) -> list[str]:
        """The motions in words, taken apart into translations, rotations and spin as far as they can be."""
        rows = np.hstack([self.symmetries, np.eye(len(self))])
        for row in range(len(rows)):  # Gauss-Jordan elimination
            present = [column for column in (3, 4, 5, SPIN, 0, 1, 2) if np.abs(rows[row:, column]).max() > 1e-6]
            if present:
                best = row + np.abs(rows[row:, present[0]]).argmax()
                rows[[row, best]] = rows[[best, row]]
                pivot = rows[row] / rows[row, present[0]]
                rows -= np.outer(rows[:, present[0]], pivot)
                rows[row] = pivot
        return sorted(self._describe(amounts) for amounts in rows[:, 7:])

    def _describe(self, amounts: Array) -> str:
        symmetry = amounts @ self.symmetries
        parts = [np.linalg.norm(part) for part in np.split(symmetry, [3, SPIN])]
        if max(parts) < 1e-3 * np.linalg.norm(amounts):
            return "run along itself"
        if parts[2] > 1e-3 * max(parts) and (parts[1] < 1e-3 * parts[2] or self.unbroken > len(self)):
            # On a straight rod, a turn about its axis and a spin are one motion.
            return "spin about its centreline"
        verb, vector = ("turn about", symmetry[3:6]) if parts[1] > 1e-3 * parts[0] else ("move along", symmetry[:3])
        return f"{verb} ({', '.join(f'{entry:g}' for entry in (vector / np.linalg.norm(vector)).round(3) + 0)})"


class Symmetries:
    """Finds the neutral motions of a system's states. All methods are collective."""

    def __init__(self, system: System, scales: Scales) -> None:
        self._system, self._scales = system, scales
        space, rod, data = system.space, system.problem.rod, system.data
        sampled = [data[name] for name in ("C_N", "C_M", "rhoA", "J", "u0")]
        sampled += [values for read in system.load_readers for values in read().values() if np.ndim(values) == 3]
        round_and_straight = is_isotropic(data) and np.abs(data["u0"][:2]).max(initial=0) * rod.length < 1e-12
        free_loop = (
            rod.closed and not (system.stations.s or system.problem.machine.driven) and all(map(_is_uniform, sampled))
        )
        faults = system.distribution.max(np.array([not round_and_straight, not free_loop], dtype=float))
        spins, self._slides = (faults == 0) & (not rod.curve.kinks)
        directions, axes = system.stations.bases
        self._candidates = np.zeros((directions.shape[1] + axes.shape[1] + int(spins and not space.planar), 7))
        self._candidates[: directions.shape[1], :3] = directions.T
        self._candidates[directions.shape[1] :][: axes.shape[1], 3:6] = axes.T
        self._candidates[6:, SPIN] = 1
        # A round rod can turn about a clamp while its sections spin back. Any other is held by one.
        fixed = (not len(s.free_axes) and not len(s.free_directions) for s in system.problem.supports)
        self._clamped = len(self._candidates) < 7 and any(fixed)
        self.metric = space.node_shares * space.filled({"r": rod.length**-2, "P": 4})

    def none(self) -> NeutralMotions:
        return NeutralMotions(np.zeros((0, self._system.space.size)), np.zeros((0, 7)), 0, self.metric)

    def find(self, x: Array, loaded: bool = True) -> NeutralMotions:
        if self._clamped:
            return self.none()
        symmetries = self._unbroken(self._candidates, self._support_defects(x))
        for term in self._system.loads if loaded else ():
            if len(symmetries):
                symmetries = self._unbroken(symmetries, self._load_defects(term, x, symmetries))
        motions = self.none()
        if len(symmetries):
            vectors = np.array([self.motion(symmetry, x) for symmetry in symmetries])
            strengths, combinations = principal(vectors * np.sqrt(self.metric), self._system.distribution)
            combinations = combinations[strengths > BROKEN] / strengths[strengths > BROKEN, None]
            motions = NeutralMotions(combinations @ vectors, combinations @ symmetries, len(symmetries), self.metric)
        if self._slides:
            self._add_slide(motions, x)
        return motions

    def allow_spin(self, x: Array) -> bool:
        """Whether the rod and its supports leave the sections free to spin."""
        spin = self._unbroken(self._candidates, self._support_defects(x))[:, SPIN]
        return bool(spin @ spin > 1 - 1e-6)

    def _unbroken(self, symmetries: Array, defects: tuple[Array, Array]) -> Array:
        strengths, combinations = defects
        return combinations[strengths < BROKEN] @ symmetries

    def _support_defects(self, x: Array) -> tuple[Array, Array]:
        """A symmetry must not move what a support holds, nor turn its reaction out of the held directions."""
        system, length, rows = self._system, self._scales.length, [np.zeros((7, 7))]
        space, identity = system.space, np.eye(3)
        for hold in system.stations.holds:
            if hold.s not in space.support_group:
                continue
            r, P, force, moment = space.at_support(x, hold)
            tangent = rotate(product(P, system.problem.rod.reference_frames(np.array(hold.s))), E3)
            rows.append(hold.directions @ np.column_stack([identity, cross(identity, r / length), np.zeros(3)]))
            rows.append(hold.axes @ np.column_stack([0 * identity, identity, tangent]))
            for held, reaction in ((hold.directions, force), (hold.axes, moment / length)):
                turned = (identity - held.T @ held) @ cross(identity, reaction / self._scales.force)
                rows.append(np.column_stack([0 * identity, turned, np.zeros(3)]))
        rows += [self._obstacle_defects(obstacle) for obstacle in system.problem.machine.obstacles]
        defects = np.vstack(system.problem.comm.allgather(np.vstack(rows))) @ self._candidates.T
        return np.linalg.svd(defects, full_matrices=False)[1:]

    def _obstacle_defects(self, obstacle: Obstacle) -> Array:
        """A symmetry must carry the surface, and its motion, into themselves."""
        axis, identity = obstacle.unit_axis, np.eye(3)
        along = np.outer(axis, axis)
        held = along if isinstance(obstacle, Plane) else identity - along * (len(obstacle.flanks) == 1)
        center = (obstacle.center() - self._system.space.origin) / self._scales.length
        turning = identity if obstacle.velocity.may_be_nonzero else identity - along
        rows = np.block([[held, held @ cross(identity, center)], [0 * identity, turning]])
        return np.column_stack([rows, np.zeros(6)])

    def _load_defects(self, term: Term, x: Array, symmetries: Array) -> tuple[Array, Array]:
        """A load must turn with the rod, and not change otherwise."""
        system, weights, step = self._system, self._scales.weights, 1e-5
        load, defects = system.assemble([(term, 1.0)], x), []
        for symmetry in symmetries:
            motion = step * self.motion(symmetry, x)
            ahead, behind = (system.assemble([(term, 1.0)], x + sign * motion) for sign in (1, -1))
            defects.append(((ahead - behind) / (2 * step) - self._turned(symmetry, load)) * weights)
        strengths, combinations = principal(np.array(defects), system.distribution)
        size = np.sqrt(system.distribution.dot(load * weights, load * weights))
        return strengths / (size + strengths[0] + 1e-7), combinations

    def motion(self, symmetry: Array, x: Array) -> Array:
        space, motion = self._system.space, self._turned(symmetry, x)
        if symmetry[:3].any():
            space.put(motion, "r", space.get(motion, "r") + self._scales.length * symmetry[:3, None, None])
        return motion

    def _turned(self, symmetry: Array, vector: Array) -> Array:
        """The rate at which a state, or a residual, turns under a symmetry."""
        space, rotation, spin = self._system.space, symmetry[3:6], symmetry[SPIN]
        rate, P = np.zeros(space.size), space.get(vector, "P")
        for name in ("r", "n", "n_upwind", "point_force", "point_moment"):
            space.put(rate, name, cross(rotation, space.get(vector, name)))
        turning = product(pure(rotation / 2), P)
        if spin:
            turning += product(P, pure(rotate(space.node_references, (0, 0, spin / 2))))
            space.put(rate, "M", cross((0, 0, -spin), space.get(vector, "M")))
        space.put(rate, "P", turning)
        return rate

    def _add_slide(self, motions: NeutralMotions, x: Array) -> None:
        """On a circle the slide is one of the rotations; on any other loop it is a motion of its own."""
        space, data, dot = self._system.space, self._system.data, self._system.distribution.dot
        frames, slide = space.frames(x), np.zeros(space.size)
        curvature = (data["u0"] + data["C_M"] * space.get(x, "M")).mean(axis=2, keepdims=True)
        space.put(slide, "r", rotate(frames, E3))
        space.put(slide, "P", product(pure(rotate(frames, curvature) / 2), space.get(x, "P")))
        slide = self._system.distribution.from_owned(slide[self._system.distribution.owned])
        positions = self.metric * space.filled({"r": 1})
        overlaps = dot(motions.vectors, motions.vectors * positions)
        rigid = np.linalg.lstsq(overlaps, dot(motions.vectors, slide * positions), rcond=1e-9)[0] @ motions.vectors
        # A coarse mesh makes them differ on a circle too.
        turn = 2 * np.pi * np.diff(space.mesh.vertices).max() / space.rod.length
        doubt = max(1e-3, 0.1 * turn ** (space.degree + 1))
        if dot(slide - rigid, (slide - rigid) * positions) > doubt**2 * dot(slide, slide * positions):
            slide -= dot(motions.vectors, slide * self.metric) @ motions.vectors
            motions.vectors = np.vstack([motions.vectors, slide / np.sqrt(dot(slide, slide * self.metric))])
            motions.symmetries = np.vstack([motions.symmetries, np.zeros(7)])


def principal(vectors: Array, distribution: Distribution) -> tuple[Array, Array]:
    """The singular values of distributed rows, and the combinations of the rows that have them. Collective."""
    triangles = distribution.comm.allgather(np.linalg.qr(vectors[:, distribution.owned].T, mode="r"))
    return np.linalg.svd(np.vstack([*triangles, np.zeros((len(vectors),) * 2)]), full_matrices=False)[1:]


def _is_uniform(values: Array) -> bool:
    return not values.size or bool(np.ptp(values, axis=(1, 2)).max() <= 1e-9 * np.abs(values).max())
