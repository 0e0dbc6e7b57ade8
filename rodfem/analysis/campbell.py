"""Frequencies at given values of a parameter: the data of a Campbell diagram."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.follow import judged
from rodfem.analysis.modes import adapted_modes
from rodfem.analysis.steady import moved
from rodfem.core.log import Statistics
from rodfem.core.system import System
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.fem.mesh import Mesh
from rodfem.fem.refinement import Attempt, until_resolved
from rodfem.linalg.solver import option_prefix
from rodfem.parts.admissible import check_steady
from rodfem.results.path import Path
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.spectrum import check_start, quiet
from rodfem.solvers.eigen.tracking import Tracks, match
from rodfem.solvers.nonlinear.controls import corrector
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.paths.arclength import TOLERANCE, Varied, check_parameter
from rodfem.solvers.progress import progress_bar
from rodfem.values.checks import real_array, whole
from rodfem.values.expressions import Parameter

TOL = 1e-6


def campbell(
    state: State, parameter: Parameter, values: Any, count: int = 6, petsc_options: Mapping[str, Any] | None = None
) -> Path:
    """The state and its modes at each of the values in turn. Collective.

    The `count` modes that are lowest at the first value are tracked through crossings.
    `follow` finds the events between the values.
    """
    check_start(state, "campbell")
    with on_every_rank(state.problem.comm):
        start, values, count = check_parameter(state, parameter), real_array(values, "values"), whole(count, "count", 1)
        if values.ndim != 1 or not len(values):
            raise InputError(f"values must be a list of one or more numbers, and has the shape {values.shape}")
    if state.problem.rod.cells is not None:
        return _through(state, parameter, start, values, count, petsc_options)
    state = adapted_modes(state, Selection(count), TOL / 100).state  # with room for the shapes to change

    def attempt(finer: Mesh | None) -> Attempt:
        path = _through(moved(state, finer) if finer else state, parameter, start, values, count, petsc_options)
        return judged(path, count, TOL, [])

    return until_resolved(attempt)


def _through(
    state: State, parameter: Parameter, start: float, values: Array, count: int, petsc_options: Mapping[str, Any] | None
) -> Path:
    with (
        state.solution.revived(dynamic=True) as (system, readings),
        option_prefix(petsc_options) as prefix,
        quiet() as stack,
    ):
        varied = Varied(system, readings, parameter, 1.0)
        stepper = _Stepper(system, varied, state.solution.x, values - start, prefix, stack)
        pencil = stack.enter_context(closing(Pencil(system, stepper.scales, prefix)))
        bar = stack.enter_context(progress_bar(system.problem.comm, "campbell"))
        pencil.tolerance = 1e-7
        states, roots = [], None
        for value in values:
            x = stepper.move_to(value - start)
            states.append(varied.state(x, value - start, stepper.statistics))
            pencil.linearise(x, stepper.gauged.neutral)
            if roots is None:
                roots = pencil.roots(count)
                tracks = Tracks(roots, count)
            else:
                before, needed = roots, max(count, tracks.needed)
                # The cheap search goes on from the last modes. It is enough if it finds each of them again.
                for thorough in (False, True)[int(_has_repeated(before.values)) :]:
                    roots = pencil.roots(needed + 2 * thorough, None if thorough else before, repeated=thorough)
                    successors, alike = match(before, roots, pencil.metric, system.distribution)
                    if alike[tracks.places[tracks.places >= 0]].min(initial=1) > 0.8:
                        break
                tracks.extend(roots, successors)
            bar(len(states) / len(values))
    return Path(parameter, states, values, tracks.rows, None, [])


def _has_repeated(values: Array) -> bool:
    return bool((np.abs(np.diff(values)) < 1e-4 * np.abs(values[1:])).any())


class _Stepper:
    """Moves a state along its branch to given changes of the parameter, in as many steps as that takes."""

    def __init__(self, system: System, varied: Varied, x: Array, changes: Array, prefix: str, stack: ExitStack) -> None:
        self._system, self._varied, self.statistics = system, varied, Statistics()
        for extreme in (changes.min(), changes.max()):
            varied.set(extreme)
            check_steady(system)
        self.scales = varied.scales_up_to(changes[np.abs(changes).argmax()], x)
        self.gauged = stack.enter_context(closing(Gauged(system, self.scales, x, prefix, self.statistics)))
        self._x, self._at, self._slope = x, 0.0, np.zeros_like(x)

    def _correct(self, guess: Array) -> Array | None:
        newton = self.gauged.newton
        # A straight span keeps its shape, and the last factorisation is enough to see that.
        if newton.linearised:
            step = newton.solve_linear(self._system.residual(guess))
            if (self.scales.sizes(step) < (TOLERANCE, 100 * TOLERANCE)).all():
                return guess - step
        return newton.solve(self._system.residual, 1.0, guess, corrector(self._system, self.scales, 0.05, TOLERANCE))

    def move_to(self, goal: float) -> Array:
        step = goal - self._at
        shortest = 1e-6 * abs(step)
        while self._at != goal:
            ahead = goal if abs(goal - self._at) <= 1.01 * abs(step) else self._at + step
            self._varied.set(ahead)
            following = self.gauged.newton.following
            start = following.in_sections(self._x)
            x = self._correct(
                self._system.space.normalise(following.in_space(start + (ahead - self._at) * self._slope))
            )
            if x is None and abs(step) < shortest:
                raise SolveError(
                    f"the branch ends near {self._varied.value(self._at):.8g}; rf.follow goes through folds"
                )
            if x is None:
                step /= 2
                continue
            self._slope = (following.in_sections(x) - start) / (ahead - self._at)
            self._x, self._at, step = x, ahead, 1.5 * step
            self.gauged.regauge(x)
        self._varied.set(goal)
        return self._x
