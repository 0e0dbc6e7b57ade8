"""How near the pulleys of a machine are to gross slip."""

import numpy as np

from rodfem.algebra import Array, cross, dot
from rodfem.errors import GrossSlip
from rodfem.model.obstacles import Pulley
from rodfem.parts.contact.surfaces import Surfaces, Touches

FULL_FRICTION = 0.9995  # the part of its friction that a pulley uses when nothing sticks to it
LEAST_FRICTION = 1e-9  # a smaller part counts as this, which keeps the reach finite


class Traction:
    """The grip of the weakest pulley among those that must hold a torque. Collective.

    Attributes:
        reach: The part of the torques that it would hold, if its pressure stayed as it is.
        slips: Whether it uses all its friction.
    """

    def __init__(self, contacts: Surfaces, x: Array) -> None:
        machine = contacts.machine
        loaded = contacts.penalty.loaded
        torques = {pulley: abs(pulley.torque().item()) for pulley in machine.spins if pulley.torque}
        self._torques = {pulley: torque for pulley, torque in torques.items() if torque}
        self.reach = np.inf
        self.slips = False
        if not self._torques:
            return

        # A driver must be able to hold the pull of all the torques.
        drivers = machine.drivers if machine.driven else []
        pull = sum(torque / pulley.radius().item() for pulley, torque in self._torques.items())
        demands = self._torques | {driver: pull * driver.radius().item() for driver in drivers}

        touches = dict(zip(machine.obstacles, contacts.evaluate(x), strict=True))
        reach, used = {}, {}
        for pulley, demand in demands.items():
            torque, limit = contacts.line.distribution.sum(_torques(pulley, touches[pulley]))
            used[pulley] = abs(torque) / limit if limit else 1.0
            reach[pulley] = loaded / max(used[pulley], LEAST_FRICTION) if loaded else limit / demand

        holding = list(self._torques)
        if drivers:  # the belt runs as long as one of them grips
            holding.append(sorted(drivers, key=reach.__getitem__)[-1])
        self._weakest = min(holding, key=reach.__getitem__)
        self.reach = float(reach[self._weakest])
        self.slips = bool(used[self._weakest] > FULL_FRICTION)

    def error(self, fraction: float) -> GrossSlip:
        pulley, torques = self._weakest, self._torques
        loaded = pulley if pulley in torques else max(torques, key=torques.__getitem__)
        error = GrossSlip(
            f"gross slip on {pulley}: friction carries a torque of at most {fraction * torques[loaded]:.4g} on "
            f"{'it' if loaded is pulley else loaded}, which has {torques[loaded]:g}. "
            "It needs more tension, wrap or friction"
        )
        error.pulley = pulley
        error.fraction = fraction
        error.limit = fraction * torques[loaded]
        return error


def _torques(pulley: Pulley, touches: Touches) -> Array:
    """This rank's part of the torque of the friction, and of the most that it could be."""
    fields = touches.fields
    levers = cross(pulley.unit_axis, fields.arm)
    acting = dot(fields.friction, levers)
    most = touches.friction * fields.pressure * np.sqrt(dot(levers, levers))
    return np.array([(acting * touches.weights).sum(), (most * touches.weights).sum()])


def roll_along(contacts: Surfaces, x: Array) -> Array:
    """The state with the speeds at which, on average, a belt slips on neither its driver nor a free pulley."""
    machine = contacts.machine
    x = x.copy()
    rolling = list(machine.spins.items())  # each pulley, with the scalar that sets its slip
    if machine.driven and machine.drivers:
        rolling.insert(0, (machine.drivers[0], 0))

    for pulley, i in rolling:
        (touches,) = contacts.evaluate(x, only=pulley)
        fields = touches.fields
        loads = fields.pressure * touches.weights
        rim = cross(pulley.unit_axis, fields.arm) / pulley.radius().item()
        # The slip is linear in the scalar. The belt's speed adds to it along the belt, and a spin takes from it.
        rates = dot(fields.travel, rim) if i == 0 else -dot(rim, rim)
        slips = dot(fields.slip, rim)
        slip, rate = contacts.line.distribution.sum(np.array([(slips * loads).sum(), (rates * loads).sum()]))
        if rate:
            contacts.own(x)[i] -= slip / rate
    return x
