"""CALLS: every other call on a small and a large input, to show how its cost grows."""

import math
import tempfile
from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from dynamics import belt_problem
from harness import fastest, print_header, print_row, timed
from large import LOOP_A
from vibration import running_beam

import rodfem as rf


@cache
def bent(cells):
    section = rf.Section.circle(0.01, E=1e8, rho=1e3)
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), section, cells=cells)
    load = rf.Parameter(2)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, load, 1))])
    return rf.steady(problem), problem, load


def query(name):
    def prepare(points):
        method, s = getattr(bent(100)[0], name), np.random.default_rng(0).random(points)
        return lambda: method(s)

    return prepare


def saving(path):
    return lambda cells: lambda: bent(cells)[0].save(path)


def loading(path):
    def prepare(cells):
        state, problem, _ = bent(cells)
        state.save(path)
        return lambda: rf.load(path, problem)

    return prepare


def modes(cells):
    return lambda: rf.modes(bent(cells)[0])


def sensitivity(cells):
    state, _, load = bent(cells)
    return lambda: rf.sensitivity(state, load).position("end")


def follow(cells):
    """Through the divergence of the running beam."""
    speed = rf.Parameter(0.5)
    state = rf.steady(running_beam(speed, cells, 4))
    return lambda: rf.follow(state, speed, to=1.1, count=3)


def floquet(cells):
    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=0.01, GJ=0.01, rhoA=1), cells=cells)
    pins, loads = [rf.Pin("start"), rf.Pin("end", slides=(1, 0, 0))], [rf.Force("end", (1, 0, 0))]
    state = rf.steady(rf.Problem(rod, lambda t: 0.5 + 0.05 * math.sin(5.3 * t), pins, loads, plane=(0, 0, 1)))
    return lambda: rf.floquet(state, 2 * math.pi / 5.3, count=2)


def struck(cells, **files):
    state = rf.steady(belt_problem(cells, 4))
    return lambda: rf.simulate(state, 4, 1e-5, **files)


def energy(cells):
    return struck(cells)().energy


def _print_growth(folder):
    points, cells, few_cells = ("points", 10**3, 10**6), ("cells", 100, 10**4), ("cells", 5, 50)
    calls = {
        "position": (query("position"), *points),
        "frame": (query("frame"), *points),
        "stress": (query("stress"), *points),
        "plot, to .png": (saving(folder / "rod.png"), *cells),
        "save .vtu": (saving(folder / "rod.vtu"), *cells),
        "save .csv": (saving(folder / "rod.csv"), *cells),
        "save a checkpoint": (saving(folder / "rod.npz"), *cells),
        "load a checkpoint": (loading(folder / "rod.npz"), *cells),
        "sensitivity": (sensitivity, *cells),
        "modes": (modes, "cells", 10, 1000),
        "follow": (follow, *few_cells),
        "floquet": (floquet, *few_cells),
        "energy of a history": (energy, *few_cells),
    }
    print_header("Other calls; an exponent of 1 is linear growth", "call", "small", "ms", "large", "ms", "exponent")
    for name, (prepare, unit, small, large) in calls.items():
        # Prepared anew for each try, since a history remembers its energy.
        short, long = (min(timed(prepare(size))[0] for _ in range(tries)) for size, tries in ((small, 3), (large, 2)))
        exponent = math.log(long / short, large / small)
        print_row(name, f"{small} {unit}", 1e3 * short, f"{large} {unit}", 1e3 * long, f"{exponent:.2f}")


def _print_shares(folder):
    columns = ("run", "alone, ms", "with 100 frames for ParaView", "their share", "with a checkpoint", "its share")
    print_header("Files written during a run", *columns)
    runs = {f"T1, {cells} cells": partial(struck, cells) for cells in (10, 100)}
    runs["LOOP A"] = partial(LOOP_A.ours, *LOOP_A.our_settings[1e-4])
    options = ({}, {"output": folder / "run.pvd"}, {"checkpoint": folder / "run.npz"})
    for name, prepare in runs.items():
        plain, *others = (fastest(prepare(**files), repeats=3, budget=1)[0] for files in options)
        print_row(name, 1e3 * plain, *(cell for total in others for cell in (1e3 * total, f"{1 - plain / total:.0%}")))


def growth():
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder:
        _print_growth(Path(folder))
        _print_shares(Path(folder))
