"""SPRING, CABLE and LOOP: large problems to 1e-4, each at two sets of inputs. large_inputs.py states them."""

import math
from functools import partial

import exudyn_large
import numpy as np
from contest import Contest
from large_inputs import ANSWERS, GRAVITY, INPUTS

import rodfem as rf

# (cells, degree, tol)
OURS = {
    "SPRING A": (514, 5, 1e-4),
    "SPRING B": (589, 5, 1e-4),
    "CABLE A": (46, 4, 1e-3),
    "CABLE B": (16, 5, 2e-3),
    "LOOP A": (8, 6, 3e-4),
    "LOOP B": (7, 7, 2e-4),
}
# (cells to a coil, load steps, Newton's tolerance) for a spring, and else (cells, steps, Newton's tolerance)
EXUDYN = {
    "SPRING A": (2.5, 1, 1e-3),
    "SPRING B": (3, 2, 1e-3),
    "CABLE A": (80, 15000, 1e-2),
    "CABLE B": (46, 9000, 1e-2),
    "LOOP A": (56, 18000, 1e-5),
    "LOOP B": (64, 18000, 1e-5),
}


def spring(given, cells, degree, tol):
    helix = rf.helix(given.radius, given.pitch, given.coils)
    rod = rf.Rod(helix, rf.Section(**given.stiffnesses), "drawn", cells=cells, degree=degree)
    supports = [rf.Clamp("start"), rf.Clamp("end", slides=(0, 0, 1))]
    problem = rf.Problem(rod, supports=supports, loads=[rf.Force("end", (0, 0, given.force))])
    return lambda: rf.steady(problem, tol=tol).position("end")[2] - given.coils * given.pitch


def cable(given, cells, degree, tol):
    # The rotary inertia is that of a radius of 2 cm. Exudyn's cable has none, which moves the answer by below 2e-5.
    section = rf.Section(EI=given.EI, GJ=given.EI, EA=given.EA, rhoA=given.rhoA, rhoI=1e-4 * given.rhoA)
    curve = rf.slack((0, 0, 0), (given.span, 0, 0), given.length, (0, 0, -1))
    rod = rf.Rod(curve, section, "straight", cells=np.linspace(0, given.length, cells + 1), degree=degree)
    supports = [rf.Pin("start"), rf.Pin("end", lambda t: (given.span, *given.offset(t, math.sin)))]
    problem = rf.Problem(rod, supports=supports, loads=[rf.Gravity((0, 0, -GRAVITY))])
    return lambda: rf.simulate(rf.steady(problem), given.until, tol).state(given.until).position(given.places)


def loop(given, cells, degree, tol, **files):
    section = rf.Section(EI=given.EI, GJ=given.EI, EA=given.EA, rhoA=1)
    problem = rf.Problem(rf.Rod(rf.circle(1), section, "straight", cells=cells, degree=degree), given.speed)

    def solve():
        history = rf.simulate(
            rf.steady(problem), given.until, tol, velocity=lambda s: (0, 0, given.velocity(s)), **files
        )
        return history.state(given.until).position(given.places)

    return solve


def _contest(name, title, ours, peer, scale):
    """The error is the largest distance from the answer, over `scale`."""

    def error(found):
        return np.linalg.norm(np.atleast_2d(found - np.array(ANSWERS[name])), axis=1).max() / scale

    ours, peer = partial(ours, INPUTS[name]), partial(peer, INPUTS[name])
    return Contest(f"{name}: {title}", error, ours, {1e-4: OURS[name]}, peer, {1e-4: EXUDYN[name]})


SPRING_A, SPRING_B = (
    _contest(name, "200 coils; the extension, relative", spring, exudyn_large.spring, ANSWERS[name])
    for name in ("SPRING A", "SPRING B")
)
CABLE_A, CABLE_B = (
    _contest(name, "3 km, shaken; seven places, over the stroke", cable, exudyn_large.cable, INPUTS[name].stroke)
    for name in ("CABLE A", "CABLE B")
)
LOOP_A, LOOP_B = (
    _contest(name, "a running ring in space; four places, over the radius", loop, exudyn_large.loop, 1)
    for name in ("LOOP A", "LOOP B")
)
