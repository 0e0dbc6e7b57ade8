"""Chooses the penalty of the obstacles. All is collective."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rodfem.algebra import Array, dot
from rodfem.core.scales import Scales
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.flow import Flow
from rodfem.forms.material import Material
from rodfem.model.machine import from_axis
from rodfem.parts.contact.penalty import Penalty
from rodfem.parts.contact.surfaces import Surfaces
from rodfem.parts.line import Line
from rodfem.values.readings import present_readings, reading

FIRST_DEPTH = 0.01  # of a pulley's radius, or of the rod's length
LEAST_DEPTH = 1e-10  # of the length; rounding in a gap must not show in its pressure
LOOP_DEPTH = 100  # of tol × strain: the most that a belt may sink in, over its length, since that costs it stretch
FIRST_CREEP = 0.03  # of the largest speed; that of the first, soft obstacles
CREEP_PER_ROOT_TOL = 3  # times √tol: the creep over the strain
MOST_CREEP_PER_STRAIN = 0.3
LEAST_CREEP_STRAIN = 1e-4  # a smaller strain sets the same creep as this
MOST_CREEP_STRAIN = 0.03  # so does a larger one, or none at all
LEAST_STEADY_SPEED = 1e-9  # of the wave speed; it leaves some creep where nothing moves
LEAST_RUN_SPEED = 0.1  # of the largest speed in a run; it leaves some creep while a drive starts or stops
SPEED_SAMPLES = 101  # times of a run at which its prescribed speeds are read
INSTANT_OF_RUN = 1e-6  # the part of a run over which the velocity of an obstacle is taken
PRESSURE_OCTAVES = 12  # on each side of the present pressure, within which the median is sought
BINS_PER_OCTAVE = 64  # which gives the median to about 1%


def _sizes(line: Line) -> Array:
    """The radius of each pulley. A plane has none, and takes the length of the rod."""
    return np.array([obstacle.radius().item() or line.rod.length for obstacle in line.problem.machine.obstacles])


def imposed_tension(line: Line) -> float:
    """The force of the tensioners, or else the tension with which the rod is stretched round its pulleys."""
    rod = line.rod
    pulleys = line.problem.machine.pulleys
    pushes = sum(abs(pulley.tensioner.force().item()) for pulley in pulleys if pulley.tensioner)
    compliance = line.compliance()
    if pushes or not pulleys or not compliance:
        return float(pushes)

    strain = rod.curve.stretch - 1 + np.pi * _drawn_penetration(line) / rod.length
    is_held = rod.closed or len(line.stations.holds) > 1
    return float(max(0.0, strain) / compliance) if is_held else 0.0


def _drawn_penetration(line: Line) -> float:
    """How deep the drawing lies in the pulleys, summed over them."""
    points = line.rod.curve.position(line.space.nodes)
    sunk = 0.0
    for pulley in line.problem.machine.pulleys:
        arms = from_axis(pulley, points)
        sunk += (pulley.radius().item() - np.sqrt(dot(arms, arms))).max(initial=0)
    return line.distribution.max(sunk)


def first_penalty(line: Line, scales: Scales, heading: int, tension: float = 0.0) -> Penalty:
    """So soft that a rough shape finds the obstacles, and with no friction yet."""
    sizes = _sizes(line)
    return Penalty(
        depth=FIRST_DEPTH * sizes,
        pressure=(tension or scales.force) / sizes,
        creep=np.full(len(sizes), FIRST_CREEP),
        least_speed=LEAST_STEADY_SPEED * scales.wave_speed,
        heading=heading,
        engaged=0.0,
        loaded=0.0,
    )


def in_motion(line: Line, scales: Scales, tension: float, given: Penalty | None, until: float, tol: float) -> Penalty:
    """The penalty for a run, from a state that has a `given` one, or from a drawing that has a tension."""
    problem = line.problem
    if given is None:
        compliance = line.compliance()
        softest = first_penalty(line, scales, 0, scales.applied)
        given = tightened(line, softest, tension * compliance, tol)
        given = replace(given, engaged=1.0, loaded=1.0)
    if not problem.machine.driven:  # a drive lives on its creep; elsewhere a sharp friction only costs steps
        given = replace(given, creep=np.maximum(given.creep, tightened(line, given, 0.0, tol).creep))

    start = present_readings().time
    speeds = _prescribed_speeds(line, start, until)
    directions = set(np.sign(speeds)[:, :2].ravel().astype(int).tolist()) - {0}
    heading = directions.pop() if len(directions) == 1 and problem.machine.rough else 0

    slow = LEAST_RUN_SPEED * np.abs(speeds).max()
    least_speed = max(given.least_speed, slow or scales.wave_speed)
    instant = given.instant or INSTANT_OF_RUN * (until - start)
    return replace(given, heading=heading, least_speed=least_speed, instant=instant)


def _prescribed_speeds(line: Line, start: float, until: float) -> list[list[float]]:
    """At times all along a run: the speeds of the inlet, of the outlet, and of the fastest surface."""
    problem = line.problem
    readings = present_readings().copy()
    speeds = []
    with on_every_rank(problem.comm), reading(readings):
        for time in np.linspace(start, until, SPEED_SAMPLES).tolist():
            readings.time = time
            with suppress(InputError):  # the run reports that, if it gets so far
                speeds.append([*Flow.steady(problem).speeds, problem.machine.surface_speed()])
    return speeds


def strain(line: Line, x: Array) -> float:
    """The largest extension."""
    n = line.space.get(x, "n")
    return float(line.distribution.max(Material(line.data).extension(np.sqrt(dot(n, n))).max(initial=0)))


def tightened(line: Line, penalty: Penalty, strain: float, tol: float, error: float = 0.0) -> Penalty:
    """The depth and the creep for a tolerance.

    Args:
        error: That of the mesh over the length. A rod cannot follow a surface more closely.
    """
    machine = line.problem.machine
    sizes = _sizes(line)

    # A belt loses as much stretch as it sinks into its pulleys, so there the depth must be small against the strain.
    is_pulley = np.array([obstacle in machine.pulleys for obstacle in machine.obstacles])
    is_stretched_loop = strain > 0 and line.rod.closed
    relative_depth = np.where(is_pulley & is_stretched_loop, min(tol, LOOP_DEPTH * tol * strain), tol)
    relative_depth = np.maximum(relative_depth, max(error, LEAST_DEPTH))
    depth = np.minimum(line.rod.length * relative_depth, FIRST_DEPTH * sizes)

    # A real rod creeps by the change of its strain, so the creep of the smoothing is measured against that.
    creep_per_strain = min(CREEP_PER_ROOT_TOL * tol**0.5, MOST_CREEP_PER_STRAIN)
    typical_strain = np.clip(strain, LEAST_CREEP_STRAIN, MOST_CREEP_STRAIN) if strain else MOST_CREEP_STRAIN
    return replace(penalty, depth=depth, creep=np.full(len(sizes), creep_per_strain * typical_strain))


def unresolved_touches(contacts: Surfaces, x: Array) -> Array:
    """For each cell, how many times too long it is for a pulley that touches it at little more than a point.

    On such a cell the rod can touch only at a quadrature point, which gives the force a wrong direction.
    """
    line = contacts.line
    space = line.space
    machine = contacts.machine
    spacings = np.diff(space.mesh.local) / space.degree
    excess = np.zeros_like(spacings)
    if not machine.pulleys:
        return excess

    for obstacle, touch, depth in zip(machine.obstacles, contacts.evaluate(x), contacts.penalty.depth, strict=True):
        touching = touch.fields.pressure.any(axis=0).reshape(len(spacings), -1 if len(spacings) else 0)
        if obstacle in machine.pulleys and line.distribution.sum(touching.sum()) < 2 * space.degree:
            width_of_touch = np.sqrt(obstacle.radius().item() * depth)
            excess = np.maximum(excess, touching.any(axis=1) * spacings / width_of_touch)
    return excess


def typical_pressures(contacts: Surfaces, x: Array) -> Array:
    """For each obstacle, the pressure at which its gap is to be zero. One that is not touched keeps its present one."""
    found = contacts.penalty.pressure.copy()
    line = contacts.line
    machine = contacts.machine
    for i, (obstacle, touch) in enumerate(zip(machine.obstacles, contacts.evaluate(x), strict=True)):
        pressure = touch.fields.pressure.ravel()
        lengths = np.broadcast_to(touch.weights, touch.fields.pressure.shape).ravel()
        if line.rod.closed and obstacle in machine.pulleys:
            found[i] = _pressure_that_keeps_stretch(line, pressure, lengths, found[i])
        else:
            found[i] = _median_pressure(line, pressure, lengths, found[i])
    return found


def _pressure_that_keeps_stretch(line: Line, pressure: Array, lengths: Array, present: float) -> float:
    """With this one the gaps cancel over the wrap of a belt."""
    load, weighted = line.distribution.sum(np.array([pressure @ lengths, pressure**1.5 @ lengths]))
    return (weighted / load) ** 2 if load else present


def _median_pressure(line: Line, pressure: Array, lengths: Array, present: float) -> float:
    """The peak at an edge does not move the median. It comes from a histogram, as no rank has the whole rod."""
    bins = 2 * PRESSURE_OCTAVES * BINS_PER_OCTAVE
    edges = present * 2.0 ** np.linspace(-PRESSURE_OCTAVES, PRESSURE_OCTAVES, bins + 1)
    in_bins, _ = np.histogram(pressure.clip(0, edges[-1]), edges, weights=lengths)
    below = np.cumsum(line.distribution.sum(in_bins))
    if not below[-1]:
        return present
    middle = np.searchsorted(below, below[-1] / 2)
    return np.sqrt(edges[middle] * edges[middle + 1])
