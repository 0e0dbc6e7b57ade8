"""Many cases, dealt over the ranks."""

import pickle
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from mpi4py import MPI
from mpi4py.util import pkl5

from rodfem.errors import InputError, explained
from rodfem.model.problem import default_comm
from rodfem.values.checks import function, instance


@dataclass(frozen=True)
class Failure:
    """Stands in the results for a case that raised an error. It counts as false."""

    case: Any
    kind: str
    message: str

    def __bool__(self) -> bool:
        return False


def sweep(run: Callable[[Any], Any], cases: Iterable[Any]) -> list[Any]:
    """`[run(case) for case in cases]` on every rank, with each case run by one rank only. Collective.

    A `Problem` that is made inside `run` belongs to that rank. Results travel between ranks, so they should be
    numbers, arrays or the like, and not states.
    """
    function(run, "run", "one case")
    comm = default_comm.get()
    cases = list(instance(cases, "cases", Iterable, "a list"))
    if len(set(comm.allgather(len(cases)))) > 1:
        raise InputError("the ranks have different numbers of cases: give each the whole list")

    results = _all_results(comm, cases, _own_results(comm, run, cases))
    for i, result in enumerate(results):
        if isinstance(result, Failure):
            warnings.warn(f"case {i} of the sweep, {result.case!r}, failed: {result.message}", stacklevel=2)
    return results


def _own_results(comm: MPI.Intracomm, run: Callable[[Any], Any], cases: list[Any]) -> dict[int, Any]:
    """Those of this rank's cases, by their numbers. They are packed if they must travel."""
    mine: dict[int, Any] = {}
    token = default_comm.set(MPI.COMM_SELF)
    try:
        for i in range(comm.rank, len(cases), comm.size):
            try:
                result = run(cases[i])
                mine[i] = _packed(result) if comm.size > 1 else result
            except Exception as error:
                mine[i] = Failure(None, type(error).__name__, str(explained(error)))
    finally:
        default_comm.reset(token)
    return mine


def _all_results(comm: MPI.Intracomm, cases: list[Any], mine: dict[int, Any]) -> list[Any]:
    results = []
    for i, case in enumerate(cases):
        # One at a time, so that no rank holds all twice. A plain message ends at 2 GiB.
        found = pkl5.Intracomm(comm).bcast(mine.pop(i, None), i % comm.size) if comm.size > 1 else mine[i]
        if isinstance(found, Failure):
            results.append(Failure(case, found.kind, found.message))
        else:
            results.append(pickle.loads(found) if comm.size > 1 else found)
    return results


def _packed(result: Any) -> bytes:
    try:
        return pickle.dumps(result)
    except Exception as error:
        raise InputError(f"its result cannot be sent to the other ranks, so return numbers from it: {error}") from error
