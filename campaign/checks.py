"""Checks that need no reference. Each gives a ratio, and fails if that is over its limit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

import rodfem as rf
from campaign.balance import imbalance
from campaign.trial import TOL, Answer, Trial
from rodfem.algebra import Array

# Rounding and the solvers' own tolerances leave this much, so a smaller estimate counts as this.
POSITION_FLOOR = 1e-10
EIGENVALUE_FLOOR = 1e-9

OTHER_COUNTS = 1, 16


class Check(NamedTuple):
    ratio: Callable[[Trial], float]
    limit: float
    has_answer: bool  # of the problems that it is for


CHECKS: dict[str, Check] = {}


def check[F: Callable[[Trial], float]](name: str, limit: float, has_answer: bool = True) -> Callable[[F], F]:
    """Add a check. Its name heads a column of the report, and its docstring explains it there."""

    def add(ratio: F) -> F:
        CHECKS[name] = Check(ratio, limit, has_answer)
        return ratio

    return add


@check("balance", limit=10)  # drag follows the frames, which are only held to 5 tol
def balance(trial: Trial) -> float:
    """What the reactions leave of the loads, in force and moment, over tol."""
    return imbalance(trial.model, trial.default.state) / TOL


@check("r/est", limit=3)
def positions_within_estimate(trial: Trial) -> float:
    """How far tol/100 moves the positions, over state.error."""
    return _distance(trial.default, trial.finer) / max(trial.default.state.error, POSITION_FLOOR)


@check("r/tol", limit=1)
def positions_within_tol(trial: Trial) -> float:
    """How far tol/100 moves the positions, over tol."""
    return _distance(trial.default, trial.finer) / TOL


@check("λ/est", limit=3)
def eigenvalues_within_estimate(trial: Trial) -> float:
    """How far tol/100 moves the eigenvalues, over modes.error."""
    return _detuning(trial.default, trial.finer) / max(trial.default.modes.error, EIGENVALUE_FLOOR)


@check("λ/tol", limit=1)
def eigenvalues_within_tol(trial: Trial) -> float:
    """How far tol/100 moves the eigenvalues, over tol."""
    return _detuning(trial.default, trial.finer) / TOL


@check("r/half", limit=3)
def positions_on_halved_cells(trial: Trial) -> float:
    """How far halved cells move the positions, over state.error."""
    return _distance(trial.default, trial.halved) / max(trial.default.state.error, POSITION_FLOOR)


@check("λ/half", limit=3)
def eigenvalues_on_halved_cells(trial: Trial) -> float:
    """How far halved cells move the eigenvalues, over modes.error."""
    return _detuning(trial.default, trial.halved) / max(trial.default.modes.error, EIGENVALUE_FLOOR)


@check("units r", limit=3)
def restated_positions(trial: Trial) -> float:
    """How far other units and a turn move the positions, over the sum of both estimates."""
    estimates = trial.default.state.error + trial.restated.state.error
    return _distance(trial.default, trial.restated) / max(estimates, POSITION_FLOOR)


@check("units n", limit=100)  # tol does not bound the resultants, and the two meshes may differ
def restated_resultants(trial: Trial) -> float:
    """How far they move the forces, moments and reactions, over tol times the largest."""
    s = _places(trial.default)
    first, second = _resultants(trial.default, s), _resultants(trial.restated, s)
    bending = trial.model.section.EI / trial.model.length**2
    return float(np.abs(first - second).max() / max(np.abs(first).max(), TOL * bending) / TOL)


@check("units λ", limit=3)
def restated_eigenvalues(trial: Trial) -> float:
    """How far they move the eigenvalues, over the sum of both estimates."""
    estimates = trial.default.modes.error + trial.restated.modes.error
    return _detuning(trial.default, trial.restated) / max(estimates, EIGENVALUE_FLOOR)


@check("verdict", limit=0)
def same_verdict(trial: Trial) -> float:
    """How many differ from modes(state).stable: other counts, state.stable, tol/100 and other units."""
    state = trial.default.state
    others = [rf.modes(state, count=count).stable for count in OTHER_COUNTS]
    others += [state.stable, trial.finer.modes.stable, trial.restated.modes.stable]
    return sum(other != trial.default.modes.stable for other in others)


@check("theory", limit=0)
def known_verdict(trial: Trial) -> float:
    """1 if theory knows the verdict to be the other one, as on a wrong branch."""
    return trial.model.stable not in (None, trial.default.modes.stable)


@check("refusal", limit=0, has_answer=False)
def refused(trial: Trial) -> float:
    """How often a problem that has no answer gets one, in SI and in other units."""
    return sum(_is_answered(answer) for answer in (trial.default, trial.restated))


def _is_answered(answer: Answer) -> bool:
    try:
        return answer.state is not None
    except (rf.InputError, rf.SolveError):
        return False


def _places(answer: Answer) -> Array:
    """Arclengths in each cell, where errors are largest, and all over the rod. None is a vertex."""
    vertices = answer.state.vertices
    inside = vertices[:-1, None] + np.outer(np.diff(vertices), np.linspace(0.03, 0.97, 14))
    return np.append(inside, np.linspace(1e-5 * np.pi, 1 - 1e-5 * np.pi, 400) * vertices[-1])


def _distance(first: Answer, second: Answer) -> float:
    """The largest between the positions, over the length. The first answer is in SI."""
    s, units = _places(first), second.model.units
    apart = first.state.position(s) - units.si_point(second.state.position(s * units.length))
    return float(np.linalg.norm(apart, axis=1).max() / first.model.length)


def _resultants(answer: Answer, s: Array) -> Array:
    """Rows of forces, and of moments over the length, in SI."""
    state, units = answer.state, answer.model.units
    reactions = [state.reaction(support) for support in answer.model.supports]
    forces = np.vstack([state.force(s * units.length), *(reaction.force for reaction in reactions)])
    moments = np.vstack([state.moment(s * units.length), *(reaction.moment for reaction in reactions)])
    return units.si_vector(np.vstack([forces, moments / state.length]), units.force)


def _eigenvalues(answer: Answer) -> Array:
    """In SI. Undamped flutter has two roots ±σ + iω of one size, and either may be the last that is listed."""
    values = answer.modes.eigenvalues * answer.model.units.time
    last = np.abs(values).argmax()
    is_paired = np.isclose(values, -values[last].conjugate(), rtol=1e-9, atol=0).any()
    if not is_paired and not answer.modes.stable:
        values[last] = complex(abs(values[last].real), values[last].imag)
    return values


def _detuning(first: Answer, second: Answer) -> float:
    """The largest relative difference of the eigenvalues, when they are paired at their best."""
    ours, theirs = _eigenvalues(first), _eigenvalues(second)
    if len(ours) != len(theirs):
        return np.inf
    differences = np.abs(ours[:, None] - theirs) / np.abs(theirs)
    return float(differences[linear_sum_assignment(differences)].max())
