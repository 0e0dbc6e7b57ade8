"""Numba's compilers, with its cache on disk. That watches only a function's own file, so its helpers must be there."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import cfunc, njit


def compiled_loop(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return partial(_cached, partial(njit, **options))


def compiled_callback(signature: Any, function: Callable[..., Any]) -> Any:
    """One that C can call, at its `address`."""
    return _cached(partial(cfunc, signature, error_model="numpy"), function)


def _cached(compiler: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # Numba can write neither beside the source nor in a home
        return compiler()(function)
