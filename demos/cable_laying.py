"""Laying a cable in 100 m of water, seen from the ship. A cross current carries it aside before it lands."""

import numpy as np

import rodfem as rf

# SI units, with z up from the surface. The ship sails towards -x, so water and seabed pass it towards +x.
speed, depth, gravity, bottom_tension = 1.0, 100, (0, 0, -9.81), 2000
water = rf.field(lambda x: (speed, np.interp(x[2], [-depth, -30, 0], [0, 0.4, 0.8]), 0))
seabed = rf.Plane((0, 0, -depth), (0, 0, 1), friction=0.5, velocity=(speed, 0, 0))
cable = rf.Section(EI=2e3, GJ=2e3, rhoA=10)
rod = rf.Rod(rf.slack((0, 0, 0), (240, 0, -depth), 270, towards=(-1, 0, -2)), cable, natural="straight")
loads = [
    rf.Gravity(gravity),
    rf.Buoyancy(rhoA=4, g=gravity),
    rf.Drag(normal=43, tangential=1, current=water),
    seabed,
    rf.Force("end", (bottom_tension, 0, 0)),
]
state = rf.steady(rf.Problem(rod, speed, supports=[rf.Pin("start")], loads=loads))

touchdown = state.contact(seabed).touchdown
astern, aside, _ = state.position(touchdown)
top_tension, penetration = state.tension("start"), state.penetration
state.save("output/cable_laying.png")
if state.problem.comm.rank == 0:
    print(f"{touchdown:.1f} m of cable hang from the ship, with {top_tension:.0f} N at the top.")
    print(f"It lands {astern:.1f} m astern and {aside:.2f} m to the side, and sinks in by {penetration:.1g} m.")
    print("Wrote output/cable_laying.png.")
