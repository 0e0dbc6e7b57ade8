"""Frequencies, shapes and verdicts."""

import numpy as np
import pytest
from cases import (
    MUMPS,
    ORIGIN,
    REFERENCES,
    X,
    Y,
    Z,
    balloon,
    cantilever,
    elastica_tip,
    error,
    heavy,
    moving_beam,
    ring,
    span,
)
from scipy.optimize import brentq
from scipy.spatial.transform import Rotation

import rodfem as rf

ROUND, MASSLESS, CLAMP = rf.Section(EI=1, GJ=1, rhoA=1), rf.Section(EI=1, GJ=1), [rf.Clamp(0)]


def modes(problem, count=6, **options):
    return rf.modes(rf.steady(problem), count, **options)


def worst(found, expected):
    return np.abs(np.divide(found, expected) - 1).max()


@pytest.mark.parametrize("speed", [0, 0.5, 1.0])
def test_moving_beam_has_each_frequency_twice(speed):
    found = modes(moving_beam(speed))
    assert worst(found.frequencies, np.repeat(REFERENCES["moving_beam"]["pinned"][f"frequencies v={speed}"], 2)) < 1e-6
    assert found.stable
    assert found.neutral == ["spin about its centreline"]


@pytest.mark.parametrize("options", [None, MUMPS])
@pytest.mark.parametrize("ends", ["pinned", "clamped"])
@pytest.mark.parametrize(("model", "GA"), [("rayleigh", np.inf), ("timoshenko", 1.25)])
def test_moving_stubby_beam(model, GA, ends, options):
    section = rf.Section(EI=0.01, GJ=0.01, GA=GA, rhoA=1, rhoI=0.0025)
    problem = moving_beam(0.45, rf.Pin if ends == "pinned" else rf.Clamp, section, 0.2, plane=Z, cells=16)
    expected = REFERENCES["moving_stubby_beam"][f"{model} {ends} full"]
    assert worst(modes(problem, 3, petsc_options=options).frequencies, expected) < 1e-6


def test_moving_stubby_beam_that_stretches():
    section = rf.Section(EI=0.01, GJ=0.01, GA=1.25, EA=4, rhoA=1, rhoI=0.0025)
    found = modes(span(section, [rf.Pin(0), rf.Pin(1, 1.05 * X)], speed=0.45, plane=Z), 4).frequencies
    axial = np.pi * (4 - 0.45**2) / 2
    assert worst(found, [*REFERENCES["moving_stubby_beam"]["timoshenko_extensible pinned full"], axial]) < 1e-6


def test_flowing_ring():
    expected, found = REFERENCES["flowing_ring"], modes(ring(cells=24), 7)
    waves = np.abs([*expected["in_plane n=2"], *expected["out_of_plane n=2"]])
    assert worst(found.frequencies[[0, 4, 1, 6]], waves) < 1e-6
    assert found.frequencies[2] == pytest.approx(3)  # the ring as a whole nutates at 2 v / R
    assert found.stable
    assert len(found.neutral) == 7
    # The slow wave runs against the flow.
    s = np.linspace(0, 1, 11)
    radial = np.einsum("nk,nk->n", found.shape(0, s), found.state.position(s))
    assert error(radial / radial[0], np.exp(2j * s)) < 1e-5


@pytest.mark.parametrize("speed", [0, 0.2])
def test_yarn_balloon(speed):
    expected, state = REFERENCES["yarn_balloon"][f"v={speed}"], rf.steady(balloon(speed))
    radius = np.linalg.norm(state.position(np.linspace(0, 1.2, 5001))[:, :2], axis=1).max()
    assert (
        worst(
            [radius, *state.tension([0, 1.2])],
            [expected[f"{k}"] for k in ("max_radius", "guide_tension", "traveller_tension")],
        )
        < 1e-6
    )
    assert error(state.position(0.6), expected["midpoint"]) < 1e-6


@pytest.mark.parametrize(
    ("problem", "number"),
    [
        # Of the 7 freedoms of each node, 4 are lost to the unit quaternion and to Kirchhoff's constraints.
        (lambda: heavy(cells=6, degree=3), 3 * 18 - 6),
        (lambda: heavy(cells=3, degree=2), 3 * 6 - 6),
        (lambda: ring(cells=6, degree=3), None),
        (lambda: ring(20, 0.01, cells=6, degree=3), None),
    ],
)
def test_nothing_grows_in_the_whole_spectrum_of_a_stable_conservative_flow(problem, number):
    found = modes(problem(), None)
    assert len(found) == number if number else len(found) > 25
    assert np.abs(found.damping_ratios).max() < 1e-9
    assert found.stable


def test_shapes_of_a_pinned_beam_and_of_its_twist():
    section = rf.Section(EI=1, GJ=0.01, rhoA=1, rhoI=1e-3)
    found, s = modes(span(section, [rf.Hinge(0, Z), rf.Hinge(1, Z, slides=X)]), 2), np.linspace(0, 1, 9)
    assert worst(found.frequencies, [np.pi * np.sqrt(5), np.pi**2 / np.sqrt(1 + 1e-3 * np.pi**2)]) < 1e-8
    assert error(found.rotation(0, s), np.outer(np.sin(np.pi * s), X)) < 1e-6
    assert np.abs(found.shape(0, s)).max() < 1e-9
    assert error(found.shape(1, s), np.outer(np.sin(np.pi * s), Y)) < 1e-6


def test_free_beam_lists_its_rigid_motions_apart():
    found = modes(span(ROUND, []), 2)
    assert worst(found.frequencies, brentq(lambda k: np.cos(k) * np.cosh(k) - 1, 4, 5) ** 2) < 1e-7
    assert [name.split()[0] for name in found.neutral] == ["move"] * 3 + ["spin"] + ["turn"] * 2


def test_linear_drag_damps_each_mode_at_the_same_rate():
    found = modes(span(ROUND, [rf.Pin(0), rf.Pin(1, slides=X)], [rf.Drag(normal=3, exponent=1)], plane=Z), 2)
    natural = (np.pi * np.array([1, 2])) ** 2
    assert worst(found.damping_ratios, 1.5 / natural) < 1e-7
    assert worst(found.frequencies, np.sqrt(natural**2 - 2.25)) < 1e-7


def test_a_divergent_root_is_found_however_large():
    """Under the force P, the n-th mode of a pinned beam has λ² = P k² − k⁴, with k = n π."""
    found = modes(span(ROUND, [rf.Pin(0), rf.Pin(1, slides=X)], [rf.Force(1, -2000 * X)], cells=32, plane=Z), 1)
    k = np.pi * np.arange(1, 15)
    assert not found.stable
    assert found.eigenvalues[0] == pytest.approx(np.sqrt(2000 * k**2 - k**4).max(), rel=1e-6)
    assert len(found.growing) == 14


def test_flutter_of_a_higher_mode_decides_the_verdict():
    assert not modes(span(ROUND, CLAMP, [rf.InternalFlow(0.25, 15)], plane=Z), 1).stable


@pytest.mark.parametrize(("load", "stable"), [(2.46, True), (2.47, False), (300, False)])
def test_a_massless_rod_gets_its_static_stability(load, stable):
    found = modes(span(MASSLESS, CLAMP, [rf.Force(1, -load * X)]))
    assert (found.stable, len(found)) == (stable, 0)


def test_body_on_a_massless_rod_has_only_its_own_modes():
    found = modes(span(MASSLESS, CLAMP, [rf.Body("end", 2, (0, 0, 0.5))]))
    assert worst(found.frequencies, np.sqrt([3 / 2, 3 / 2, 1 / 0.5])) < 1e-9


def test_cantilever_with_a_tip_mass():
    k = brentq(lambda k: 1 + np.cos(k) * np.cosh(k) + 2 * k * (np.cos(k) * np.sinh(k) - np.sin(k) * np.cosh(k)), 0.5, 2)
    assert worst(modes(span(ROUND, CLAMP, [rf.Body("end", 2)]), 1).frequencies, k**2) < 1e-9


def test_gravity_and_rotation_act_on_fluids_and_bodies():
    loads = [rf.InternalFlow(2, 0), rf.Body(1, 5), rf.Gravity(3 * X), rf.RotatingFrame(2 * Z, center=-X)]
    assert rf.steady(span(ROUND, CLAMP, loads)).tension(0) == pytest.approx(3 * 8 + 4 * (3 * 1.5 + 5 * 2))


def test_fluid_in_a_moving_wall_adds_its_own_momentum_flux():
    state = rf.steady(ring(loads=[rf.InternalFlow(2, -0.5)], cells=16))
    assert error(state.tension([0, 1]), 1.5**2 + 2 * 1.0**2) < 1e-7
    assert error(state.inertia(0).force, -4.25 * X) < 1e-6


def test_spinning_shaft_whirls_as_rayleigh_theory_says():
    """In the fixed frame `(1 + ρI k²) ω² ∓ 2 ρI Ω k² ω = k⁴`. The rotating frame shifts each root by Ω."""
    section = rf.Section(EI=1, GJ=100, rhoA=1, rhoI=0.02)
    found = modes(span(section, [rf.Pin(0), rf.Pin(1, slides=X)], [rf.RotatingFrame(3 * X)]), 2)
    fixed = np.roots([1 + 0.02 * np.pi**2, -2 * 0.02 * 3 * np.pi**2, -(np.pi**4)])
    assert worst(found.frequencies, np.sort(np.abs(fixed - 3))) < 1e-7


def test_modes_depend_on_neither_place_nor_units():
    def frequencies(length, time, turn):
        section = rf.Section(
            EI=np.array([1, 2]) * length**4 / time**2, GJ=length**4 / time**2, rhoA=1, rhoI=0.01 * length**2
        )
        rod = rf.Rod(rf.arc(ORIGIN, turn @ X * length, turn @ Z, 2, d1=turn @ X), section, "straight", cells=6)
        loads = [rf.Gravity(turn @ (1, 2, 3) * length / time**2)]
        return modes(rf.Problem(rod, length / time, [rf.Clamp("start"), rf.Pin("end")], loads)).eigenvalues * time

    turn = Rotation.from_rotvec((1, 2, 3)).as_matrix()
    for units in ((1e-9, 1e-7, turn), (1e4, 1e3, turn)):
        assert error(frequencies(*units), frequencies(1, 1, np.eye(3))) < 1e-9


def test_modes_belong_to_their_state():
    speed = rf.Parameter(0.5)
    state = rf.steady(moving_beam(speed, plane=Z))
    speed.value = 1
    assert worst(rf.modes(state, 3).frequencies, REFERENCES["moving_beam"]["pinned"]["frequencies v=0.5"]) < 1e-6


def test_sensitivity_of_a_state():
    load = rf.Parameter(2)
    rate = rf.sensitivity(rf.steady(cantilever(load * Y)), load)
    assert error(rate.position(1)[:2], (elastica_tip(2.0001) - elastica_tip(1.9999)) / 2e-4) < 1e-7
    assert error(rate.reaction("start").force, -Y) < 1e-8


def test_sensitivity_of_repeated_frequencies():
    """At rest ω² = T k² + EI k⁴. A stiffness about d1 alone moves one root of each pair."""
    tension, stiffness, k = rf.Parameter(1), rf.Parameter(0.01), np.pi * np.array([1, 1, 2])
    section = rf.Section(EI=(stiffness, 0.01), GJ=0.01, rhoA=1)
    found = modes(span(section, [rf.Pin(0), rf.Pin(1, slides=X)], [rf.Force(1, tension * X)]), 3)
    omega = np.sqrt(k**2 + 0.01 * k**4)
    assert error(rf.sensitivity(found, tension).frequencies, k**2 / (2 * omega)) < 1e-6
    assert error(rf.sensitivity(found, stiffness).frequencies, [0, k[1] ** 4 / (2 * omega[1]), 0]) < 1e-6


def test_sensitivity_of_a_ring_to_its_speed():
    """Out of its plane ω = 2 v + √(4 v² + 12) for two waves."""
    speed = rf.Parameter(1.5)
    found = modes(rf.Problem(ring(cells=24).rod, speed), 7)
    assert rf.sensitivity(found, speed).frequencies[6] == pytest.approx(2 + 6 / np.sqrt(21), rel=1e-6)
