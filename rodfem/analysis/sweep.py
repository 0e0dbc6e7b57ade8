"""Many cases, dealt over the ranks."""

import pickle
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from mpi4py import MPI

from rodfem.errors import InputError
from rodfem.model.checks import function, instance
from rodfem.model.problem import default_comm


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
    comm, cases = default_comm.get(), list(instance(cases, "cases", Iterable, "a list"))
    if len(set(comm.allgather(len(cases)))) > 1:
        raise InputError("the ranks have different numbers of cases: give each the whole list")
    mine: dict[int, Any] = {}
    token = default_comm.set(MPI.COMM_SELF)
    try:
        for i in range(comm.rank, len(cases), comm.size):
            try:
                result = run(cases[i])
                mine[i] = _packed(result) if comm.size > 1 else result
            except Exception as error:
                mine[i] = Failure(None, type(error).__name__, str(error))
    finally:
        default_comm.reset(token)
    found = {i: result for part in comm.allgather(mine) for i, result in part.items()} if comm.size > 1 else mine
    results = []
    for i, case in enumerate(cases):
        if isinstance(found[i], Failure):
            results.append(Failure(case, found[i].kind, found[i].message))
            warnings.warn(f"case {i} of the sweep, {case!r}, failed: {found[i].message}", stacklevel=2)
        else:
            results.append(pickle.loads(found[i]) if comm.size > 1 else found[i])
    return results


def _packed(result: Any) -> bytes:
    try:
        return pickle.dumps(result)
    except Exception as error:
        raise InputError(f"its result cannot be sent to the other ranks, so return numbers from it: {error}") from error
