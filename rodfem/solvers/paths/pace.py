"""How much a spectrum has changed in a step, by which the next step is chosen."""

import numpy as np

from rodfem.algebra import Array
from rodfem.solvers.eigen.spectrum import LOWEST_STATIC, Pencils, Spectrum

LONGEST_REACH = 2.0  # in lengths of the last step
REAL_PART_NOISE = 1e-5  # of a root; a smaller real part has no sign to watch
GAP_NOISE = 1e-10  # the same for the squared difference of two roots, over their product
TYPICAL_DYNAMIC = 9  # how many of the smallest roots of the motion give the typical change
VERY_LOWEST = 3  # how many roots are watched one by one
LEAST_SIZE = 0.01  # of the largest of those: the size that a root near zero counts as
# The most that one event of a double root changes:
EVENT_INSTABILITIES = 4  # the number of growing roots, with their conjugates
EVENT_STATIC_ROOTS = 2  # the number of shapes with negative stiffness


def window_reach(pencils: Pencils, last: Spectrum, spectrum: Spectrum) -> float:
    """In lengths of the last step, how far the next may go without passing over a narrow window.

    That is twice the way to the nearest zero of anything whose sign matters, by extrapolation: it passes a
    simple zero, and lands in the middle of two that are close together.
    """
    reach = LONGEST_REACH
    if spectrum.crowded:
        return reach
    watched = [(pencils.static, last.static, spectrum.static)]
    if spectrum.may_flutter:
        watched.append((pencils.dynamic, last.dynamic, spectrum.dynamic))

    for pencil, before, after in watched:
        successors = pencil.successors(before, after)
        kept = successors >= 0
        old = before.values[kept]
        new = after.values[successors[kept]]
        levels = [(old.real, new.real, REAL_PART_NOISE * np.abs(new))]
        if after is spectrum.dynamic:
            # For two frequencies that meet and may flutter, the level is the square of their difference.
            old_gap, new_gap = ((np.subtract.outer(values, values) ** 2).real.ravel() for values in (old, new))
            levels.append((old_gap, new_gap, GAP_NOISE * np.abs(np.outer(new, new)).ravel()))
        for was, now, noise in levels:
            closing = (was * now > 0) & (np.abs(now) > noise) & (np.abs(was) > np.abs(now))
            twice_the_way = 2 * now[closing] / (was - now)[closing]
            reach = min(reach, twice_the_way.min(initial=LONGEST_REACH))
    return reach


def typical_change(first: Spectrum, before: Spectrum, after: Spectrum) -> float:
    """How much the sizes of the roots have changed in a step, over the largest, which may be at the start."""
    change = 0.0
    counts = (TYPICAL_DYNAMIC, LOWEST_STATIC)
    for count, *spectra in zip(counts, first.both, before.both, after.both, strict=True):
        start, old, new = (_sizes_with_conjugates(roots.values[:count]) for roots in spectra)
        common = min(len(old), len(new))
        if common:
            old, new = old[:common], new[:common]
            largest = max(*old, *new, *start / 2)
            change = max(change, 2 * np.median(np.abs(new - old)) / largest)
    return change


def _sizes_with_conjugates(values: Array) -> Array:
    return np.repeat(np.abs(values), np.where(values.imag > 0, 2, 1))


def largest_change(before: Spectrum, after: Spectrum) -> float:
    """The same for the one of the very lowest roots that has changed the most, over its own size."""
    change = 0.0
    for earlier, later in zip(before.both, after.both, strict=True):
        count = min(len(earlier), len(later), VERY_LOWEST)
        old, new = np.abs(earlier.values[:count]), np.abs(later.values[:count])
        sizes = np.maximum(old, new)
        sizes = np.maximum(sizes, LEAST_SIZE * sizes.max(initial=0))
        change = max(change, (np.abs(new - old) / sizes).max(initial=0))
    return change


def many_cross(before: Spectrum, after: Spectrum) -> bool:
    """Whether more has happened than one event of a double root explains."""
    turns = not (before.instabilities and after.instabilities)
    if turns and abs(after.instabilities - before.instabilities) > EVENT_INSTABILITIES:
        return True
    static = abs(int(after.static.growing.sum()) - int(before.static.growing.sum()))
    return static > EVENT_STATIC_ROOTS and not (before.crowded or after.crowded)
