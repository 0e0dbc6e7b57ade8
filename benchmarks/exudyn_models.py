"""The benchmark problems in Exudyn, each with the element and settings that a sweep found fastest."""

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
        self._container = exudyn.SystemContainer()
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

    def run(self, until, steps, method, tolerance):
        self.system.Assemble()
        solver, self.settings.solution.sensors.active = self.settings.timeIntegration, False
        solver.endTime, solver.numberOfSteps, solver.automaticStepSize = until, steps, False
        solver.generalizedAlpha.spectralRadius = 0.95
        solver.newton.relativeTolerance = solver.newton.absoluteTolerance = tolerance
        solver.newton.residualMode, solver.newton.useModifiedNewton = 1, True
        self.system.SolveDynamic(self.settings, solverType=getattr(exudyn.DynamicSolverType, method))

    def pull(self, node, force, tolerance, by_step_size):
        """The position of the node under a dead force, applied in two steps."""
        marker = self.system.AddMarker(items.MarkerNodePosition(nodeNumber=node))
        self.system.AddLoad(items.Force(markerNumber=marker, loadVector=force))
        self.system.Assemble()
        solver = self.settings.staticSolver
        solver.numberOfLoadSteps, solver.adaptiveStep, solver.computeLoadsJacobian = 2, False, False
        solver.newton.relativeTolerance, solver.newton.useModifiedNewton = tolerance, False
        if by_step_size:
            solver.newton.residualMode, solver.newton.absoluteTolerance = 1, tolerance
        self.system.SolveStatic(self.settings)
        return np.array(self.system.GetNodeOutput(node, exudyn.OutputVariableType.Position))


def _section(*stiffnesses):
    section = exudyn.BeamSection()
    section.stiffnessMatrix, section.massPerLength, section.inertia = np.diag(stiffnesses), 1, np.eye(3)
    return section


def bend(cells=26):
    """The tip of the 45° bend, on quadratic ANCF beams."""
    model, nodes = Model(), []
    for angle in np.linspace(0, np.pi / 4, 2 * cells + 1):
        sine, cosine = np.sin(angle), np.cos(angle)
        place, slopes = [100 * sine, 100 * (1 - cosine), 0], [-sine, cosine, 0, 0, 0, 1]
        nodes.append(model.system.AddNode(items.NodePointSlope23(referenceCoordinates=place + slopes)))
    beam = {"length": 25 * np.pi / cells, "sectionData": _section(1e7, 5e6, 5e6, 5e6 / 6, 1e7 / 12, 1e7 / 12)}
    for first in range(0, 2 * cells, 2):
        element = items.ObjectANCFBeam(nodeNumbers=nodes[first : first + 3], strainIsRelativeToReference=1, **beam)
        model.system.AddObject(element)
    model.hold(nodes[0], range(9))
    return model.pull(nodes[-1], [0, 0, 600], 1e-6, by_step_size=False)[[1, 0, 2]]


def cantilever(cells):
    """The tip, the number of unknowns and the Newton iterations, on geometrically exact beams."""
    model, section = Model(), _section(1e4, 1e4, 1e4, 1, 1, 1)
    places = ([i / cells, 0, 0, 0, 0, 0] for i in range(cells + 1))
    nodes = [model.system.AddNode(items.NodeRigidBodyRxyz(referenceCoordinates=place)) for place in places]
    for i in range(cells):
        beam = items.ObjectBeamGeometricallyExact(nodeNumbers=nodes[i : i + 2], length=1 / cells, sectionData=section)
        model.system.AddObject(beam)
    model.hold(nodes[0], range(6))
    tip = model.pull(nodes[-1], [0, 10, 0], 1e-4, by_step_size=True)
    solver = model.system.sys["staticSolver"]
    return tip, solver.GetODE2size() + solver.GetAEsize(), solver.it.newtonStepsCount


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

    function = CreateSymbolicUserFunction(model.system, pulse, "loadUserFunction", itemTypeName="LoadCoordinate")
    slope = 1 / (12 * cells**2)
    for node, index, share in [*((n, 1, 1 / cells) for n in nodes[1:-1]), (nodes[0], 3, slope), (nodes[-1], 3, -slope)]:
        marker = model.coordinate(node, index)
        model.system.AddLoad(items.LoadCoordinate(markerNumber=marker, load=share, loadUserFunction=function))
    model.run(4, steps, "LobattoIIIA4", tolerance)
    return model.system.GetNodeOutput(nodes[cells // 2], exudyn.OutputVariableType.Position)[1]


def wire(cells=16, steps=1500):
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

    function = CreateSymbolicUserFunction(model.system, force, "loadVectorUserFunction", itemTypeName="LoadForceVector")
    marker = model.system.AddMarker(items.MarkerNodePosition(nodeNumber=nodes[-1]))
    model.system.AddLoad(items.Force(markerNumber=marker, loadVectorUserFunction=function))
    model.run(1, steps, "GeneralizedAlpha", 1e-5)
    return np.array(model.system.GetNodeOutput(nodes[-1], exudyn.OutputVariableType.Position))


def frequencies(speeds, cells):
    """The three lowest frequencies of the moving beam at each speed, on plane ALE cable elements.

    Exudyn's own eigenvalue call leaves out the gyroscopic matrix, so its matrices go to ARPACK.
    """
    model, _, flow = _moving_beam(cells, 0)
    across = np.delete(np.arange(1, 4 * cells + 4, 2), [0, 2 * cells])  # less the pinned ones
    size, rows = len(across), []
    for speed in speeds:
        model.system.SetNodeParameter(flow, "initialCoordinates_t", [speed])
        model.system.Assemble()
        matrices = model.system.ComputeLinearizedSystem(model.settings, useSparseMatrices=True)
        mass, stiffness, gyroscopic = (matrix[across][:, across] for matrix in matrices)
        factors, inertia = linalg.splu(stiffness.tocsc()), sparse.hstack([gyroscopic, mass], format="csr")

        def inverse(z, factors=factors, inertia=inertia):
            return np.append(-factors.solve(inertia @ z), z[:size])

        operator = linalg.LinearOperator((2 * size, 2 * size), inverse, dtype=float)
        roots = 1 / linalg.eigs(operator, 6, v0=np.ones(2 * size), tol=1e-8, return_eigenvectors=False)
        rows.append(np.sort(roots.imag)[3:])
    return np.array(rows)
