"""How near the pulleys of a machine are to gross slip."""

import numpy as np

from rodfem.algebra import Array, cross, dot
from rodfem.errors import GrossSlip
from rodfem.model.obstacles import Pulley
from rodfem.parts.contact.surfaces import Surfaces, Touches

FULL = 0.9995  # the part of its friction that a pulley uses when nothing sticks to it


class Traction:
    """That of the weakest pulley which must hold a torque. Collective.

    Attributes:
        reach: The part of the torques that it would hold, if its pressure stayed as it is.
    """

    def __init__(self, contacts: Surfaces, x: Array) -> None:
        machine, loaded = contacts.machine, contacts.penalty.loaded
        torques = {pulley: abs(pulley.torque().item()) for pulley in machine.spins if pulley.torque}
        self._torques = {pulley: torque for pulley, torque in torques.items() if torque}
        self.reach, self.slips = np.inf, False
        if not self._torques:
            return
        touches = dict(zip(machine.obstacles, contacts.evaluate(x), strict=True))
        pull = sum(torque / pulley.radius().item() for pulley, torque in self._torques.items())
        drivers = machine.drivers * machine.driven
        reach, used = {}, {}
        for pulley, demand in (self._torques | {driver: pull * driver.radius().item() for driver in drivers}).items():
            torque, limit = contacts.line.distribution.sum(_torques(pulley, touches[pulley]))
            used[pulley] = abs(torque) / limit if limit else 1.0
            reach[pulley] = loaded / max(used[pulley], 1e-9) if loaded else limit / demand
        # The belt runs as long as one of its drivers grips.
        holding = [*self._torques, *sorted(drivers, key=reach.__getitem__)[-1:]]
        self._weakest = min(holding, key=reach.__getitem__)
        self.reach, self.slips = float(reach[self._weakest]), bool(used[self._weakest] > FULL)

    def error(self, fraction: float) -> GrossSlip:
        pulley, torques = self._weakest, self._torques
        loaded = pulley if pulley in torques else max(torques, key=torques.__getitem__)
        error = GrossSlip(
            f"gross slip on {pulley}: friction carries a torque of at most {fraction * torques[loaded]:.4g} on "
            f"{'it' if loaded is pulley else loaded}, which has {torques[loaded]:g}. "
            "It needs more tension, wrap or friction"
        )
        error.pulley, error.fraction, error.limit = pulley, fraction, fraction * torques[loaded]
        return error


def _torques(pulley: Pulley, touches: Touches) -> Array:
    """This rank's part of the torque of the friction, and of the most that it could be."""
    fields = touches.fields
    levers = cross(pulley.unit_axis, fields.arm)
    densities = dot(fields.friction, levers), touches.friction * fields.pressure * np.sqrt(dot(levers, levers))
    return np.array([(density * touches.weights).sum() for density in densities])


def roll_along(contacts: Surfaces, x: Array) -> Array:
    """The state with the speeds at which, on average, a belt slips on neither its driver nor a free pulley."""
    machine, x = contacts.machine, x.copy()
    pairs = [(driver, 0) for driver in machine.drivers[: machine.driven]] + list(machine.spins.items())
    for pulley, i in pairs:
        (touches,) = contacts.evaluate(x, only=pulley)
        fields, loads = touches.fields, touches.fields.pressure * touches.weights
        rim = cross(pulley.unit_axis, fields.arm) / pulley.radius().item()
        # The slip is linear in the scalar. The belt's speed adds to it along the belt, and a spin takes from it.
        rates = dot(fields.travel, rim) if i == 0 else -dot(rim, rim)
        slip, rate = contacts.line.distribution.sum(
            np.array([(f * loads).sum() for f in (dot(fields.slip, rim), rates)])
        )
        contacts.own(x)[i] -= slip / rate if rate else 0.0
    return x
