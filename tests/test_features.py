"""Jumps, kinks and narrow features of the user's functions are found, with no help and no mesh."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, error
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.optimize import brentq
from scipy.special import iv, jv

import rodfem as rf

STIFF = rf.Section(EI=1e6, GJ=1e6, rhoA=1)
PINS = [rf.Pin("start"), rf.Pin("end", slides=X)]
KNOTS = np.sort(np.random.default_rng(1).uniform(0, 3, 40))
TABLE = np.random.default_rng(2).uniform(0, 1, 40)

# Each with the places that SciPy must be told.
SHAPES = {
    "step": (lambda s: 1.0 + 2 * (s > np.e), [np.e]),
    "narrowest patch": (lambda s: 1.0 * (abs(s - 1.23456) < 1.5e-4), [1.23441, 1.23471]),
    "patch on a wave": (lambda s: np.sin(5 * s) ** 2 + 30.0 * (abs(s - 2) < 1e-3), [1.999, 2.001]),
    "hat": (lambda s: np.maximum(0, 1 - abs(s - 0.7) / 0.01), [0.69, 0.7, 0.71]),
    "narrow bell": (lambda s: np.exp(-(((s - 1.7) / 3e-4) ** 2)), [1.697, 1.7, 1.703]),
    "steep front": (lambda s: 1 + np.tanh((s - 1.1) / 1e-5), [1.0997, 1.1, 1.1003]),
    "table": (lambda s: np.interp(s, KNOTS, TABLE), KNOTS),
    "ellipse": (lambda s: np.sqrt(np.abs(s * (3 - s))), [1.5]),
}


def beam(*loads, section=STIFF, supports=PINS, **mesh):
    return rf.Problem(rf.Rod(rf.line(ORIGIN, 3 * X), section, **mesh), None, supports, loads, plane=Z)


def integral(f, places):
    return quad(f, 0, 3, points=places, limit=500, epsabs=0, epsrel=1e-10)[0]


@pytest.mark.parametrize("kind", ["along", "field"])
@pytest.mark.parametrize("name", SHAPES)
def test_the_supports_carry_the_whole_load(name, kind):
    shape, places = SHAPES[name]
    value = rf.along(shape) if kind == "along" else rf.field(lambda x: shape(x[0]))
    state = rf.steady(beam(rf.LineLoad((0, -value, 0))))
    total, far = integral(shape, places), integral(lambda s: s / 3 * shape(s), places)
    found = np.array([state.reaction(end).force[1] for end in ("start", "end")])
    assert np.abs(found - [total - far, far]).max() / total < min(1e-6, 3 * state.error + 1e-9)
    assert state.error < 1e-6
    assert state.force(1.9)[1] == pytest.approx(
        far - integral(lambda s: shape(s) * (s > 1.9), [1.9, *places]), abs=3e-6 * total
    )


def test_a_mesh_of_the_user_gets_the_jumps_and_tells_what_else_it_misses():
    patch, bell = (rf.LineLoad((0, rf.along(SHAPES[name][0]), 0)) for name in ("narrowest patch", "narrow bell"))
    for cells in (4, [0, 1, 3]):
        assert rf.steady(beam(patch, cells=cells)).force(0)[1] == pytest.approx(3e-4 * (1 - 1.23456 / 3), rel=1e-9)
    with pytest.warns(rf.UnresolvedWarning):
        assert rf.steady(beam(bell, cells=4)).error > 0.5


def test_breaks_tell_what_is_too_narrow_to_be_found():
    needle = rf.along(lambda s: (0, 1e6 * (1 < s < 1 + 1e-6), 0), breaks=(1, 1 + 1e-6))
    assert rf.steady(beam(rf.LineLoad(needle))).reaction("end").force[1] == pytest.approx(-1 / 3, rel=1e-6)


@pytest.mark.parametrize(
    ("between", "value", "total"),
    [
        ((1, 1 + 1e-6), (0, 1, 0), 1e-6),
        ((2, "end"), (0, 1, 0), 1),
        (("start", rf.Parameter(0.5)), (0, 1, 0), 0.5),
        ((1, 2), rf.along(lambda s: (0, float((s - 1) * (2 - s)) ** 0.5, 0)), np.pi / 8),  # complex elsewhere
    ],
)
def test_a_load_between_two_places(between, value, total):
    state = rf.steady(beam(rf.LineLoad(value, between), supports=[rf.Clamp("start")]))
    assert state.reaction("start").force[1] == pytest.approx(-total, rel=1e-6)


def test_a_stretch_may_run_over_the_seam_of_a_loop_only():
    load, ring = rf.LineLoad(Y, between=(6, 1)), rf.Rod(rf.circle(1), STIFF, "drawn")
    state = rf.steady(rf.Problem(ring, None, [rf.Clamp(3)], [load], plane=Z))
    assert state.reaction(3).force[1] == pytest.approx(5 - 2 * np.pi)
    for between, message in (((2, 1), "backwards"), ((1, 4), "not on the rod"), (1, "2 components")):
        with pytest.raises(rf.InputError, match=message):
            rf.steady(beam(rf.LineLoad(Y, between)))


@pytest.mark.parametrize(("start", "end", "soft"), [(0.9, 3, 0.1), (1, 1.001, 1e-3), (3 / 7, 2, 1e4), (1, 2, np.inf)])
def test_a_stepped_section(start, end, soft):
    section = rf.Section(EI=rf.along(lambda s: soft if start <= s < end else 1), GJ=1, rhoA=1)
    rod = beam(section=section, supports=[rf.Clamp(0)])
    parts = [(1, start), (soft, end - start), (1, 3 - end)]

    def free_end(omega):
        carried = np.eye(4)
        for EI, length in parts:
            carried = (
                expm(length * np.array([[0, 1, 0, 0], [0, 0, 1 / EI, 0], [0, 0, 0, 1], [omega**2, 0, 0, 0]])) @ carried
            )
        return np.linalg.det(carried[2:, 2:])

    (found,) = rf.modes(rf.steady(rod), 1).frequencies
    assert found == pytest.approx(brentq(free_end, 0.01, 1.2 * found), rel=1e-6)
    bent = rf.steady(beam(rf.Moment("end", 1e-2 * Z), section=section, supports=[rf.Clamp(0)]))
    both_sides = [np.linalg.norm(bent.curvature(start, side)) for side in (-1, 1)]
    assert both_sides == pytest.approx([1e-2, 1e-2 / soft], rel=1e-8)


def test_a_smooth_notch_turns_the_rest_of_the_rod():
    def height(s):
        return 0.1 - 0.09 * np.exp(-(((s - 1.1) / 6e-4) ** 2))

    section = rf.Section.rectangle(rf.along(height), 0.1, E=2e11)
    rod = rf.Rod(rf.line(ORIGIN, 3 * X, d1=Y), section)
    state = rf.steady(rf.Problem(rod, None, [rf.Clamp(0)], [rf.Moment("end", 100 * Z)], Z))
    angle = integral(lambda s: 100 * 12 / (2e11 * 0.1 * height(s) ** 3), [1.095, 1.1, 1.105])
    assert np.arcsin(state.frame("end")[1, 2]) == pytest.approx(angle, rel=1e-6)


@pytest.mark.parametrize("speed", [None, 0])
def test_a_hanging_string_with_a_heavy_stretch(speed):
    """Each stretch is a catenary, so the horizontal force and the weights give the place of the end."""
    mass = rf.along(lambda s: 8.0 if 31 < s < 43 else 1.0)
    rod = rf.Rod(rf.line(ORIGIN, 100 * X), rf.Section(EI=1e-3, GJ=1e-3, rhoA=mass))
    loads = [rf.Gravity(-Y), rf.Force("end", (200, 90, 0))]
    state = rf.steady(rf.Problem(rod, speed, [rf.Pin(0)], loads, plane=Z))
    lifts = 90 - np.cumsum([0, 57, 96, 31])
    reach = 200 * -np.diff(np.arcsinh(lifts / 200)) @ [1, 1 / 8, 1]
    assert state.position("end")[0] == pytest.approx(reach, abs=1e-4)
    assert state.reaction(0).force[1] == pytest.approx(94, rel=1e-9)


def test_a_float_rises_until_a_jump_in_a_field_carries_it():
    """A spar of half the density of water floats half out of it, and heaves as a spring of the water's weight."""
    lift = rf.field(lambda x: (0, 2.0 * (x[1] < 0), 0))
    rod = rf.Rod(rf.line(-0.7 * Y, 0.3 * Y), STIFF)
    state = rf.steady(rf.Problem(rod, None, [rf.Clamp(0, slides=Y)], [rf.Gravity(-Y), rf.LineLoad(lift)], plane=Z))
    assert state.position(0)[1] == pytest.approx(-0.5, abs=1e-7)
    modes = rf.modes(state, 1)
    assert modes.frequencies == pytest.approx(2**0.5, rel=1e-5)
    assert rf.simulate(modes.excite(0, 0.2), 2, 1e-5).state(2).position(0)[1] == pytest.approx(
        -0.5 + 0.2 * np.cos(2 * 2**0.5), abs=1e-5
    )


def test_a_riser_in_a_layer_of_current():
    """By shooting for a string that hangs from a pin, from its free end up to the surface."""
    from scipy.integrate import solve_ivp

    def top(depth):
        def rates(_, y, current):
            tangent = y[2:] / np.hypot(*y[2:])
            across = np.array([current, 0]) - current * tangent[0] * tangent
            return [*-tangent, *(0.8 * np.hypot(*across) * across - (0, 1))]

        def enters(_, y, current):
            return y[1] + 4

        enters.terminal = True
        options = {"rtol": 1e-11, "atol": 1e-12, "method": "DOP853"}
        below = solve_ivp(rates, (0, 10), [0, -depth, 0, -5], args=(0,), events=enters, **options)
        return solve_ivp(rates, (below.t[-1], 10), below.y[:, -1], args=(2,), **options).y[:, -1]

    depth = brentq(lambda depth: top(depth)[1], 6, 10)
    drag = rf.Drag(0.8, current=rf.field(lambda x: (2.0 * (x[1] > -4), 0, 0)))
    rod = rf.Rod(rf.line(ORIGIN, -10 * Y), rf.Section(EI=1e-7, GJ=1e-7, rhoA=1))
    state = rf.steady(rf.Problem(rod, None, [rf.Pin(0)], [rf.Gravity(-Y), rf.Force("end", -5 * Y), drag], plane=Z))
    assert error(state.position("end")[:2], (-top(depth)[0], -depth)) < 1e-6


WAVE = rf.along(lambda s: np.sin(np.pi * s / 3))
PATCH = rf.along(lambda s: (0, 1e3 * (1.13 < s < 1.131), 0))


@pytest.mark.parametrize(
    "value",
    [
        (0, lambda t: 1e-3 * np.sin(t) * WAVE, 0),
        lambda t: (0, 1e-3 * np.sin(t) * WAVE, 0),
        lambda t: rf.along(lambda s: (0, 1e-3 * np.sin(t) * np.sin(np.pi * s / 3), 0)),
        lambda t: 1e-3 * np.sin(t) * rf.field(lambda x: (0, np.sin(np.pi * x[0] / 3), 0)),
    ],
)
def test_a_function_of_time_times_a_shape(value):
    omega = np.sqrt(10) * (np.pi / 3) ** 2
    history = rf.simulate(beam(rf.LineLoad(value), section=rf.Section(EI=10, GJ=1, rhoA=1)), 1, 1e-5)
    exact = 1e-3 * (np.sin(1) - np.sin(omega) / omega) / (omega**2 - 1)
    assert history.state(1).position(1.5)[1] == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("from_state", [False, True])
def test_a_patch_that_comes_only_later(from_state):
    section = rf.Section(EI=1e3, GJ=1)
    problem = beam(rf.LineLoad(lambda t: (t - 0.5) * PATCH if t > 0.5 else (0, 0, 0)), section=section)
    history = rf.simulate(rf.steady(problem) if from_state else problem, 1, 1e-4)
    assert history.state(1).reaction("end").force[1] == pytest.approx(-0.5 * 1.1305 / 3, rel=1e-5)


def test_a_patch_that_is_followed_from_nothing():
    size = rf.Parameter(0)
    state = rf.steady(beam(rf.LineLoad(rf.along(lambda s: (0, size * (1.13 < s < 1.131), 0)))))
    end = rf.follow(state, size, 1000, count=1).states[-1]
    assert end.reaction("end").force[1] == pytest.approx(-1.1305 / 3, rel=1e-6)


def test_a_parameter_that_moves_a_jump_cannot_be_followed():
    edge = rf.Parameter(1)
    for load in (rf.LineLoad(Y, (0, edge)), rf.LineLoad((0, rf.along(lambda s: s < edge.value), 0))):
        with pytest.raises(rf.InputError, match="sets a place"):
            rf.sensitivity(rf.steady(beam(load)), edge)


def test_noise_is_refused_and_single_precision_is_not():
    single = rf.steady(beam(rf.LineLoad((0, rf.along(lambda s: np.sin(np.float32(s))), 0))))
    assert single.force(0)[1] - single.force(3)[1] == pytest.approx(1 - np.cos(3), rel=1e-6)
    assert len(single.vertices) < 100
    with pytest.raises(rf.SolveError, match="LineLoad is rough"):
        rf.steady(beam(rf.LineLoad((0, rf.along(lambda s: s * 1e9 % 1), 0))))


def test_a_curve_whose_curvature_jumps_or_has_a_narrow_bend():
    hook = rf.Curve.from_curvature(rf.along(lambda s: (0, 2.0 * (s > 1), 0)), 1 + np.pi / 2)
    assert error(hook.position(np.array(hook.length)), (1, 0, 1)) < 1e-9
    bell = rf.along(lambda s: (0, np.exp(-(((s - 1.3) / 3e-4) ** 2)) / 3e-4, 0))
    for curve, angle in ((hook, np.pi), (rf.Curve.from_curvature(bell, 3), np.pi**0.5)):
        state = rf.steady(rf.Problem(rf.Rod(curve, STIFF, "drawn"), supports=[rf.Clamp(0)]))
        assert error(state.frame("end")[:, 2], (np.sin(angle), 0, np.cos(angle))) < 1e-6
        assert error(state.position("end"), curve.position(np.array(curve.length))) < 1e-6


@pytest.mark.parametrize("plane", [None, Z])
@pytest.mark.parametrize("pointed_at", ["start", "end"])
def test_a_cone_with_a_sharp_tip(pointed_at, plane):
    """Its own weight bends it evenly. Kirchhoff found its frequencies, from J2 I3 + I2 J3 = 0."""
    length, root, E, rho, g = 0.05, 5e-6, 3e9, 1100, 1e-3
    radius = rf.along(lambda s: root * (s if pointed_at == "start" else length - s) / length)
    rod = rf.Rod(rf.line(ORIGIN, length * X), rf.Section.circle(radius, E=E, rho=rho))
    clamp = rf.Clamp("end" if pointed_at == "start" else "start")
    state = rf.steady(rf.Problem(rod, None, [clamp], [rf.Gravity(-g * Y)], plane))
    curvature = rho * g * length**2 / (3 * E * root**2)
    assert state.position(pointed_at)[1] == pytest.approx(-curvature * length**2 / 2, rel=1e-5)
    s = np.linspace(0, length, 41)
    assert np.linalg.norm(state.curvature(s), axis=1) == pytest.approx(curvature, rel=1e-4)
    assert state.stress(s).normal == pytest.approx(
        E * curvature * root * np.abs(s / length - (pointed_at == "end")), abs=1e-3 * E * curvature * root
    )
    z = brentq(lambda z: jv(2, z) * iv(3, z) + iv(2, z) * jv(3, z), 5, 7)
    first = z**2 / 4 * np.sqrt(E / rho) * root / 2 / length**2
    unloaded = rf.steady(rf.Problem(rod, None, [clamp], plane=plane))
    assert rf.modes(unloaded, 1).frequencies == pytest.approx(first, rel=1e-5)


def test_a_pointed_whisker_that_hangs_is_stable():
    section = rf.Section.circle(rf.along(lambda s: 1e-3 * (1 - s / 10)), E=2e9, rho=1100)
    rod = rf.Rod(rf.line((0, 0, 0), (0, 0, -10)), section)
    state = rf.steady(rf.Problem(rod, supports=[rf.Clamp(0)], loads=[rf.Gravity((0, 0, -9.81))]))
    assert state.tension(0) == pytest.approx(1100 * 9.81 * np.pi * 1e-6 * 10 / 3)
    assert state.stable
