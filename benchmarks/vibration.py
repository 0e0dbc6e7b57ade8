"""E1: the frequencies of a moving beam, at one speed and at fifty. docs/performance.md states the problem."""

from functools import partial

import exudyn_models
import numpy as np
from contest import Contest
from scipy.optimize import newton

import rodfem as rf

SPEEDS = 0.02 * np.arange(50)
# tolerance: (cells, degree, tol). Each mesh meets the tolerance at every speed of its job.
ONE_SPEED_OURS = {1e-2: (2, 6, 1e-2), 1e-4: (2, 7, 1e-4), 1e-6: (2, 8, 1e-6), 1e-8: (5, 6, 1e-8)}
DIAGRAM_OURS = {1e-6: (3, 7, 1e-6)}
# tolerance: (cells,)
ONE_SPEED_EXUDYN = {1e-2: (6,), 1e-4: (17,), 1e-6: (52,), 1e-8: (170,)}
DIAGRAM_EXUDYN = {1e-6: (71,)}


def exact(speed, near):
    """The root of the characteristic determinant of `w_tt + 2 v w_st + (v² − T/e) w_ss + EI/e² w_ssss = 0`."""

    def determinant(frequency):
        k = np.roots([0.01 / 1.0001**2, 0, speed**2 - 1 / 1.0001, 2j * speed * frequency, -(frequency**2)])
        k = k[np.lexsort((k.imag, k.real.round(3)))]
        ends = np.exp(np.outer([0, 1], k) - k.real.clip(0))
        return np.linalg.det(np.vstack([ends, ends * k**2]))

    return newton(determinant, near + 0j, x1=near * (1 + 1e-7), tol=1e-12).real


def error(speeds, found):
    return np.abs(found / np.vectorize(exact)(speeds, found) - 1).max()


def running_beam(speed, cells, degree):
    section = rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    return rf.Problem(rod, speed, [rf.Pin("start"), rf.Pin("end", (1.0001, 0, 0))], plane=(0, 0, 1))


def one_speed(cells, degree, tol):
    problem = running_beam(0.5, cells, degree)
    return lambda: rf.modes(rf.steady(problem, tol=tol), 3, tol).frequencies


def diagram(cells, degree, tol):
    speed = rf.Parameter(0)
    problem = running_beam(speed, cells, degree)
    return lambda: rf.campbell(rf.steady(problem, tol=tol), speed, SPEEDS, count=3).frequencies


E1 = Contest(
    "E1: three frequencies at one speed",
    partial(error, 0.5),
    one_speed,
    ONE_SPEED_OURS,
    partial(exudyn_models.frequencies, [0.5]),
    ONE_SPEED_EXUDYN,
    tolerances=(1e-6,),
)
E1_DIAGRAM = Contest(
    "E1: three frequencies at 50 speeds",
    partial(error, SPEEDS[:, None]),
    diagram,
    DIAGRAM_OURS,
    partial(exudyn_models.frequencies, SPEEDS),
    DIAGRAM_EXUDYN,
    tolerances=(1e-6,),
)
