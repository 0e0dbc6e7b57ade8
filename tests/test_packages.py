"""rodfem installs from a wheel and from a git URL, and then runs the README's example away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

from rodfem.requirements import __version__

ROOT = Path(__file__).resolve().parent.parent
# Offline: the build uses the setuptools at hand, and the dependencies are there already.
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
INFO = f"rodfem-{__version__}.dist-info/"


def run(*command, cwd, first_on_path=()):
    """The output of a command that cannot import from the checkout, or reach its repository."""
    others = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    paths = [*map(str, first_on_path), *(path for path in others if not Path(path).resolve().is_relative_to(ROOT))]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"PYTHONPATH": os.pathsep.join(paths), "GIT_CONFIG_GLOBAL": os.devnull}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files as they are now, committed afresh: the checkout may have changes, or be no repository."""
    folder = tmp_path_factory.mktemp("repository")
    # All that could slip into a wheel, but none of the results or environments that a checkout may hold.
    for name in ("rodfem", "tests", "demos", "benchmarks", "docs", "docker"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, repository, cwd=folder)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="module")
def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_wheel_holds_rodfem_and_nothing_else(wheel, contents):
    sources = [*ROOT.glob("rodfem/**/*.py"), ROOT / "rodfem/py.typed"]
    assert {name for name in contents if not name.startswith(INFO)} == {str(path.relative_to(ROOT)) for path in sources}
    assert wheel.name == f"rodfem-{__version__}-py3-none-any.whl"


def test_wheel_requires_what_it_imports(contents):
    imported = set()
    for source in (text for name, text in contents.items() if name.endswith(".py")):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    lines = message_from_bytes(contents[INFO + "METADATA"]).get_all("Requires-Dist")
    required = {re.match(r"\w+", line)[0] for line in lines if "extra ==" not in line}
    with_dolfinx = {"dolfinx", "ufl", "basix", "ffcx", "mpi4py", "petsc4py", "slepc4py"}
    others = {name.partition(".")[0] for name in imported} - with_dolfinx - sys.stdlib_module_names
    assert others - {"rodfem", "mpl_toolkits"} == required


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_the_readme(source, wheel, repository, tmp_path):
    site = tmp_path / "site"
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--no-compile", "--target", site, requirement, cwd=tmp_path)
    # Lend it the compiled solver, to save time. Numba uses that only if the source is the same.
    for compiled in ROOT.glob("rodfem/**/__pycache__/*.nb[ci]"):
        copy = site / compiled.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, copy)

    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    promised = re.findall(r"^print\(.*  # (.*)$", example, re.MULTILINE)
    output = run(sys.executable, "-c", example + "print(rf.__file__)", cwd=tmp_path, first_on_path=[site])
    assert promised
    assert output.splitlines() == [*promised, str(site / "rodfem/__init__.py")]
