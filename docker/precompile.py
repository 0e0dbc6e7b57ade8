"""Solves tiny problems, so that the image holds the common forms, the linear solver and Matplotlib's fonts."""

from itertools import product

import matplotlib.font_manager  # noqa: F401

import rodfem as rf

# With and without rotary inertia, which has forms of its own.
sections = [rf.Section(EI=1, GJ=1, rhoA=1), rf.Section.circle(0.02, E=1e7, rho=1e3)]
supports = [rf.Clamp("start"), rf.Pin("end", slides=(1, 0, 0))]
loads = [
    rf.Gravity((0, -0.1, 0)),
    rf.Force("end", (1, 0, 0)),
    rf.LineLoad((0, lambda t: 0.1 * t**4, 0)),
    rf.Drag(normal=0.1, tangential=0.1),
    rf.InternalFlow(rhoA=0.1, speed=0.1),
]
# Given cells and an adapted mesh have different default degrees.
for section, cells, plane, speed in product(sections, [4, None], [None, (0, 0, 1)], [None, 0.1]):
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells)
    state = rf.steady(rf.Problem(rod, speed, supports, loads, plane=plane))
    rf.modes(state, count=2)
    rf.simulate(state, until=0.1)

driver = rf.Pulley((0, 0, 0), (0, 0, 1), radius=0.05, friction=0.4, omega=200)
driven = rf.Pulley((0.4, 0, 0), (0, 0, 1), radius=0.08, friction=0.4, torque=-12)
belt = rf.Rod(rf.belt([driver, driven], strain=0.015), rf.Section(EI=1e-3, GJ=1e-3, EA=2e4, rhoA=0.1), "straight")
rf.modes(rf.steady(rf.Problem(belt, loads=[driver, driven], plane=(0, 0, 1))), count=2)
