"""Importing rodfem beside missing or unfit libraries says what to do. The libraries here are stand-ins."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "rodfem"
FIT = {
    "mpi4py/MPI.py": "",
    "petsc4py/PETSc.py": "from numpy import float64 as ScalarType",
    "slepc4py/SLEPc.py": "",
    "dolfinx/__init__.py": "__version__ = '0.9.0'",
}


@pytest.fixture
def python(tmp_path):
    def run(code, changes):
        for name, text in (FIT | changes).items():
            file = tmp_path / name
            file.parent.mkdir(exist_ok=True)
            file.with_name("__init__.py").touch()
            file.write_text(text)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(PACKAGE.parent)])}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def refusal(python):
    def message(changes, missing=()):
        code = f"import sys\nsys.modules.update(dict.fromkeys({missing}))\n"
        result = python(code + "try:\n import rodfem\nexcept ImportError as error:\n print(error)", changes)
        assert result.returncode == 0, result.stderr
        assert all(advice in result.stdout for advice in ("./run", "conda install", "apt install"))
        return result.stdout

    return message


@pytest.mark.parametrize("missing", [["dolfinx"], ["petsc4py"], ["slepc4py"], ["mpi4py"], ["slepc4py", "dolfinx"]])
def test_missing_libraries_are_named(refusal, missing):
    message = refusal({}, missing)
    assert {name for name in ("mpi4py", "petsc4py", "slepc4py", "dolfinx") if f"  {name}: " in message} == set(missing)


def test_broken_library_keeps_its_reason(refusal):
    assert "mpi4py: no libmpi.so" in refusal({"mpi4py/MPI.py": "raise ImportError('no libmpi.so')"})


@pytest.mark.parametrize("version", ["0.1.0", "0.8.0", "0.12.0.dev0", "0.90.0", "1.9.0"])
def test_unsupported_version(refusal, version):
    message = refusal({"dolfinx/__init__.py": f"__version__ = '{version}'"})
    assert f"needs DOLFINx 0.9 to 0.11, and this version is {version}" in message


@pytest.mark.parametrize("scalar", ["complex128", "float32"])
def test_unsupported_scalar(refusal, scalar):
    message = refusal({"petsc4py/PETSc.py": f"from numpy import {scalar} as ScalarType"})
    assert f"real-valued PETSc in double precision, and this one has {scalar}" in message


@pytest.mark.parametrize("version", ["0.9.0", "0.10.0.post5", "0.11.0"])
def test_supported_version(python, version):
    # The check alone, since the rest of rodfem cannot load on stand-ins.
    code = f"import runpy; runpy.run_path({str(PACKAGE / 'requirements.py')!r})"
    result = python(code, {"dolfinx/__init__.py": f"__version__ = '{version}'"})
    assert result.returncode == 0, result.stderr
