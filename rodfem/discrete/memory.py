"""Refuses a problem that cannot fit, before memory runs out."""

import os
from functools import cache
from pathlib import Path

from mpi4py import MPI

from rodfem.discrete.mesh import Mesh
from rodfem.errors import InputError

# Measured, for each entry of a cell's block.
BYTES = {"a steady state": 17, "modes": 62, "a run in time": 160}


@cache
def available() -> int:
    """That of the machine, or of the container."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), int(text) if text.isdigit() else 2**62)


def check_memory(mesh: Mesh, block: int, job: str) -> None:
    """Collective. The ranks of one machine share its memory."""
    machines: dict[str, list[int]] = {}
    for name, cells, limit in mesh.comm.allgather((MPI.Get_processor_name(), mesh.last - mesh.first, available())):
        machines.setdefault(name, [0, limit])[0] += cells * block**2 * BYTES[job]
    for needed, limit in machines.values():
        if needed > limit:
            raise InputError(
                f"{mesh.cells} cells of degree {mesh.degree} need about {needed / 1e9:.3g} GB on a machine for {job}, "
                f"and it has {limit / 1e9:.3g} GB: use fewer cells, a lower degree or more machines"
            )
