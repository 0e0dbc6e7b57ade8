"""Springs to the ground, against the closed forms of linear beams and of a mass on a spring."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z
from scipy.optimize import brentq

import rodfem as rf

BEAM = rf.Section(EI=2, GJ=1, rhoA=1)


def cantilever(loads, section=BEAM, plane=Z):
    return rf.Problem(rf.Rod(rf.line(ORIGIN, X), section), supports=[rf.Clamp("start")], loads=loads, plane=plane)


def oscillator(spring, *loads):
    """A mass of 1.5 on a massless cantilever, whose stiffness is 6."""
    return cantilever([rf.Body("end", 1.5), spring, *loads], rf.Section(EI=2, GJ=1))


@pytest.mark.parametrize("stiffness", [0, 4, 1e9])
def test_a_spring_shares_a_tip_load_with_its_beam(stiffness):
    spring = rf.Spring("end", stiffness)
    state = rf.steady(cantilever([spring, rf.Force("end", 1e-4 * Y)]))
    deflection = 1e-4 / (6 + stiffness)
    assert state.position("end")[1] == pytest.approx(deflection, rel=1e-6)
    assert state.reaction(spring).force[1] == pytest.approx(-stiffness * deflection, rel=1e-6)


def test_three_stiffnesses_act_along_the_axes():
    state = rf.steady(cantilever([rf.Spring("end", (0, 4, 14)), rf.Force("end", 1e-4 * (Y + Z))], plane=None))
    assert state.position("end")[1:] == pytest.approx([1e-5, 0.5e-5], rel=1e-6)


@pytest.mark.parametrize("plane", [Z, None])
def test_springs_alone_carry_a_beam(plane):
    springs = [rf.Spring("start", 1e3), rf.Spring("end", 1e3)]
    problem = rf.Problem(rf.Rod(rf.line(ORIGIN, X), BEAM), loads=[*springs, rf.Gravity(-1e-2 * Y)], plane=plane)
    state = rf.steady(problem)
    assert state.position(0.5)[1] == pytest.approx(-1e-2 * (0.5e-3 + 5 / 384 / 2), rel=1e-5)
    assert state.reaction(springs[0]).force[1] == pytest.approx(5e-3)
    assert state.stable


def test_a_stretched_spring_pulls_along_its_line():
    section, spring = rf.Section(EI=1e9, GJ=1e9, rhoA=1), rf.Spring("end", 5, to=(1, 2, 0), length=0.7)
    bar = rf.Problem(rf.Rod(rf.line(ORIGIN, X), section), None, [rf.Pin(0)], [spring, rf.Gravity(-8 * Y)], plane=Z)

    def pull(angle):
        span = np.array([1 - np.cos(angle), 2 - np.sin(angle), 0])
        return 5 * (1 - 0.7 / np.linalg.norm(span)) * span

    angle = brentq(lambda a: pull(a) @ (-np.sin(a), np.cos(a), 0) - 4 * np.cos(a), 0, 1.2)
    state = rf.steady(bar)
    assert state.position("end") == pytest.approx([np.cos(angle), np.sin(angle), 0], abs=1e-7)
    assert state.reaction(spring).force == pytest.approx(pull(angle), abs=1e-6)


def test_a_spring_raises_the_buckling_load_of_its_column():
    load = rf.Parameter(0)
    path = rf.follow(rf.steady(cantilever([rf.Spring("end", 20 * Y), rf.Force("end", (-load, 0, 0))])), load, 30)
    root = brentq(lambda u: np.tan(u) - u + u**3 / 10, 1.6, 4.4)  # Timoshenko and Gere, with k L³ / EI = 10
    assert path.events[0].value == pytest.approx(2 * root**2, rel=1e-6)


def test_a_damper_damps_the_mode_and_a_stiffness_can_be_a_parameter():
    stiffness = rf.Parameter(4)
    modes = rf.modes(rf.steady(oscillator(rf.Spring("end", stiffness, damping=0.6))), 1)
    frequency = np.sqrt(10 / 1.5 - 0.2**2)
    assert modes.eigenvalues == pytest.approx([-0.2 + 1j * frequency])
    assert rf.sensitivity(modes, stiffness).frequencies == pytest.approx([1 / (3 * frequency)])


def test_the_energy_that_a_damper_takes_is_dissipation():
    problem = oscillator(rf.Spring("end", 0, damping=6))  # which is critical
    energy = rf.simulate(problem, 8, velocity=rf.along(lambda s: [0 * s, 1e-3 * s**2 * (3 - s) / 2, 0 * s])).energy()
    assert energy.dissipation[-1] == pytest.approx(1.5e-6 / 2, rel=1e-4)
    assert np.abs(energy.work).max() < 1e-10


@pytest.mark.parametrize(("offset", "length"), [(0, 0), (1, 1)])
def test_the_ground_drives_a_rod_through_spring_and_damper(offset, length):
    spring = rf.Spring("end", 4, damping=3, to=lambda t: (1, offset + 1e-5 * np.sin(2 * t), 0), length=length)
    state = rf.simulate(oscillator(spring), 16).state(16)
    response = 1e-5 * (4 + 6j) / (10 - 1.5 * 4 + 6j)
    assert state.position("end")[1] == pytest.approx((response * np.exp(32j)).imag, abs=1e-9)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rf.Spring("end", -1), "stiffness .* zero or positive"),
        (lambda: rf.Spring("end", 1, length=1), "needs the point"),
        (lambda: rf.Spring("end", (1, 2, 3), to=Y, length=1), "along one line"),
        (lambda: rf.Spring("end", 1, to="start", length=1), "must be a point"),
        (lambda: rf.Spring("end", 1, to=lambda t: t * Y), "needs its length"),
        (lambda: rf.steady(cantilever([rf.Spring("end", 1, to=X, length=1)])), "no direction"),
    ],
)
def test_a_spring_without_meaning_is_refused(make, cause):
    with pytest.raises(rf.InputError, match=cause):
        make()


def test_a_jump_of_the_ground_under_a_damper_is_refused():
    spring = rf.Spring("end", 4, damping=3, to=lambda t: (1, 1e-3 * (t > 0.3), 0), length=0)
    with pytest.raises(rf.SolveError, match=r"jumps at t = 0\.3"):
        rf.simulate(oscillator(spring), 1)
