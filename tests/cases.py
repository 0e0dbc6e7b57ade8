"""The reference problems of docs/verification.md. Their values in references.json come from closed forms,
collocation and shooting, and owe nothing to rodfem."""

import json
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import ellipeinc, ellipkinc

import rodfem as rf

REFERENCES = json.loads(Path(__file__).with_name("references.json").read_text())
ORIGIN, X, Y, Z = np.zeros(3), *np.eye(3)
MUMPS = {"pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def error(found, expected):
    """The largest difference, over the largest expected entry."""
    return np.abs(np.subtract(found, expected)).max() / np.abs(expected).max()


def cantilever(force, cells=8, degree=None, section=None, **options):
    rod = rf.Rod(rf.line(ORIGIN, X, d1=Z), section or rf.Section(EI=1, GJ=1), cells=cells, degree=degree)
    return rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", force)], **options)


def bend(force, cells=8, degree=None, **options):
    section = rf.Section(EI=1e7 / 12, GJ=5e6 / 6, EA=1e7, GA=5e6)
    rod = rf.Rod(rf.arc(ORIGIN, 100 * X, -Z, np.pi / 4), section, "drawn", cells=cells, degree=degree)
    return rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", force * Z)], **options)


def coiled(cells=12, degree=None, **options):
    rod = rf.Rod(rf.line(ORIGIN, Z), rf.Section(EI=1, GJ=0.8), cells=cells, degree=degree)
    return rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Moment("end", (6, 0, 3))], **options)


def ring(EA=np.inf, rhoI=0, cells=8, degree=None, twist=0, **options):
    section = rf.Section(EI=1, GJ=0.8, EA=EA, rhoA=1, rhoI=rhoI)
    return rf.Problem(rf.Rod(rf.circle(1), section, "straight", twist, cells, degree), speed=1.5, **options)


def catenary(speed, cells=24, degree=None, support=rf.Pin, EI=1e-9, **options):
    section = rf.Section(EI=EI, GJ=EI, EA=50, rhoA=1)
    rod = rf.Rod(rf.slack(ORIGIN, X, 1.2, -Y), section, "straight", cells=cells, degree=degree)
    return rf.Problem(rod, speed, [support("start"), support("end")], [rf.Gravity(-Y)], **options)


def heavy(speed=3, rhoI=(0.01, 0.02), cells=24, degree=None, **options):
    section = rf.Section(EI=(1, 2), GJ=0.8, rhoA=1, rhoI=rhoI)
    rod = rf.Rod(rf.Curve.from_curvature((1.6, 0, 1.2), 1), section, "straight", cells=cells, degree=degree)
    return rf.Problem(rod, speed, [rf.Clamp("start"), rf.Clamp("end")], [rf.Gravity(-100 * X)], **options)


def shooter(EI, cells=48, degree=None, **options):
    center = np.array([np.sin(np.pi / 6), -np.cos(np.pi / 6), 0]) / (2 * np.pi)
    section = rf.Section(EI=EI, GJ=EI, rhoA=1)
    rod = rf.Rod(rf.arc(ORIGIN, center, -Z, 2 * np.pi), section, "straight", cells=cells, degree=degree)
    loads = [rf.Gravity(-Y), rf.Drag(tangential=0.5)]
    return rf.Problem(rod, 2, [rf.Clamp("start"), rf.Clamp("end")], loads, **options)


def shooter_guess():
    """A curve through the points that the listed tangent angles lead to."""
    angle = CubicSpline(np.linspace(0, 1, 11), REFERENCES["string_shooter"]["EI=0.001"]["angles"])
    middles = angle(np.arange(0.01, 1, 0.02))
    steps = 0.02 * np.column_stack([np.cos(middles), np.sin(middles), 0 * middles])
    return rf.spline(np.vstack([ORIGIN, np.cumsum(steps, axis=0)]))


def elastica_tip(force):
    """The tip (x, y) of the unit cantilever under a dead force along y, by elliptic integrals."""

    def integral(kind, m):
        return kind(np.pi / 2, m) - kind(np.arcsin((2 * m) ** -0.5), m)

    m = brentq(lambda m: integral(ellipkinc, m) - force**0.5, 0.5, 1 - 1e-15, xtol=1e-16, rtol=1e-15)
    return np.array([(2 * (2 * m - 1) / force) ** 0.5, 1 - 2 * integral(ellipeinc, m) / force**0.5])


def tangled(length=1.0, force=1.0, turn=None, shift=ORIGIN, cells=12, speed=0.7, **options):
    """A problem with no symmetry and nearly every feature, in any units and any place in space."""
    turn = np.eye(3) if turn is None else turn

    def place(*point):
        return turn @ np.array(point) * length + shift

    section = rf.Section(
        EI=np.array([1, 1.7]) * force * length**2,
        GJ=0.8 * force * length**2,
        EA=300 * force,
        GA=(200 * force, 150 * force),
        rhoA=force / length**2,
        rhoI=(0.01 * force, 0.02 * force),
    )
    curve = rf.arc(place(0, 0, 0), place(1, 0, 0), turn @ Z, 1.5, d1=turn @ (1, 0, 1))
    rod = rf.Rod(curve, section, np.array([0.3, 0, 0.2]) / length, 0.4, cells)
    supports = [
        rf.Clamp("start", rotation=turn @ (0.2, 0.1, 0)),
        rf.Pin(0.5 * length, slides=turn @ (1, -1, 0.3)),
        rf.Hinge("end", turn @ (0, 0.2, 1), position=place(0.85, -0.95, 0.1), slides=turn @ (1, 0.2, 0)),
    ]
    loads = [
        rf.Gravity(turn @ (0, 1, -3) * length),
        rf.Force(length, turn @ (1, 0, 2) * force, follower=True),
        rf.Moment(0.25 * length, turn @ (0.3, 0.2, 0) * force * length),
        rf.Drag(force / length**3, 0.3 * force / length**3, current=turn @ (0.5, 0, 0.5) * length),
    ]
    return rf.Problem(rod, speed * length, supports, loads, **options)


def span(section, supports, loads=(), speed=None, cells=12, degree=None, **options):
    rod = rf.Rod(rf.line(ORIGIN, X, d1=Z), section, cells=cells, degree=degree)
    return rf.Problem(rod, speed, supports, loads, **options)


def moving_beam(speed, support=rf.Pin, section=None, tension=1, **options):
    section = section or rf.Section(EI=0.01, GJ=0.01, rhoA=1)
    return span(section, [support("start"), support("end", slides=X)], [rf.Force("end", tension * X)], speed, **options)


def hose(speed, beta, **options):
    return span(rf.Section(EI=1, GJ=1, rhoA=1 - beta), [rf.Clamp(0)], [rf.InternalFlow(beta, speed)], **options)


def arch(load, stiffness=np.inf, cells=32, degree=None, **options):
    half = np.radians(107.5)
    curve = rf.arc((-np.sin(half), np.cos(half), 0), ORIGIN, -Z, 2 * half)
    rod = rf.Rod(curve, rf.Section(EI=1, GJ=1, EA=stiffness, GA=stiffness), "drawn", cells=cells, degree=degree)
    return rf.Problem(rod, None, [rf.Pin("start"), rf.Clamp("end")], [rf.Force(half, -load * Y)], plane=Z, **options)


def balloon(speed, omega=1, cells=24, degree=None, **options):
    section = rf.Section(EI=1e-9, GJ=1e-9, rhoA=1)
    rod = rf.Rod(rf.slack(ORIGIN, (0.25, 0, 1), 1.2, X), section, "straight", cells=cells, degree=degree)
    return rf.Problem(rod, speed, [rf.Pin("start"), rf.Pin("end")], [rf.RotatingFrame(omega * Z)], **options)


def wire(cells=3, degree=None, **options):
    """A steel wire that a tip force swings far in space."""
    section = rf.Section.circle(2e-3, E=2.1e11, nu=0.3, rho=7850, shear_factor=0.9)
    force = (0, lambda t: 4 * np.sin(np.pi * t / 0.4) ** 2, lambda t: 3 * np.sin(np.pi * t / 0.8) ** 2)
    return span(section, [rf.Clamp("start")], [rf.Force("end", force)], cells=cells, degree=degree, **options)


def struck_belt(cells=3, degree=6, **options):
    section, pins = rf.Section(EI=0.01, GJ=0.01, EA=1e4, rhoA=1), [rf.Pin("start"), rf.Pin("end", 1.0001 * X)]
    pulse = rf.LineLoad((0, lambda t: 0.5 * np.sin(np.pi * t) ** 2 * (t < 1), 0))
    return span(section, pins, [pulse], 0.5, cells, degree, plane=Z, **options)


def deploying(load, cells=6, **options):
    pulse = rf.LineLoad((0, lambda t: load * np.sin(np.pi * t) ** 4 * (t < 1), 0))
    return span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp("start")], [pulse], (0.5, 0), cells, **options)
