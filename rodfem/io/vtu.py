"""VTK's unstructured grid of hexahedra, written in parts yet as one piece.

Libraries need the grid whole to write one piece, and meshio reads the cells of only the last of several.
"""

import zlib
from base64 import b64encode
from collections import defaultdict
from pathlib import Path
from typing import IO

import numpy as np

from rodfem.algebra import Array

BLOCK = 2**20  # bytes that are compressed together
LEVEL = 1  # the default level takes twice as long, for a file that is a tenth smaller
HEXAHEDRON = 12
HEAD = (
    b'<VTKFile type="UnstructuredGrid" version="1.0" byte_order="LittleEndian" header_type="UInt64" '
    b'compressor="vtkZLibDataCompressor">\n<UnstructuredGrid>\n<Piece NumberOfPoints="%d" NumberOfCells="%d">\n'
)
TAIL = b"</Piece>\n</UnstructuredGrid>\n</VTKFile>\n"


class Grid:
    """Until `finish`, the file holds the compressed blocks of all arrays in the order in which they filled."""

    def __init__(self) -> None:
        self._groups: dict[bytes, dict[str, _Array]] = defaultdict(lambda: defaultdict(_Array))
        self._points = self._cells = 0

    def add(self, points: Array, cells: Array, point_data: dict[str, Array], path: Path) -> None:
        """The cells of a part number its own points from zero."""
        topology = {
            "connectivity": self._points + cells.ravel(),
            "offsets": 8 * (self._cells + np.arange(1, len(cells) + 1)),
            "types": np.full(len(cells), HEXAHEDRON, np.uint8),
        }
        with path.open("ab" if self._points else "wb") as blocks:
            for group, arrays in {b"Points": {"Points": points}, b"Cells": topology, b"PointData": point_data}.items():
                for name, values in arrays.items():
                    self._groups[group][name].extend(values, blocks)
        self._points += len(points)
        self._cells += len(cells)

    def finish(self, path: Path) -> None:
        with path.open("rb") as blocks:
            path.unlink()  # it can be read for as long as it is open
            with path.open("wb") as file:
                file.write(HEAD % (self._points, self._cells))
                for group, arrays in self._groups.items():
                    file.write(b"<%b>\n" % group)
                    for name, array in arrays.items():
                        array.write(name, blocks, file)
                    file.write(b"</%b>\n" % group)
                file.write(TAIL)


class _Array:
    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []  # the start and the size of each full block in the file
        self._last = b""

    def extend(self, values: Array, blocks: IO[bytes]) -> None:
        kind = values.dtype.name.title().replace("Uint", "UInt")
        components = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
        self._attributes = f'type="{kind}"{components}'

        data = self._last + values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
        starts = range(0, len(data), BLOCK)
        for start in starts[:-1]:
            position = blocks.tell()
            size = blocks.write(zlib.compress(data[start : start + BLOCK], LEVEL))
            self._spans.append((position, size))
        self._last = data[starts[-1] :]

    def write(self, name: str, blocks: IO[bytes], file: IO[bytes]) -> None:
        last = zlib.compress(self._last, LEVEL)
        sizes = [*(size for _, size in self._spans), len(last)]
        file.write(f'<DataArray Name="{name}" {self._attributes} format="binary">'.encode())
        file.write(b64encode(np.array([len(sizes), BLOCK, len(self._last), *sizes], "<u8").tobytes()))

        waiting = b""
        for start, size in self._spans:
            blocks.seek(start)
            waiting += blocks.read(size)
            triples = len(waiting) // 3 * 3  # Base64 would pad any other length
            file.write(b64encode(waiting[:triples]))
            waiting = waiting[triples:]
        file.write(b64encode(waiting + last) + b"</DataArray>\n")
