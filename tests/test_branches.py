"""`steady` returns the equilibrium that slow loading reaches, with no help from the user."""

import numpy as np
import pytest
from cases import ORIGIN, REFERENCES, X, Y, Z, cantilever, elastica_tip, error, ring, shooter, shooter_guess
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation
from scipy.special import ellipe, ellipk

import rodfem as rf

pytestmark = pytest.mark.filterwarnings("ignore:the rod has passed a buckling load")  # test_buckling.py sees to that
ROUND = rf.Section(EI=1, GJ=1, rhoA=1)
PINS = [rf.Pin("start"), rf.Pin("end")]


def solve(supports=(), loads=(), curve=None, section=ROUND, natural="straight", guess=None, **options):
    rod = rf.Rod(curve or rf.line(ORIGIN, X, d1=Z), section, natural, cells=16)
    return rf.steady(rf.Problem(rod, supports=supports, loads=loads, **options), guess)


@pytest.mark.parametrize("force", [50, 200])
def test_cantilever_under_a_large_force_does_not_loop(force):
    assert error(rf.steady(cantilever(force * Y, 24)).position(1)[:2], elastica_tip(force)) < 1e-6


@pytest.mark.parametrize("load", [3, 30, 100])
@pytest.mark.parametrize("push", [1e-7, -1e-7])
def test_imperfect_column_buckles_to_the_side_it_is_pushed(load, push):
    m = brentq(lambda m: ellipk(m) - load**0.5, 0, 1 - 1e-15, xtol=1e-16)
    tip = (2 * ellipe(m) / ellipk(m) - 1, np.sign(push) * 2 * np.sqrt(m / load), 0)
    assert error(rf.steady(cantilever((-load, push, 0), 24)).position(1), tip) < 1e-5


@pytest.mark.parametrize("push", [1e-5, -1e-5])
def test_strip_tips_over_to_the_side_it_is_pushed(push):
    """Its critical load is near 4.013 √(EI GJ) / L², and it bends in its stiff plane first."""
    state = rf.steady(cantilever((0, 8, push), 12, section=rf.Section(EI=(30, 1), GJ=1)))
    assert state.position(1)[2] * np.sign(push) > 0.3


def test_perfect_column_stays_straight_in_any_direction():
    for axis in Rotation.random(5, random_state=1).apply(X):
        state = solve([rf.Clamp("start")], [rf.Force("end", -30 * axis)], rf.line(ORIGIN, axis))
        assert error(state.position(1), axis) < 1e-12


def test_shallow_arch_snaps_through():
    hinges, arch = [rf.Hinge("start", Z), rf.Hinge("end", Z)], rf.slack(ORIGIN, X, 1.02, Y)
    rise = arch.position(np.array(0.51))[1]
    before, after = (solve(hinges, [rf.Force(0.4, -load * Y)], arch, natural="drawn", plane=Z) for load in (2, 40))
    assert before.position(0.51)[1] == pytest.approx(rise, rel=0.05)
    assert after.position(0.51)[1] == pytest.approx(-rise, rel=0.1)


@pytest.mark.parametrize("towards", [-Y, Z, Y, (0, 1, 0.01)])
def test_string_hangs_however_it_is_drawn(towards):
    section = rf.Section(EI=1e-9, GJ=1e-9, EA=50, rhoA=1)
    state = solve(PINS, [rf.Gravity(-Y)], rf.slack(ORIGIN, X, 1.2, towards), section)
    assert error(state.position(0.6), (0.5, -REFERENCES["flowing_catenary"]["v=0"]["sag"], 0)) < 1e-6


def test_straight_inextensible_string_sags_when_its_pins_come_closer():
    state = solve([PINS[0], rf.Pin("end", 0.8 * X)], [rf.Gravity(-Y)], section=rf.Section(EI=1e-9, GJ=1e-9, rhoA=1))
    a = brentq(lambda a: 2 * a * np.sinh(0.4 / a) - 1, 0.1, 1)
    assert error(state.position(0.5), (0.4, a - np.hypot(a, 0.5), 0)) < 1e-6


def test_clamp_turns_by_more_than_a_full_turn():
    turns = rf.Parameter(3)
    end = rf.Clamp("end", rotation=2 * np.pi * turns * X, slides=X)
    state = solve([rf.Clamp("start"), end], [rf.Force("end", 200 * X)])
    assert error(state.curvature(0.3), (0, 0, 6 * np.pi)) < 1e-6
    assert error(rf.steady(state.problem, guess=rf.line(ORIGIN, X)).curvature(0.3), (0, 0, 6 * np.pi)) < 1e-6
    turns.value = 1
    assert error(rf.steady(state.problem, guess=state).curvature(0.3), (0, 0, 2 * np.pi)) < 1e-8


def test_end_moment_rolls_the_rod_up_twice():
    state = solve([rf.Clamp("start")], [rf.Moment("end", 4 * np.pi * Z)])
    assert np.abs(state.position([0.5, 1])).max() < 1e-8


@pytest.mark.parametrize("support", [rf.Pin("start"), rf.Hinge("start", Z)])
def test_pendulum_swings_down(support):
    state = solve([support], [rf.Gravity(-Y)])
    assert error(state.position(1), -Y) < 1e-9
    assert error(state.reaction(support).force, Y) < 1e-9


def test_free_rod_under_balanced_forces_stays_where_it_is():
    state = solve([], [rf.Force("start", -X), rf.Force("end", X)], section=rf.Section(EI=1, GJ=1, EA=10))
    assert error(state.position([0, 1]), [-0.05 * X, 1.05 * X]) < 1e-9


def test_free_rod_curls_to_its_natural_shape():
    assert error(solve(natural=(3, 0, 1)).curvature([0, 0.4, 1]), (3, 0, 1)) < 1e-6


def test_pinned_rod_is_free_to_spin_under_balanced_torques():
    state = solve([PINS[0], rf.Pin("end", slides=X)], [rf.Moment("start", -X), rf.Moment("end", X)])
    assert error(state.curvature(0.5), Z) < 1e-9


def test_slack_rod_between_pins_is_the_elastica():
    state = solve(PINS, curve=rf.slack(ORIGIN, X, 1.3, Z))
    m = brentq(lambda m: 2 * ellipe(m) / ellipk(m) - 1 - 1 / 1.3, 0, 0.8)
    assert error(state.position(0.65), (0.5, 0, 1.3 * np.sqrt(m) / ellipk(m))) < 1e-8


@pytest.mark.parametrize("twist", [5, 15])
def test_twisted_ring(twist):
    state = rf.steady(ring(twist=twist, cells=24))
    assert error(state.curvature([0, 1, 6])[:, 2], twist / (2 * np.pi)) < 1e-6
    assert error(state.tension([0, 1, 6]), 2.25) < 1e-6


@pytest.mark.parametrize("plane", [None, Z])
def test_loop_through_points_springs_into_a_circle(plane):
    angle = np.arange(12) * np.pi / 6
    oval = rf.spline(np.column_stack([1.5 * np.cos(angle), np.sin(angle), 0 * angle]), closed=True)
    state, s = solve(curve=oval, speed=2, plane=plane), np.linspace(0, oval.length, 11)
    assert error(np.linalg.norm(state.curvature(s), axis=1), 2 * np.pi / oval.length) < 1e-6
    assert error(state.tension(s), 4) < 1e-6


def test_figure_of_eight_is_eulers():
    """Free to slide along itself. Its modulus has 2E = K, and its largest curvature is 8 √m K / L."""
    angle = np.arange(16) * np.pi / 8
    eight = rf.spline(np.column_stack([np.cos(angle), 0.4 * np.sin(2 * angle), 0 * angle]), closed=True)
    state, m = solve(curve=eight, speed=1), brentq(lambda m: 2 * ellipe(m) - ellipk(m), 0.5, 0.9)
    curvature = np.linalg.norm(state.curvature(np.linspace(0, eight.length, 2001)), axis=1)
    assert curvature.max() == pytest.approx(8 * np.sqrt(m) * ellipk(m) / eight.length, rel=1e-4)


def test_a_state_on_another_mesh_keeps_its_branch():
    coarse = rf.steady(shooter(0.0011, cells=20, degree=3), guess=shooter_guess())
    fine = rf.steady(shooter(0.001), guess=coarse)
    assert error(fine.position(0.5)[:2], REFERENCES["string_shooter"]["EI=0.001"]["midpoint"]) < 1e-6


def test_a_curve_guess_picks_the_buckled_side():
    for side in (Y, -Z):
        guess = rf.arc(ORIGIN, 0.6 * side, np.cross(X, side), 1 / 0.6)
        state = solve([rf.Clamp("start")], [rf.Force("end", -3 * X)], guess=guess)
        m = brentq(lambda m: ellipk(m) - 3**0.5, 0, 0.9)
        assert state.position(1) @ side == pytest.approx(2 * np.sqrt(m / 3), rel=1e-7)


@pytest.mark.parametrize("angle", range(8))
def test_a_loop_guess_need_not_share_the_frames_of_the_rod(angle):
    problem = ring(twist=5, cells=24, supports=[rf.Clamp(1.0)])
    state = rf.steady(problem, guess=rf.circle(1.05, d1=(np.cos(angle), 0, np.sin(angle))))
    assert error(state.curvature([0, 2, 6])[:, 2], 5 / (2 * np.pi)) < 1e-6
