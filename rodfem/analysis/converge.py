"""Convergence studies."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.results.state import State
from rodfem.results.study import Study
from rodfem.values.checks import choice, function, real_array

FIELDS = ("position", "frame", "curvature", "strain", "force", "moment", "tension", "velocity")
FRACTIONS = (np.arange(499) + 0.382) / 499  # of the length, off the vertices of most meshes
LOWEST_ORDER = 0.1  # the range in which the order of convergence is sought
HIGHEST_ORDER = 40
LARGEST_EXPONENT = 600  # of e, in a power of the ratio of two sizes, so that it does not overflow


def converge(
    run: Callable[[Any], Any],
    cells: Any = None,
    exact: Any = None,
    *,
    degree: Any = None,
    step: Any = None,
    tol: Any = None,
    field: str = "position",
) -> Study:
    """Call `run` with each setting of one of `cells`, `degree`, `step` or `tol`, and find how its error falls.

    Args:
        run: Returns a number, an array, or a `State`, whose `field` is then compared along the rod.
        exact: The same kind of value, or for a field a function of arclength. Without it, the last three
            results are extrapolated.
    """
    function(run, "run", "one setting")
    choice(field, "field", FIELDS)
    name, settings = _chosen({"cells": cells, "degree": degree, "step": step, "tol": tol})
    sizes = _sizes(name, settings, least=3 if exact is None else 2)

    results = [run(setting) for setting in settings]
    numbers = [_numbers(result, field, results[-1]) for result in results]
    limit = _numbers(exact, field, results[-1]) if exact is not None else numbers[-1]
    if any(found.shape != numbers[0].shape for found in numbers) or limit.size not in (1, numbers[0].size):
        raise InputError(f"the results and exact must have one shape, not {[a.shape for a in (*numbers, limit)]}")
    if limit.size > 1:
        limit = limit.reshape(numbers[0].shape)
    if exact is None and name != "degree":
        limit = _extrapolated(sizes[-3:], *numbers[-3:])

    errors = np.array([np.abs(found - limit).max() for found in numbers])
    return Study(name, settings, sizes, results, errors, limit, float(np.abs(limit).max()))


def _chosen(given: dict[str, Any]) -> tuple[str, list[Any]]:
    """The one argument that has settings, and those as a list."""
    names = [name for name, settings in given.items() if settings is not None]
    if len(names) != 1:
        raise InputError("converge takes the settings of exactly one of cells, degree, step and tol")
    (name,) = names
    if not np.iterable(given[name]):
        return name, []
    return name, np.ravel(list(given[name])).tolist()


def _sizes(name: str, settings: list[Any], least: int) -> Array:
    """For each setting a number that falls as it gets finer."""
    values = real_array(settings, name)
    sizes = values if name in ("step", "tol") else 1 / np.where(values > 0, values, np.nan)
    if len(values) < least or not (sizes > 0).all() or (np.diff(sizes) >= 0).any():
        raise InputError(f"{name} must be {least} or more positive settings, from coarse to fine, not {settings}")
    return sizes


def _numbers(result: Any, field: str, like: Any) -> Array:
    if isinstance(result, State):
        return np.asarray(getattr(result, field)(FRACTIONS * result.length))
    if callable(result) and isinstance(like, State):
        result = [result(s) for s in (FRACTIONS * like.length).tolist()]
    numbers = np.asarray(result)
    if numbers.dtype.kind not in "iufc" or not np.isfinite(numbers).all():
        raise InputError(f"run and exact must give finite numbers or a State, not {result!r}")
    return numbers


def _extrapolated(sizes: Array, coarse: Array, middle: Array, fine: Array) -> Array:
    """Richardson's extrapolation, with the order that the three results show."""
    from scipy.optimize import brentq  # slow to import

    first, second = np.abs(middle - coarse).max(), np.abs(fine - middle).max()
    ratios = sizes / sizes[-1]

    def misfit(order: float) -> float:
        powers = ratios**order
        return float(first * (powers[1] - 1) - second * (powers[0] - powers[1]))

    highest = min(HIGHEST_ORDER, LARGEST_EXPONENT / np.log(ratios[0]))
    if not misfit(LOWEST_ORDER) > 0 > misfit(highest):
        return fine
    order = brentq(misfit, LOWEST_ORDER, highest)
    return fine + (fine - middle) / (ratios[1] ** order - 1)
