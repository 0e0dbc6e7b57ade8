"""True strings, against the catenary, Bessel's hanging chain, the travelling string and free flight."""

import numpy as np
import pytest
import ufl
from cases import ORIGIN, REFERENCES, X, Y, Z
from machines import MIDSPANS, drive
from scipy.integrate import solve_ivp
from scipy.optimize import brentq, fsolve
from scipy.special import jn_zeros

import rodfem as rf

DOWN, PIN = rf.Gravity(-Z), rf.Pin("start")
CHAIN = rf.Section(EI=0, rhoA=1)


def string(end, supports, loads, speed=None, plane=None, cells=None, **section):
    rod = rf.Rod(rf.line(ORIGIN, end), rf.Section(EI=0, **section), cells=cells)
    return rf.Problem(rod, speed, supports, loads, plane)


def web(speed, **section):
    return string(X, [PIN, rf.Pin("end", slides=X)], [rf.Force("end", 4 * X)], speed, Z, rhoA=1, **section)


def thrown(velocity):
    return rf.along(lambda s: np.outer(velocity, s))


@pytest.mark.parametrize(("span", "EA"), [(0.8, np.inf), (0.02, np.inf), (0.9999, np.inf), (1, 1e6), (1.1, 50)])
@pytest.mark.parametrize("plane", [None, Y])
def test_it_hangs_as_the_elastic_catenary(span, EA, plane):
    state = rf.steady(string(X, [PIN, rf.Pin("end", span * X)], [DOWN], plane=plane, EA=EA, rhoA=1))
    H = brentq(lambda H: 2 * H * np.arcsinh(0.5 / H) + H / EA - span, 1e-6, 1e6, xtol=1e-14)
    s = np.linspace(0, 1, 7)
    tensions = np.hypot(H, s - 0.5)
    assert state.position(s)[:, 2] == pytest.approx(tensions - tensions[0] + s * (s - 1) / (2 * EA), abs=1e-6)
    assert state.tension(s) == pytest.approx(tensions, abs=1e-5 * tensions[0])
    assert state.reaction("end").force == pytest.approx([H, 0, 0.5], abs=1e-6 * tensions[0])
    assert state.curvature(0.5) @ state.frame(0.5)[1] == pytest.approx(-1 / H, rel=1e-2)
    assert not state.moment(s).any() and state.stable


def test_a_flow_adds_its_momentum_flux_to_the_tension_and_leaves_the_shape():
    rod = rf.Rod(rf.slack(ORIGIN, 0.8 * X, 1, -Z), CHAIN)
    resting, moving = (rf.steady(rf.Problem(rod, speed, [PIN, rf.Clamp("end")], [DOWN])) for speed in (None, 0.7))
    s = np.linspace(0, 1, 5)
    assert moving.position(s) == pytest.approx(resting.position(s), abs=1e-6)
    assert moving.tension(s) == pytest.approx(resting.tension(s) + 0.49, abs=1e-5)


def test_a_hanging_chain_has_the_frequencies_of_bessel():
    modes = rf.modes(rf.steady(string(X, [PIN], [DOWN], rhoA=1)))
    assert modes.frequencies == pytest.approx(np.repeat(jn_zeros(0, 3) / 2, 2), rel=1e-6)


def test_a_travelling_string_loses_its_stiffness_at_the_speed_of_its_waves():
    speed = rf.Parameter(1)
    state = rf.steady(web(speed))
    assert rf.modes(state, 3).frequencies == pytest.approx(1.5 * np.pi * np.arange(1, 4))
    assert rf.sensitivity(rf.modes(state, 1), speed).frequencies == pytest.approx([-np.pi])
    (event,) = rf.follow(state, speed, 3).events
    assert (event.kind, event.value) == ("divergence", pytest.approx(2))
    with pytest.warns(rf.BucklingWarning):
        assert not rf.steady(web(2.5)).stable


def test_damping_acts_on_its_stretch_alone():
    modes = rf.modes(rf.steady(web(None, EA=8, damping=0.01)), 2)
    axial = np.pi / 2 * np.sqrt(8)
    assert np.abs(modes.eigenvalues) == pytest.approx([axial, np.pi * np.sqrt(4 / 1.5)])
    assert modes.damping_ratios == pytest.approx([0.005 * axial, 0], abs=1e-7)


def test_a_body_hangs_between_straight_spans():
    state = rf.steady(string(X, [PIN, rf.Pin("end", 0.6 * X)], [rf.Body(0.5, 1), DOWN]))
    assert state.position([0.25, 0.5]) == pytest.approx(np.outer([0.5, 1], [0.3, 0, -0.4]))
    assert rf.modes(state).frequencies ** 2 == pytest.approx([1 / 0.4])


def test_a_mooring_chain_touches_down_where_its_catenary_is_level():
    floor = rf.Plane(ORIGIN, Z)
    state = rf.steady(string(100 * X, [PIN, rf.Pin("end", (90, 0, 30))], [DOWN, floor], plane=Y, rhoA=1))
    H = brentq(lambda H: 10 - np.sqrt(900 + 60 * H) + H * np.arccosh(1 + 30 / H), 1, 1000)
    assert state.tension(0) == pytest.approx(H, rel=1e-4)
    assert state.contact(floor).touchdown == pytest.approx(100 - np.sqrt(900 + 60 * H), abs=0.01)


def test_a_belt_of_string_meets_creep_theory():
    state, theory = rf.steady(drive(EI=0)), REFERENCES["two_pulley_creep"]
    assert sorted(state.tension(MIDSPANS)) == pytest.approx([theory["slack"], theory["tight"]], rel=1e-4)
    assert state.speed == pytest.approx(theory["speed"], rel=1e-5)
    assert state.contact(state.problem.loads[1]).wrap_angle == pytest.approx(np.pi + 2 * np.arcsin(0.075), abs=0.03)


@pytest.mark.parametrize(
    "problem",
    [
        string(X, [PIN, rf.Pin("end", slides=X)], [rf.Force("end", -4 * X)], rhoA=1),
        string(X, [PIN, rf.Pin("end", slides=X)], [rf.Force("end", -4 * X)]),
        string(X, [PIN, rf.Pin("end", 0.9 * X)], [], EA=1e3),
        string(X, [PIN, rf.Pin("end", 0.9 * X)], [], EA=1e3, rhoA=1),
        string(Z, [PIN], [DOWN], rhoA=1),
        string(Z, [PIN, rf.Pin("end")], [DOWN], EA=1e3, rhoA=1),
    ],
)
def test_a_steady_state_that_needs_compression_is_refused(problem):
    with pytest.raises(rf.InputError, match="would need compression"):
        rf.steady(problem)


class Sail(rf.Load):
    at = 0.5

    def force(self, rod):
        return ufl.cross(rod.tangent, ufl.as_vector(Z))


@pytest.mark.parametrize(
    ("load", "cause"),
    [
        (rf.Moment("end", Y), "takes no moment"),
        (rf.Force("end", X, follower=True), "no frames"),
        (rf.Body("end", 1, inertia=1), "no inertia"),
        (Sail(), "has a kink there"),
    ],
)
def test_what_needs_frames_is_refused(load, cause):
    with pytest.raises(rf.InputError, match=cause):
        rf.steady(string(-Z, [PIN], [DOWN, load], rhoA=1))


@pytest.mark.parametrize(
    ("section", "cause"),
    [({"EI": 1}, "needs GJ"), ({"EI": (0, 1), "GJ": 1}, "positive"), ({"EI": 0, "rhoI": 1}, "no rhoI")],
)
def test_a_section_is_that_of_a_rod_or_of_a_string(section, cause):
    with pytest.raises(rf.InputError, match=cause):
        rf.Section(**section)


def test_a_pendulum_that_fails_to_loop_flies_freely_and_is_caught_at_the_bottom():
    """With v² = 3.5 g L it goes slack at 120°, and falls along the parabola through its lowest point."""
    history = rf.simulate(string(-Z, [PIN], [rf.Body("end", 1), DOWN], plane=Y), 4.2, velocity=thrown(3.5**0.5 * X))

    def leaves(_, state):
        return state[0] - 2 * np.pi / 3

    swing = solve_ivp(lambda _, y: (y[1], -np.sin(y[0])), (0, 3), (0, 3.5**0.5), events=leaves, rtol=1e-11, atol=1e-11)
    start, place, velocity = swing.t_events[0][0], np.array([0.75**0.5, 0, 0.5]), np.array([-1, 0, 3**0.5]) / 8**0.5
    for flight in (0.1, 1, 2.4):
        state = history.state(start + flight)
        assert state.position("end") == pytest.approx(place + flight * velocity - flight**2 / 2 * Z, abs=1e-5)
        assert state.tension(0.5) == 0
    caught = history.state(4.2)  # an inextensible string takes the speed along it, and gives none back
    assert caught.energy().kinetic + caught.position("end")[2] == pytest.approx(1 / 16 - 1, abs=1e-5)


@pytest.mark.parametrize("damping", [0, 0.01])
def test_a_mass_bounces_on_an_elastic_string(damping):
    def rates(_, y):
        stretch = -1 - y[0]
        return y[1], (stretch > 0) * 100 * max(stretch - damping * y[1], 0) - 1

    problem = string(-Z, [PIN], [rf.Body("end", 1), DOWN], plane=Y, EA=100, damping=damping)
    history = rf.simulate(problem, 2.5, velocity=thrown(0.5 * Z))
    exact = solve_ivp(rates, (0, 2.5), (-1, 0.5), rtol=1e-11, atol=1e-11, dense_output=True)
    times = np.linspace(0, 2.5, 26)
    assert [state.position("end")[2] for state in history.states(times)] == pytest.approx(exact.sol(times)[0], abs=2e-5)


def test_a_chain_goes_slack_when_its_support_drops_faster_than_it_falls():
    support = rf.Pin("start", lambda t: (0, 0, -(t**3) / 6))
    history = rf.simulate(rf.steady(string(-Z, [support], [DOWN], plane=Y, cells=8, rhoA=1)), 1.3, 1e-4)
    assert history.state(0.5).tension(0) == pytest.approx(0.5)
    assert history.state(1.3).position("end")[2] == pytest.approx(-7 / 6 - 0.3 / 2 - 0.3**2 / 2, abs=1e-4)
    assert history.state(1.3).tension(np.linspace(0.3, 1, 50)) == pytest.approx(0, abs=2e-3)


def test_its_checkpoint_goes_on_and_is_not_that_of_a_rod(tmp_path):
    problem = web(1.0)
    first = rf.modes(rf.steady(problem), 1).excite(0, 1e-4)
    rf.simulate(first, 0.5, checkpoint=tmp_path / "web.npz")
    after_a_period = rf.simulate(rf.load(tmp_path / "web.npz", problem), 4 / 3).state(4 / 3)
    assert after_a_period.position(0.4)[1] == pytest.approx(first.position(0.4)[1], abs=1e-8)
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=np.inf, GJ=np.inf, rhoA=1))
    with pytest.raises(rf.InputError, match="another model"):
        rf.load(tmp_path / "web.npz", rf.Problem(rod, 1.0, problem.supports, problem.loads, Z))


def test_it_is_exported_as_a_rod_is(tmp_path):
    state = rf.steady(string(X, [PIN], [DOWN], rhoA=1))
    for suffix in ("vtu", "csv", "png"):
        state.save(tmp_path / f"chain.{suffix}")
    table = np.genfromtxt(tmp_path / "chain.csv", delimiter=",", names=True)
    assert table["tension"] == pytest.approx(1 - table["s"], abs=1e-9)
    assert table["d3_z"] == pytest.approx(-1)
    assert state.functions["position"].x.array.min() == pytest.approx(-1)


@pytest.mark.parametrize("speed", [1.9, 2.5])
def test_its_supports_feel_the_true_tension_on_either_side_of_the_wave_speed(speed):
    """The shape is a catenary under the tension less the momentum flux, and so an arch if that is negative."""
    problem = string(
        X, [PIN, rf.Pin("end", slides=X)], [rf.Force("end", 4 * X), rf.Gravity(-1e-3 * Y)], speed, Z, rhoA=1
    )
    state = rf.steady(problem, rf.line(ORIGIN, X))
    slope = -0.5e-3 / (4 - speed**2)
    assert state.reaction("start").force == pytest.approx([-4, -4 * slope, 0], rel=1e-5)


def test_the_energy_of_a_string_that_is_paid_out_balances():
    loads = [DOWN, rf.Body("end", 1), rf.LineLoad(0.1 * X)]
    resting = rf.steady(string(-Z, [PIN], loads, (lambda t: 0.5 * np.sin(t) ** 2, 0), Y, cells=6, EA=1e3, rhoA=1))
    energy = rf.simulate(resting, 1.5, 1e-5).energy()
    assert energy.flux[-1] > 0.01
    assert np.abs(energy.error).max() < 1e-4 * energy.kinetic.max()


@pytest.mark.parametrize("speed", [6, 9, 12])
def test_a_running_loop_hangs_in_a_sharp_bend_where_drag_has_taken_its_tension(speed):
    """Against shooting, on the force less the momentum flux."""
    weight, drag = 1.5e-3 * 9.81, 5e-5 * speed**2

    def shot(force):
        def rates(_, y):
            tangent = y[2:] / np.hypot(*y[2:])
            return [*tangent, drag * tangent[0], drag * tangent[1] + weight]

        return solve_ivp(rates, (0, 3), [0, 0, *force], "DOP853", [1, 3], rtol=1e-12, atol=1e-15).y[:2].T

    force = fsolve(lambda force: shot(force)[1] - (-0.3, 0), [-1e-3, -0.03], xtol=1e-11)
    rod = rf.Rod(rf.slack(ORIGIN, -0.3 * X, 3, -Z), rf.Section(EI=0, rhoA=1.5e-3))
    loads = [rf.Gravity(-9.81 * Z), rf.Drag(tangential=5e-5)]
    state = rf.steady(rf.Problem(rod, speed, [PIN, rf.Pin("end")], loads, Y))
    assert state.position(1)[::2] == pytest.approx(shot(force)[0], abs=3e-6)


def test_a_cord_without_mass_may_be_drawn_as_slack_as_it_is():
    cord = rf.Rod(rf.slack(ORIGIN, 3 * X, 20, -Z), rf.Section(EI=0, EA=2e3))
    history = rf.simulate(rf.Problem(cord, None, [PIN], [rf.Body("end", 70), DOWN]), 2)
    assert history.state(2).position("end") == pytest.approx([3, 0, -2])


def test_a_string_without_tension_has_no_modes():
    with pytest.raises(rf.InputError, match="no tension"):
        rf.modes(rf.steady(string(X, [PIN, rf.Pin("end")], [], EA=1e6, rhoA=1)))


def test_a_falling_chain_keeps_its_energy_through_the_whip():
    history = rf.simulate(string(X, [PIN], [DOWN], plane=Y, cells=8, rhoA=1), 2, 1e-3)
    assert history.state(0.3).position("end")[2] == pytest.approx(-(0.3**2) / 2, abs=1e-3)
    s, last = np.linspace(0, 1, 1001), history.state(2)
    assert last.energy().kinetic == pytest.approx(-np.trapezoid(last.position(s)[:, 2], s), rel=0.02)


@pytest.mark.parametrize("EA", [np.inf, 1e4])
def test_a_cord_with_mass_goes_slack_by_default_settings(EA):
    support = rf.Pin("start", lambda t: (0, 0, -(t**3) / 6))
    history = rf.simulate(rf.steady(string(-Z, [support], [DOWN], plane=Y, EA=EA, rhoA=1)), 1.5)
    assert history.state(1.5).position("end")[2] == pytest.approx(-7 / 6 - 0.5 / 2 - 0.5**2 / 2, abs=2e-4)
