"""How finely a user's points are given, and what they were before they were rounded."""

import numpy as np

from rodfem.algebra import Array

# Typed points have few digits and mean them exactly. So rounding is only assumed where this many
# different coordinates need the last digit, and that digit is small beside the drawing.
WITNESSES = 5
COARSEST = 1e-3  # of the size of the drawing
COARSEST_OF_MANY = 1e-2
MANY_POINTS = 20  # more than anybody types
LAST_BITS = 4  # a few operations leave an error of this many units in the last place
SINGLE_OVER_DOUBLE = 2.0**29  # the last bit in single precision over that in double
MOST_DIGITS = 13  # after the leading one, that are tried
BARELY_CHANGES = 3  # steps of rounding; a coordinate that spans fewer is not taken for rounded
FAR_END = 1 / 4  # of the furthest point's distance from the first; a last point beyond it stays in the plane

# The smoothing of dense points.
FIT_DEGREE = 5
SLIGHT_RIPPLE = 1e-3  # in curvature × length; less is too small to matter
TOLD_EXACTLY = 1e-3  # of the step of rounding: the median miss where points are interpolated from their neighbours
END_WEIGHT = 100  # holds the fit of an open curve to its ends
OUT_OF_KNOTS = 1  # the code with which SciPy's fit says so


def rounding_of(rows: Array, single: bool) -> Array:
    """For x, y and z, the step to which they were rounded: by their type, their decimals or their digits."""
    size = np.ptp(rows, axis=0).max()
    coarsest = size * (COARSEST_OF_MANY if len(rows) >= MANY_POINTS else COARSEST)
    last_single_bit = np.spacing(np.abs(rows)) * SINGLE_OVER_DOUBLE
    single = single or _rounded_to(rows, last_single_bit, base=2, slack=0)
    precision = np.finfo(np.float32 if single else float).eps
    of_type = precision * (np.abs(rows).max(axis=0) + LAST_BITS * size)
    if of_type.max() > coarsest:
        return np.zeros(3)

    magnitudes = np.where(rows == 0, np.finfo(float).eps * size, np.abs(rows))
    leading = 10 ** np.floor(np.log10(magnitudes))
    slack = LAST_BITS * precision * np.abs(rows)
    for digits in range(1, MOST_DIGITS + 1):
        fixed_decimals = np.full_like(rows, leading.max() / 10**digits)
        significant_digits = leading / 10**digits
        for steps in (fixed_decimals, significant_digits):
            if of_type.max() < steps.max() <= coarsest and _rounded_to(rows, steps, base=10, slack=slack):
                return _of_digits(rows, steps.max(axis=0), of_type)
    return of_type


def _of_digits(rows: Array, steps: Array, of_type: Array) -> Array:
    """The rounding of x, y and z, where they are multiples of these decimal steps."""
    spread = np.ptp(rows, axis=0)
    changes = spread > 0
    # Rounding leaves a constant constant, so a coordinate that barely changes is meant to.
    if (changes & (spread < BARELY_CHANGES * steps)).any():
        return of_type
    return np.where(changes, np.maximum(of_type, steps), of_type)


def _rounded_to(rows: Array, steps: Array, base: int, slack: Array | float) -> bool:
    """Whether the coordinates are multiples of the steps, and enough of them of nothing coarser."""
    multiples = np.round(rows / steps)
    if (np.abs(rows - multiples * steps) > slack).any():
        return False
    return len(np.unique(rows[multiples % base != 0])) >= WITNESSES


def flattened(offsets: Array, rounding: Array) -> tuple[Array, Array | None]:
    """The points on the line or in the plane that they leave only by rounding, and the normal of that plane.

    The first point is the origin, and stays. So does the last, unless it is too near to hold the plane.
    """
    offsets = np.where(np.ptp(offsets, axis=0) <= rounding, 0.0, offsets)
    straight = on_chord(offsets, rounding)
    if straight is not None:
        return straight, None
    if not offsets.any(axis=0).all():  # they lie in a coordinate plane already
        return offsets, None

    centred = offsets - offsets.mean(axis=0)
    normal = np.linalg.svd(centred, full_matrices=False)[2][-1]
    if np.abs(centred @ normal).max() > np.abs(normal) @ rounding:
        return offsets, None

    span = np.linalg.norm(offsets[-1])
    if span > FAR_END * np.linalg.norm(offsets, axis=1).max():
        normal = normal - (normal @ offsets[-1]) * offsets[-1] / span**2
        normal /= np.linalg.norm(normal)
    return offsets - np.outer(offsets @ normal, normal), normal


def on_chord(rows: Array, rounding: Array) -> Array | None:
    """The points moved onto the line from the first to the last, if they leave it only by rounding."""
    across = _across_chord(rows)
    distances = np.linalg.norm(across, axis=1)
    if np.array_equal(rows[0], rows[-1]) or (distances**2 > np.abs(across) @ rounding).any():
        return None
    return rows - across


def _across_chord(rows: Array) -> Array:
    offsets = rows - rows[0]
    chord = offsets[-1] / (np.linalg.norm(offsets[-1]) or 1)
    across = offsets - np.outer(offsets @ chord, chord)
    across[-1] = 0
    return across


def with_straight_legs(rows: Array, rounding: Array) -> Array:
    """The corners of a polyline, without the kinks that rounding has put into its straight legs."""
    rows = rows.copy()
    legs = [(0, len(rows) - 1)]
    while legs:
        first, last = legs.pop()
        if last - first < 2:
            continue
        leg = rows[first : last + 1]
        straight = on_chord(leg, rounding)
        if straight is not None:
            leg[:] = straight
            continue
        corner = first + int(np.linalg.norm(_across_chord(leg), axis=1).argmax())
        legs += [(first, corner), (corner, last)]
    return rows


def smoothed(rows: Array, rounding: Array, closed: bool) -> Array:
    """Dense points without the ripple of their rounding, which would swamp the curvature. The ends stay."""
    from scipy.interpolate import make_interp_spline, splev, splprep  # slow to import

    if len(rows) < MANY_POINTS:
        return rows

    chords = np.linalg.norm(np.diff(rows, axis=0), axis=1)
    knots = np.append(0, np.cumsum(chords)) / chords.sum()
    step = np.linalg.norm(rounding)
    if step * chords.sum() < SLIGHT_RIPPLE * np.median(chords) ** 2:
        return rows

    # Points that happen to have few digits, as those of a parabola may, are told by their neighbours exactly.
    told = make_interp_spline(knots[::2], rows[::2], k=FIT_DEGREE)(knots[1:-1:2])
    if np.median(np.linalg.norm(told - rows[1:-1:2], axis=1)) < TOLD_EXACTLY * step:
        return rows

    weights = np.ones(len(rows))
    if not closed:
        weights[[0, -1]] = END_WEIGHT
    variance = 1 / 12  # of a number that is rounded to a whole one
    # A fit that needs a knot for every other point would follow the shape no better than the ripple.
    (fit, _), _, failure, _ = splprep(
        rows.T / step,
        weights,
        knots,
        k=FIT_DEGREE,
        s=len(rows) * variance,
        per=closed,
        nest=len(rows) // 2 + 2 * FIT_DEGREE,
        full_output=True,
    )
    if failure == OUT_OF_KNOTS:
        return rows

    fitted = step * np.transpose(splev(knots, fit))
    return fitted + np.outer(1 - knots, rows[0] - fitted[0]) + np.outer(knots, rows[-1] - fitted[-1])
