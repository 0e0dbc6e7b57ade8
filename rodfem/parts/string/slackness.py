"""Refuses the steady states that a string could have only if it took compression. All is collective."""

import numpy as np

from rodfem.algebra import E3, Array, cross, dot, rotate
from rodfem.errors import InputError
from rodfem.parts.line import Line
from rodfem.parts.string.slopes import slopes_at
from rodfem.polynomials import gauss_rule

SLACK = 1e-7  # the shortening that is more than a solver leaves
FOLDED = 0.9  # the cosine by which two forces are opposed
IN_LINE = 1e-6  # in radians, between the string and its drawing


def check_taut(line: Line, x: Array) -> None:
    """One slack point is a fold, as at the bottom of a chain that hangs double."""
    slopes = slopes_at(line.space, x, gauss_rule(line.space.degree)[0])
    if (
        s := _first_stretch(line, np.sqrt(dot(slopes, slopes)) < 1 - SLACK, points=1 if line.problem.is_polygon else 2)
    ) is not None:
        raise InputError(
            f"there is no steady state: the string is slack from s = {s:.3g} on, where it would need compression, "
            "and no load gives it a shape. Give it weight or tension, or give the section EI; in rf.simulate it may "
            "go slack"
        )


def check_not_collapsed(line: Line, x: Array) -> None:
    """Pushed along itself, it folds or passes through itself. Nobody who drew it so has meant that."""
    slopes = slopes_at(line.space, x, gauss_rule(line.space.degree)[0])
    drawn = rotate(line.rod.curve.quaternion(line.space.gauss_points), E3)
    across = cross(slopes, drawn)
    collapsed = (dot(across, across) < IN_LINE**2) & (dot(slopes, drawn) < 1 - SLACK)
    if (s := _first_stretch(line, collapsed, points=1)) is not None:
        raise InputError(
            f"there is no steady state as drawn: the string would need compression from s = {s:.3g} on, and would "
            "collapse. Draw it the way that its loads pull it, or give the section EI; in rf.simulate it may go slack"
        )


def has_fold(line: Line, x: Array) -> bool:
    """Whether its force turns round from one Gauss point to the next."""
    n = _in_order(line, line.space.get(x, "n"))
    sizes = np.sqrt(dot(n, n))
    return bool((dot(n[:, :-1], n[:, 1:]) <= -FOLDED * sizes[:-1] * sizes[1:]).any())


def _in_order(line: Line, values: Array) -> Array:
    """Those at the Gauss points of all ranks, along the last axis."""
    order = np.argsort(gauss_rule(line.space.degree)[0])
    own = values[..., order].reshape(*values.shape[:-2], line.space.gauss_points.size)
    return np.concatenate(line.problem.comm.allgather(own), axis=-1)


def _first_stretch(line: Line, chosen: Array, points: int) -> float | None:
    """Where so many Gauss points in a row are chosen, if anywhere."""
    chosen, s = _in_order(line, chosen), _in_order(line, line.space.gauss_points)
    starts = np.flatnonzero(np.convolve(chosen, np.ones(points), "valid") == points)
    if not len(starts):
        return None
    return float(s[starts[0]]) if starts[0] else 0.0
