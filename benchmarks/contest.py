"""A problem with a known answer, and the ways to time rodfem on it: against Exudyn, and against its own defaults."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness import COLUMNS, fastest, print_header, print_row, print_runs

import rodfem as rf


@dataclass(frozen=True)
class Contest:
    """`ours` and `exudyn` build a model from a row of their table, and return the function that solves it.

    The tables go from a tolerance to the fastest settings at which the mesh and the time step each meet it alone.
    Ours are `(cells, degree, tol)`, which tune.py finds.
    """

    title: str
    error: Callable
    ours: Callable
    our_settings: dict
    exudyn: Callable
    exudyn_settings: dict
    tolerances: tuple = (1e-4,)
    parameter: float | None = None  # the value of a further argument of `ours`, which may be an rf.Parameter
    exudyn_error: Callable | None = None  # where Exudyn solves a simpler model, which has its own answer
    others: dict = field(default_factory=dict)  # further models by name, which build without arguments and may miss

    def time_ours(self, settings):
        seconds, result = fastest(lambda: self.ours(*settings)())
        return seconds, self.error(result)

    def time_exudyn(self, settings):
        seconds, result = fastest(lambda: self.exudyn(*settings)())
        return seconds, (self.exudyn_error or self.error)(result)


def _reused(contest, tolerance):
    parameter = rf.Parameter(0.9 * contest.parameter)
    solve = contest.ours(*contest.our_settings[tolerance], parameter)
    solve()

    def change_and_solve():
        parameter.value = contest.parameter
        return solve()

    seconds, result = fastest(change_and_solve)
    peer_seconds, peer_result = fastest(contest.exudyn(*contest.exudyn_settings[tolerance]))
    peer_error = (contest.exudyn_error or contest.error)(peer_result)
    return {"rodfem": (seconds, contest.error(result)), "Exudyn": (peer_seconds, peer_error)}


def against_exudyn(*contests):
    for contest in contests:
        print_header(contest.title, *COLUMNS)
        for tolerance in contest.tolerances:
            runs = {
                "rodfem": contest.time_ours(contest.our_settings[tolerance]),
                "Exudyn": contest.time_exudyn(contest.exudyn_settings[tolerance]),
            }
            for name, build in contest.others.items():
                seconds, result = fastest(lambda build=build: build()())
                runs[name] = seconds, contest.error(result)
            print_runs(f"to {tolerance:.0e}", tolerance, runs, may_miss=contest.others)
        if contest.parameter is not None:
            print_runs("to 1e-04, both models reused", 1e-4, _reused(contest, 1e-4))


def against_defaults(*contests):
    columns = ("case", "tol", "picked, ms", "error", "default, ms", "error", "times picked")
    print_header("A rod without cells or degree, against the best mesh picked for it", *columns)
    for contest in contests:
        for tolerance in contest.tolerances:
            picked, default = map(contest.time_ours, (contest.our_settings[tolerance], (None, None, tolerance)))
            cells = (cell for seconds, error in (picked, default) for cell in (1e3 * seconds, f"{error:.1e}"))
            print_row(contest.title, f"{tolerance:.0e}", *cells, default[0] / picked[0])
