"""The data of a load's term. Values that depend on position are read again wherever the rod has got to."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.discrete.space import Space
from rodfem.errors import on_every_rank
from rodfem.model.field import at_positions
from rodfem.model.values import Quantity

NUDGE = 1e-6  # of the length


class Located:
    """Args:
    values: By the names of their symbols.
    arclengths: Gives the present ones of the term's points.
    positions: Gives their positions from the unknowns, counted from the origin.
    """

    def __init__(
        self,
        space: Space,
        values: Mapping[str, Quantity],
        arclengths: Callable[[], Array],
        positions: Callable[[Array], Array],
    ) -> None:
        self._space, self._values, self._arclengths, self._positions = space, values, arclengths, positions

    def blank(self) -> dict[str, float]:
        return {prefix + name: 0.0 for name in self._values for prefix in ("", "slope ")} | {"read at": 0.0}

    def read(self, x: Array, slopes: bool) -> dict[str, Any]:
        """The values at a state and, for a Jacobian, their gradients. Collective."""
        r, step = self._positions(x), NUDGE * self._space.rod.length
        offsets = step * np.hstack([np.zeros((3, 1)), np.eye(3), -np.eye(3)])[:, : 7 if slopes else 1]
        points = np.nan_to_num(r)[:, None] + (offsets + self._space.origin[:, None])[:, :, None, None]
        s, data = np.broadcast_to(self._arclengths()[: r.shape[1]], points.shape[1:]), {"read at": r}
        with on_every_rank(self._space.mesh.comm), at_positions(points):
            for name, value in self._values.items():
                table = value(s)
                data[name] = table[:, 0]
                if slopes:
                    data[f"slope {name}"] = np.concatenate(table[:, 1:4] - table[:, 4:]) / (2 * step)
        return data
