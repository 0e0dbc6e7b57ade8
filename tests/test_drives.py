"""Belt drives, against the creep theory of an extensible string."""

import numpy as np
import pytest
from cases import ORIGIN, REFERENCES, X, Y, Z
from machines import MIDSPANS, drive, limit_of_the_drive

import rodfem as rf

CREEP = REFERENCES["two_pulley_creep"]
BELT = rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1)
ROUGH_LOOP = [(-0.06, 0), (0, -0.07), (0.2, -0.1), (0.4, -0.1), (0.5, 0), (0.4, 0.1), (0.2, 0.1), (0, 0.07)]


def assert_creeps(state, rel, sign=1):
    driven = state.contact(state.problem.loads[1])
    tensions = state.tension(np.linspace(0, state.length, 400))
    spans = [np.median(tensions[side * (tensions - 300) > 0]) for side in (-1, 1)]
    assert spans == pytest.approx([CREEP["slack"], CREEP["tight"]], rel=rel)
    assert abs(state.speed) == pytest.approx(CREEP["speed"], rel=rel / 10)
    assert sign * driven.omega == pytest.approx(CREEP["driven_omega"], rel=rel / 10)


def stretch_factor(state):
    """The torque is that of the tension less the momentum flux, which grows with the stretch."""
    return 1 / (1 - 0.1 * state.speed**2 / 2e4)


def test_a_string_meets_creep_theory():
    state = rf.steady(problem := drive(EI=1e-8))
    assert_creeps(state, 5e-5)
    driver, driven = contacts = [state.contact(pulley) for pulley in problem.loads]
    assert 1 - 0.08 * driven.omega / 10 == pytest.approx(CREEP["speed_loss"], rel=2e-3)
    for contact, wrap in zip(contacts, np.pi + 2 * np.arcsin(0.075) * np.array([-1, 1]), strict=True):
        ((sticking, *_), (slipping,)), (zone,) = (contact.stick_zones, contact.slip_zones), contact.zones
        assert sticking == (zone.start, slipping.start) and slipping.end == zone.end
        assert contact.wrap_angle == pytest.approx(wrap, abs=0.02)
        assert slipping.length * 1.015 / contact.radius == pytest.approx(CREEP["slip_arc"], abs=0.02)
    assert [driver.torque, driven.torque] == pytest.approx([-7.5, 12], rel=1e-5)
    assert driver.force == pytest.approx(-driven.force, abs=1e-3)
    assert driver.power_loss + driven.power_loss == pytest.approx(7.5 * 200 - 12 * driven.omega, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "sign"),
    [
        ({}, 1),
        ({"plane": None}, 1),
        ({"cells": 60}, 1),
        ({"omega": -200, "torque": 12}, -1),
        ({"redraw": rf.spline(np.pad(ROUGH_LOOP, ((0, 0), (0, 1))), True, 1.1927666)}, 1),
        ({"redraw": rf.spline(np.pad(ROUGH_LOOP[::-1], ((0, 0), (0, 1))), True, 1.1927666)}, 1),
    ],
)
def test_a_belt_is_near_it(options, sign):
    assert_creeps(rf.steady(drive(**options)), 5e-4, sign)


def test_gross_slip_is_reported_with_its_limit():
    problem = drive(-28, EI=1e-6)
    with pytest.raises(rf.GrossSlip, match=r"gross slip on Pulley\(\[0.0, 0.0, 0.0\].*at most 26") as slip:
        rf.steady(problem)
    assert slip.value.pulley is problem.loads[0]
    assert slip.value.limit == pytest.approx(limit_of_the_drive(), rel=2e-3)
    nearly = rf.steady(drive(-0.99 * slip.value.limit, EI=1e-6))
    assert np.ptp(nearly.tension(MIDSPANS)) == pytest.approx(
        0.99 * slip.value.limit / 0.08 * stretch_factor(nearly), 2e-3
    )


def test_a_guess_is_carried_to_another_torque():
    assert_creeps(rf.steady(drive(), rf.steady(drive(-3))), 5e-4)


@pytest.mark.parametrize(("stiffness", "EA"), [(0, 2e4), (2000, 2e4), (0, np.inf)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tensioner_sets_the_slack_tension(stiffness, EA, order):
    idler = rf.Pulley((0.2, -0.06, 0), Z, 0.03, 0.4, torque=0, tensioner=rf.Tensioner(Y, 150, stiffness))
    pulleys = [rf.Pulley(ORIGIN, Z, 0.05, 0.4, omega=200), idler, rf.Pulley(0.4 * X, Z, 0.08, 0.4, torque=-8)][::order]
    curve = rf.belt(pulleys, strain=0.01 * (np.inf > EA), back=idler)
    rod = rf.Rod(curve, rf.Section(EI=1e-6, GJ=1e-6, EA=EA, rhoA=0.1), "straight")
    state = rf.steady(rf.Problem(rod, loads=pulleys, plane=Z))
    contact = state.contact(idler)
    sides = np.add(contact.zones[0], [-0.05, 0.05])
    tension, tangents = state.tension(sides[0]), state.frame(sides)[:, :, 2]
    pressing = tension - 0.1 * state.speed**2 * (1 + tension / EA)
    assert pressing * (tangents[0] - tangents[1])[1] == pytest.approx(150 - stiffness * contact.displacement, rel=1e-3)
    assert -contact.omega * 0.03 == pytest.approx(abs(state.speed) * (1 + tension / EA), rel=1e-5)


def test_a_crossed_belt_turns_its_pulley_backwards():
    driver, driven = rf.Pulley(ORIGIN, Z, 0.05, 0.4, omega=200), rf.Pulley(0.4 * X, Z, 0.08, 0.4, torque=0)
    rod = rf.Rod(rf.belt([driver, driven], strain=0.01, back=driven), BELT, "straight")
    assert rf.steady(rf.Problem(rod, loads=[driver, driven], plane=Z)).contact(driven).omega == pytest.approx(
        -125, 1e-4
    )


@pytest.mark.parametrize(("omega", "torque"), [(200, -12), (0, 0)])
def test_spans_vibrate_as_moving_strings(omega, torque):
    state = rf.steady(drive(torque, omega, EI=1e-6), tol=1e-7)
    found = rf.modes(state, 5, tol=1e-4)
    stretch = 1 + (tensions := state.tension(MIDSPANS)) / 2e4
    waves = np.sqrt(tensions / (0.1 * stretch))
    expected = np.pi * (waves**2 - state.speed**2) / waves * stretch / (0.4 * np.cos(np.arcsin(0.075)))
    assert found.frequencies[found.damping_ratios < 1e-3][:2] == pytest.approx(expected, rel=2e-3)
    assert found.stable


def test_follow_raises_the_torque():
    torque = rf.Parameter(-10)
    path = rf.follow(rf.steady(drive(torque, cells=60)), torque, -12, count=2)
    assert_creeps(path.states[-1], 1e-3)


def test_a_transient_settles_on_the_steady_state(tmp_path):
    problem = drive(lambda t: -12 * np.sin(np.pi * min(t / 0.04, 1) / 2) ** 2, cells=40)
    first = rf.simulate(rf.steady(problem, tol=3e-5), 0.05, 1e-2, checkpoint=tmp_path / "drive.npz").state(0.05)
    resumed = rf.load(tmp_path / "drive.npz", problem)
    assert resumed.speed == first.speed
    settled, direct = rf.simulate(resumed, 0.3, 1e-2).state(0.3), rf.steady(drive(cells=40), tol=3e-5)
    assert settled.tension(MIDSPANS) == pytest.approx(direct.tension(MIDSPANS), rel=1e-3)
    assert settled.speed == pytest.approx(direct.speed, rel=1e-4)


def test_a_torque_alone_speeds_up_belt_and_pulleys():
    pulleys = [rf.Pulley(x * X, Z, 0.05, 0.4, torque=torque, inertia=1e-3) for x, torque in ((0, 0.5), (0.4, 0))]
    problem = rf.Problem(rf.Rod(rf.belt(pulleys, strain=0.01), BELT, "straight", cells=24), loads=pulleys, plane=Z)
    with pytest.raises(rf.InputError, match="give one pulley its omega"):
        rf.steady(problem)
    mass = 2 * 1e-3 / 0.05**2 + 0.1 * problem.rod.length
    assert 1.01 * rf.simulate(problem, 0.2, 1e-3).state(0.2).speed == pytest.approx(0.2 * 10 / mass, rel=1e-2)


def test_plots_and_tables_show_the_obstacles():
    state = rf.steady(drive(cells=60))
    lines = state.plot("pressure").axes[0].lines
    assert any(np.nanmax(np.abs(np.hypot(line.get_xdata() - 0.4, line.get_ydata()) - 0.08)) < 1e-12 for line in lines)
    assert state.table([0.2, 0.45])["pressure"] == pytest.approx([0, (CREEP["slack"] - 9.74) / 0.08 * 1.0115], 2e-2)


def test_a_long_stick_zone_does_not_upset_the_linear_solver():
    assert_creeps(rf.steady(drive(cells=400), tol=1e-7), 5e-4)


def test_a_guide_leaves_a_belt_driven():
    guide = rf.Pin(0.2, slides=(1, -0.075, 0))
    assert_creeps(rf.steady(drive(supports=[guide])), 1e-3)
