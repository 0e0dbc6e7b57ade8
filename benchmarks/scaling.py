"""S2 and RANKS: the cost per unknown of a cantilever, and its gain from a second rank.

Each solver is imported only in the process that measures its memory.
"""

import time

import numpy as np
from harness import in_new_process, on_ranks, peak_memory, print_header, print_row

CANTILEVER_TIP = np.array([0.4450044022462524, 0.8116090248803237, 0])
# Without options the matrix is assembled inside its factorisation. Any option parts the two, so that one can be timed.
CHAIN = {"ksp_type": "preonly"}
MUMPS = {"pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def cantilever(cells, options=None, comm=None):
    import rodfem as rf

    rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1, EA=1e4, GA=1e4), cells=cells, degree=3)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, 10, 0))], comm=comm)
    state = rf.steady(problem, petsc_options=options)
    return state.position("end"), state.statistics.unknowns, state.statistics.iterations


def _check(tip):
    assert np.linalg.norm(tip - CANTILEVER_TIP) < 1e-6, f"the tip is wrong: {tip}"


def measure(solver, size):
    """Per unknown: µs of the whole run over its iterations with a new Jacobian, and bytes."""
    if solver == "Exudyn":
        import exudyn_models

        job, per_cell = exudyn_models.cantilever, 6
    else:
        job, per_cell = cantilever, 42
    job(420 // per_cell)
    memory, start = peak_memory(), time.process_time()
    tip, unknowns, iterations = job(size // per_cell)
    seconds, memory = time.process_time() - start, peak_memory() - memory
    _check(tip)
    return 1e6 * seconds / iterations / unknowns, memory / unknowns


def linear_solve(options, size):
    """µs per unknown of one factorisation and one solve."""
    from petsc4py import PETSc

    cantilever(10, options)
    PETSc.Log.begin()
    tip, unknowns, _ = cantilever(size // 42, options)
    _check(tip)
    # MUMPS is not charged for its symbolic analysis, nor for filling its matrix.
    names = ("MatLUFactorNum" if options == MUMPS else "PCSetUp", "PCApply")
    events = [PETSc.Log.Event(name).getPerfInfo() for name in names]
    return 1e6 * sum(event["time"] / event["count"] for event in events) / unknowns


def per_unknown(huge=False):
    """`huge` adds 1e7 unknowns for rodfem alone, in about 8 GB. Timing its linear solve would take more."""
    columns = ("unknowns", "linear solve, µs", "MUMPS, times that", "iteration, µs", "Exudyn, times that")
    print_header("S2: a cantilever, per unknown", *columns, "memory, B", "Exudyn, times that")
    for size in (10**4, 10**5, 10**6):
        chain, mumps = (in_new_process(linear_solve, options, size) for options in (CHAIN, MUMPS))
        ours, peer = (in_new_process(measure, solver, size) for solver in ("rodfem", "Exudyn"))
        memory = max(ours[1], 1)
        print_row(f"{size:.0e}", chain, mumps / chain, ours[0], peer[0] / ours[0], round(memory), peer[1] / memory)
    if huge:
        iteration, memory = in_new_process(measure, "rodfem", 10**7)
        print_row("1e+07", "", "", iteration, "", round(memory), "")


def two_ranks():
    print_header("S2 on 1e6 unknowns, set-up included, by the clock on the wall", "ranks", "s", "times as fast")
    seconds = {}
    for ranks in (1, 2):
        seconds[ranks] = min(on_ranks(ranks, __file__) for _ in range(3))
        print_row(ranks, seconds[ranks], seconds[1] / seconds[ranks])


if __name__ == "__main__":
    from mpi4py import MPI

    cantilever(10)
    MPI.COMM_WORLD.barrier()
    began = time.perf_counter()
    found, _, _ = cantilever(10**6 // 42)
    elapsed = MPI.COMM_WORLD.allreduce(time.perf_counter() - began, MPI.MAX)
    _check(found)
    if MPI.COMM_WORLD.rank == 0:
        print(elapsed)
