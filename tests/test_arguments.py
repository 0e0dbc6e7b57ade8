"""Each public argument is given what users mistype. It works, or its error says what is wrong."""

import inspect
import re
from functools import cache

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, moving_beam

import rodfem as rf

SECTION, LINE = rf.Section(EI=1, GJ=1, EA=1e4, rhoA=1), rf.line(ORIGIN, X, d1=Z)
WHEELS = [rf.Pulley(ORIGIN, Z, 0.1), rf.Pulley(X, Z, 0.1)]
POINTS = [(0, 0, 0), (1, 0, 0), (2, 1, 0)]
NEVER_RIGHT = [np.nan, "1", (1, 2, np.nan), np.full((2, 2), np.nan), 1j, object()]
DOUBTFUL = [0, -1, np.inf, None, [], [1], [1, 2], [1, 0, 1], np.array([0, 1, 1]), np.array(1), np.int64(2), True]
FLAGS = {"closed", "follower"}  # whatever Python takes as true or false
# What messages call an argument, if not by its name.
CALLED = dict.fromkeys(("problem", "state", "start"), "(first|second) argument")
CALLED |= dict.fromkeys(("output", "checkpoint", "path"), "path|format|file")
CALLED |= {"s": "at", "support": "at", "i": "number of a mode"}
MODEL = {
    rf.line: {"start": ORIGIN, "end": X},
    rf.arc: {"start": X, "center": ORIGIN, "axis": Z, "angle": 1},
    rf.circle: {"radius": 1},
    rf.helix: {"radius": 1, "pitch": 1, "turns": 1},
    rf.slack: {"start": ORIGIN, "end": X, "length": 2, "towards": Y},
    rf.spline: {"points": POINTS},
    rf.polyline: {"points": POINTS},
    rf.belt: {"pulleys": WHEELS},
    rf.Curve.from_curvature: {"u": X, "length": 1},
    rf.Section: {"EI": 1, "GJ": 1},
    rf.Section.circle: {"radius": 0.1, "E": 1e4},
    rf.Section.tube: {"outer_radius": 0.1, "inner_radius": 0.05, "E": 1e4},
    rf.Section.rectangle: {"width": 0.1, "height": 0.1, "E": 1e4},
    rf.Rod: {"curve": LINE, "section": SECTION},
    rf.Clamp: {"at": 1},
    rf.Pin: {"at": 1},
    rf.Hinge: {"at": 1, "axis": Z},
    rf.Force: {"at": 1, "value": Y},
    rf.Moment: {"at": 1, "value": Z},
    rf.LineLoad: {"value": Y},
    rf.Gravity: {"g": Y},
    rf.Drag: {"normal": 1},
    rf.Buoyancy: {"rhoA": 1, "g": Y},
    rf.AddedMass: {"rhoA": 1},
    rf.InternalFlow: {"rhoA": 1, "speed": 1},
    rf.RotatingFrame: {"omega": Z},
    rf.Body: {"at": 1, "mass": 1},
    rf.Spring: {"at": 1, "stiffness": 1, "to": Y, "length": 1},
    rf.Plane: {"point": -Y, "normal": Y},
    rf.Pulley: {"center": -2 * Y, "axis": Z, "radius": 0.5, "friction": 0.3},
    rf.Tensioner: {"direction": Y, "force": 1},
    rf.Problem: {"rod": rf.Rod(LINE, SECTION)},
    rf.Parameter: {"value": 1},
}


@cache
def calls():
    speed = rf.Parameter(0.5)
    state = rf.steady(problem := moving_beam(speed, cells=3, plane=Z))
    modes, history = rf.modes(state, 2), rf.simulate(state, 0.1)
    return {
        "steady": (rf.steady, {"problem": problem}),
        "modes": (rf.modes, {"state": state}),
        "follow": (rf.follow, {"state": state, "parameter": speed, "to": 0.5}),
        "campbell": (rf.campbell, {"state": state, "parameter": speed, "values": [0.5]}),
        "sensitivity": (rf.sensitivity, {"result": state, "parameter": speed}),
        "simulate": (rf.simulate, {"start": state, "until": 0.01}),
        "floquet": (rf.floquet, {"state": state, "period": 0.01, "count": 1}),
        "converge": (rf.converge, {"run": lambda cells: 1 / (cells + 3) ** 2, "cells": [2, 4, 8]}),
        "sweep": (rf.sweep, {"run": repr, "cases": [1]}),
        "load": (rf.load, {"path": "stored.npz", "problem": problem}),
        "force": (state.force, {"s": 0.5}),
        "reaction": (state.reaction, {"support": 0}),
        "table": (state.table, {}),
        "save": (state.save, {"path": "rod.csv"}),
        "shape": (modes.shape, {"i": 0, "s": 0.5}),
        "excite": (modes.excite, {"i": 0, "amplitude": 0.1}),
        "state": (history.state, {"t": 0}),
    }


def try_each_argument(function, good, doubtful, free=()):
    """The good arguments must work, so that a refusal is due to the one that was changed."""
    function(**good)
    faults = []
    for name in inspect.signature(function).parameters.keys() - FLAGS - {*free}:
        for i, value in enumerate(NEVER_RIGHT + doubtful):
            never_right = i < len(NEVER_RIGHT)
            try:
                function(**good | {name: value})
                faults += [f"{name}={value!r} is taken"] * never_right
            except (rf.InputError, rf.SolveError, FileNotFoundError) as error:
                if never_right and not re.search(rf"\b({name}|{CALLED.get(name, name)})\b", str(error)):
                    faults.append(f"{name}={value!r} is not named by: {error}")
            except Exception as error:
                faults.append(f"{name}={value!r}: {error!r}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("make", MODEL, ids=lambda make: make.__qualname__)
def test_model(make):
    try_each_argument(make, MODEL[make], DOUBTFUL, free=["name"])


@pytest.mark.parametrize(
    "name",
    [
        *("steady", "modes", "follow", "campbell", "sensitivity", "simulate", "floquet", "converge", "sweep", "load"),
        *("force", "reaction", "table", "save", "shape", "excite", "state"),
    ],
)
def test_calls(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # These take far too long at 2, or take anything.
    slow = {"follow": "to", "simulate": "until", "floquet": "period", "sweep": "cases", "converge": "exact"}.get(name)
    function, good = calls()[name]
    calls()["save"][0]("stored.npz")
    try_each_argument(function, good, DOUBTFUL, free=[slow])
