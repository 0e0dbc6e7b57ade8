"""One problem, with the solutions that the checks compare."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import rodfem as rf
from campaign.draw import Draw
from campaign.kinds import KINDS
from campaign.model import Model
from campaign.units import Units

TOL = 1e-6  # rodfem's default


class Case(NamedTuple):
    kind: str
    seed: int

    @staticmethod
    def of(seed: int, kind: str | None = None) -> Case:
        """Without a kind the seeds take all kinds in turn."""
        return Case(kind or list(KINDS)[seed % len(KINDS)], seed)

    def model(self, units: Units) -> Model:
        model = Model(units)
        KINDS[self.kind](Draw(self.seed), model)
        return model


class Answer:
    """What rodfem makes of a model. Each part is solved when it is first asked for."""

    def __init__(self, model: Model, problem: rf.Problem | None = None, **settings: Any) -> None:
        self.model, self._problem, self._settings = model, problem, settings

    @cached_property
    def state(self) -> rf.State:
        return rf.steady(self._problem or self.model.problem(), **self._settings)

    @cached_property
    def modes(self) -> rf.Modes:
        return rf.modes(self.state, **self._settings)


class Trial:
    """The answers to one problem.

    Attributes:
        default: The answer in SI, by default settings.
        finer: The same with a hundredth of `tol`.
        restated: The answer in other units, turned and shifted.
    """

    def __init__(self, case: Case) -> None:
        self.model = case.model(Units())
        self.default = Answer(self.model)
        self.finer = Answer(self.model, tol=TOL / 100)
        self.restated = Answer(case.model(Units.random(Draw([case.seed, 1]), self.model.length)))

    @cached_property
    def halved(self) -> Answer:
        """The answer on the mesh of the default modes, with each cell halved.

        An estimate that is far too low refines nothing at tol/100 either, so only this shows it.
        """
        state = self.default.modes.state
        vertices = np.union1d(state.vertices, (state.vertices[:-1] + state.vertices[1:]) / 2)
        return Answer(self.model, self.model.problem(vertices, state.degree))
