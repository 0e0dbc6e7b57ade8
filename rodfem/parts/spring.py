"""Springs to the ground."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.errors import InputError
from rodfem.fem.terms import built_in
from rodfem.forms import spring as forms
from rodfem.model.points import SAME_PLACE
from rodfem.model.spring import Spring
from rodfem.parts.line import Line
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect

# The velocity of a spring's other end is a difference over these shares of the time so far, or of the step.
OF_THE_TIME, OF_THE_STEP = 1e-6, 1e-4
NO_TIME = 1e-12  # of the time so far: what moves visibly within it, jumps


class Springs(Part):
    """Each is split in two. A spring that is relaxed as drawn is there from the start, like a support. The force that
    the real one has in the drawing grows with the loads."""

    name = "springs"

    def __init__(self, line: Line, items: Sequence[Spring]) -> None:
        super().__init__(line, items)
        for spring in items:
            site = self.sites.of(spring)
            drawn = line.rod.curve.position(site.s).ravel()
            # A spring of no length is three along the axes, which unlike it need no direction.
            if spring.length is not None and spring.length.may_be_nonzero:
                elastic, damper, preload, read = forms.line_spring, forms.line_damper, forms.line_preload, self._line
            else:
                elastic, damper, preload, read = forms.axis_springs, forms.axis_dampers, forms.axis_preload, self._axes
            effects = {elastic: Effect.RESTRAINT}
            if spring.length is not None:
                effects[preload] = Effect.LOAD
            if spring.damping.may_be_nonzero and self.sites.dynamic:
                effects[damper] = Effect.RESTRAINT
            for form, effect in effects.items():
                compiled = built_in(form, site.fields(form is damper))
                self.bound.append(site.bind(compiled, effect, partial(read, spring, drawn), spring))
                self.bound[-1].dissipates = form is damper

    @staticmethod
    def takes(item: object) -> bool:
        return isinstance(item, Spring)

    def _axes(self, spring: Spring, drawn: Array) -> dict[str, Any]:
        stiffness, viscosity = (np.broadcast_to(value(), 3) for value in (spring.stiffness, spring.damping))
        data = {"anchor": drawn - self.line.space.origin, "stiffness": stiffness, "viscosity": viscosity}
        data["preload"] = stiffness * (spring.to() - drawn) if spring.to else np.zeros(3)
        data["anchor velocity"] = self._velocity(spring)
        return {name: vector.reshape(3, 1, 1) for name, vector in data.items()}

    def _line(self, spring: Spring, drawn: Array) -> dict[str, Any]:
        assert spring.to is not None and spring.length is not None
        anchor, stiffness = spring.to(), spring.stiffness().item()
        distance = math.dist(anchor, drawn)
        if distance <= SAME_PLACE * self.line.rod.length and spring.to.fixed is not None:
            raise InputError(f"{spring} leads to its own place, so it has no direction: move to, or give no length")
        return {
            "anchor": (anchor - self.line.space.origin).reshape(3, 1, 1),
            "anchor velocity": self._velocity(spring).reshape(3, 1, 1),
            "spring length": distance,
            "line stiffness": stiffness,
            "line viscosity": spring.damping().item(),
            "line preload": stiffness * (distance - spring.length().item()),
        }

    def _velocity(self, spring: Spring) -> Array:
        """That of its other end, if a damper needs it."""
        if spring.to is None or not spring.damping.may_be_nonzero:
            return np.zeros(3)
        time, step = self.sites.context.time, self.sites.context.step
        if np.abs(spring.to.rate(NO_TIME * time)).max() * NO_TIME * time > SAME_PLACE * self.line.rod.length:
            raise InputError(f"the end of {spring} jumps at t = {time:.9g}, which its damper cannot follow")
        return spring.to.rate(max(OF_THE_TIME * time, OF_THE_STEP * step))

    def reactions(self, system: System, states: Sequence[Array]) -> dict[object, Array]:
        space, found = self.line.space, {}
        for spring in self.items:
            rows = system.residual(*states, only=[term for term in self.bound if term.source is spring])
            force = -space.distribution.sum(space.get(rows, "point_force").sum(axis=(1, 2)))
            found[spring] = np.array([force, np.zeros(3)])
        return found
