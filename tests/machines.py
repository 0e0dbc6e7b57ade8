"""Problems with obstacles, and the theory that they are tested against."""

import numpy as np
from cases import ORIGIN, X, Y, Z
from scipy.optimize import brentq

import rodfem as rf

MIDSPANS = [0.2, 0.85]  # of the slack and the tight span of the drive


def lay(speed, drawing="line", length=12, cells=None, **options):
    """A pipe from a pin at the height 5 onto a bed, which is the last of the loads."""
    curves = {
        "line": lambda: rf.line(5 * Y, (length**2 - 25) ** 0.5 * X),
        "level": lambda: rf.line(5 * Y, 5 * Y + length * X),
        "arc": lambda: rf.slack(5 * Y, 0.8 * length * X, length, -X - Y),
        "on the bed": lambda: rf.line(ORIGIN, length * X),
    }
    rod = rf.Rod(curves[drawing](), rf.Section(EI=1, GJ=1, rhoA=1), "straight", cells=cells)
    loads = [rf.Gravity(-Y), rf.Force("end", 2 * X), rf.Plane(ORIGIN, Y)]
    return rf.Problem(rod, speed, [rf.Pin("start", 5 * Y)], loads, **options)


def capstan(speed, wrap=np.pi, section=None, offset=0.0, **pulley):
    """A rope with the tension 10 at its start, round a post of radius 0.1, which is the last of the loads."""
    start, leaving = -(0.1 + offset) * Y, np.array([np.cos(wrap), np.sin(wrap), 0])
    arc = rf.arc(start, ORIGIN, Z, wrap)
    end = arc.position(np.array(arc.length))
    curve = rf.join(rf.line(start - 0.3 * X, start), arc, rf.line(end, end + 0.3 * leaving))
    rod = rf.Rod(curve, section or rf.Section(EI=1e-7, GJ=1e-7, rhoA=0.1), "straight")
    loads = [rf.Force("start", -10 * X), rf.Pulley(ORIGIN, Z, 0.1, 0.3, **pulley)]
    return rf.Problem(rod, speed, [rf.Pin("start", slides=X), rf.Pin("end")], loads, plane=Z)


def drive(torque=-12, omega=200, EI=1e-3, cells=None, redraw=None, plane=Z, **options):
    pulleys = [rf.Pulley(ORIGIN, Z, 0.05, 0.4, omega=omega), rf.Pulley(0.4 * X, Z, 0.08, 0.4, torque=torque)]
    curve = rf.belt(pulleys, length=1.1927666)
    rod = rf.Rod(redraw or curve, rf.Section(EI=EI, GJ=EI, EA=2e4, rhoA=0.1), "straight", cells=cells)
    return rf.Problem(rod, loads=pulleys, plane=plane, **options)


def limit_of_the_drive():
    """The torque at which a string creeps over the whole wrap of the driver."""
    tilt, EA, rhoA, friction = np.arcsin(0.03 / 0.4), 2e4, 0.1, 0.4
    wrap = np.pi - 2 * tilt

    def tensions(pressing):
        """Those that press on the pulleys, T − ρA v² (1 + T/EA), and the stretch that goes with them."""
        tight, speed = pressing * np.exp(friction * wrap), 10.0
        for _ in range(30):
            speed = 10 / (1 + (tight + rhoA * speed**2) / (EA - rhoA * speed**2))
        return tight, lambda force: 1 + (force + rhoA * speed**2) / (EA - rhoA * speed**2)

    def excess_length(slack):
        tight, stretch = tensions(slack)
        creeping = np.mean(1 / stretch(slack * np.exp(friction * wrap * (np.arange(1000) + 0.5) / 1000)))
        spans = 0.4 * np.cos(tilt) * (1 / stretch(slack) + 1 / stretch(tight))
        return spans + 0.13 * wrap * creeping + 0.08 * 4 * tilt / stretch(slack) - 1.1927666

    slack = brentq(excess_length, 10, 300)
    return 0.08 * (tensions(slack)[0] - slack)
