"""Writes docs/verification.md: python tests/verification.py"""

import warnings
from pathlib import Path

import cases
import machines
import numpy as np
from cases import REFERENCES as KNOWN
from cases import X, Y, Z

import rodfem as rf

ROUND = rf.Section(EI=1, GJ=1, rhoA=1)


def event(problem_of, start, to, kind):
    parameter = rf.Parameter(start)
    return rf.follow(rf.steady(problem_of(parameter)), parameter, to, stop=kind, count=2).events[-1].value


def frequency(problem, number):
    return rf.modes(rf.steady(problem), number).frequencies[-1]


def michell(twist, **mesh):
    return rf.Problem(rf.Rod(rf.circle(1), rf.Section(EI=1, GJ=0.8), "straight", twist, **mesh))


def stubby(**mesh):
    section = rf.Section(EI=0.01, GJ=0.01, GA=1.25, rhoA=1, rhoI=0.0025)
    return cases.moving_beam(0.45, rf.Clamp, section, 0.2, plane=Z, **mesh)


def column(load, **mesh):
    return cases.span(ROUND, [rf.Clamp(0)], [load], plane=Z, **mesh)


# By its description: how to get the number on a mesh, its reference, and the error that is allowed.
ROWS = {
    "Cantilever under the tip force 10: deflection": (
        lambda **m: rf.steady(cases.cantilever(10 * Y, **m)).position(1)[1],
        KNOWN["cantilever_elastica"]["P=10"]["y"],
        1e-6,
    ),
    "45° bend under the load 600: height of the tip": (
        lambda **m: rf.steady(cases.bend(600, **m)).position("end")[2],
        KNOWN["bend_45_degrees"]["P=600"][2],
        1e-6,
    ),
    "Helix from an end moment: x of the tip": (
        lambda **m: rf.steady(cases.coiled(**m)).position(1)[0],
        KNOWN["helix_from_end_moment"]["tip"][0],
        1e-6,
    ),
    "Flowing extensible ring: tension": (
        lambda **m: rf.steady(cases.ring(20, **m)).tension(1),
        KNOWN["flowing_ring"]["extensible_tension"],
        1e-6,
    ),
    "Flowing catenary, a string: sag": (
        lambda **m: -rf.steady(cases.catenary(2, **m)).position(0.6)[1],
        KNOWN["flowing_catenary"]["v=2"]["sag"],
        1e-6,
    ),
    "Heavy accelerating rod in space: inlet force": (
        lambda **m: rf.steady(cases.heavy(**m), acceleration=10).force(0)[0],
        KNOWN["heavy_accelerating_rod"]["full"]["n0"][0],
        1e-6,
    ),
    "String shooter at EI = 0.005: outlet moment": (
        lambda **m: rf.steady(cases.shooter(0.005, **m)).moment(1)[2],
        KNOWN["string_shooter"]["EI=0.005"]["mL"],
        1e-6,
    ),
    "String shooter at EI = 0.001, from a guess: outlet moment": (
        lambda **m: rf.steady(cases.shooter(0.001, **m), cases.shooter_guess()).moment(1)[2],
        KNOWN["string_shooter"]["EI=0.001"]["mL"],
        1e-6,
    ),
    "Yarn balloon, a string: guide tension": (
        lambda **m: rf.steady(cases.balloon(0.2, **m)).tension(0),
        KNOWN["yarn_balloon"]["v=0.2"]["guide_tension"],
        1e-6,
    ),
    "Moving beam: third frequency": (
        lambda **m: frequency(cases.moving_beam(0.5, plane=Z, **m), 3),
        KNOWN["moving_beam"]["pinned"]["frequencies v=0.5"][2],
        1e-6,
    ),
    "Moving clamped Timoshenko beam: third frequency": (
        lambda **m: frequency(stubby(**m), 3),
        KNOWN["moving_stubby_beam"]["timoshenko clamped full"][2],
        1e-6,
    ),
    "Flowing ring: slowest wave": (
        lambda **m: frequency(cases.ring(**m), 1),
        -KNOWN["flowing_ring"]["in_plane n=2"][0],
        1e-6,
    ),
    "Greenhill's column: buckling weight": (
        lambda **m: event(lambda w: column(rf.Gravity(-w * X), **m), 7, 9, "divergence"),
        KNOWN["greenhill_column"]["w"],
        1e-6,
    ),
    "Michell's ring: buckling twist": (
        lambda **m: event(lambda twist: michell(twist, **m), 12, 15, "divergence"),
        KNOWN["michell_ring"]["total_twist"],
        1e-6,
    ),
    "Deep arch: limit load": (
        lambda **m: event(lambda load: cases.arch(load, **m), 0, 10, "fold"),
        KNOWN["deep_arch"]["kirchhoff"]["limit_load"],
        1e-6,
    ),
    "Beck's column: flutter load": (
        lambda **m: event(lambda load: column(rf.Force(1, -load * X, True), **m), 15, 22, "flutter"),
        KNOWN["beck_column"]["load"],
        1e-6,
    ),
    "Moving beam: flutter speed": (
        lambda **m: event(lambda v: cases.moving_beam(v, plane=Z, **m), 1, 1.25, "flutter"),
        KNOWN["moving_beam"]["pinned"]["flutter_speed"],
        1e-6,
    ),
    "Pipe conveying fluid: flutter speed": (
        lambda **m: event(lambda v: cases.hose(v, 0.2, plane=Z, **m), 10, 14, "flutter"),
        KNOWN["pipe_conveying_fluid"]["beta=0.2"]["U"],
        1e-6,
    ),
}


def pulsating(**mesh):
    state = rf.steady(cases.moving_beam(lambda t: 0.5 + 0.05 * np.sin(5.3 * t), plane=Z, **mesh))
    return abs(rf.floquet(state, 2 * np.pi / 5.3, 2).multipliers[0])


def deployed(**mesh):
    return 1e4 * rf.simulate(cases.deploying(1e-4, plane=Z, **mesh), 2, 1e-7).state(2).position("end")[1]


IN_TIME = {
    "Parametric resonance: largest multiplier": (
        pulsating,
        KNOWN["parametric_resonance"]["Omega=5.3 c=0"]["largest_modulus"],
        1e-6,
    ),
    "Deploying cantilever: tip at t = 2": (deployed, KNOWN["deploying_cantilever"]["v=0.5"][2], 1e-6),
}


def touchdown(**mesh):
    state = rf.steady(problem := machines.lay(1, plane=Z, **mesh))
    return state.contact(problem.loads[-1]).touchdown


IN_CONTACT = {
    "Laid pipe: suspended length": (touchdown, KNOWN["j_lay"]["v=1"]["suspended_length"]),
    "Capstan with its centrifugal term: outlet tension": (
        lambda: rf.steady(machines.capstan(3)).tension("end"),
        0.9 + 9.1 * np.exp(0.3 * np.pi),
    ),
    "Two-pulley drive, a string: slack tension": (
        lambda: rf.steady(machines.drive(EI=1e-8)).tension(0.2),
        KNOWN["two_pulley_creep"]["slack"],
    ),
}
HEAD = """# Verification

`./run python tests/verification.py` writes this page. The problems are stated in `tests/cases.py` and
`tests/machines.py`, and the tests check many more values of each. The references are closed forms, or come from
collocation, shooting or Galerkin methods that share no code with rodfem. Strings are solved as rods with a tiny EI.

Each value is from default settings with no mesh given, but for a `tol` of 1e-7 in time. The order is that between
32 and 64 cells of degree 2, and is 4 at a vertex of a smooth problem.

| problem and value | rodfem | reference | relative error | order |
|---|---|---|---|---|
"""

if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.UnresolvedWarning)
    lines = []
    for name, (solve, expected, _) in (ROWS | IN_TIME).items():
        value = solve(cells=None, degree=None)
        study = rf.converge(lambda cells, solve=solve: solve(cells=cells, degree=2), [32, 64], expected)
        lines.append(
            f"| {name} | {value:.10g} | {expected:.10g} | {abs(value / expected - 1):.0e} | {study.orders[0]:.1f} |\n"
        )
    for name, (solve, expected) in IN_CONTACT.items():
        lines.append(f"| {name} | {(value := solve()):.7g} | {expected:.7g} | {abs(value / expected - 1):.0e} | |\n")
    (Path(__file__).parent.parent / "docs" / "verification.md").write_text(HEAD + "".join(lines), encoding="utf-8")
