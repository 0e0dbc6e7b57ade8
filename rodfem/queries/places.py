"""The places at which a user asks for a result."""

import numpy as np
from numpy.typing import ArrayLike

from rodfem.algebra import Array
from rodfem.errors import InputError, on_every_rank
from rodfem.model.place import arclength
from rodfem.model.points import SAME_PLACE
from rodfem.parts.solution import Solution
from rodfem.values.checks import choice, real_array

type Places = ArrayLike | str  # an unstretched arclength, an array of them, "start" or "end"


def arclengths(solution: Solution, s: Places, side: int = 1) -> Array:
    """As numbers on the rod; those on a loop wrap round. Collective."""
    length = solution.flow.length
    with on_every_rank(solution.problem.comm):
        choice(side, "side", (1, -1))
        places = np.array(arclength(s, length, False)) if isinstance(s, str) else real_array(s, "s")
        outside = np.abs(places / length - 0.5) > 0.5 + SAME_PLACE
        if solution.problem.rod.closed:
            before_the_seam = (places == 0) & (side < 0)
            return np.where(outside, places % length, np.where(before_the_seam, length, places))
        if outside.any():
            raise InputError(f"s = {places[outside][0]:g} is not on the rod, whose unstretched length is {length:g}")
        return places.clip(0, length)
