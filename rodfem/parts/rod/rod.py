"""The Cosserat rod as a component."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from rodfem.algebra import E3, Array, product, pure, rate, rotate
from rodfem.core.chart import Chart
from rodfem.core.scales import LIMP, Scales
from rodfem.core.structure import Waves
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.core.term import Term
from rodfem.fem.mesh import Layers
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Stations
from rodfem.forms.elasticity import elasticity, unit_quaternions
from rodfem.forms.fields import CellFields, PointFields
from rodfem.forms.material import Material
from rodfem.forms.motion import Motion
from rodfem.forms.relaxation import sliding, turning
from rodfem.forms.viscosity import viscosity
from rodfem.model.curve import Curve
from rodfem.model.section import is_isotropic
from rodfem.parts.admissible import starts_taut
from rodfem.parts.line import Line, Origin, Start, Stiffnesses
from rodfem.parts.rod import layers, recovery
from rodfem.parts.rod import start as first_values
from rodfem.parts.rod.chart import RodChart
from rodfem.parts.rod.waves import RodWaves
from rodfem.parts.rod.winding import check_winding
from rodfem.parts.sites import Sites
from rodfem.polynomials import at_sample_points
from rodfem.solvers.nonlinear import equilibrium
from rodfem.solvers.nonlinear.equilibrium import Equilibrium

NEAR_TIP = 0.25  # of the length; what runs out to a point has no stiffness, but carries next to nothing
EULER = 30  # of EI/L²; a larger compression can buckle a part of the rod alone
BENT = 0.1  # radians over the length, from which a viscous rod resists the spin of its sections
UNSTRESSED = 1e-12  # of the scale of forces
NO_CURVATURE = 1e-12  # radians over the length; with more natural curvature the sections cannot spin freely
LEAST_NOISE = 1e-9  # the bounds of `Scales.noise`, the size of a step that may be mere rounding
MOST_NOISE = 1e-4
NOISE_PER_LIMPNESS = 1e-14  # times the force over EI/L² or GJ/L²
BUCKLE_RADIANS = 3  # times 1 + force / stiffness: a bound on the wave number of a buckle, over the length
INVERSE_TWIST_WEIGHT = 25  # one over the least weight that twisting has in the metric


class CosseratRod(Line):
    name = "rod"
    fields = (CellFields, PointFields)

    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        # A kernel has one quadrature rule only: FFCx can mix up the values, or the names, of two.
        self.elasticity = self.add_term(elasticity)
        self.add_term(unit_quaternions)
        if self.space.viscous:
            self.add_term(viscosity, rates=True, read=self.upwinding)

    @cached_property
    def relaxation(self) -> Sequence[Term]:
        return [self.bind(sliding), self.bind(turning)]

    def chart(self, scales: Scales) -> Chart:
        is_limp = scales.force > LIMP * min(scales.stiffness, scales.rotational_stiffness)
        return RodChart(self.space, is_limp)

    def stiffnesses(self, x: Array, load: float) -> Stiffnesses:
        length = self.rod.length
        C_M, C_N = self.data["C_M"], self.data["C_N"]
        for tip in self.stations.alongs.tips:
            bulk = np.abs(self.space.gauss_points - tip) > NEAR_TIP * length
            C_M, C_N = C_M * bulk, C_N * bulk
        local = [compliances.max(initial=0) for compliances in (C_M[:2], C_M[2], C_N[2])]
        bending, twisting, stretching = self.distribution.max(np.array(local))

        # What is rigid against bending takes its scale from twisting, and failing that from stretching.
        compliance = (bending or twisting) * length**2 or stretching or 1
        stiffness = 1 / compliance
        force = stiffness + load
        rotational = 1 / (twisting * length**2) if twisting else force

        # Only torsion holds the sections of a limp rod from spinning, against the rounding of much larger terms.
        noise = min(MOST_NOISE, LEAST_NOISE + NOISE_PER_LIMPNESS * force * length**2 * max(bending, twisting))
        return Stiffnesses(force, stiffness, rotational, noise)

    def drawn(self) -> Array:
        return first_values.drawn(self)

    def from_curve(self, curve: Curve) -> Array:
        return first_values.from_curve(self, curve)

    def from_profile(self, profile: Profile) -> Array:
        return first_values.from_profile(self, profile)

    def equilibrium(self, task: Task, start: Start) -> Equilibrium:
        if start.origin is Origin.SOLUTION:
            return equilibrium.from_solution(task, start.x, start.tolerance, judged=start.buckled)
        if start.origin is Origin.CURVE:
            return equilibrium.from_shape(task, start.x, start.tolerance)
        stress_free = task.scales.sizes(start.x)[1] < UNSTRESSED and self.rod.curve.stretch == 1
        return equilibrium.from_drawing(task, start.x, start.tolerance, stress_free)

    def starts_locked(self) -> str | None:
        if not starts_taut(self):
            return None
        return (
            "the rod is inextensible and drawn straight, and its supports cannot be met, since nothing "
            "gives it a side to bow to. Draw it with rf.slack"
        )

    def check_mesh(self, x: Array, fraction: float) -> float:
        return check_winding(self.space, x, fraction)

    def buckling_metric(self, metric: Array, x: Array, scales: Scales) -> Array:
        """A short buckle is stiff, and would hide behind the soft motions of the whole rod. So what is pushed hard
        counts for more, by as much as its buckle is stiffer."""
        space, distribution = self.space, self.distribution
        ends = x[space.index["r"][:, :, :2]]
        chords = (ends[:, :, 1:] - ends[:, :, :1]) / np.diff(space.mesh.local)[:, None]
        pushing = -(x[space.index["n"]] * chords).sum(axis=0).min(axis=1) / (EULER * scales.stiffness)
        if self._largest(pushing) < 1:
            return metric

        weighted = metric.copy()
        weighted[space.index["r"]] *= np.maximum(1, pushing[:, None]) ** 2
        weighted = self.agreed(weighted)
        ones = np.ones_like(metric)
        return weighted * distribution.dot(metric, ones) / distribution.dot(weighted, ones)

    def stiffest_buckle(self, scales: Scales, force: float) -> float:
        space = self.space
        softest = scales.stiffness if space.planar else min(scales.stiffness, scales.rotational_stiffness)
        # In radians over the length: the shortest shape that this force can buckle, or that the mesh holds.
        by_force = BUCKLE_RADIANS * (1 + force / softest)
        by_mesh = space.degree * scales.length / np.diff(space.mesh.vertices).min()
        shortest = min(by_force, by_mesh)
        return INVERSE_TWIST_WEIGHT * force * scales.length * shortest**2

    def expected_layers(self, scales: Scales) -> Layers:
        return layers.expected_layers(self.rod, self.stations, scales.applied, scales.stiffness)

    @staticmethod
    def found_layers(stations: Stations, profile: Profile) -> Layers:
        return layers.found_layers(stations, profile)

    def recover(self, system: System, x: Array, *rates: Array) -> Profile:
        return recovery.recover(system, self, x, *rates)

    def waves(self, x: Array, follower: float) -> Waves:
        return RodWaves(self, x, follower)

    def may_spin(self) -> bool:
        return is_isotropic(self.data) and np.abs(self.data["u0"][:2]).max(initial=0) * self.rod.length < NO_CURVATURE

    def resists_spin(self, x: Array) -> bool:
        if self.problem.rotary:
            return True
        if not self.space.viscous:
            return False
        bending = Material(self.data).curvature(self.space.get(x, "M")) - self.data["u0"]
        return self._largest(np.abs(bending[:2])) * self.rod.length > BENT

    def tangents(self, x: Array) -> Array:
        return rotate(self.space.frames(x), E3)

    def stress_frames(self, x: Array) -> Array:
        return at_sample_points(self.space.frames(x))

    def turning(self, x: Array, change: Array) -> tuple[Array, Array]:
        return self.space.get(x, "P"), self.space.get(change, "P")

    def slide(self, x: Array) -> Array:
        space = self.space
        frames = space.frames(x)
        curvature = Material(self.data).curvature(space.get(x, "M")).mean(axis=2, keepdims=True)

        slide = np.zeros_like(x)
        space.put(slide, "r", rotate(frames, E3))
        space.put(slide, "P", product(pure(rotate(frames, curvature) / 2), space.get(x, "P")))
        return self.agreed(slide)

    def motion_at(self, points: Array, x: Array, w: Array) -> Motion:
        space = self.space
        nodal = partial(self.interpolated, points, nodal=True)
        inner = partial(self.interpolated, points, nodal=False)

        properties = {name: inner(self.data[name]) for name in ("C_N", "C_M", "u0", "stiffening", "Q0")}
        r, r_t = (nodal(space.get(z, "r")) for z in (x, w))
        q, q_t = (product(nodal(space.get(z, "P")), properties["Q0"]) for z in (x, w))
        n, M = (inner(space.get(x, name)) for name in ("n", "M"))
        return Motion.of_rod(Material(properties), r, q, n, M, r_t, rate(q, q_t))
