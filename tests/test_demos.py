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
    assert 80 < found["times"][np.abs(found["deflection"]).argmax()] < 160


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
    assert len(found["spans"]) > 1


def test_tensioner(demo):
    found = demo("tensioner")
    engine, idler, pump = found["contacts"]
    assert idler.force[1] == pytest.approx(1000 * idler.displacement - 150)
    assert [engine.torque, pump.torque] == pytest.approx([-5, 8], rel=1e-4)
    assert 8 < found["limit"] < 100


def test_quarter_turn(demo):
    """The rule of belt tracking: a belt runs onto a pulley square to its axis."""
    found = demo("quarter_turn")
    assert abs(found["arriving"]) < 1e-3 < 0.02 < abs(found["leaving"])
    assert found["contact"].omega == pytest.approx(100, rel=5e-3)


def test_cable_laying(demo):
    """The tension rises by the weight of a column as high as the water, and a little drag."""
    found = demo("cable_laying")
    assert found["top_tension"] == pytest.approx(2000 + 6 * 9.81 * 100, rel=5e-3)
    assert found["aside"] > 0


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
