"""Each demo runs, writes what it says, and finds a known number."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from cases import REFERENCES
from scipy.optimize import brentq
from scipy.special import ellipe, ellipk

import rodfem as rf

DEMOS = Path(__file__).parent.parent / "demos"


@pytest.fixture
def demo(tmp_path, monkeypatch):
    def run(name):
        monkeypatch.chdir(tmp_path)
        variables = runpy.run_path(str(DEMOS / f"{name}.py"))
        assert list(tmp_path.glob(f"output/{name}*.png"))
        return variables

    return run


def test_flowing_loop(demo):
    assert demo("flowing_loop")["midpoint"][:2] == pytest.approx(REFERENCES["string_shooter"]["EI=0.005"]["midpoint"])


def test_band_saw(demo):
    """It diverges where ρ v² e reaches the stress plus Euler's, and beyond that bows to keep the two equal."""
    found, strain, euler = demo("band_saw"), 1e8 / 2.1e11, np.pi**2 * 2.1e11 * 0.0015**2 / 12
    assert found["critical_speed"] == pytest.approx(np.sqrt((1e8 + euler) / (7850 * (1 + strain))), rel=1e-5)
    further_strain = (7850 * 130**2 - 1e8 - euler) / 2.1e11
    assert found["bow"] == pytest.approx(2 / np.pi * np.sqrt(further_strain), rel=5e-3)


def test_fluttering_hose(demo):
    assert demo("fluttering_hose")["onset"].value == pytest.approx(REFERENCES["pipe_conveying_fluid"]["beta=0.2"]["U"])


def test_yarn_balloon(demo):
    assert demo("yarn_balloon")["radius"] == pytest.approx(REFERENCES["yarn_balloon"]["v=0.2"]["max_radius"])


def test_run_up(demo):
    found = demo("run_up")
    expected = REFERENCES["parametric_resonance"]["Omega=5.3 c=0.02"]["largest_modulus"]
    assert abs(found["resonance"].multipliers[0]) == pytest.approx(expected, rel=1e-5)
    # It is tuned at t = 100, and grows until the detuning has eaten up the excess of the drive over the drag.
    drag, detuning_rate = 0.01, (10.6 / 2 + np.pi / np.sqrt(1 + 0.01 * np.pi**2)) / 2000
    drive = np.log(expected) * 5.3 / (2 * np.pi) + drag
    peak = found["times"][np.abs(found["deflection"]).argmax()]
    assert peak - 100 == pytest.approx(np.sqrt(drive**2 - drag**2) / detuning_rate, abs=10)


def test_spaghetti(demo):
    found = demo("spaghetti")
    assert found["length"] == pytest.approx(1 - np.log(np.cosh(4 * 3.3)) / 16, rel=1e-4)
    assert np.abs(found["balance"].error).max() < 1e-2 * found["balance"].stored.max()


def test_lift(demo):
    """The rope that is wound up no longer stretches under the car and under itself."""
    found = demo("lift")
    stretch = 9.81 * (1500 * 60 + 2 * (100**2 - 40**2) / 2) / 2e7
    assert found["height"][-1] - found["height"][0] == pytest.approx(60 + stretch, abs=2e-3)
    assert found["tension"].max() == pytest.approx(1500 * (9.81 + 0.3 * np.pi), rel=1e-2)


def test_convergence(demo):
    found = demo("convergence")
    assert found["in_cells"].orders == pytest.approx(4, abs=0.3)
    assert (found["in_degree"].orders > 0.3).all()
    assert found["in_time"].orders == pytest.approx(9, abs=0.7)


def test_two_pulleys(demo):
    found, theory = demo("two_pulleys"), REFERENCES["two_pulley_creep"]
    assert [found[name] for name in ("slack", "tight")] == pytest.approx([theory["slack"], theory["tight"]], rel=5e-4)
    assert found["speed_loss"] == pytest.approx(theory["speed_loss"], rel=2e-3)
    stretch = 1 + (tensions := np.array([theory["slack"], theory["tight"]])) / 2e4
    waves = np.sqrt(tensions / (0.1 * stretch))
    strings = np.pi * (waves**2 - theory["speed"] ** 2) / waves * stretch / (0.4 * np.cos(np.arcsin(0.075)))
    assert found["spans"][:2] == pytest.approx(strings, rel=0.02)  # which bending raises a little


def test_tensioner(demo):
    found = demo("tensioner")
    engine, idler, pump = found["contacts"]
    assert idler.force[1] == pytest.approx(1000 * idler.displacement - 150)
    assert [engine.torque, pump.torque] == pytest.approx([-5, 8], rel=1e-4)
    # Just short of its limit, the belt obeys Euler and Eytelwein on the engine, from span to span.
    found["torque"].value = -0.99 * found["limit"]
    state = rf.steady(found["problem"])
    (zone,) = state.contact(found["engine"]).zones
    wrap = np.ptp(
        np.unwrap([np.arctan2(*d3[:2]) for d3 in state.frame(np.linspace(zone.start - 0.03, zone.end + 0.03))[:, :, 2]])
    )
    slack = state.tension(state.contact(found["idler"]).zones[0].start - 0.05)
    pressing = slack - 0.1 * state.speed**2 * (1 + slack / 2e4)
    assert found["limit"] == pytest.approx(0.08 * pressing * np.expm1(0.4 * wrap), rel=0.015)


def test_quarter_turn(demo):
    """The rule of belt tracking: a belt runs onto a pulley square to its axis."""
    found = demo("quarter_turn")
    assert abs(found["arriving"]) < 1e-3 < 0.02 < abs(found["leaving"])
    assert found["contact"].omega == pytest.approx(100, rel=5e-3)


def test_cable_laying(demo):
    """The tension rises by the weight of a column as high as the water, and a little drag."""
    found = demo("cable_laying")
    assert found["top_tension"] == pytest.approx(2000 + 6 * 9.81 * 100, rel=5e-3)
    # The ship and the seabed hold it against the drag of the cross current.
    state = found["state"]
    s = np.linspace(0, state.length, 4001)
    tangents, heights = state.frame(s)[:, :, 2], state.position(s)[:, 2]
    water = np.column_stack([1 + 0 * s, np.interp(heights, [-100, -30, 0], [0, 0.4, 0.8]), 0 * s]) - tangents
    along = (water * tangents).sum(axis=1, keepdims=True) * tangents
    drag = sum(c * np.linalg.norm(w, axis=1) * w[:, 1] for c, w in ((43, water - along), (1, along)))
    held = state.contact(found["seabed"]).force[1] - state.reaction("start").force[1] - 10 * tangents[0, 1]
    assert held + 10 * tangents[-1, 1] == pytest.approx(np.trapezoid(drag, s), rel=1e-3)


def test_towed_cable(demo):
    """Far from its end the cable is nearly at the angle where the drag across it balances its weight."""
    found = demo("towed_cable")
    assert found["last"].length == pytest.approx(300, rel=1e-4)
    critical = brentq(lambda angle: 15 * (2 * np.sin(angle)) ** 2 - 9.81 * np.cos(angle), 0, 1)
    assert found["angle"] == pytest.approx(critical, rel=1e-2)


def test_magnetic_rod(demo):
    """Its energy is that of a column under a dead force, so it is Euler's elastica."""
    found = demo("magnetic_rod")
    m = brentq(lambda m: ellipk(m) - 10**0.5, 0, 1 - 1e-12)
    assert found["critical"] == pytest.approx(np.pi**2 / 4)
    assert found["tip"][:2] == pytest.approx([2 * ellipe(m) / ellipk(m) - 1, 2 * m**0.5 / ellipk(m)], abs=1e-5)


def test_rod_in_a_duct(demo):
    """Against the same fibre in the series solution of the flow."""
    found, odd = demo("rod_in_a_duct"), np.pi * np.arange(1, 200, 2)[:, None]

    def speed(x):
        return (4 / odd**3 * (1 - np.cosh(odd * (x[1] - 0.5)) / np.cosh(odd / 2)) * np.sin(odd * x[2])).sum(axis=0)

    drag = rf.Drag(2, 1, 1, current=(rf.field(speed), 0, 0))
    exact = rf.steady(rf.Problem(found["fibre"], supports=[rf.Clamp("start")], loads=[drag]))
    assert found["tip"] == pytest.approx(exact.position("end"), abs=1e-4)
    assert found["tip"][0] > 0.3
