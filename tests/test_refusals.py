"""Bad input and problems with no answer get a message that names the cause."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, cantilever, ring, shooter

import rodfem as rf

LINE, SECTION = rf.line(ORIGIN, X), rf.Section(EI=1, GJ=1, rhoA=1)
STRIP = rf.Section(EI=(1, 2), GJ=1, rhoA=1)
CLAMP, PINS = [rf.Clamp("start")], [rf.Pin("start"), rf.Pin("end")]
POINTS = [ORIGIN, X, (2, 1, 0), (2, 2, 1)]


def solve(supports=CLAMP, loads=(), curve=LINE, section=SECTION, natural="straight", twist=0, cells=8, **options):
    return rf.steady(
        rf.Problem(rf.Rod(curve, section, natural, twist, cells), supports=supports, loads=loads, **options)
    )


def fails(s):
    raise KeyError("no such place")


CASES = {
    "kink at s = 1": lambda: solve(curve=rf.polyline([ORIGIN, X, X + Y]), speed=1),
    "section varies.*rhoA": lambda: solve(section=rf.Section(EI=1, GJ=1, rhoA=rf.along(lambda s: 1 + s)), speed=1),
    "natural curvature varies": lambda: solve(curve=rf.spline(POINTS), natural="drawn", speed=1),
    "multiple of π": lambda: solve([], curve=rf.circle(1, d1=Z), section=STRIP, twist=1, speed=1),
    "change the length": lambda: solve(speed=(1, 2)),
    "axial waves": lambda: rf.steady(ring(EA=2)),
    "tension.*not determined.*finite EA": lambda: solve(PINS),
    "tension between": lambda: solve([PINS[0], rf.Pin("end", slides=Y)]),
    "cannot be met.*1.1 apart": lambda: solve([PINS[0], rf.Pin("end", 1.1 * X)]),
    "cannot be met.*plane": lambda: solve([rf.Clamp("start", position=Z)], plane=Z),
    "same place": lambda: solve([rf.Clamp("start"), rf.Pin(0)]),
    r"move along \(0, -1, 0\)": lambda: solve([], [rf.Gravity(-Y)]),
    "free to move along": lambda: solve([], [rf.Force(0, -X), rf.Force(1, 1.00001 * X)]),
    r"turn about \(0, 0, 1\)": lambda: solve([rf.Hinge("start", Z)], [rf.Moment("end", Z)]),
    "spin about": lambda: solve([PINS[0], rf.Pin("end", slides=X)], [rf.Moment(1, 1e-4 * X), rf.Force(1, 9 * X)]),
    "free to turn": lambda: rf.steady(ring(loads=[rf.Drag(tangential=1)])),
    "no mass|has none": lambda: solve(loads=[rf.Gravity(Y)], section=rf.Section(EI=1, GJ=1)),
    "drawn curved": lambda: rf.Rod(rf.circle(1), SECTION),
    "drawn twisted": lambda: rf.Rod(LINE, SECTION, twist=1),
    "natural must be": lambda: rf.Rod(LINE, SECTION, "bent"),
    "give the curve a d1": lambda: rf.Rod(LINE, STRIP),
    "not round": lambda: solve(section=rf.Section(EI=rf.along(lambda s: (1, 2)), GJ=1)),
    "d1.*along the curve": lambda: rf.line(ORIGIN, X, d1=X),
    "degree.*from 1 to 8": lambda: rf.Rod(LINE, SECTION, degree=9),
    "cells must be a whole": lambda: rf.Rod(LINE, SECTION, cells=2.5),
    "cells must be a whole number from": lambda: rf.Rod(LINE, SECTION, cells=10**9),
    "increasing order": lambda: rf.Rod(LINE, SECTION, cells=[0, 0.6, 0.4, 1]),
    "from 0 to the length": lambda: rf.Rod(LINE, SECTION, cells=[0, 0.5]),
    "turns by": lambda: solve(curve=rf.helix(1, 1, 50), natural="drawn"),
    "EI must be positive": lambda: rf.Section(EI=(0, 1), GJ=1),
    "GJ must be a number": lambda: rf.Section(EI=1, GJ=np.nan),
    "EI must have 2": lambda: rf.Section(EI=(1, 2, 3), GJ=1),
    "rhoA must be zero or positive": lambda: rf.Section(EI=1, GJ=1, rhoA=-1),
    "EA must be positive": lambda: solve(section=rf.Section(EI=1, GJ=1, EA=-rf.Parameter(1))),
    "inner_radius": lambda: rf.Section.tube(1, 2, E=1),
    "nu must": lambda: rf.Section.circle(1, E=1, nu=0.7),
    "3 components": lambda: rf.Force("end", (1, 2)),
    "plain number": lambda: rf.Force("end", ("1", 0, 0)),
    "at must be": lambda: rf.Pin("middle"),
    "not on the rod": lambda: solve([rf.Clamp(1.5)]),
    "slides is a direction": lambda: rf.Pin(0, slides=ORIGIN),
    "each entry of loads": lambda: solve(loads=PINS),
    "the length changes": lambda: solve([rf.Clamp(0.5)], speed=(1, 2)),
    "LineLoad.*failed at s.*no such place": lambda: solve(loads=[rf.LineLoad(rf.along(fails))]),
    "LineLoad must be a finite": lambda: solve(loads=[rf.LineLoad((0, rf.along(lambda s: np.nan), 0))]),
    "must return 3": lambda: solve(loads=[rf.Force(1, lambda t: 1.0)]),
    "speed.*whole rod": lambda: solve(speed=rf.along(np.cos)),
    "double back": lambda: rf.spline([ORIGIN, X, 2 * X, 1.5 * X]),
    "distinct points": lambda: rf.spline([X, X]),
    "rows of": lambda: rf.spline([(0, 0), (1, 1)]),
    "same point": lambda: rf.line(X, X),
    "cannot be met.*1 apart.*finite EA": lambda: solve(PINS, curve=rf.slack(ORIGIN, X, 0.9, Y)),
    "measured again": lambda: rf.spline([ORIGIN, X, X + 0.05 * Y, 2 * X, 3 * X]),
    "do not meet": lambda: rf.join(LINE, rf.line(Y, Z)),
    "takes no Parameter": lambda: rf.Curve.from_curvature((rf.Parameter(1), 0, 0), 1),
    "drawn without twist, in a plane": lambda: solve(plane=X),
    "guess is not": lambda: rf.steady(ring(), guess=LINE),
    "tol must be positive": lambda: rf.steady(ring(), tol=0),
    "petsc_options": lambda: rf.steady(ring(), petsc_options={"ksp_type": "none such"}),
    "need the outline": lambda: solve().stress(0),
    "s = 2 is not on the rod": lambda: solve().position([0, 2]),
    "not one of the supports": lambda: solve().reaction(rf.Pin("end")),
    "format": lambda: solve().save("rod.txt"),
}


@pytest.mark.parametrize("message", CASES)
def test_input_error(message):
    with pytest.raises(rf.InputError, match=message):
        CASES[message]()


def test_straight_rod_pushed_together_with_no_side_to_go_to():
    with pytest.raises(rf.SolveError, match=r"rf\.slack"):
        solve([rf.Clamp("start"), rf.Clamp("end", 0.8 * X)])


def test_branch_that_ends_in_a_fold():
    """The string shooter's path turns back near EI = 0.00333."""
    with pytest.raises(rf.SolveError, match=r"at 30\.\d+%.*branch ends.*guess"):
        rf.steady(shooter(0.001, cells=16, plane=Z))


def test_no_unconverged_result():
    with pytest.raises(rf.SolveError):
        rf.steady(cantilever(10 * Y), petsc_options={"snes_max_it": 0})


def test_problem_is_immutable():
    with pytest.raises(AttributeError, match="Parameter"):
        ring().speed = 3
