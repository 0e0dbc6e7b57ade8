"""Timing for all benchmarks: processor time on one thread, in a warm process."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def fastest(job, repeats=7):
    """The least time of a job, and its result. A first run, which may compile, is not timed."""
    job()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def compare(job, tolerance, error_of, runs):
    """Print a row for each of the `(seconds, result)` runs, which must all meet the tolerance."""
    for name, (seconds, result) in runs.items():
        error = float(error_of(result))
        assert error < tolerance, f"{name} misses the tolerance {tolerance:g}: {error:g}"
        print_row(job, name, error, f"{1e3 * seconds:.1f}", seconds / runs["rodfem"][0])


COLUMNS = ("job", "solver", "error", "ms", "times rodfem")


def peak_memory():
    """In bytes. Unlike getrusage, this starts afresh in a new process."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def in_new_process(function, *arguments):
    """So that the peak of memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def print_header(title, *columns):
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
