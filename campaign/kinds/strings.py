"""True strings, and beams on springs."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Body, Drag, Force, Gravity, Spring
from campaign.model import ORIGIN, Model, X, Y, Z
from campaign.sections import METALS, G, circle, string


@kind
def chain(draw: Draw, model: Model) -> None:
    """Drawn straight, it hangs from one pin or between two. It may carry a weight or stand in a cross current."""
    length, mass = draw.log(0.01, 3000), draw.log(1e-3, 300)
    weight = mass * length * G
    model.planar = draw.chance()
    model.set_rod(model.line(ORIGIN, length * X), string(mass, draw.choice(np.inf, weight * draw.log(10, 1e6))))
    model.pin("start")
    if draw.chance(0.75):
        slope = draw.uniform(-1, 1)
        model.pin("end", position=length * (1 - draw.log(1e-3, 0.8)) * (np.cos(slope) * X + np.sin(slope) * Y))
    model.add(Gravity(-G * Y))
    if draw.chance(0.4):
        model.add(Body(length * draw.uniform(0.2, 0.8), mass * length * draw.log(0.03, 3)))
    if not model.planar and draw.chance():
        model.add(Drag(mass * G * draw.log(0.03, 3), 0.02 * mass * G, Z))
    else:
        model.stable = True


@kind
def web(draw: Draw, model: Model) -> None:
    """It runs between two nips, slower than its waves, and a dancer on a spring may press on it."""
    length, mass, tension = draw.log(0.05, 20), draw.log(1e-3, 1), draw.log(1, 1e3)
    strain = draw.log(1e-4, 2e-2)
    model.planar, model.speed = draw.chance(), draw.uniform(0.05, 0.9) * np.sqrt(tension / mass)
    model.set_beam(length, string(mass, tension / strain))
    model.pin("start")
    model.pin("end", position=length * (1 + strain) * X)
    model.add(Gravity(-G * Y))
    if draw.chance():
        at = length * draw.uniform(0.2, 0.8)
        model.add(Spring(at, tension / length * draw.log(0.1, 10), 0, at * X - length * draw.log(1e-3, 0.05) * Y, 0))
    model.stable = True


@kind
def sprung_beam(draw: Draw, model: Model) -> None:
    """A loaded cantilever on mounts, soft or stiff, which a stay may pull aside."""
    length = draw.log(1e-4, 30)
    section = circle(draw.choice(*METALS), length / draw.log(30, 500))
    stiffness = section.EI / length**3
    model.planar = draw.chance()
    model.set_beam(length, section)
    model.clamp("start")
    model.add(Force("end", stiffness * length * draw.log(0.01, 2) * Y))
    for at in draw.places(draw.whole(1, 3), length):
        damping = draw.choice(0, np.sqrt(stiffness * section.mass * length) * draw.log(0.01, 1))
        model.add(Spring(at, stiffness * draw.log(0.1, 1e5), damping, at * X))
    if draw.chance():
        anchor = length * (2 * X + draw.direction(model.planar) / 2)
        model.add(Spring("end", stiffness * draw.log(0.1, 10), 0, anchor, length * draw.uniform(0.2, 0.5)))
    model.stable = True
