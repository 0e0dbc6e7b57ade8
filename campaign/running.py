"""Puts a problem through all checks, within a limit of time."""

import signal
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from campaign.checks import CHECKS
from campaign.trial import Case, Trial

TIME_LIMIT = 60.0  # seconds of processor time for a problem, with room to generate its forms


class OutOfTime(BaseException):
    """Not an `Exception`, or rodfem would take it for a failure of a user's function."""


@dataclass
class Outcome:
    """The ratio of each check that was finished, and the error that ended the problem, if one did."""

    case: Case
    ratios: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    seconds: float = 0.0

    @property
    def failed(self) -> list[str]:
        """The checks over their limits. NaN fails too."""
        return [name for name, ratio in self.ratios.items() if not ratio <= CHECKS[name].limit]


def run(case: Case, time_limit: float = TIME_LIMIT) -> Outcome:
    outcome, start, stage = Outcome(case), time.process_time(), "the statement"
    try:
        with limited(time_limit):
            trial = Trial(case)
            for stage, check in CHECKS.items():
                if check.has_answer == trial.model.has_answer:
                    outcome.ratios[stage] = float(check.ratio(trial))
    except (Exception, OutOfTime) as error:
        outcome.error = f"in {stage}, {type(error).__name__}: {error}"
    outcome.seconds = time.process_time() - start
    return outcome


@contextmanager
def limited(seconds: float) -> Iterator[None]:
    """Raise after so much processor time, and for an overflow or a NaN. Processor time ignores a busy machine."""
    late, message = False, f"over {seconds:g} s"

    def interrupt(*_: Any) -> None:
        nonlocal late
        late = True
        raise OutOfTime(message)

    before = signal.signal(signal.SIGPROF, interrupt)
    # It repeats, since Python drops an exception that is raised in a destructor.
    signal.setitimer(signal.ITIMER_PROF, seconds, 1.0)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            yield
    except Exception as error:
        if late:  # PETSc reports an interruption as an error of its own
            raise OutOfTime(message) from error
        raise
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
