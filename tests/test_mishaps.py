"""Killed compilers, shared caches, full disks, interrupts and problems that are too large."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import basix.ufl
import dolfinx.jit
import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Y, Z, cantilever, moving_beam, span, wire
from numba.extending import is_jitted

import rodfem as rf
from rodfem.errors import warn_if_unresolved
from rodfem.fem import memory
from rodfem.fem.compiling import compile_form
from rodfem.solvers.time.integrator import Integrator

JOB = """
import rodfem as rf
rod = rf.Rod(rf.line((0, 0, 0), (1, 0, 0)), rf.Section(EI=1, GJ=1), cells=40, degree=1)
problem = rf.Problem(rod, supports=[rf.Clamp(0)], loads=[rf.Force(1, (0, 3e-3, 0))], plane=(0, 0, 1))
print(rf.steady(problem).position(1)[1])
"""


def job(cache, **options):
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", JOB], env=environment, **pipes, **options)


def test_two_jobs_share_a_cache_that_a_killed_one_has_left(tmp_path):
    killed = job(tmp_path, start_new_session=True)
    while killed.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("fenics/rodfem/*.c")):
        time.sleep(0.01)
    os.killpg(killed.pid, signal.SIGKILL)
    assert killed.communicate()[0] == ""
    for output, errors in [other.communicate(timeout=600) for other in [job(tmp_path), job(tmp_path)]]:
        assert float(output or "nan") == pytest.approx(1e-3, rel=1e-3), errors


def length_form():
    domain = ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(1,)))
    return 1 * ufl.dx(domain)


@pytest.mark.parametrize("lost", ["*.c", "*.so", "*.cached"])
def test_a_form_cache_that_lacks_a_file_mends_itself(tmp_path, monkeypatch, lost):
    monkeypatch.setitem(dolfinx.jit.DOLFINX_DEFAULT_JIT_OPTIONS, "cache_dir", (tmp_path, ""))
    compile_form(length_form())
    (file,) = (tmp_path / "rodfem").glob(lost)
    file.unlink()
    assert compile_form(length_form())[0].rank == 0
    assert file.exists()


def test_an_install_that_can_write_no_cache_works_and_says_so(tmp_path):
    """Root may write anywhere, so files stand where the folders of the caches would be."""
    shutil.copytree(Path(rf.__file__).parent, tmp_path / "rodfem", ignore=shutil.ignore_patterns("__pycache__"))
    for package in (tmp_path / "rodfem").rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", JOB], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert float(done.stdout or "nan") == pytest.approx(1e-3, rel=1e-3), done.stderr
    assert str(tmp_path / "home") in done.stderr and "XDG_CACHE_HOME" in done.stderr


def test_compiled_loops_use_nothing_from_other_files():
    """Numba would not see a change there, and would go on using its cache."""
    modules = [module for name, module in sys.modules.items() if name.startswith("rodfem.")]
    loops = [value.py_func for module in modules for value in vars(module).values() if is_jitted(value)]
    assert len(loops) > 10
    for loop in loops:
        used = [loop.__globals__.get(name) for name in loop.__code__.co_names]
        assert {helper.py_func.__module__ for helper in used if is_jitted(helper)} <= {loop.__module__}


def test_nan_is_no_small_error():
    with pytest.warns(rf.UnresolvedWarning):
        warn_if_unresolved(np.nan, "it")


def test_a_run_keeps_its_work_when_memory_runs_out(tmp_path, monkeypatch):
    advance, problem = Integrator.advance, wire()
    monkeypatch.setattr(Integrator, "advance", lambda self: advance(self) if self.time < 0.3 else np.empty(2**58))
    with pytest.raises(rf.SolveError, match=r"memory has run out.*fewer cells") as failure:
        rf.simulate(problem, 1, checkpoint=tmp_path / "run.npz")
    assert isinstance(failure.value, MemoryError)
    assert rf.load(tmp_path / "run.npz", problem).time == failure.value.history.end >= 0.3


@contextmanager
def full_disk(room):
    """No file can grow past a size."""
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["rod.npz", "rod.vtu", "rod.csv", "rod.png"])
@pytest.mark.parametrize("part", [0.01, 0.9])
def test_a_full_disk_leaves_the_old_file(tmp_path, name, part):
    state = rf.steady(cantilever(Y, cells=40))
    state.save(path := tmp_path / name)
    old = path.read_bytes()
    with pytest.raises(OSError, match=name), full_disk(int(part * len(old))):
        state.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [old]


@pytest.mark.parametrize("argument", [{"output": "run.pvd"}, {"output": "run.gif"}, {"checkpoint": "run.npz"}])
def test_a_folder_that_cannot_be_written_is_found_before_a_run(tmp_path, argument):
    (tmp_path / "file").write_text("")
    state, looked = rf.steady(moving_beam(0.5, cells=3, plane=Z)), []
    paths = {key: tmp_path / "file" / name for key, name in argument.items()}
    with pytest.raises(OSError, match="file/run"):
        rf.simulate(state, 1, stop=lambda state: bool(looked.append(state)), **paths)
    assert not looked


def test_a_run_keeps_its_history_when_the_disk_fills(tmp_path):
    state = rf.steady(moving_beam(0.5, cells=3, plane=Z))
    rf.simulate(state, 0.1).state(0.1).position(0)
    with pytest.raises(rf.SolveError, match=r"run\.npz") as failure, full_disk(1000):
        rf.simulate(state, 1, checkpoint=tmp_path / "run.npz")
    assert failure.value.history.end > 0


user = threading.local()  # an analysis copies a user's own objects, but not those of a library


def impatient(x):
    """Presses Ctrl-C when a load is read for the given time."""
    user.left -= 1
    if user.left == 0:
        signal.raise_signal(signal.SIGINT)
    return 0, -x[1], 0


@pytest.mark.parametrize("analysis", ["steady", "modes", "follow"])
def test_an_interrupt_ends_an_analysis_and_harms_no_later_one(analysis):
    speed, user.left, beam = rf.Parameter(0.5), np.inf, moving_beam(0.5, cells=4, plane=Z)
    loads = [*beam.loads, rf.LineLoad(rf.field(impatient)), rf.Gravity(-Y)]
    state = rf.steady(problem := rf.Problem(beam.rod, speed, beam.supports, loads, Z))
    run = {
        "steady": lambda: rf.steady(problem).position(0.5),
        "modes": lambda: rf.modes(state, 2).frequencies,
        "follow": lambda: rf.follow(state, speed, 0.6, count=1).frequencies,
    }[analysis]
    user.left = 10**9
    expected, calls = run(), 10**9 - user.left
    for user.left in [*np.linspace(1, calls, 12).astype(int).tolist(), 3 * calls // 4]:
        with pytest.raises(KeyboardInterrupt) as interrupt:
            run()
    assert analysis != "follow" or len(interrupt.value.path.states) > 2
    assert run() == pytest.approx(expected, abs=1e-9)


def test_sizes_past_the_limits_are_refused(monkeypatch):
    section = rf.Section(EI=1, GJ=1, rhoA=1)
    with pytest.raises(rf.InputError, match="limit of 5000000 cells"):
        rf.steady(rf.Problem(rf.Rod(rf.helix(1, 1, 1e9), section, "drawn")))
    monkeypatch.setattr(memory, "available", lambda: 2e7)
    with pytest.raises(rf.InputError, match=r"GB on a machine for a steady state, and it has 0\.02 GB"):
        rf.steady(rf.Problem(rf.Rod(rf.line(ORIGIN, X), section, cells=5_000_000)))
    state = rf.steady(span(section, [rf.Clamp(0)], cells=60))
    with pytest.raises(rf.InputError, match="for a run in time"):
        rf.simulate(state, 1)
