"""D1 and T1: time to a stated accuracy in motion. docs/performance.md states the problems."""

import math
import time

import numpy as np
from harness import COLUMNS, compare, fastest, print_header

WIRE_TIP = np.array([0.5901061, 0.7289055, 0.0343500])
BELT_DEFLECTION, BELT_PEAK = 0.01020813, 0.0190815


def wire(cells, degree, tol):
    import rodfem as rf

    def force(t):
        return 0, 4 * math.sin(math.pi * t / 0.4) ** 2, 3 * math.sin(math.pi * t / 0.8) ** 2

    section = rf.Section.circle(2e-3, E=2.1e11, nu=0.3, rho=7850, shear_factor=0.9)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", force)])
    return rf.simulate(problem, 1, tol).state(1).position("end")


def D1():
    import elastica_models
    import exudyn_models

    print_header("D1: the swinging wire, build and solve", *COLUMNS)
    runs = {"rodfem": fastest(lambda: wire(2, 5, 5e-4)), "Exudyn": fastest(exudyn_models.wire)}
    elastica_models.wire(4, until=1e-4)  # compiles
    start, tip = time.process_time(), elastica_models.wire(104)
    runs["PyElastica"] = time.process_time() - start, tip
    compare("to 1e-4", 1e-4, lambda tip: np.linalg.norm(tip - WIRE_TIP), runs)


def struck_belt(cells, degree, tol):
    import rodfem as rf

    section = rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    pulse = rf.LineLoad((0, lambda t: 0.5 * math.sin(math.pi * t) ** 2 * (t < 1), 0))
    problem = rf.Problem(rod, 0.5, [rf.Pin("start"), rf.Pin("end", (1.0001, 0, 0))], [pulse], plane=(0, 0, 1))
    return rf.simulate(rf.steady(problem), 4, tol).state(4).position(0.5)[1]


def T1():
    import exudyn_models

    print_header("T1: the struck belt, build and solve", *COLUMNS)
    for tolerance, ours, peers in ((1e-4, (3, 6, 5e-5), (16, 90, 1e-4)), (1e-6, (4, 6, 3e-7), (48, 400, 1e-7))):
        jobs = {"rodfem": (struck_belt, ours), "Exudyn": (exudyn_models.struck_belt, peers)}
        runs = {name: fastest(lambda job=job, given=given: job(*given), 3) for name, (job, given) in jobs.items()}
        compare(f"to {tolerance:.0e}", tolerance, lambda w: abs(w - BELT_DEFLECTION) / BELT_PEAK, runs)
