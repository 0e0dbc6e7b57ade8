"""D1 and T1: the swinging wire and the struck belt. docs/performance.md states the problems."""

import math

import exudyn_models
import numpy as np
from contest import Contest

import rodfem as rf

WIRE_TIP = np.array([0.59010611, 0.72890554, 0.03435002])
# Exudyn's fastest element has no shear or rotary inertia, which moves the tip by 6e-5. Its full rod is ten times as
# slow at 1e-4 already, so it is judged by the answer of the simpler model.
CABLE_TIP = np.array([0.59015185, 0.72887325, 0.03436302])
# tolerance: (cells, degree, tol)
WIRE_OURS = {1e-3: (1, 5, 2e-2), 1e-4: (1, 6, 2e-3), 1e-5: (1, 7, 2e-4), 1e-6: (1, 8, 1e-5)}
# tolerance: (cells, steps, Newton's tolerance)
WIRE_EXUDYN = {
    1e-3: (8, 600, 1e-4),
    1e-4: (12, 2200, 1e-5),
    1e-5: (22, 6000, 1e-7),
    1e-6: (36, 17000, 2e-9),
}

BELT_DEFLECTION, BELT_PEAK = 0.01020813, 0.0190815
# tolerance: (cells, degree, tol)
BELT_OURS = {1e-3: (3, 5, 1e-3), 1e-4: (4, 5, 2e-4), 1e-5: (5, 5, 1e-5), 1e-6: (6, 5, 2e-6)}
# tolerance: (cells, steps, Newton's tolerance)
BELT_EXUDYN = {1e-3: (10, 80, 1e-4), 1e-4: (16, 90, 1e-4), 1e-5: (28, 200, 1e-6), 1e-6: (48, 400, 1e-6)}


def wire(cells, degree, tol, young=2.1e11):
    def force(t):
        return 0, 4 * math.sin(math.pi * t / 0.4) ** 2, 3 * math.sin(math.pi * t / 0.8) ** 2

    section = rf.Section.circle(2e-3, E=young, nu=0.3, rho=7850, shear_factor=0.9)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", force)])
    return lambda: rf.simulate(problem, 1, tol).state(1).position("end")


def belt_problem(cells, degree, speed=0.5):
    section = rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    pulse = rf.LineLoad((0, lambda t: 0.5 * math.sin(math.pi * t) ** 2 * (t < 1), 0))
    return rf.Problem(rod, speed, [rf.Pin("start"), rf.Pin("end", (1.0001, 0, 0))], [pulse], plane=(0, 0, 1))


def struck_belt(cells, degree, tol, speed=0.5):
    problem = belt_problem(cells, degree, speed)
    return lambda: rf.simulate(rf.steady(problem), 4, tol).state(4).position(0.5)[1]


D1 = Contest(
    "D1: the swinging wire",
    lambda tip: np.linalg.norm(tip - WIRE_TIP),
    wire,
    WIRE_OURS,
    exudyn_models.wire,
    WIRE_EXUDYN,
    tolerances=(1e-4, 1e-6),
    parameter=2.1e11,
    exudyn_error=lambda tip: np.linalg.norm(tip - CABLE_TIP),
)
T1 = Contest(
    "T1: the struck belt",
    lambda deflection: abs(deflection - BELT_DEFLECTION) / BELT_PEAK,
    struck_belt,
    BELT_OURS,
    exudyn_models.struck_belt,
    BELT_EXUDYN,
    tolerances=(1e-4, 1e-6),
    parameter=0.5,
)
