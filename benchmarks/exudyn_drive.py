"""The two-pulley drive in Exudyn, run in time until it is steady: its static solver cannot find the speeds.

The belt is of ALE cables, so that the mesh rests, is graded, and needs contact on the wraps only. Plain ANCF cables,
with this contact or with GeneralContact, are more than ten times as slow.
"""

import numpy as np
from exudyn_models import Model, exudyn, items

RADII, DISTANCE, LENGTH, AXIAL_STIFFNESS, SURFACE_SPEED, FRICTION = (0.05, 0.08), 0.4, 1.1927666, 2e4, 10, 0.4
TILT = np.arcsin((RADII[1] - RADII[0]) / DISTANCE)
SPAN = DISTANCE * np.cos(TILT)
# The length and curvature of the driver's wrap, the slack span, the driven wrap and the tight span.
PARTS = [
    (RADII[0] * (np.pi - 2 * TILT), 1 / RADII[0]),
    (SPAN, 0),
    (RADII[1] * (np.pi + 2 * TILT), 1 / RADII[1]),
    (SPAN, 0),
]
STRETCH = sum(length for length, _ in PARTS) / LENGTH
PRESSING_TENSION = AXIAL_STIFFNESS * (STRETCH - 1) - 0.1 * SURFACE_SPEED**2
# These help it to settle, and leave the steady state alone.
PULLEY_INERTIA, DAMPING_TIME, RAMP_TIME = 1e-5, 2e-4, 0.005


def _taut_path(wrap_cells, grading):
    """The place and tangent of each node as complex numbers, and the drawn length of the cell after it."""
    tangent = np.exp(1j * (np.pi + TILT))
    place, rows = -1j * RADII[0] * tangent, []
    for length, curvature in PARTS:
        if curvature:
            s = np.linspace(0, length, wrap_cells + 1)
            tangents = tangent * np.exp(1j * curvature * s)
            places = place + (tangents - tangent) / (1j * curvature)
        else:
            s = np.array([0, *grading, length / 2, *(length - np.flip(grading)), length])
            tangents, places = np.full(len(s), tangent), place + s * tangent
        rows += zip(places[:-1], tangents[:-1], np.diff(s), strict=True)
        place, tangent = places[-1], tangents[-1]
    return rows


def _add_pulley(model, center, radius):
    start = {"referenceCoordinates": [center, 0, 0], "initialVelocities": [0, 0, SURFACE_SPEED / radius]}
    node = model.system.AddNode(items.NodeRigidBody2D(**start))
    model.system.AddObject(items.ObjectRigidBody2D(mass=1, inertia=PULLEY_INERTIA, nodeNumber=node))
    model.hold(node, (0, 1))
    return node


def _add_contact(model, pulley, radius, cable, size, touches, segments, penalty, slip):
    """`penalty` is per length, and friction is linear up to the speed `slip`."""
    system, segment, pressure = model.system, size / segments, PRESSING_TENSION / radius
    sinking = pressure / penalty
    gap_and_status = [-sinking, 0, 0] if touches else [0.1, -2, 0]
    history = items.NodeGenericData(
        numberOfDataCoordinates=3 * segments, initialCoordinates=np.repeat(gap_and_status, segments).tolist()
    )
    shape = items.MarkerBodyCable2DShape(bodyNumber=cable, numberOfSegments=segments)
    contact = items.ObjectContactFrictionCircleCable2D(
        markerNumbers=[pulley, system.AddMarker(shape)],
        nodeNumber=system.AddNode(history),
        numberOfContactSegments=segments,
        contactStiffness=penalty * segment,
        frictionVelocityPenalty=FRICTION * pressure * segment / slip,
        frictionCoefficient=FRICTION,
        circleRadius=radius,
        offset=sinking - segment**2 / (8 * radius),  # undoes the mean penetration and the sagitta of a segment
        useSegmentNormals=False,
    )
    system.AddObject(contact)


def tensions(wrap_cells, grading, segments, penalty, slip, until, steps, tolerance):
    """At the middles of the tight and the slack span. The belt starts at speed, with an even tension."""
    model, path, nodes, cables = Model(), _taut_path(wrap_cells, grading), [], []
    system = model.system
    for place, tangent, _ in path:
        coordinates = [place.real, place.imag, STRETCH * tangent.real, STRETCH * tangent.imag]
        nodes.append(system.AddNode(items.NodePoint2DSlope1(referenceCoordinates=coordinates)))
    start = {"referenceCoordinates": [0], "initialCoordinates": [0], "initialCoordinates_t": [SURFACE_SPEED / STRETCH]}
    flow = system.AddNode(items.NodeGenericODE2(numberOfODE2Coordinates=1, **start))
    belt = {"massPerLength": 0.1, "bendingStiffness": 1e-3, "axialStiffness": AXIAL_STIFFNESS}
    belt |= {"axialDamping": DAMPING_TIME * AXIAL_STIFFNESS, "bendingDamping": 1e-7, "useReducedOrderIntegration": 1}
    for i, (_, _, size) in enumerate(path):
        ends = [nodes[i], nodes[(i + 1) % len(nodes)], flow]
        cables.append(system.AddObject(items.ObjectALEANCFCable2D(nodeNumbers=ends, length=size / STRETCH, **belt)))
    half = len(path) // 2
    slack_middle = wrap_cells + len(grading) + 1
    model.hold(nodes[slack_middle], (0,))  # else the mesh could slide along the loop

    driver, driven = _add_pulley(model, 0, RADII[0]), _add_pulley(model, DISTANCE, RADII[1])
    model.hold(driver, (2,), velocityLevel=True, offset=SURFACE_SPEED / RADII[0])
    for pulley, radius, first in zip((driver, driven), RADII, (0, half), strict=True):
        marker = system.AddMarker(items.MarkerNodeRigid(nodeNumber=pulley))
        for i in range(first - 1, first + wrap_cells + 1):
            touches = first <= i < first + wrap_cells
            _add_contact(model, marker, radius, cables[i], path[i][2], touches, segments, penalty, slip)

    def ramp(mbs, t, load):
        return (
            exudyn.symbolic.IfThenElse(t < RAMP_TIME, exudyn.symbolic.sin(t * (np.pi / 2 / RAMP_TIME)) ** 2, 1.0) * load
        )

    function = model.symbolic(ramp, "loadUserFunction", "LoadCoordinate")
    system.AddLoad(items.LoadCoordinate(markerNumber=model.coordinate(driven, 2), load=-12, loadUserFunction=function))
    switching = model.settings.timeIntegration.discontinuous
    switching.maxIterations, switching.useRecommendedStepSize = 2, False

    def solve():
        model.run(until, steps, "GeneralizedAlpha", tolerance, spectral_radius=0.3)
        force = exudyn.OutputVariableType.ForceLocal
        return np.array([system.GetObjectOutputBody(cables[slack_middle + i], force, [0, 0, 0]) for i in (half, 0)])

    return solve
