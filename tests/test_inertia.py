"""The convective terms follow from the balance laws, and the weak form equals them."""

import numpy as np
import pytest
import sympy as sp
import ufl
from cases import ORIGIN, X, Z, error
from mpi4py import MPI
from ufl.algorithms import expand_derivatives, expand_indices

import rodfem as rf
from rodfem.algebra import conjugate, product, rotate
from rodfem.fem.flow import Flow
from rodfem.fem.mesh import Mesh
from rodfem.fem.stations import Stations
from rodfem.forms.fields import DOMAIN
from rodfem.parts.sites import Effect
from rodfem.parts.system import LineSystem

s, t = sp.symbols("s t", real=True)


def to_sympy(expression, symbols):
    """A scalar UFL polynomial in constants, with SymPy expressions put in for those."""

    def convert(node):
        if isinstance(node, ufl.classes.Indexed):
            return symbols[node.ufl_operands[0]][int(node.ufl_operands[1][0])]
        if isinstance(node, ufl.Constant):
            return symbols[node]
        if not node.ufl_operands:
            return sp.nsimplify(float(node))
        return {"Sum": sp.Add, "Product": sp.Mul, "Power": sp.Pow}[type(node).__name__](
            *map(convert, node.ufl_operands)
        )

    return convert(expand_indices(expand_derivatives(expression)))


def in_ufl(function, *arguments):
    """Call a UFL function on constants that stand for the SymPy arguments."""
    constants = [ufl.Constant(DOMAIN, np.shape(argument)[:1]) for argument in arguments]
    result = function(*constants)
    assert isinstance(result, ufl.core.expr.Expr)
    return sp.Matrix([to_sympy(result[i], dict(zip(constants, arguments, strict=True))) for i in range(3)])


def test_convective_terms_follow_from_the_balance_laws():
    v, (rhoA, I1, I2) = sp.Function("v")(t), sp.symbols("rhoA I1 I2")
    u, stretch = (sp.Matrix([sp.Function(f"{name}{i}")(s) for i in (1, 2, 3)]) for name in "ug")
    d1, d2, d3 = map(sp.Matrix, np.eye(3, dtype=int))

    def D(a):
        """The material derivative of a vector, by its components on directors that stand still."""
        return a.diff(t) + v * (a.diff(s) + u.cross(a))

    motion = (v, v.diff(t), u)
    moment = I1 * d2.cross(D(D(d2))) + I2 * d1.cross(D(D(d1)))
    assert (in_ufl(rf.convective_force, rhoA, *motion) - rhoA * D(v * d3)).expand().is_zero_matrix
    stretched = in_ufl(rf.convective_force, rhoA, *motion, stretch, stretch.diff(s))
    assert (stretched - rhoA * D(v * stretch)).expand().is_zero_matrix
    assert (in_ufl(rf.convective_moment, [I1, I2], *motion, u.diff(s)) - moment).expand().is_zero_matrix


def on_grid(expressions, places):
    """The entries of a SymPy matrix at t = 0."""
    function = sp.lambdify((s, t), list(expressions), cse=True)
    return np.array([np.broadcast_to(entry, places.shape) for entry in function(places, 0.0)], dtype=float)


def unknowns(system, r, q):
    """The nodal values of a centreline and of quaternions."""
    space, x = system.space, np.zeros(system.space.size)
    space.put(x, "r", on_grid(r, space.nodes))
    space.put(x, "P", product(on_grid(q, space.nodes), conjugate(space.node_references)))
    return x


def inertia_system(section, speed, acceleration, dynamic, cells=16):
    rod = rf.Rod(rf.Curve.from_curvature((0.5, -0.3, 0.4), 1), section, "straight", cells=cells)
    problem = rf.Problem(rod, speed)
    return LineSystem(
        problem,
        Mesh(np.linspace(0, 1, cells + 1), MPI.COMM_WORLD, 4),
        Stations(problem),
        Flow.steady(problem, acceleration),
        dynamic,
    )


def quaternion_path(time):
    a, b = 0.6 * s + 0.3 * sp.sin(2 * s + time), 0.8 * s**2 + 0.5 * time * (1 + s) + 0.2 * time**2
    return sp.Matrix([sp.cos(a) * sp.cos(b), sp.sin(a) * sp.cos(b), sp.sin(a) * sp.sin(b), sp.cos(a) * sp.sin(b)])


def directors(q):
    return [sp.Matrix(rotate(np.array(list(q)), axis)) for axis in np.eye(3, dtype=int)]


def assert_work_is_that_of(system, states, q, force, moment):
    """The inertia terms do the work of these fixed-frame densities, in motions that vanish at the ends."""
    points, weights = np.polynomial.legendre.leggauss(40)
    residual = system.residual(*states, only=system.sites.terms(Effect.INERTIA))
    force, moment = force((points + 1) / 2), moment((points + 1) / 2)
    for k, axis in enumerate(np.eye(3, dtype=int), start=1):
        shape = sp.sin(k * sp.pi * s) * sp.Matrix(axis)
        turning = sp.Matrix(product(np.array([0, *shape]), np.array(list(q)))) / 2
        for density, virtual in ((force, (shape, 0 * q)), (moment, (0 * shape, turning))):
            work = weights / 2 @ (density * on_grid(shape, (points + 1) / 2)).sum(axis=0)
            assert residual @ unknowns(system, *virtual) == pytest.approx(work, abs=1e-8 * np.abs(density).max())


def test_assembled_weak_form_equals_the_convective_terms():
    system = inertia_system(rf.Section(EI=1, GJ=1, rhoA=1.3, rhoI=(0.2, 0.5)), 1.7, 0.9, dynamic=False)
    q, r = quaternion_path(0), sp.Matrix([sp.sin(s), s**2, sp.cos(2 * s)])
    d = directors(q)
    u = sp.Matrix([d[1].diff(s).dot(d[2]), d[2].diff(s).dot(d[0]), d[0].diff(s).dot(d[1])])
    stretch = sp.Matrix([r.diff(s).dot(director) for director in d])

    def force(places):
        fields = (on_grid(f, places) for f in (u, stretch, stretch.diff(s)))
        return rotate(on_grid(q, places), rf.convective_force(1.3, 1.7, 0.9, *fields))

    def moment(places):
        fields = (on_grid(f, places) for f in (u, u.diff(s)))
        return rotate(on_grid(q, places), rf.convective_moment((0.2, 0.5), 1.7, 0.9, *fields))

    assert_work_is_that_of(system, [unknowns(system, r, q)], q, force, moment)


def test_time_dependent_weak_form_equals_the_balance_laws():
    """A moving rod whose length changes, and whose section varies along the material. Here `s` is the
    fraction of the length, which is 1 at t = 0."""
    inlet, outlet, acceleration = 0.7, 0.4, 0.9
    length = 1 + (inlet - outlet) * t
    taper = 1 + 0.3 * sp.sin(2 * (s * length - inlet * t - acceleration * t**2 / 2))

    def D(f):
        return f.diff(t) + (inlet + acceleration * t - s * length.diff(t)) / length * f.diff(s)

    def tapered(size):
        return rf.along(lambda s: size * (1 + 0.3 * np.sin(2 * s)))

    section = rf.Section(EI=1, GJ=1, rhoA=tapered(1.3), rhoI=(tapered(0.2), tapered(0.5)))
    system = inertia_system(section, (inlet, outlet), acceleration, dynamic=True)
    q, r = quaternion_path(t), sp.Matrix([sp.sin(s + t), s**2 * sp.cos(t), sp.cos(2 * s - t**2)])
    d1, d2, _ = directors(q)
    force, moment = 1.3 * taper * D(D(r)), taper * (0.2 * d2.cross(D(D(d2))) + 0.5 * d1.cross(D(D(d1))))
    states = [unknowns(system, r.diff(t, order), q.diff(t, order)) for order in range(3)]
    assert_work_is_that_of(system, states, q, lambda at: on_grid(force, at), lambda at: on_grid(moment, at))


def test_one_jacobian_form_gives_stiffness_gyroscopic_and_mass_matrices():
    system = inertia_system(rf.Section(EI=1, GJ=1, EA=9, rhoA=1.3, rhoI=(0.2, 0.5)), (0.7, 0.4), 0.9, True, cells=2)
    random, factors = np.random.default_rng(0), (0.5, -1.5, 2.5)
    states, direction = random.normal(size=(3, system.space.size)), random.normal(size=system.space.size)
    ahead, behind = (system.residual(*(states + step * np.outer(factors, direction))) for step in (1e-6, -1e-6))
    assert error(system.jacobian(*states, a=factors).multiply(direction), (ahead - behind) / 2e-6) < 1e-7


def test_inertia_of_a_state():
    """A helix that is held in its natural shape, by a rod too stiff to give."""
    u, s = np.array([1.6, 0.5, 1.2]), np.linspace(0, 1, 9)
    section = rf.Section(EI=1e12, GJ=1e12, rhoA=2, rhoI=(0.1, 0.3))
    rod = rf.Rod(rf.Curve.from_curvature(u, 1), section, "drawn", cells=16)
    state = rf.steady(rf.Problem(rod, 3, [rf.Clamp("start")]), acceleration=5)
    force, moment = (np.einsum("nij,ni->nj", state.frame(s), part) for part in state.inertia(s))
    J = np.array([0.1, 0.3, 0.4])
    assert error(force, 2 * np.array([0.5 * 9, -1.6 * 9, 5])) < 1e-7
    assert error(moment, 9 * np.cross(u, J * u) + 5 * J * u) < 1e-7
    assert error(state.velocity(s), 3 * state.frame(s)[:, :, 2]) < 1e-7


def test_a_flowing_rod_has_the_shape_of_a_softer_resting_one():
    def shape(speed, softening):
        section = rf.Section(EI=np.array([1, 2]) - softening[:2], GJ=0.8 - softening[2], rhoA=1, rhoI=(0.01, 0.02))
        rod = rf.Rod(rf.slack(ORIGIN, X, 1.3, Z, d1=(0, 1, 1)), section, "straight", twist=1, cells=6)
        problem = rf.Problem(rod, speed, [rf.Clamp("start"), rf.Clamp("end")], [rf.Gravity((0, -50, 0))])
        return rf.steady(problem).position(np.linspace(0, 1.3, 9))

    assert error(shape(3, np.zeros(3)), shape(None, 9 * np.array([0.01, 0.02, 0.03]))) < 1e-11
