"""Convergence in the number of cells, in their degree and in the time step. It prints the same on any ranks."""

import numpy as np
from matplotlib import pyplot
from mpi4py import MPI

import rodfem as rf


def heavy_belt(cells, degree):
    rod = rf.Rod(
        rf.slack((0, 0, 0), (1, 0, 0), 1.2, (0, -1, 0)),
        rf.Section(EI=1, GJ=1, rhoA=1),
        "straight",
        cells=cells,
        degree=degree,
    )
    return rf.steady(rf.Problem(rod, 2, [rf.Clamp("start"), rf.Clamp("end")], [rf.Gravity((0, -100, -30))]))


def swing(step):
    """A mass of 3 on a spring of stiffness 3, under a small force that is switched on."""
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1), cells=2)
    loads = [rf.Body("end", 3), rf.Force("end", (0, 3e-5, 0))]
    history = rf.simulate(rf.Problem(rod, None, [rf.Clamp("start")], loads, plane=(0, 0, 1)), 24, step=step)
    return history.state(24).position("end")[1] / 1e-5


in_cells = rf.converge(lambda cells: heavy_belt(cells, 2).moment(0), cells=[32, 64, 128, 256])
in_degree = rf.converge(lambda degree: heavy_belt(4, degree), degree=[2, 3, 4, 5], exact=heavy_belt(32, 6))
in_time = rf.converge(swing, step=[3, 2, 1.5, 1], exact=1 - np.cos(24))

in_cells.save("output/convergence_cells.tex")
if MPI.COMM_WORLD.rank == 0:
    figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    for study, ax in zip((in_cells, in_degree, in_time), axes, strict=True):
        study.plot(ax)
    print(in_cells, in_degree, in_time, "Wrote output/convergence.png.", sep="\n")
    figure.savefig("output/convergence.png", dpi=150)
