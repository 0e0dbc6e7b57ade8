"""How much a spectrum has changed in a step, by which the next step is chosen."""

import numpy as np

from rodfem.solvers.eigen.spectrum import LOWEST_STATIC, Pencils, Spectrum


def window_reach(pencils: Pencils, last: Spectrum, spectrum: Spectrum) -> float:
    """In lengths of the last step, how far the next may go without passing over a narrow window.

    That is twice the way to the nearest zero of anything whose sign matters, by extrapolation: it passes a
    simple zero, and lands in the middle of two that are close together.
    """
    reach = 2.0
    if spectrum.crowded:
        return reach
    watched = [(pencils.static, last.static, spectrum.static)]
    if spectrum.may_flutter:
        watched.append((pencils.dynamic, last.dynamic, spectrum.dynamic))
    for pencil, before, after in watched:
        successors = pencil.successors(before, after)
        old, new = before.values[successors >= 0], after.values[successors[successors >= 0]]
        levels = [(old.real, new.real, 1e-5 * np.abs(new))]
        if after is spectrum.dynamic:
            # For two frequencies that meet and may flutter, the level is the square of their difference.
            old_gap, new_gap = ((np.subtract.outer(values, values) ** 2).real.ravel() for values in (old, new))
            levels.append((old_gap, new_gap, 1e-10 * np.abs(np.outer(new, new)).ravel()))
        for was, now, noise in levels:
            closing = (was * now > 0) & (np.abs(now) > noise) & (np.abs(was) > np.abs(now))
            reach = min(reach, (2 * now[closing] / (was - now)[closing]).min(initial=2))
    return reach


def typical_change(first: Spectrum, before: Spectrum, after: Spectrum) -> float:
    """How much the sizes of the roots have changed in a step, over the largest, which may be at the start."""
    change = 0.0
    for count, *three in zip((9, LOWEST_STATIC), first.both, before.both, after.both, strict=True):
        lowest = [roots.select(slice(count)) for roots in three]
        start, old, new = (np.repeat(np.abs(roots.values), 1 + (roots.values.imag > 0)) for roots in lowest)
        old, new = old[: len(new)], new[: len(old)]
        if len(old):
            change = max(change, 2 * np.median(np.abs(new - old)) / max(*old, *new, *start / 2))
    return change


def largest_change(before: Spectrum, after: Spectrum) -> float:
    """The same for the one of the very lowest roots that has changed the most, over its own size."""
    change = 0.0
    for earlier, later in zip(before.both, after.both, strict=True):
        count = min(len(earlier), len(later), 3)
        old, new = np.abs(earlier.values[:count]), np.abs(later.values[:count])
        sizes = np.maximum(old, new)
        change = max(change, (np.abs(new - old) / np.maximum(sizes, 0.01 * sizes.max(initial=0))).max(initial=0))
    return change


def many_cross(before: Spectrum, after: Spectrum) -> bool:
    """Whether more has happened than one event of a double root explains."""
    turns = not (before.instabilities and after.instabilities)
    if turns and abs(after.instabilities - before.instabilities) > 4:
        return True
    static = abs(int(after.static.growing.sum()) - int(before.static.growing.sum()))
    return static > 2 and not (before.crowded or after.crowded)
