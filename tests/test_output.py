"""Checkpoints, time series and animations of runs."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from cases import Y, Z, cantilever, deploying, error, wire
from PIL import Image

import rodfem as rf
from rodfem.queries import trajectory

KILLED_RUN = """
import os, sys, rodfem as rf, rodfem.analysis.recorder as recorder
from cases import wire
recorder.CHECKPOINT_SECONDS = 0
rf.simulate(wire(), 1, checkpoint=sys.argv[1], stop=lambda state: state.time > 0.4 and os.kill(os.getpid(), 9))
"""


def test_a_run_that_is_killed_and_resumed_matches_an_unbroken_one(tmp_path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path / "run.npz"], env=environment)
    assert killed.returncode == -signal.SIGKILL
    state = rf.load(tmp_path / "run.npz", wire())
    assert 0.3 < state.time <= 0.4
    assert error(rf.simulate(state, 1).state(1).position(1), rf.simulate(wire(), 1).state(1).position(1)) < 1e-6


def test_an_interrupted_run_keeps_its_history_and_its_series_goes_on(tmp_path):
    def interrupt(state):
        if state.time > 1:
            raise KeyboardInterrupt
        return False

    files = {"checkpoint": tmp_path / "run.npz", "output": tmp_path / "a & b.pvd", "frames": 5}
    with pytest.raises(KeyboardInterrupt) as interrupted:
        rf.simulate(deploying(0.1, plane=Z), 4, stop=interrupt, **files)
    state = rf.load(tmp_path / "run.npz", deploying(0.1, plane=Z))
    assert state.time == interrupted.value.history.end > 1
    end = rf.simulate(state, 4, **files).state(4)
    assert error(end.position("end"), rf.simulate(deploying(0.1, plane=Z), 4).state(4).position("end")) < 1e-6
    frames = list(ElementTree.parse(tmp_path / "a & b.pvd").iter("DataSet"))
    times = [float(frame.get("timestep")) for frame in frames]
    assert times == pytest.approx([0, 1, *np.linspace(state.time, 4, 5)])
    lengths = [meshio.read(tmp_path / frame.get("file")).point_data["s"].max() for frame in frames]
    assert lengths == pytest.approx(1 + 0.5 * np.array(times))


def test_a_steady_state_is_stored_whole(tmp_path):
    rf.steady(cantilever(2 * Y)).save(tmp_path / "state.npz")
    state = rf.load(tmp_path / "state.npz", cantilever(2 * Y))
    assert error(state.reaction("start").force, -2 * Y) < 1e-12
    assert rf.modes(state).stable


def test_format_1_still_opens():
    state = rf.load(Path(__file__).parent / "format_1" / "deploying.npz", deploying(1e-4, plane=Z))
    assert (state.time, state.length) == pytest.approx((1, 1.5))
    assert rf.simulate(state, 2).state(2).position("end")[1] == pytest.approx(0.276838199158e-4, rel=1e-5)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: b"s,x,y\n" * 99,
        lambda data: data[:3000] + bytes(40) + data[3040:],
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name(tmp_path, damage):
    path = tmp_path / "state.npz"
    rf.steady(cantilever((1, 2, 3))).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(rf.InputError, match=r"state\.npz.* is damaged"):
        rf.load(path, cantilever((1, 2, 3)))


@pytest.mark.parametrize(
    ("other", "difference"),
    [(lambda: cantilever(3 * Y), "Force number 1"), (lambda: cantilever(Y, degree=3), "degree"), (wire, "C_N")],
)
def test_a_checkpoint_of_another_model_is_refused(tmp_path, other, difference):
    rf.steady(cantilever(Y)).save(tmp_path / "state.npz")
    with pytest.raises(rf.InputError, match=rf"state\.npz.*another model.*{difference}"):
        rf.load(tmp_path / "state.npz", other())


def test_a_checkpoint_of_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", rodfem_format=2)
    with pytest.raises(rf.InputError, match="format 2"):
        rf.load(tmp_path / "new.npz", cantilever(Y))


def test_a_long_history_moves_to_disk_and_is_animated(tmp_path, monkeypatch):
    monkeypatch.setattr(trajectory, "IN_MEMORY", 1)
    history = rf.simulate(deploying(1e-4, plane=Z), 2, output=tmp_path / "run.gif", frames=7)
    assert history.state(1).position("end")[1] == pytest.approx(0.222485610623e-4, rel=1e-5)
    with Image.open(tmp_path / "run.gif") as picture:
        assert picture.n_frames == 7
