"""The rod as a mesh of hexahedra, for ParaView."""

from pathlib import Path

import numpy as np

from rodfem.algebra import Array
from rodfem.io.vtu import Grid
from rodfem.model.outline import Outline, Tube

NOMINAL_RADIUS = 1 / 200  # of the length, for a section that has no outline
SAME_ROW = 1e-14  # of the length; the two rows at a jump are nearer than this, and have no cell between them


def add(grid: Grid, along: dict[str, Array], outline: Outline | None, length: float, path: Path) -> None:
    """The outline swept along a part of the rod. Each point carries the fields of its section."""
    sections = len(along["s"])
    if outline:
        rings = outline.rings()
    else:
        nominal = Tube(np.full(sections, NOMINAL_RADIUS * length), np.zeros(sections))
        rings = nominal.rings()[:, :, ::2]  # it needs less detail

    boundary, faces = _quadrilaterals(rings)
    points = along["position"][:, None] + np.einsum("ips,isk->spk", boundary, [along["d1"], along["d2"]])
    per_section = boundary.shape[1]
    thick = np.flatnonzero(np.diff(along["s"]) > SAME_ROW * length)
    cells = np.hstack([faces, faces + per_section]) + per_section * thick[:, None, None]

    # Single precision is enough for colours, and halves the time to compress them.
    fields = {name: values.astype(np.float32) for name, values in along.items() if name != "position"}
    data = {name: np.repeat(values, per_section, axis=0) for name, values in fields.items()}
    grid.add(points.reshape(-1, 3), cells.reshape(-1, 8), data, path)


def _quadrilaterals(rings: Array) -> tuple[Array, Array]:
    """The points of each section, and the faces that fill it. Triangles would sweep wedges, which are inside out in
    either VTK 9.5 or 9.7."""
    corners = rings.shape[2]
    is_hollow = rings[:, 0].any()
    if is_hollow:
        here = np.arange(corners)
        following = np.roll(here, -1)
        return np.hstack([rings[:, 0], rings[:, 1]]), np.c_[here, corners + here, corners + following, following]
    strip = np.arange(corners // 2 - 1)
    return rings[:, 1], np.c_[strip, strip + 1, corners - 2 - strip, corners - 1 - strip]
