"""With no cells given, answers meet their tolerance and know their error."""

import numpy as np
import pytest
import ufl
from cases import (
    REFERENCES,
    X,
    Y,
    Z,
    bend,
    cantilever,
    catenary,
    coiled,
    error,
    heavy,
    moving_beam,
    ring,
    shooter,
    span,
    struck_belt,
    wire,
)
from verification import ROWS

import rodfem as rf


@pytest.mark.parametrize("name", ROWS)
def test_references_with_no_mesh(name):
    solve, expected, bound = ROWS[name]
    assert error(solve(cells=None, degree=None), expected) < bound


@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-8])
@pytest.mark.parametrize(
    "problem",
    [
        lambda **mesh: cantilever(50 * Y, **mesh),
        lambda **mesh: bend(600, **mesh),
        coiled,
        lambda **mesh: ring(20, **mesh),
        lambda **mesh: catenary(2, **mesh),
        heavy,
        lambda **mesh: shooter(0.005, **mesh),
    ],
)
def test_the_estimate_is_near_the_true_error(problem, tol):
    state, fine = rf.steady(problem(cells=None), tol=tol), rf.steady(problem(cells=96, degree=6))
    s = np.linspace(0, state.length, 2001)
    true = np.linalg.norm(state.position(s) - fine.position(s), axis=1).max() / state.length
    assert true < tol
    assert true / 10 < state.error < 10 * true


@pytest.mark.parametrize(("count", "tol"), [(3, 1e-3), (6, 1e-6), (20, 1e-6)])
def test_modes_refine_the_mesh(count, tol):
    found, k = (
        rf.modes(rf.steady(moving_beam(0, cells=None, plane=Z), tol=tol), count, tol),
        np.pi * np.arange(1, count + 1),
    )
    true = np.abs(found.frequencies / np.sqrt(k**2 + 0.01 * k**4) - 1).max()
    assert true < tol
    assert true / 10 < found.error < 10 * true


def test_clamp_moment_of_a_taut_flowing_cable():
    """Its ends leave the clamps at the angle θ of the catenary, by layers of the moment 2 √(EI T) sin(θ/2)."""
    a = 0.7  # the horizontal force; T less ρA v² shapes the cable
    span_length, tension, angle = 2 * a * np.arcsinh(0.5 / a), np.hypot(a, 0.5), np.arctan(0.5 / a)
    section = rf.Section(EI=1e-10 * tension, GJ=1e-10, rhoA=1)
    state = rf.steady(span(section, [rf.Clamp(0), rf.Clamp(1, span_length * X)], [rf.Gravity(-Y)], 2, cells=None))
    assert -state.moment(0)[2] == pytest.approx(2e-5 * tension * np.sin(angle / 2), rel=1e-4)
    assert len(state.vertices) < 100


def test_a_step_in_the_section_is_found():
    section = rf.Section(EI=rf.along(lambda s: 1 if s < 0.37 else 3), GJ=1)
    state = rf.steady(span(section, [rf.Clamp(0)], [rf.Moment(1, Z)], cells=None))
    assert np.arcsin(state.frame(1)[1, 2]) == pytest.approx(0.37 + 0.63 / 3, abs=1e-6)


def test_runs_refine_the_mesh():
    assert rf.simulate(wire(None), 1, 1e-5).state(1).position(1) == pytest.approx(
        [0.5901061, 0.7289055, 0.03435], abs=1e-4
    )
    history = rf.simulate(rf.steady(struck_belt(None, None)), 4, 1e-5)
    assert history.state(4).position(0.5)[1] == pytest.approx(0.01020813, abs=1e-4 * 0.0190815)


def test_a_coarse_mesh_of_the_user_is_kept_and_says_so():
    with pytest.warns(rf.UnresolvedWarning, match="steady state"):
        state = rf.steady(cantilever(10 * Y, 2, 2))
    assert len(state.vertices) == 3
    with pytest.warns(rf.UnresolvedWarning, match="modes"):
        rf.modes(rf.steady(moving_beam(0.5, cells=2, plane=Z)), 5)


def test_a_tolerance_that_cannot_be_reached():
    with pytest.raises(rf.SolveError, match=r"cannot be reached: the error is about \de-1\d"):
        rf.steady(cantilever(Y, None, 4), tol=1e-20)


def test_converge_against_an_exact_value(tmp_path):
    exact = [REFERENCES["cantilever_elastica"]["P=2"][axis] for axis in "xy"]
    study = rf.converge(lambda cells: rf.steady(cantilever(2 * Y, cells, 2)).position(1)[:2], [8, 16, 32], exact)
    assert study.orders == pytest.approx([4, 4], abs=0.1)
    assert not study.rounded.any()
    for suffix in ("csv", "tex", "png"):
        study.save(tmp_path / f"study.{suffix}")
    assert np.genfromtxt(tmp_path / "study.csv", delimiter=",", names=True)["error"] == pytest.approx(
        study.errors, rel=1e-3
    )
    assert (tmp_path / "study.tex").read_text().count(r"\\") == 4


def test_converge_extrapolates_and_sees_rounding():
    study = rf.converge(lambda cells: 2 + 3 / cells**2.5, cells=[3, 5, 11])
    assert (study.limit, *study.orders) == pytest.approx((2, 2.5, 2.5))
    study = rf.converge(lambda cells: 1 + cells**-12.0 + 1e-12, cells=[2, 4, 32, 64], exact=1)
    assert study.rounded.tolist() == [False, False, False, True]
    assert "rounding" in str(study)
    with pytest.raises(rf.InputError, match="from coarse to fine"):
        rf.converge(abs, cells=[8, 4, 2])


def test_manufactured_solution_with_flow_and_acceleration():
    def position(s, sin=np.sin):
        return 0.2 * sin(np.pi * s) ** 2, 0.1 * sin(2 * np.pi * s), s

    def quaternion(s):
        return 1 + 0 * s, 0.5 * s * (1 - s), s**2 * (1 - s), -s * (1 - s)

    def run(cells):
        section = rf.Section(EI=(1, 2), GJ=0.8, EA=60, GA=(30, 40), rhoA=1, rhoI=(0.01, 0.02))
        rod = rf.Rod(rf.line((0, 0, 0), Z, d1=X), section, (0.1, 0, 0.2), cells=cells, degree=2)
        load = rf.Manufactured(lambda s: position(s, ufl.sin), quaternion)
        return rf.steady(rf.Problem(rod, 2, [rf.Clamp("start"), rf.Clamp("end")], [load]), acceleration=3)

    assert rf.converge(run, cells=[16, 32, 64], exact=position).orders == pytest.approx([3, 3], abs=0.15)
