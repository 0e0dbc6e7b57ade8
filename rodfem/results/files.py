"""Writing files from rank 0, so that an existing one is replaced only by a complete one. All is collective."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from mpi4py import MPI

from rodfem.errors import InputError, on_every_rank
from rodfem.model.checks import instance

type Writer = Callable[[Path], Any]


def checked_target(comm: MPI.Intracomm, path: str | os.PathLike[str], suffixes: Collection[str]) -> Path:
    """The path that rank 0 was given."""
    with on_every_rank(comm):
        target = Path(instance(path, "the path to save to", str | os.PathLike, "a file name")).expanduser()
        if target.suffix.lower() not in suffixes:
            raise InputError(f"cannot tell the format of {str(target)!r}: end its name in {' or '.join(suffixes)}")
    return comm.bcast(target)


def check_writable(comm: MPI.Intracomm, target: Path) -> None:
    """For a file that is written only after much work."""
    with on_every_rank(comm), _naming(target):
        if comm.rank == 0:
            target.resolve().parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=target.resolve().parent).close()


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    """Errors would name a hidden file, or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


@contextmanager
def writing(comm: MPI.Intracomm, target: Path) -> Iterator[Callable[[Writer], None]]:
    """A function that has rank 0 apply a writer to the new file. It may be called for one part after another."""
    final = target.resolve()
    partial = final.with_name(f".{final.stem}.{os.getpid()}{target.suffix.lower()}")

    def on_rank_0(writer: Writer) -> None:
        with on_every_rank(comm), _naming(target):
            if comm.rank == 0:
                writer(partial)

    on_rank_0(lambda path: path.parent.mkdir(parents=True, exist_ok=True))
    try:
        yield on_rank_0
        on_rank_0(lambda path: path.replace(final))
    finally:
        if comm.rank == 0 and partial.exists():
            partial.unlink()


def write(comm: MPI.Intracomm, target: Path, writer: Writer) -> None:
    with writing(comm, target) as on_rank_0:
        on_rank_0(writer)
