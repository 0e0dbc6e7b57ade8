"""The models of the checkpoints in format_1/. Release 0.2.1 wrote those, and what it found for each, by this script."""

import json
from pathlib import Path

import numpy as np

import rodfem as rf

FOLDER = Path(__file__).with_name("format_1")
SECTION = rf.Section(EI=1, GJ=1, EA=1e3, rhoA=1)
ANGLES = np.linspace(0, 2, 60)
ROUNDED = np.column_stack([np.sin(ANGLES), 1 - np.cos(ANGLES), 0.1 * ANGLES]).round(4)
SWAY = rf.LineLoad((0, lambda t: 0.1 * np.sin(3 * t) ** 2, 0))


def hanging(curve, section=SECTION, loads=(SWAY,), speed=None, plane=None):
    rod = rf.Rod(curve, section, "straight" if curve.straight else "drawn", cells=4)
    return rf.Problem(rod, speed, [rf.Clamp("start")], loads, plane)


def flat(**options):
    return hanging(rf.line((0, 0, 0), (1, 0, 0)), plane=(0, 0, 1), **options)


def drive():
    driver = rf.Pulley((0, 0, 0), (0, 0, 1), 0.05, friction=0.4, omega=200)
    driven = rf.Pulley((0.4, 0, 0), (0, 0, 1), 0.08, friction=0.4, torque=-12)
    section = rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1)
    belt = rf.Rod(rf.belt([driver, driven], strain=0.015), section, "straight", cells=24)
    return rf.Problem(belt, loads=[driver, driven], plane=(0, 0, 1))


MODELS = {
    "rounded spline": lambda: hanging(rf.spline(ROUNDED)),
    "joined": lambda: hanging(rf.join(rf.line((-1, 0, 0), (0, 0, 0)), rf.spline(ROUNDED))),
    "polyline with a repeat": lambda: hanging(rf.polyline([(0, 0, 0), (1, 0, 0), (1.0004, 3e-4, 0), (1, 1, 0)])),
    "taut slack": lambda: hanging(rf.slack((0, 0, 0), (1, 0, 0), 1, (0, 1, 0))),
    "stepped": lambda: flat(section=rf.Section(EI=rf.along(lambda s: 1 + (s > 0.3)), GJ=1, rhoA=1)),
    "field": lambda: flat(loads=[rf.LineLoad(rf.field(lambda x: (0, 0.1 + x[0] * x[1], 0)))]),
    "damped": lambda: flat(section=rf.Section(EI=1, GJ=1, rhoA=1, damping=0.01)),
    "growing": lambda: flat(speed=(0.5, 0)),
    "drive": drive,
}


def summary(state):
    s = np.array([0.13, 0.6, 1]) * state.length
    return [state.time, state.speed, *np.ravel([state.position(s), state.force(s), state.velocity(s)])]


if __name__ == "__main__":
    found = {}
    for name, model in MODELS.items():
        state = rf.steady(model(), tol=1e-3) if name == "drive" else rf.simulate(model(), 0.5, 1e-4).state(0.5)
        state.save(FOLDER / f"{name.replace(' ', '_')}.npz")
        found[name] = summary(state)
    (FOLDER / "found.json").write_text(json.dumps(found))
