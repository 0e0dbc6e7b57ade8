"""The residuals at all stages of a time step, in one pass of each kernel."""

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.assembly import Piece, unit_cell
from rodfem.discrete.system import CELLS, System
from rodfem.model.values import Readings, reading


class Stages:
    """On a small mesh a call costs more than its kernel, so the stages are copies of the cells, with their own data."""

    def __init__(self, system: System, count: int, readings: Readings) -> None:
        self._system, self._count, mesh = system, count, system.space.mesh
        self._piece, self._growths = Piece(mesh.local, count) if mesh.last > mesh.first else None, np.ones(count)
        self._terms = [
            (term.group, term.residual, term.residual.replicated(piece))
            for term in system.terms
            if term.residual and (piece := self._piece if term.group == CELLS else unit_cell(count))
        ]
        self._readings = [readings] * count
        starts = system.space.size * np.arange(count)[:, None, None]
        self._ids = [(ids + starts).reshape(-1, ids.shape[1]) for ids, _ in system.space.groups]
        self._all_ids = np.concatenate(self._ids, axis=None)
        self._entries = np.zeros(len(self._all_ids))
        self._blocks = np.split(self._entries, np.cumsum([ids.size for ids in self._ids])[:-1])
        for _, _, twin in self._terms:
            twin.update({"weight": 1.0})
        for stage in range(count):
            self.take(stage, readings)

    def _locate(self, stages: Array) -> None:
        for term, located in self._system.located.items():
            found = []
            for readings, x in zip(self._readings, stages, strict=True):
                with reading(readings):
                    found.append(located.read(x, slopes=False))
            for twin in (twin for _, single, twin in self._terms if single is term.residual):
                twin.update({name: np.concatenate([data[name] for data in found], axis=1) for name in found[0]})

    def take(self, stage: int, readings: Readings) -> None:
        """Give a stage the data that the system has now."""
        if self._system.located:
            self._readings[stage] = readings.copy()
        for _, single, twin in self._terms:
            single.copy_to(twin, stage)
        if self._piece and self._growths[stage] != self._system.flow.growth:
            self._growths[stage] = self._system.flow.growth
            self._piece.stretch(self._growths)

    def residuals(self, states: Array) -> Array:
        """From the unknowns and their two rates, indexed (order, stage, unknown). Collective."""
        flat, size = states.reshape(3, -1), self._system.space.size
        inputs = [dict(zip(("z", "z_t", "z_tt"), flat[:, ids], strict=True)) for ids in self._ids]
        self._entries.fill(0)
        self._locate(states[0])
        for group, _, twin in self._terms:
            twin.add(self._blocks[group], inputs[group])
        total = np.bincount(self._all_ids, self._entries, self._count * size).astype(float, copy=False)
        return self._system.distribution.add_shares(total.reshape(self._count, size).T).T
