"""A time series for ParaView, which is complete after each frame."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

from mpi4py import MPI

from rodfem.errors import on_every_rank
from rodfem.io import export, files
from rodfem.queries.state import RodState

COLLECTION = b'<VTKFile type="Collection" version="0.1"><Collection>%b</Collection></VTKFile>'

type Frame = tuple[float, str]  # the time, and the file as seen from the folder of the `.pvd` file


class Series:
    """The frames go into a folder beside the `.pvd` file. Collective.

    Args:
        earlier: Frames that exist, for a run that goes on.
    """

    def __init__(self, comm: MPI.Intracomm, target: Path, earlier: list[Frame] | None = None) -> None:
        self._comm = comm
        self.target = target
        # As text, since encoding all anew for each frame would outgrow the frames.
        self._entries = [_entry(*frame) for frame in earlier or []]

    def add(self, state: RodState) -> None:
        name = _frame_name(self.target, len(self._entries))
        export.save(state, self.target.parent / name)
        self._entries.append(_entry(state.time, name))
        self._write()

    def _write(self) -> None:
        files.write(self._comm, self.target, lambda path: path.write_bytes(COLLECTION % b"".join(self._entries)))

    def remove_other_frames(self) -> None:
        """Those of a longer series that had this name."""
        with on_every_rank(self._comm):
            if self._comm.rank == 0:
                _remove_frames(self.target, len(self._entries))

    def moved(self, target: Path, leaving: int = 0) -> "Series":
        """The series under another name, where it replaces any other. The first frames may stay, as copies."""
        frames = read_frames(self._comm, self.target)
        renamed = [(time, _frame_name(target, i)) for i, (time, _) in enumerate(frames)]
        with on_every_rank(self._comm):
            for i, ((_, old), (_, new)) in enumerate(zip(frames, renamed, strict=True)):
                source, goal = self.target.parent / old, target.parent / new
                if self._comm.rank == 0 and source != goal and source.exists():
                    goal.parent.mkdir(exist_ok=True)
                    if old == _frame_name(self.target, i) and i >= leaving:
                        shutil.move(source, goal)
                    else:  # it stays, or belongs to another series
                        shutil.copy(source, goal)

        series = Series(self._comm, target, renamed)
        series._write()
        series.remove_other_frames()
        return series


def read_frames(comm: MPI.Intracomm, target: Path) -> list[Frame]:
    """Those of a series, if the file is one. Collective."""
    frames = []
    with on_every_rank(comm):
        if comm.rank == 0 and target.is_file():
            try:
                entries = ElementTree.parse(target).iter("DataSet")
                frames = [(float(entry.attrib["timestep"]), entry.attrib["file"]) for entry in entries]
            except (ElementTree.ParseError, KeyError, ValueError):
                frames = []
    return comm.bcast(frames)


def remove(target: Path) -> None:
    """A series with its frames. Not collective."""
    target.unlink(missing_ok=True)
    _remove_frames(target, 0)


def _remove_frames(target: Path, first: int) -> None:
    folder = (target.parent / _frame_name(target, 0)).parent
    for frame in folder.glob("*.vtu"):
        if frame.stem.isdecimal() and int(frame.stem) >= first:
            frame.unlink()
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


def _frame_name(target: Path, index: int) -> str:
    return f"{target.stem}_frames/{index:05d}.vtu"


def _entry(time: float, name: str) -> bytes:
    return ElementTree.tostring(ElementTree.Element("DataSet", timestep=repr(float(time)), file=name))
