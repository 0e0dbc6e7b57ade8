"""S1 and S2: time to a stated accuracy, and cost per unknown. docs/performance.md states the problems."""

import time

import numpy as np
from harness import COLUMNS, compare, fastest, in_new_process, peak_memory, print_header, print_row

BEND_TIP = np.array([15.684800534038867, 47.15043857362916, 53.47485879182516])
CANTILEVER_TIP = np.array([0.4450044022462524, 0.8116090248803237, 0])
MUMPS = {"pc_type": "lu", "pc_factor_mat_solver_type": "mumps"}


def bend():
    import rodfem as rf

    section = rf.Section(EI=1e7 / 12, GJ=5e6 / 6, EA=1e7, GA=5e6)
    rod = rf.Rod(rf.arc((0, 0, 0), (100, 0, 0), (0, 0, -1), np.pi / 4), section, "drawn", cells=3, degree=4)
    problem = rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, 0, 600))])
    return rf.steady(problem).position("end")


def S1():
    import exudyn_models

    print_header("S1: the 45° bend, build and solve", *COLUMNS)
    runs = {"rodfem": fastest(bend), "Exudyn": fastest(exudyn_models.bend)}
    compare("to 1e-6", 1e-6, lambda tip: np.linalg.norm(tip - BEND_TIP) / (25 * np.pi), runs)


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


def S2(sizes=(10**4, 10**5, 10**6)):
    columns = ("unknowns", "linear solve, µs", "MUMPS, times that", "iteration, µs", "Exudyn, times that")
    print_header("S2: a cantilever, per unknown", *columns, "memory, B", "Exudyn, times that")
    for size in sizes:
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
