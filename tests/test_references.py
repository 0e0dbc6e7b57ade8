"""Each reference problem by one plain call."""

import numpy as np
import pytest
from cases import (
    REFERENCES,
    X,
    Y,
    Z,
    bend,
    cantilever,
    catenary,
    coiled,
    error,
    heavy,
    ring,
    shooter,
    shooter_guess,
)

import rodfem as rf


@pytest.mark.parametrize("plane", [None, Z])
@pytest.mark.parametrize("force", [1, 2, 10])
def test_elastica(force, plane):
    expected = REFERENCES["cantilever_elastica"][f"P={force}"]
    state = rf.steady(cantilever(force * Y, plane=plane))
    tangent = state.frame("end")[:, 2]
    assert error(state.position("end"), [expected["x"], expected["y"], 0]) < 1e-8
    assert error(np.arctan2(tangent[1], tangent[0]), expected["angle"]) < 1e-8


@pytest.mark.parametrize("force", [300, 600])
def test_bend(force):
    assert error(rf.steady(bend(force)).position("end"), REFERENCES["bend_45_degrees"][f"P={force}"]) < 1e-9


def test_helix_from_end_moment():
    expected, state = REFERENCES["helix_from_end_moment"], rf.steady(coiled())
    assert error(state.position(1), expected["tip"]) < 1e-8
    assert error(state.frame(1).T, [expected[f"tip_d{i}"] for i in (1, 2, 3)]) < 1e-8


@pytest.mark.parametrize(("EA", "rhoI"), [(np.inf, 0), (20, 0), (20, 0.01)])
def test_flowing_ring(EA, rhoI):
    expected, s = REFERENCES["flowing_ring"], np.linspace(0, 2 * np.pi, 37)
    state = rf.steady(ring(EA, rhoI, cells=16))
    assert error(state.tension(s), expected["extensible_tension" if EA == 20 else "hoop_tension"]) < 1e-6
    assert error(np.linalg.norm(state.position(s), axis=1), expected["extensible_radius"] if EA == 20 else 1) < 1e-6


@pytest.mark.parametrize("speed", [0, 2])
def test_flowing_catenary(speed):
    expected, state = REFERENCES["flowing_catenary"][f"v={speed}"], rf.steady(catenary(speed))
    assert error(-state.position(0.6)[1], expected["sag"]) < 1e-6
    assert error(state.tension([0, 1.2]), expected["end_tension"]) < 1e-6
    assert error(state.tension(0.6), expected["mid_tension"]) < 1e-6
    assert error(np.arccos(state.frame(0)[0, 2]), expected["end_angle"]) < 1e-4


@pytest.mark.parametrize(
    ("variant", "speed", "acceleration", "rhoI"),
    [("full", 3, 10, (0.01, 0.02)), ("no_rotary", 3, 10, 0), ("at_rest", None, 0, (0.01, 0.02))],
)
def test_heavy_accelerating_rod(variant, speed, acceleration, rhoI):
    problem = heavy(speed, rhoI)
    state = rf.steady(problem, acceleration=acceleration)
    found = {"midpoint": state.position(0.5), "midpoint_d1": state.frame(0.5)[:, 0]}
    found |= {"n0": state.force(0), "m0": state.moment(0), "nL": state.force(1), "mL": state.moment(1)}
    expected = REFERENCES["heavy_accelerating_rod"][variant]
    for name, value in expected.items():
        assert error(found[name], value) < 1e-8, name
    inlet, outlet = map(state.reaction, problem.supports)
    assert error([-inlet.force, outlet.force], [expected["n0"], expected["nL"]]) < 1e-8
    assert error([-inlet.moment, outlet.moment], [expected["m0"], expected["mL"]]) < 1e-8


@pytest.mark.parametrize("plane", [None, Z])
@pytest.mark.parametrize("EI", [0.01, 0.005, 0.001])
def test_string_shooter(EI, plane):
    state = rf.steady(shooter(EI, cells=64, plane=plane), guess=shooter_guess() if EI == 0.001 else None)
    shape, tangent = state.position(np.linspace(0, 1, 20001)), state.frame(np.linspace(0, 1, 11))[:, :, 2]
    found = {f"{axis}_range": (x.min(), x.max()) for axis, x in zip("xy", shape.T, strict=False)}
    found |= {"midpoint": state.position(0.5)[:2], "angles": np.unwrap(np.arctan2(tangent @ Y, tangent @ X))}
    found |= {
        "n0": state.force(0)[:2],
        "m0": state.moment(0)[2],
        "nL": state.force(1)[:2],
        "mL": state.moment(1)[2],
    }
    for name, value in REFERENCES["string_shooter"][f"EI={EI}"].items():
        assert error(found[name], value) < 1e-6, name
