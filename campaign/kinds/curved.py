"""Rods that are not drawn straight."""

import numpy as np

from campaign.draw import Draw
from campaign.kinds.registry import kind
from campaign.loads import Body, Force, Gravity
from campaign.model import ORIGIN, Model, X, Y, Z
from campaign.sections import METALS, STEEL, G, circle, rectangle, tube


@kind
def frame(draw: Draw, model: Model) -> None:
    """Tubes with rigid corners, held at one end or at both."""
    size = draw.log(1e-3, 5)
    model.planar, model.stable = draw.chance(), True
    corners, heading = [ORIGIN, size * X], X
    for _ in range(draw.whole(1, 4)):
        turn = np.cross(heading, draw.sign() * Z if model.planar else draw.direction())
        heading = turn / np.linalg.norm(turn) + draw.choice(0, draw.uniform(0, 2)) * heading
        heading /= np.linalg.norm(heading)
        corners.append(corners[-1] + size * draw.uniform(0.3, 1.5) * heading)
    radius = size / draw.log(15, 80)
    section = tube(draw.choice(*METALS), radius, radius * draw.uniform(0.5, 0.9))
    model.set_rod(model.polyline(corners), section)
    model.clamp("start")
    if draw.chance():
        model.pin("end")
    force = draw.log(0.01, 1) * section.EI / model.length**2 * draw.direction(model.planar)
    model.add(Force(draw.choice(size, model.length * draw.uniform(0.5, 0.95)), force), Gravity(-G * Y))


@kind
def spring(draw: Draw, model: Model) -> None:
    """A coil that is stretched or a little compressed between clamps, or hangs with a weight."""
    radius, turns = draw.log(2e-5, 0.1), draw.uniform(2, 8)
    pitch = radius * draw.uniform(0.4, 0.8)
    section = circle(STEEL, radius / draw.log(8, 30))
    model.set_rod(model.helix(radius, pitch, turns), section)
    model.clamp("start")
    model.stable = True
    travel = pitch * turns * draw.uniform(0.05, 0.6)
    if draw.chance():
        end = np.array([radius * np.cos(2 * np.pi * turns), radius * np.sin(2 * np.pi * turns), pitch * turns])
        model.clamp("end", position=end + draw.choice(1, -0.3) * travel * Z)
    else:
        rate = section.EI / 1.3 / (radius**2 * model.length)
        model.add(Body("end", min(rate * travel / G, 30 * section.mass * model.length)), Gravity(G * Z))


@kind
def ring(draw: Draw, model: Model) -> None:
    """A ring, made round or bent so, that is held at its top and loaded below."""
    radius = draw.log(1e-5, 2)
    height = radius / draw.log(20, 200)
    section = draw.choice(circle(STEEL, height), rectangle(STEEL, 3 * height, height))
    model.planar, model.stable = draw.chance(), True
    model.set_rod(model.ring(radius), section, draw.choice("drawn", "straight"))
    model.clamp("start")
    pull = 0.3 * draw.direction(model.planar) - Y
    model.add(Force(model.length * draw.uniform(0.3, 0.7), draw.log(0.03, 5) * section.EI / radius**2 * pull))


@kind
def measured(draw: Draw, model: Model) -> None:
    """A bent wire through measured points: with noise, in single precision, or with some taken twice."""
    size, count = draw.log(1e-4, 10), draw.whole(6, 40)
    model.planar, model.stable = draw.chance(), True
    across = np.array([1, 1, 0 if model.planar else 1])
    t = np.array([0, *draw.places(count, 1), 1])
    waves = [draw.uniform(0.03, 0.2) * np.sin(draw.uniform(2, 7) * t + draw.uniform(0, 6)) for _ in range(2)]
    points = size * np.column_stack([t, *waves]) * across
    match draw.choice("exact", "noise", "single", "twice"):
        case "noise":
            points += size * draw.log(1e-6, 3e-4) * draw.normal(len(t), 3) * across
        case "single":
            model.keep_digits()  # rodfem tells by the digits how finely points are given
            points = points.astype(np.float32).astype(float)
        case "twice":
            again = draw.whole(1, count)
            points = np.insert(points, again, points[again] + size * draw.log(1e-8, 1e-6) * draw.normal(3) * across, 0)
    section = circle(STEEL, size / draw.log(50, 200))
    model.set_rod(model.spline(points), section)
    model.clamp("start")
    model.add(Force("end", draw.log(0.01, 0.7) * section.EI / model.length**2 * draw.direction(model.planar)))
