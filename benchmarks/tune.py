"""Finds rodfem's fastest `(cells, degree, tol)` for each row of a case's table: python benchmarks/tune.py CASE ...

The mesh must meet the tolerance with a tight `tol`, and `tol` must meet it both on that mesh and on one twice as fine.
"""

import sys
import warnings
from functools import cache

import run
from harness import print_header, print_row

import rodfem as rf

LOOSENINGS = (0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10, 20, 30, 50, 100)
MARGIN = 0.9  # of the tolerance, since other processors round differently and so choose other steps


def _fewest_cells(meets, near):
    """Searched by steps of about a tenth, from half to three times the present count."""
    counts = sorted({max(1, round(near * 0.5 * 1.1**i)) for i in range(20)})
    return next((cells for cells in counts if meets(cells)), None)


def tune(contest, tolerance):
    @cache
    def error(*settings):
        try:
            return contest.error(contest.ours(*settings)())
        except (rf.SolveError, rf.InputError):
            return float("inf")

    tight, (present_cells, present_degree, _), candidates = (
        float(f"{tolerance / 20:.1g}"),
        contest.our_settings[tolerance],
        [],
    )
    allowed = MARGIN * tolerance
    for degree in range(max(2, present_degree - 2), min(8, present_degree + 2) + 1):
        near = present_cells * present_degree / degree
        if cells := _fewest_cells(lambda cells, degree=degree: error(cells, degree, tight) < allowed, near):
            # Coming from the tight side, so that a lucky cancellation at a loose `tol` is not taken.
            best = tight
            for tol in (float(f"{factor * tolerance:.1g}") for factor in LOOSENINGS):
                if not max(error(cells, degree, tol), error(2 * cells, degree, tol)) < allowed:
                    break
                best = tol
            candidates.append((*contest.time_ours((cells, degree, best)), (cells, degree, best)))
    return sorted(candidates)


if __name__ == "__main__":
    warnings.simplefilter("ignore", rf.UnresolvedWarning)
    for name in sys.argv[1:]:
        for contest in run.contests(name.upper()):
            print_header(contest.title, "tolerance", "cells, degree, tol", "ms", "error")
            for tolerance in contest.our_settings:
                for seconds, found, settings in tune(contest, tolerance)[:2]:
                    print_row(f"{tolerance:.0e}", settings, 1e3 * seconds, f"{found:.1e}")
