"""A user's energy of the strains: sleeves, actuators and tendons."""

import numpy as np
import pytest
import ufl
from cases import ORIGIN, X, Y, Z, elastica_tip, error

import rodfem as rf

PLACES = np.linspace(0, 1, 23)


class Sleeve(rf.Load):
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, rod):
        return rod.value(self.stiffness) * ufl.dot(rod.U, rod.U) / 2


class Tendon(rf.Load):
    """It runs through guides at an offset along d2, and is fixed to the far end."""

    def __init__(self, tension, offset):
        self.tension, self.offset = tension, offset

    def energy(self, rod):
        path = rod.r_s + rod.value(self.offset) * (rod.U[0] * rod.d3 - rod.U[2] * rod.d1)
        return rod.value(self.tension) * ufl.sqrt(ufl.dot(path, path))


def cantilever(section, *loads, plane=Z, speed=None, **mesh):
    rod = rf.Rod(rf.line(ORIGIN, X, d1=Z), section, **mesh)
    return rf.steady(rf.Problem(rod, speed, [rf.Clamp(0)], loads, plane))


@pytest.mark.parametrize(("sleeve", "plane"), [(1, None), (100, Z)])
def test_a_sleeved_rod_is_the_elastica_of_both_stiffnesses(sleeve, plane):
    force = 10 * (1 + sleeve) * Y
    state = cantilever(rf.Section(EI=1, GJ=1), Sleeve(sleeve), rf.Force(1, force), plane=plane)
    assert error(state.position(1)[:2], elastica_tip(10)) < 1e-6
    moments = np.cross(state.position(1) - state.position(PLACES), force)
    assert error(state.moment(PLACES), moments) < 1e-5
    assert error(state.curvature(PLACES)[:, 0], moments[:, 2] / (1 + sleeve)) < 1e-4
    assert state.error < 1e-6 and len(state.vertices) < 40


def test_an_actuator_on_a_stretch_bends_that_alone():
    class Patch(rf.Load):
        def energy(self, rod):
            return -rod.value(rf.along(lambda s: 3.0 * (0.21 < s < 0.57))) * rod.U[0]

    state = cantilever(rf.Section(EI=2, GJ=1), Patch())
    assert error(state.curvature(PLACES)[:, 0], 1.5 * (np.abs(PLACES - 0.39) < 0.18)) < 1e-9
    assert np.abs(state.moment(PLACES)).max() < 1e-9
    assert state.error < 1e-7


def test_a_tendon_bends_and_shortens_a_rod_that_carries_nothing_as_a_whole():
    section = rf.Section.circle(0.02, E=1e6)
    area, inertia, tension, offset = np.pi * 0.02**2, np.pi * 0.02**4 / 4, 12, 0.015
    state = cantilever(section, Tendon(tension, offset))
    assert error(state.curvature(PLACES)[:, 0], -tension * offset / (1e6 * inertia)) < 1e-5
    assert error(state.strain(PLACES)[:, 2], -tension / (1e6 * area)) < 1e-5
    assert np.abs([state.force(PLACES), state.moment(PLACES)]).max() < 1e-5 * tension
    assert error(state.stress(PLACES).normal, tension / area + tension * offset * 0.02 / inertia) < 1e-5


def test_material_leaves_with_the_strain_that_an_energy_has_given_it():
    """The clamp balances the momentum and the spin that come in and go out."""
    section, speed = rf.Section(EI=1, GJ=1, rhoA=1e-3, rhoI=0.02), 2
    state = cantilever(section, Sleeve(3), rf.Moment(1, 2 * Z), speed=speed)
    ends = np.array([0.0, 1.0])
    momenta = 1e-3 * speed * state.velocity(ends)
    spins = np.cross(state.position(ends), momenta)[:, 2] + 0.02 * speed**2 * state.curvature(ends)[:, 0]
    assert state.curvature(1)[0] == pytest.approx(0.5, rel=1e-6)
    assert state.reaction(0).moment[2] + 2 == pytest.approx(spins[1] - spins[0], abs=1e-6)
