"""Buoyancy, added mass, and values that depend on position."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, moving_beam, span
from scipy.integrate import solve_bvp

import rodfem as rf

ROPE = rf.Section(EI=1e-9, GJ=1e-9, rhoA=1)


def hanging(loads, **options):
    rod = rf.Rod(rf.line(ORIGIN, -Y), ROPE, **options)
    return rf.Problem(rod, None, [rf.Pin("start")], [rf.Gravity(-Y), rf.Force("end", -Y), *loads], plane=Z)


def test_buoyancy_lifts_what_is_under_the_surface():
    state = rf.steady(hanging([rf.Buoyancy(0.4, -Y, surface=-0.25 * Y)], cells=[0, 0.2495, 0.2505, 1]))
    assert state.tension([0, 0.5]) == pytest.approx([2 - 0.4 * 0.75, 1.3], rel=1e-6)


def test_added_mass_slows_vibration_and_weighs_nothing():
    beam = moving_beam(None, plane=Z)
    wet = rf.Problem(beam.rod, None, beam.supports, [*beam.loads, rf.AddedMass(3)], plane=Z)
    assert rf.modes(rf.steady(wet), 1).frequencies == pytest.approx(np.sqrt(np.pi**2 + 0.01 * np.pi**4) / 2)
    assert rf.steady(hanging([rf.AddedMass(3)])).tension(0) == pytest.approx(2)


def test_added_mass_acts_across_the_rod_only():
    push = rf.LineLoad((1, 1, 0))
    problem = span(rf.Section(EI=1, GJ=1, rhoA=1), [], [push, rf.AddedMass(3)], cells=2, plane=Z)
    assert rf.simulate(problem, 1).state(1).position(0) == pytest.approx([1 / 2, 1 / 8, 0], abs=1e-6)


def test_a_rope_in_a_current_that_varies_with_depth():
    def equations(s, state):
        _, y, nx, ny = state
        tangent = np.array([nx, ny]) / np.hypot(nx, ny)
        across = -tangent[1] * 2 * np.exp(3 * y)
        drag = 0.7 * across**2 * np.array([-tangent[1], tangent[0]])
        return np.vstack([tangent, -drag + [[0], [1]]])

    s = np.linspace(0, 1, 50)
    ends = lambda a, b: [a[0], a[1], b[2], b[3] + 1]  # noqa: E731
    exact = solve_bvp(equations, ends, s, np.array([0 * s, -s, 0 * s, s - 2]), tol=1e-9, max_nodes=10**5).sol(1)
    state = rf.steady(hanging([rf.Drag(0.7, current=rf.field(lambda x: (2 * np.exp(3 * x[1]), 0, 0)))]))
    assert state.position(1)[:2] == pytest.approx(exact[:2], abs=1e-6)


def test_a_field_is_a_stiffness_in_every_analysis():
    """A foundation of stiffness 5 and a spring of 4 at the tip, under a rod that moves as a whole."""
    bed = rf.LineLoad(rf.field(lambda x: (0, -5 * x[1], 0)))
    springs = [rf.Force(at, (0, -2 * rf.field(lambda x: x[1]), 0)) for at in (0, 1)]
    problem = span(
        rf.Section(EI=1e6, GJ=1, rhoA=1), [rf.Clamp(0.5, slides=Y)], [bed, *springs, rf.Gravity(-Y)], plane=Z
    )
    state = rf.steady(problem)
    assert state.position(0.5)[1] == pytest.approx(-1 / 9)
    assert rf.modes(state, 1).frequencies == pytest.approx(3)
    assert rf.simulate(problem, 1).state(1).position(0.5)[1] == pytest.approx((np.cos(3) - 1) / 9, rel=1e-5)


@pytest.mark.parametrize(
    ("load", "message"),
    [
        (rf.LineLoad(rf.field(lambda x: x[:2])), "must return 3 component"),
        (rf.LineLoad(rf.field(lambda x: (0, 1 if x[1] > 0 else 0, 0))), r"points of the shape \(3, n\)"),
        (rf.LineLoad(rf.field(lambda x: np.nan * x)), "finite number"),
    ],
)
def test_a_bad_field_is_named(load, message):
    with pytest.raises(rf.InputError, match=f"the value of LineLoad.*{message}"):
        rf.steady(hanging([load]))


def test_a_field_is_refused_in_a_section():
    with pytest.raises(rf.InputError, match="can only be a value of a load"):
        rf.steady(span(rf.Section(EI=rf.field(lambda x: 1 + x[0]), GJ=1), [rf.Clamp(0)], [rf.Force(1, X)]))
