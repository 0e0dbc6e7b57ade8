"""A lift car is hoisted by 60 m on a steel rope, while the top of the building sways. SI units."""

import numpy as np
from matplotlib import pyplot

import rodfem as rf


def hoist(t):
    """Up to 6 m/s and down again, in 20 s."""
    return -6 * np.sin(np.pi * t / 20) ** 2


rope = rf.Section(EI=50, GJ=40, EA=2e7, rhoA=2, damping=2e-3)
rod = rf.Rod(rf.line((0, 0, 0), (0, 0, -100)), rope, cells=np.linspace(0, 100, 7))
winch = rf.Pin("start", position=(lambda t: 0.05 * np.sin(0.9 * t) ** 3, 0, 0))
guide_rails = rf.Pin("end", slides=(0, 0, 1))
loads = [rf.Body("end", 1500), rf.Gravity((0, 0, -9.81))]
hanging = rf.steady(rf.Problem(rod, (hoist, 0), [winch, guide_rails], loads, plane=(0, 1, 0)))
history = rf.simulate(hanging, until=20, tol=1e-3, output="output/lift.pvd", frames=21)

times = np.linspace(0, 20, 201)
rows = [(s.position("end")[2], s.tension("end"), s.position(s.length / 2)[0]) for s in history.states(times)]
height, tension, sway = np.transpose(rows)
if history.comm.rank == 0:
    figure, axes = pyplot.subplots(3, sharex=True, layout="constrained")
    for ax, values, label in zip(axes, (height, tension, sway), ("car in m", "pull in N", "sway in m"), strict=True):
        ax.plot(times, values)
        ax.set(ylabel=label)
    axes[-1].set(xlabel="time in s")
    figure.savefig("output/lift.png", dpi=150)
    print(f"The car rises by {height[-1] - height[0]:.2f} m, and pulls with at most {tension.max():.0f} N.")
    print("Wrote output/lift.png and, for ParaView, output/lift.pvd.")
