"""Motion in time."""

import numpy as np
import pytest
from cases import ORIGIN, REFERENCES, X, Y, Z, deploying, error, moving_beam, span, struck_belt, wire
from scipy.integrate import solve_ivp
from scipy.optimize import newton

import rodfem as rf

ROUND, MASSLESS, CLAMP = rf.Section(EI=1, GJ=1, rhoA=1), rf.Section(EI=1, GJ=1), [rf.Clamp("start")]
SLIDING_PINS = [rf.Pin("start"), rf.Pin("end", slides=X)]
SMALL = 1e-5


def tips(history, times, at="end"):
    return np.array([state.position(at) for state in history.states(times)])


def test_swinging_wire():
    assert rf.simulate(wire(8), 1, 1e-7).state(1).position(1) == pytest.approx(
        [0.5901061, 0.7289055, 0.0343500], abs=1e-6
    )


@pytest.mark.parametrize("EI", [500, 0.5])
@pytest.mark.parametrize(("cells", "degree", "tol"), [(18, 4, 3e-3), (18, 5, 1e-4), (None, None, 1e-3)])
def test_a_long_cable_without_rotary_inertia_keeps_its_frames_in_long_steps(cells, degree, tol, EI):
    """This is CABLE B of the benchmarks, in which bending plays no part. Exudyn gives its midpoint within 1e-4."""
    curve, section = rf.slack(ORIGIN, 2980 * X, 3000, -Z), rf.Section(EI=EI, GJ=EI, EA=5e7, rhoA=2)
    rod = rf.Rod(curve, section, "straight", cells=cells and np.linspace(0, 3000, cells + 1), degree=degree)
    shaken = rf.Pin("end", lambda t: (2980, np.sin(np.pi * t / 5) ** 4, 0.5 * np.sin(0.15 * np.pi * t) ** 4))
    problem = rf.Problem(rod, supports=[rf.Pin("start"), shaken], loads=[rf.Gravity(-9.81 * Z)])
    history = rf.simulate(rf.steady(problem), 30, tol)
    assert history.state(30).position(1500) == pytest.approx([1490.0424, -0.6860, -175.5013], abs=1e-3)
    assert history.statistics.steps < 200


def test_struck_belt():
    history = rf.simulate(rf.steady(struck_belt(12)), 4, 1e-7)
    assert history.state(4).position(0.5)[1] == pytest.approx(0.01020813, abs=1e-6 * 0.0190815)


@pytest.mark.parametrize(
    ("start", "until", "at", "size"), [(wire, 1, 1, 1), (lambda: rf.steady(struck_belt()), 4, 0.5, 0.0190815)]
)
def test_the_error_follows_the_tolerance_at_all_times(start, until, at, size):
    times = np.linspace(0, until, 12)
    converged = tips(rf.simulate(start(), until, 1e-9), times, at)
    for tol in 10.0 ** -np.arange(3, 8):
        assert np.abs(tips(rf.simulate(start(), until, tol), times, at) - converged).max() < 10 * tol * size


@pytest.mark.parametrize("plane", [None, Z])
def test_deploying_cantilever(plane):
    history = rf.simulate(deploying(1e-4, plane=plane), 4, 1e-7)
    assert error(tips(history, [0.5, 1, 2, 3, 4])[:, 1] / 1e-4, REFERENCES["deploying_cantilever"]["v=0.5"]) < 1e-6
    state = history.state(3)
    assert state.length == pytest.approx(2.5)
    assert state.velocity([0, 1.7, 2.5])[:, 0] == pytest.approx(0.5)


@pytest.mark.parametrize("name", REFERENCES["parametric_resonance"])
def test_parametric_resonance(name):
    expected = REFERENCES["parametric_resonance"][name]
    frequency, drag = (float(word.split("=")[1]) for word in name.split()[:2])
    # To hold the tension at midspan, the pull at the outlet must also accelerate half the belt.
    half = 0.5 * name.endswith("midspan")
    pull = rf.Force("end", (lambda t: 1 + half * 0.05 * frequency * np.cos(frequency * t), 0, 0))
    loads = [pull, rf.Drag(normal=drag, exponent=1)]
    section = rf.Section(EI=0.01, GJ=0.01, rhoA=1)
    problem = span(section, SLIDING_PINS, loads, lambda t: 0.5 + 0.05 * np.sin(frequency * t), 8, plane=Z)
    multipliers = rf.floquet(rf.steady(problem), 2 * np.pi / frequency, 6).multipliers
    assert abs(multipliers[0]) == pytest.approx(expected["largest_modulus"], abs=1e-6)
    assert multipliers[0].real == pytest.approx(expected["first_mode_real_part"], abs=1e-6)


def tumbling_loop(cells, flowing):
    """The same material motion, seen from a mesh that it runs through or that goes with it."""
    taper = rf.along(lambda s: 1 + 0.3 * np.sin(s))
    section = rf.Section(
        EI=(taper, 2 * taper), GJ=0.8, EA=200 * taper, GA=(90, 120), rhoA=taper, rhoI=(0.01 * taper, 0.02), damping=0.02
    )
    rod = rf.Rod(rf.circle(1, d1=Z), section, (rf.along(lambda s: 0.9 + 0.1 * np.cos(s)), 0, 0), cells=cells)

    def velocity(s):
        radial, tangent = np.array([np.cos(s), np.sin(s), 0]), np.array([-np.sin(s), np.cos(s), 0])
        return np.cross(X, radial) + 0.3 * np.cos(2 * s) * (radial + Z) + (not flowing) * 0.8 * tangent

    speed = (lambda t: 0.8 + 0.6 * np.sin(2 * t)) if flowing else None
    problem = rf.Problem(rod, speed, loads=[rf.Drag(0.2, 0.1, current=0.3 * Y)])
    return rf.simulate(problem, 1, 1e-7, rf.along(velocity), X + (not flowing) * 0.8 * Z)


def test_on_a_loop_the_speed_only_relabels_the_material():
    s, travel, differences = np.linspace(0, 2 * np.pi, 25), 0.8 + 0.3 * (1 - np.cos(2)), []
    for cells in (8, 16):
        flowing, carried = (tumbling_loop(cells, flows).state(1) for flows in (True, False))
        queries = ("position", "frame", "velocity", "force", "moment")
        differences.append([error(getattr(flowing, name)(s + travel), getattr(carried, name)(s)) for name in queries])
    assert (np.divide(*differences) > 6).all()
    assert (np.array(differences[1]) < [1e-5, 1e-4, 1e-4, 1e-3, 1e-3]).all()


def test_energy_balances_on_a_damped_loop():
    balance = tumbling_loop(12, True).energy()
    assert balance.dissipation[-1] > 0.05 * balance.kinetic[0]
    assert np.abs(balance.error).max() < 1e-4 * balance.kinetic[0]


def test_a_free_flowing_loop_keeps_its_momenta_and_energy():
    """For 100 periods of its slowest wave, of frequency 1.43."""
    rod = rf.Rod(rf.circle(1), rf.Section(EI=1, GJ=0.8, rhoA=1), "straight", cells=6, degree=5)
    modes = rf.modes(rf.steady(rf.Problem(rod, 1.5)), 1)
    until = 200 * np.pi / modes.frequencies[0]
    history = rf.simulate(modes.excite(0, 0.01), until, 1e-5, velocity=(0.001, 0, 0.002))
    first, last = history.state(0), history.state(until)
    assert error(last.momentum().force, first.momentum().force) < 1e-6
    assert error(last.momentum().moment, first.momentum().moment) < 1e-6
    assert error(sum(last.energy()), sum(first.energy())) < 1e-6
    assert first.momentum().moment[2] == pytest.approx(3 * np.pi, rel=1e-3)


@pytest.mark.parametrize("speed", [0, 0.5])
def test_an_excited_mode_keeps_its_shape_and_decays_as_it_should(speed):
    section = rf.Section(EI=0.01, GJ=0.01, rhoA=1, damping=0.05)
    modes, s = rf.modes(rf.steady(moving_beam(speed, section=section, cells=6)), 3), np.linspace(0, 1, 7)
    state = rf.simulate(modes.excite(2, SMALL), 2).state(1.7)
    expected = (modes.shape(2, s) * np.exp(1.7 * modes.eigenvalues[2])).real
    assert error((state.position(s) - modes.state.position(s))[:, 1:] / SMALL, expected[:, 1:]) < 1e-5


def test_damping_of_a_resting_beam():
    modes = rf.modes(rf.steady(span(rf.Section(EI=1, GJ=1, rhoA=1, damping=1e-3), SLIDING_PINS, plane=Z)), 3)
    assert modes.damping_ratios == pytest.approx(1e-3 * (np.pi * np.arange(1, 4)) ** 2 / 2, rel=1e-6)


@pytest.mark.parametrize("cells", [3, 40])
@pytest.mark.parametrize(("damping", "listed"), [(0.02, 2), (1, 0)])
def test_overdamped_short_waves_do_not_hide_the_modes(cells, damping, listed):
    section = rf.Section(EI=1, GJ=1, rhoA=1, damping=damping)
    modes = rf.modes(rf.steady(span(section, SLIDING_PINS, plane=Z, cells=cells)))
    assert modes.damping_ratios == pytest.approx(damping * (np.pi * np.arange(1, listed + 1)) ** 2 / 2, rel=1e-3)
    assert modes.stable


@pytest.mark.parametrize("speed", [0.5, -0.5])
def test_damping_acts_on_the_rate_of_the_material(speed):
    """`w_tt + 2 v w_st + (v² − 1) w_ss + EI (w_ssss + η (w_sssst + v w_sssss)) = 0`. The moment vanishes at both
    pins, and the material comes in relaxed."""

    def determinant(root):
        k = np.roots([0.01 * 0.05 * 0.5, 0.01 * (1 + 0.05 * root), 0, 0.25 - 1, root, root**2])
        k = k[np.argsort(k.real + 1e-3 * k.imag)]
        inlet, outlet = np.exp(np.outer([0, 1], k) - k.real.clip(0))
        rate = root + 0.5 * k
        return np.linalg.det([inlet, outlet, inlet * k**2, inlet * k**2 * rate, outlet * k**2 * (1 + 0.05 * rate)])

    section = rf.Section(EI=0.01, GJ=0.01, rhoA=1, damping=0.05)
    found = rf.modes(rf.steady(moving_beam(speed, section=section, plane=Z, cells=32)), 2).eigenvalues
    assert found == pytest.approx([newton(determinant, root, x1=root * (1 + 1e-4)) for root in found], rel=1e-6)


def oscillator(force, **options):
    """A mass of 3 on a spring of stiffness 3."""
    return span(MASSLESS, CLAMP, [rf.Body("end", 3), rf.Force("end", (0, force, 0))], cells=2, plane=Z, **options)


def test_a_late_short_pulse_is_not_stepped_over():
    history = rf.simulate(oscillator(lambda t: SMALL * (50 <= t < 50.02)), 100)
    assert history.state(49).position(1)[1] == pytest.approx(0, abs=1e-20)
    assert history.state(99).position(1)[1] / SMALL == pytest.approx((np.cos(48.98) - np.cos(49)) / 3, rel=1e-4)


def test_a_smooth_late_pulse_is_not_stepped_over():
    history = rf.simulate(oscillator(lambda t: SMALL * np.exp(-(((t - 70) / 0.02) ** 2))), 100)
    expected = 0.02 * np.sqrt(np.pi) * np.exp(-1e-4) * np.sin(30) / 3
    assert history.state(100).position(1)[1] / SMALL == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("force", [SMALL, lambda t: SMALL * (t > 0)])
def test_a_load_that_starts_at_once(force):
    history = rf.simulate(oscillator(force), 7)
    assert error(tips(history, [0.1, 3, 7])[:, 1] / SMALL, (1 - np.cos([0.1, 3, 7])) / 3) < 1e-5
    assert history.state(3).reaction("start").force[1] / SMALL == pytest.approx(np.cos(3) - 1, rel=1e-4)


def test_a_support_that_moves():
    base = rf.Clamp("start", position=(0, lambda t: SMALL * np.sin(2 * t), 0))
    history = rf.simulate(span(MASSLESS, [base], [rf.Body("end", 3)], cells=2), 5)
    assert error(tips(history, [1, 5])[:, 1] / SMALL, (2 * np.sin([1, 5]) - np.sin([2, 10])) / 3) < 1e-5


def test_a_stiff_pendulum_swings_far():
    history = rf.simulate(span(rf.Section(EI=1e9, GJ=1e9, rhoA=1), [rf.Pin("start")], [rf.Gravity(-Y)], cells=2), 6)
    angle = solve_ivp(lambda t, y: [y[1], 1.5 * np.cos(y[0])], (0, 6), [0, 0], rtol=1e-11, atol=1e-11).y[0, -1]
    assert error(history.state(6).position(1), [np.cos(angle), -np.sin(angle), 0]) < 1e-5
    assert history.statistics.steps < 200
    assert np.abs(history.energy().error).max() < 1e-5


def test_a_straight_rod_that_is_drawn_as_a_helix_springs_back():
    """Its twist has no inertia and goes at once. The bending energy, of the curvature 1.6, is kept."""
    rod = rf.Rod(rf.Curve.from_curvature((1.6, 0, 1.2), 1), ROUND, "straight", cells=6)
    state = rf.simulate(rf.Problem(rod, supports=CLAMP), 0.02, 1e-3).state(0.02)
    assert sum(state.energy()) == pytest.approx(1.6**2 / 2, rel=0.05)
    assert np.abs(state.curvature([0.2, 0.6])[:, 2]).max() < 1e-2


def test_the_rate_of_the_speed_needs_not_be_given():
    history = rf.simulate(rf.steady(moving_beam(lambda t: np.sin(3 * t), cells=2, plane=Z)), 2)
    assert history.state(1.1).tension(0) == pytest.approx(1 - 3 * np.cos(3.3), rel=1e-4)
    assert np.abs(history.energy().error).max() < 1e-5


def test_a_jump_of_the_speed_sends_a_wave_down_the_rod():
    """Until the wave comes back, the inlet feels the impedance √(EA ρA) times the jump."""
    section = rf.Section(EI=1, GJ=1, EA=4, rhoA=1)
    problem = span(section, CLAMP, speed=lambda t: SMALL * (t > 1), cells=24, plane=Z)
    state = rf.simulate(problem, 1.25, 1e-3).state(1.25)
    assert state.momentum().force[0] / SMALL == pytest.approx(2 * 0.25, rel=0.02)


def test_a_splice_travels_with_the_material_and_exerts_no_force():
    section = rf.Section(EI=1, GJ=1, rhoA=rf.along(lambda s: 3 if s < -0.1 else 1))
    history = rf.simulate(span(section, CLAMP, speed=1, cells=8, plane=Z), 0.6)
    state = history.state(0.6)
    assert np.abs(state.reaction("start").force).max() < 1e-7
    assert state.momentum().force[0] == pytest.approx(2, abs=0.1)


def test_energy_balances_while_a_loaded_rod_is_paid_out():
    section = rf.Section(EI=1, GJ=1, EA=500, GA=300, rhoA=1, rhoI=1e-3, damping=0.01)
    loads = [rf.Body("end", 0.5, 0.01), rf.Gravity(lambda t: np.sin(t) ** 2 * np.array([2, 1, 0.5])), rf.Drag(0.1)]
    balance = rf.simulate(span(section, CLAMP, loads, (lambda t: 0.3 * np.sin(t) ** 2, 0), 8), 2, 1e-5).energy()
    assert min(balance.flux[-1], balance.dissipation[-1]) > 3e-3 * balance.work[-1]
    assert np.abs(balance.error).max() < 1e-4 * balance.work[-1]


@pytest.mark.parametrize(
    "stop", [lambda state: state.position(1)[1] > SMALL / 3, lambda state: state.position(1)[1] - SMALL / 3]
)
def test_stop_condition(stop):
    history = rf.simulate(oscillator(SMALL), 9, stop=stop)
    assert history.stopped
    assert history.end == pytest.approx(np.pi / 2, rel=1e-5)


def test_a_length_that_reaches_zero_ends_the_run():
    with pytest.raises(rf.SolveError, match="length of the rod reaches zero at about t = 2") as failure:
        rf.simulate(span(ROUND, CLAMP, speed=(-0.5, 0), cells=2, plane=Z), 3)
    assert error(failure.value.history.state(1).position("end"), 0.5 * X) < 1e-9


def test_a_failed_run_keeps_what_it_had():
    def force(t):
        return SMALL if t < 2 else 1 / 0

    with pytest.raises(rf.SolveError, match="ZeroDivision") as failure:
        rf.simulate(oscillator(force), 9)
    assert failure.value.history.state(1).position(1)[1] / SMALL == pytest.approx((1 - np.cos(1)) / 3, rel=1e-5)


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("after the start", lambda: rf.simulate(wire(), 0)),
        ("tol must be", lambda: rf.simulate(wire(), 1, 1e-20)),
        ("not where the rod is drawn", lambda: rf.simulate(struck_belt(), 1)),
        ("not in the run", lambda: rf.simulate(oscillator(SMALL), 1).state(2)),
        ("needs a steady state", lambda: rf.modes(rf.simulate(oscillator(SMALL), 1).state(1))),
        ("turn steadily", lambda: rf.simulate(span(ROUND, CLAMP, [rf.RotatingFrame((0, 0, np.sin))]), 1)),
        (
            "kink",
            lambda: rf.simulate(rf.Problem(rf.Rod(rf.polyline([ORIGIN, X, Y]), ROUND, "drawn", cells=4), np.sin), 1),
        ),
        ("do not have the period", lambda: rf.floquet(rf.steady(moving_beam(np.sin, plane=Z)), 5)),
        ("does not return", lambda: rf.floquet(rf.steady(oscillator(lambda t: np.sin(3 * t))), 2 * np.pi / 3)),
    ],
)
def test_bad_input(message, call):
    with pytest.raises(rf.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ("jumps at t = 0.5", lambda: span(ROUND, [rf.Clamp("start", (0, lambda t: 0.1 * (t > 0.5), 0))], cells=2)),
        ("no inertia", lambda: span(ROUND, SLIDING_PINS, [rf.Moment("end", (np.sin, 0, 0))], cells=2)),
    ],
)
def test_motions_that_cannot_be(message, problem):
    with pytest.raises(rf.SolveError, match=message):
        rf.simulate(problem(), 1)


def test_the_states_of_a_run_do_not_depend_on_the_order_in_which_they_are_asked_for():
    curve = rf.Curve.from_curvature((rf.along(lambda s: 0.5 * s), 0, 0), 1)
    rod = rf.Rod(curve, rf.Section(EI=1, GJ=1, rhoA=1), "drawn", cells=4)
    history = rf.simulate(rf.Problem(rod, 0.5, [rf.Clamp("start")], plane=X), 0.3, 1e-4)
    assert history.state(0.3).curvature(1)[0] == pytest.approx(0.5 * (1 - 0.15), abs=1e-3)
    assert history.state(0).curvature([0.2, 1])[:, 0] == pytest.approx([0.1, 0.5], abs=1e-4)


@pytest.mark.parametrize("start", [0, 1])
def test_a_load_that_sets_in_just_after_the_start_gives_no_kick(start):
    """A mass of 1.5 on the stiffness 6, also in a run that is resumed right at the jump."""
    force = rf.Force(1, lambda t: (0, 6e-5 * (t > start), 0))
    problem = span(rf.Section(EI=2, GJ=1), [rf.Clamp(0)], [rf.Body(1, 1.5), force], cells=4, plane=Z)
    first = rf.simulate(problem, start).state(start) if start else rf.steady(problem)
    assert rf.simulate(first, start + 1).state(start + 1).position(1)[1] == pytest.approx(1e-5 * (1 - np.cos(2)), 1e-6)
