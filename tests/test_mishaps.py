"""Killed compilers, shared caches, full disks, interrupts and problems that are too large."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, cantilever, moving_beam, span

import rodfem as rf
from rodfem.discrete import memory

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


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("")
    last = job(tmp_path / "file").communicate(timeout=600)[1].splitlines()[-1]
    assert str(tmp_path / "file") in last and "XDG_CACHE_HOME" in last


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


class Impatient:
    """Presses Ctrl-C when a load is read for the given time."""

    def __init__(self):
        self.left = np.inf

    def __call__(self, x):
        self.left -= 1
        if self.left == 0:
            signal.raise_signal(signal.SIGINT)
        return 0, -x[1], 0


@pytest.mark.parametrize("analysis", ["steady", "modes", "follow"])
def test_an_interrupt_ends_an_analysis_and_harms_no_later_one(analysis):
    speed, user, beam = rf.Parameter(0.5), Impatient(), moving_beam(0.5, cells=4, plane=Z)
    loads = [*beam.loads, rf.LineLoad(rf.field(user)), rf.Gravity(-Y)]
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
