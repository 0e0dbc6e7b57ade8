"""./run passes arguments, standard input and the exit status through."""

import os
import subprocess
from pathlib import Path


def test_run(tmp_path):
    code = "import sys, rodfem; print(sys.argv[1], input()); sys.exit(3)"
    command = [Path(__file__).parent.parent / "run", "python", "-c", code, "a $b"]
    result = subprocess.run(command, input="c\n", env=dict(os.environ), cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("a $b c\n", 3)
