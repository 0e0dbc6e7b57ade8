"""The residual and the Jacobian of a problem on a mesh."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.assembly import Piece, unit_cell
from rodfem.discrete.chain import BlockMatrix
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.space import Space
from rodfem.discrete.stations import Stations
from rodfem.discrete.terms import CompiledTerm, Term, built_in, of_load
from rodfem.errors import InputError, on_every_rank
from rodfem.forms.elasticity import elasticity, unit_quaternions
from rodfem.forms.fields import Fields, cell_fields, point_fields
from rodfem.forms.inertia import body_inertia, end_flux, rotary_inertia, translational_inertia
from rodfem.forms.relaxation import sliding, turning
from rodfem.forms.stations import station, support
from rodfem.model.loads import Load
from rodfem.model.matter import Body, InternalFlow
from rodfem.model.problem import Problem

CELLS = 0  # the group of the cells
BYTES_PER_BLOCK_ENTRY = 20  # the matrix and its factors

Reader = Callable[[], Mapping[str, Any]]  # gives the data of a term that are not those of its site


@dataclass
class Site:
    """The cells of this rank, or one station. Every rank has every station, but assembles only its own."""

    s: Array
    piece: Piece | None
    group: int
    fields: Callable[[bool], Fields]  # with rates or without
    data: dict[str, Any]
    terms: list[tuple[Term, Reader]] = field(default_factory=list)


@dataclass
class Mass:
    """The rod's own material at a site, or a fluid or a body that it carries."""

    site: Site
    rotary: bool
    read: Reader


class System:
    """`F = structure + factor × (inertia + loads)`.

    Vectors hold this rank's unknowns, with the shared ones complete. All methods are collective.

    Args:
        acceleration: The rate of the speed.
        dynamic: Whether the forms take the rates of the unknowns, which are otherwise zero.
    """

    def __init__(
        self, problem: Problem, mesh: Mesh, stations: Stations, acceleration: float = 0.0, dynamic: bool = False
    ) -> None:
        self.problem, self.stations, self.acceleration, self._dynamic = problem, stations, acceleration, dynamic
        self.structure: list[Term] = []
        self.inertia: list[Term] = []
        self.loads: list[Term] = []
        self.load_readers: list[Reader] = []
        self._support_fraction = 1.0
        with on_every_rank(problem.comm):
            _check_size(problem, mesh)
            self.space = Space(problem, mesh, stations)
            self._read_flows()
            self._add_sites(mesh)
            self._add_structure()
            masses = self._add_inertia()
            for load in problem.loads:
                if isinstance(load, Load):
                    self._add_load(load, masses)
        self.distribution = self.space.distribution

    def refresh(self) -> None:
        """Read the values of the model again, since a parameter has changed."""
        with on_every_rank(self.problem.comm):
            self._read_flows()
            before, self.stations = self.stations, self.stations.reread(self.problem)
            if self.problem.rod.twist.fixed is None:
                self.space.read_references()
            for site in [self._cells, *self._stations.values(), *self._supports * (self.stations is not before)]:
                changed = self._sample(site.s, everything=False)
                site.data.update(changed)
                for term, read in site.terms:
                    term.update({**changed, **read()})

    def _read_flows(self) -> None:
        self.speeds = np.zeros(2) if self.problem.speed is None else self.problem.speed()
        fluids = [
            (load.rhoA().item(), load.speed().item()) for load in self.problem.loads if isinstance(load, InternalFlow)
        ]
        self.fluid_mass = sum(rhoA for rhoA, _ in fluids)
        self.fluid_momentum_flux = sum(rhoA * (self.speeds[0] + speed) ** 2 for rhoA, speed in fluids)

    def momentum_flux(self, rhoA: Any) -> Any:
        """The sum of `ρA v²` over a wall of this mass and the fluids in it."""
        return rhoA * self.speeds[0] ** 2 + self.fluid_momentum_flux

    def _sample(self, s: Array, everything: bool = True) -> dict[str, Any]:
        rod, (inlet, outlet) = self.problem.rod, self.speeds
        data = rod.sample(s, everything) | {
            "c": inlet if inlet == outlet else inlet + (outlet - inlet) * s / rod.length
        }
        if everything:
            data |= {"s": s, "origin": self.space.origin, "length": rod.length, "c_t": self.acceleration}
            data |= {"e": (inlet - outlet) / rod.length, "rhoA_t": 0, "J_t": 0}
            data |= {f"embedding {name}": matrix.ravel() for name, matrix in self.space.embedding.items()}
        return data

    def _add_sites(self, mesh: Mesh) -> None:
        rod, space = self.problem.rod, self.space
        piece, s = Piece(mesh.local) if mesh.last > mesh.first else None, space.gauss_points
        self._cells = Site(s, piece, CELLS, lambda rates: cell_fields(rod.degree, space.planar, rates), self._sample(s))
        self.data = self._cells.data
        self._stations = {place: self._point(place, space.station_group, False) for place in self.stations.s}
        self._supports = [self._point(hold.s, space.support_group, True) for hold in self.stations.holds]

    def _point(self, place: float, groups: Mapping[float, int], held: bool) -> Site:
        rod, s, planar = self.problem.rod, np.array([[place]]), self.space.planar
        side = 0 if rod.closed else (place == rod.length) - (place == 0)
        data = dict(self._stations[place].data) if held else self._sample(s) | {"side": side}
        piece = unit_cell() if place in groups else None
        return Site(s, piece, groups.get(place, CELLS), lambda rates: point_fields(planar, rates, held), data)

    def _bind(self, compiled: CompiledTerm, site: Site, read: Reader = dict, **fixed: Any) -> Term:
        site.terms.append((Term(compiled, site.piece, site.group, {**site.data, **fixed, **read()}), read))
        return site.terms[-1][0]

    def _add_structure(self) -> None:
        # A kernel has one quadrature rule only: FFCx can mix up the values, or the names, of two.
        parts: list[tuple[Any, Site]] = [(elasticity, self._cells), (unit_quaternions, self._cells)]
        parts += [(station, site) for site in self._stations.values()]
        self.structure += [self._bind(built_in(effect, site.fields(False)), site) for effect, site in parts]
        for i, (hold, site) in enumerate(zip(self.stations.holds, self._supports, strict=True)):
            held = {"held reaction_force": hold.directions, "held reaction_moment": hold.axes}
            columns = {name: rows.reshape(-1, 1, 1) for name, rows in held.items()}
            self.structure.append(self._bind(built_in(support, site.fields(False)), site, self._target(i), **columns))

    def _target(self, index: int) -> Reader:
        def read() -> dict[str, Array]:
            position, frame = self.stations.holds[index].target(self._support_fraction)
            return {"position": (position - self.space.origin)[:, None, None], "frame": frame[:, None, None]}

        return read

    def _add_inertia(self) -> list[Mass]:
        problem, cells = self.problem, self._cells
        ends = [site for site in self._stations.values() if site.data["side"]]
        masses = [Mass(cells, problem.rod.section.rhoI.may_be_nonzero, dict)]
        terms: list[tuple[Any, Site, Reader]] = []
        if self._dynamic or problem.speed is not None or self.acceleration:
            terms += [(translational_inertia, cells, dict)] + [(rotary_inertia, cells, dict)] * masses[0].rotary
        if problem.speed is not None:
            terms += [(end_flux, site, dict) for site in ends]
        for load in problem.loads:
            if isinstance(load, InternalFlow):
                masses.append(Mass(cells, False, _carried(load, cells)))
                terms += [(translational_inertia, cells, masses[-1].read)]
                terms += [(end_flux, site, _carried(load, site)) for site in ends]
            elif isinstance(load, Body):
                site = self._stations[self.stations.place_of[id(load)]]
                masses.append(Mass(site, load.inertia.may_be_nonzero, _carried(load, site)))
                terms += [(body_inertia, site, masses[-1].read)] * self._dynamic
        self.inertia += [
            self._bind(built_in(effect, site.fields(self._dynamic)), site, read) for effect, site, read in terms
        ]
        return masses

    def _add_load(self, load: Load, masses: list[Mass]) -> None:
        if load.at is not None:
            masses = [Mass(self._stations[self.stations.place_of[id(load)]], masses[0].rotary, dict)]
        for mass in masses if load.acts_on_mass else masses[:1]:
            compiled, values = of_load(load, mass.site.fields(self._dynamic), mass.rotary)

            def read(mass: Mass = mass, values: Any = values, turns: bool = compiled.reads("drawn")) -> dict[str, Any]:
                drawn = {"drawn": self.problem.rod.frames(mass.site.s)} if turns else {}
                return {**mass.read(), **drawn, **{name: value(mass.site.s) for name, value in values.items()}}

            self.loads.append(self._bind(compiled, mass.site, read))
            self.load_readers.append(read)

    def move_supports(self, fraction: float) -> None:
        """Put the supports this part of the way from their start to their target."""
        if fraction != self._support_fraction:
            self._support_fraction = fraction
            for hold, site in zip(self.stations.holds, self._supports, strict=True):
                for term, read in site.terms if hold.moves else ():
                    term.update(read())

    def soften(self, compliance: float) -> None:
        """Give the rod this much axial compliance on top of its own."""
        self.structure[0].update({"C_N": self.data["C_N"] + np.reshape([0, 0, compliance], (3, 1, 1))})

    def _add(
        self, blocks: Sequence[Array], weighted: Iterable[tuple[Term, float]], states: Sequence[Array], **factors: Any
    ) -> None:
        inputs: dict[int, dict[str, Any]] = {}
        for term, weight in weighted:
            if weight and term.assembles(blocks[term.group].ndim - 1):
                if term.group not in inputs:
                    ids = self.space.groups[term.group][0]
                    inputs[term.group] = {name: x[ids] for name, x in zip(("z", "z_t", "z_tt"), states, strict=False)}
                term.add(blocks[term.group], {"weight": weight, **inputs[term.group], **factors})

    def _weighted(self, factor: float, stiffness: float = 1.0) -> list[tuple[Term, float]]:
        return [(term, stiffness) for term in self.structure] + [(term, factor) for term in self.inertia + self.loads]

    def residual_blocks(self, weighted: Iterable[tuple[Term, float]] | None, *states: Array) -> list[Array]:
        """The parts of the residual by group, of some weighted terms or of all."""
        blocks = [np.zeros(ids.shape) for ids, _ in self.space.groups]
        self._add(blocks, self._weighted(1.0) if weighted is None else weighted, states)
        return blocks

    def assemble(self, weighted: Iterable[tuple[Term, float]], *states: Array) -> Array:
        entries = np.concatenate(self.residual_blocks(weighted, *states), axis=None)
        total = np.bincount(self.matrix.ids, entries, self.space.size).astype(float, copy=False)
        return self.distribution.add_shares(total)

    def residual(self, *states: Array, factor: float = 1.0) -> Array:
        """The residual at the unknowns and, if the system is dynamic, their first and second rates."""
        return self.assemble(self._weighted(factor), *states)

    @cached_property
    def matrix(self) -> BlockMatrix:
        return BlockMatrix(self.space.groups)

    def jacobian(self, *states: Array, factor: float = 1.0, a: Sequence[float] = (1, 0, 0)) -> BlockMatrix:
        """`a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`, in `matrix`."""
        matrix = self.matrix
        matrix.values.fill(0)
        self._add(matrix.blocks, self._weighted(factor, a[0]), states, a=a)
        return matrix

    def add_relaxation(self, x: Array, viscosity: float) -> None:
        self._add(self.matrix.blocks, [(term, viscosity) for term in self._relaxation], [x])

    @cached_property
    def _relaxation(self) -> list[Term]:
        with on_every_rank(self.problem.comm):
            return [
                self._bind(built_in(effect, self._cells.fields(False)), self._cells) for effect in (sliding, turning)
            ]


def _carried(matter: InternalFlow | Body, site: Site) -> Reader:
    return lambda: matter.sample(site.data["c"])


def _check_size(problem: Problem, mesh: Mesh) -> None:
    """Refuse a piece that cannot fit, before memory runs out."""
    block = cell_fields(problem.rod.degree, problem.plane is not None, False).size
    needed = (mesh.last - mesh.first) * block**2 * BYTES_PER_BLOCK_ENTRY
    available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > available:
        raise InputError(
            f"{mesh.cells} cells of degree {problem.rod.degree} need about {needed / 1e9:.0f} GB on a rank, and "
            f"its machine has {available / 1e9:.0f} GB: use fewer cells, a lower degree or more machines"
        )
