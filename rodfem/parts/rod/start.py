"""First values of the unknowns: from the drawing, from a curve, or from a state on any mesh."""

import math
from collections.abc import Callable

import numpy as np

from rodfem.algebra import E3, Array, about_d3, angle_about_d3, conjugate, product, rotate, unrotate
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Hold
from rodfem.forms.material import Material
from rodfem.model.curve import Curve
from rodfem.model.rod import frame_gap
from rodfem.parts.line import Line


def _unknowns(line: Line, r: Array, q: Array, U: Array) -> Array:
    space = line.space
    x = np.zeros(space.size)
    space.put(x, "r", r - space.origin[:, None, None])
    space.put(x, "P", product(q, conjugate(space.node_references)))
    space.put(x, "M", Material(line.data).moment(U))
    return line.agreed(space.normalise(x))


def drawn(line: Line) -> Array:
    rod, space = line.rod, line.space
    q = rod.frames(space.nodes)
    x = _unknowns(line, rod.curve.position(space.nodes), q, rod.curvature(space.gauss_points))
    if rod.curve.stretch != 1 and line.problem.machine:  # friction needs the strain from the start
        tension = Material(line.data).tension(max(0, rod.curve.stretch - 1))
        space.put(x, "n", tension * rotate(rod.frames(space.gauss_points), E3))
    return x


def _spin_of_guess(line: Line, curve: Curve) -> Callable[[Array], Array]:
    """The angle about the tangent by which a curve's frames must turn to meet the supports, and to close a loop."""
    rod = line.rod
    closing = 0.0
    if rod.closed:
        # Gaps are known only up to two turns: rounding decides whether that of a circle is 2π or −2π.
        closing = math.remainder(rod.seam_angle - rod.total_twist - frame_gap(curve), 4 * np.pi)
    twist_rate = (rod.total_twist + closing) / rod.length

    holds = [hold for hold in line.stations.holds if hold.axes.any()]
    if curve.directed and not holds and not rod.closed:  # nothing overrules the frames that the curve has
        return lambda s: twist_rate * s

    places, turns = _turns_at_holds(line, curve, holds, twist_rate)
    period = rod.length if rod.closed else None
    return lambda s: twist_rate * s + np.interp(s, places, turns, period=period)


def _turns_at_holds(line: Line, curve: Curve, holds: list[Hold], twist_rate: float) -> tuple[list[float], list[float]]:
    """Their places, and the angles that are needed there besides an even twist. With none, the start stays as drawn."""
    rod = line.rod
    anchors = [(hold.s, hold.target(1.0)[1], hold.rotation @ rotate(hold.drawn_frame, E3)) for hold in holds]
    if not anchors:
        anchors = [(0.0, rod.frames(np.array(0.0)), 0.0)]

    places: list[float] = []
    turns: list[float] = []
    wound_before = 0.0
    for s, frame, wound in anchors:
        own = curve.quaternion(np.array(s * curve.length / rod.length))
        angle = angle_about_d3(product(conjugate(own), frame)) - twist_rate * s
        # Of the angles that give this frame, the one that keeps the twist of the drawing and of the clamps.
        expected = turns[-1] + wound - wound_before if turns else angle
        turns.append(expected + (angle - expected + np.pi) % (2 * np.pi) - np.pi)
        places.append(s)
        wound_before = wound
    return places, turns


def from_curve(line: Line, curve: Curve) -> Array:
    """The curve's shape, stretched to the rod's length."""
    space = line.space
    ratio = curve.length / line.rod.length
    spin = _spin_of_guess(line, curve)

    q = product(curve.quaternion(ratio * space.nodes), about_d3(spin(space.nodes)))
    U = unrotate(about_d3(spin(space.gauss_points)), ratio * curve.curvature(ratio * space.gauss_points))
    U[2] += (np.diff(spin(space.mesh.local)) / np.diff(space.mesh.local))[:, None]
    return _unknowns(line, curve.position(ratio * space.nodes), q, U)


def from_profile(line: Line, profile: Profile) -> Array:
    """A solution on another mesh, or of another rod, at the same fractions of the length."""
    rod, space = line.rod, line.space
    ratio = profile.mesh.vertices[-1] / rod.length
    twisting = (rod.total_twist - profile.rod.total_twist) / rod.length

    r, q = profile.at(ratio * space.nodes, ["r", "q"])
    n, U = profile.at(ratio * space.gauss_points, ["n", "U"])
    U = unrotate(about_d3(twisting * space.gauss_points), ratio * U)
    U[2] += twisting

    x = _unknowns(line, r, product(q, about_d3(twisting * space.nodes)), U)
    space.put(x, "n", n)
    return x
