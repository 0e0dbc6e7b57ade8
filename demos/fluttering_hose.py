"""A hose that is held at one end starts to flutter when the water in it runs fast enough."""

import rodfem as rf

# A fifth of the mass is water. The wall is at rest.
speed = rf.Parameter(0, "speed of the water")
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1, rhoA=0.8), cells=12)
problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.InternalFlow(0.2, speed)], plane=(0, 0, 1))

path = rf.follow(rf.steady(problem), speed, to=14, count=3)
onset = path.events[0]
modes = rf.modes(onset.state, count=3)
modes.animate(abs(modes.damping_ratios).argmin(), "output/fluttering_hose.gif")

locus = path.plot_root_locus()
if problem.comm.rank == 0:
    locus.savefig("output/fluttering_hose_roots.png", dpi=150)
    print(f"Flutter starts at the speed {onset.value:.5f}, with the circular frequency {onset.frequency:.5f}.")
    print("Wrote output/fluttering_hose.gif and output/fluttering_hose_roots.png.")
