"""Paths, their events and their diagrams."""

import numpy as np
import pytest
from cases import REFERENCES, X, Y, Z, arch, error, hose, moving_beam, shooter, span
from PIL import Image
from scipy.optimize import brentq
from scipy.special import ellipk

import rodfem as rf

ROUND, MASSLESS, CLAMP = rf.Section(EI=1, GJ=1, rhoA=1), rf.Section(EI=1, GJ=1), [rf.Clamp(0)]
SLIDING_PINS = [rf.Pin(0), rf.Pin(1, slides=X)]


def follow(problem_of, start, to, **options):
    parameter = rf.Parameter(start)
    path = rf.follow(rf.steady(problem_of(parameter)), parameter, to, **options)
    assert parameter.value == start
    return path


def assert_events(path, *expected, rel=1e-6):
    assert [event.kind for event in path.events] == [kind for kind, *_ in expected]
    for event, (_, value, *frequency) in zip(path.events, expected, strict=True):
        assert event.value == pytest.approx(value, rel=rel)
        assert event.frequency == pytest.approx(sum(frequency), rel=rel)
        assert event.state.parameters[path.parameter] == pytest.approx(event.value)


@pytest.mark.parametrize(("start", "to", "plane"), [(0.5, 1.3, None), (0, 1.25, Z), (0, 1.35, Z)])
def test_moving_beam_diverges_recovers_and_flutters(start, to, plane):
    known, path = REFERENCES["moving_beam"]["pinned"], follow(lambda v: moving_beam(v, plane=plane), start, to)
    speeds = [known[f"{kind}_speed"] for kind in ("divergence", "restabilisation", "flutter")]
    assert_events(
        path,
        ("divergence", speeds[0]),
        ("restabilisation", speeds[1]),
        ("flutter", speeds[2], known["flutter_frequency"]),
    )
    assert path.stable.tolist() == (np.searchsorted(speeds, path.values) % 2 == 0).tolist()
    assert path.values[-1] == pytest.approx(to, rel=1e-15)


def test_events_come_in_reverse_on_the_way_back():
    known, path = REFERENCES["moving_beam"]["pinned"], follow(lambda v: moving_beam(v, plane=Z), 1.25, 0)
    assert_events(
        path,
        ("restabilisation", known["flutter_speed"], known["flutter_frequency"]),
        ("divergence", known["restabilisation_speed"]),
        ("restabilisation", known["divergence_speed"]),
    )


def test_a_narrow_stable_window_is_not_passed_over():
    """With little bending stiffness the window is 0.05% of the way. The zero frequencies are at v² = 1 + EI k²."""
    section = rf.Section(EI=1e-4, GJ=1e-4, rhoA=1)
    path = follow(
        lambda v: moving_beam(v, section=section, plane=Z, cells=np.linspace(0, 1, 17)), 0, 1.5, stop="flutter"
    )
    assert [event.kind for event in path.events] == ["divergence", "restabilisation", "flutter"]
    assert [event.value for event in path.events[:2]] == pytest.approx(
        np.sqrt(1 + 1e-4 * np.pi**2 * np.array([1, 4])), rel=1e-7
    )
    assert path.events[2].value - path.events[1].value < 1e-3


@pytest.mark.parametrize("to", [10, 1e4])
@pytest.mark.parametrize("massless", [False, True])
def test_greenhill_column(massless, to):
    def column(w):
        return span(MASSLESS, CLAMP, [rf.LineLoad(-w * X)]) if massless else span(ROUND, CLAMP, [rf.Gravity(-w * X)])

    path = follow(column, 0, to, stop="divergence")
    assert_events(path, ("divergence", REFERENCES["greenhill_column"]["w"]))
    assert path.states[-1] is path.events[0].state


@pytest.mark.parametrize("rhoA", [0, 1])
def test_michell_ring(rhoA):
    def twisted(twist):
        return rf.Problem(rf.Rod(rf.circle(1), rf.Section(EI=1, GJ=0.8, rhoA=rhoA), "straight", twist, cells=24))

    path = follow(twisted, 10, 15)
    assert_events(path, ("divergence", REFERENCES["michell_ring"]["total_twist"]))
    assert path.events[0].state.curvature(1)[2] == pytest.approx(REFERENCES["michell_ring"]["twist_rate"], rel=1e-6)


@pytest.mark.parametrize(("name", "stiffness"), [("kirchhoff", np.inf), ("EA=GA=1e6", 1e6)])
def test_deep_arch(name, stiffness):
    known, path = REFERENCES["deep_arch"][name], follow(lambda load: arch(load, stiffness), 0, 10, stop="fold")
    assert_events(path, ("fold", known["limit_load"]))
    state = path.events[0].state
    assert error((state.position(state.length / 2) - Y)[:2], known["displacement"]) < 1e-6


@pytest.mark.parametrize("plane", [None, Z])
def test_beck_column(plane):
    known = REFERENCES["beck_column"]
    path = follow(lambda load: span(ROUND, CLAMP, [rf.Force(1, -load * X, follower=True)], plane=plane), 0, 25)
    assert_events(path, ("flutter", known["load"], known["frequency"]))


@pytest.mark.parametrize(("beta", "plane"), [(0.1, None), (0.2, Z)])
def test_pipe_conveying_fluid(beta, plane):
    known = REFERENCES["pipe_conveying_fluid"][f"beta={beta}"]
    path = follow(lambda speed: hose(speed, beta, plane=plane), 0, 17, stop="flutter")
    assert_events(path, ("flutter", known["U"], known["frequency"]))


def test_pinned_pipe_diverges():
    path = follow(lambda speed: span(ROUND, SLIDING_PINS, [rf.InternalFlow(0.25, speed)]), 0, 7)
    assert_events(path, ("divergence", 2 * REFERENCES["pipe_conveying_fluid"]["pinned_divergence_u"]))


@pytest.mark.parametrize("plane", [None, Z])
def test_string_shooter_through_both_folds(plane):
    path = follow(lambda EI: shooter(EI, plane=plane), 0.01, 0.001, count=2)
    folds = [event.value for event in path.events if event.kind == "fold"]
    assert folds == pytest.approx([0.00333, 0.00381], abs=5e-6)
    assert error(path.states[-1].position(0.5)[:2], REFERENCES["string_shooter"]["EI=0.001"]["midpoint"]) < 1e-6


def test_moving_a_support_buckles_a_beam():
    section = rf.Section(EI=1, GJ=1, EA=1e3, rhoA=1)
    path = follow(lambda x: span(section, [rf.Pin(0), rf.Pin(1, (x, 0, 0))], plane=Z), 1, 0.98)
    shortening = (1 - np.sqrt(1 - 4 * np.pi**2 / 1e3)) / 2  # from P (1 − P/EA) = π²
    assert_events(path, ("divergence", 1 - shortening), rel=1e-9)


@pytest.mark.parametrize("section", [ROUND, MASSLESS])
def test_switch_onto_the_buckled_branch(section):
    path = follow(lambda load: span(section, CLAMP, [rf.Force(1, -load * X)]), 0, 3, switch=(0, 3, -4))
    assert_events(path, ("divergence", np.pi**2 / 4))
    m = brentq(lambda m: ellipk(m) - 3**0.5, 0, 0.9)
    assert error(path.states[-1].position(1)[1:], 2 * np.sqrt(m / 3) * np.array([0.6, -0.8])) < 1e-5
    assert path.stable.all()


def crossing_modes(tension):
    """Tension raises the bending frequency past that of torsion, 4 π, which it leaves alone."""
    section = rf.Section(EI=(1, 100), GJ=32e-6, rhoA=1, rhoI=1e-6)
    return span(section, [rf.Hinge(0, Z), rf.Hinge(1, Z, slides=X)], [rf.Force(1, tension * X)])


@pytest.mark.parametrize("values", [None, np.linspace(0, 20, 7)])
def test_modes_are_tracked_through_a_crossing(values):
    tension = rf.Parameter(0)
    state = rf.steady(crossing_modes(tension))
    path = rf.follow(state, tension, 20, count=2) if values is None else rf.campbell(state, tension, values, 2)
    bending = np.pi * np.sqrt((np.pi**2 + path.values) / (1 + 1e-6 * np.pi**2))
    assert error(path.frequencies, np.column_stack([bending, np.full_like(bending, 4 * np.pi)])) < 1e-6
    assert not path.events


@pytest.mark.parametrize("plane", [None, Z])
def test_campbell_diagram_of_a_moving_beam(plane):
    speed, known, twice = rf.Parameter(0.3), REFERENCES["moving_beam"]["pinned"], 2 if plane is None else 1
    path = rf.campbell(rf.steady(moving_beam(speed, plane=plane)), speed, np.linspace(0, 1.1, 12), 3 * twice)
    expected = [np.repeat(known[f"frequencies v={v}"], twice) for v in (0, 0.5, 1.0)]
    assert path.frequencies[[0, 5, 10]] == pytest.approx(np.array(expected), rel=1e-6)
    assert path.stable.tolist() == [True] * 11 + [False]
    assert path.states[5].speed == pytest.approx(0.5)


def test_a_path_that_cannot_go_on_keeps_what_it_found():
    with pytest.raises(rf.SolveError, match=r"short of 1\.2") as failure:
        follow(
            lambda x: rf.Problem(
                rf.Rod(rf.slack((0, 0, 0), 0.8 * X, 1, Y), ROUND, "straight", cells=8),
                None,
                [rf.Pin(0), rf.Pin(1, (x, 0, 0))],
                plane=Z,
            ),
            0.8,
            1.2,
        )
    assert 0.99 < failure.value.path.values.max() <= 1


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("does not depend on", lambda state, v: rf.follow(state, rf.Parameter(1), 2)),
        ("must be an rf.Parameter", lambda state, v: rf.follow(state, 2 * v, 2)),
        ("stop must be", lambda state, v: rf.follow(state, v, 2, stop="buckling")),
        ("to must be a finite", lambda state, v: rf.follow(state, v, np.nan)),
        ("count must be", lambda state, v: rf.modes(state, 0)),
        ("must be a State", lambda state, v: rf.modes(state.problem)),
        ("has an acceleration", lambda state, v: rf.modes(rf.steady(state.problem, acceleration=1))),
        ("number of a mode", lambda state, v: rf.modes(state, 2).shape(2, 0)),
        ("values must be", lambda state, v: rf.campbell(state, v, [])),
    ],
)
def test_bad_input(message, call):
    speed = rf.Parameter(0.5)
    with pytest.raises(rf.InputError, match=message):
        call(rf.steady(moving_beam(speed, plane=Z)), speed)


def test_diagrams(tmp_path):
    speed = rf.Parameter(0.5, "cost in $ or $")
    path = rf.follow(rf.steady(moving_beam(speed, plane=Z)), speed, 1.3, count=2)
    assert path.plot_campbell().axes[0].lines[1].get_ydata() == pytest.approx(path.frequencies[:, 1])
    assert path.plot_root_locus().axes[0].get_xlim()[1] > 0.3
    lines = path.plot_bifurcation().axes[0].lines[:4]
    assert [line.get_linestyle() for line in lines] == ["-", "--", "-", "--"]
    assert [line.get_xdata()[-1] for line in lines[:3]] == [event.value for event in path.events]
    rf.modes(path.states[0], 1).animate(0, tmp_path / "mode.gif")
    with Image.open(tmp_path / "mode.gif") as picture:
        assert picture.n_frames == 36


def test_campbell_keeps_an_imperfect_strut_on_the_branch_that_it_takes():
    """Far beyond its buckling load it is Euler's elastica, and not the nearly straight unstable state."""
    load = rf.Parameter(1)
    state = rf.steady(span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp(0)], [rf.Force(1, (-load, 1e-4, 0))], plane=Z))
    path = rf.campbell(state, load, [1, 2, 3, 4], 2)
    m = brentq(lambda m: ellipk(m) - 2, 0, 0.99)
    assert path.states[-1].position(1)[1] == pytest.approx(m**0.5, abs=1e-4)
    assert path.stable.all()
