"""Rods so limp that they are strings, against the integral of the string's own equation."""

import numpy as np
import pytest
from cases import ORIGIN, X, Z
from scipy.integrate import quad_vec
from scipy.optimize import fsolve

import rodfem as rf

EA, END = 1e3, np.array([0.6, 0.3, 0.4])


def exact_midpoint(wind):
    def position(s, first_force):
        def tangent(s):
            force = first_force + np.array([0, wind * (s - s * s), s])
            return force / np.linalg.norm(force) + force / EA

        return quad_vec(tangent, 0, s, epsabs=1e-12)[0]

    return position(0.5, fsolve(lambda force: position(1, force) - END, [0.2, 0, -0.2]))


def string(EI, curve, wind):
    rod = rf.Rod(curve, rf.Section(EI=EI, GJ=EI, EA=EA, rhoA=1), "straight")
    loads = [rf.Gravity(-Z), rf.LineLoad((0, wind * rf.along(lambda s: 2 * s - 1), 0))]
    return rf.Problem(rod, supports=[rf.Pin("start"), rf.Pin("end", END)], loads=loads)


@pytest.mark.parametrize("EI", [1e-9, 1e-11])
def test_a_string_that_is_drawn_straight_is_carried_into_space(EI):
    state = rf.steady(string(EI, rf.line(ORIGIN, X), 1))
    assert state.position(0.5) == pytest.approx(exact_midpoint(1), abs=2e-6)


def test_the_steps_along_a_path_do_not_grow_in_number_as_the_bending_stiffness_vanishes():
    wind = rf.Parameter(0.1)
    stiff, limp = (
        rf.follow(rf.steady(string(EI, rf.slack(ORIGIN, END, 1, -Z), wind)), wind, 2) for EI in (1e-6, 1e-11)
    )
    assert limp.states[-1].position(0.5) == pytest.approx(exact_midpoint(2), abs=2e-6)
    assert len(limp.states) < 3 * len(stiff.states)
