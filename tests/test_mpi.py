"""Runs the tests in parallel/ on several ranks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_on_several_ranks(ranks):
    # Through mpi4py, a rank that fails ends the others.
    command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", "-m", "pytest", "-x", "-q"]
    command += ["-p", "no:cacheprovider", str(Path(__file__).with_name("parallel"))]
    # os.environ lacks the variables that MPI has since set in this process, which would confuse mpiexec.
    result = subprocess.run(command, env={**os.environ, "MPIEXEC_TIMEOUT": "600"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count(" passed") == ranks
