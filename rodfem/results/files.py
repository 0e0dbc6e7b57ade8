"""Writing files from rank 0, so that an existing one is replaced only by a complete one."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from mpi4py import MPI

from rodfem.errors import InputError, on_every_rank
from rodfem.model.checks import instance


def checked_target(comm: MPI.Intracomm, path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The path that rank 0 was given. Collective."""
    with on_every_rank(comm):
        target = Path(instance(path, "the path to save to", str | os.PathLike, "a file name")).expanduser()
        if target.suffix.lower() not in suffixes:
            raise InputError(f"cannot tell the format of {str(target)!r}: end its name in {' or '.join(suffixes)}")
    return comm.bcast(target)


def write(comm: MPI.Intracomm, target: Path, writer: Callable[[Path], Any]) -> None:
    """Collective."""
    with on_every_rank(comm):
        if comm.rank == 0:
            final = target.resolve()
            final.parent.mkdir(parents=True, exist_ok=True)
            partial = final.with_name(f".{final.stem}.{os.getpid()}{target.suffix.lower()}")
            try:
                writer(partial)
                partial.replace(final)
            finally:
                partial.unlink(missing_ok=True)
