"""Keeps the DOLFINx objects of states few. Each holds MPI communicators, and MPICH has only 2048."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary, ref

from mpi4py import MPI

MOST_HELD = 16  # holders on one communicator that keep their objects

_in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_latest: defaultdict[int, deque[ref[Any]]] = defaultdict(deque)  # by the communicator


def shared[T](comm: MPI.Intracomm, key: Hashable, make: Callable[[], T], fits: Callable[[T], bool] | None = None) -> T:
    """The object with this key that somebody still has, or else a new one. Collective."""
    found: Any = _in_use.get((comm.py2f(), key))
    usable = found is not None and (fits is None or fits(found))
    if not all(comm.allgather(usable)):  # ranks free their objects at different times
        found = _in_use[comm.py2f(), key] = make()
    return found


class Holder[T]:
    """Holds objects until many later holders have made theirs, and makes them again if they are then asked for.

    All ranks let go at the same call, so that all of them make the objects again, which is collective.
    """

    def __init__(self, comm: MPI.Intracomm) -> None:
        self._comm = comm
        self._objects: T | None = None
        self._held()

    def _make(self) -> T:
        raise NotImplementedError

    def _held(self) -> T:
        if self._objects is not None:
            return self._objects
        objects = self._objects = self._make()
        latest = _latest[self._comm.py2f()]
        latest.append(ref(self))
        if len(latest) > MOST_HELD:
            oldest = latest.popleft()()  # None if it has been freed
            if oldest is not None:
                oldest._objects = None
        return objects
