"""A machine's unknowns are shared by all ranks."""

import dolfinx
import numpy as np
import pytest
import ufl
from cases import Y, Z, span
from machines import MIDSPANS, drive, lay
from mpi4py import MPI

import rodfem as rf

COMMS = (MPI.COMM_WORLD, MPI.COMM_SELF)


def test_drive():
    shared, alone = (rf.steady(drive(comm=comm)) for comm in COMMS)
    assert shared.tension(MIDSPANS) == pytest.approx(alone.tension(MIDSPANS), rel=1e-8)
    first, second = (state.contact(state.problem.loads[1]) for state in (shared, alone))
    assert [first.omega, first.wrap_angle, *first.force[:2]] == pytest.approx(
        [second.omega, second.wrap_angle, *second.force[:2]], rel=1e-6
    )
    assert rf.modes(shared, 3, 1e-3).eigenvalues == pytest.approx(rf.modes(alone, 3, 1e-3).eigenvalues, rel=1e-6)


def test_gross_slip_reaches_every_rank():
    with pytest.raises(rf.GrossSlip):
        rf.steady(drive(-28, cells=60))


def test_seabed():
    shared, alone = (rf.steady(lay(1, plane=Z, comm=comm)) for comm in COMMS)
    assert shared.contact(shared.problem.loads[-1]).touchdown == pytest.approx(
        alone.contact(alone.problem.loads[-1]).touchdown
    )


def test_a_run_with_a_tensioner_on_fewer_cells_than_ranks(tmp_path):
    """A roller is pushed against a beam that lies in a field of springs."""
    folder, found = COMMS[0].bcast(tmp_path), []
    for comm in COMMS:
        roller = rf.Pulley((0.5, -1, 0), Z, 1, tensioner=rf.Tensioner(Y, lambda t: 1 + t, mass=0.1))
        loads = [roller, rf.LineLoad(rf.field(lambda x: (0, -5 * x[1], 0))), rf.Force(1, rf.field(lambda x: -x))]
        problem = span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp(0)], loads, cells=2, plane=Z, comm=comm)
        path = folder / f"{comm.size} {COMMS[0].rank * (comm.size == 1)}.npz"
        rf.simulate(rf.steady(problem), 0.2, 1e-5, checkpoint=path)
        found.append(rf.simulate(rf.load(path, problem), 0.4, 1e-5).state(0.4).contact(roller).displacement)
    assert found[0] == pytest.approx(found[1], rel=1e-5) and np.isfinite(found).all()


def test_follow_presses_a_beam_on_a_rough_floor():
    tips = []
    for comm in COMMS:
        push, floor = rf.Parameter(0.5), rf.Plane(-0.2 * Y, Y, 0.3)
        loads = [floor, rf.Force("end", (0, -push, 0))]
        problem = span(rf.Section(EI=1, GJ=1, rhoA=1), [rf.Clamp(0)], loads, 0.1, cells=4, plane=Z, comm=comm)
        tips.append(rf.follow(rf.steady(problem, tol=1e-4), push, 1, count=1).states[-1].position(1))
    assert tips[0] == pytest.approx(tips[1]) and tips[0][1] == pytest.approx(-0.2, abs=1e-3)


def test_a_field_on_a_mesh_that_other_ranks_hold():
    box = dolfinx.mesh.create_box(MPI.COMM_WORLD, [(-1, -1, -1), (2, 1, 1)], (6, 3, 3))
    function = dolfinx.fem.Function(dolfinx.fem.functionspace(box, ("Lagrange", 1)))
    function.interpolate(lambda x: 2 + x[0] - 3 * x[1])
    found, exact = (
        rf.steady(span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [rf.LineLoad((0, rf.field(f), 0))], cells=4, plane=Z))
        for f in (function, lambda x: 2 + x[0] - 3 * x[1])
    )
    assert found.position(1) == pytest.approx(exact.position(1), abs=1e-9)
    rise = dolfinx.fem.form(found.weak_form.expression(lambda rod: rod.d3[1]) * ufl.dx(degree=7))
    assert MPI.COMM_WORLD.allreduce(dolfinx.fem.assemble_scalar(rise)) == pytest.approx(found.position(1)[1])


@pytest.mark.parametrize("fault", [lambda x: np.nan * x, lambda x: 1 // 0])
def test_a_field_that_fails_on_one_rank_during_a_solve_raises_on_all(fault):
    load = rf.LineLoad(rf.field(lambda x: fault(x) if COMMS[0].rank == 0 and (x[1] > 1e-4).any() else (0, 1, 0)))
    with pytest.raises(rf.InputError, match="the value of LineLoad"):
        rf.steady(span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [load], cells=6, plane=Z))
