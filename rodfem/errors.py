"""The errors and the warnings of rodfem, and the means to raise them on every rank."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from mpi4py import MPI

from rodfem.carrying import Carried

UNRESOLVED_ERROR = 1e-3  # a larger error on a mesh that the user gave draws a warning


class InputError(ValueError):
    """The problem or an argument cannot be used as given."""


class SolveError(RuntimeError):
    """An analysis found no converged result. What was found until then is its `path` or its `history`."""

    path: Any = None
    history: Any = None


class GrossSlip(SolveError):
    """Friction cannot carry the torques.

    Attributes:
        pulley: The one that slips.
        fraction: The part of all torques that can be carried.
        limit: That part of the largest torque, or of the slipping pulley's own if it has one.
    """

    pulley: Any
    fraction: float
    limit: float


class OutOfMemory(SolveError, MemoryError):
    """An allocation failed."""


class UnresolvedWarning(UserWarning):
    """The mesh that the user gave is far too coarse for the result."""


class BucklingWarning(UserWarning):
    """A perfect rod has stayed on its branch beyond a buckling load."""


class CrossingWarning(UserWarning):
    """The rod passes through itself."""


def warn_if_unresolved(error: float, what: str) -> None:
    """On every rank, since a filter may turn the warning into an error."""
    if not error <= UNRESOLVED_ERROR:  # written so that NaN warns too
        message = f"the mesh does not resolve {what}: the error is about {error:.1g}. Give the rod more cells"
        warnings.warn(message, UnresolvedWarning, stacklevel=3)


def explained(error: BaseException) -> BaseException:
    """The error, or one that says what to do if memory has run out."""
    if not isinstance(error, MemoryError) or isinstance(error, OutOfMemory):
        return error

    detail = f" ({error})" if str(error) else ""
    explanation = OutOfMemory(
        f"memory has run out{detail}: use fewer cells, a lower degree or a larger tol, "
        "keep fewer results, or share the rod between more machines"
    )
    explanation.__cause__ = error
    return explanation


@contextmanager
def explaining() -> Iterator[None]:
    """Say what to do if memory runs out in the enclosed code."""
    try:
        yield
    except MemoryError as error:
        raise explained(error)  # noqa: B904, since it has its cause


@dataclass
class _Visit:
    """A call of a user's function that may make collective queries.

    Attributes:
        failure: Set once some rank has left the function, so that nothing more can be asked of it.
    """

    comm: MPI.Intracomm
    failure: BaseException | None = None


_visit: ContextVar[_Visit | None] = ContextVar("visit", default=None)


def meet(comm: MPI.Intracomm, error: BaseException | None = None, leaving: bool = False) -> None:
    """If any rank brings an error, raise one of the first one's class on all. Collective.

    Args:
        leaving: Whether this rank comes from the end of a user's function. The others may be in a query of it.
    """
    error = None if error is None else explained(error)
    if comm.size == 1:
        if error is not None:
            raise error
        return

    visit = _visit.get()
    if visit and visit.comm != comm:
        visit = None
    if visit and visit.failure is not None:
        raise visit.failure

    own = None if error is None else Carried.of(error)
    left, carried = zip(*comm.allgather((leaving, own)), strict=True)
    if any(carried):
        rank, first = next((rank, first) for rank, first in enumerate(carried) if first)
        if error is None or not first.is_like(error):
            error = first.rebuilt()
            error.add_note(f"It was raised on rank {rank}.")
    elif any(left) != all(left):
        error = InputError("your function asked for a result on some ranks only: make the same queries on all")

    if error is not None:
        if visit and any(left):
            visit.failure = error
        vars(error)["_on_every_rank"] = True
        raise error


def is_on_every_rank(error: BaseException, comm: MPI.Intracomm) -> bool:
    """Whether all ranks have come to the same handler, so that it may communicate."""
    if comm.size == 1 or "_on_every_rank" in vars(error):
        return True
    return isinstance(error, InputError | SolveError) and not isinstance(error, MemoryError)


@contextmanager
def on_every_rank(comm: MPI.Intracomm) -> Iterator[None]:
    """Raise on all ranks if the enclosed code, which must not communicate, raises on any. Collective."""
    try:
        yield
    except Exception as error:
        meet(comm, error)
    else:
        meet(comm)


@contextmanager
def visiting(comm: MPI.Intracomm) -> Iterator[None]:
    """The same for a user's function, which may make queries. Each of those must begin with a `meet`."""
    token = _visit.set(_Visit(comm))
    try:
        yield
    except BaseException as error:
        meet(comm, error, leaving=True)
    else:
        meet(comm, leaving=True)
    finally:
        _visit.reset(token)
