"""The user's functions on several ranks, of which some have no cells."""

import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Y, Z
from mpi4py import MPI

import rodfem as rf

PINS = [rf.Pin("start"), rf.Pin("end", slides=X)]


def beam(*loads, EI=1e6, supports=PINS, **mesh):
    rod = rf.Rod(rf.line(ORIGIN, 3 * X), rf.Section(EI=EI, GJ=1, rhoA=1), **mesh)
    return rf.Problem(rod, None, supports, loads, plane=Z)


@pytest.mark.parametrize("cells", [None, 1])
@pytest.mark.parametrize("patch", [rf.along(lambda s: 1.1 < s < 1.2), rf.field(lambda x: abs(x[0] - 1.15) < 0.05)])
def test_a_patch_is_found(patch, cells):
    state = rf.steady(beam(rf.LineLoad((0, patch, 0)), cells=cells))
    assert state.reaction("end").force[1] == pytest.approx(-0.1 * 1.15 / 3, rel=1e-8)
    assert state.error < 1e-6


def test_a_shape_that_a_function_of_time_returns():
    wave, omega = rf.along(lambda s: np.sin(np.pi * s / 3)), np.sqrt(10) * (np.pi / 3) ** 2
    problem = beam(rf.LineLoad(lambda t: (0, 1e-3 * np.sin(t) * wave, 0)), EI=10, cells=4)
    exact = 1e-3 * (np.sin(1) - np.sin(omega) / omega) / (omega**2 - 1)
    assert rf.simulate(problem, 1, 1e-4).state(1).position(1.5)[1] == pytest.approx(exact, rel=1e-3)


def test_a_sleeve_takes_its_share():
    class Sleeve(rf.Load):
        def energy(self, rod):
            return rod.value(3) * ufl.dot(rod.U, rod.U) / 2

    state = rf.steady(beam(Sleeve(), rf.Moment("end", Z), rf.Body("end", 2), EI=1, supports=[rf.Clamp(0)], cells=4))
    assert np.linalg.norm(state.curvature([0, 1, 3]), axis=1) == pytest.approx(0.25, rel=1e-4)
    assert state.energy().stored == pytest.approx(3 * 0.25**2 / 2, rel=1e-6)


@pytest.mark.parametrize("kind", [rf.along, rf.field])
def test_a_function_that_fails_on_one_rank_fails_on_all(kind):
    last = MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1
    with pytest.raises(rf.InputError, match="ZeroDivisionError"):
        rf.steady(beam(rf.LineLoad(Y * kind(lambda _: 1 / (not last)))))
