"""S1: the 45° bend. docs/performance.md states the problem."""

import exudyn_models
import numpy as np
from contest import Contest

import rodfem as rf

TIP = np.array([15.684800534038867, 47.15043857362916, 53.47485879182516])
# tolerance: (cells, degree, tol)
OURS = {1e-3: (2, 3, 1e-3), 1e-4: (1, 5, 1e-4), 1e-6: (3, 4, 1e-6), 1e-8: (3, 5, 1e-8)}
# tolerance: (element, cells, load steps, Newton's tolerance)
EXUDYN = {
    1e-3: ("exact", 12, 9, 1e-2),
    1e-4: ("exact", 38, 9, 1e-2),
    1e-6: ("ANCF", 26, 2, 1e-6),
    1e-8: ("ANCF", 84, 3, 1e-7),
}


def bend(cells, degree, tol, load=600):
    section = rf.Section(EI=1e7 / 12, GJ=5e6 / 6, EA=1e7, GA=5e6)
    rod = rf.Rod(rf.arc((0, 0, 0), (100, 0, 0), (0, 0, -1), np.pi / 4), section, "drawn", cells=cells, degree=degree)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, 0, load))])
    return lambda: rf.steady(problem, tol=tol).position("end")


def error(tip):
    return np.linalg.norm(tip - TIP) / (25 * np.pi)


S1 = Contest("S1: the 45° bend", error, bend, OURS, exudyn_models.bend, EXUDYN, (1e-4, 1e-6), parameter=600)
