"""E1: the frequencies of a moving beam, at one speed and at fifty. docs/performance.md states the problem."""

import numpy as np
from harness import COLUMNS, compare, fastest, print_header
from scipy.optimize import newton

SPEEDS = 0.02 * np.arange(50)


def exact(speed, near):
    """The root of the characteristic determinant of `w_tt + 2 v w_st + (v² − T/e) w_ss + EI/e² w_ssss = 0`."""

    def determinant(frequency):
        k = np.roots([0.01 / 1.0001**2, 0, speed**2 - 1 / 1.0001, 2j * speed * frequency, -(frequency**2)])
        k = k[np.lexsort((k.imag, k.real.round(3)))]
        ends = np.exp(np.outer([0, 1], k) - k.real.clip(0))
        return np.linalg.det(np.vstack([ends, ends * k**2]))

    return newton(determinant, near + 0j, x1=near * (1 + 1e-7), tol=1e-12).real


def running_beam(speed, cells, degree):
    import rodfem as rf

    section = rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells, degree=degree)
    return rf.steady(rf.Problem(rod, speed, [rf.Pin("start"), rf.Pin("end", (1.0001, 0, 0))], plane=(0, 0, 1)))


def E1():
    import exudyn_models

    import rodfem as rf

    def diagram():
        speed = rf.Parameter(0)
        return rf.campbell(running_beam(speed, 3, 7), speed, SPEEDS, count=3).frequencies

    # Each mesh is the coarsest that meets the tolerance at every speed of its job.
    jobs = {
        "one speed": (
            0.5,
            lambda: rf.modes(running_beam(0.5, 2, 8), 3).frequencies,
            lambda: exudyn_models.frequencies([0.5], 52),
        ),
        "50 speeds": (SPEEDS[:, None], diagram, lambda: exudyn_models.frequencies(SPEEDS, 71)),
    }
    print_header("E1: three frequencies to 1e-6, build and solve", *COLUMNS)
    for job, (speeds, *both) in jobs.items():
        runs = dict(zip(("rodfem", "Exudyn"), map(fastest, both), strict=True))
        compare(job, 1e-6, lambda found, v=speeds: np.abs(found / np.vectorize(exact)(v, found) - 1).max(), runs)
