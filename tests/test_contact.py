"""Planes and fixed pulleys, against the laid pipe, the capstan law and sliding bodies."""

import numpy as np
import pytest
from cases import ORIGIN, REFERENCES, X, Y, Z, cantilever, span
from machines import capstan, lay

import rodfem as rf

WHEELS = [rf.Pulley(ORIGIN, Z, 0.1), rf.Pulley(X, Z, 0.1)]
LIGHT = rf.Section(EI=0.01, GJ=1, rhoA=1)


@pytest.mark.parametrize(
    ("speed", "options"),
    [(0, {}), (1, {"plane": Z}), (1, {"length": 40, "plane": Z}), (1, {"cells": 25, "plane": Z})]
    + [(1, {"drawing": drawing, "plane": Z}) for drawing in ("level", "arc", "on the bed")],
)
def test_laid_pipe(speed, options):
    state = rf.steady(problem := lay(speed, **options))
    bed, tangent = state.contact(problem.loads[-1]), state.frame(0)[:, 2]
    found = {
        "touchdown_distance": state.position(bed.touchdown)[0],
        "suspended_length": bed.touchdown,
        "max_curvature": np.linalg.norm(state.curvature(np.linspace(0, 7, 2000)), axis=1).max(),
        "top_angle": np.arctan2(-tangent[1], tangent[0]),
        "top_tension": state.tension(0),
        "touchdown_reaction": -bed.force[1] - (state.length - bed.touchdown),
    }
    assert found == pytest.approx(REFERENCES["j_lay"][f"v={speed}"], rel=1e-3 if "cells" not in options else 2e-3)
    assert bed.pressure([1, 11]) == pytest.approx([0, 1], abs=1e-2)
    assert 0 < state.penetration < 1e-5 * state.length


def test_the_penetration_follows_the_tolerance():
    assert [rf.steady(lay(0, plane=Z), tol=tol).penetration / 12 < 10 * tol for tol in (1e-4, 1e-8)] == [True] * 2


@pytest.mark.parametrize(("speed", "omega", "sign"), [(3, None, 1), (-3, None, -1), (0, 5, -1), (3, 50, -1)])
@pytest.mark.parametrize("wrap", [np.pi, 2])
def test_capstan_law_with_its_centrifugal_term(speed, omega, sign, wrap):
    state = rf.steady(problem := capstan(speed, wrap, omega=omega))
    post, flux = state.contact(problem.loads[-1]), 0.1 * speed**2
    first, last = state.tension("start"), state.tension("end")
    assert (last - flux) / (first - flux) == pytest.approx(np.exp(sign * 0.3 * wrap), rel=1e-4)
    assert post.wrap_angle == pytest.approx(wrap, abs=0.02)
    assert post.torque == pytest.approx(0.1 * (last - first), rel=1e-4)
    assert post.power_loss == pytest.approx((speed - 0.1 * (omega or 0)) * (last - first), rel=1e-4)
    assert post.slip_zones == post.zones and not post.stick_zones
    s = 0.3 + 0.05 * wrap
    assert post.pressure(s) == pytest.approx((state.tension(s) - flux) / 0.1, rel=1e-2)
    assert np.linalg.norm(post.friction(s)) == pytest.approx(0.3 * post.pressure(s), rel=1e-2)


def test_capstan_law_for_two_turns_of_a_helix():
    heading = np.array([0, 0.2 * np.pi, 0.02]) / np.hypot(0.2 * np.pi, 0.02)
    start, end = np.array([(0.1, 0, 0), (0.1, 0, 0.04)])
    curve = rf.join(rf.line(start - 0.3 * heading, start), rf.helix(0.1, 0.02, 2), rf.line(end, end + 0.3 * heading))
    rod = rf.Rod(curve, rf.Section(EI=1e-6, GJ=1e-6, rhoA=0.1), "straight")
    loads = [rf.Pulley(ORIGIN, Z, 0.1, 0.2), rf.Force(0, -10 * heading)]
    state = rf.steady(rf.Problem(rod, 2, [rf.Pin(0, slides=heading), rf.Pin("end")], loads))
    assert (state.tension("end") - 0.4) / 9.6 == pytest.approx(np.exp(0.2 * 4 * np.pi * heading[1]), rel=1e-3)


def test_a_groove_wedges_a_round_rope():
    radius, half = 1e-4, 0.6
    section = rf.Section.circle(radius, E=1e10, rho=0)
    state = rf.steady(capstan(1, section=section, offset=radius / np.sin(half), groove=2 * half), tol=1e-7)
    assert np.log(state.tension("end") / 10) == pytest.approx(0.3 * np.pi / np.sin(half), rel=3e-3)


@pytest.mark.parametrize(
    ("section", "height"),
    [(rf.Section.circle(0.03, E=1e6, rho=1), 0.03), (rf.Section.rectangle(0.1, 0.04, E=1e6, rho=1), 0.02)],
)
def test_a_rod_lies_on_its_surface(section, height):
    floor = rf.Plane(-0.1 * Y, Y)
    state = rf.steady(span(section, [], [rf.Gravity(-Y), floor], cells=4, plane=Z))
    assert state.position(0.3)[1] == pytest.approx(height - 0.1, abs=1e-5)
    assert state.contact(floor).force == pytest.approx(-section.rhoA().item() * Y)


def test_a_stop_props_a_cantilever():
    """The force that holds the tip at the stop's height deflects a free cantilever as far."""
    stop, free = rf.Plane(-0.2 * Y, Y), cantilever(-2 * Y, cells=None, plane=Z)
    state = rf.steady(rf.Problem(free.rod, None, free.supports, [*free.loads, stop], plane=Z))
    left = -2 * Y - state.contact(stop).force
    assert rf.steady(cantilever(left, plane=Z)).position(1)[1] == pytest.approx(-0.2, abs=1e-5)
    assert state.contact(stop).touchdown == pytest.approx(1)


def test_a_pulley_is_touched_only_within_its_width():
    def sag(width):
        return rf.steady(
            span(LIGHT, [rf.Clamp(0)], [rf.Gravity(-0.01 * Y), rf.Pulley((1, -0.2, 1), Z, 0.15, width=width)])
        )

    assert sag(3).position(1)[1] == pytest.approx(-0.05, abs=1e-3)
    assert sag(1).position(1)[1] == pytest.approx(-0.125, abs=2e-3)


def test_a_sliding_rod_stops_where_coulomb_says():
    floor = rf.Plane(ORIGIN, Y, friction=0.3)
    history = rf.simulate(span(LIGHT, [], [floor, rf.Gravity(-10 * Y)], cells=4, plane=Z), 1, 1e-5, velocity=2 * X)
    assert history.state(1).position(0)[0] == pytest.approx(2**2 / (2 * 3), rel=1e-4)
    assert history.energy().work[-1] == pytest.approx(-2, rel=1e-4)


@pytest.mark.parametrize("moving", [{"point": ORIGIN, "velocity": X}, {"point": (lambda t: t, 0, 0)}])
def test_a_moving_floor_takes_a_rod_along(moving):
    floor = rf.Plane(normal=Y, friction=0.5, **moving)
    history = rf.simulate(span(LIGHT, [], [floor, rf.Gravity(-10 * Y)], cells=4, plane=Z), 1, 1e-5)
    assert history.state(1).position(0)[0] == pytest.approx(1 - 1 / (2 * 5), rel=1e-4)


def test_a_falling_rod_comes_to_rest_on_the_floor():
    floor = rf.Plane(-0.2 * Y, Y)
    problem = span(LIGHT, [rf.Pin(0)], [floor, rf.Gravity(-10 * Y), rf.Drag(5, 5, 1)], plane=Z)
    rested = rf.simulate(problem, 4, 1e-4).state(4)
    assert rested.position([0.3, 1]) == pytest.approx(rf.steady(problem).position([0.3, 1]), abs=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rf.Plane(ORIGIN, ORIGIN), "normal of Plane is a direction"),
        (lambda: rf.Plane(ORIGIN, Y, -1), "friction of Plane must be zero or positive"),
        (lambda: rf.Pulley(ORIGIN, Z, 0), "radius of Pulley must be positive"),
        (lambda: rf.Pulley(ORIGIN, Z, 1, 0.3, omega=1, torque=1), "both omega and torque"),
        (lambda: rf.Pulley(ORIGIN, Z, 1, torque=1), "gross slip"),
        (lambda: rf.Pulley(ORIGIN, Z, 1, groove=38), "in radians"),
        (lambda: rf.Tensioner(X), "a force or a stiffness"),
        (lambda: rf.belt([rf.Pulley(ORIGIN, Z, 1)]), "two pulleys or more"),
        (lambda: rf.belt([rf.Pulley(ORIGIN, Z, 1), rf.Pulley(0.1 * X, Z, 0.5)]), "overlaps"),
        (lambda: rf.steady(span(LIGHT, [rf.Pin(0)], [rf.Plane(0.3 * Y, Y)])), "0.3 deep inside Plane"),
        (lambda: rf.steady(rf.Problem(rf.Rod(rf.belt(WHEELS), LIGHT, "straight"), loads=WHEELS)), "finite EA"),
        (lambda: rf.steady(lay(0, plane=Z)).contact(rf.Plane(ORIGIN, Y)), "not one of the obstacles"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(rf.InputError, match=message):
        make()


def test_a_small_roller_pushes_square_to_a_stiff_beam():
    """A roller of a hundredth of the length props a cantilever at 0.6137, which is no point of the first mesh."""
    roller = rf.Pulley((0.6137, -0.01, 0), Z, 0.01)
    state = rf.steady(
        span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [roller, rf.Force(1, -1e-3 * Y)], cells=None, plane=Z)
    )
    along, across, _ = state.contact(roller).force
    assert across == pytest.approx(-1e-3 * (3 - 0.6137) / (2 * 0.6137), rel=0.05)
    assert abs(along / across) < 1e-3


def test_a_rope_that_starts_to_run_takes_its_sheave_along():
    problem = capstan(
        lambda t: np.sin(np.pi * min(t, 1) / 2) ** 2, section=rf.Section(EI=1e-4, GJ=1, EA=1e5, rhoA=0.1), torque=0
    )
    history = rf.simulate(rf.steady(problem, tol=1e-4), 1.2, 1e-3)
    assert history.state(1.2).contact(problem.loads[-1]).omega == pytest.approx(10, rel=1e-3)
