"""Curves, sections, values and loads, against closed forms."""

import numpy as np
import pytest
import ufl
from cases import ORIGIN, REFERENCES, X, Y, Z, bend, cantilever, elastica_tip, error
from scipy.integrate import quad, solve_bvp

import rodfem as rf
from rodfem.fem import terms

SECTION, CLAMP = rf.Section(EI=1, GJ=0.8, rhoA=1), rf.Clamp("start")
SMALL = 1e-6  # a load under which linear theory holds


def solve(curve=None, loads=(), section=SECTION, supports=(CLAMP,), cells=12, natural="drawn", **options):
    rod = rf.Rod(curve or rf.line(ORIGIN, X, d1=Y), section, natural, cells=cells)
    return rf.steady(rf.Problem(rod, supports=supports, loads=loads, **options))


def test_helix_and_oblique_arc_are_drawn_as_stated():
    angle = np.linspace(0, 3 * np.pi, 7)
    helix = solve(rf.helix(2, 0.5, 1.5), cells=24)
    points = np.column_stack([2 * np.cos(angle), 2 * np.sin(angle), 0.25 * angle / np.pi])
    assert error(helix.position(np.linspace(0, helix.length, 7)), points) < 1e-9
    assert error(solve(rf.arc(X + Z, ORIGIN, Z, -np.pi / 2)).position("end"), Z - Y) < 1e-9


def test_curve_from_varying_curvature_is_a_clothoid():
    state = solve(rf.Curve.from_curvature((0, rf.along(lambda s: 4 * s), 0), 1))
    tip = [quad(lambda s, f=f: f(2 * s**2), 0, 1)[0] for f in (np.sin, np.zeros_like, np.cos)]
    assert error(state.position(1), tip) < 1e-9


def test_spline_through_points_of_an_arc_bends_as_the_arc_does():
    angle = np.linspace(0, np.pi / 4, 25)
    points = 100 * np.column_stack([1 - np.cos(angle), np.sin(angle), 0 * angle])
    state = solve(rf.spline(points), [rf.Force("end", 600 * Z)], bend(0).rod.section)
    assert error(state.position("end"), REFERENCES["bend_45_degrees"]["P=600"]) < 1e-7


def test_spline_takes_repeated_points_and_integers():
    points = [(0, 0, 0), (2, 1, 0), (3, 3, 1), (1, 4, 0), (-1, 2, 1)]
    clean = rf.spline(np.array(points, dtype=float), closed=True)
    assert rf.spline([points[0], *points, points[-1], points[0]], closed=True).length == pytest.approx(clean.length)
    drawn = clean.position(np.linspace(0, clean.length, 200_001)).T
    assert max(np.linalg.norm(drawn - point, axis=1).min() for point in points) < 1e-4


def test_spline_with_a_length_is_prestretched():
    pins, section = [rf.Pin("start"), rf.Pin("end")], rf.Section(EI=1, GJ=1, EA=100)
    state = solve(rf.spline([ORIGIN, 0.3 * X, X], length=0.8), section=section, supports=pins)
    assert state.tension(0.4) == pytest.approx(25)


def test_right_angle_frame_bends_and_twists():
    state = solve(rf.polyline([ORIGIN, 2 * X, 2 * X + Y]), [rf.Force("end", SMALL * Z)])
    assert state.position("end")[2] / SMALL == pytest.approx(8 / 3 + 1 / 3 + 2 / 0.8, rel=1e-8)


def test_ring_pinched_across_a_diameter():
    state = solve(rf.circle(1), [rf.Force(0, -SMALL * X), rf.Force(np.pi, SMALL * X)], supports=[], cells=32)
    shortening = 2 - np.linalg.norm(state.position(0) - state.position(np.pi))
    assert shortening / SMALL == pytest.approx(np.pi / 4 - 2 / np.pi, rel=1e-5)


def test_continuous_beam_with_a_load_inside():
    supports = [rf.Pin(0), rf.Pin(0.5, slides=X), rf.Pin(1, slides=X)]
    state = solve(loads=[rf.Force(0.25, -SMALL * Y)], supports=supports)
    assert error([state.reaction(pin).force[1] / SMALL for pin in supports], np.array([13, 22, -3]) / 32) < 1e-8
    assert error(state.force(0.25) - state.force(0.25, side=-1), SMALL * Y) < 1e-8


def test_oblique_slide_reacts_across_its_direction():
    state = solve(loads=[rf.LineLoad(-SMALL * Y)], supports=[rf.Pin(0), rf.Pin(1, slides=(1, 1, 0))], plane=Z)
    assert error(state.reaction("end").force / SMALL, (-0.5, 0.5, 0)) < 1e-6


def test_hinges_hold_moments_across_their_axis_only():
    hinges = [rf.Hinge(0, Z), rf.Hinge(1, Z, slides=X)]
    state = solve(loads=[rf.LineLoad(SMALL * (Y + Z))], supports=hinges)
    assert error(state.position(0.5)[1:] / SMALL, (5 / 384, 1 / 384)) < 1e-6
    assert error(state.reaction(0).moment / SMALL, Y / 12) < 1e-6


def test_tapered_rod_under_a_varying_load():
    section = rf.Section.circle(rf.along(lambda s: 0.02 - 0.01 * s), E=1e9, shear_factor=np.inf)
    state = solve(loads=[rf.LineLoad(rf.along(lambda s: (0, SMALL * s, 0)))], section=section)

    def moment(s):
        return SMALL * (2 - 3 * s + s**3) / 6

    def second_moment(s):
        return np.pi * (0.02 - 0.01 * s) ** 4 / 4

    deflection = quad(lambda s: (1 - s) * moment(s) / (1e9 * second_moment(s)), 0, 1, epsabs=0)[0]
    assert state.position(1)[1] == pytest.approx(deflection, rel=1e-8)
    assert state.stress(0.37).normal == pytest.approx(moment(0.37) * 0.0163 / second_moment(0.37), rel=1e-6)


def test_follower_force():
    state = solve(loads=[rf.Force("end", 10 * Y, follower=True)], cells=16)
    s = np.linspace(0, 1, 50)
    exact = solve_bvp(
        lambda s, y, tip: [y[1], -10 * np.cos(tip[0] - y[0]), np.cos(y[0]), np.sin(y[0])],
        lambda a, b, tip: [a[0], a[2], a[3], b[1], b[0] - tip[0]],
        *(s, [3 * s * (2 - s), 6 * (1 - s), 0 * s, 0 * s], [3]),
        tol=1e-9,
        max_nodes=10_000,
    )
    assert error(state.position(1)[:2], exact.y[2:, -1]) < 1e-7


def test_drag_acts_on_the_material_relative_to_the_current():
    drag = rf.Drag(normal=2 * SMALL, tangential=3 * SMALL, exponent=1.5, current=(1, 0, 4))
    state = solve(loads=[drag], section=rf.Section(EI=1e4, GJ=1e4), speed=10)
    assert error(state.force(0) / SMALL, (-3 * 9**1.5, 0, 2 * 4**1.5)) < 1e-7


def test_sections_know_their_constants():
    square, strip = (rf.Section.rectangle(width, 1, E=2.6, nu=0.3, rho=2) for width in (1, 10))
    assert square.GJ[0] == pytest.approx(0.140577015, rel=1e-8)
    assert strip.GJ[0] == pytest.approx(10 * 0.31232504, rel=1e-7)
    assert (strip.EI[0], strip.EI[1], strip.rhoA[0]) == pytest.approx((2.6 * 10 / 12, 2.6 * 1000 / 12, 20))
    assert square.GA[0] == pytest.approx(13 / 15.3)
    assert rf.Section.circle(1, E=2.6).GA[0] == pytest.approx(np.pi * 7.8 / 8.8)
    tube = rf.Section.tube(1, 0.9999, E=2.6)
    assert tube.GA[0] / tube.EA[0] * 2.6 == pytest.approx(2.6 / 4.9, rel=1e-6)


def test_stresses_in_a_rectangle():
    section = rf.Section.rectangle(0.02, 0.01, E=1e18)
    stress = solve(loads=[rf.Force(1, (4, 1, 2)), rf.Moment(1, 3 * X)], section=section).stress(0.25)
    assert stress.normal == pytest.approx(4 / 2e-4 + 6 * 0.75 * (1 / (0.01 * 0.02**2) + 2 / (0.02 * 0.01**2)), rel=1e-6)
    assert stress.shear == pytest.approx(3 / (0.24588 * 0.02 * 0.01**2), rel=1e-4)


@pytest.mark.parametrize("speed", [0, 30])
def test_tension_stiffens_the_torsion_of_a_strip(speed):
    section = rf.Section.rectangle(0.2, 0.0015, E=2.1e11, rho=7850)
    state = solve(loads=[rf.Force(1, 3e4 * X), rf.Moment(1, X)], section=section, speed=speed)
    stiffness = section.GJ[0] + 3e4 * (0.2**2 + 0.0015**2) / 12
    assert error(state.curvature([0, 0.3, 1])[:, 2], 1 / stiffness) < 1e-8
    assert error(state.moment([0, 0.3, 1]), X) < 1e-8


def test_parameters_and_functions_of_time():
    load, stiffness = rf.Parameter(3), rf.Parameter(1)
    section = rf.Section(EI=0.8 * stiffness, GJ=stiffness)
    problem = cantilever((0, 2 * load - 2, lambda t: np.sin(t)), section=section)
    first = rf.steady(problem)
    load.value, stiffness.value = 9, 2
    assert error(rf.steady(problem).position(1)[:2], elastica_tip(10)) < 1e-8
    assert error(first.position(1)[:2], elastica_tip(5)) < 1e-8
    assert error(first.curvature(0)[0], 5 * elastica_tip(5)[0]) < 1e-8
    assert first.parameters == {load: 3, stiffness: 1}
    with pytest.raises(TypeError):
        float(load)


class Magnet(rf.Load):
    """A rod that is magnetised along itself, in a uniform field."""

    def __init__(self, field):
        self.field = field

    def energy(self, rod):
        return -ufl.dot(rod.d3, rod.value(self.field))


class Spring(rf.Load):
    at = "end"

    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, rod):
        return self.stiffness * rod.r[1] ** 2 / 2


def test_a_users_energy():
    """The magnet's energy is that of a dead force at the tip."""
    assert error(solve(loads=[Magnet(10 * Y)]).position(1)[:2], elastica_tip(10)) < 1e-8


@pytest.mark.parametrize("plane", [None, Z])
def test_numbers_written_into_a_users_term_are_never_stale(plane):
    for stiffness in (1, 5):
        state = solve(loads=[Spring(stiffness), rf.Force("end", SMALL * Y)], plane=plane)
        assert state.position(1)[1] / SMALL == pytest.approx(1 / (3 + stiffness), rel=1e-8)


def test_forms_are_compiled_once_per_structure(monkeypatch):
    solve(loads=[Magnet(Y), rf.Force("end", Y), rf.Drag(1)], speed=1)
    monkeypatch.setattr(terms, "compile_kernel", lambda *_: pytest.fail("compiled again"))
    loads = [Magnet(2 * Z), rf.Force(0.3, X), rf.Force(0.5, Z), rf.Drag(2, 1, 3)]
    state = solve(rf.arc(ORIGIN, Y, Z, 1), loads, rf.Section(EI=3, GJ=1, EA=99, rhoA=2), cells=7, speed=0.1)
    assert len(state.vertices) == 8
