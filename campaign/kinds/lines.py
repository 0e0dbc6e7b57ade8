"""Cables and ropes, in which bending is a thin layer."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Body, Drag, Field, Force, Gravity, Water
from campaign.model import ORIGIN, Model, X, Y, Z
from campaign.profiles import Profile, table
from campaign.sections import ALUMINIUM, POLYESTER, STEEL, G, circle, rope

WATER = 1025.0
AIR = 1.2


@kind
def slack_line(draw: Draw, model: Model) -> None:
    """A cable between two heights, which may carry a weight or stand in a cross wind."""
    span = draw.log(1, 2000)
    radius = np.sqrt(span) * draw.log(3e-4, 1.5e-3)
    section = rope(draw.choice(STEEL, ALUMINIUM, POLYESTER), radius, extensible=draw.chance(0.7))
    end = span * (X + draw.uniform(-0.4, 0.4) * Y)
    model.planar = draw.chance()
    model.set_rod(model.slack(ORIGIN, end, np.linalg.norm(end) * (1 + draw.log(1e-3, 0.5))), section, "straight")
    model.pin("start")
    model.pin("end")
    model.add(Gravity(-G * Y))
    if draw.chance(0.4):
        model.add(Body(model.length * draw.uniform(0.2, 0.8), section.mass * model.length * draw.log(0.03, 3)))
    if not model.planar and draw.chance():
        model.add(Drag(1.2 * AIR * radius, 0.02 * AIR * radius, draw.uniform(3, 25) * Z))
    else:
        model.stable = True


@kind
def taut_line(draw: Draw, model: Model) -> None:
    """From a fibre to a stay cable: stretched between its supports, and plucked."""
    length = draw.log(1e-3, 1000)
    radius = length / draw.log(300, 2e4)
    section = draw.choice(circle(STEEL, radius), rope(STEEL, radius), circle(POLYESTER, radius))
    strain = draw.log(2e-4, 5e-3)
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, section)
    hold = draw.choice(model.clamp, model.pin)
    hold("start")
    hold("end", position=length * (1 + strain) * X)
    pluck = draw.log(1e-3, 0.1) * strain * section.EA * draw.direction(model.planar)
    model.add(Gravity(-G * Y), Force(length * draw.uniform(0.1, 0.9), pluck))


@kind
def towed(draw: Draw, model: Model) -> None:
    """A cable that hangs into a current, which is uniform, tabulated by depth or dies away."""
    length = draw.log(3, 3000)
    radius = draw.log(3e-3, 2e-2)
    section = rope(STEEL, radius, extensible=draw.chance(0.7))
    model.planar = draw.chance()
    model.set_rod(model.line(ORIGIN, -length * Y), section)
    model.pin("start")
    current = draw.log(0.1, 2.5) * (X if model.planar else X + draw.uniform(-1, 1) * Z)
    depths = np.array([0, *draw.places(draw.whole(1, 6), length), length])
    measured = table(depths, np.sort([draw.uniform(0.1, 1) for _ in depths])[::-1])
    decay = draw.uniform(0.5, 3) / length
    fading = Profile(lambda depth: np.exp(-decay * depth))
    flow = draw.choice(current, Field(current, measured, -Y), Field(current, fading, -Y))
    model.add(Gravity(-G * Y), Water(WATER * 0.6 * np.pi * radius**2, -G * Y))
    model.add(Drag(1.2 * WATER * radius, 0.03 * WATER * radius, flow))
    if draw.chance(0.7):
        model.add(Body("end", section.mass * length * draw.log(0.03, 3)))
