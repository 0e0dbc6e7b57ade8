"""Curves through points as users have them: measured twice, rounded, and far from the origin."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, error
from scipy.spatial.transform import Rotation

import rodfem as rf

SURVEY = np.array([512_345.678, 5_412_345.678, 312.5])
TURN = Rotation.from_rotvec((0.3, -0.7, 0.5)).as_matrix()
ROUTE = np.array([[0, 0, 0], [9, 4, 1], [21, 2, 3], [29, 9, 2], [33, 20, 0], [18, 27, 5], [2, 16, 2.0]])
ROUNDINGS = {
    "single": (lambda points: points.astype(np.float32), 1e-7),
    "single, read as double": (lambda points: points.astype(np.float32).astype(float), 1e-7),
    "three decimals": (lambda points: points.round(3), 1e-3),
    "five digits": (np.vectorize(lambda value: float(f"{value:.5g}")), 1e-4),
    "survey": (lambda points: (points + SURVEY).round(4), 1e-4),
}


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def drawn(curve, count=200):
    return curve.position(np.linspace(0, curve.length, count)).T


@pytest.mark.parametrize("draw", [rf.spline, rf.polyline])
@pytest.mark.parametrize("closed", [False, True])
def test_a_point_measured_again_counts_once(draw, closed):
    random, clean = np.random.default_rng(1), drawn(draw(ROUTE, closed))
    route = np.vstack([ROUTE, ROUTE[:1]]) if closed else ROUTE
    for times in [*(1 + more * row for row in np.eye(len(route), dtype=int) for more in (1, 2)), 2]:
        points = np.repeat(route, times, axis=0)
        points += SURVEY + 1e-3 * random.uniform(-1, 1, points.shape)
        assert np.abs(drawn(draw(points, closed)) - SURVEY - clean).max() < 1e-2


@pytest.mark.parametrize(
    "angles",
    [
        np.append(0, np.geomspace(1e-6, 2, 80)),
        np.sort(np.r_[0, 2, np.random.default_rng(2).uniform(0, 2, 60)]),
        np.r_[0:1:6j, 1.001:1.01:10j, 1.2:2:5j],
    ],
)
def test_uneven_points_are_all_on_the_spline(angles):
    curve = rf.spline(on_circle(angles))
    assert np.abs(curve.position(angles).T - on_circle(angles)).max() < 1e-5


def test_small_features_that_are_typed_are_kept():
    assert len(rf.polyline([ORIGIN, 10 * X, 10 * X + 0.001 * Y]).kinks) == 1
    assert len(rf.polyline([ORIGIN, (0.5, 1e-5, 0), X]).kinks) == 1
    assert drawn(rf.spline([ORIGIN, (0.125, 0.001, 0), 0.25 * X]), 3)[1, 1] == pytest.approx(0.001)
    x = np.linspace(0, 1, 101)
    parabola = drawn(rf.spline(np.column_stack([x, x**2, 0 * x])))
    assert np.abs(parabola[:, 1] - parabola[:, 0] ** 2).max() < 1e-9


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("count", [41, 3000])
@pytest.mark.parametrize("closed", [False, True])
def test_rounded_points_of_a_circle_give_a_plane_curve_of_even_curvature(rounding, count, closed):
    rounded, step = ROUNDINGS[rounding]
    angle = 2 * np.pi if closed else 4
    points = rounded(on_circle(np.linspace(0, angle, count)) @ TURN.T)
    curve = rf.spline(points, closed, d1=TURN[:, 2])
    assert np.abs(drawn(curve, 2) - points[[0, 0 if closed else -1]]).max() < 1e-7
    curvature = curve.curvature(np.linspace(0, curve.length, 500))
    assert curve.length == pytest.approx(angle, abs=3 * step)
    assert np.abs(curvature[0] - 1).max() < max(100 * step, 1e-3)
    assert np.abs(curvature[1:]).max() < 1e-7


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_rounding_puts_no_bends_into_straight_lines(rounding):
    rounded, leg = ROUNDINGS[rounding][0], np.linspace(ORIGIN, 2 * X, 12)
    assert rf.spline(rounded(leg @ TURN.T)).straight
    elbow = np.vstack([leg, 2 * X + leg[:, [1, 0, 2]]])
    assert rf.polyline(rounded(elbow @ TURN.T)).kinks == pytest.approx([2], abs=2e-3)


def test_loop_joined_from_rounded_pieces_runs():
    """A running loop with no natural curvature is a circle, under the tension rhoA v²."""
    a, b, c, d, left, right = (np.array([-Y, X - Y, X + Y, Y, ORIGIN, X]) @ TURN.T).round(4)
    bends = [rf.arc(start, center, TURN[:, 2], 3.1416) for start, center in ((b, right), (d, left))]
    loop = rf.join(rf.line(a, b), bends[0], rf.line(c, d), bends[1], closed=True)
    state = rf.steady(rf.Problem(rf.Rod(loop, rf.Section(EI=1, GJ=1, rhoA=1), "straight", cells=16), speed=2))
    assert state.tension([0.5, 3]) == pytest.approx(4, rel=1e-3)


def test_slack_line_that_is_too_short_is_stretched():
    short, long = (rf.slack(ORIGIN, X, length, -Z) for length in (0.8, 1.2))
    rods = [rf.Rod(curve, rf.Section(EI=1, GJ=1, EA=100), "straight", cells=8) for curve in (short, long)]
    taut, slack = (rf.steady(rf.Problem(rod, supports=[rf.Clamp("start"), rf.Clamp("end")])) for rod in rods)
    assert taut.tension(0.4) == pytest.approx(25)
    assert error(taut.frame(0.4), slack.frame(0.6)) < 1e-6


def test_rounded_points_may_be_solved_in_their_oblique_plane():
    """A hinge about the true normal stays free, so each support of the arch carries half its load."""
    points = (on_circle(np.linspace(0, np.pi, 60)) @ TURN.T).round(4)
    rod = rf.Rod(rf.spline(points), rf.Section(EI=1, GJ=1), "drawn", cells=12)
    supports = [rf.Hinge("start", TURN[:, 2]), rf.Pin("end", slides=TURN[:, 0])]
    state = rf.steady(rf.Problem(rod, None, supports, [rf.LineLoad(1e-4 * TURN[:, 1])], plane=TURN[:, 2]))
    assert state.reaction("end").force @ TURN[:, 1] == pytest.approx(-1e-4 * np.pi / 2, rel=1e-3)
