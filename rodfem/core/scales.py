"""The sizes by which a problem is measured, so that no result depends on the user's units."""

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System

FORCES = ("n", "n_upwind", "point_force", "reaction_force")
MOMENTS = ("M", "M_upwind", "point_moment", "reaction_moment")
NEAR_TIP = 0.25  # of the length; what runs out to a point has no stiffness, but carries next to nothing
STRING = 1e4  # loads over EI/L², from which bending no longer chooses the branch


class Scales:
    """Attributes:
    bending, twisting: The forces `EI/L²` and `GJ/L²` of the softest part.
    applied: The sum of the sizes of the loads, with the tension that the supports impose.
    torques: The part of it that comes from moments, over the length.
    force: Those two and `ρA v²`.
    string: Whether that force dwarfs the stiffness in bending or in torsion.
    speed: That of the flow or of an obstacle's surface, or else the `wave_speed` under that force.
    noise: The size of steps below which those that stop shrinking are rounding errors.
    units, weights: Powers of two that take the dimensions from the unknowns and the equations.
    """

    def __init__(self, system: System, x: Array, imposed_tension: float = 0.0) -> None:
        space, data, distribution = system.space, system.data, system.distribution
        self._distribution, self.length = distribution, system.problem.rod.length
        length = self.length
        C_M, C_N = data["C_M"], data["C_N"]
        for tip in system.stations.alongs.tips:
            bulk = np.abs(space.gauss_points - tip) > NEAR_TIP * length
            C_M, C_N = C_M * bulk, C_N * bulk
        local = (C_M[:2], C_M[2], C_N[2], data["rhoA"])
        bending, twisting, stretching, mass = distribution.max(np.array([a.max(initial=0) for a in local]))
        self.bending = 1 / ((bending or twisting) * length**2 or stretching or 1)

        kinds = np.array(
            [space.filled({"r": 1, "point_force": 1}), space.filled({"P": 0.5, "point_moment": 1}) / length]
        )
        loads = sum((np.abs(system.assemble([(term, 1.0)], x)) for term in system.loads), np.zeros_like(x))
        forces, self.torques = distribution.dot(kinds, loads)
        if system.contacts.penalty:
            imposed_tension = imposed_tension or system.contacts.tension
        self.applied = (
            forces
            + self.torques
            + imposed_tension
            + (mass + system.flow.fluid_mass) * length * abs(system.flow.accelerations[0])
        )
        self.force = self.bending + self.applied + system.flow.carried(mass, np.abs(system.flow.speeds).max(), 2)
        self.wave_speed = (self.force / (system.heaviest or self.force)) ** 0.5
        self.speed = system.contacts.speed or self.wave_speed
        self.twisting = 1 / (twisting * length**2) if twisting else self.force
        self.string = self.force > STRING * min(self.bending, self.twisting)
        force, moment = self.force, self.force * length
        # Only torsion holds the sections of a string from spinning, against the rounding of much larger terms.
        self.noise = min(1e-4, 1e-9 + 1e-14 * moment * length * max(bending, twisting))

        self.units = _power_of_two(
            space.filled(
                {"r": length, "P": 1, "multiplier": force, "speeds": self.speed, "shifts": length}
                | dict.fromkeys(FORCES, force)
                | dict.fromkeys(MOMENTS, moment)
            )
        )
        # An equation times its unknown is a work. Those for unit length also shrink with their cells.
        self.weights = self.units / moment
        for name in ("n_upwind", "M_upwind"):  # their equations are of the stresses themselves
            self.weights[space.index[name]] = 1 / self.units[space.index[name]]
        resultants = space.filled({"point_force": 1, "point_moment": 1}) > 0  # and so are those of a station
        self.weights[resultants] = 1 / self.units[resultants]
        self.weights[space.index["speeds"]] = 1 / force
        self.weights[space.index["multiplier"]] /= space.node_shares[space.index["r"][:1]]
        self.weights = _power_of_two(self.weights)
        self._measures = np.array(
            [
                space.filled({"r": 1 / length, "P": 2, "shifts": 1 / length}),
                space.filled({"n": 1 / force, "M": 1 / moment, "speeds": 1 / self.speed}),
            ]
        )
        self.measures = self._measures.sum(axis=0)

    def sizes(self, change: Array) -> Array:
        """The largest rotation or displacement over the length, and the largest relative change of force."""
        return self._distribution.max((np.abs(change) * self._measures).max(axis=1, initial=0))

    def norm(self, change: Array) -> float:
        """The root of the sum of the squares of the same."""
        measured = change * self.measures
        return float(self._distribution.dot(measured, measured) ** 0.5)


def _power_of_two(values: Array) -> Array:
    """Scaling by these does not round."""
    return np.ldexp(0.5, np.frexp(values)[1])
