"""No analysis keeps its system, or anything of PETSc or MPI, on one rank or on several."""

import gc
import traceback

import pytest
from cases import MUMPS, X, Y, Z, cantilever, ring, span
from machines import capstan
from petsc4py import PETSc

import rodfem as rf
from rodfem.core.system import System
from rodfem.linalg.solver import LinearSolver
from rodfem.parts import solution

LOAD = rf.Parameter(1.0)
HEAVY = rf.Section(EI=1, GJ=1, rhoA=1)


def beam():
    return cantilever((0, LOAD, 0), section=HEAVY, plane=Z)


def fails(error, analysis):
    with pytest.raises(error):
        analysis()


def interrupted():
    """By a user's function, inside a callback of the SNES."""

    def wind(x):
        if any(frame.f_code.co_name == "_evaluate" for frame, _ in traceback.walk_stack(None)):
            raise KeyboardInterrupt
        return 0, 1 + x[0], 0

    fails(KeyboardInterrupt, lambda: rf.steady(span(HEAVY, [rf.Clamp(0)], [rf.LineLoad(rf.field(wind))], plane=Z)))


ANALYSES = {
    "gauges": lambda: rf.steady(ring()),
    "contact": lambda: rf.steady(capstan(1)),
    "MUMPS": lambda: rf.modes(rf.steady(beam(), petsc_options=MUMPS), 2, petsc_options=MUMPS),
    "follow": lambda: rf.follow(rf.steady(beam()), LOAD, 1.2, count=2),
    "campbell": lambda: rf.campbell(rf.steady(beam()), LOAD, [1.1], count=2),
    "sensitivity": lambda: rf.sensitivity(rf.modes(rf.steady(beam()), 2), LOAD),
    "simulate": lambda: rf.simulate(rf.steady(beam()), 0.01),
    "floquet": lambda: rf.floquet(rf.steady(beam()), 0.01),
    "no steady state": lambda: fails(rf.InputError, lambda: rf.steady(span(HEAVY, [], [rf.Force(0, X + Y)], plane=Z))),
    "bad option": lambda: fails(rf.InputError, lambda: rf.steady(beam(), petsc_options={"ksp_type": "none such"})),
    "interrupt": interrupted,
}


def alive():
    solution._idle.clear()  # the last two systems are kept on purpose
    gc.collect()
    objects = gc.get_objects()
    solvers = sum(issubclass(type(item), System | LinearSolver) for item in objects)
    return solvers, sum(issubclass(type(item), PETSc.Object) and bool(item.handle) for item in objects)


@pytest.mark.parametrize("name", ANALYSES)
def test_nothing_outlives_an_analysis(name):
    before = alive()
    ANALYSES[name]()
    assert alive() == before
