"""Times rodfem beside Exudyn and PyElastica: python benchmarks/run.py [CASE ...]"""

import argparse
import importlib
import os
import sys

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from harness import MISSES

# Modules are named and not imported, since S2's fresh processes load this file and must hold one solver only.
CONTESTS = {
    "S1": ("statics.S1",),
    "E1": ("vibration.E1", "vibration.E1_DIAGRAM"),
    "D1": ("dynamics.D1",),
    "T1": ("dynamics.T1",),
    "B1": ("drive.B1",),
    "SPRING": ("large.SPRING_A", "large.SPRING_B"),
    "CABLE": ("large.CABLE_A", "large.CABLE_B"),
    "LOOP": ("large.LOOP_A", "large.LOOP_B"),
}
SMALL = ("S1", "D1", "T1", "E1")


def find(name):
    module, member = name.split(".")
    return getattr(importlib.import_module(module), member)


def contests(*cases):
    return [find(name) for case in cases for name in CONTESTS[case]]


def cases(huge):
    return {
        **{case: lambda case=case: find("contest.against_exudyn")(*contests(case)) for case in CONTESTS},
        "DEFAULTS": lambda: find("contest.against_defaults")(*contests(*SMALL)),
        "S2": lambda: find("scaling.per_unknown")(huge),
        "RANKS": lambda: find("scaling.two_ranks")(),
        "MODEL": lambda: find("cost_model.many_ranks")(),
        "SWEEP": lambda: find("sweeps.sweep")(),
        "START": lambda: find("startup.first_answer")(),
        "CALLS": lambda: find("calls.growth")(),
        "ELASTICA-S1": lambda: find("elastica_cases.bend")(),
        "ELASTICA-D1": lambda: find("elastica_cases.wire")(),
        "CURVES": lambda: find("curves.draw")({case: contests(case)[0] for case in SMALL}),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(cases(False))}; by default all")
    parser.add_argument("--huge", action="store_true", help="take S2 to 1e7 unknowns, for rodfem alone (8 GB)")
    arguments = parser.parse_args()
    known = cases(arguments.huge)
    chosen = [name.upper() for name in arguments.cases] or list(known)
    if unknown := set(chosen) - set(known):
        parser.error(f"no such case: {', '.join(unknown)}")
    for name in chosen:
        known[name]()
    if MISSES:
        sys.exit(f"\nThese runs missed their tolerance, so their ratios do not count: {'; '.join(MISSES)}")
