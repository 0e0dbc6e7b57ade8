"""With any `petsc_options` the answer is right, or there is an error that names them."""

import numpy as np
import pytest
from cases import MUMPS, X, Y, Z, cantilever, elastica_tip, error, span

import rodfem as rf
from rodfem.linalg import chain

HEAVY = rf.Section(EI=1, GJ=1, rhoA=1)
FREQUENCIES = np.array([1.875104068712, 4.694091132974]) ** 2  # of a cantilever
SOUND = [
    {"ksp_type": "gmres"},
    {"ksp_type": "bcgs", "-ksp_rtol": 0.5, "ksp_max_it": 1e2},
    {"ksp_type": "richardson", "ksp_richardson_scale": 0.999, "ksp_rtol": 1e-2},
    MUMPS | {"mat_mumps_icntl_14": np.int64(300), "ksp_error_if_not_converged": True, "ksp_monitor": False},
]
UNSOUND = [
    {"ksp_type": "gmres", "ksp_atol": 1e-2},
    {"ksp_type": "gmres", "pc_type": "none", "ksp_max_it": 5},
    {"pc_type": "jacobi"},
    {"pc_type": "cholesky", "pc_factor_mat_solver_type": "mumps"},
]


def tip(options):
    return rf.steady(cantilever(3 * Y, 16, plane=Z), petsc_options=options).position(1)[:2]


def frequencies(options, cells=16):
    state = rf.steady(span(HEAVY, [rf.Clamp(0)], cells=cells, plane=Z))
    return rf.modes(state, 2, petsc_options=options).frequencies


@pytest.mark.parametrize("options", SOUND)
def test_loose_solves_are_refined(options):
    assert error(tip(options), elastica_tip(3)) < 1e-9
    assert error(frequencies(options), FREQUENCIES) < 1e-8


@pytest.mark.parametrize("options", UNSOUND)
@pytest.mark.parametrize(("ask", "expected"), [(tip, elastica_tip(3)), (frequencies, FREQUENCIES)])
def test_unsuited_solvers_give_no_wrong_answer(ask, expected, options):
    try:
        assert error(ask(options), expected) < 1e-8
    except rf.InputError as refusal:
        assert next(iter(options)) in str(refusal)


def test_follow_with_a_krylov_solver():
    """Its three operators share one set of blocks."""
    load = rf.Parameter(2.0)
    state = rf.steady(cantilever(-load * X, section=HEAVY, plane=Z))
    path = rf.follow(state, load, 3, count=2, petsc_options={"ksp_type": "gmres"})
    assert [event.value for event in path.events] == pytest.approx([np.pi**2 / 4])


@pytest.mark.parametrize(
    "options",
    [
        {"snes_rtol": 1e-3},
        {"snes_atol": 1e-3},
        {"snes_stol": 1e-3},
        {"snes_linesearch_type": "bt"},
        {"snes_linesearch_damping": 0.5},
        {"snes_lag_jacobian": 3},
        {"snes_monitor_everything": None},
        {"kps_type": "gmres"},
        {"ksp_gmres_restart": 5},
        {"mat_mumps_icntl_14": 100},
        {"eps_tol": 1e-8},
        {"ksp_type gmres": None},
    ],
)
def test_options_that_would_do_nothing_or_harm_are_refused(options):
    with pytest.raises(rf.InputError, match=next(iter(options))):
        tip(options)


@pytest.mark.parametrize("key", ["snes_monitor", "eps_tolerance"])
def test_modes_refuses_what_it_does_not_read(key):
    with pytest.raises(rf.InputError, match=key):
        frequencies({key: None})


def test_a_dense_eigenproblem_takes_the_options_of_a_large_one():
    assert error(frequencies({"eps_monitor": None}, cells=2), FREQUENCIES) < 1e-2


def test_monitors(capfd):
    frequencies({"ksp_monitor": True})
    assert "KSP Residual norm" in capfd.readouterr().out
    tip({"-snes_monitor": True, "snes_linesearch_type": "basic"})
    assert "SNES Function norm" in capfd.readouterr().out


def test_the_default_solver_is_checked_too(monkeypatch):
    state, solve = rf.steady(span(HEAVY, [rf.Clamp(0)], plane=Z)), chain.ChainSolver.solve
    monkeypatch.setattr(chain.ChainSolver, "solve", lambda self, b: solve(self, b) + 0.01 * b)
    with pytest.raises(rf.SolveError, match="accuracy"):
        rf.modes(state)


@pytest.mark.parametrize("options", [MUMPS, {"ksp_type": "gmres"}])
def test_runs_and_multipliers_are_the_same_with_the_solvers_of_petsc(options):
    modes = rf.modes(state := rf.steady(span(HEAVY, [rf.Clamp(0)], cells=6, plane=Z)), 1)
    swung = rf.simulate(modes.excite(0, 1e-5), 1, petsc_options=options).state(1)
    assert swung.position(1)[1] == pytest.approx(1e-5 * np.cos(FREQUENCIES[0]), rel=1e-5)
    multiplier = rf.floquet(state, 0.1, 2, options).multipliers[0]
    assert multiplier == pytest.approx(np.exp(0.1j * FREQUENCIES[0]), abs=1e-6)


def test_a_run_refuses_a_misspelt_option_before_its_first_step():
    state = rf.steady(span(HEAVY, [rf.Clamp(0)], cells=4, plane=Z))
    with pytest.raises(rf.InputError, match="ksp_typo"):
        rf.simulate(state, 1, stop=lambda _: pytest.fail("it has begun"), petsc_options={"ksp_typo": "gmres"})
