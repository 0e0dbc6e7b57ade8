"""The inputs of the large cases, which rodfem and Exudyn share, and their converged answers."""

from dataclasses import dataclass

import numpy as np

GRAVITY = 9.81


@dataclass(frozen=True)
class Spring:
    """A steel helix, clamped at one end. The other is pulled along the axis, in a clamp that slides."""

    radius: float
    pitch: float
    force: float
    coils: int = 200
    wire_radius: float = 1e-3

    @property
    def stiffnesses(self):
        young, shear = 2.1e11, 2.1e11 / 2.6
        area, moment = np.pi * self.wire_radius**2, np.pi * self.wire_radius**4 / 4
        return {"EA": young * area, "GA": 0.9 * shear * area, "GJ": 2 * shear * moment, "EI": young * moment}


@dataclass(frozen=True)
class Cable:
    """It hangs between level pins. From rest, one pin makes a stroke in each period, both sideways and up."""

    span: float
    EA: float
    EI: float
    rhoA: float
    stroke: float
    period: float
    until: float
    length = 3000
    places = length * np.arange(1, 8) / 8  # where the positions are compared

    def offset(self, t, sin):
        """Sideways and up, with the `sin` of either solver."""
        phase = t * (np.pi / self.period)
        return self.stroke * sin(phase) ** 4, 0.5 * self.stroke * sin(0.75 * phase) ** 4


@dataclass(frozen=True)
class Loop:
    """A free, naturally straight ring of unit radius and ρA, whose material runs. It is kicked out of its plane.

    The kick is symmetric under a quarter turn and a reflection, which keeps the ring free of twist. So a cable
    without torsion is the same model.
    """

    EA: float
    EI: float
    speed: float
    kick: float
    until: float
    places = np.array([0.0, 0.4, 0.8, 1.2])  # where the positions are compared; symmetry gives the other quarters

    @property
    def stretch(self):
        """In the steady state. Bending does not load a circle, since curvature is per unstretched length."""
        return self.EA / (self.EA - self.speed**2)

    def velocity(self, s):
        """Along the axis, at the start."""
        return self.kick * (np.cos(2 * s) + 0.5 * np.cos(6 * s))


# Each case has two sets of inputs, so that nothing is tuned to one. Both codes agree on each answer within 4e-5.
INPUTS = {
    "SPRING A": Spring(radius=0.01, pitch=0.004, force=40),
    "SPRING B": Spring(radius=0.02, pitch=0.012, force=25),
    "CABLE A": Cable(span=2900, EA=3e8, EI=1e4, rhoA=10, stroke=2, period=4, until=40),
    "CABLE B": Cable(span=2980, EA=5e7, EI=500, rhoA=2, stroke=1, period=5, until=30),
    "LOOP A": Loop(EA=1e3, EI=0.01, speed=1, kick=0.05, until=60),
    "LOOP B": Loop(EA=4e3, EI=0.02, speed=2, kick=0.15, until=25),
}
ANSWERS = {
    "SPRING A": 0.39685794,
    "SPRING B": 1.95057204,
    "CABLE A": [
        [347.116654, 0.250645, -142.469246],
        [706.302734, -0.181159, -250.809606],
        [1075.795693, 1.129867, -315.077016],
        [1450.244014, -0.525819, -336.985933],
        [1824.664075, 1.879289, -316.111096],
        [2193.701038, 0.60963, -248.851413],
        [2553.642158, 2.003747, -143.123666],
    ],
    "CABLE B": [
        [367.831781, -0.419539, -77.675059],
        [739.714901, 0.144414, -132.691352],
        [1114.259628, 0.612228, -164.892284],
        [1490.042379, -0.686029, -175.501324],
        [1865.836903, 0.445294, -165.538471],
        [2240.296919, 1.527069, -132.440409],
        [2612.085487, -0.59956, -76.801816],
    ],
    "LOOP A": [
        [0.999711, 0.043241, 0.013147],
        [0.904067, 0.429249, 0.018121],
        [0.665546, 0.747361, 0.007713],
        [0.321945, 0.947461, -0.002377],
    ],
    "LOOP B": [
        [0.997138, 0.083644, 0.005662],
        [0.886439, 0.46545, 0.001479],
        [0.635387, 0.774115, -0.00294],
        [0.283644, 0.959353, -0.007131],
    ],
}
