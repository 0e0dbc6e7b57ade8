"""A machine's unknowns are shared by all ranks."""

import numpy as np
import pytest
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
