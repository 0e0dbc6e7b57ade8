"""Ring spinning: yarn runs from a guide to a traveller that circles the bobbin, and flies out into a balloon."""

import numpy as np

import rodfem as rf

# The balloon stands still in the frame of the traveller. The Coriolis force on the running yarn bends it sideways.
yarn = rf.Section(EI=1e-9, GJ=1e-9, rhoA=1)
rod = rf.Rod(rf.slack((0, 0, 0), (0.25, 0, 1), length=1.2, towards=(1, 0, 0)), yarn, "straight", cells=24)
guide, traveller = rf.Pin("start"), rf.Pin("end")
state = rf.steady(rf.Problem(rod, speed=0.2, supports=[guide, traveller], loads=[rf.RotatingFrame((0, 0, 1))]))

radius = np.linalg.norm(state.position(np.linspace(0, 1.2, 2001))[:, :2], axis=1).max()
tension, modes = state.tension("start"), rf.modes(state, count=3)
state.save("output/yarn_balloon.png")
if state.problem.comm.rank == 0:
    print(f"The balloon has the radius {radius:.5f}, and the tension at the guide is {tension:.5f}.")
    print(
        f"It is {'stable' if modes.stable else 'unstable'}, with the lowest frequencies {modes.frequencies.round(4)}."
    )
    print("Wrote output/yarn_balloon.png.")
