"""Shared rods agree with those of one rank, and errors reach every rank. test_mpi.py runs these on several."""

import dolfinx
import meshio
import numpy as np
import pytest
import ufl
from cases import (
    MUMPS,
    ORIGIN,
    X,
    Y,
    Z,
    bend,
    cantilever,
    catenary,
    elastica_tip,
    error,
    heavy,
    moving_beam,
    ring,
    shooter,
    shooter_guess,
    span,
    tangled,
)
from mpi4py import MPI

import rodfem as rf

WORLD = MPI.COMM_WORLD
PROBLEMS = {
    "supports inside": lambda comm: tangled(comm=comm),
    "one cell": lambda comm: bend(300, cells=1, comm=comm),
    "two cells": lambda comm: heavy(cells=2, comm=comm),
    "free twisted loop": lambda comm: ring(20, 0.01, twist=3, comm=comm),
    "loop of two cells": lambda comm: ring(20, cells=2, comm=comm),
    "loop of one cell": lambda comm: ring(20, cells=1, comm=comm),
    "hung loop": lambda comm: ring(supports=[rf.Pin(0)], loads=[rf.Gravity(-X)], plane=Z, comm=comm),
    "graded": lambda comm: catenary(2, support=rf.Clamp, EI=1e-6, comm=comm),
    "straight and inextensible": lambda comm: cantilever(5 * X, comm=comm),
}


def assert_agree(shared, alone, forces=1e-9):
    s = np.linspace(0, alone.length, 14)
    for name in ("position", "frame"):
        assert error(getattr(shared, name)(s), getattr(alone, name)(s)) < 1e-9, name
    resultants = [np.vstack([state.force(s), state.moment(s) / state.length]) for state in (shared, alone)]
    assert error(*resultants) < forces
    for first, second in zip(shared.problem.supports, alone.problem.supports, strict=True):
        assert error(shared.reaction(first), alone.reaction(second)) < forces
    assert all((other == resultants[0]).all() for other in WORLD.allgather(resultants[0]))


@pytest.mark.parametrize("name", PROBLEMS)
def test_ranks_agree(name):
    assert_agree(rf.steady(PROBLEMS[name](WORLD)), rf.steady(PROBLEMS[name](MPI.COMM_SELF)))


@pytest.mark.parametrize("name", ["one cell", "free twisted loop"])
def test_mumps_agrees(name):
    assert_agree(rf.steady(PROBLEMS[name](WORLD), petsc_options=MUMPS), rf.steady(PROBLEMS[name](MPI.COMM_SELF)))


def test_states_move_between_meshes_and_ranks():
    def refined(first, second):
        coarse = rf.steady(shooter(0.001, 17, plane=Z, comm=first), guess=shooter_guess())
        return rf.steady(shooter(0.001, 23, plane=Z, comm=second), guess=coarse)

    alone = refined(MPI.COMM_SELF, MPI.COMM_SELF)
    assert_agree(refined(WORLD, WORLD), alone)
    assert_agree(refined(MPI.COMM_SELF, WORLD), alone)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: np.nan])
@pytest.mark.parametrize("faulty", [lambda s: s > 0.9, lambda s: WORLD.rank == 0])
def test_an_error_on_one_rank_raises_on_all(fault, faulty):
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=1, GJ=1), cells=10)
    load = rf.LineLoad((0, rf.along(lambda s: fault() if faulty(s) else 1), 0))
    with pytest.raises(rf.InputError, match="LineLoad"):
        rf.steady(rf.Problem(rod, supports=[rf.Clamp(0)], loads=[load]))


def test_a_section_that_steps_between_ranks_cannot_flow():
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=rf.along(lambda s: 1 + (s > 0.5)), GJ=1), cells=2)
    with pytest.raises(rf.InputError, match="section varies"):
        rf.steady(rf.Problem(rod, 1, [rf.Clamp(0)]))


def test_a_bad_query_on_one_rank_raises_on_all():
    state = rf.steady(cantilever(Y))
    with pytest.raises(rf.InputError, match="not on the rod"):
        state.position(0.5 if WORLD.rank else 7)


def test_files(tmp_path):
    folder, state = WORLD.bcast(tmp_path), rf.steady(bend(600, cells=2))
    for name in ("rod.csv", "rod.vtu"):
        state.save(folder / name)
    assert np.loadtxt(folder / "rod.csv", delimiter=",", skiprows=1)[-1, 1:4] == pytest.approx(state.position("end"))
    with pytest.raises(OSError, match=r"rod\.csv"):
        state.save(folder / "rod.csv" / "inside a file.csv")


def test_a_paraview_file_holds_the_cells_of_all_ranks(tmp_path):
    path = WORLD.bcast(tmp_path) / "rod.vtu"
    rf.steady(cantilever(Y, cells=2100)).save(path)
    solid = meshio.read(path)
    starts, ends = solid.point_data["s"][solid.cells_dict["hexahedron"][::3, [0, 4]]].T
    assert (starts[0], ends[-1]) == (0, 1)
    assert np.array_equal(starts[1:], ends[:-1])


@pytest.mark.parametrize("cells", [2, 7])
def test_dolfinx_functions_are_distributed(cells):
    position = rf.steady(cantilever(X, cells)).functions["position"]
    form = dolfinx.fem.form(position[0] * ufl.SpatialCoordinate(position.function_space.mesh)[0] * ufl.dx)
    assert WORLD.allreduce(dolfinx.fem.assemble_scalar(form)) == pytest.approx(1 / 3)


@pytest.mark.parametrize(("name", "count"), [("supports inside", 4), ("two cells", None), ("free twisted loop", 3)])
def test_modes_agree(name, count):
    shared, alone = (rf.modes(rf.steady(PROBLEMS[name](comm)), count) for comm in (WORLD, MPI.COMM_SELF))
    assert shared.eigenvalues == pytest.approx(alone.eigenvalues, rel=1e-8)
    assert shared.stable == alone.stable
    s = np.linspace(0, 1, 5)
    sizes = [np.linalg.norm(found.shape(0, s), axis=1) for found in (shared, alone)]
    assert error(*sizes) < 1e-6


def test_follow_and_sensitivity():
    load = rf.Parameter(2.3)
    state = rf.steady(
        span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [rf.Body(1, 1), rf.Force(1, -load * X)], cells=4, plane=Z)
    )
    path = rf.follow(state, load, 2.48, switch=Y)
    assert path.events[0].value == pytest.approx(np.pi**2 / 4, rel=1e-8)
    assert path.states[-1].position(1)[1] > 0.1

    def frequency(load):
        return (load**1.5 / (np.tan(load**0.5) - load**0.5)) ** 0.5

    rate = (frequency(2.3 + 1e-6) - frequency(2.3 - 1e-6)) / 2e-6
    assert rf.sensitivity(rf.modes(state), load).frequencies == pytest.approx([rate], rel=1e-6)
    assert rf.campbell(state, load, [1, 2]).frequencies[:, 0] == pytest.approx([frequency(1), frequency(2)], rel=1e-6)


def test_runs_agree_and_resume_on_other_ranks(tmp_path):
    def problem(comm):
        section = rf.Section(EI=1, GJ=1, EA=300, rhoA=rf.along(lambda s: 1 + 0.2 * np.sin(s)), damping=0.02)
        loads = [rf.Body("end", 0.5), rf.Gravity((0, lambda t: t * (t < 0.1), 0))]
        return span(section, [rf.Clamp("start")], loads, (0.5, 0), cells=3, degree=3, plane=Z, comm=comm)

    path = WORLD.bcast(tmp_path) / "run.npz"
    shared, alone = (
        rf.simulate(problem(WORLD), 0.2, 1e-3, checkpoint=path),
        rf.simulate(problem(MPI.COMM_SELF), 0.2, 1e-3),
    )
    # In motion, forces hold second differences in time, which round more.
    assert_agree(shared.state(0.15), alone.state(0.15), forces=1e-7)
    assert_agree(rf.load(path, problem(MPI.COMM_SELF)), alone.state(0.2), forces=1e-7)
    assert_agree(rf.load(path, problem(WORLD)), alone.state(0.2), forces=1e-7)
    assert shared.energy().work == pytest.approx(alone.energy().work)


def test_a_function_that_fails_on_one_rank_ends_the_run_on_all():
    load = rf.LineLoad((0, lambda t: t * (1 / int(WORLD.rank > 0 or t < 0.1)), 0))
    with pytest.raises(rf.SolveError, match="ZeroDivision") as failure:
        rf.simulate(span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Pin(0)], [load], cells=4), 1, 1e-3)
    assert 0 < failure.value.history.end < 0.1


def test_adapted_meshes_agree():
    shared, alone = (rf.steady(cantilever(50 * Y, None, comm=comm)) for comm in (WORLD, MPI.COMM_SELF))
    assert shared.vertices.tolist() == alone.vertices.tolist()
    assert_agree(shared, alone)
    assert shared.error == pytest.approx(alone.error, rel=1e-3)
    frequencies = [
        rf.modes(rf.steady(moving_beam(0.5, cells=None, plane=Z, comm=comm)), 9).frequencies
        for comm in (WORLD, MPI.COMM_SELF)
    ]
    assert error(*frequencies) < 1e-9


@pytest.mark.filterwarnings("ignore:case 2 of the sweep")
def test_sweep_keeps_the_order_and_survives_a_failure():
    results = rf.sweep(lambda force: rf.steady(cantilever((0, force, 0))).position(1)[:2], [1, 2, np.nan, 10])
    assert error([results[i] for i in (0, 1, 3)], [elastica_tip(force) for force in (1, 2, 10)]) < 1e-8
    assert not results[2]
    assert (results[2].kind, "finite" in results[2].message) == ("InputError", True)
