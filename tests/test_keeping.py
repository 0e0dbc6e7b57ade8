"""No work is lost when a script is run again, fails or is killed, and no wrong checkpoint is believed."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, span
from mpi4py import MPI
from test_plugin import box_function

import rodfem as rf
from rodfem.io import files


def beam(*loads, cells=3, EI=1):
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=EI, GJ=1, rhoA=1), cells=cells)
    return rf.Problem(rod, supports=[rf.Clamp(0)], loads=loads, plane=Z)


def shaken(size=1e-3, **options):
    return beam(rf.LineLoad((0, lambda t: size * np.sin(3 * t) ** 2, 0)), **options)


def failing(error, after):
    def stop(state):
        if state.time > after:
            raise error
        return False

    return stop


def frames(path):
    """The times of a series, and the heights of the tip in its files."""
    entries = list(ElementTree.parse(path).iter("DataSet"))
    tips = [meshio.read(path.parent / entry.get("file")).points[-4:, 1].mean() for entry in entries]
    return [float(entry.get("timestep")) for entry in entries], tips


@pytest.fixture
def run(tmp_path):
    def simulate(start, until, **options):
        names = {"checkpoint": tmp_path / "run.npz", "output": tmp_path / "run.pvd"}
        return rf.simulate(start, until, 1e-4, frames=4, **names, **options)

    return simulate


@pytest.mark.parametrize("cells", [3, None])
@pytest.mark.parametrize("error", [KeyboardInterrupt, IndexError])
def test_a_run_that_ends_early_leaves_the_files_that_got_further(run, tmp_path, error, cells):
    problem = shaken(cells=cells)
    run(problem, 1)
    series = frames(tmp_path / "run.pvd")
    with pytest.raises(error) as failure:
        run(problem, 1, stop=failing(error, 0.4))
    assert rf.load(tmp_path / "run.npz", problem).time == 1
    assert frames(tmp_path / "run.pvd") == series
    assert rf.load(tmp_path / "run.behind.npz", problem).time == failure.value.history.end > 0.4
    run(problem, 1)
    assert sorted(os.listdir(tmp_path)) == ["run.npz", "run.pvd", "run_frames"]
    assert frames(tmp_path / "run.pvd") == series


def test_a_pass_on_a_finer_mesh_leaves_the_checkpoint_of_the_last(run, tmp_path):
    problem, seen = beam(rf.LineLoad((0, lambda t: np.sin(1000 * t) ** 3, 0)), cells=None), []

    def look(state):
        if (tmp_path / "run.npz").exists():
            with np.load(tmp_path / "run.npz") as archive:
                seen.append((len(state.vertices), archive["time"].item()))
        return False

    history = run(problem, 0.003, stop=look)
    meshes, times = np.transpose(seen)
    assert len(set(meshes)) > 1 and (np.diff(times) >= 0).all()
    assert np.array_equal(rf.load(tmp_path / "run.npz", problem).vertices, history.state(0.003).vertices)
    assert sorted(os.listdir(tmp_path)) == ["run.npz", "run.pvd", "run_frames"]


@pytest.mark.parametrize(("size", "until"), [(1e-3, 0.5), (2e-3, 1.5)], ids=["shorter", "another model"])
def test_a_finished_run_gets_the_name_and_the_earlier_one_is_kept(run, tmp_path, size, until):
    run(shaken(), 1)
    series = frames(tmp_path / "run.pvd")
    history = run(shaken(size), until)
    assert rf.load(tmp_path / "run.npz", shaken(size)).time == until
    times, tips = frames(tmp_path / "run.pvd")
    assert times[-1] == until
    history.save(tmp_path / "direct.pvd", 4)
    assert (times, tips) == frames(tmp_path / "direct.pvd") != series
    (kept,), (kept_series,) = tmp_path.glob("run.earlier-*.npz"), tmp_path.glob("run.earlier-*.pvd")
    assert rf.load(kept, shaken()).time == 1
    assert frames(kept_series) == series


def test_a_run_that_branches_off_shares_the_first_frames(run, tmp_path):
    history = run(shaken(), 1.5)
    series = frames(tmp_path / "run.pvd")
    run(history.state(0.7), 1)
    assert frames(tmp_path / "run.pvd")[0] == pytest.approx([0, 0.5, 0.7, 0.8, 0.9, 1])
    assert frames(next(tmp_path.glob("run.earlier-*.pvd"))) == series
    history.state(0.2).save(tmp_path / "run.npz")
    assert rf.load(tmp_path / "run.npz", shaken()).time == 0.2


def test_partial_files_go_once_their_job_is_dead(tmp_path):
    script = (
        "import pathlib, sys; from rodfem.io import files; from mpi4py import MPI\n"
        "files.write(MPI.COMM_SELF, pathlib.Path(sys.argv[1]), lambda path: (path.touch(), print(flush=True), input()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": dict(os.environ)}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.npz"], **pipes) as job:
        job.stdout.readline()
        (partial,) = tmp_path.iterdir()
        elsewhere = [tmp_path / f".{name}.partial-00000000-{job.pid}.npz" for name in ("live", "dead")]
        for file in elsewhere:
            file.touch()
        os.utime(elsewhere[1], (0, 0))
        files.write(MPI.COMM_SELF, tmp_path / "b.csv", lambda path: path.touch())
        assert partial.exists()
        job.kill()
    files.write(MPI.COMM_SELF, tmp_path / "b.csv", lambda path: path.touch())
    assert set(tmp_path.iterdir()) == {elsewhere[0], tmp_path / "b.csv"}


def own_load(value):
    class Wind(rf.Load):
        def force(self, rod):
            return rod.value(value, 3)

    return Wind()


def scaled_function(factor):
    function = box_function(MPI.COMM_WORLD)
    function.x.array[:] *= factor
    return rf.field(function)


def patch(size):
    return rf.along(lambda s: size if 0.4317 < s < 0.43181 else 1)


MODELS = {
    "current": lambda c: beam(rf.Drag(1, current=rf.field(lambda x: (0, c, 0)))),
    "component": lambda c: beam(rf.Force(0.5, (0, 0.1 * rf.field(lambda x: c * x[0]), 0))),
    "field off the rod": lambda c: beam(rf.LineLoad(rf.field(lambda x: (0, -c * x[1], 0)))),
    "DOLFINx": lambda c: beam(rf.LineLoad(scaled_function(c))),
    "own field": lambda c: beam(own_load(rf.field(lambda x: (0, c * x[0], 0)))),
    "own along": lambda c: beam(own_load(rf.along(lambda s: (0, c * s, 0)))),
    "one load more": lambda c: beam(*[rf.LineLoad(rf.field(lambda x: (0, 1, 0)))] * (1 + (c > 1))),
    "patch of load": lambda c: beam(rf.LineLoad((0, patch(c), 0))),
    "patch of stiffness": lambda c: beam(rf.Force(1, Y), EI=patch(c)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_of_other_functions_is_refused(tmp_path, name):
    model, path = MODELS[name], tmp_path / "state.npz"
    state = rf.steady(model(1))
    state.save(path)
    assert np.array_equal(rf.load(path, model(1)).position(1), state.position(1))
    with pytest.raises(rf.InputError, match="another model"):
        rf.load(path, model(1.01))


def test_a_file_without_the_optional_arrays_opens_for_a_load_with_a_new_attribute(tmp_path):
    def problem(**attributes):
        load = own_load(rf.field(lambda x: (0, x[0], 0)))
        vars(load).update(size=1, **attributes)
        return beam(load)

    rf.steady(problem()).save(path := tmp_path / "state.npz")
    with np.load(path) as archive:
        kept = {name: archive[name] for name in archive if not name.startswith(("detail", "field", "points of"))}
    np.savez(path, **kept)
    assert rf.load(path, problem(between=None, breaks=())).position(1)[1] > 0.05
    with pytest.raises(rf.InputError, match="between"):
        rf.load(path, problem(between=(0, 1)))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path, problem = tmp_path_factory.mktemp("saved") / "run.npz", shaken()
    return path, problem, rf.simulate(problem, 0.2, 1e-4, checkpoint=path).state(0.2)


def test_cut_and_flipped_bytes_never_give_another_state(saved, tmp_path):
    (path, problem, state), damaged = saved, tmp_path / "damaged.npz"
    data, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in random.integers(len(data), size=150).tolist():
        damaged.write_bytes(data[:place])
        with pytest.raises(rf.InputError):
            rf.load(damaged, problem)
        damaged.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        try:
            loaded = rf.load(damaged, problem)  # a zip file has bytes that nothing reads
        except rf.InputError:
            refused += 1
        else:
            assert loaded.time == 0.2 and np.array_equal(loaded.solution.x, state.solution.x)
    assert refused > 100


@pytest.mark.parametrize(
    "name", ["rodfem_format", "time", "vertices", "material", "accelerations", "points", "cells", "model degree"]
)
def test_arrays_that_are_missing_or_wrong_are_refused(saved, tmp_path, name):
    with np.load(saved[0]) as archive:
        arrays = dict(archive)
    good = arrays.pop(name)
    last_is_nan = np.append(good.ravel()[:-1], np.nan).reshape(good.shape)
    wrong = [last_is_nan, np.stack([good, good]), good.astype(str), good * 1j, np.zeros(0), good.astype(object)]
    wrong += [good[..., :-1], good[1:]] if good.ndim else [-good]
    for change in [{}, *({name: values} for values in wrong)]:
        np.savez(tmp_path / "damaged.npz", **arrays, **change)
        with pytest.raises(rf.InputError, match="damaged"):
            rf.load(tmp_path / "damaged.npz", saved[1])


def test_other_files_are_refused(saved, tmp_path):
    np.save(tmp_path / "plain.npy", np.ones(3))
    np.savez(tmp_path / "other.npz", time=1)
    for path in tmp_path.iterdir():
        with pytest.raises(rf.InputError, match="no checkpoint"):
            rf.load(path, saved[1])


def test_a_checkpoint_knows_the_stretch_of_a_load_that_is_not_on_yet(tmp_path):
    def problem(between):
        load = rf.LineLoad(lambda t: (0, 1.0 * (t > 1), 0), between)
        return span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp(0)], [load], cells=4, plane=Z)

    rf.simulate(problem((0.25, 0.5)), 0.1, checkpoint=tmp_path / "early.npz")
    assert rf.load(tmp_path / "early.npz", problem((0.25, 0.5))).time == 0.1
    with pytest.raises(rf.InputError, match="between"):
        rf.load(tmp_path / "early.npz", problem((0.61, 0.62)))
