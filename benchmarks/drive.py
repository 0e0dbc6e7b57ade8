"""B1: a belt on two pulleys, to its steady state. The error is the worse of the two span tensions, relative."""

from functools import partial

import exudyn_drive
import numpy as np
from contest import Contest

import rodfem as rf

# Both codes converge to these, within 1e-4. Creep theory of a string gives 380.83 and 230.75.
TENSIONS = np.array([380.88, 230.81])
# tolerance: (cells on a wrap, degree, tol). As for Exudyn, each span has a short cell at either end.
OURS = {1e-3: (3, 3, 1e-4)}
EDGE = 0.02
# tolerance: (cells on a wrap, vertices from either end of a span, segments of a cell, penalty, slip of full friction,
# duration, steps, Newton's tolerance). The tensions stay within the tolerance if the run goes on.
EXUDYN = {1e-3: (10, (0.006, 0.02, 0.06), 6, 5e8, 0.025, 0.04, 200, 1e-2)}
# (cells, segments of a cell, penalty, slip of full friction, duration, steps, Newton's tolerance). It stays within 1e-3
# with a longer run and with half the step, but many settings nearby are off by some percent.
TRAVELLING = (60, 4, 5e8, 0.025, 0.03, 750, 1e-5)


def tensions(cells, degree, tol):
    driver = rf.Pulley((0, 0, 0), (0, 0, 1), 0.05, friction=0.4, omega=200)
    driven = rf.Pulley((0.4, 0, 0), (0, 0, 1), 0.08, friction=0.4, torque=-12)
    section = rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1)
    curve = rf.belt([driver, driven], length=1.1927666)
    ends = [0, *curve.joints, curve.length]
    halves = [(a + EDGE, b - EDGE, *np.linspace(b, c, cells + 1)) for a, b, c in (ends[:3], ends[2:])]
    rod = rf.Rod(curve, section, "straight", cells=[0, *halves[0], *halves[1]], degree=degree)
    problem = rf.Problem(rod, loads=[driver, driven], plane=(0, 0, 1))
    return lambda: rf.steady(problem, tol=tol).tension([0.85, 0.2])


def error(found):
    return np.abs(found / TENSIONS - 1).max()


B1 = Contest(
    "B1: the two-pulley drive",
    error,
    tensions,
    OURS,
    exudyn_drive.resting_mesh,
    EXUDYN,
    tolerances=(1e-3,),
    others={"Exudyn, travelling mesh": partial(exudyn_drive.travelling_mesh, *TRAVELLING)},
)
