"""Timing for all benchmarks: processor time on one thread, in a warm process."""

import json
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

OUTPUT = Path(__file__).resolve().parent.parent / "output"
COLUMNS = ("job", "solver", "error", "ms", "times rodfem")
MISSES = []


def timed(job):
    start = time.process_time()
    result = job()
    return time.process_time() - start, result


def fastest(job, repeats=7, budget=2.0):
    """The least time of a job, and its result. It is repeated within a budget of seconds, but runs at least twice.

    A first run that compiles is thereby never the one that counts.
    """
    first, _ = timed(job)
    times = []
    while not times or (len(times) < repeats and sum(times) < budget):
        seconds, result = timed(job)
        times.append(seconds)
    return min(first, *times), result


def print_runs(job, tolerance, runs, may_miss=()):
    """A row for each solver's `(seconds, error)`. A miss of the tolerance is marked, and fails the whole command.

    A solver that `may_miss` fails nothing: its ratio is then a lower bound.
    """
    for solver, (seconds, error) in runs.items():
        mark = "" if error < tolerance else ", not reached" if solver in may_miss else " MISSED"
        if mark and solver not in may_miss:
            MISSES.append(f"{solver}, {job}")
        print_row(job, solver, f"{error:.1e}{mark}", f"{1e3 * seconds:.1f}", seconds / runs["rodfem"][0])


def peak_memory():
    """In bytes. Unlike getrusage, this starts afresh in a new process."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def in_new_process(function, *arguments):
    """So that the peak of memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def on_ranks(ranks, script):
    """The JSON that a script prints. Passing os.environ leaves out what MPI has since added to this process."""
    command = ["mpiexec", "-n", str(ranks), sys.executable, script]
    return json.loads(subprocess.run(command, env=os.environ, stdout=subprocess.PIPE, check=True).stdout)


def _text(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.0f}" if cell >= 100 else f"{cell:.3g}"


def print_row(*cells):
    print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def print_header(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
