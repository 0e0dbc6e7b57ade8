"""The functions of place in a problem, scanned so that no mesh passes over a feature of theirs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.fem.functions.scan import Scan
from rodfem.fem.functions.sources import Source, is_timed, of_loads, of_section, sources_in
from rodfem.fem.mesh import BESIDE_BREAK, MOST_REFINED, NARROWEST, Mesh, merge, nearest
from rodfem.fem.tips import VANISHED
from rodfem.model.place import OnStretch
from rodfem.model.problem import Problem
from rodfem.model.rod import TIP, Rod
from rodfem.values.breaks import SCAN_STEPS
from rodfem.values.expressions import Parameter, Shape, evaluate, same_places
from rodfem.values.field import at_positions
from rodfem.values.quantity import Quantity
from rodfem.values.readings import present_readings, reading

MISSED_SHARE = 0.2  # of the tolerance; the rest is for the error of the solution
TIGHTEST_TOLERANCE = 1e-13  # rounding allows no better integral


class Survey:
    """The same on every rank.

    Attributes:
        breaks: The arclengths at which any of its functions jumps or kinks.
    """

    def __init__(self, length: float, scans: list[tuple[str, Scan]], edges: list[float]) -> None:
        self._length = length
        self._scans = scans

        given = merge([0, length], edges, length)
        found = [s for _, scan in scans for s in scan.breaks.tolist()]
        self.breaks = merge(given, found, length)[1:-1]

    def missed(self, vertices: Array, degree: int) -> Array:
        """For each cell between the vertices, the share of the functions that its Gauss rule misses."""
        if not self._scans or len(vertices) < 2:
            return np.zeros(max(len(vertices) - 1, 0))
        return sum(scan.misfit(vertices, degree).missed for _, scan in self._scans)

    def resolving(self, mesh: Mesh, tol: float) -> Mesh:
        """The mesh, with its cells halved until they integrate every function to a tolerance."""
        tol = max(tol, TIGHTEST_TOLERANCE)
        allowed = MISSED_SHARE * tol / max(len(self._scans), 1)
        for name, scan in self._scans:
            while True:
                missed, inside = scan.misfit(mesh.vertices, mesh.degree)
                coarse = inside > tol
                if missed.sum() > allowed:
                    coarse |= missed > missed.mean() / 2
                if not coarse.any():
                    break

                narrowest = np.diff(mesh.vertices)[coarse].min() / self._length
                if mesh.cells + coarse.sum() > MOST_REFINED or narrowest < 2 * NARROWEST:
                    raise SolveError(
                        f"the tolerance cannot be reached: {name} is rough or unbounded near s = "
                        f"{mesh.vertices[missed.argmax()]:.6g}, and {mesh.cells} cells miss {missed.sum():.1g} of it. "
                        "Smooth it, give rf.along its breaks, or ask for less"
                    )
                mesh = mesh.split(np.where(coarse, 2, 1))
        return mesh

    def off_breaks(self, ends: Array) -> Array:
        """The two ends of cells, moved inside where a break is near enough to be on the wrong side of them.

        The ends of the rod count as breaks, since the section may vanish there.
        """
        if not self._scans:
            return ends

        beside = BESIDE_BREAK * self._length
        breaks = np.concatenate([[0], self.breaks, [self._length]])
        at_break = np.abs(nearest(breaks, ends) - ends) < beside
        inset = np.minimum(beside, np.diff(ends) / 4) * [1, -1]
        return np.where(at_break, ends + inset, ends)


class Alongs(Survey):
    """Of the functions of arclength. Not collective.

    Args:
        length: The present one.
        until: The end of a run, up to which functions of time may return others.
        material: Whether to take in the section and the natural curvature.

    Attributes:
        parameters: Those that the functions themselves read, and that may move their features.
        timed: Whether a function of time could return others than it did.
        tips: The ends at which the section runs out to nothing.
        has_fields: Whether a load along the rod has a function of position too.
    """

    def __init__(self, problem: Problem, length: float, until: float | None = None, material: bool = True) -> None:
        self._length = length
        self._scans = []
        self._edges: list[float] = []
        self.tips: list[float] = []
        self._seen: set[tuple[Shape, Quantity | None]] = set()
        self.parameters: set[Parameter] = set()
        self.has_fields = False
        self.timed = False
        self._renewed = False
        self._until = present_readings().time if until is None else until

        if material:
            self._add_material(problem, until)
        self._add_loads(problem, until)
        super().__init__(length, self._scans, self._edges)

    def _add_material(self, problem: Problem, until: float | None) -> None:
        rod = problem.rod
        for quantity in of_section(problem):
            self._add(quantity, until, of_section=True)
        if self._scans and not rod.section.is_string:
            self._add_compliance(rod)
        if rod.natural:
            self._add(rod.natural, until)

    def _add_loads(self, problem: Problem, until: float | None) -> None:
        for quantity in of_loads(problem):
            if isinstance(quantity, OnStretch):
                self._edges += quantity.ends(self._length, problem.rod.closed)
                self.parameters |= quantity.parameters()
            self._add(quantity, until)

    def holds_at(self, time: float) -> bool:
        """Whether it serves for a state of the same length at a time, whatever its parameters are."""
        surveyed_too_early = self.timed and time > self._until
        return not (self.parameters or self._renewed or surveyed_too_early)

    def _add(self, quantity: Quantity, until: float | None, of_section: bool = False) -> None:
        if quantity.fixed is not None:
            return
        sources = sources_in(quantity, self._length, until)
        self.timed |= is_timed(quantity, self._length)
        if sources:  # a function of time may make a new function of place at each call
            again = {source.shape for source in sources_in(quantity, self._length, until)}
            self._renewed |= any(source.shape not in again for source in sources)

        for source in sources:
            stretch = quantity if isinstance(quantity, OnStretch) else None
            if source.shape.spatial:
                self.has_fields = True
            elif (source.shape, stretch) not in self._seen:
                self._seen.add((source.shape, stretch))
                self._add_source(source, of_section)

    def _add_source(self, source: Source, of_section: bool) -> None:
        used: set[Parameter] = set()
        source.readings.used = used
        self._scan(source, of_section)
        self.parameters |= used

        # A parameter that starts from zero hides the shape that it will be followed into.
        zeros = [parameter for parameter in used if not source.readings[parameter]]
        if zeros:
            readings = source.readings.copy()
            readings.update(dict.fromkeys(zeros, 1.0))
            with suppress(InputError):
                self._scan(replace(source, readings=readings), of_section)

    def _add_compliance(self, rod: Rod) -> None:
        """Scan 1/EI and 1/GJ too. The angle across a notch is their integral, and they are sharper than its outline."""
        readings = present_readings().copy()

        def sample(s: Array) -> Array:
            s = s.clip(TIP * rod.length, (1 - TIP) * rod.length)
            with reading(readings), same_places():
                rows = np.broadcast_arrays(*rod.section.EI(s), *rod.section.GJ(s), s)
            return 1 / np.array(rows[:3])

        at_ends = sample(rod.length * np.array([TIP, 1 - TIP]))
        inside = sample(rod.length * np.array([1 / SCAN_STEPS, 1 - 1 / SCAN_STEPS]))
        vanishes = (at_ends > VANISHED * inside).any(axis=0)
        self.tips = np.array([0, rod.length])[vanishes].tolist()

        if not self.tips:  # at a tip the compliance has no finite integral
            breaks = np.concatenate([scan.breaks for _, scan in self._scans])
            self._scans.append(("the section", Scan(sample, rod.length, breaks, of_section=False)))

    def _scan(self, source: Source, of_section: bool) -> None:
        with reading(source.readings):
            known = np.array([evaluate(place) for place in source.shape.breaks], dtype=float)
            if isinstance(source.quantity, OnStretch):
                known = np.append(known, source.quantity.ends(self._length, closed=True))
        self._scans.append((source.quantity.name, Scan(source.sample, self._length, known, of_section)))


def survey_fields(problem: Problem, length: float, positions: Callable[[Array], Array]) -> Survey:
    """Of the functions of position, along a shape of the rod. It and its methods are collective.

    Args:
        positions: Gives those at an array of arclengths.
    """

    def scan(source: Source) -> Scan:
        def sample(s: Array) -> Array:
            points = positions(s)
            with on_every_rank(problem.comm), at_positions(points):
                return source.sample(s)

        return Scan(sample, length, np.zeros(0), of_section=False)

    with on_every_rank(problem.comm):
        sources = [source for quantity in of_loads(problem) for source in sources_in(quantity, length)]
    scans = [(source.quantity.name, scan(source)) for source in sources if source.shape.spatial]
    return Survey(length, scans, edges=[])
