"""A user's own UFL in every analysis, and the DOLFINx objects of a state."""

import dolfinx
import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Y, Z, cantilever, elastica_tip, moving_beam, span
from machines import drive
from mpi4py import MPI
from scipy.sparse.linalg import spsolve

import rodfem as rf


class Foundation(rf.Load):
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, rod):
        return rod.value(self.stiffness) * rod.r[1] ** 2 / 2


def on_a_foundation(stiffness, *loads):
    beam = moving_beam(None, plane=Z)
    return rf.Problem(beam.rod, None, beam.supports, [*beam.loads, Foundation(stiffness), *loads], plane=Z)


def test_an_own_energy_works_in_every_analysis():
    """The first mode of a pinned beam on a foundation k has ω² = π² + 0.01 π⁴ + k."""
    stiffness, bare = rf.Parameter(5), np.pi**2 + 0.01 * np.pi**4
    frequency = np.sqrt(bare + 5)
    loaded = rf.steady(on_a_foundation(5, rf.LineLoad((0, rf.along(lambda s: 1e-4 * np.sin(np.pi * s)), 0))))
    assert loaded.position(0.5)[1] == pytest.approx(1e-4 / frequency**2)
    state = rf.steady(on_a_foundation(stiffness))
    modes = rf.modes(state, 1)
    assert modes.frequencies == pytest.approx(frequency)
    assert rf.sensitivity(modes, stiffness).frequencies == pytest.approx(0.5 / frequency)
    assert rf.campbell(state, stiffness, [20], 1).frequencies[0] == pytest.approx(np.sqrt(bare + 20))
    assert rf.follow(state, stiffness, -20, "divergence", count=1).events[0].value == pytest.approx(-bare)
    swung = rf.simulate(modes.excite(0, 1e-5), 1).state(1)
    assert swung.position(0.5)[1] == pytest.approx(1e-5 * np.cos(frequency), rel=1e-4)
    assert rf.floquet(state, 0.5, 2).multipliers[0] == pytest.approx(np.exp(0.5j * frequency), abs=1e-5)


def assembled(form):
    vector = dolfinx.fem.assemble_vector(dolfinx.fem.form(form))
    vector.scatter_reverse(dolfinx.la.InsertMode.add)
    return vector.array


def test_dolfinx_finds_the_residual_zero_but_for_the_end_forces():
    problem = span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [rf.Force(1, 10 * Y), rf.LineLoad(-3 * Y)], cells=3, plane=Z)
    weak = rf.steady(problem).weak_form
    rows = assembled(weak.residual)
    assert (np.abs(rows) > 1e-8).sum() == 3  # the forces at both ends, and the moment at the clamp
    assert np.isclose(rows[:, None], [10, -10]).any() and np.isclose(np.abs(rows), 7).any()
    assert np.abs(assembled(weak.terms[problem.loads[1]])).sum() == pytest.approx(3)
    stiffness = dolfinx.fem.assemble_matrix(dolfinx.fem.form(ufl.derivative(weak.residual, weak.z))).to_dense()
    assert stiffness == pytest.approx(stiffness.T, abs=1e-10)


def test_stock_dolfinx_solves_the_weak_form_and_finds_the_same_rod():
    """From the straight rod, by DOLFINx's assemblers and boundary conditions. The force at the tip is written anew."""
    state = rf.steady(cantilever(2 * Y, cells=4, section=rf.Section(EI=1, GJ=1, EA=1e3, GA=1e3), plane=Z))
    weak, straight = state.weak_form, rf.steady(cantilever(ORIGIN, cells=4, plane=Z)).weak_form
    ours, z = weak.z.x.array.copy(), weak.z
    at_the_tip = ufl.conditional(ufl.SpatialCoordinate(weak.mesh)[0] > 0.5, 1, 0)
    residual = weak.residual - at_the_tip * weak.expression(lambda rod: 2 * rod.dr[1]) * ufl.ds(weak.mesh)
    forms = [dolfinx.fem.form(form) for form in (residual, ufl.derivative(residual, z))]

    z.x.array[:] = straight.z.x.array
    start = dolfinx.mesh.locate_entities_boundary(weak.mesh, 0, lambda x: x[0] < 0.5)
    held = [weak.space.sub(0).sub(i) for i in (0, 1, 3)]  # the position, and the turning part of the quaternion
    dofs = np.concatenate([dolfinx.fem.locate_dofs_topological(space, 0, start) for space in held])
    clamp = dolfinx.fem.dirichletbc(dolfinx.fem.Function(weak.space), np.sort(dofs))
    for _ in range(8):
        rows = dolfinx.fem.assemble_vector(forms[0]).array
        clamp.set(rows)
        z.x.array[:] -= spsolve(dolfinx.fem.assemble_matrix(forms[1], [clamp]).to_scipy(), rows)
    assert np.abs(straight.z.x.array - ours).max() > 1
    assert z.x.array == pytest.approx(ours, abs=1e-9)


def test_an_expression_of_a_state_is_integrated_by_dolfinx():
    state = rf.steady(cantilever(10 * Y, plane=Z))
    rise = state.weak_form.expression(lambda rod: rod.d3[1])
    integral = dolfinx.fem.assemble_scalar(dolfinx.fem.form(rise * ufl.dx(degree=7)))
    assert integral == pytest.approx(elastica_tip(10)[1])


def box_function(comm):
    box = dolfinx.mesh.create_box(comm, [(-1, -1, -1), (2, 1, 1)], (4, 3, 3))
    function = dolfinx.fem.Function(dolfinx.fem.functionspace(box, ("Lagrange", 1, (3,))))
    function.interpolate(lambda x: np.array([0 * x[0], 2 + x[0] - 3 * x[1], 0 * x[0]]))
    return function


def test_a_dolfinx_function_is_a_field():
    def tip(field):
        problem = span(rf.Section(EI=1, GJ=1), [rf.Clamp(0)], [rf.LineLoad(field)], plane=Z)
        return rf.steady(problem).position(1)

    exact = rf.field(lambda x: (0, 2 + x[0] - 3 * x[1], 0))
    assert tip(rf.field(box_function(MPI.COMM_WORLD))) == pytest.approx(tip(exact), abs=1e-9)


def test_a_rod_outside_the_mesh_of_its_field_is_refused():
    rod = rf.Rod(rf.line(X, 3 * X), rf.Section(EI=1, GJ=1), cells=2)
    with pytest.raises(rf.InputError, match="outside the mesh of the field"):
        rf.steady(rf.Problem(rod, None, [rf.Clamp(0)], [rf.LineLoad(rf.field(box_function(MPI.COMM_WORLD)))], Z))


def test_the_weak_form_of_a_drive_has_its_obstacles():
    weak = rf.steady(drive(cells=24), tol=1e-3).weak_form
    rows = sum(assembled(form) for form in weak.terms.values())
    scalars = weak.space.dofmap.list[:, -4:]
    assert (
        np.abs(rows[scalars].sum(axis=0)).max() < 1e-6
    )  # each cell has a copy of the speeds, and a share of their rows
    rows[scalars] = 0
    assert (np.abs(rows) > 1e-6).sum() <= 10  # those of the seam's two sides
