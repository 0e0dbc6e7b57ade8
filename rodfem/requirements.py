"""Checks, on import, the libraries that pip cannot install. They are those that rodfem loads anyway."""

import logging
from importlib import import_module

import numpy as np

# Not from the installed metadata, which a checkout lacks. pyproject.toml reads it here.
__version__ = "0.3.0"

_SERIES = ("0.9", "0.10", "0.11")
# mpi4py is first, so that it starts MPI and ends it after PETSc.
_MODULES = ("mpi4py.MPI", "petsc4py.PETSc", "slepc4py.SLEPc", "dolfinx")
_REMEDY = f"""
Install rodfem beside one of these:
  conda-forge: conda install -c conda-forge fenics-dolfinx={_SERIES[-1]} "petsc=*=real*" mpich slepc4py
  Debian 13:   apt install python3-dolfinx python3-dolfinx-real python3-slepc4py
               (a virtual environment sees them only if it is made with --system-site-packages)
In a clone of rodfem, `./run python SCRIPT` does that where DOLFINx is missing or unsupported. See docs/install.md."""


def _check() -> None:
    failures: dict[str, ImportError] = {}
    for module in _MODULES:
        try:
            import_module(module)
        except ImportError as error:
            failures[module.partition(".")[0]] = error
    if failures:
        reasons = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        cause = next(iter(failures.values()))
        raise ImportError(f"rodfem needs libraries that cannot be imported:{reasons}{_REMEDY}") from cause

    version = getattr(import_module("dolfinx"), "__version__", "unknown")
    if ".".join(version.split(".")[:2]) not in _SERIES:
        raise ImportError(
            f"rodfem needs DOLFINx {_SERIES[0]} to {_SERIES[-1]}, and this version is {version}.{_REMEDY}"
        )

    scalar = np.dtype(import_module("petsc4py.PETSc").ScalarType)
    if scalar != np.float64:
        raise ImportError(
            f"rodfem needs a real-valued PETSc in double precision, and this one has {scalar}. "
            "If a real one is installed too, select it with PETSC_DIR, SLEPC_DIR and PETSC_ARCH, "
            f"or in the DOLFINx image with `source dolfinx-real-mode`.{_REMEDY}"
        )


def _show_warnings() -> None:
    """FFCx, when it is imported, sends all warnings to a log. Unless the user keeps one, nobody would see them."""
    handlers = logging.getLogger().handlers + logging.getLogger("py.warnings").handlers
    if all(isinstance(handler, logging.NullHandler) for handler in handlers):
        logging.captureWarnings(False)


_check()
_show_warnings()
