"""Runs the tests in parallel/, and the demos, on several ranks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent


def on_ranks(ranks, *arguments, cwd=None):
    # Through mpi4py, a rank that fails ends the others.
    command = ["mpiexec", "-n", str(ranks), sys.executable, "-m", "mpi4py", *arguments]
    # os.environ lacks the variables that MPI has since set in this process, which would confuse mpiexec.
    environment = {**os.environ, "MPIEXEC_TIMEOUT": "900"}
    result = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_on_several_ranks(ranks):
    output = on_ranks(ranks, "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider", str(TESTS / "parallel"))
    assert output.count(" passed") == ranks


def test_the_demos_on_two_ranks(tmp_path):
    demos = [str(path) for path in TESTS.parent.glob("demos/*.py")]
    script = "import runpy, sys\nfor demo in sys.argv[1:]: runpy.run_path(demo)"
    assert on_ranks(2, "-c", script, *demos, cwd=tmp_path).lower().count("wrote ") == len(demos)
