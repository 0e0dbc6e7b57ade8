"""Contact with Coulomb friction, and the equations of the machine that the rod runs in."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import ufl
from numpy.polynomial import Legendre

from rodfem.algebra import Array, Scalar, Vector, cross, dot, rotate, vector
from rodfem.forms.fields import DOMAIN, CellFields
from rodfem.forms.motion import Motion
from rodfem.polynomials import lobatto_rule

VECTORS = ("center", "axis", "velocity", "track")
NUMBERS = ("radius", "across", "along", "narrowness", "omega", "friction", "depth", "pressure", "lag", "creep", "guide")

AXIS_GUARD = 1e-100  # added to a squared distance, so that the normal is defined on the axis too
EDGE_SHARPNESS = 20  # beyond the edge of a pulley, the pressure fades over its half width divided by this


class Drive(NamedTuple):
    """The speed of the material along the rod, and the obstacle's own unknowns."""

    speed: Scalar
    spin: Scalar
    shift: Scalar
    shift_t: Scalar


class Touch(NamedTuple):
    """Forces are those on the rod, per unstretched length. `lever` and `arm` lead to the point of contact,
    from the centreline and from the obstacle's center. `travel` is its velocity at a unit speed of the rod."""

    gap: Scalar
    normal: Vector
    pressure: Scalar
    slip: Vector
    friction: Vector
    lever: Vector
    arm: Vector
    travel: Vector


@cache
def contact_rule(degree: int, heading: int) -> tuple[Array, Array]:
    """The points and weights on [0, 1] at which contact is enforced, in order.

    The rod sticks until it must slip, so the force in it is known from downstream. A Radau rule that has the
    downstream end takes it from there, where others let friction oscillate. With no flow it is Lobatto's rule.
    """
    if not heading:
        points, weights = lobatto_rule(degree)
        return np.sort(points), weights[np.argsort(points)]
    roots = np.sort((Legendre.basis(degree) - Legendre.basis(degree - 1)).roots().real)
    weights = (1 + roots) / (2 * (degree * Legendre.basis(degree - 1)(roots)) ** 2)
    if heading < 0:
        roots = -roots[::-1]
        weights = weights[::-1]
    return (1 + roots).clip(0, 2) / 2, weights


def rule_metadata(degree: int, heading: int) -> dict[str, Any]:
    points, weights = contact_rule(degree, heading)
    return {
        "quadrature_rule": "custom",
        "quadrature_points": points[:, None].tolist(),
        "quadrature_weights": weights.tolist(),
    }


def _positive(value: Scalar) -> Scalar:
    return (value + abs(value)) / 2


def touch(motion: Motion, drive: Drive, obstacle: Mapping[str, Scalar | Vector], probe: Vector | None) -> Touch:
    """For UFL and NumPy alike.

    Args:
        probe: A ball that is fixed to the section, by its place along `d1` and `d2` and its radius.
    """
    q = motion.q
    axis = obstacle["axis"]
    track = obstacle["track"]

    offset = 0 * motion.r if probe is None else rotate(q, vector(probe[0], probe[1], 0 * probe[0]))
    place = motion.r + offset - obstacle["center"] - drive.shift * track
    height = dot(place, axis)
    outward = place - height * axis
    distance = (dot(outward, outward) + AXIS_GUARD) ** 0.5
    normal = obstacle["across"] / distance * outward + obstacle["along"] * axis
    clearance = obstacle["across"] * (distance - obstacle["radius"]) + obstacle["along"] * height
    gap = clearance if probe is None else clearance - probe[2]
    lever = offset if probe is None else offset - probe[2] * normal
    # The surface moves at its own radius: at the penetrated one it would add to the creep of a belt.
    arm = place - clearance * normal

    # The pressure is the typical one where the gap is zero, so a rod neither sinks in nor floats on average.
    relative = motion.r_t - drive.shift_t * track - obstacle["velocity"]
    closing = -(gap + obstacle["lag"] * dot(relative, normal)) / obstacle["depth"]
    fading = EDGE_SHARPNESS + 1 - EDGE_SHARPNESS * obstacle["narrowness"] * abs(height)
    within = 1 - _positive(1 - _positive(fading))  # clipped to [0, 1]
    pressure = obstacle["pressure"] * within * (_positive(closing + 1) ** 2 - _positive(closing - 1) ** 2)

    travel = motion.slope
    if probe is not None:
        travel = travel + cross(motion.turning, lever)
        relative = relative + cross(motion.spin, lever)
    slip = relative + drive.speed * travel - (obstacle["omega"] + drive.spin) * cross(axis, arm)
    slip = slip - dot(slip, normal) * normal
    friction = -obstacle["friction"] * pressure / (dot(slip, slip) + obstacle["creep"] ** 2) ** 0.5 * slip
    return Touch(gap, normal, pressure, slip, friction, lever, arm, travel)


@cache
def contact(heading: int, thick: bool, rough: bool) -> Callable[[CellFields], ufl.Form]:
    """The effect of one surface on one probe of the section."""

    def obstacles(rod: CellFields) -> ufl.Form:
        obstacle = {name: rod.uniform(f"obstacle {name}", 3) for name in VECTORS}
        obstacle |= {name: rod.uniform(f"obstacle {name}") for name in NUMBERS}

        scalars = rod.count("machine")

        def own(name: str, z: Vector) -> Scalar:
            return dot(rod.uniform(f"obstacle {name}", scalars), rod.stored("machine", z)) if scalars else 0

        drive = Drive(rod.speed, own("spin", rod.z), own("shift", rod.z), own("shift", rod.z_t))
        probe = rod.data("probe", 3) if thick else None
        found = touch(rod.motion(), drive, obstacle, probe)
        force = found.pressure * found.normal + (found.friction if rough else ufl.zero(3))

        axis = obstacle["axis"]
        virtual = rod.dr - own("shift", rod.test) * obstacle["track"] - own("spin", rod.test) * cross(axis, found.arm)
        if thick:
            virtual = virtual + cross(rod.dtheta, found.lever)
        work = dot(force, virtual)
        if not rod.planar:  # until friction takes over, this keeps a belt from sliding off
            astray = dot(rod.part("r") - rod.data("drawn r", 3), axis)
            work -= obstacle["guide"] * found.pressure * astray * dot(axis, rod.dr)
        return -work * ufl.Measure("dx", DOMAIN, metadata=rule_metadata(rod.degree, heading))

    return obstacles


def machine(rod: CellFields) -> ufl.Form:
    """Each scalar is a damped spring under a force, spread over the rod's length.

    The mesh of a driven belt could slide along it. On average it may not, which is the equation of the speed.
    """
    mass, damping, stiffness, force = (
        rod.uniform(f"machine {name}", rod.count("machine")) for name in ("mass", "damping", "stiffness", "force")
    )
    z, z_t, z_tt, test = (rod.stored("machine", unknown) for unknown in (rod.z, rod.z_t, rod.z_tt, rod.test))
    total = sum(
        (mass[i] * z_tt[i] + damping[i] * z_t[i] + stiffness[i] * z[i] - force[i]) * test[i]
        for i in range(rod.count("machine"))
    )

    phase, brake, speed = rod.uniform("machine gauge", 3)
    tangent = rod.data("drawn tangent", 3)
    total += phase * dot(rod.part("r") - rod.data("drawn r", 3), tangent) * test[0]
    total += brake * (z[0] - speed) * dot(tangent, rod.dr)  # stands in for friction, until that is engaged
    return total / rod.constant("length") * rod.dx
