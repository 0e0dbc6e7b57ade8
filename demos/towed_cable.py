"""A winch pays out a towed cable from 100 m to 300 m. The cable sinks below its towing angle, and rises again."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot

import rodfem as rf


def winch(t):
    return 2 * np.sin(np.pi * t / 200) ** 2 * (t < 200)


# SI units, seen from a ship that sails at 2 m/s.
gravity = (0, 0, -9.81)
rod = rf.Rod(rf.line((0, 0, 0), (90, 0, -43.59)), rf.Section(EI=50, GJ=50, EA=1e7, rhoA=1.5), cells=8)
water = [rf.Buoyancy(0.5, gravity), rf.AddedMass(0.5), rf.Drag(normal=15, tangential=0.3, current=(2, 0, 0))]
fish = rf.Force("end", (100, 0, -300))
problem = rf.Problem(rod, (winch, 0), [rf.Pin("start")], [rf.Gravity(gravity), *water, fish], plane=(0, 1, 0))
history = rf.simulate(rf.steady(problem), until=900, tol=1e-4)

times = np.arange(0, 901, 50)
shapes = [state.position(np.linspace(0, state.length, 50)) for state in history.states(times)]
last = history.state(900)
angle = np.arcsin(-last.frame("start")[2, 2])
if problem.comm.rank == 0:
    ax = pyplot.figure(figsize=(7, 4), layout="constrained").add_subplot(xlabel="x in m", ylabel="z in m", aspect=1)
    for time, shape in zip(times, shapes, strict=True):
        ax.plot(shape[:, 0], shape[:, 2], color=pyplot.cm.viridis(time / 900))
    last_depth = -shapes[-1][-1, 2]
    Path("output").mkdir(exist_ok=True)
    ax.figure.savefig("output/towed_cable.png", dpi=150)
    print(f"{last.length:.1f} m leave the ship at {np.degrees(angle):.2f}°, and end {last_depth:.1f} m deep.")
    print("Wrote output/towed_cable.png.")
