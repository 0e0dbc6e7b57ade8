"""START: a new process up to its first steady answer, with forms cached and with empty caches."""

import os
import resource
import subprocess
import sys
import tempfile
import time

from harness import print_header, print_row

FIRST_ANSWER = """
import rodfem as rf
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1))
rf.steady(rf.Problem(rod, supports=[rf.Clamp("start")], loads=[rf.Force("end", (0, 2, 0))])).position("end")
"""
IMPORTS_ONLY = "import dolfinx.fem, petsc4py.PETSc"


def _process(script, **variables):
    """Seconds on the processor, compilers included, and on the wall."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def first_answer():
    print_header("A new process, to its first steady answer", "process", "processor, s", "wall, s")
    with tempfile.TemporaryDirectory() as folder:
        caches = {"XDG_CACHE_HOME": folder, "NUMBA_CACHE_DIR": f"{folder}/numba"}
        print_row("empty caches", *_process(FIRST_ANSWER, **caches))
        print_row("forms cached", *min(_process(FIRST_ANSWER, **caches) for _ in range(3)))
    print_row("only importing DOLFINx", *min(_process(IMPORTS_ONLY) for _ in range(3)))
