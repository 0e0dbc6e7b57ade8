"""The rod as a mesh of solid cells, for ParaView."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.model.outline import Outline, Tube

NOMINAL_RADIUS = 1 / 200  # of the length, for a section that has no outline


def write(along: dict[str, Array], outline: Outline | None, length: float, path: Path) -> None:
    _solid(along, outline, length).write(path, "vtu")


def add_piece(along: dict[str, Array], outline: Outline | None, length: float, path: Path) -> None:
    """A .vtu file may have many pieces, though meshio writes only one."""
    with TemporaryDirectory() as folder:
        write(along, outline, length, Path(folder) / "piece.vtu")
        text = (Path(folder) / "piece.vtu").read_bytes()
    with path.open("r+b") as file:
        file.seek(text.rindex(b"</UnstructuredGrid>") - len(text), os.SEEK_END)
        file.write(text[text.index(b"<Piece") :])


def _solid(along: dict[str, Array], outline: Outline | None, length: float) -> Any:
    """A meshio mesh of the outline swept along the rod. Each point carries the fields of its section."""
    import meshio  # slow to import

    sections = len(along["s"])
    rings = (outline or Tube(np.full(sections, NOMINAL_RADIUS * length), np.zeros(sections))).rings()
    rings = rings if outline else rings[:, :, ::2]  # a nominal shape needs less detail
    corners, hollow = rings.shape[2], bool(rings[:, 0].any())
    flat = rings.reshape(2, -1, sections)[:, 0 if hollow else corners - 1 :]  # a full section has one centre
    points = along["position"][:, None] + np.einsum("ips,isk->spk", flat, [along["d1"], along["d2"]])
    per_section = flat.shape[1]
    here, following = np.arange(corners), np.roll(np.arange(corners), -1)
    if hollow:
        kind, face = "hexahedron", np.column_stack([here, corners + here, corners + following, following])
    else:
        kind, face = "wedge", np.column_stack([0 * here, 1 + here, 1 + following])
    thick = np.flatnonzero(np.diff(along["s"]) > 1e-14 * length)  # the two rows at a jump have no cell between
    cells = np.hstack([face, face + per_section]) + per_section * thick[:, None, None]
    # Single precision is enough for colours, and halves the time to compress them.
    fields = {name: values.astype(np.float32) for name, values in along.items() if name != "position"}
    data = {name: np.repeat(values, per_section, axis=0) for name, values in fields.items()}
    return meshio.Mesh(
        points.reshape(-1, 3), [(kind, cells.reshape(-1, cells.shape[-1]).astype(np.int32))], point_data=data
    )
