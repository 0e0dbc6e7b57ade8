"""The large cases in Exudyn, each with the element that a sweep found fastest."""

import numpy as np
from exudyn_models import Model, beam_section, exudyn, items
from large_inputs import GRAVITY
from scipy.optimize import brentq

POSITION = exudyn.OutputVariableType.Position


def spring(given, cells_per_coil, load_steps, tolerance):
    """The extension. The geometrically exact beam interpolates along helices, so a few to a coil are enough."""
    model, cells, coil = Model(), round(given.coils * cells_per_coil), 2 * np.pi * given.radius
    # The axis is x, which keeps the second of the three angles at zero, away from its singularity.
    slope, nodes = np.arctan2(coil, given.pitch), []
    for angle in np.linspace(0, 2 * np.pi * given.coils, cells + 1).tolist():
        place = [given.pitch * angle / (2 * np.pi), given.radius * np.sin(angle), -given.radius * np.cos(angle)]
        nodes.append(model.system.AddNode(items.NodeRigidBodyRxyz(referenceCoordinates=[*place, angle, 0, slope])))
    section = beam_section(*(given.stiffnesses[name] for name in ("EA", "GA", "GA", "GJ", "EI", "EI")))
    beam = {"length": given.coils * np.hypot(coil, given.pitch) / cells, "sectionData": section}
    for i in range(cells):
        model.system.AddObject(items.ObjectBeamGeometricallyExact(nodeNumbers=nodes[i : i + 2], **beam))
    model.hold(nodes[0], range(6))
    model.hold(nodes[-1], range(1, 6))
    model.push(nodes[-1], [given.force, 0, 0])

    def solve():
        model.settle(load_steps, tolerance)
        return model.position(nodes[-1])[0] - given.coils * given.pitch

    return solve


def _add_cables(model, nodes, length, given, rhoA):
    cable = {"massPerLength": rhoA, "axialStiffness": given.EA, "bendingStiffness": given.EI}
    cable |= {"length": length / (len(nodes) - 1), "useReducedOrderIntegration": 1}
    pairs = (nodes[i : i + 2] for i in range(len(nodes) - 1))
    return [model.system.AddObject(items.ObjectANCFCable(nodeNumbers=pair, **cable)) for pair in pairs]


def _positions(model, cables, length, places):
    cells, rests = np.divmod(places, length / len(cables))
    found = zip(cells.astype(int), rests, strict=True)
    return np.array([model.system.GetObjectOutputBody(cables[i], POSITION, [rest, 0, 0]) for i, rest in found])


def _catenary(given, cells):
    """The places and slopes of an elastic string, so that the static solver has little left to do."""
    weight, s = GRAVITY * given.rhoA, given.length * np.linspace(-0.5, 0.5, cells + 1)

    def x(pull, s):
        return pull * s / given.EA + pull / weight * np.arcsinh(weight * s / pull)

    pull = brentq(lambda pull: 2 * x(pull, s[-1]) - given.span, 1, given.EA)
    tension = np.hypot(pull, weight * s)
    z, give = weight * s**2 / (2 * given.EA) + tension / weight, 1 / given.EA + 1 / tension
    return np.column_stack([x(pull, s) + given.span / 2, 0 * s, z - z[0], pull * give, 0 * s, weight * s * give])


def cable(given, cells, steps, tolerance):
    """The positions at the end of the run."""
    model = Model()
    system = model.system
    nodes = [
        system.AddNode(items.NodePointSlope1(referenceCoordinates=row)) for row in _catenary(given, cells).tolist()
    ]
    cables = _add_cables(model, nodes, given.length, given, given.rhoA)
    # Consistent nodal forces, which cost less than a load on each element. Those on inner slopes cancel.
    size = given.length / cells
    weight = -GRAVITY * given.rhoA * size
    shares = [*((node, 2, 1) for node in nodes[1:-1]), (nodes[0], 5, size / 12), (nodes[-1], 5, -size / 12)]
    for node, index, share in shares:
        system.AddLoad(items.LoadCoordinate(markerNumber=model.coordinate(node, index), load=share * weight))
    model.hold(nodes[0], range(3))
    model.hold(nodes[-1], (0,))

    def stroke(component):
        def offset(mbs, t, itemNumber, lOffset):
            return given.offset(t, exudyn.symbolic.sin)[component]

        return model.symbolic(offset, "offsetUserFunction", "ObjectConnectorCoordinate")

    for component in (0, 1):
        model.hold(nodes[-1], (1 + component,), offsetUserFunction=stroke(component))
    model.settings.staticSolver.loadStepDuration = 1e-9  # its time must not move the pin

    def solve():
        model.settle(1, 1e-6, updateInitialValues=True)
        model.run(given.until, steps, "GeneralizedAlpha", tolerance)
        return _positions(model, cables, given.length, given.places)

    return solve


def loop(given, cells, steps, tolerance):
    """The positions at the end of the run. The transport element is plane, so here the mesh runs with the material."""
    model, nodes, radius, speed = Model(), [], given.stretch, given.speed
    for s in np.linspace(0, 2 * np.pi, cells, endpoint=False):
        outward, tangent = radius * np.array([np.cos(s), np.sin(s)]), radius * np.array([-np.sin(s), np.cos(s)])
        kick_slope = (given.velocity(s + 1e-6) - given.velocity(s - 1e-6)) / 2e-6
        rates = [*(speed * tangent), given.velocity(s), *(-speed * outward), kick_slope]
        node = items.NodePointSlope1(referenceCoordinates=[*outward, 0, *tangent, 0], initialVelocities=rates)
        nodes.append(model.system.AddNode(node))
    cables = _add_cables(model, [*nodes, nodes[0]], 2 * np.pi, given, 1)

    def solve():
        model.run(given.until, steps, "GeneralizedAlpha", tolerance)
        return _positions(model, cables, 2 * np.pi, (given.places - speed * given.until) % (2 * np.pi))

    return solve
