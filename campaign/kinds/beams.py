"""Straight beams that bend without buckling."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Actuator, Body, Field, Force, Gravity, Jet, Moment, Spin, Spread, Stretch
from campaign.model import Model, X, Y, Z
from campaign.profiles import gaussian, patch, steps, table, uneven
from campaign.sections import ALUMINIUM, METALS, POLYESTER, SILICON, STEEL, G, circle, plain, rectangle


@kind
def micro_beam(draw: Draw, model: Model) -> None:
    """A silicon probe with a force on its tip, or a prestressed bridge over an electrode."""
    length = draw.log(1e-6, 5e-4)
    height = length / draw.log(20, 500)
    section = rectangle(SILICON, height * draw.log(1.5, 10), height)
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, section)
    model.clamp("start")
    bending = section.EI / length**2
    if draw.chance():
        model.add(Force("end", draw.log(1e-3, 1) * bending * draw.direction(model.planar)))
    else:
        model.clamp("end", position=length * (1 + draw.log(1e-6, 3e-3)) * X)
        model.add(Spread(-draw.log(0.01, 10) * bending * Y, patch(length / 2, length * draw.uniform(0.1, 0.9))))


@kind
def wire(draw: Draw, model: Model) -> None:
    """A cantilever that is bent far, and twisted, in space."""
    length = draw.log(1e-3, 1)
    section = circle(draw.choice(*METALS), length / draw.log(50, 500))
    model.set_beam(length, section)
    model.clamp("start")
    pull = draw.direction() + X
    model.add(Force("end", draw.log(0.1, 10) * section.EI / length**2 * pull), Gravity(-G * Y))
    model.add(Moment("end", draw.log(0.01, 1) * section.EI / length * draw.direction()))


@kind
def blade(draw: Draw, model: Model) -> None:
    """A tensioned saw blade that is pressed on its edge, below its buckling load, and a little from the side."""
    length = draw.log(0.1, 2)
    width = length / draw.log(10, 60)
    thickness = width / draw.log(8, 60)
    section = rectangle(STEEL, width, thickness)
    model.set_beam(length, section)
    model.clamp("start")
    model.clamp("end", slides=X)
    tension = draw.log(2e7, 3e8) * width * thickness
    torsion = 1.4 * section.EI + tension * width**2 / 12
    feed = draw.uniform(0.05, 0.9) * 4 * np.sqrt(tension * torsion) / length
    cut = patch(length * draw.uniform(0.3, 0.7), length * draw.log(0.005, 0.3))
    model.add(Force("end", tension * X), Spread(feed * (Z + draw.log(1e-4, 0.05) * Y), cut))
    model.stable = True


@kind
def shaft(draw: Draw, model: Model) -> None:
    """A stepped shaft in bearings, with a gear that brings in a force and a torque."""
    length = draw.log(0.05, 10)
    radius = length / draw.log(15, 100)
    shoulders = draw.places(draw.whole(1, 4), length)
    section = circle(STEEL, steps(shoulders, [radius, *(radius * draw.uniform(0.7, 1.4) for _ in shoulders)]))
    model.set_beam(length, section)
    model.clamp("start")
    model.pin(draw.choice("end", length * draw.uniform(0.7, 0.95)), slides=X)
    gear, mass = length * draw.uniform(0.2, 0.6), section.mass * length * draw.log(0.1, 3)
    model.add(Body(gear, mass, mass * (4 * radius) ** 2 * np.array([0.25, 0.25, 0.5])), Gravity(-G * Y))
    torque = draw.log(1e6, 1e8) * radius**3
    model.add(Moment(gear, torque * X), Force(gear, torque / (8 * radius) * Z))


@kind
def tapered(draw: Draw, model: Model) -> None:
    """A pole or a leaf whose size falls evenly, by a table, or in steps."""
    length = draw.log(1e-4, 10)
    size = length / draw.log(30, 200)
    places = np.array([0, *draw.places(draw.choice(0, 2, 7), length), length])
    sizes = size * draw.log(0.15, 0.9) ** (places / length)
    profile = draw.choice(table(places, sizes), steps(places[1:-1], sizes[:-1]))
    section = draw.choice(circle(ALUMINIUM, profile), rectangle(STEEL, 3 * size, profile))
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, section)
    model.clamp("start")
    model.add(Gravity(-G * Y), Force("end", -draw.log(0.003, 0.5) * section.EI / length**2 * Y))


@kind
def tip_body(draw: Draw, model: Model) -> None:
    """A mast with a body on top, which leans in a wind."""
    length, EI = draw.log(0.05, 50), draw.log(1e-3, 1e8)
    mass = draw.uniform(0.05, 0.6) * 2.46 * EI / (G * length**2)
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, plain(EI, mass / length * draw.log(1e-3, 1)))
    model.clamp("start")
    inertia = mass * (length * draw.log(0.01, 0.2)) ** 2 * np.array([draw.uniform(0.6, 1) for _ in range(3)])
    model.add(Body("end", mass, inertia), Gravity(-G * X), Force("end", draw.log(1e-3, 0.3) * mass * G * Y))


@kind
def rotor(draw: Draw, model: Model) -> None:
    """A blade on a hub, which droops under its weight and may carry a mass at its tip."""
    length = draw.log(0.02, 8)
    height = length / draw.log(50, 300)
    section = rectangle(draw.choice(ALUMINIUM, POLYESTER), height * draw.log(2, 8), height)
    hub = length * draw.uniform(0, 0.3) * X
    model.set_rod(model.line(hub, hub + length * X), section)
    model.clamp("start")
    omega = draw.log(0.5, 20) * np.sqrt(section.EI / section.mass) / length**2
    model.add(Spin(omega * Y), Gravity(-G * Y))
    if draw.chance():
        model.add(Body("end", section.mass * length * draw.log(0.02, 1)))


@kind
def load_along(draw: Draw, model: Model) -> None:
    """An uneven load by `rf.along`, and maybe one on a given stretch that can be too narrow to be found."""
    length, force = _span(draw, model)
    model.add(Spread(force, uneven(draw, length)))
    if draw.chance():
        start = length * draw.uniform(0.1, 0.6)
        model.add(Stretch(force / 2, start, start + length * draw.log(1e-6, 0.3), by_breaks=draw.chance()))
    model.stable = True


@kind
def load_field(draw: Draw, model: Model) -> None:
    """An uneven load by `rf.field`, which stays in space."""
    length, force = _span(draw, model)
    model.add(Jet(Field(force, uneven(draw, length), X)))


def _span(draw: Draw, model: Model) -> tuple[float, np.ndarray]:
    """A beam on any supports, and a total force that bends it by up to a tenth of its length."""
    length = draw.log(1e-5, 30)
    radius = length / draw.log(30, 300)
    solid = circle(draw.choice(*METALS), radius)
    model.planar = draw.chance()
    model.set_beam(length, draw.choice(solid, plain(solid.EI, solid.mass)))
    model.clamp("start")
    stiffness = 3
    if draw.chance(0.7):
        draw.choice(model.clamp, model.pin)("end", slides=X)
        stiffness = 100
    across = Y if model.planar else np.cross(X, draw.direction())
    return length, draw.log(1e-3, 0.1) * stiffness * solid.EI / length**2 * across


@kind
def actuator(draw: Draw, model: Model) -> None:
    """A finger with an energy of its strains: an active layer, on all of it or a part, and a tendon."""
    length = draw.log(1e-4, 1)
    height = length / draw.log(20, 200)
    section = rectangle(POLYESTER, 2 * height, height)
    model.planar, model.stable = draw.chance(), True
    model.set_beam(length, section)
    model.clamp("start")
    layer = section.EI * draw.log(0.1, 3)
    bell = gaussian(length * draw.uniform(0.3, 0.7), length * draw.uniform(0.05, 0.3))
    part = steps(draw.places(2, length), [0, layer, 0])
    stiffness = draw.choice(layer, layer, part, bell.times(layer * length / 4))
    bending = section.EI / length**2
    model.add(Actuator(stiffness, draw.uniform(-3, 3) / length, draw.log(0.1, 5) * bending))
    model.add(Force("end", draw.log(0.01, 1) * bending * draw.direction(model.planar)))
