"""Orders of convergence, locking, boundary layers and invariance."""

import numpy as np
import pytest
from cases import (
    MUMPS,
    ORIGIN,
    REFERENCES,
    X,
    Y,
    Z,
    cantilever,
    catenary,
    elastica_tip,
    error,
    heavy,
    tangled,
)
from scipy.spatial.transform import Rotation

import rodfem as rf


@pytest.mark.parametrize(("degree", "cells"), [(1, 32), (2, 16), (3, 16), (4, 10)])
def test_order_at_vertices_is_twice_the_degree(degree, cells):
    tips = [rf.steady(cantilever(10 * Y, count, degree)).position(1)[:2] for count in (cells, 2 * cells)]
    errors = [error(tip, elastica_tip(10)) for tip in tips]
    assert np.log2(np.divide(*errors)) == pytest.approx(2 * degree, abs=0.15)


# At degree 4 the 12 digits of the reference run out before the order settles.
@pytest.mark.parametrize(("degree", "cells"), [(1, 64), (2, 32), (3, 24)])
def test_reactions_of_a_flowing_rod_have_that_order_too(degree, cells):
    expected = REFERENCES["heavy_accelerating_rod"]["full"]
    errors = []
    for count in (cells, 2 * cells):
        state = rf.steady(heavy(cells=count, degree=degree), acceleration=10)
        found = {"midpoint": state.position(0.5), "n0": state.force(0), "mL": state.moment(1)}
        errors.append([error(value, expected[name]) for name, value in found.items()])
    assert np.log2(np.divide(*errors)) == pytest.approx(2 * degree, abs=0.2)


@pytest.mark.parametrize("degree", range(5, 9))
def test_high_degrees(degree):
    assert error(rf.steady(cantilever(10 * Y, 6, degree)).position(1)[:2], elastica_tip(10)) < 30.0 ** (-degree - 1)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_resultants_between_vertices_have_the_order_of_positions(degree):
    """A helix from an end moment, whose position, moment and curvature are known everywhere."""
    s, moment = np.linspace(0, 1, 401), np.array([6.0, 0, 3])
    frames = Rotation.from_rotvec(np.outer(s, moment)) * Rotation.from_rotvec(np.outer(s, 3 * 0.25 * Z))
    errors = []
    for cells in (32, 64):
        rod = rf.Rod(rf.line(ORIGIN, Z), rf.Section(EI=1, GJ=0.8), cells=cells, degree=degree)
        state = rf.steady(rf.Problem(rod, supports=[rf.Clamp(0)], loads=[rf.Moment(1, moment)]))
        curvature = frames.inv().apply(moment) / [1, 1, 0.8]
        errors.append([error(state.moment(s), moment), error(state.curvature(s), curvature)])
    assert (np.log2(np.divide(*errors)) > degree + 0.85).all()


def test_forces_between_vertices_of_a_flowing_rod_converge_as_positions_do():
    s, fine = np.linspace(0, 1, 301), rf.steady(heavy(cells=64, degree=5), acceleration=10)
    errors = []
    for cells in (96, 192):
        state = rf.steady(heavy(cells=cells, degree=2), acceleration=10)
        errors.append(
            [error(getattr(state, name)(s), getattr(fine, name)(s)) for name in ("position", "force", "moment")]
        )
    assert (np.log2(np.divide(*errors)) > 2.8).all()


@pytest.mark.parametrize("slenderness", [1e4, 1e5, 1e6])
@pytest.mark.parametrize(("degree", "cells", "bound"), [(1, 32, 1e-3), (2, 8, 1e-4), (3, 8, 1e-6)])
def test_no_locking(slenderness, degree, cells, bound):
    section = rf.Section(EI=1, GJ=1, EA=12 * slenderness**2, GA=4 * slenderness**2)
    assert error(rf.steady(cantilever(10 * Y, cells, degree, section)).position(1)[:2], elastica_tip(10)) < bound


@pytest.mark.parametrize("EI", [1e-10, 1e-12])
def test_clamp_layer_of_a_flowing_cable(EI):
    """Outside its layers the cable is the string. A layer that turns by θ has the moment 2 √(EI T) sin(θ/2)."""
    expected, state = (
        REFERENCES["flowing_catenary"]["v=2"],
        rf.steady(catenary(2, 40, support=rf.Clamp, EI=EI)),
    )
    drawn_angle = np.arccos(state.problem.rod.curve.position(np.array(1e-7))[0] / 1e-7)
    stretch = 1 + expected["end_tension"] / 50
    effective_tension = (expected["end_tension"] - 4 * stretch) * stretch
    moment = 2 * np.sqrt(EI * effective_tension) * np.sin((expected["end_angle"] - drawn_angle) / 2)
    assert state.moment(0)[2] == pytest.approx(-moment, rel=2e-3)
    # With a horizontal force H and a weight of 1 per length, the slope falls linearly to midspan.
    tangent = state.frame(0.3)[:, 2]
    assert -tangent[1] / tangent[0] == pytest.approx(np.tan(expected["end_angle"]) / 2, rel=1e-4)


def test_a_string_has_the_curvature_of_a_catenary():
    state, s = rf.steady(catenary(0, 40)), np.linspace(0.05, 1.15, 23)
    horizontal = REFERENCES["flowing_catenary"]["v=0"]["mid_tension"]
    assert error(np.linalg.norm(state.curvature(s), axis=1), horizontal / (horizontal**2 + (s - 0.6) ** 2)) < 1e-3


def results(state, length=1.0, force=1.0, turn=None, shift=ORIGIN):
    s, back = np.linspace(0, state.length, 8)[1:], np.eye(3) if turn is None else turn
    reactions = np.array([state.reaction(support) for support in state.problem.supports])
    vectors = [(state.position(s) - shift) / length, state.frame(s)[:, :, 0], state.force(s) / force]
    vectors += [
        state.moment(s) / (force * length),
        reactions[:, 0] / force,
        reactions[:, 1] / (force * length),
    ]
    return np.vstack(vectors) @ back


@pytest.mark.parametrize(
    "change",
    [
        {"turn": Rotation.from_rotvec((1, -2, 0.5)).as_matrix(), "shift": np.array([30.0, -20, 10])},
        {"turn": Rotation.from_rotvec(np.pi * X).as_matrix()},
        {"length": 1e-9, "force": 1e-12},
        {"length": 1e9, "force": 1e3},
        {"length": 1e-3, "force": 1e15},
    ],
)
def test_results_depend_on_neither_place_nor_units(change):
    expected = results(rf.steady(tangled(), acceleration=0.5))
    state = rf.steady(tangled(**change), acceleration=0.5 * change.get("length", 1))
    assert error(results(state, **change), expected) < 1e-10


@pytest.mark.parametrize("options", [MUMPS, {"ksp_type": "gmres", "ksp_rtol": 1e-12}])
def test_other_linear_solvers_agree(options):
    assert error(results(rf.steady(tangled(), petsc_options=options)), results(rf.steady(tangled()))) < 1e-10


def test_forces_and_moments_balance():
    """Over the whole rod, the reactions and the weight make up the inertia."""
    problem = heavy()
    state = rf.steady(problem, acceleration=10)
    points, weights = np.polynomial.legendre.leggauss(60)
    s = (points + 1) / 2
    inertia, r = state.inertia(s), state.position(s)
    force = weights / 2 @ (inertia.force + 100 * X)
    moment = weights / 2 @ (inertia.moment + np.cross(r, inertia.force + 100 * X))
    reactions = [(state.position(support.at), *state.reaction(support)) for support in problem.supports]
    assert error(sum(f for _, f, _ in reactions), force) < 1e-6
    assert error(sum(m + np.cross(at, f) for at, f, m in reactions), moment) < 1e-6
