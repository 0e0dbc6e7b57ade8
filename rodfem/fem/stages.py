"""The residuals at all stages of a time step, in one pass of each kernel."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.fem.assembly import Assembler, Piece, unit_cell
from rodfem.fem.terms import Term
from rodfem.linalg.loops import scatter
from rodfem.parts.line import CELLS
from rodfem.values.readings import Readings, reading


class Stages:
    """On a small mesh a call costs more than its kernel. So the stages are copies of the cells, each with its own
    data, and all stations that have the same term are copies of one cell."""

    def __init__(self, system: System, count: int, readings: Readings) -> None:
        self._system, self._count, mesh = system, count, system.space.mesh
        self._piece, self._growths = Piece(mesh.local, count) if mesh.last > mesh.first else None, np.ones(count)
        self._readings = [readings] * count
        batches: dict[Any, list[Term]] = defaultdict(list)
        for term in system.terms:
            if term.residual:
                batches[term if term.group == CELLS else term.compiled].append(term)
        starts = system.space.size * np.arange(count, dtype=np.int32)[:, None, None]
        ids = [(ids + starts).reshape(-1, ids.shape[1]).astype(np.int32) for ids, _ in system.space.groups]
        self._rows: dict[Term, tuple[Assembler, int]] = {}  # its twin, and its first copy in that
        twins, spans, parts = [], [], [ids[CELLS].ravel()]
        for terms in batches.values():
            on_cells, single = terms[0].group == CELLS, terms[0].residual
            mine = ids[CELLS] if on_cells else np.vstack([ids[term.group] for term in terms])
            assert single is not None and self._piece is not None
            twins.append(single.replicated(self._piece if on_cells else unit_cell(len(mine)), mine))
            self._rows |= {term: (twins[-1], count * i) for i, term in enumerate(terms)}
            first = 0 if on_cells else sum(map(len, parts))
            spans.append(slice(first, first + mine.size))
            parts += [] if on_cells else [mine.ravel()]
        self._ids = np.concatenate(parts)
        self._entries = np.zeros(len(self._ids))
        self._twins = [(twin, self._entries[span]) for twin, span in zip(twins, spans, strict=True)]
        for stage in range(count):
            self.take(stage, readings, system.terms)

    def take(self, stage: int, readings: Readings, terms: Iterable[Term]) -> None:
        """Give a stage the data that these terms have now."""
        if self._system.located:
            self._readings[stage] = readings.copy()
        for term in terms:
            if term.residual:
                twin, first = self._rows[term]
                term.residual.copy_to(twin, first + stage)
        if self._piece and self._growths[stage] != self._system.flow.growth:
            self._growths[stage] = self._system.flow.growth
            self._piece.stretch(self._growths)

    def residuals(self, states: Array) -> Array:
        """From the unknowns and their two rates, indexed (order, stage, unknown). Collective."""
        flat, size = tuple(states.reshape(3, -1)), self._system.space.size
        for term, located in self._system.located.items():
            for stage, x in enumerate(states[0]):
                with reading(self._readings[stage]):
                    self._give(term, stage, located.read(x, slopes=False))
        self._entries.fill(0)
        for twin, entries in self._twins:
            twin.add(entries, flat)
        total = scatter(self._ids, self._entries, self._count * size).reshape(self._count, size)
        return self._system.distribution.add_shares(total.T).T

    def _give(self, term: Term, stage: int, data: Mapping[str, Any]) -> None:
        if term.residual:
            twin, first = self._rows[term]
            term.residual.update(data)
            term.residual.copy_to(twin, first + stage, data)
