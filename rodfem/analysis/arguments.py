"""Checks of what an analysis starts from."""

from contextlib import suppress

import numpy as np

from rodfem.errors import InputError
from rodfem.fem.functions.survey import Alongs
from rodfem.fem.mesh import nearest
from rodfem.model.curve import Curve
from rodfem.model.place import arclength
from rodfem.model.points import SAME_PLACE
from rodfem.model.rod import Rod
from rodfem.results.state import State
from rodfem.values.checks import instance
from rodfem.values.expressions import Parameter
from rodfem.values.readings import as_read, reading

NUDGE = 1e-3  # of a parameter, to see whether it moves a jump


def check_start(state: State, analysis: str) -> None:
    instance(state, f"the first argument of {analysis}", State, "a State, such as rf.steady(problem)")
    state.solution.check_lasts(analysis)


def check_parameter(state: State, parameter: Parameter) -> float:
    """The value that the parameter has in the state."""
    instance(parameter, "the parameter", Parameter, "an rf.Parameter")
    if parameter not in state.parameters:
        raise InputError(f"the problem does not depend on {parameter}")
    if _sets_a_place(state, parameter):
        raise InputError(f"{parameter} sets a place on the rod, and so the mesh: call steady for each of its values")
    return state.parameters[parameter]


def _sets_a_place(state: State, parameter: Parameter) -> bool:
    """Whether it moves a support, a point load, or a jump or kink of a function."""
    problem = state.problem
    alongs = state.solution.stations.alongs
    readings = state.solution.readings.copy()
    readings.used = set()
    with reading(readings):
        for item in problem.placed:
            arclength(as_read(item).at, state.length, problem.rod.closed)
        if parameter in readings.used:
            return True
        if parameter not in alongs.parameters:
            return False

        value = readings[parameter]
        known = np.concatenate([[0], alongs.breaks, [state.length]])
        for sign in (1, -1):
            readings[parameter] = value + sign * NUDGE * (abs(value) or state.length)
            with suppress(InputError):  # the value may be at the end of its range
                moved = Alongs(problem, state.length).breaks
                return bool((np.abs(nearest(known, moved) - moved) > SAME_PLACE * state.length).any())
    return False


def check_guess(rod: Rod, guess: Rod | Curve) -> None:
    if guess.closed != rod.closed:
        raise InputError(f"the rod is {'a closed loop' if rod.closed else 'open'}, and the guess is not")
