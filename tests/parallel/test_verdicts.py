"""Stability, chosen modes and multipliers on several ranks."""

import numpy as np
import pytest
from cases import REFERENCES, X, Z, hose, span
from mpi4py import MPI

import rodfem as rf

PINS = [rf.Pin(0), rf.Pin(1, slides=X)]


def test_one_rank_alone_can_read_the_verdict():
    speed = rf.Parameter(1.01 * REFERENCES["pipe_conveying_fluid"]["beta=0.2"]["U"])
    state = rf.steady(hose(speed, 0.2, cells=None, plane=Z))
    found, path = rf.modes(state, 1), rf.campbell(state, speed, [0.98 * speed.value, speed.value], 1)
    if MPI.COMM_WORLD.rank == 0:
        assert (found.stable, len(found.growing), path.stable.tolist()) == (False, 1, [True, False])


def test_modes_near_a_frequency_with_little_damping():
    state = rf.steady(span(rf.Section(EI=1, GJ=1, rhoA=1), PINS, [rf.Drag(normal=60, exponent=1)], cells=None, plane=Z))
    found = rf.modes(state, 2, near=200, max_damping=0.1)
    assert found.eigenvalues == pytest.approx(-30 + 1j * np.sqrt((np.pi * np.array([6, 7])) ** 4 - 900), rel=1e-6)


def test_parametric_resonance():
    pull, section = rf.Force("end", X), rf.Section(EI=0.01, GJ=0.01, rhoA=1)
    problem = span(section, PINS, [pull], lambda t: 0.5 + 0.05 * np.sin(5.3 * t), 8, plane=Z)
    expected = REFERENCES["parametric_resonance"]["Omega=5.3 c=0"]["largest_modulus"]
    assert abs(rf.floquet(rf.steady(problem), 2 * np.pi / 5.3).multipliers[0]) == pytest.approx(expected, abs=1e-6)
