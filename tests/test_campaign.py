"""The quick part of the campaign, and that its checks do find wrong answers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import rodfem as rf
from campaign.__main__ import main
from campaign.checks import CHECKS
from campaign.kinds import KINDS
from campaign.loads import Force
from campaign.model import X, Y
from campaign.report import passed, report
from campaign.running import Outcome, run
from campaign.sections import plain
from campaign.trial import Case

SEEDS = range(len(KINDS))


@pytest.mark.parametrize("case", map(Case.of, SEEDS), ids=lambda case: f"{case.kind} {case.seed}")
def test_no_wrong_answer(case):
    # A first run also generates the forms, which may take any time.
    outcome = run(case, time_limit=3600)
    assert outcome.ratios and passed([outcome], None), report([outcome], None)


def cantilever(draw, model):
    model.planar = True
    model.set_beam(1, plain(EI=1, rhoA=1))
    model.clamp("start")
    model.add(Force("end", 2 * Y))


@pytest.fixture
def spoilt(monkeypatch):
    """Gives the outcome for the cantilever after a change to its model."""

    def outcome(change, time_limit=3600):
        def kind(draw, model):
            cantilever(draw, model)
            change(model)

        monkeypatch.setitem(KINDS, "spoilt", kind)
        return run(Case("spoilt", 0), time_limit)

    return outcome


def test_the_cantilever_passes_every_check_that_is_for_it(spoilt):
    outcome = spoilt(lambda model: None)
    assert outcome.error is None and outcome.failed == []
    assert set(CHECKS) - set(outcome.ratios) == {"refusal"}


@pytest.mark.parametrize(("at", "factor"), [("end", 1.001), (0.999, 1)], ids=["force", "moment"])
def test_a_misplaced_load_breaks_the_balance(spoilt, at, factor):
    class Misplaced(Force):
        def stated(self, model):
            return Force(at, factor * self.value).stated(model)

    assert spoilt(lambda model: model.add(Misplaced("end", Y))).failed == ["balance"]


def test_a_result_that_depends_on_units_is_found(spoilt):
    def heavier_in_other_units(model):
        if model.units.length != 1:
            model.add(Force("end", 0.01 * Y))

    assert spoilt(heavier_in_other_units).failed == ["units r", "units n", "units λ"]


def test_estimates_that_are_too_low_are_found(spoilt, monkeypatch):
    honest, modes = rf.State.error.fget, rf.modes

    def boastful(*arguments, **settings):
        result = modes(*arguments, **settings)
        vars(result)["error"] /= 1000
        return result

    monkeypatch.setattr(rf.State, "error", property(lambda state: honest(state) / 1000))
    monkeypatch.setattr(rf, "modes", boastful)
    failed = spoilt(lambda model: model.add(Force("end", 40 * Y))).failed
    assert {"r/est", "λ/est", "r/half", "λ/half"} <= set(failed)


def test_a_verdict_that_depends_on_count_is_found(spoilt, monkeypatch):
    modes = rf.modes

    def fickle(state, count=6, **settings):
        found = modes(state, count, **settings)
        return found if count < 10 else SimpleNamespace(stable=False)

    monkeypatch.setattr(rf, "modes", fickle)
    assert spoilt(lambda model: None).failed == ["verdict"]


def test_a_verdict_against_theory_is_found(spoilt):
    assert spoilt(lambda model: setattr(model, "stable", False)).failed == ["theory"]


def test_an_answer_where_there_is_none_is_found(spoilt):
    assert spoilt(lambda model: setattr(model, "has_answer", False)).failed == ["refusal"]


def test_a_refusal_is_an_error_if_there_is_an_answer(spoilt):
    def falls(model):
        model.supports.clear()
        model.add(Force("end", X))

    assert "InputError" in spoilt(falls).error


def test_a_problem_that_never_ends_is_stopped(spoilt):
    def loops(model):
        while True:
            pass

    assert "over 0.1 s" in spoilt(loops, time_limit=0.1).error


def test_what_a_campaign_may_have_and_still_pass():
    good = Outcome(Case("wire", 1), {"r/est": 3.0, "r/tol": 1.0})
    error = replace(good, error="refused")
    assert passed([good] * 99 + [error], growth=1.0)
    assert not passed([good] * 98 + [error] * 2, growth=1.0)
    assert not passed([good], growth=500.0)
    assert not passed([good], growth=np.nan)
    for ratios in {"r/est": 3.1}, {"r/tol": 1.1}, {"balance": np.nan}:
        assert not passed([good] * 99 + [replace(good, ratios=ratios)], growth=1.0)


def test_the_command_says_how_to_repeat_a_fault(monkeypatch, capsys):
    def misjudged(draw, model):
        cantilever(draw, model)
        model.stable = False

    monkeypatch.setitem(KINDS, "cantilever", cantilever)
    monkeypatch.setitem(KINDS, "misjudged", misjudged)
    assert main(["--kind", "cantilever", "--seed", "7"]) == 0
    assert "PASSED" in capsys.readouterr().out
    assert main(["--kind", "misjudged", "--first", "7", "--count", "1", "--no-memory"]) == 1
    assert "./run python -m campaign --kind misjudged --seed 7\n    theory is 1" in capsys.readouterr().out


HARD = {
    "chain": (21, 36),
    "hose": (403,),
    "load_field": (116, 606, 625),
    "micro_beam": (108,),
    "slack_line": (211,),
    "tape": (409,),
    "tip_body": (9, 204),
    "towed": (205,),
    "web": (2, 21, 50, 56),
}


@pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind, seeds in HARD.items() for seed in seeds])
def test_problems_at_the_edge_of_a_check(kind, seed):
    outcome = run(Case(kind, seed), time_limit=3600)
    assert outcome.ratios and passed([outcome], None), report([outcome], None)
