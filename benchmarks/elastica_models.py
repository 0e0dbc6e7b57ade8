"""The 45° bend and the swinging wire in PyElastica, at the largest stable step of its explicit method."""

import math

import elastica
import numpy as np

RADIUS, YOUNG, DENSITY = 2e-3, 2.1e11, 7850


class Simulator(elastica.BaseSystemCollection, elastica.Constraints, elastica.Forcing, elastica.Damping):
    pass


class DeadForce(elastica.NoForces):
    def apply_forces(self, system, time=0.0):
        system.external_forces[2, -1] += 600


class SwingingForce(elastica.NoForces):
    def apply_forces(self, system, time=0.0):
        system.external_forces[1, -1] += 4 * math.sin(math.pi * time / 0.4) ** 2
        system.external_forces[2, -1] += 3 * math.sin(math.pi * time / 0.8) ** 2


def _clamped(rod):
    """The clamp holds a whole element, so that one must be centred on the origin: else the order is 1."""
    simulator = Simulator()
    simulator.append(rod)
    simulator.constrain(rod).using(elastica.OneEndFixedBC, constrained_position_idx=(0,), constrained_director_idx=(0,))
    return simulator


def _march(simulator, until, steps):
    simulator.finalize()
    stepper, time, step = elastica.PositionVerlet(), np.float64(0), np.float64(until / steps)
    for _ in range(steps):
        time = stepper.step(simulator, time, step)


def wire(elements, until=1.0):
    """The tip."""
    size, shear = 1 / (elements - 0.5), YOUNG / 2.6
    frame = np.array([-size / 2, 0, 0]), np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
    rod = elastica.CosseratRod.straight_rod(
        elements, *frame, elements * size, RADIUS, DENSITY, youngs_modulus=YOUNG, shear_modulus=shear
    )
    rod.shear_matrix[0, 0] = rod.shear_matrix[1, 1] = 0.9 * shear * math.pi * RADIUS**2
    simulator = _clamped(rod)
    simulator.add_forcing_to(rod).using(SwingingForce)
    # The fastest motion is a section rocking against its shear stiffness.
    fastest = math.sqrt((3.6 * shear * (RADIUS**-2 + size**-2) + 4 * YOUNG / size**2) / DENSITY)
    _march(simulator, until, int(until * fastest / 1.9))
    return rod.position_collection[:, -1]


def bend(elements, until, damping=1.4):
    """The tip. There is no static solver, so the rod creeps to rest with the inertia that allows the longest step."""
    size = 25 * np.pi / (elements - 0.5)
    at_nodes, at_elements = size / 100 * (np.arange(elements + 1) - 0.5), size / 100 * np.arange(elements)
    places = 100 * np.array([1 - np.cos(at_nodes), np.sin(at_nodes), 0 * at_nodes])
    sine, cosine, zero = np.sin(at_elements), np.cos(at_elements), np.zeros(elements)
    directors = np.array([[zero, zero, zero + 1], [cosine, -sine, zero], [sine, cosine, zero]])
    frame = places[:, 0].copy(), np.array([0, 1.0, 0]), np.array([0, 0, 1.0])
    shape = {"youngs_modulus": 1e7, "shear_modulus": 5e6, "position": places, "directors": directors}
    rod = elastica.CosseratRod.straight_rod(elements, *frame, elements * size, np.pi**-0.5, 1.0, **shape)
    rod.rest_kappa[:] = rod.kappa
    rod.shear_matrix[:] = np.diag([5e6, 5e6, 1e7])[..., None]
    rod.bend_matrix[:] = np.diag([1e7 / 12, 1e7 / 12, 5e6 / 6])[..., None]
    heavier = 2 * np.pi * size**2 + 1.3  # so that sections rock no faster than the elements stretch
    rod.mass_second_moment_of_inertia *= heavier
    rod.inv_mass_second_moment_of_inertia /= heavier
    simulator, steps = _clamped(rod), int(until * math.sqrt(1e7) / (0.85 * size))
    simulator.add_forcing_to(rod).using(DeadForce)
    damper = {"uniform_damping_constant": damping, "time_step": until / steps}
    simulator.dampen(rod).using(elastica.AnalyticalLinearDamper, **damper)
    _march(simulator, until, steps)
    return rod.position_collection[:, -1]
