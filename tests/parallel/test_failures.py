"""What fails on one rank fails alike on all, keeps the work, and leaves the ranks in step."""

import errno
import gc
import weakref

import dolfinx
import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Z
from mpi4py import MPI

import rodfem as rf
from rodfem.errors import on_every_rank

WORLD = MPI.COMM_WORLD
IS_LAST = WORLD.rank == WORLD.size - 1


def shaken(*loads, speed=None):
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=1, GJ=1, rhoA=1), cells=3)
    shaking = rf.LineLoad((0, lambda t: 1e-3 * np.sin(3 * t) ** 2, 0))
    return rf.Problem(rod, speed, [rf.Clamp("start")], [shaking, *loads], Z)


def test_all_ranks_get_the_class_and_the_fields_of_an_error():
    class Local(LookupError):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def raised(error, others=None):
        with pytest.raises(type(error)) as caught, on_every_rank(WORLD):
            if WORLD.rank == 0 or others:
                raise error if WORLD.rank == 0 else others
        assert caught.type is type(error) and str(caught.value) == str(error)
        return caught.value

    denied = raised(PermissionError(errno.EACCES, "Permission denied", "rod.npz"))
    assert (denied.errno, denied.filename) == (errno.EACCES, "rod.npz")
    raised(Local(1, 2))
    raised(KeyError("first"), others=ZeroDivisionError())


QUERIES = {
    "position": lambda state: state.position("end"),
    "energy": lambda state: state.energy(),
    "error": lambda state: state.error,
    "reaction": lambda state: state.reaction("start"),
}


@pytest.mark.parametrize(
    ("before", "after", "error"),
    [
        ([], ["position"], KeyError),
        (["position"], [], KeyError),
        (["position"], ["energy", "position"], SystemExit),
        (["energy"], ["error"], KeyError),
        ([], ["reaction"], KeyboardInterrupt),
    ],
)
def test_an_error_in_stop_on_one_rank_keeps_the_run(tmp_path, before, after, error):
    def stop(state):
        for name in before:
            QUERIES[name](state)
        if IS_LAST and state.time > 0.1:
            raise error("a slip")
        for name in after:
            QUERIES[name](state)
        return False

    path, problem = WORLD.bcast(tmp_path / "run.npz"), shaken()
    with pytest.raises(error, match="a slip") as failure:
        rf.simulate(problem, 1, 1e-3, stop=stop, checkpoint=path)
    assert rf.load(path, problem).time == failure.value.history.end > 0.1
    assert WORLD.allgather(WORLD.rank) == list(range(WORLD.size))


@pytest.mark.skipif(WORLD.size == 1, reason="it takes two ranks to differ")
def test_a_query_in_stop_on_one_rank_only_is_named():
    with pytest.raises(rf.SolveError, match="on some ranks only"):
        rf.simulate(shaken(), 1, 1e-3, stop=lambda state: IS_LAST and state.position(1)[1] > 1)


def test_checkpoints_with_fields_and_with_damage(tmp_path):
    def problem(size):
        return shaken(rf.LineLoad(rf.field(lambda x: (0, size * x[0], 0))), rf.Force(1, rf.field(lambda x: 0.1 * x)))

    path = WORLD.bcast(tmp_path / "state.npz")
    state = rf.steady(problem(1))
    state.save(path)
    assert np.array_equal(rf.load(path, problem(1)).position(1), state.position(1))
    with pytest.raises(rf.InputError, match="field of LineLoad number 2"):
        rf.load(path, problem(2))
    if WORLD.rank == 0:
        with np.load(path) as archive:
            np.savez(path.with_name("short.npz"), **{**archive, "points": archive["points"][:, :-1]})
    with pytest.raises(rf.InputError, match="damaged"):
        rf.load(path.with_name("short.npz"), problem(1))


def test_states_that_are_kept_do_not_keep_their_meshes():
    """Each mesh and function holds communicators. These states differ in length, so they cannot share one."""
    states = list(rf.simulate(shaken(speed=(0.5, 0)), 0.2, 1e-3).states(np.linspace(0, 0.2, 40)))
    first = states[0].weak_form.z
    meshes = [weakref.ref(state.weak_form.mesh) for state in states]
    gc.collect()
    assert sum(mesh() is not None for mesh in meshes) <= 10
    assert states[0].weak_form.z is first and first in states[0].weak_form.residual.coefficients()
    state = states[1]
    assert state.weak_form.mesh is state.mesh
    length = dolfinx.fem.form(state.functions["position"][0].dx(0) * ufl.dx(state.mesh))
    assert WORLD.allreduce(dolfinx.fem.assemble_scalar(length)) == pytest.approx(1 + 0.5 * state.time)
