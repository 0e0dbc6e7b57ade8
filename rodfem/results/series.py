"""A time series for ParaView, which is complete after each frame."""

from pathlib import Path
from xml.etree import ElementTree

from mpi4py import MPI

from rodfem.errors import on_every_rank
from rodfem.results import files
from rodfem.results.state import State

COLLECTION = b'<VTKFile type="Collection" version="0.1"><Collection>%b</Collection></VTKFile>'


class Series:
    """The frames go into a folder beside the `.pvd` file. Collective.

    Args:
        keep_before: Frames of an existing series that are earlier than this time stay, for a run that goes on.
    """

    def __init__(self, comm: MPI.Intracomm, target: Path, keep_before: float = 0.0) -> None:
        self._comm, self._target = comm, target
        self._entries: list[bytes] = []  # as text, since encoding all anew for each frame would outgrow the frames
        if keep_before > 0:
            with on_every_rank(comm):
                earlier = ElementTree.parse(target).iter("DataSet") if comm.rank == 0 and target.exists() else ()
                self._entries = [ElementTree.tostring(e) for e in earlier if float(e.attrib["timestep"]) < keep_before]

    def add(self, state: State) -> None:
        name = f"{self._target.stem}_frames/{len(self._entries):05d}.vtu"
        state.save(self._target.parent / name)
        entry = ElementTree.Element("DataSet", timestep=repr(float(state.time)), file=name)
        self._entries.append(ElementTree.tostring(entry))
        files.write(self._comm, self._target, lambda path: path.write_bytes(COLLECTION % b"".join(self._entries)))
