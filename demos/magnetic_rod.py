"""A load of one's own: a rod that is magnetised along itself, in a field that points against it."""

import numpy as np
import ufl

import rodfem as rf


class Magnet(rf.Load):
    """The energy of a magnetic moment along d3, per length, times the field."""

    def __init__(self, field):
        self.field = field

    def energy(self, rod):
        return -ufl.dot(rod.d3, rod.value(self.field))


strength = rf.Parameter(0, "moment × field")
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1, rhoA=1))
problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[Magnet((-strength, 0, 0))], plane=(0, 0, 1))

path = rf.follow(rf.steady(problem), strength, to=10, switch=(0, 1, 0))
critical, turned = path.events[0].value, path.states[-1]
tip = turned.position("end")
figure = path.plot_bifurcation(lambda state: state.position("end")[1], "deflection of the tip")
turned.save("output/magnetic_rod.png")
if problem.comm.rank == 0:
    figure.savefig("output/magnetic_rod_bifurcation.png", dpi=150)
    print(f"It buckles at {critical:.6f}, which is π²/4 = {np.pi**2 / 4:.6f}. At 10 its tip is at {tip.round(4)}.")
    print("Wrote output/magnetic_rod*.png.")
