"""The neutral motions of a line: whether they are balanced, and their names."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.structure import NeutralMotions
from rodfem.errors import InputError

SPIN = 6  # its place in a symmetry
LEAST_SPIN = 1e-12  # of the summed squares of the motions' spins; less is no spin
ROUNDING_PUSH = 1e-8  # of the scale of forces: a push on a neutral motion that still counts as balanced
MESH_PUSH = 1e-3  # of the loads: the same for spin and slide, which the error of the mesh pushes too
LEAST_PIVOT = 1e-6  # in taking the motions apart
UNNAMED_PART = 1e-3  # a part of a motion that is so much smaller than another is left out of its name


@dataclass
class RigidMotions(NeutralMotions):
    """Attributes:
    symmetries: For each motion its seven components; zero for the slide along a loop.
    name: What messages call the line.
    """

    symmetries: Array
    name: str

    def check_balance(self, pushes: Array, force: float, scales: Scales) -> None:
        spin = self.symmetries[:, SPIN]
        is_slide = ~self.symmetries.any(axis=1)
        spinning = spin * (spin @ pushes) / (spin @ spin) if spin @ spin > LEAST_SPIN else 0 * pushes
        sliding = is_slide * pushes
        rigid = pushes - spinning - sliding

        # Spin and slide are pushed by the error of the mesh too, so there must be loads that can drive them.
        rigid_slack = ROUNDING_PUSH * force
        spin_slack = MESH_PUSH * scales.couples + rigid_slack if scales.couples else np.inf
        slide_slack = MESH_PUSH * scales.applied or np.inf
        for part, slack in ((rigid, rigid_slack), (spinning, spin_slack), (sliding, slide_slack)):
            if np.linalg.norm(part) > slack:
                motion = self._describe(part)
                hint = "; a belt that pulleys drive takes no speed" if motion == "run along itself" else ""
                raise InputError(
                    f"there is no steady state: the {self.name} is free to {motion}, and its loads or its "
                    f"acceleration drive it to. Add a support that holds this motion, or balance the loads{hint}"
                )

    def names(self) -> list[str]:
        """The motions in words, taken apart into translations, rotations and spin as far as they can be."""
        rows = np.hstack([self.symmetries, np.eye(len(self))])
        for row in range(len(rows)):  # Gauss-Jordan elimination
            present = [column for column in (3, 4, 5, SPIN, 0, 1, 2) if np.abs(rows[row:, column]).max() > LEAST_PIVOT]
            if present:
                best = row + np.abs(rows[row:, present[0]]).argmax()
                rows[[row, best]] = rows[[best, row]]
                pivot = rows[row] / rows[row, present[0]]
                rows -= np.outer(rows[:, present[0]], pivot)
                rows[row] = pivot
        return sorted(self._describe(amounts) for amounts in rows[:, 7:])

    def _describe(self, amounts: Array) -> str:
        symmetry = amounts @ self.symmetries
        translation, rotation, spin = (np.linalg.norm(part) for part in np.split(symmetry, [3, SPIN]))
        largest = max(translation, rotation, spin)
        if largest < UNNAMED_PART * np.linalg.norm(amounts):
            return "run along itself"

        # On a straight rod, a turn about its axis and a spin are one motion.
        turn_is_spin = self.unbroken > len(self)
        if spin > UNNAMED_PART * largest and (rotation < UNNAMED_PART * spin or turn_is_spin):
            return "spin about its centreline"
        if rotation > UNNAMED_PART * translation:
            return f"turn about {_direction(symmetry[3:6])}"
        return f"move along {_direction(symmetry[:3])}"


def _direction(vector: Array) -> str:
    unit = (vector / np.linalg.norm(vector)).round(3) + 0  # the sum turns -0 into 0
    return f"({', '.join(f'{entry:g}' for entry in unit)})"
