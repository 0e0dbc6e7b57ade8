"""The rod as a mesh of solid cells, for ParaView."""

from pathlib import Path

import numpy as np

from rodfem.algebra import Array
from rodfem.model.outline import Outline, Tube
from rodfem.results.vtu import Grid

NOMINAL_RADIUS = 1 / 200  # of the length, for a section that has no outline


def add(grid: Grid, along: dict[str, Array], outline: Outline | None, length: float, path: Path) -> None:
    """The outline swept along a part of the rod. Each point carries the fields of its section."""
    sections = len(along["s"])
    rings = (outline or Tube(np.full(sections, NOMINAL_RADIUS * length), np.zeros(sections))).rings()
    rings = rings if outline else rings[:, :, ::2]  # a nominal shape needs less detail
    corners, hollow = rings.shape[2], bool(rings[:, 0].any())
    flat = rings.reshape(2, -1, sections)[:, 0 if hollow else corners - 1 :]  # a full section has one centre
    points = along["position"][:, None] + np.einsum("ips,isk->spk", flat, [along["d1"], along["d2"]])
    per_section = flat.shape[1]
    here, following = np.arange(corners), np.roll(np.arange(corners), -1)
    if hollow:
        face = np.column_stack([here, corners + here, corners + following, following])
    else:
        face = np.column_stack([0 * here, 1 + following, 1 + here])  # the base of VTK's wedge faces outwards
    thick = np.flatnonzero(np.diff(along["s"]) > 1e-14 * length)  # the two rows at a jump have no cell between
    cells = np.hstack([face, face + per_section]) + per_section * thick[:, None, None]
    # Single precision is enough for colours, and halves the time to compress them.
    fields = {name: values.astype(np.float32) for name, values in along.items() if name != "position"}
    data = {name: np.repeat(values, per_section, axis=0) for name, values in fields.items()}
    grid.add(points.reshape(-1, 3), cells.reshape(-1, cells.shape[-1]), data, path)
