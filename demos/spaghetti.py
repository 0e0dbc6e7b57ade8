"""The spaghetti whip: a swinging rod that is drawn in swings faster and faster."""

import numpy as np
from matplotlib import pyplot

import rodfem as rf

# Material leaves through the clamp at the start, and none at the tip. The suction begins smoothly.
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1, rhoA=1), cells=4)
speed = (lambda t: -0.25 * np.tanh(4 * t), 0)
resting = rf.steady(rf.Problem(rod, speed, [rf.Clamp("start")], plane=(0, 0, 1)))
history = rf.simulate(rf.modes(resting, 1).excite(0, 0.05), until=3.3, tol=1e-3, output="output/spaghetti.gif")

times, balance = np.linspace(0, 3.3, 400), history.energy()
tip = np.array([state.position("end")[1] for state in history.states(times)])
length, gain = history.state(3.3).length, (balance.stored + balance.kinetic)[-1] / balance.stored[0]
if history.comm.rank == 0:
    figure, (upper, lower) = pyplot.subplots(2, sharex=True, layout="constrained")
    upper.plot(times, tip)
    upper.set(ylabel="deflection of the tip")
    for name in ("stored", "kinetic", "work", "flux", "error"):
        lower.plot(balance.times, getattr(balance, name), label=name)
    lower.set(xlabel="time", ylabel="energy")
    lower.legend(frameon=False, ncols=5)
    figure.savefig("output/spaghetti.png", dpi=150)
    print(f"At the length {length:.3f} it has {gain:.1f} times its first energy. Wrote output/spaghetti.png and .gif.")
