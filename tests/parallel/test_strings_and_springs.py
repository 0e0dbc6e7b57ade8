"""Strings and springs give on several ranks what they give on one."""

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z
from mpi4py import MPI

import rodfem as rf

COMMS = (MPI.COMM_WORLD, MPI.COMM_SELF)
PIN, DOWN = rf.Pin("start"), rf.Gravity(-Z)


def test_a_running_string_on_a_spring():
    spring = rf.Spring(0.4, 3, damping=0.1, to=(0.3, 0.4, 0), length=0.3)
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=0, EA=1e3, rhoA=1))
    found = []
    for comm in COMMS:
        state = rf.steady(rf.Problem(rod, 0.2, [PIN, rf.Pin("end", 0.8 * X)], [DOWN, spring], comm=comm))
        forces = [state.reaction(thing).force for thing in (spring, PIN)]
        found.append(np.concatenate([state.position(0.7), *forces, rf.modes(state, 3).eigenvalues]))
    assert found[0] == pytest.approx(found[1], abs=1e-6)


@pytest.mark.parametrize(("rhoA", "EA"), [(0, 100), (1, np.inf)])
def test_a_thrown_mass_flies_freely_on_its_slack_string(rhoA, EA):
    rod = rf.Rod(rf.line(ORIGIN, -Z), rf.Section(EI=0, EA=EA, rhoA=1e-6 * rhoA), cells=4)
    problem = rf.Problem(rod, None, [PIN], [rf.Body("end", 1), DOWN], Y)
    state = rf.simulate(problem, 0.2, 1e-3, velocity=rf.along(lambda s: 0.5 * s * Z)).state(0.2)
    assert state.position("end")[2] == pytest.approx(-1 + 0.5 * 0.2 - 0.2**2 / 2, abs=1e-4)


def test_every_rank_hears_that_a_string_would_collapse():
    upright = rf.Rod(rf.line(ORIGIN, Z), rf.Section(EI=0, rhoA=1), cells=2)
    with pytest.raises(rf.InputError, match="would need compression"):
        rf.steady(rf.Problem(upright, None, [PIN], [DOWN]))
