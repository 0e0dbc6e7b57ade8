"""The benchmark problems in Exudyn, each with the element and settings that a sweep found fastest.

A function that builds a model returns the function that solves it, which can be called again.
"""

import math
import platform
import sys

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

sys.exudynFast = platform.machine() == "x86_64"  # its faster module exists there only

import exudyn
from exudyn import itemInterface as items
from exudyn.advancedUtilities import CreateSymbolicUserFunction


class Model:
    def __init__(self):
        self._container, self._functions = exudyn.SystemContainer(), []
        self.system = self._container.AddSystem()
        self._ground = self.coordinate(self.system.AddNode(items.NodePointGround()), 0)
        self.settings = exudyn.SimulationSettings()
        self.settings.solution.file.write = False
        self.settings.staticSolver.verboseMode = 0
        self.settings.parallel.numberOfThreads = 1
        linear = self.settings.linearSolver
        linear.solverType, linear.reuseAnalyzedPattern = exudyn.LinearSolverType.EigenSparse, True

    def coordinate(self, node, index):
        return self.system.AddMarker(items.MarkerNodeCoordinate(nodeNumber=node, coordinate=index))

    def hold(self, node, coordinates, **options):
        for index in coordinates:
            markers = [self._ground, self.coordinate(node, index)]
            self.system.AddObject(items.CoordinateConstraint(markerNumbers=markers, **options))

    def push(self, node, force):
        marker = self.system.AddMarker(items.MarkerNodePosition(nodeNumber=node))
        self.system.AddLoad(items.Force(markerNumber=marker, loadVector=force))

    def symbolic(self, function, name, item):
        """A user function that runs without Python. Exudyn does not keep it alive."""
        self._functions.append(CreateSymbolicUserFunction(self.system, function, name, itemTypeName=item))
        return self._functions[-1]

    def position(self, node):
        return np.array(self.system.GetNodeOutput(node, exudyn.OutputVariableType.Position))

    def _assemble_once(self):
        if not self.system.systemIsConsistent:
            self.system.Assemble()

    def run(self, until, steps, method, tolerance, spectral_radius=0.95):
        self._assemble_once()
        solver, self.settings.solution.sensors.active = self.settings.timeIntegration, False
        solver.endTime, solver.numberOfSteps, solver.automaticStepSize = until, steps, False
        solver.minimumStepSize = until / steps / 20  # a hopeless run fails instead of crawling
        solver.generalizedAlpha.spectralRadius = spectral_radius
        solver.newton.relativeTolerance = solver.newton.absoluteTolerance = tolerance
        solver.newton.residualMode, solver.newton.useModifiedNewton = 1, True
        self.system.SolveDynamic(self.settings, solverType=getattr(exudyn.DynamicSolverType, method))

    def settle(self, load_steps, tolerance, by_step_size=True, **options):
        self._assemble_once()
        solver = self.settings.staticSolver
        solver.numberOfLoadSteps, solver.adaptiveStep, solver.computeLoadsJacobian = load_steps, False, False
        solver.newton.relativeTolerance, solver.newton.useModifiedNewton = tolerance, False
        if by_step_size:
            solver.newton.residualMode, solver.newton.absoluteTolerance = 1, tolerance
        self.system.SolveStatic(self.settings, **options)


def beam_section(*stiffnesses):
    section = exudyn.BeamSection()
    section.stiffnessMatrix, section.massPerLength, section.inertia = np.diag(stiffnesses), 1, np.eye(3)
    return section


def bend(element, cells, load_steps, tolerance):
    """The tip of the 45° bend, on linear "exact" beams or on quadratic "ANCF" ones."""
    model, nodes, order = Model(), [], 2 if element == "ANCF" else 1
    for angle in np.linspace(0, np.pi / 4, order * cells + 1).tolist():
        sine, cosine = math.sin(angle), math.cos(angle)
        place = [100 * sine, 100 * (1 - cosine), 0]
        if element == "ANCF":
            node = items.NodePointSlope23(referenceCoordinates=[*place, -sine, cosine, 0, 0, 0, 1])
        else:
            node = items.NodeRigidBodyRxyz(referenceCoordinates=[*place, 0, 0, angle])
        nodes.append(model.system.AddNode(node))
    beam = {"length": 25 * np.pi / cells, "sectionData": beam_section(1e7, 5e6, 5e6, 5e6 / 6, 1e7 / 12, 1e7 / 12)}
    for first in range(0, order * cells, order):
        if element == "ANCF":
            cell = items.ObjectANCFBeam(nodeNumbers=nodes[first : first + 3], strainIsRelativeToReference=1, **beam)
        else:
            cell = items.ObjectBeamGeometricallyExact(nodeNumbers=nodes[first : first + 2], **beam)
        model.system.AddObject(cell)
    model.hold(nodes[0], range(9 if element == "ANCF" else 6))
    model.push(nodes[-1], [0, 0, 600])

    def solve():
        model.settle(load_steps, tolerance, by_step_size=element != "ANCF")
        return model.position(nodes[-1])[[1, 0, 2]]

    return solve


def cantilever(cells):
    """The tip, the number of unknowns and the Newton iterations, on geometrically exact beams."""
    model, section = Model(), beam_section(1e4, 1e4, 1e4, 1, 1, 1)
    places = ([i / cells, 0, 0, 0, 0, 0] for i in range(cells + 1))
    nodes = [model.system.AddNode(items.NodeRigidBodyRxyz(referenceCoordinates=place)) for place in places]
    for i in range(cells):
        beam = items.ObjectBeamGeometricallyExact(nodeNumbers=nodes[i : i + 2], length=1 / cells, sectionData=section)
        model.system.AddObject(beam)
    model.hold(nodes[0], range(6))
    model.push(nodes[-1], [0, 10, 0])
    model.settle(2, 1e-4)
    solver = model.system.sys["staticSolver"]
    return model.position(nodes[-1]), solver.GetODE2size() + solver.GetAEsize(), solver.it.newtonStepsCount


def _moving_beam(cells, speed, **options):
    model, stretch = Model(), 1.0001
    places = ([stretch * i / cells, 0, stretch, 0] for i in range(cells + 1))
    nodes = [model.system.AddNode(items.NodePoint2DSlope1(referenceCoordinates=place)) for place in places]
    start = {"referenceCoordinates": [0], "initialCoordinates": [0], "initialCoordinates_t": [speed]}
    flow = model.system.AddNode(items.NodeGenericODE2(numberOfODE2Coordinates=1, **start))
    cable = {"length": 1 / cells, "massPerLength": 1, "bendingStiffness": 0.01, "axialStiffness": 1e4, **options}
    for i in range(cells):
        element = items.ObjectALEANCFCable2D(nodeNumbers=[*nodes[i : i + 2], flow], addALEvariation=True, **cable)
        model.system.AddObject(element)
    return model, nodes, flow


def struck_belt(cells, steps, tolerance):
    """The deflection at midspan. The line load is given as its consistent nodal forces."""
    model, nodes, flow = _moving_beam(cells, 0.5, useReducedOrderIntegration=1)
    for end in (nodes[0], nodes[-1]):
        model.hold(end, (0, 1))
    model.hold(flow, (0,), velocityLevel=True, offset=0.5)

    def pulse(mbs, t, load):
        return exudyn.symbolic.IfThenElse(t < 1, 0.5 * exudyn.symbolic.sin(np.pi * t) ** 2, 0.0) * load

    function = model.symbolic(pulse, "loadUserFunction", "LoadCoordinate")
    slope = 1 / (12 * cells**2)
    for node, index, share in [*((n, 1, 1 / cells) for n in nodes[1:-1]), (nodes[0], 3, slope), (nodes[-1], 3, -slope)]:
        marker = model.coordinate(node, index)
        model.system.AddLoad(items.LoadCoordinate(markerNumber=marker, load=share, loadUserFunction=function))

    def solve():
        model.run(4, steps, "LobattoIIIA4", tolerance)
        return model.position(nodes[cells // 2])[1]

    return solve


def wire(cells, steps, tolerance):
    """The tip, on cable elements. They have neither shear nor torsion, and are its fastest here."""
    model, area, moment = Model(), np.pi * 2e-3**2, np.pi * 2e-3**4 / 4
    places = ([i / cells, 0, 0, 1, 0, 0] for i in range(cells + 1))
    nodes = [model.system.AddNode(items.NodePointSlope1(referenceCoordinates=place)) for place in places]
    cable = {"massPerLength": 7850 * area, "axialStiffness": 2.1e11 * area, "bendingStiffness": 2.1e11 * moment}
    for i in range(cells):
        element = items.ObjectANCFCable(
            nodeNumbers=nodes[i : i + 2], length=1 / cells, useReducedOrderIntegration=2, **cable
        )
        model.system.AddObject(element)
    model.hold(nodes[0], (0, 1, 2, 4, 5))

    def force(mbs, t, loadVector):
        return [0.0, 4 * exudyn.symbolic.sin(t * (np.pi / 0.4)) ** 2, 3 * exudyn.symbolic.sin(t * (np.pi / 0.8)) ** 2]

    function = model.symbolic(force, "loadVectorUserFunction", "LoadForceVector")
    marker = model.system.AddMarker(items.MarkerNodePosition(nodeNumber=nodes[-1]))
    model.system.AddLoad(items.Force(markerNumber=marker, loadVectorUserFunction=function))

    def solve():
        model.run(1, steps, "GeneralizedAlpha", tolerance)
        return model.position(nodes[-1])

    return solve


def frequencies(speeds, cells):
    """The three lowest frequencies of the moving beam at each speed, on plane ALE cable elements.

    Exudyn's own eigenvalue call leaves out the gyroscopic matrix, so its matrices go to ARPACK.
    """
    model, _, flow = _moving_beam(cells, 0)
    across = np.delete(np.arange(1, 4 * cells + 4, 2), [0, 2 * cells])  # less the pinned ones
    size = len(across)

    def lowest(speed):
        model.system.SetNodeParameter(flow, "initialCoordinates_t", [speed])
        model.system.Assemble()
        matrices = model.system.ComputeLinearizedSystem(model.settings, useSparseMatrices=True)
        mass, stiffness, gyroscopic = (matrix[across][:, across] for matrix in matrices)
        factors, inertia = linalg.splu(stiffness.tocsc()), sparse.hstack([gyroscopic, mass], format="csr")

        def inverse(z):
            return np.append(-factors.solve(inertia @ z), z[:size])

        operator = linalg.LinearOperator((2 * size, 2 * size), inverse, dtype=float)
        roots = 1 / linalg.eigs(operator, 6, v0=np.ones(2 * size), tol=1e-8, return_eigenvectors=False)
        return np.sort(roots.imag)[3:]

    return lambda: np.array([lowest(speed) for speed in speeds])
