"""The table of a campaign, its faults and its verdict."""

import numpy as np

from campaign.checks import CHECKS
from campaign.memory import MOST_GROWTH
from campaign.running import Outcome

MOST_ERRORS = 0.01  # of the problems


def passed(outcomes: list[Outcome], growth: float | None) -> bool:
    """`growth` is that of the memory, if it was measured."""
    wrong = any(outcome.failed for outcome in outcomes)
    leaks = growth is not None and not growth <= MOST_GROWTH
    return not wrong and not leaks and _errors(outcomes) <= MOST_ERRORS * len(outcomes)


def report(outcomes: list[Outcome], growth: float | None) -> str:
    lines = [f"{name:8} {check.ratio.__doc__}" for name, check in CHECKS.items()]
    lines += ["", *_table(outcomes), ""]
    for outcome in outcomes:
        lines += _faults(outcome)
    if growth is not None:
        lines.append(f"Memory grows by {growth:.1f} kB a solve; the limit is {MOST_GROWTH:g}.")
    wrong = sum(bool(outcome.failed) for outcome in outcomes)
    lines.append(f"Of {len(outcomes)} problems, {wrong} fail a check and {_errors(outcomes)} end with an error.")
    lines.append("PASSED" if passed(outcomes, growth) else "FAILED")
    return "\n".join(lines)


def _table(outcomes: list[Outcome]) -> list[str]:
    """The worst ratio of each kind and check, with a star if it is over the limit."""
    rows = [["kind", "problems", "errors", "seconds", *CHECKS]]
    for kind in sorted({outcome.case.kind for outcome in outcomes}):
        rows.append(_row(kind, [outcome for outcome in outcomes if outcome.case.kind == kind]))
    rows.append(_row("all", outcomes))
    rows.append(["limit", "", f"{MOST_ERRORS:.0%}", "", *(f"{check.limit:g}" for check in CHECKS.values())])
    return [f"{name:16}" + "".join(f"{cell:>9}" for cell in cells) for name, *cells in rows]


def _row(title: str, outcomes: list[Outcome]) -> list[str]:
    row = [title, str(len(outcomes)), str(_errors(outcomes)), f"{sum(outcome.seconds for outcome in outcomes):.1f}"]
    for name in CHECKS:
        ratios = [outcome.ratios[name] for outcome in outcomes if name in outcome.ratios]
        star = "*" if any(name in outcome.failed for outcome in outcomes) else ""
        row.append(f"{star}{np.max(ratios):.2g}" if ratios else "-")
    return row


def _faults(outcome: Outcome) -> list[str]:
    faults = [f"{name} is {outcome.ratios[name]:.3g}" for name in outcome.failed]
    if outcome.error:
        faults.append(outcome.error)
    if not faults:
        return []
    return [
        f"./run python -m campaign --kind {outcome.case.kind} --seed {outcome.case.seed}",
        f"    {'; '.join(faults)}",
    ]


def _errors(outcomes: list[Outcome]) -> int:
    return sum(outcome.error is not None for outcome in outcomes)
