"""Rods near and past buckling, where the branch matters."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Force, Gravity, Spread
from campaign.model import ORIGIN, Model, X, Y
from campaign.profiles import table
from campaign.sections import METALS, SILICON, STEEL, G, circle, plain, rectangle


@kind
def column(draw: Draw, model: Model) -> None:
    """Past its buckling load, with a small side load or a slight bow. It must buckle, and so be stable."""
    length = draw.log(1e-5, 10)
    height = length / draw.log(50, 500)
    section = rectangle(draw.choice(STEEL, SILICON), height * draw.uniform(2, 5), height)
    model.planar, model.stable = draw.chance(), True
    imperfection = draw.sign() * draw.log(1e-6, 1e-2)
    # Pins that are pushed past each other let the rod swing round, at 2.18 times the buckling load.
    pinned = model.planar and draw.chance()
    load = np.pi**2 * section.EI / length**2 * (draw.uniform(1.05, 1.9) if pinned else draw.uniform(1.05, 3) / 4)
    if draw.chance():
        model.set_beam(length, section)
        model.add(Force(length * draw.uniform(0.3, 0.7), imperfection * load * Y))
    else:
        model.set_rod(model.slack(ORIGIN, length * X, length * (1 + 3 * imperfection**2)), section)
    if pinned:
        model.pin("start")
        model.pin("end", slides=X)
    else:
        model.clamp("start")
    model.add(Force("end", -load * X))


@kind
def perfect_column(draw: Draw, model: Model) -> None:
    """It stays straight, and is stable just if its load is below Euler's."""
    length = draw.log(1e-5, 10)
    solid = circle(draw.choice(*METALS), length / draw.log(100, 500))
    model.planar, model.stable = draw.chance(), draw.chance()
    model.set_beam(length, draw.choice(solid, plain(solid.EI, solid.mass)))
    model.clamp("start")
    euler = np.pi**2 * solid.EI / length**2 / 4
    if draw.chance():
        model.clamp("end", slides=X)
        euler *= 16
    model.add(Force("end", -euler * (draw.uniform(0.3, 0.97) if model.stable else draw.log(1.03, 6)) * X))


@kind
def pushed_ends(draw: Draw, model: Model) -> None:
    """The supports of a wire are moved together. Its weight, or a light load, tells it which way to go."""
    length = draw.log(0.01, 5)
    section = circle(draw.choice(*METALS), length / draw.log(200, 2000))
    model.planar, model.stable = True, True
    model.set_beam(length, section)
    hold = draw.choice(model.clamp, model.pin)
    hold("start")
    hold("end", position=length * (1 - draw.log(1e-3, 0.6)) * X)
    if draw.chance(0.7):
        model.add(Gravity(-G * Y))
    else:
        model.add(Spread(draw.log(1e-3, 1) * section.EI / length**3 * Y, table([0, length], [1, draw.uniform(0, 1)])))


@kind
def arch(draw: Draw, model: Model) -> None:
    """A circular arch with a force beside its crown. A shallow one may snap through."""
    radius, half_angle = draw.log(1e-4, 50), draw.uniform(0.15, 1.5)
    length = 2 * half_angle * radius
    height = length / draw.log(100, 500)
    section = rectangle(STEEL, 4 * height, height)
    model.planar, model.stable = True, True
    foot = radius * np.array([np.sin(half_angle), np.cos(half_angle), 0])
    model.set_rod(model.arc(foot, ORIGIN, 2 * half_angle), section)
    hold = draw.choice(model.clamp, model.pin)
    hold("start")
    hold("end")
    force = draw.log(1, 100 if half_angle < 0.6 else 10) * section.EI / (radius * length)
    model.add(Force(length * draw.uniform(0.3, 0.48), -force * Y))
