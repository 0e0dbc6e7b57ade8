"""The swinging wire in PyElastica, at the largest stable step of its explicit method."""

import math

import elastica
import numpy as np

RADIUS, YOUNG, DENSITY = 2e-3, 2.1e11, 7850


class Simulator(elastica.BaseSystemCollection, elastica.Constraints, elastica.Forcing):
    pass


class TipForce(elastica.NoForces):
    def apply_forces(self, system, time=0.0):
        system.external_forces[1, -1] += 4 * math.sin(math.pi * time / 0.4) ** 2
        system.external_forces[2, -1] += 3 * math.sin(math.pi * time / 0.8) ** 2


def wire(elements, until=1.0):
    """The tip. The clamp holds a whole element, so that one is centred on the origin: else the order is 1."""
    size, shear = 1 / (elements - 0.5), YOUNG / 2.6
    frame = np.array([-size / 2, 0, 0]), np.array([1.0, 0, 0]), np.array([0, 0, 1.0])
    rod = elastica.CosseratRod.straight_rod(
        elements, *frame, elements * size, RADIUS, DENSITY, youngs_modulus=YOUNG, shear_modulus=shear
    )
    rod.shear_matrix[0, 0] = rod.shear_matrix[1, 1] = 0.9 * shear * math.pi * RADIUS**2
    simulator = Simulator()
    simulator.append(rod)
    simulator.constrain(rod).using(elastica.OneEndFixedBC, constrained_position_idx=(0,), constrained_director_idx=(0,))
    simulator.add_forcing_to(rod).using(TipForce)
    simulator.finalize()
    # The fastest motion is a section rocking against its shear stiffness.
    fastest = math.sqrt((3.6 * shear * (RADIUS**-2 + size**-2) + 4 * YOUNG / size**2) / DENSITY)
    steps, stepper, time = int(until * fastest / 1.9), elastica.PositionVerlet(), np.float64(0)
    step = np.float64(until / steps)
    for _ in range(steps):
        time = stepper.step(simulator, time, step)
    return rod.position_collection[:, -1]
