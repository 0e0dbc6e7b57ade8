"""A belt whose speed ripples with each turn of its pulley runs up through a parametric resonance."""

import numpy as np
from matplotlib import pyplot

import rodfem as rf


def belt(speed):
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=0.01, GJ=0.01, rhoA=1), cells=3, degree=5)
    pins = [rf.Pin("start"), rf.Pin("end", slides=(1, 0, 0))]
    loads = [rf.Force("end", (1, 0, 0)), rf.Drag(normal=0.02, exponent=1)]
    return rf.steady(rf.Problem(rod, speed, pins, loads, plane=(0, 0, 1)))


# At the speed 0.5 the ripple has twice the belt's lowest frequency, and small motions grow.
resonance = rf.floquet(belt(lambda t: 0.5 + 0.05 * np.sin(5.3 * t)), period=2 * np.pi / 5.3, count=2)


def run_up(t):
    travel = 0.45 * t + t**2 / 4000
    return 0.45 + t / 2000 + 0.05 * np.sin(10.6 * travel)


history = rf.simulate(rf.modes(belt(run_up), 1).excite(0, 1e-3), until=200, tol=1e-2)
times = np.linspace(0, 200, 801)
deflection = np.array([state.position(0.5)[1] for state in history.states(times)])

history.state(200).save("output/run_up.npz")  # rf.load and simulate could go on from here
if history.comm.rank == 0:
    figure, ax = pyplot.subplots(layout="constrained")
    ax.plot(0.45 + times / 2000, deflection, linewidth=0.7)
    ax.set(xlabel="mean speed", ylabel="deflection at midspan")
    figure.savefig("output/run_up.png", dpi=150)
    print(f"In the resonance, vibration grows by {abs(resonance.multipliers[0]):.5f} a period.")
    print(f"On the way through it reaches {np.abs(deflection).max():.2e}. Wrote output/run_up.png.")
