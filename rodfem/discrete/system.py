"""The residual and the Jacobian of a problem on a mesh."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.assembly import Piece, unit_cell
from rodfem.discrete.chain import BlockMatrix
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.space import Space
from rodfem.discrete.stations import Hold, Stations
from rodfem.discrete.terms import Term, built_in, of_load
from rodfem.errors import InputError, on_every_rank
from rodfem.forms.elasticity import elasticity, structure, unit_quaternions
from rodfem.forms.fields import Fields, cell_fields, point_fields
from rodfem.forms.inertia import end_flux, rotary_inertia, translational_inertia
from rodfem.forms.relaxation import relaxation
from rodfem.forms.stations import station, support
from rodfem.model.loads import Load
from rodfem.model.problem import Problem

CELLS = 0  # the group of the cells
BYTES_PER_BLOCK_ENTRY = 20  # the matrix and its factors


class System:
    """`F(x) = structure + factor × (inertia + loads)`, with every value of the model read once.

    Vectors hold this rank's unknowns, with the shared ones complete. All methods are collective.

    Args:
        acceleration: The rate of the speed.
        dynamic: Whether the forms take the rates of the unknowns, which are otherwise zero.
    """

    def __init__(
        self,
        problem: Problem,
        mesh: Mesh,
        stations: Stations,
        acceleration: float = 0.0,
        dynamic: bool = False,
    ) -> None:
        self.problem, self.stations, self.acceleration, self._dynamic = (
            problem,
            stations,
            acceleration,
            dynamic,
        )
        self.structure: list[Term] = []
        self.inertia: list[Term] = []
        self.loads: list[Term] = []
        self._supports: list[tuple[Hold, Term]] = []
        with on_every_rank(problem.comm):
            _check_size(problem, mesh)
            self.space = Space(problem, mesh, stations)
            self.speeds = np.zeros(2) if problem.speed is None else problem.speed()
            self._flows = dynamic or problem.speed is not None or acceleration != 0
            self._piece = Piece(mesh.local) if mesh.last > mesh.first else None
            self._fields = cell_fields(self.space.degree, self.space.planar, dynamic)
            self.data = self._sample(self.space.gauss_points)
            self.load_data: list[dict[str, Array]] = []
            self._add_cell_terms()
            self._add_point_terms()
        self.distribution, self._support_fraction = self.space.distribution, 1.0

    def _sample(self, s: Array) -> dict[str, Any]:
        rod, (inlet, outlet) = self.problem.rod, self.speeds
        motion = {"c": inlet + (outlet - inlet) * s / rod.length, "c_t": self.acceleration}
        growth = {"e": (inlet - outlet) / rod.length, "rhoA_t": 0, "J_t": 0}
        embedding = {f"embedding {name}": matrix.ravel() for name, matrix in self.space.embedding.items()}
        return rod.sample(s) | motion | growth | embedding | {"s": s, "origin": self.space.origin}

    def _add_cell_terms(self) -> None:
        # In one kernel, FFCx 0.9 takes the values at the point of a one-point rule for those at the nodes too.
        for effect in (elasticity, unit_quaternions) if self.space.degree == 1 else (structure,):
            self.structure.append(self._cell_term(effect, self.data))
        if self._flows:
            self.inertia.append(self._cell_term(translational_inertia, self.data))
            if self.data["J"].any():
                self.inertia.append(self._cell_term(rotary_inertia, self.data))
        for load in self.problem.loads:
            if load.at is None:
                self._add_load(load, self._fields, self._piece, CELLS, self.data)

    def _cell_term(self, effect: Callable[[Any], Any], data: dict[str, Any]) -> Term:
        return Term(built_in(effect, self._fields), self._piece, CELLS, data)

    def _add_load(self, load: Load, fields: Fields, piece: Piece | None, group: int, data: dict[str, Any]) -> None:
        compiled, values = of_load(load, fields)
        sampled = {name: value(data["s"]) for name, value in values.items()}
        if any(symbol is fields.symbols.get("drawn") for symbol in compiled.form.coefficients()):
            sampled["drawn"] = self.problem.rod.frames(data["s"])
        self.loads.append(Term(compiled, piece, group, data | sampled))
        self.load_data.append(sampled)

    def _add_point_terms(self) -> None:
        rod, space, stations = self.problem.rod, self.space, self.stations
        fields, support_fields = (point_fields(space.planar, self._dynamic, held) for held in (False, True))
        data = {}
        for s in stations.s:
            # Every rank reads every value and has every term, though it assembles only its own.
            group = space.station_group.get(s, CELLS)
            piece = unit_cell() if group else None
            side = 0 if rod.closed else (s == rod.length) - (s == 0)
            data[s] = piece, group, self._sample(np.array([[s]])) | {"side": side}
            self.structure.append(Term(built_in(station, fields), *data[s]))
            if side and self._flows:
                self.inertia.append(Term(built_in(end_flux, fields), *data[s]))
        for load in self.problem.loads:
            if load.at is not None:
                self._add_load(load, fields, *data[stations.place_of[id(load)]])
        for hold in stations.holds:
            held = {"held reaction_force": hold.directions, "held reaction_moment": hold.axes}
            values = data[hold.s][2] | self._targets(hold, 1.0) | {k: v.reshape(-1, 1, 1) for k, v in held.items()}
            group = space.support_group.get(hold.s, CELLS)
            self.structure.append(Term(built_in(support, support_fields), data[hold.s][0], group, values))
            self._supports.append((hold, self.structure[-1]))

    def _targets(self, hold: Hold, fraction: float) -> dict[str, Array]:
        position, frame = hold.target(fraction)
        return {"position": (position - self.space.origin)[:, None, None], "frame": frame[:, None, None]}

    def move_supports(self, fraction: float) -> None:
        """Put the supports this part of the way from their start to their target."""
        if fraction != self._support_fraction:
            self._support_fraction = fraction
            for hold, term in self._supports:
                if hold.moves:
                    term.update(self._targets(hold, fraction))

    def _add(
        self,
        blocks: Sequence[Array],
        weighted: Iterable[tuple[Term, float]],
        states: Sequence[Array],
        **factors: Any,
    ) -> None:
        inputs = [
            dict(zip(("z", "z_t", "z_tt"), (x[ids] for x in states), strict=False)) for ids, _ in self.space.groups
        ]
        for term, weight in weighted:
            term.add(blocks[term.group], weight=weight, **inputs[term.group], **factors)

    def _weighted(self, factor: float) -> list[tuple[Term, float]]:
        return [(term, 1.0) for term in self.structure] + [(term, factor) for term in self.inertia + self.loads]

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
        """Put `a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt` into `matrix`."""
        self.matrix.values.fill(0)
        self._add(self.matrix.blocks, self._weighted(factor), states, a=a)
        return self.matrix

    def add_relaxation(self, x: Array, viscosity: float) -> None:
        self._add(self.matrix.blocks, [(self._relaxation, viscosity)], [x])

    @cached_property
    def _relaxation(self) -> Term:
        with on_every_rank(self.problem.comm):
            return self._cell_term(relaxation, self.data | {"length": self.problem.rod.length})

    def soften(self, compliance: float) -> None:
        """Give the rod this much axial compliance on top of its own."""
        self.structure[0].update({"C_N": self.data["C_N"] + np.reshape([0, 0, compliance], (3, 1, 1))})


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
