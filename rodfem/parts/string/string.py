"""A line with no bending stiffness, which goes slack where it would be compressed."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, pure, rotate
from rodfem.core.chart import Chart
from rodfem.core.context import Context
from rodfem.core.scales import Scales
from rodfem.core.structure import Waves
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.core.term import StateReader, Term
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.profile import Profile
from rodfem.forms import string as forms
from rodfem.forms.material import Material
from rodfem.forms.motion import Motion
from rodfem.model.curve import Curve
from rodfem.model.loads import Load
from rodfem.parts.line import Line, Start, Stiffnesses
from rodfem.parts.sites import Site, Sites
from rodfem.parts.string import recovery
from rodfem.parts.string.chart import StringChart
from rodfem.parts.string.equilibrium import find_equilibrium
from rodfem.parts.string.pieces import Tautness
from rodfem.parts.string.slackness import check_taut
from rodfem.parts.string.slopes import slopes_at
from rodfem.parts.string.waves import StringWaves
from rodfem.polynomials import gauss_rule, lobatto_rule
from rodfem.solvers.nonlinear.equilibrium import Equilibrium

LIMPNESS = 1e-9  # the stiffness that the solvers take it to have, over its forces
IDLE_STRAIN = 1e-6  # that of the force by which a string with no loads is measured
NOISE = 1e-9
NO_TENSION = 1e-6  # of the forces; rounding leaves less in a string that has none
ENDS = np.array([0.0, 1.0])
IDENTITY = np.array([1.0, 0, 0, 0]).reshape(4, 1, 1)


class String(Line):
    name, fields = "string", (forms.StringCells, forms.StringPoints)
    give = 0.3  # so soft, it stays taut while its supports come closer

    def __init__(self, sites: Sites) -> None:
        super().__init__(sites)
        if self.problem.rotary:
            raise InputError("a string (EI=0) has no frames, and so nothing can turn with it: give a Body no inertia")
        for site in sites.at_stations.values():
            tangent = rotate(self.rod.curve.quaternion(site.s), E3)
            site.data |= {"rough tangent": tangent, "rough flow": tangent, "whole flux": 0.0, "whole momentum": 0.0}
        self._force = 1.0  # until it is calibrated
        self.data["augmentation"] = 1.0
        self._read = self.upwinding if self.space.viscous else dict
        self.elasticity = self.add_term(forms.tension, self.space.viscous, self._read)
        self._trace = self.add_term(forms.slack_stiffness, rates=True)
        self._tautness: Tautness | None = None

    @property
    def terms(self) -> Sequence[Term]:
        if self._tautness is None:
            return self._terms
        return [self._by_pieces, *(term for term in self._terms if term not in (self.elasticity, self._trace))]

    def calibrate(self, system: System) -> None:
        self._tautness, self.smooth = None, True
        super().calibrate(system)
        self._force = system.scales(self._shaped_like(self.rod.curve, 0.0), self._stretching()).force
        self.data["augmentation"] = 1 / self._force
        for term in self.sites.cells.terms:
            term.update({"augmentation": 1 / self._force})

    def connect(self) -> None:
        self._check_point_loads()
        if self.problem.speed is not None or self.problem.fluids:
            for site in self.sites.ends:
                for term in site.terms:
                    if term.compiled.reads("whole flux"):
                        term.at_state = partial(self._read_end, site, term.at_state)

    def _read_end(self, end: Site, other: StateReader | None, x: Array, slopes: bool) -> dict[str, Any]:
        data = dict(other(x, slopes)) if other else {}
        if end.block.size:
            cell, point = (0, 0) if end.data["side"] < 0 else (-1, 1)
            tangent = forms.unit(slopes_at(self.space, x, ENDS)[:, cell, point]).reshape(3, 1, 1)
            momentum, flux = (self.flow.carried(end.data["rhoA"], end.data["c"], power) for power in (1, 2))
            data |= {"rough tangent": tangent, "rough flow": tangent, "whole momentum": momentum, "whole flux": flux}
        return data

    def _check_point_loads(self) -> None:
        for site in self.sites.at_stations.values():
            for term in site.terms:
                if site.data["side"] or not isinstance(term.source, Load):
                    continue
                flows = self.problem.speed is not None and not term.source.acts_on_mass
                if term.compiled.reads("rough tangent") or (flows and term.compiled.reads("rough flow")):
                    raise InputError(f"{term.source} reads the direction of the string, which has a kink there")

    def _stretching(self) -> float:
        """A rough tension, for supports that are further apart than it is long."""
        spans = [math.dist(a.position, b.position) / (b.s - a.s) for a, b in pairwise(self.stations.holds)]
        compliance = self.compliance()
        return max(0.0, max([self.rod.curve.stretch, *spans]) - 1) / compliance if compliance else 0.0

    def switch(self, x: Array, w: Array) -> bool:
        if self._tautness is None:
            self._tautness = Tautness(self, self._force, x, w)
            self.smooth = self.problem.is_polygon  # else kinks run along it
            self.data |= self._tautness.data(stepping=False)
            with on_every_rank(self.problem.comm):
                self._by_pieces = self.bind(forms.tension_by_pieces, rates=True, read=self._read)
            return True
        has_changed = self._tautness.switch(x, w)
        if has_changed or self.problem.changes_length:
            self._tell_pieces()
        return has_changed

    def apply(self, before: Context, now: Context) -> None:
        super().apply(before, now)
        if self._tautness and bool(before.step) != bool(now.step):
            self._tell_pieces()

    def _tell_pieces(self) -> None:
        assert self._tautness is not None
        data = self._tautness.data(stepping=bool(self.sites.context.step))
        self.data |= data
        self._by_pieces.update(data)

    def overshoot(self, x: Array, w: Array, duration: float) -> float:
        return self._tautness.overshoot(x, w, duration) if self._tautness else 0.0

    def safe_fraction(self, x: Array, step: Array) -> float:
        """A point may turn round only by way of being slack. Else the fold of a doubled string is never found."""
        space, points = self.space, gauss_rule(self.space.degree)[0]
        trial, change = (slopes_at(space, z, points) + space.get(z, "n") / self._force for z in (x, step))
        nearest = dot(trial, change) / (dot(change, change) + forms.TINY)
        passed = trial - nearest * change
        turns = (dot(trial, trial) > 1) & (dot(trial, trial - change) < 0) & (dot(passed, passed) < 1)
        return float(-self.distribution.max(-nearest[turns].min(initial=1)))

    def chart(self, scales: Scales) -> Chart:
        return StringChart(self.space, self.data)

    def stiffnesses(self, x: Array, load: float) -> Stiffnesses:
        force = max(load, self._largest(np.abs(x[self.space.index["n"]])))
        force = force or IDLE_STRAIN / (self.compliance() or IDLE_STRAIN)
        return Stiffnesses(force, LIMPNESS * force, force, NOISE)

    def drawn(self) -> Array:
        """For a steady state it starts taut, since a slack string has no stiffness to find its shape by."""
        return self._shaped_like(self.rod.curve, 0.0 if self.sites.dynamic else self._force)

    def from_curve(self, curve: Curve) -> Array:
        return self._shaped_like(curve, self._force)

    def _shaped_like(self, curve: Curve, tension: float) -> Array:
        ratio = curve.length / self.rod.length
        tangents = rotate(curve.quaternion(ratio * self.space.gauss_points), E3)
        return self._unknowns(curve.position(ratio * self.space.nodes), tension * tangents)

    def from_profile(self, profile: Profile) -> Array:
        ratio = profile.mesh.vertices[-1] / self.rod.length
        (n,) = profile.at(ratio * self.space.gauss_points, ["n"])
        return self._unknowns(profile.positions(ratio * self.space.nodes), n)

    def _unknowns(self, r: Array, n: Array) -> Array:
        x = np.zeros(self.space.size)
        self.space.put(x, "r", r - self.space.origin[:, None, None])
        self.space.put(x, "n", n)
        return self.agreed(x)

    def equilibrium(self, task: Task, start: Start) -> Equilibrium:
        return find_equilibrium(self, task, start)

    def check_equilibrium(self, x: Array) -> None:
        check_taut(self, x)

    def check_vibrates(self, x: Array) -> None:
        if self._largest(np.abs(x[self.space.index["n"]])) <= NO_TENSION * self._force:
            raise InputError("the string has no tension, and so nothing brings it back: stretch it, or load it")

    def starts_locked(self) -> str | None:
        holds = self.stations.holds
        sags = any(math.dist(a.position, b.position) < b.s - a.s for a, b in pairwise(holds))
        if not any(hold.moves for hold in holds) or (self.compliance() and not sags):
            return None
        return "the string cannot follow its supports. Draw it nearer to its shape, as with rf.slack"

    def mode_errors(self, vectors: Array, metric: Array) -> Array:
        return super().mode_errors(vectors, metric) * (not self.problem.is_polygon)

    def stiffest_buckle(self, scales: Scales, force: float) -> float:
        shortest = self.space.degree * scales.length / np.diff(self.space.mesh.vertices).min()
        return float(force * scales.length * (np.pi * shortest) ** 2)

    def recover(self, system: System, x: Array, *rates: Array) -> Profile:
        return recovery.recover(system, self, x, *rates)

    def waves(self, x: Array, follower: float) -> Waves:
        return StringWaves(self, x)

    def tangents(self, x: Array) -> Array:
        return forms.unit(slopes_at(self.space, x, lobatto_rule(self.space.degree)[0]))

    def stress_frames(self, x: Array) -> Array:
        return IDENTITY

    def turning(self, x: Array, change: Array) -> tuple[Array, Array]:
        slopes, changes = (slopes_at(self.space, z, lobatto_rule(self.space.degree)[0]) for z in (x, change))
        rotations = cross(slopes, changes) / (dot(slopes, slopes) + forms.TINY)
        return IDENTITY * np.ones(self.space.nodes.shape), pure(rotations / 2)

    def slide(self, x: Array) -> Array:
        slide = np.zeros_like(x)
        self.space.put(slide, "r", self.tangents(x))
        return self.agreed(slide)

    def motion_at(self, points: Array, x: Array, w: Array) -> Motion:
        space = self.space
        r, r_t = (self.interpolated(points, space.get(z, "r"), nodal=True) for z in (x, w))
        n, C_N = (self.interpolated(points, values, nodal=False) for values in (space.get(x, "n"), self.data["C_N"]))
        r_s = slopes_at(space, x, points).reshape(3, -1) / self.flow.growth
        return Motion(r, r_t, forms.slope_of(r_s, n, 1 / self._force, Material(self.data | {"C_N": C_N})))
