"""A user's `petsc_options` in PETSc's database. Each is honoured, or refused by name."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc
from slepc4py import SLEPc

from rodfem.errors import InputError

DEFAULTS = {
    "snes_linesearch_type": "none",  # the analyses control their own steps
    "mat_mumps_icntl_14": 200,  # pivoting in a saddle-point problem needs more room than MUMPS expects
}
REPORTS = ("monitor", "view", "converged_reason")  # words in the keys whose value is a viewer
# Trial steps may fail on the way. An analysis that finds no result always raises, as these ask.
ALWAYS_ON = ("snes_error_if_not_converged", "ksp_error_if_not_converged")
PLAIN_NEWTON = {"snes_type": "newtonls", "snes_linesearch_type": "none"}


_prefixes = (f"rodfem{i}_" for i in count())


@contextmanager
def petsc_options_of(given: Mapping[str, object] | None, eigenproblem: bool = True) -> Iterator["Options"]:
    """Let PETSc find these for a while. Any that it has not read by then are refused."""
    options = Options(given, next(_prefixes))
    try:
        options.insert()
        yield options
        options.check_all_were_read(eigenproblem)
    except PETSc.Error as error:
        if given:
            raise InputError(f"PETSc failed with petsc_options = {options.given}: {error}") from error
        raise
    finally:
        options.remove()


class Options:
    """Attributes:
    comm: The ranks of the solvers that read them.
    direct: Whether the user left the linear solver alone, so that a matrix is only ever factorised.
    """

    def __init__(self, given: Mapping[str, object] | None, prefix: str) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f'petsc_options must be a dict such as {{"snes_monitor": None}}, not {given!r}')
        self.given = dict(given or {})
        self.prefix = prefix
        self.comm = MPI.COMM_SELF
        self._entries = _entries(self.given)
        for key, value in self._entries.items():
            _check_snes_option(key, value)
        self.direct = all(key.startswith(("snes_", "eps_")) for key in self._entries)

    def insert(self) -> None:
        database = PETSc.Options(self.prefix)
        for key, value in (DEFAULTS | self._entries).items():
            database[key] = value

    def remove(self) -> None:
        database = PETSc.Options(self.prefix)
        for key in DEFAULTS | self._entries:
            del database[key]

    def check_all_were_read(self, eigenproblem: bool) -> None:
        """Collective. Call it after the solves, since MUMPS reads its options as late as it can."""
        if not self._entries:
            return
        if eigenproblem:
            # A small eigenproblem is solved densely, and so exactly. That does not make the options of an EPS wrong.
            solver = SLEPc.EPS().create(MPI.COMM_SELF)
            try:
                solver.setOptionsPrefix(self.prefix)
                solver.setFromOptions()
            finally:
                solver.destroy()
        read_by_rank = self.comm.allgather({key for key in self._entries if _was_read(self.prefix + key)})
        if unread := sorted(set(self._entries).difference(*read_by_rank)):
            raise InputError(
                f"petsc_options has {', '.join(unread)}, which PETSc never read: "
                "a key is misspelt, or belongs to a solver that is not used here"
            )


def _entries(given: Mapping[str, object]) -> dict[str, object]:
    """The options as PETSc wants them."""
    entries: dict[str, object] = {}
    for name, value in given.items():
        key = str(name).lstrip("-").lower()
        if key.split() != [key]:
            raise InputError(f'petsc_options needs keys such as "ksp_type", and has {name!r}')
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool) and _is_report(key):
            if not value:
                continue
            value = None  # "true" would be taken for the name of a viewer
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # a count written as 1e3
        if (key, value) == ("snes_linesearch_type", "basic"):
            value = "none"  # the same search, by the name that is not deprecated
        if key not in ALWAYS_ON:
            entries[key] = value
    return entries


def _is_report(key: str) -> bool:
    return any(word in key for word in REPORTS)


def _check_snes_option(key: str, value: object) -> None:
    """Refuse SNES options that PETSc would read, but that would do nothing or spoil the test of convergence."""
    if not key.startswith(("snes_", "npc_")) or key == "snes_max_it" or _is_report(key):
        return
    if key not in PLAIN_NEWTON or value != PLAIN_NEWTON[key]:
        raise InputError(
            f"petsc_options cannot have {key} = {value}: rodfem chooses the steps of Newton's method, and when they "
            "have converged. Set the accuracy with tol. The SNES takes snes_max_it, monitors and viewers"
        )


def _was_read(key: str) -> bool:
    """By PETSc's own function, which petsc4py 3.22 does not wrap."""
    used = ctypes.c_int(0)
    ctypes.CDLL(PETSc.__file__).PetscOptionsUsed(None, key.encode(), ctypes.byref(used))
    return bool(used.value)
