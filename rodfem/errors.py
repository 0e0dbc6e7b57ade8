"""The errors and the warning of rodfem, and the means to raise them on every rank."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mpi4py import MPI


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


class UnresolvedWarning(UserWarning):
    """The mesh that the user gave is far too coarse for the result."""


def warn_if_unresolved(error: float, what: str) -> None:
    """On every rank, since a filter may turn the warning into an error."""
    if error > 1e-3:
        message = f"the mesh does not resolve {what}: the error is about {error:.1g}. Give more cells, or none"
        warnings.warn(message, UnresolvedWarning, stacklevel=3)


@contextmanager
def on_every_rank(comm: MPI.Intracomm) -> Iterator[None]:
    """Raise on all ranks if the enclosed code, which must not communicate, raises on any. Collective."""
    try:
        yield
    except Exception as error:
        # A user's exception class may not survive pickling, so its nearest known base is sent.
        known = (InputError, SolveError, OSError, MemoryError)
        kind = next((base for base in known if isinstance(error, base)), None)
        comm.allgather((kind, str(error)) if kind else (SolveError, repr(error)))
        raise
    if comm.size > 1:
        for rank, failure in enumerate(comm.allgather(None)):
            if failure:
                raise failure[0](f"{failure[1]} (on rank {rank})")
