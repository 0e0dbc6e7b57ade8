"""Compiles forms, and keeps them on disk where it can. No state of a cache can make a run fail."""

import fcntl
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import dolfinx.jit
import ffcx
import numpy as np
import ufl
from mpi4py import MPI

# Fused and vectorised arithmetic, in the order in which it is written. Nothing is particular to one processor.
_FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-fno-signed-zeros"]


def compile_form(form: ufl.Form) -> tuple[Any, ModuleType]:
    """The compiled form and its module. Not collective.

    FFCx claims a form by creating its `.c` file, and marks it as done with a `.c.cached` file. A claim with no mark
    is from a killed job, or from one at work on a node that the lock does not reach. Since these look alike, the form
    is then compiled apart, and moved in.
    """
    folder = _cache_folder()
    with _taking_turns(folder) as writable:
        if writable:
            _unmark_incomplete(folder)
        with suppress(OSError, ImportError):
            return _compile_in(folder, form)
        if not writable:
            warnings.warn(
                f"compiled forms cannot be kept in {folder}, so each run compiles them again: "
                "set XDG_CACHE_HOME to a folder that you can write to",
                stacklevel=1,
            )
        with TemporaryDirectory(dir=folder if writable else None, ignore_cleanup_errors=True) as apart:
            compiled = _compile_in(Path(apart), form)
            if writable:
                _move_compiled(Path(apart), folder)
        return compiled


def _move_compiled(source: Path, target: Path) -> None:
    for pattern in ("*.so", "*.c", "*.c.cached"):  # the mark goes last
        for file in source.glob(pattern):
            file.replace(target / file.name)


def _cache_folder() -> Path:
    try:
        options = dolfinx.jit.get_options()
    except OSError:
        # DOLFINx and FFCx read their settings once, and fail in a home that they cannot enter.
        from unittest.mock import patch  # slow to import

        with TemporaryDirectory() as empty, patch.dict(os.environ, XDG_CONFIG_HOME=empty):
            options = dolfinx.jit.get_options()
            ffcx.get_options()
    return options["cache_dir"] / "rodfem"


def _compile_in(folder: Path, form: ufl.Form) -> tuple[Any, ModuleType]:
    options = {"cache_dir": folder, "cffi_extra_compile_args": _FLAGS, "timeout": 1}
    return dolfinx.jit.ffcx_jit(
        MPI.COMM_SELF, form, form_compiler_options={"scalar_type": np.float64}, jit_options=options
    )[:2]


@contextmanager
def _taking_turns(folder: Path) -> Iterator[bool]:
    """Yields whether the folder can be written. The lock only spares ranks and jobs from compiling the same form."""
    with ExitStack() as stack:
        writable = False
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            writable = os.access(folder, os.W_OK)
            fcntl.flock(stack.enter_context(open(folder / "lock", "w")), fcntl.LOCK_EX)
        yield writable


def _unmark_incomplete(folder: Path) -> None:
    """FFCx would compile a form that has a mark and no source, and then fail to mark it."""
    names = set(os.listdir(folder))
    for mark in names:
        source = mark.removesuffix(".cached")
        if source not in names and not (folder / source).exists():
            (folder / mark).unlink(missing_ok=True)
