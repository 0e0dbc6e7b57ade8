"""Verdicts that speak for all modes, against Galerkin's method and closed forms."""

import numpy as np
import pytest
import ufl
from cases import ORIGIN, REFERENCES, X, Z, hose, moving_beam, span
from numpy.polynomial import Legendre, legendre
from scipy.integrate import solve_ivp
from scipy.linalg import eigvals
from scipy.optimize import brentq

import rodfem as rf

ROUND, CLAMP, SLIDING_PINS = rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp(0)], [rf.Pin(0), rf.Pin(1, slides=X)]


def cantilever_roots(flux=0.0, momentum=0.0, weight=0.0, follower=0.0, damping=0.0, size=50):
    """By falling real part, those of this equation, with `p` the momentum:

    ẅ + 2 p ẇ' + (flux + follower) w'' − (weight (1 − x) w')' + (w + damping ẇ)'''' = 0
    """
    x, weights = legendre.leggauss(size + 4)
    x, weights = (x + 1) / 2, weights / 2
    shapes = [Legendre.basis(n, (0, 1)).integ(2, lbnd=0) * np.sqrt(2 * n + 1) for n in range(size)]
    w, slope, curvature = (np.array([shape.deriv(order)(x) for shape in shapes]) for order in range(3))
    K = np.eye(size) + (flux + follower) * (w * weights) @ curvature.T + weight * (slope * weights * (1 - x)) @ slope.T
    C, M = 2 * momentum * (w * weights) @ slope.T + damping * np.eye(size), (w * weights) @ w.T
    zero, one = np.zeros_like(K), np.eye(size)
    roots = 1 / eigvals(np.block([[zero, one], [-np.linalg.solve(K, M), -np.linalg.solve(K, C)]]))
    roots = roots[(roots.imag >= 0) & (np.abs(roots) < 2e4)]
    return roots[np.argsort(-roots.real)]


def hanging_hose(u, **options):
    section = rf.Section(EI=1, GJ=1, rhoA=0.8)
    return span(section, CLAMP, [rf.InternalFlow(0.2, u / 0.2**0.5), rf.Gravity(1e4 * X)], cells=None, **options)


def hanging_hose_roots(u):
    return cantilever_roots(flux=u**2, momentum=0.2**0.5 * u, weight=1e4)


class Foundation(rf.Load):
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, rod):
        return rod.value(self.stiffness) * rod.r[1] ** 2 / 2


class Lever(rf.Load):
    """The moment of a weight on an upright arm of length 1, which takes `load` off the stiffness in torsion."""

    at = 0.5

    def __init__(self, load):
        self.load = load

    def moment(self, rod):
        return ufl.cross(rod.d1, rod.value(-self.load * Z))


@pytest.mark.parametrize(("u", "plane"), [(46, Z), (47.5, Z), (55, None)])
def test_flutter_of_a_high_mode_decides_whatever_the_count(u, plane):
    state, roots = rf.steady(hanging_hose(u, plane=plane)), hanging_hose_roots(u)
    found = rf.modes(state, 1)
    assert found.stable == state.stable == (roots[0].real < 0)
    expected = np.repeat(roots[roots.real > 0], 2 if plane is None else 1)
    assert found.growing == pytest.approx(expected[np.argsort(np.abs(expected))], rel=1e-6)


@pytest.mark.parametrize(("count", "to"), [(1, 60), (4, 5e4)])
def test_flutter_of_a_high_mode_is_an_event(count, to):
    u = rf.Parameter(0)
    path = rf.follow(rf.steady(hanging_hose(u, plane=Z)), u, to, stop="flutter", count=count)
    critical = brentq(lambda u: hanging_hose_roots(u)[0].real, 40, 50)
    assert [event.kind for event in path.events] == ["flutter"]
    assert path.events[0].value == pytest.approx(critical, rel=1e-6)
    assert path.events[0].frequency == pytest.approx(hanging_hose_roots(critical)[0].imag, rel=1e-5)


def test_campbell_judges_by_all_modes():
    u = rf.Parameter(40)
    path = rf.campbell(rf.steady(hanging_hose(u, plane=Z)), u, [40, 46, 48], count=1)
    assert path.stable.tolist() == [hanging_hose_roots(u)[0].real < 0 for u in (40, 46, 48)] == [True, True, False]


@pytest.mark.parametrize("factor", [0.999, 1.001])
def test_short_buckles_on_a_stiff_foundation_are_seen_from_a_coarse_mesh(factor):
    """With `n` half waves the beam buckles at `(n π)² + stiffness / (n π)²`, which is least for n = 20."""
    k = 20 * np.pi
    loads = [Foundation(k**4), rf.Force(1, -factor * 2 * k**2 * X)]
    assert rf.steady(span(ROUND, SLIDING_PINS, loads, cells=None, plane=Z)).stable == (factor < 1)


def test_flutter_beyond_the_overdamped_roots_of_a_viscous_column():
    load, section = rf.Parameter(0), rf.Section(EI=1, GJ=1, rhoA=1, damping=0.2)
    state = rf.steady(span(section, CLAMP, [rf.Force(1, -load * X, follower=True)], plane=Z))
    critical = brentq(lambda P: cantilever_roots(follower=P, damping=0.2, size=16)[0].real, 5, 40)
    (event,) = rf.follow(state, load, 40, stop="flutter").events
    assert event.value == pytest.approx(critical, rel=1e-6)
    assert event.frequency > 1 / 0.2


@pytest.mark.parametrize("to", [5, 4e3])
@pytest.mark.parametrize("rhoI", [0, 1e-6])
def test_a_stiff_mode_that_races_through_zero_is_the_first_event(rhoI, to):
    """Both halves resist the twist of the middle with `2 GJ / L`."""
    load, section = rf.Parameter(0), rf.Section(EI=(1e3, 2e3), GJ=1, rhoA=1e7, rhoI=rhoI)
    state = rf.steady(span(section, [rf.Clamp(0), rf.Clamp(1, slides=X)], [Lever(load)], cells=4))
    path = rf.follow(state, load, to, stop="divergence")
    assert path.events[0].value == pytest.approx(4, rel=1e-7)
    assert not path.events[0].stable


@pytest.mark.parametrize(("start", "to", "kind"), [(0.5, 1e3, "divergence"), (1.2, 0.9, "restabilisation")])
def test_a_string_has_one_event_at_its_wave_speed(start, to, kind):
    speed = rf.Parameter(start)
    state = rf.steady(moving_beam(speed, section=rf.Section(EI=1e-10, GJ=1e-10, rhoA=1), plane=Z))
    path = rf.follow(state, speed, to, stop="divergence")
    assert [event.kind for event in path.events] == [kind]
    assert path.events[0].value == pytest.approx(1, rel=1e-7)
    away = np.abs(path.values - 1) > 1e-7
    assert np.array_equal(path.stable[away], path.values[away] < 1)


def test_the_first_flutter_is_found_from_afar():
    speed = rf.Parameter(0)
    (event,) = rf.follow(rf.steady(hose(speed, 0.2, plane=Z)), speed, 2e4, stop="flutter").events
    assert event.value == pytest.approx(REFERENCES["pipe_conveying_fluid"]["beta=0.2"]["U"], rel=1e-6)


def test_a_rotor_on_a_massless_shaft_is_stable_above_its_critical_speed():
    """In the turning frame both stiffnesses are then negative, and the Coriolis forces hold it."""
    loads = [rf.Body(0.5, 1), rf.RotatingFrame(2 * 48**0.5 * X)]
    assert rf.steady(span(rf.Section(EI=1, GJ=1), SLIDING_PINS, loads)).stable


@pytest.mark.parametrize(("length", "mass", "time"), [(1e-6, 1e-20, 1e-9), (1e4, 1e8, 1e2)])
@pytest.mark.parametrize("plane", [None, Z])
def test_modes_and_events_depend_on_no_unit(length, mass, time, plane):
    force = mass * length / time**2
    EI, load = force * length**2, rf.Parameter(-4 * force)
    section = rf.Section(EI=EI, GJ=EI, rhoA=mass / length, rhoI=1e-9 * mass * length)
    rod = rf.Rod(rf.line(ORIGIN, length * X), section)
    pins = [rf.Pin("start"), rf.Pin("end", slides=X)]
    state = rf.steady(rf.Problem(rod, None, pins, [rf.Force("end", -load * X)], plane=plane))
    found, k = rf.modes(state, 4), np.pi * np.repeat([1, 2, 3, 4], 2 if plane is None else 1)[:4]
    assert found.eigenvalues * time == pytest.approx(1j * np.sqrt(k**4 + 4 * k**2), rel=1e-6)
    assert found.stable
    (event,) = rf.follow(state, load, 12 * force).events
    assert event.value / force == pytest.approx(np.pi**2, rel=1e-7)


@pytest.mark.parametrize(("plane", "numbers"), [(Z, [199, 200, 201]), (None, [30, 30])])
def test_modes_near_a_frequency(plane, numbers):
    tension, k = rf.Parameter(100), np.pi * np.array(numbers)
    state = rf.steady(span(ROUND, SLIDING_PINS, [rf.Force(1, tension * X)], cells=None, plane=plane))
    expected = np.sqrt(k**4 + 100 * k**2)
    found = rf.modes(state, len(k), near=expected[1])
    assert found.eigenvalues == pytest.approx(1j * expected, rel=1e-6)
    assert rf.sensitivity(found, tension).frequencies == pytest.approx(k**2 / (2 * expected), rel=1e-3)
    s = np.linspace(0, 1, 23)
    assert np.linalg.norm(found.shape(0, s), axis=1) == pytest.approx(np.abs(np.sin(k[0] * s)), abs=0.02)


@pytest.mark.parametrize(("near", "numbers"), [(None, [6, 7]), (200, [6, 7]), (1500, [12, 13])])
def test_modes_with_little_damping(near, numbers):
    """The drag gives every mode the decay rate 30. That is a tenth of the size of the roots between modes 5 and 6."""
    state = rf.steady(span(ROUND, SLIDING_PINS, [rf.Drag(normal=60, exponent=1)], cells=None, plane=Z))
    found = rf.modes(state, 2, near=near, max_damping=0.1)
    assert found.eigenvalues == pytest.approx(-30 + 1j * np.sqrt((np.pi * np.array(numbers)) ** 4 - 900), rel=1e-6)


@pytest.mark.parametrize("key", ["eps_tol", "eps_nev", "eps_ncv", "eps_max_it", "eps_smallest_magnitude"])
def test_settings_that_the_eigenvalue_solver_needs_for_itself_are_refused(key):
    with pytest.raises(rf.InputError, match=key):
        rf.modes(rf.steady(moving_beam(0.5, plane=Z)), petsc_options={key: 1})


def hill_multiplier(stiffness, period):
    """The largest of `q'' + stiffness(t) q = 0`."""

    def rates(t, y):
        return np.append(y[2:], -stiffness(t) * y[:2])

    ends = solve_ivp(rates, (0, period), [1, 0, 0, 1], "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]
    return np.abs(np.linalg.eigvals(ends.reshape(2, 2))).max()


@pytest.mark.parametrize(("mode", "harmonic", "detuning"), [(14, 1, 1), (14, 1, 1.03), (11, 5, 1)])
def test_parametric_resonance_of_a_high_mode(mode, harmonic, detuning):
    """The sines of a pinned beam do not couple, so each has its own equation of Hill."""
    k, EI = np.pi * np.arange(1, 41), 1e-3
    omega = 2 * detuning * np.sqrt(k**2 + EI * k**4)[mode - 1] / harmonic

    def tension(t):
        return 1 + 0.05 * np.sin(omega * t) + 0.02 * np.sin(harmonic * omega * t)

    section, pull = rf.Section(EI=EI, GJ=EI, rhoA=1), rf.Force(1, (tension, 0, 0))
    found = rf.floquet(rf.steady(span(section, SLIDING_PINS, [pull], cells=None, plane=Z)), 2 * np.pi / omega, 1)
    expected = max(hill_multiplier(lambda t, k=k: tension(t) * k**2 + EI * k**4, 2 * np.pi / omega) for k in k[:20])
    assert abs(found.multipliers[0]) == pytest.approx(expected, abs=1e-6)
    assert found.stable == (detuning != 1)


def test_parametric_resonance_of_a_body_on_a_massless_column():
    """Under the force `P = μ²` the tip has the stiffness `P μ / (tan μ − μ)`, which no fixed shape gives."""

    def load(t):
        return 1 + 0.6 * np.sin(2.7 * t)

    problem = span(rf.Section(EI=1, GJ=1), CLAMP, [rf.Body(1, 1), rf.Force(1, (lambda t: -load(t), 0, 0))], plane=Z)
    expected = hill_multiplier(lambda t: load(t) ** 1.5 / (np.tan(load(t) ** 0.5) - load(t) ** 0.5), 2 * np.pi / 2.7)
    assert expected > 1.1
    assert abs(rf.floquet(rf.steady(problem), 2 * np.pi / 2.7).multipliers[0]) == pytest.approx(expected, rel=1e-7)
