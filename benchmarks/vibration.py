"""E1: the frequencies of a moving beam, at one speed and at fifty. docs/performance.md states the problem."""

import numpy as np
from harness import fastest, print_header, print_row

FREQUENCIES = np.array([2.647111153453889, 6.5665528795522645, 12.100570314788051])  # at the speed 0.5
SPEEDS = 0.02 * np.arange(50)


def running_beam(speed):
    import rodfem as rf

    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1), cells=2, degree=8)
    return rf.steady(rf.Problem(rod, speed, [rf.Pin("start"), rf.Pin("end", (1.0001, 0, 0))], plane=(0, 0, 1)))


def E1():
    import exudyn_models

    import rodfem as rf

    def diagram():
        speed = rf.Parameter(0)
        return rf.campbell(running_beam(speed), speed, SPEEDS, count=3).frequencies[25]

    jobs = {
        "one speed": (lambda: rf.modes(running_beam(0.5), 3).frequencies, lambda: exudyn_models.frequencies([0.5])[0]),
        "50 speeds": (diagram, lambda: exudyn_models.frequencies(SPEEDS)[25]),
    }
    print_header("E1: three frequencies to 1e-6, build and solve", "job", "solver", "error", "ms", "times rodfem")
    for job, both in jobs.items():
        runs = dict(zip(("rodfem", "Exudyn"), map(fastest, both), strict=True))
        for name, (seconds, frequencies) in runs.items():
            error = float(np.abs(frequencies / FREQUENCIES - 1).max())
            assert error < 1e-6, f"{name} misses the tolerance: {error:g}"
            print_row(job, name, error, 1e3 * seconds, seconds / runs["rodfem"][0])
