"""Clamps, pins and hinges."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rodfem.algebra import E3, Array, cross, product, rotate
from rodfem.core.context import Context
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.fem.terms import built_in
from rodfem.forms.stations import support
from rodfem.parts.line import Line
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect


class Supports(Part):
    name = "supports"
    is_optional = False

    def __init__(self, line: Line, items: Sequence[Any]) -> None:
        super().__init__(line, items)
        for i, hold in enumerate(line.stations.holds):
            site = self.sites.at_supports[hold.s]
            held = {"held reaction_force": hold.directions, "held reaction_moment": hold.axes}
            columns = {name: rows.reshape(-1, 1, 1) for name, rows in held.items()}
            compiled = built_in(support, site.fields(False))
            self.bound.append(site.bind(compiled, Effect.OWN, partial(self._target, i), hold.support, **columns))

    def _target(self, index: int) -> dict[str, Array]:
        position, frame = self.line.stations.holds[index].target(self.sites.context.progress)
        return {"position": (position - self.line.space.origin)[:, None, None], "frame": frame[:, None, None]}

    def apply(self, before: Context, now: Context) -> None:
        if now.progress != before.progress:
            for hold, term in zip(self.line.stations.holds, self.bound, strict=True):
                if hold.moves:
                    term.update(term.read())

    def imposed_motion(self) -> tuple[float, float]:
        holds = self.line.stations.holds
        shift = max((math.dist(hold.position, hold.start_position) for hold in holds), default=0.0)
        turn = max((math.dist(hold.rotation, hold.start_rotation) for hold in holds), default=0.0)
        return shift, turn

    def reactions(self, system: System, states: Sequence[Array]) -> dict[object, Array]:
        space, holds = self.line.space, self.line.stations.holds
        values = np.zeros((len(holds), 2, 3))
        for i, hold in enumerate(holds):
            if hold.s in space.support_row:
                values[i] = space.at_support(states[0], hold)[2:]
        return dict(zip((hold.support for hold in holds), space.distribution.sum(values), strict=True))

    def restraints(self, x: Array, scales: Scales) -> list[Array]:
        """A symmetry must not move what a support holds, nor turn its reaction out of the held directions."""
        space = self.line.space
        length = scales.length
        identity = np.eye(3)
        rows = []
        for hold in self.line.stations.holds:
            if hold.s not in space.support_row:
                continue
            r, P, force, moment = space.at_support(x, hold)
            rows.append(hold.directions @ np.column_stack([identity, cross(identity, r / length), np.zeros(3)]))
            if hold.axes.any():
                tangent = rotate(product(P, space.rod.reference_frames(np.array(hold.s))), E3)
                rows.append(hold.axes @ np.column_stack([0 * identity, identity, tangent]))
            for held, reaction in ((hold.directions, force), (hold.axes, moment / length)):
                turned = (identity - held.T @ held) @ cross(identity, reaction / scales.force)
                rows.append(np.column_stack([0 * identity, turned, np.zeros(3)]))
        return rows
