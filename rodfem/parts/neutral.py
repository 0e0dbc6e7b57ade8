"""The neutral motions of a line: whether they are balanced, and their names."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.structure import NeutralMotions
from rodfem.errors import InputError

SPIN = 6  # its place in a symmetry


@dataclass
class RigidMotions(NeutralMotions):
    """Attributes:
    symmetries: For each motion its seven components; zero for the slide along a loop.
    name: What messages call the line.
    """

    symmetries: Array
    name: str

    def check_balance(self, pushes: Array, force: float, scales: Scales) -> None:
        spin, slide = self.symmetries[:, SPIN], ~self.symmetries.any(axis=1)
        spinning = spin * (spin @ pushes) / (spin @ spin) if spin @ spin > 1e-12 else 0 * pushes
        # Spin and slide are pushed by the error of the mesh too, so there must be loads that can drive them.
        for part, slack in (
            (pushes - spinning - slide * pushes, 1e-8 * force),
            (spinning, 1e-3 * scales.couples + 1e-8 * force if scales.couples else np.inf),
            (slide * pushes, 1e-3 * scales.applied or np.inf),
        ):
            if np.linalg.norm(part) > slack:
                motion = self._describe(part)
                hint = "; a belt that pulleys drive takes no speed" if motion == "run along itself" else ""
                raise InputError(
                    f"there is no steady state: the {self.name} is free to {motion}, and its loads or its "
                    "acceleration "
                    f"drive it to. Add a support that holds this motion, or balance the loads{hint}"
                )

    def names(self) -> list[str]:
        """The motions in words, taken apart into translations, rotations and spin as far as they can be."""
        rows = np.hstack([self.symmetries, np.eye(len(self))])
        for row in range(len(rows)):  # Gauss-Jordan elimination
            present = [column for column in (3, 4, 5, SPIN, 0, 1, 2) if np.abs(rows[row:, column]).max() > 1e-6]
            if present:
                best = row + np.abs(rows[row:, present[0]]).argmax()
                rows[[row, best]] = rows[[best, row]]
                pivot = rows[row] / rows[row, present[0]]
                rows -= np.outer(rows[:, present[0]], pivot)
                rows[row] = pivot
        return sorted(self._describe(amounts) for amounts in rows[:, 7:])

    def _describe(self, amounts: Array) -> str:
        symmetry = amounts @ self.symmetries
        parts = [np.linalg.norm(part) for part in np.split(symmetry, [3, SPIN])]
        if max(parts) < 1e-3 * np.linalg.norm(amounts):
            return "run along itself"
        if parts[2] > 1e-3 * max(parts) and (parts[1] < 1e-3 * parts[2] or self.unbroken > len(self)):
            # On a straight rod, a turn about its axis and a spin are one motion.
            return "spin about its centreline"
        verb, vector = ("turn about", symmetry[3:6]) if parts[1] > 1e-3 * parts[0] else ("move along", symmetry[:3])
        return f"{verb} ({', '.join(f'{entry:g}' for entry in (vector / np.linalg.norm(vector)).round(3) + 0)})"
