"""First values of the unknowns: from the drawing, from a curve, or from a state on any mesh."""

import numpy as np

from rodfem.algebra import Array, about_d3, angle_about_d3, conjugate, product, unrotate
from rodfem.discrete.profile import Profile
from rodfem.discrete.system import System
from rodfem.errors import InputError
from rodfem.model.curve import Curve
from rodfem.model.rod import Rod, frame_gap


def _unknowns(system: System, r: Array, q: Array, U: Array) -> Array:
    space, data = system.space, system.data
    x = np.zeros(space.size)
    space.put(x, "r", r - space.origin[:, None, None])
    space.put(x, "P", product(q, conjugate(space.node_references)))
    space.put(x, "M", (U - data["u0"]) / np.where(data["C_M"] > 0, data["C_M"], np.inf))
    return system.distribution.from_owned(space.normalise(x)[system.distribution.owned])


def drawn(system: System) -> Array:
    rod, space = system.problem.rod, system.space
    q = rod.frames(space.nodes)
    return _unknowns(system, rod.curve.position(space.nodes), q, rod.curvature(space.gauss_points))


def from_curve(system: System, curve: Curve) -> Array:
    """The curve's shape, stretched to the rod's length, with its frames turned to meet the supports."""
    rod, space = system.problem.rod, system.space
    ratio = curve.length / rod.length
    holds = [hold for hold in system.stations.holds if hold.axes.any()]
    anchors = [(hold.s, hold.target(1.0)[1]) for hold in holds] or [(0.0, rod.frames(np.array(0.0)))]
    if rod.closed:
        anchors.append((anchors[0][0] + rod.length, anchors[0][1]))
    places: list[float] = []
    angles: list[float] = []
    for s, frame in anchors:
        lap = s > rod.length or (rod.closed and s == rod.length)
        own = curve.quaternion(np.array(ratio * (s - lap * rod.length)))
        angle = angle_about_d3(product(conjugate(own), frame))
        if lap:
            angle = angles[0] + rod.seam_angle - frame_gap(curve)
        else:
            # Of the angles that give this frame, the one that keeps the twist of the drawing.
            expected = angles[-1] + rod.total_twist * (s - places[-1]) / rod.length if angles else angle
            angle = expected + (angle - expected + np.pi) % (2 * np.pi) - np.pi
        places.append(s)
        angles.append(0.0 if curve.directed and not holds and not rod.closed else angle)
    if rod.closed:
        places.insert(0, places[-2] - rod.length)
        angles.insert(0, angles[-2] - angles[-1] + angles[0])

    def spin(s: Array) -> Array:
        return (
            np.interp(s, places, angles)
            if len(places) > 1
            else angles[0] + rod.total_twist * (s - places[0]) / rod.length
        )

    q = product(curve.quaternion(ratio * space.nodes), about_d3(spin(space.nodes)))
    U = unrotate(about_d3(spin(space.gauss_points)), ratio * curve.curvature(ratio * space.gauss_points))
    U[2] += (np.diff(spin(space.mesh.local)) / np.diff(space.mesh.local))[:, None]
    return _unknowns(system, curve.position(ratio * space.nodes), q, U)


def from_profile(system: System, profile: Profile) -> Array:
    """A solution on another mesh, or of another rod, at the same fractions of the length."""
    rod, space, old = system.problem.rod, system.space, profile.rod
    ratio, twisting = old.length / rod.length, (rod.total_twist - old.total_twist) / rod.length
    r, q = profile.at(ratio * space.nodes, ["r", "q"])
    n, U = profile.at(ratio * space.gauss_points, ["n", "U"])
    U = unrotate(about_d3(twisting * space.gauss_points), ratio * U)
    U[2] += twisting
    x = _unknowns(system, r, product(q, about_d3(twisting * space.nodes)), U)
    space.put(x, "n", n)
    return x


def check_guess(rod: Rod, guess: Rod | Curve) -> None:
    if guess.closed != rod.closed:
        raise InputError(f"the rod is {'a closed loop' if rod.closed else 'open'}, and the guess is not")
