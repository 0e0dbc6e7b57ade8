"""Laws that every steady state obeys, on random rods. They run on one rank, and on several through test_mpi.py."""

from typing import NamedTuple

import numpy as np
from cases import error
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from mpi4py import MPI
from scipy.spatial.transform import Rotation

import rodfem as rf

# All ranks must draw the same cases, so nothing may depend on a clock or a file.
seeded = settings(
    max_examples=25 if MPI.COMM_WORLD.size == 1 else 4,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def numbers(low, high):
    return st.integers(0, 1000).map(lambda i: low + (high - low) * i / 1000)


def vectors(size):
    return st.tuples(*[numbers(-size, size)] * 3).map(np.array)


class Case(NamedTuple):
    offsets: list
    EI: tuple
    GJ: float
    EA: float
    rhoI: float
    speed: float
    gravity: np.ndarray
    force: np.ndarray
    inlet: type

    def problem(self, length=1.0, force=1.0, time=1.0, turn=None, speed=1):
        turn, mass = np.eye(3) if turn is None else turn, force * time**2 / length**2
        points = np.outer(np.linspace(0, 1, 5), (1, 0, 0)) + np.vstack([(0, 0, 0), *self.offsets, (0, 0, 0)])
        points[2, 1] += 0.25  # so that it is never straight
        section = rf.Section(
            EI=np.multiply(self.EI, force * length**2),
            GJ=self.GJ * force * length**2,
            EA=self.EA * force,
            GA=self.EA * force,
            rhoA=mass,
            rhoI=self.rhoI * mass * length**2,
        )
        rod = rf.Rod(rf.spline(length * points @ turn.T, d1=turn[:, 2]), section, "straight")
        loads = [
            rf.Gravity(turn @ self.gravity * length / time**2),
            rf.Force(rod.length / 3, turn @ self.force * force),
        ]
        return rf.Problem(rod, speed * self.speed * length / time, [self.inlet("start"), rf.Clamp("end")], loads)


cases = st.builds(
    Case,
    st.lists(vectors(0.06), min_size=3, max_size=3),
    st.tuples(numbers(0.5, 2), numbers(0.5, 2)),
    numbers(0.5, 2),
    st.sampled_from([300, 1e5, np.inf]),
    st.sampled_from([0, 0.005]),
    numbers(-3, 3),
    vectors(20),
    vectors(10),
    st.sampled_from([rf.Pin, rf.Clamp]),
)
PLACES = np.linspace(0, 1, 9)


@seeded
@given(cases)
def test_the_loads_balance_the_momentum_that_leaves(case):
    state = rf.steady(case.problem(), tol=1e-7)
    ends, (points, weights) = np.array([0, state.length]), np.polynomial.legendre.leggauss(200)
    weight, middle = state.length * case.gravity, weights @ state.position((points + 1) / 2 * state.length) / 2
    forces = np.array([*(state.reaction(s).force for s in ends), weight, case.force])
    places = np.array([*state.position(ends), middle, state.position(state.length / 3)])
    moment = np.cross(places, forces).sum(axis=0) + sum(state.reaction(s).moment for s in ends)
    momenta, frames = case.speed * state.velocity(ends), state.frame(ends)
    spins = np.einsum("nij,nj->ni", frames, state.curvature(ends) * case.rhoI * case.speed**2 * np.array([1, 1, 2]))
    size = np.abs(forces).max()
    assert np.abs(forces.sum(axis=0) - np.diff(momenta, axis=0)).max() < 1e-8 * size
    assert np.abs(moment - np.diff(np.cross(places[:2], momenta) + spins, axis=0)).max() < 1e-5 * size


@seeded
@given(cases, st.tuples(*[numbers(-6, 6)] * 3), vectors(3))
def test_units_and_orientation_change_nothing(case, exponents, rotation):
    (length, force, time), turn = 10.0 ** np.array(exponents), Rotation.from_rotvec(rotation).as_matrix()
    plain, other = rf.steady(case.problem()), rf.steady(case.problem(length, force, time, turn))
    assert error(other.position(PLACES * other.length) @ turn / length, plain.position(PLACES * plain.length)) < 3e-6
    assert error(other.force(PLACES * other.length) @ turn / force, plain.force(PLACES * plain.length)) < 1e-4


@seeded
@given(cases)
def test_reversed_flow_keeps_the_shape_and_the_frequencies(case):
    forward, backward = (rf.steady(case.problem(speed=sign)) for sign in (1, -1))
    assert error(backward.position(PLACES * forward.length), forward.position(PLACES * forward.length)) < 1e-8
    assert error(backward.velocity(0.5) + 1, 1 - forward.velocity(0.5)) < 1e-7
    if case.inlet is rf.Clamp:  # else the flux through the pin makes one of the two gain energy
        assert error(*(np.abs(rf.modes(state, 2, 1e-4).eigenvalues) for state in (backward, forward))) < 1e-4


@seeded
@given(cases, numbers(1, 30))
def test_what_is_returned_has_converged(case, overload):
    """A clamped rod has a steady state under any dead load. Though it may snap to it, a far finer mesh has the same."""
    problem = case._replace(force=overload * case.force).problem()
    state = rf.steady(problem)
    s = PLACES * state.length
    assert error(state.position(s), rf.steady(problem, state, tol=1e-9).position(s)) < 3e-6
