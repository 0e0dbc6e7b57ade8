"""The two-pulley drive in Exudyn, run in time until it is steady: its static solver cannot find the speeds.

There are two belts. That of ALE cables is the fastest: its mesh rests, is graded, and needs contact on the wraps only.
That of plain cables is built as in Exudyn's belt-drive examples: an even mesh travels round the pulleys.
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
BELT = {"massPerLength": 0.1, "bendingStiffness": 1e-3, "axialStiffness": AXIAL_STIFFNESS}
BELT |= {"axialDamping": DAMPING_TIME * AXIAL_STIFFNESS, "bendingDamping": 1e-7, "useReducedOrderIntegration": 1}
# Where each part starts along the taut path, and then the path's length.
STARTS = np.cumsum([0, *(length for length, _ in PARTS)])
MIDDLES = STARTS[[3, 1]] + SPAN / 2  # of the tight and the slack span
FORCE = exudyn.OutputVariableType.ForceLocal


def _part(s):
    return np.searchsorted(STARTS, s, side="right") - 1


def _taut_path(s):
    """The place and the tangent as complex numbers."""
    tangent = np.exp(1j * (np.pi + TILT))
    place = -1j * RADII[0] * tangent
    for start, (length, curvature) in zip(STARTS, PARTS, strict=False):
        way = np.clip(s - start, 0, length)
        turned = tangent * np.exp(1j * curvature * way)
        place += (turned - tangent) / (1j * curvature) if curvature else way * tangent
        tangent = turned
    return place, tangent


def _add_node(model, s, speed):
    """On the taut path, and moving along it."""
    place, tangent = _taut_path(s)
    slope, curvature = STRETCH * tangent, PARTS[_part(s)][1]
    values, rates = np.array([[place, slope], [speed * tangent, 1j * curvature * speed * slope]]).view(float).tolist()
    return model.system.AddNode(items.NodePoint2DSlope1(referenceCoordinates=values, initialVelocities=rates))


def _add_pulley(model, center, radius):
    start = {"referenceCoordinates": [center, 0, 0], "initialVelocities": [0, 0, SURFACE_SPEED / radius]}
    node = model.system.AddNode(items.NodeRigidBody2D(**start))
    model.system.AddObject(items.ObjectRigidBody2D(mass=1, inertia=PULLEY_INERTIA, nodeNumber=node))
    model.hold(node, (0, 1))
    return node


def _add_pulleys(model):
    """The markers of the driver and of the driven pulley, whose torque is ramped up."""
    driver, driven = _add_pulley(model, 0, RADII[0]), _add_pulley(model, DISTANCE, RADII[1])
    model.hold(driver, (2,), velocityLevel=True, offset=SURFACE_SPEED / RADII[0])

    def ramp(mbs, t, load):
        rising = exudyn.symbolic.sin(t * (np.pi / 2 / RAMP_TIME)) ** 2
        return exudyn.symbolic.IfThenElse(t < RAMP_TIME, rising, 1.0) * load

    function, marker = model.symbolic(ramp, "loadUserFunction", "LoadCoordinate"), model.coordinate(driven, 2)
    model.system.AddLoad(items.LoadCoordinate(markerNumber=marker, load=-12, loadUserFunction=function))
    return [model.system.AddMarker(items.MarkerNodeRigid(nodeNumber=node)) for node in (driver, driven)]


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


def _run(model, until, steps, tolerance):
    switching = model.settings.timeIntegration.discontinuous
    switching.maxIterations, switching.useRecommendedStepSize = 2, False
    model.run(until, steps, "GeneralizedAlpha", tolerance, spectral_radius=0.3)


def resting_mesh(wrap_cells, grading, segments, penalty, slip, until, steps, tolerance):
    """The tensions at the middles of the tight and the slack span. The belt starts at speed, with an even tension."""
    model, on_span = Model(), np.array([0, *grading, SPAN / 2, *(SPAN - np.flip(grading))])
    parts = [np.linspace(0, size, wrap_cells, endpoint=False) if curved else on_span for size, curved in PARTS]
    vertices = np.concatenate([start + s for start, s in zip(STARTS, parts, strict=False)])
    system, sizes, cables = model.system, np.diff(vertices, append=STARTS[-1]), []
    nodes = [_add_node(model, s, 0) for s in vertices]
    start = {"referenceCoordinates": [0], "initialCoordinates": [0], "initialCoordinates_t": [SURFACE_SPEED / STRETCH]}
    flow = system.AddNode(items.NodeGenericODE2(numberOfODE2Coordinates=1, **start))
    for i, size in enumerate(sizes):
        ends = [nodes[i], nodes[(i + 1) % len(nodes)], flow]
        cables.append(system.AddObject(items.ObjectALEANCFCable2D(nodeNumbers=ends, length=size / STRETCH, **BELT)))
    half = len(nodes) // 2
    slack_middle = wrap_cells + len(grading) + 1
    model.hold(nodes[slack_middle], (0,))  # else the mesh could slide along the loop
    for pulley, radius, first in zip(_add_pulleys(model), RADII, (0, half), strict=True):
        for i in range(first - 1, first + wrap_cells + 1):
            touches = first <= i < first + wrap_cells
            _add_contact(model, pulley, radius, cables[i], sizes[i], touches, segments, penalty, slip)

    def solve():
        _run(model, until, steps, tolerance)
        return np.array([system.GetObjectOutputBody(cables[slack_middle + i], FORCE, [0, 0, 0]) for i in (half, 0)])

    return solve


def travelling_mesh(cells, segments, penalty, slip, until, steps, tolerance):
    """The same tensions, as means over the time in which the last two cells pass, since each makes a ripple."""
    model, size, cables, samples = Model(), STARTS[-1] / cells, [], []
    system, nodes = model.system, [_add_node(model, i * size, SURFACE_SPEED) for i in range(cells)]
    for i in range(cells):
        ends = [nodes[i], nodes[(i + 1) % cells]]
        cables.append(system.AddObject(items.ObjectANCFCable2D(nodeNumbers=ends, length=size / STRETCH, **BELT)))
    for pulley, radius, wrap in zip(_add_pulleys(model), RADII, (0, 2), strict=True):
        for i, cable in enumerate(cables):
            # A cell that does not reach the pulley within the run needs no contact with it.
            way = np.linspace(i * size, (i + 1) * size + SURFACE_SPEED * until, 50) % STARTS[-1]
            if (_part(way) == wrap).any():
                touches = _part((i + 0.5) * size) == wrap
                _add_contact(model, pulley, radius, cable, size, touches, segments, penalty, slip)

    def sample(mbs, t):
        if t > until - 2 * size / SURFACE_SPEED:
            passing = ((MIDDLES - SURFACE_SPEED * t) // size % cells).astype(int)
            samples.append([mbs.GetObjectOutputBody(cables[i], FORCE, [size / 2, 0, 0]) for i in passing])
        return True

    system.SetPostStepUserFunction(sample)

    def solve():
        samples.clear()
        _run(model, until, steps, tolerance)
        return np.mean(samples, axis=0)

    return solve
