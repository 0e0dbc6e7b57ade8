"""Refuses a problem that cannot fit, before memory runs out."""

import os
import resource
from functools import cache
from pathlib import Path

from mpi4py import MPI

from rodfem.errors import InputError, meet
from rodfem.fem.mesh import Mesh

# Measured, for each entry of a cell's block.
BYTES_PER_ENTRY = {"a steady state": 17, "modes": 62, "a run in time": 160}
UNLIMITED = 2**62  # bytes; stands for a limit that is not set


@cache
def available() -> int:
    """The bytes of memory that the machine has, or the container if that has fewer."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    of_container = int(text) if text.isdigit() else UNLIMITED
    of_machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(of_machine, of_container)


def _allowed() -> int:
    """The bytes that this process may use. Batch systems often set such a limit."""
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=UNLIMITED)


def check_memory(mesh: Mesh, block: int, job: str) -> None:
    """Collective. The ranks of one machine share its memory."""
    meet(mesh.comm)  # a query that has to build a system begins here
    needed_here = (mesh.last - mesh.first) * block**2 * BYTES_PER_ENTRY[job]
    own = (MPI.Get_processor_name(), needed_here, available(), _allowed())

    machines: dict[str, list[int]] = {}
    for name, needed, limit, allowed in mesh.comm.allgather(own):
        if needed > allowed:
            raise InputError(
                f"{mesh.cells} cells of degree {mesh.degree} need about {needed / 1e9:.3g} GB of memory on a rank for "
                f"{job}, and ulimit allows {allowed / 1e9:.3g} GB: use fewer cells, a lower degree or more ranks"
            )
        machines.setdefault(name, [0, limit])[0] += needed
    for needed, limit in machines.values():
        if needed > limit:
            raise InputError(
                f"{mesh.cells} cells of degree {mesh.degree} need about {needed / 1e9:.3g} GB on a machine for {job}, "
                f"and it has {limit / 1e9:.3g} GB: use fewer cells, a lower degree or more machines"
            )
