"""An imperfect rod buckles, a perfect one warns, and a guess near an equilibrium is not left."""

import warnings

import numpy as np
import pytest
from cases import MUMPS, ORIGIN, X, Y, Z, catenary, error, ring
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation
from scipy.special import ellipe, ellipj, ellipk

import rodfem as rf
from rodfem.errors import BucklingWarning
from rodfem.solvers.nonlinear.guess import Guess

pytestmark = pytest.mark.filterwarnings("error::rodfem.analysis.cautions.BucklingWarning")
ROUND = rf.Section(EI=1, GJ=1, rhoA=1)
SLIDING = [rf.Pin(0), rf.Pin(1, slides=X)]


def straight(loads, supports=None, section=ROUND, **options):
    rod = rf.Rod(rf.line(ORIGIN, X, d1=Z), section)
    return rf.Problem(rod, supports=supports or [rf.Clamp(0)], loads=loads, **options)


def rise(gap):
    """Of the unit elastica whose ends are this far apart, between pins or clamps alike."""
    m = brentq(lambda m: 2 * ellipe(m) / ellipk(m) - 1 - gap, 0, 0.99)
    return np.sqrt(m) / ellipk(m)


SECTIONS = {
    "wire": lambda L: rf.Section.circle(1e-3 * L, E=2.1e11, rho=7850),
    "hair": lambda L: rf.Section.circle(5e-5 * L, E=7e10, rho=2500),
    "strip": lambda L: rf.Section.rectangle(0.02 * L, 5e-4 * L, E=2.1e11, rho=7850),
    "inextensible": lambda L: rf.Section(EI=L**2, GJ=L**2, rhoA=1e-3 / L),
}


@pytest.mark.parametrize(
    ("kind", "support", "flaw", "gap", "length", "planar"),
    [
        ("wire", rf.Clamp, "weight", 0.6, 1, False),
        ("wire", rf.Pin, "force", 0.3, 200, False),
        ("wire", rf.Clamp, "turn", 0.5, 0.01, True),
        ("hair", rf.Pin, "weight", 0.999, 1e-4, True),
        ("hair", rf.Clamp, "bow", 0.4, 0.1, True),
        ("strip", rf.Clamp, "force", 0.5, 1, False),
        ("strip", rf.Pin, "weight", 0.5, 0.01, False),
        ("inextensible", rf.Pin, "force", 0.3, 1, True),
        ("inextensible", rf.Clamp, "weight", 0.7, 3, False),
    ],
)
def test_supports_push_an_imperfect_rod_into_the_elastica(kind, support, flaw, gap, length, planar):
    x, y, z = Rotation.random(random_state=3).as_matrix().T
    section, angle = SECTIONS[kind](length), 1e-3
    curve, end = rf.line(ORIGIN, length * x, d1=z), support("end", gap * length * x)
    if flaw == "bow":
        curve = rf.arc(ORIGIN, length / angle * (np.sin(angle / 2) * x + np.cos(angle / 2) * y), z, angle, d1=z)
    if flaw == "turn":
        end = rf.Clamp("end", gap * length * x, rotation=1e-4 * z)
    push = 1e-4 * section.EI.entries[0] / length**2
    loads = {"weight": [rf.Gravity(-9.81 * y)], "force": [rf.Force(length / 2, -push * y)]}.get(flaw, [])
    rod = rf.Rod(curve, section, "drawn")
    state = rf.steady(rf.Problem(rod, None, [support("start"), end], loads, plane=z if planar else None))
    assert state.position(length / 2) @ y == pytest.approx(-length * rise(gap), rel=5e-3)


@pytest.mark.parametrize("load", [1e3, 1e5])
def test_a_column_folds_over_however_large_its_load(load):
    """Beyond a layer at the clamp it points backwards, and it passes the clamp at 2 √(EI/P)."""
    tip = rf.steady(straight([rf.Force(1, load * (-X - 1e-8 * Y))], plane=Z)).position(1)
    assert error(tip, (2 / load**0.5 - 1, -2 / load**0.5, 0)) < 1e-5


PERFECT = {  # by the share of the buckling load
    "Euler": lambda f: straight([rf.Force(1, -f * np.pi**2 / 4 * X)]),
    "weight": lambda f: straight([rf.Gravity(-f * 7.837 * X)], plane=Z),
    "pushed": lambda f: straight(
        [], [rf.Clamp(0), rf.Clamp(1, (1 - f * 4 * np.pi**2 / 1e6) * X)], rf.Section(EI=1, GJ=1, EA=1e6)
    ),
    "short span": lambda f: straight(
        [rf.Force(0, f * (2 * np.pi / 0.05) ** 2 * X)], [rf.Clamp(0, slides=X), rf.Clamp(0.05)], plane=Z
    ),
    "tipping": lambda f: straight([rf.Force(1, f * 4.013 * Y)], section=rf.Section(EI=(1e5, 1), GJ=1)),
    "moving": lambda f: straight([rf.Force(1, 50 * X)], SLIDING, speed=(f * (50 + np.pi**2)) ** 0.5, plane=Z),
    "shaft": lambda f: straight([rf.RotatingFrame(f * 22.373 * X)], [rf.Clamp(0), rf.Clamp(1, slides=X)]),
    "torque": lambda f: straight([rf.Moment(0, f * 8.987 * X)], [rf.Hinge(0, X), rf.Clamp(1, slides=X)]),
    "on a floor": lambda f: straight(
        [rf.Force(1, -f * np.pi**2 / 4 * X), rf.Gravity(-1e5 * Y), rf.Plane(ORIGIN, Y)], [rf.Clamp(0)]
    ),
    "ring": lambda f: ring(twist=f * 2 * np.pi * 3**0.5 / 0.8, cells=None),
    "follower": lambda f: straight(
        [rf.Force(1, -f * 20.191 * X, follower=True)], [rf.Clamp(0), rf.Pin(1, slides=X)], plane=Z
    ),
}


@pytest.mark.parametrize("name", PERFECT)
def test_a_perfect_rod_warns_only_beyond_its_buckling_load(name):
    rf.steady(PERFECT[name](0.97))
    for share in (1.03, 2.7 if name in ("torque", "ring") else 50):
        with pytest.warns(BucklingWarning, match=r"side load.*guess.*switch") as said:
            state = rf.steady(PERFECT[name](share))
        assert [warning.filename for warning in said] == [__file__]
    rf.steady(state.problem, guess=state)


@pytest.mark.parametrize(
    "problem",
    [
        lambda: straight([rf.Force(1, -100 * X, follower=True)], plane=Z),
        lambda: straight([rf.InternalFlow(0.5, 17)], plane=Z),
        lambda: straight([rf.Moment(1, 10 * X)]),
        lambda: straight([rf.Gravity(1e8 * X)], [rf.Pin(0)]),
        lambda: catenary(2, cells=None),
    ],
)
def test_no_warning_without_a_buckling_load(problem):
    with warnings.catch_warnings(action="error"):
        rf.steady(problem())


def test_many_turns():
    state = rf.steady(straight([rf.Moment(1, 2 * np.pi * 12.5 * Z)], plane=Z))
    assert np.abs(state.position(1) - Y / (12.5 * np.pi)).max() < 1e-6


def test_many_turns_in_space():
    """On the way its stiffness turns negative by flutter, which is no reason to leave the path."""
    moment = 2 * np.pi * 8 * (Z + 0.2 * X)
    state = rf.steady(straight([rf.Moment(1, moment)]))
    assert np.abs(state.position(1) - helix_points(moment)[-1]).max() < 1e-6
    assert not state.statistics.relaxation_iterations


def helix_points(moment):
    """Under an end moment alone, a round rod winds about it at the rate `|m| / EI`."""
    s, axis = np.linspace(0, 1, 61)[:, None], moment / np.linalg.norm(moment)
    rate, across = np.linalg.norm(moment), X - axis[0] * axis
    return axis[0] * axis * s + (np.sin(rate * s) * across + (1 - np.cos(rate * s)) * np.cross(axis, across)) / rate


@pytest.mark.parametrize(("moment", "options"), [(9 * X + 4 * Z, MUMPS), (3 * X + 19 * Z, None)])
def test_a_curve_needs_no_twist_to_be_a_guess(moment, options):
    points = helix_points(moment)
    problem = straight([rf.Moment(1, moment)], section=rf.Section(EI=1, GJ=0.6))
    state = rf.steady(problem, rf.spline(points), petsc_options=options)
    assert np.abs(state.position(np.linspace(0, 1, 61)) - points).max() < 1e-5


def second_mode(load):
    """Points on the unstable elastica of a column that has an inflection inside."""
    m = brentq(lambda m: 3 * ellipk(m) - load**0.5, 0, 1 - 1e-12)
    angles = 2 * np.arcsin(m**0.5 * ellipj(load**0.5 * np.arange(0.5, 4000) / 4000, m)[0])
    steps = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) / 4000
    return np.vstack([ORIGIN, np.cumsum(steps, axis=0)])[::100]


def test_a_guess_near_an_unstable_state_gives_it_or_an_error(monkeypatch):
    problem, points = straight([rf.Force(1, -70 * X)], plane=Z), second_mode(70)
    guess = rf.spline(points + 0.01 * np.sin(np.linspace(0, 6, 41))[:, None] * Y, d1=Z)
    state = rf.steady(problem, guess)
    assert np.abs(state.position(np.linspace(0, 1, 41)) - points).max() < 1e-5
    assert error(rf.steady(problem, state).position(1), points[-1]) < 1e-4

    monkeypatch.setattr(Guess, "_newton", lambda self, x: None)
    with pytest.raises(rf.SolveError, match="guess is near an equilibrium"):
        rf.steady(problem, guess)


@pytest.mark.parametrize(
    ("length", "EA", "end"),
    [(990, 1e8, 1000), (999.9, 1e9, 1000), (1000, 1e6, 1000), (1001, 1e6, 1000), (1020, 1e8, 1050)],
)
@pytest.mark.parametrize("plane", [None, Z])
def test_a_line_that_has_to_stretch_is_the_elastic_catenary(length, EA, end, plane):
    weight = 500 * length
    rod = rf.Rod(rf.slack(ORIGIN, 1000 * X, length, -Y), rf.Section(EI=1e2, GJ=1e2, EA=EA, rhoA=50), "straight")
    state = rf.steady(rf.Problem(rod, None, [rf.Pin(0), rf.Pin("end", end * X)], [rf.Gravity(-10 * Y)], plane=plane))
    H = brentq(lambda H: H * length / EA + 2 * H / 500 * np.arcsinh(weight / 2 / H) - end, 1, 1e10)
    sag = weight * length / 8 / EA + (np.hypot(H, weight / 2) - H) / 500
    assert state.position(length / 2)[1] == pytest.approx(-sag, rel=1e-5)
    assert state.force(length / 2)[0] == pytest.approx(H, rel=1e-5)


def test_an_inextensible_line_cannot_stretch():
    rod = rf.Rod(rf.slack(ORIGIN, X, 0.9, -Y), ROUND, "straight")
    with pytest.raises(rf.InputError, match=r"inextensible.*finite EA"):
        rf.steady(rf.Problem(rod, None, [rf.Pin("start"), rf.Pin("end")], [rf.Gravity(-Y)]))
