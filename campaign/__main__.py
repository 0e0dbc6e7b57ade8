"""Hunt for wrong answers of rodfem in seeded random problems. Under mpiexec they are dealt to the ranks."""

import argparse
import sys

from mpi4py import MPI
from tqdm import tqdm

import rodfem as rf
from campaign import memory
from campaign.kinds import KINDS
from campaign.report import passed, report
from campaign.running import TIME_LIMIT, Outcome, run
from campaign.trial import Case


def natural(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError("must not be negative")
    return int(text)


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError("must be positive")
    return int(text)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m campaign", description=__doc__)
    parser.add_argument("--count", type=positive, default=300, help="how many problems (default: %(default)s)")
    parser.add_argument("--first", type=natural, default=0, help="the first seed (default: %(default)s)")
    parser.add_argument("--seed", type=natural, help="this one problem only, without the fit of memory")
    parser.add_argument("--kind", choices=KINDS, metavar="KIND", help="one of %(choices)s (default: each in turn)")
    parser.add_argument("--time-limit", type=positive, default=TIME_LIMIT, help="processor seconds for a problem")
    parser.add_argument("--no-memory", action="store_true", help="leave out the fit of memory")
    options = parser.parse_args(arguments)

    seeds = range(options.first, options.first + options.count) if options.seed is None else [options.seed]
    growth = None
    if options.seed is None and not options.no_memory:
        # First, since the memory that large problems free would hide a leak.
        (slope,) = rf.sweep(memory.growth, [memory.SOLVES])
        growth = float("nan") if isinstance(slope, rf.Failure) else slope
    outcomes = _run_all([Case.of(seed, options.kind) for seed in seeds], options.time_limit)
    if MPI.COMM_WORLD.rank == 0:
        print(report(outcomes, growth), flush=True)
    # mpiexec ends all ranks when one exits with a failure, so the report must be out by then.
    MPI.COMM_WORLD.barrier()
    return 0 if passed(outcomes, growth) else 1


def _run_all(cases: list[Case], time_limit: float) -> list[Outcome]:
    comm = MPI.COMM_WORLD
    hidden = comm.rank > 0 or not sys.stderr.isatty()
    with tqdm(total=len(cases[:: comm.size]), unit="problem", leave=False, disable=hidden) as bar:

        def counted(case: Case) -> Outcome:
            outcome = run(case, time_limit)
            bar.update()
            return outcome

        return rf.sweep(counted, cases)


if __name__ == "__main__":
    sys.exit(main())
