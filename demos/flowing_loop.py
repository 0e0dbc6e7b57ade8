"""The string shooter: two wheels drive a loop of string, and air drag holds it up.

Run it with `./run python demos/flowing_loop.py`, or under `mpiexec -n 2`. It writes to `output/`.
"""

import numpy as np

import rodfem as rf

# A loop of length 1 leaves the wheels at 30° above the horizontal and comes back to them. Draw it as a circle.
launch = np.radians(30)
center = np.array([np.sin(launch), -np.cos(launch), 0]) / (2 * np.pi)
loop = rf.arc(start=(0, 0, 0), center=center, axis=(0, 0, -1), angle=2 * np.pi)
rod = rf.Rod(loop, rf.Section(EI=0.005, GJ=0.005, rhoA=1), natural="straight", cells=48)

# The clamps stay put while the string runs through them.
outlet, inlet = rf.Clamp("start"), rf.Clamp("end")
loads = [rf.Gravity((0, -1, 0)), rf.Drag(tangential=0.5)]
state = rf.steady(rf.Problem(rod, speed=2, supports=[outlet, inlet], loads=loads))

midpoint, tensions = state.position(0.5), state.tension([0, 1])
for suffix in ("png", "vtu", "csv"):
    state.save(f"output/flowing_loop.{suffix}")
if state.problem.comm.rank == 0:
    print(f"The middle of the loop is at x = {midpoint[0]:.6f}, y = {midpoint[1]:.6f}.")
    print(f"The tension is {tensions[0]:.6f} leaving the wheels and {tensions[1]:.6f} coming back.")
    print("Wrote output/flowing_loop.png, .vtu and .csv.")
