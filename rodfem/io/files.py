"""Writing files from rank 0, so that an existing one is replaced only by a complete one. All is collective."""

import os
import re
import socket
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from mpi4py import MPI

from rodfem.errors import InputError, on_every_rank
from rodfem.values.checks import instance

type Writer = Callable[[Path], object]

ABANDONED = 24 * 3600  # seconds without a write; whether a job on another machine lives cannot be asked
CROWDED = 200  # files; a folder with more is not searched for partial ones at every write
TIDYING_PAUSE = 100  # times as long as the last search took, so that searching takes only 1% of the time
LONGEST_STEM = 50  # characters of a name that go into that of its partial file, which must stay a legal one
_PARTIAL = re.compile(r"\..*\.partial-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})\.\w+")
_next_tidying: dict[Path, float] = {}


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
    partial = final.with_name(f".{final.stem[:LONGEST_STEM]}.partial-{_machine()}-{os.getpid()}{target.suffix.lower()}")

    def on_rank_0(writer: Writer) -> None:
        with on_every_rank(comm), _naming(target):
            if comm.rank == 0:
                writer(partial)

    on_rank_0(lambda path: _prepare(path.parent))
    try:
        yield on_rank_0
        on_rank_0(lambda path: path.replace(final))
    finally:
        if comm.rank == 0 and partial.exists():
            partial.unlink()


def _machine() -> str:
    """Names the processes among which a process id is unique: those of a host, or of a container on it."""
    namespace = Path("/proc/self/ns/pid").resolve().name
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace}'.encode()):08x}"


def _prepare(folder: Path) -> None:
    """Create it, or remove the partial files that killed jobs have left there."""
    folder.mkdir(parents=True, exist_ok=True)
    start = time.process_time()
    if start < _next_tidying.get(folder, 0):
        return
    with suppress(OSError):  # the folder or a file may be another user's
        names = os.listdir(folder)
        for match in filter(None, map(_PARTIAL.fullmatch, names)):
            with suppress(OSError):
                if _is_abandoned(folder / match[0], match["machine"], int(match["process"])):
                    (folder / match[0]).unlink()
        if len(names) > CROWDED:
            _next_tidying[folder] = start + TIDYING_PAUSE * (time.process_time() - start)


def _is_abandoned(partial: Path, machine: str, process: int) -> bool:
    if machine == _machine() and not Path(f"/proc/{process}").exists():
        return True
    return time.time() - partial.stat().st_mtime > ABANDONED


def write(comm: MPI.Intracomm, target: Path, writer: Writer) -> None:
    with writing(comm, target) as on_rank_0:
        on_rank_0(writer)
