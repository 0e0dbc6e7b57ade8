"""S2 and RANKS: the cost per unknown of a cantilever, and its gain from a second rank.

Each solver is imported only in the process that measures its memory.
"""

import time

import numpy as np
from harness import in_new_process, on_ranks, peak_memory, print_header, print_row

CANTILEVER_TIP = np.array([0.4450044022462524, 0.8116090248803237, 0])
MUMPS = {"pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def cantilever(cells, options):
    import rodfem as rf

    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1, EA=1e4, GA=1e4), cells=cells, degree=3)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, 10, 0))])
    state = rf.steady(problem, petsc_options=options)
    return state.position("end"), state.statistics.unknowns, state.statistics.iterations


def measure(solver, size):
    """Per unknown: µs of the whole run over its iterations, bytes, and µs of one factorisation and one solve."""
    if solver == "Exudyn":
        import exudyn_models

        def job(size):
            return exudyn_models.cantilever(size // 6)
    else:
        from petsc4py import PETSc

        def job(size):
            return cantilever(size // 42, MUMPS if solver == "MUMPS" else None)

    job(420)
    if solver != "Exudyn":
        PETSc.Log.begin()
    memory, start = peak_memory(), time.process_time()
    tip, unknowns, iterations = job(size)
    seconds, memory = time.process_time() - start, peak_memory() - memory
    assert np.linalg.norm(tip - CANTILEVER_TIP) < 1e-6, f"{solver} has the wrong tip: {tip}"
    linear = None
    if solver != "Exudyn":
        # MUMPS is not charged for its symbolic analysis, nor for filling its matrix.
        names = ("MatLUFactorNum" if solver == "MUMPS" else "PCSetUp", "PCApply")
        events = [PETSc.Log.Event(name).getPerfInfo() for name in names]
        linear = 1e6 * sum(event["time"] / event["count"] for event in events) / unknowns
    return 1e6 * seconds / iterations / unknowns, memory / unknowns, linear


def per_unknown(huge=False):
    """`huge` adds 1e7 unknowns for rodfem alone, which takes about 12 GB."""
    columns = ("unknowns", "linear solve, µs", "MUMPS, times that", "iteration, µs", "Exudyn, times that")
    print_header("S2: a cantilever, per unknown", *columns, "memory, B", "Exudyn, times that")
    for size in (10**4, 10**5, 10**6):
        ours, mumps, peer = (in_new_process(measure, solver, size) for solver in ("chain", "MUMPS", "Exudyn"))
        print_row(
            f"{size:.0e}",
            ours[2],
            mumps[2] / ours[2],
            ours[0],
            peer[0] / ours[0],
            round(ours[1]),
            peer[1] / max(ours[1], 1),
        )
    if huge:
        iteration, memory, linear = in_new_process(measure, "chain", 10**7)
        print_row("1e+07", linear, "", iteration, "", round(memory), "")


def two_ranks():
    print_header("S2 on 1e6 unknowns, set-up included, by the clock on the wall", "ranks", "s", "times as fast")
    seconds = {}
    for ranks in (1, 2):
        seconds[ranks] = on_ranks(ranks, __file__)
        print_row(ranks, seconds[ranks], seconds[1] / seconds[ranks])


if __name__ == "__main__":
    from mpi4py import MPI

    cantilever(10, None)
    MPI.COMM_WORLD.barrier()
    began = time.perf_counter()
    found, _, _ = cantilever(10**6 // 42, None)
    elapsed = MPI.COMM_WORLD.allreduce(time.perf_counter() - began, MPI.MAX)
    assert np.linalg.norm(found - CANTILEVER_TIP) < 1e-6
    if MPI.COMM_WORLD.rank == 0:
        print(elapsed)
