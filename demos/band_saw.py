"""How fast may a band saw run? Its frequencies up to the critical speed, and its buckled shape beyond."""

import numpy as np

import rodfem as rf

# A steel blade of 200 × 1.5 mm, stretched to 100 MPa between guides 1 m apart. SI units.
young, stress = 2.1e11, 1e8
blade = rf.Section.rectangle(width=0.2, height=0.0015, E=young, nu=0.3, rho=7850)
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0), d1=(0, 1, 0)), blade, cells=12)
guides = [rf.Hinge("start", axis=(0, 1, 0)), rf.Hinge("end", axis=(0, 1, 0), position=(1 + stress / young, 0, 0))]
speed = rf.Parameter(0, "speed in m/s")
state = rf.steady(rf.Problem(rod, speed, guides))

# A section with an outline knows that tension stiffens its torsion. Without that, it would twist away at 48 m/s.
straight = rf.follow(state, speed, to=130, stop="divergence", count=4)
critical_speed = straight.events[0].value
buckled = rf.follow(state, speed, to=130, switch=(0, 0, 1))
bow = buckled.states[-1].position(0.5)[2]

campbell = straight.plot_campbell()
bifurcation = buckled.plot_bifurcation(lambda state: 1000 * state.position(0.5)[2], "bow at midspan in mm")
buckled.states[-1].save("output/band_saw_buckled.vtu")
if state.problem.comm.rank == 0:
    campbell.savefig("output/band_saw_campbell.png", dpi=150)
    bifurcation.savefig("output/band_saw_bifurcation.png", dpi=150)
    print(f"At rest its lowest frequencies are {np.round(straight.frequencies[0] / (2 * np.pi), 1)} Hz.")
    print(f"It diverges at {critical_speed:.2f} m/s, and at 130 m/s it bows out by {1000 * bow:.2f} mm.")
    print("Wrote output/band_saw_*.")
