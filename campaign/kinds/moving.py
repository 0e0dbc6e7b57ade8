"""Rods whose material runs, or that carry a flow."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Body, Drag, Fluid, Force, Gravity, Spread
from campaign.model import ORIGIN, Model, X, Y
from campaign.profiles import uneven
from campaign.sections import POLYESTER, RUBBER, STEEL, G, circle, plain, rectangle, rope, tube

WATER = 1000.0


@kind
def tape(draw: Draw, model: Model) -> None:
    """A tensioned tape or belt that runs through guides, below its wave speed."""
    length = draw.log(0.02, 10)
    thickness = length / draw.log(300, 1e4)
    width = min(thickness * draw.log(5, 100), length / 20)
    material = draw.choice(STEEL, POLYESTER)
    strain = draw.log(1e-4, 2e-3)
    wave_speed = np.sqrt(material.E * strain / material.rho)
    model.planar = draw.chance(0.6)
    damping = draw.log(1e-5, 1e-3) * length / wave_speed if model.planar and draw.chance() else 0
    section = rectangle(material, width, thickness, damping)
    model.set_beam(length, section)
    model.speed, model.stable = draw.uniform(0.02, 0.85) * wave_speed, True
    model.clamp("start")
    for guide in draw.places(draw.whole(0, 2), length):
        model.pin(guide, slides=X)
    model.clamp("end", slides=X)
    model.add(Force("end", strain * section.EA * X), Gravity(-G * Y))
    if draw.chance(0.3):
        model.add(Spread(draw.log(1e-4, 0.01) * strain * section.EA * Y, uneven(draw, length)))


@kind
def running_line(draw: Draw, model: Model) -> None:
    """Yarn or cable that sags between two eyes while it runs through the air."""
    span = draw.log(0.3, 200)
    radius = np.sqrt(span) * draw.log(3e-4, 1.5e-3)
    section = rope(draw.choice(STEEL, POLYESTER), radius, extensible=draw.chance())
    end = span * (X + draw.uniform(-0.2, 0.2) * Y)
    model.planar = draw.chance()
    model.set_rod(model.slack(ORIGIN, end, np.linalg.norm(end) * (1 + draw.log(3e-3, 0.3))), section, "straight")
    model.speed = draw.log(0.05, 1.5) * np.sqrt(G * span)
    hold = draw.choice(model.clamp, model.pin)
    hold("start")
    hold("end")
    model.add(Gravity(-G * Y))
    if draw.chance():
        model.add(Drag(1.4 * radius, 0.03 * radius, np.zeros(3)))


@kind
def flowing_loop(draw: Draw, model: Model) -> None:
    """A loop that runs round: free, or hanging from a guide."""
    radius = draw.log(0.01, 3)
    bending_length = radius * draw.log(0.4, 3)  # at which its weight bends it by a radian
    thickness = np.sqrt(4 * STEEL.rho * G * bending_length**3 / STEEL.E)
    solid = circle(STEEL, thickness)
    section = draw.choice(solid, plain(solid.EI, solid.mass), rectangle(STEEL, 5 * thickness, 1.7 * thickness))
    model.planar = draw.chance()
    model.set_rod(model.ring(radius), section, "straight")
    model.speed = draw.log(0.1, 10) * np.sqrt(section.EI / section.mass) / radius
    if draw.chance(0.7):
        model.clamp("start")
        model.add(Gravity(-G * Y))


@kind
def pipe(draw: Draw, model: Model) -> None:
    """A steel pipe with water on several supports, with a valve or an uneven load."""
    radius, spans = draw.log(5e-3, 0.5), draw.whole(2, 6)
    inner, length = radius * draw.uniform(0.8, 0.96), spans * np.sqrt(radius) * draw.uniform(10, 25)
    section = tube(STEEL, radius, inner)
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, section)
    model.clamp("start")
    for support in [*draw.places(spans - 1, length), "end"]:
        model.pin(support, slides=draw.choice(X, X, None))
    model.add(Gravity(-G * Y), Fluid(WATER * np.pi * inner**2, draw.log(0.3, 10)))
    mass = section.mass * length / spans * draw.log(0.1, 2)
    if draw.chance():
        model.add(Body(length * draw.uniform(0.05, 0.95), mass))
    else:
        model.add(Spread(-mass * G * Y, uneven(draw, length)))


@kind
def hose(draw: Draw, model: Model) -> None:
    """A hose that hangs a little askew and discharges at its free end, below or above the speed of flutter."""
    radius = draw.log(1e-3, 0.05)
    inner, length = radius * draw.uniform(0.5, 0.9), radius * draw.log(30, 150)
    solid = tube(RUBBER, radius, inner)
    fluid = WATER * np.pi * inner**2
    period = length**2 * np.sqrt((solid.mass + fluid) / solid.EI)
    model.planar = draw.chance(0.6)
    if model.planar and draw.chance():
        section = tube(RUBBER, radius, inner, damping=draw.log(1e-5, 1e-3) * period)
    else:
        section = draw.choice(solid, plain(solid.EI, solid.mass))
    model.set_beam(length, section)
    model.clamp("start")
    tilt = draw.log(1e-3, 0.3)
    model.add(Gravity(G * (np.cos(tilt) * X + np.sin(tilt) * Y)))
    model.add(Fluid(fluid, draw.uniform(0.5, 12) * np.sqrt(section.EI / fluid) / length))
