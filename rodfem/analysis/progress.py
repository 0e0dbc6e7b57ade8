"""A progress bar for long runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mpi4py import MPI

PATIENCE = 2  # seconds before a bar appears


@contextmanager
def progress_bar(comm: MPI.Intracomm, name: str) -> Iterator[Callable[[float], object]]:
    """A function to call with the fraction that is done. Rank 0 shows it on standard error."""
    from tqdm import tqdm

    style = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        desc=name,
        total=1.0,
        delay=PATIENCE,
        mininterval=1,
        miniters=0,
        leave=False,
        disable=comm.rank > 0,
        bar_format=style,
    ) as bar:
        yield lambda fraction: bar.update(min(max(fraction, 0), 1) - bar.n)
