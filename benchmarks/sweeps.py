"""A sweep of 200 cases on one rank and on two, by the clock on the wall."""

import time

import numpy as np
from harness import on_ranks, print_header, print_row


def sweep():
    print_header("A sweep of 200 hanging belts", "ranks", "s", "times as fast")
    seconds = {}
    for ranks in (1, 2):
        seconds[ranks] = on_ranks(ranks, __file__)
        print_row(ranks, seconds[ranks], seconds[1] / seconds[ranks])


if __name__ == "__main__":
    from mpi4py import MPI

    import rodfem as rf

    def sag(case):
        length, speed = case
        section = rf.Section(EI=0.01, GJ=0.01, EA=100, rhoA=1)
        rod = rf.Rod(rf.slack((0, 0, 0), (1, 0, 0), length, (0, -1, 0)), section, "straight")
        problem = rf.Problem(rod, speed, [rf.Clamp("start"), rf.Clamp("end")], [rf.Gravity((0, -1, -0.3))])
        return rf.steady(problem).position(length / 2)

    cases = np.random.default_rng(0).uniform((1.05, 0), (1.5, 3), (200, 2))
    rf.sweep(sag, cases[:4])
    start = time.perf_counter()
    results = rf.sweep(sag, cases)
    assert not any(isinstance(result, rf.Failure) for result in results)
    if MPI.COMM_WORLD.rank == 0:
        print(time.perf_counter() - start)
