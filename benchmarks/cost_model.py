"""MODEL: a prediction, not a measurement, of a steady Newton iteration of S2 on 1,000 ranks.

Its parts are measured in the same run, but for the network, which is assumed. It takes the ranks to be evenly loaded
and to have a core and its memory bandwidth each. Set-up that grows with the whole rod is left out.
"""

import json
import pickle
from collections import Counter
from unittest.mock import patch

import numpy as np
from harness import fastest, in_new_process, on_ranks, print_header, print_row
from mpi4py import MPI
from petsc4py import PETSc
from scaling import cantilever, measure

from rodfem.linalg.chain import BlockMatrix, ChainSolver
from rodfem.linalg.distribution import Distribution

RANKS = 1000
LATENCY = 50e-6  # of one collective call: ten rounds of 5 µs
BANDWIDTH = 5e9  # bytes a second, into one rank


class _Crowd:
    """Stands in for the communicator of rank 0. What the others send arrives pickled, as it does in mpi4py."""

    rank, size = 0, RANKS

    def __init__(self, parts):
        self.messages = [pickle.dumps(part, pickle.HIGHEST_PROTOCOL) for part in parts]

    def allgather(self, mine):
        if mine is None or isinstance(mine[0], bool):  # the ranks only tell each other that all is well
            return [mine] * RANKS
        return [mine, *map(pickle.loads, self.messages[1:])]

    def Allreduce(self, *_):
        pass


def _interface(shared):
    """Seconds to factorise and to solve the chain of one dense block a rank, and the bytes gathered for it."""
    random, ends, weights = np.random.default_rng(0), np.arange(2 * shared), np.ones(2 * shared)
    fronts = random.standard_normal((RANKS, 2 * shared, 2 * shared))
    crowd = _Crowd((ends + rank * shared, front, weights) for rank, front in enumerate(fronts))
    # This rank's piece has no inside, so that only the interface is timed.
    piece = BlockMatrix([(ends[None], np.zeros(1))])
    piece.blocks[0][0] = fronts[0]
    distribution = Distribution(crowd, len(ends), ends, ends, np.zeros(len(ends), bool), (RANKS + 1) * shared)
    solver = ChainSolver(piece, distribution, weights)
    factorising, regular = fastest(solver.factorise)
    assert regular
    return factorising, fastest(lambda: solver.solve(weights))[0], sum(map(len, crowd.messages))


def many_ranks():
    counts = on_ranks(2, __file__)
    factorising, solving, gathered = _interface(counts["shared"])
    interface = factorising + counts["solves"] * solving
    # A long sum moves its vector twice: once to reduce it, and once to hand it out.
    volume = gathered + counts["long sums"] * 2 * 8 * RANKS * counts["shared"]
    network = counts["calls"] * LATENCY + volume / BANDWIDTH
    print_header(f"The parts of a Newton iteration on {RANKS} ranks", "part", "value", "source")
    print_row("unknowns shared at a cut", counts["shared"], "counted on 2 ranks")
    print_row("collective calls, PETSc's included", counts["calls"], "counted on 2 ranks")
    print_row("of those, sums of the whole interface", counts["long sums"], "counted on 2 ranks")
    print_row("solves", counts["solves"], "counted on 2 ranks")
    print_row("unpickling, building and factorising the interface, ms", 1e3 * factorising, "timed")
    print_row("one solve of the interface, ms", 1e3 * solving, "timed")
    print_row("latency of a collective call, µs", 1e6 * LATENCY, "assumed")
    print_row("bandwidth, GB/s", BANDWIDTH / 1e9, "assumed")
    columns = ("unknowns a rank", "own piece, ms", "interface, ms", "network, ms", "efficiency")
    print_header(f"Predicted for {RANKS} ranks, against one rank with one piece", *columns)
    for size in (10**4, 10**5, 10**6):
        own = 1e-6 * size * in_new_process(measure, "rodfem", size)[0]
        print_row(f"{size:.0e}", 1e3 * own, 1e3 * interface, 1e3 * network, f"{own / (own + interface + network):.0%}")


def _count():
    """Per iteration with a new Jacobian. The calls of the set-up are shared out among them."""
    counts, lengths = Counter(), Counter()

    def counted(name):
        def call(comm, *arguments, **options):
            counts["calls"] += 2 if name.islower() else 1  # a pickled message follows its length
            if name == "Allreduce":
                lengths[arguments[1].size] += 1
            return getattr(MPI.Intracomm, name)(comm, *arguments, **options)

        return call

    names = ("Allreduce", "allreduce", "allgather", "alltoall", "bcast", "gather", "scan", "barrier")
    # petsc4py knows a communicator by the module of its class.
    members = {name: counted(name) for name in names} | {"__module__": MPI.__name__}
    comm = type("Counting", (MPI.Intracomm,), members)(MPI.COMM_WORLD)
    PETSc.Log.begin()
    with patch.object(ChainSolver, "solve", autospec=True, side_effect=ChainSolver.solve) as solve:
        _, _, iterations = cantilever(2 * 10**4 // 42, comm=comm)
    shared = solve.call_args.args[0]._distribution.interface_size
    counts["calls"] += PETSc.Log.Event("SNESSolve").getPerfInfo()["numReductions"]
    counts.update({"solves": solve.call_count, "long sums": lengths[shared]})
    return {"shared": shared} | {name: count / iterations for name, count in counts.items()}


if __name__ == "__main__":
    found = _count()
    if MPI.COMM_WORLD.rank == 0:
        print(json.dumps(found))
