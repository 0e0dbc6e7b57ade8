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


def _sizes(line: Line) -> Array:
    return np.array([o.radius().item() or line.rod.length for o in line.problem.machine.obstacles])


def imposed_tension(line: Line) -> float:
    """That of the tensioners, and that with which a loop is stretched round its pulleys."""
    rod, space, machine = line.rod, line.space, line.problem.machine
    pushes = sum(abs(pulley.tensioner.force().item()) for pulley in machine.pulleys if pulley.tensioner)
    compliance = line.compliance()
    if not machine.pulleys or not compliance:
        return float(pushes)
    points, sunk = rod.curve.position(space.nodes), 0.0
    for pulley in machine.pulleys:
        arms = from_axis(pulley, points)
        sunk += (pulley.radius().item() - np.sqrt(dot(arms, arms))).max(initial=0)
    strain = rod.curve.stretch - 1 + np.pi * line.distribution.max(sunk) / rod.length
    return float(pushes or max(0.0, strain) / compliance * (rod.closed or len(line.stations.holds) > 1))


def first_penalty(line: Line, scales: Scales, heading: int, tension: float = 0.0) -> Penalty:
    """So soft that a rough shape finds the obstacles, and with no friction yet."""
    sizes = _sizes(line)
    creep = np.full(len(sizes), 0.03)
    return Penalty(
        FIRST_DEPTH * sizes,
        (tension or scales.force) / sizes,
        creep,
        1e-9 * scales.wave_speed,
        heading,
        engaged=0.0,
        loaded=0.0,
    )


def in_motion(line: Line, scales: Scales, tension: float, given: Penalty | None, until: float, tol: float) -> Penalty:
    """For a run from a state that has a penalty, or from a drawing that has a tension."""
    problem = line.problem
    if given is None:
        compliance = line.compliance()
        given = tightened(line, first_penalty(line, scales, 0, scales.applied), tension * compliance, tol)
        given = replace(given, engaged=1.0, loaded=1.0)
    if not problem.machine.driven:  # a drive lives on its creep; elsewhere a sharp friction only costs steps
        given = replace(given, creep=np.maximum(given.creep, tightened(line, given, 0.0, tol).creep))
    readings, speeds = present_readings().copy(), []
    start = readings.time
    with on_every_rank(problem.comm), reading(readings):
        for readings.time in np.linspace(start, until, 101).tolist():
            with suppress(InputError):  # the run reports that, if it gets so far
                speeds.append([*Flow.steady(problem).speeds, problem.machine.surface_speed()])
    signs = set(np.sign(speeds)[:, :2].ravel().astype(int).tolist()) - {0}
    heading = signs.pop() if len(signs) == 1 and problem.machine.rough else 0
    least = max(given.least_speed, 0.1 * np.abs(speeds).max() or scales.wave_speed)
    return replace(given, heading=heading, least_speed=least, instant=given.instant or 1e-6 * (until - start))


def strain(line: Line, x: Array) -> float:
    """The largest extension."""
    n = line.space.get(x, "n")
    return float(line.distribution.max(Material(line.data).extension(np.sqrt(dot(n, n))).max(initial=0)))


def tightened(line: Line, penalty: Penalty, strain: float, tol: float, error: float = 0.0) -> Penalty:
    """The depth and the creep for a tolerance.

    Args:
        error: That of the mesh over the length. A rod cannot follow a surface more closely.
    """
    length, sizes = line.rod.length, _sizes(line)
    wheels = np.array([obstacle in line.problem.machine.pulleys for obstacle in line.problem.machine.obstacles])
    # What a belt sinks in, it loses in stretch. And any rod creeps by the change of its stretch.
    depth = np.where(wheels & (strain > 0) & line.rod.closed, min(tol, 100 * tol * strain), tol)
    depth = np.minimum(length * np.maximum(depth, max(error, LEAST_DEPTH)), FIRST_DEPTH * sizes)
    creep = np.full(len(sizes), min(3 * tol**0.5, 0.3) * (np.clip(strain, 1e-4, 0.03) if strain else 0.03))
    return replace(penalty, depth=depth, creep=creep)


def unresolved_touches(contacts: Surfaces, x: Array) -> Array:
    """For each cell, how many times too long it is for a pulley that touches it at little more than a point.

    Else that point is one of the rule, and the force has the wrong direction.
    """
    line, space, machine = contacts.line, contacts.line.space, contacts.machine
    spacings = np.diff(space.mesh.local) / space.degree
    excess = np.zeros_like(spacings)
    if not machine.pulleys:
        return excess
    for obstacle, touch, depth in zip(machine.obstacles, contacts.evaluate(x), contacts.penalty.depth, strict=True):
        touching = touch.fields.pressure.any(axis=0).reshape(len(spacings), -1 if len(spacings) else 0)
        if obstacle in machine.pulleys and line.distribution.sum(touching.sum()) < 2 * space.degree:
            excess = np.maximum(excess, touching.any(axis=1) * spacings / np.sqrt(obstacle.radius().item() * depth))
    return excess


def typical_pressures(contacts: Surfaces, x: Array) -> Array:
    """Those at which the gaps are to be zero. Where there is no contact, they stay as they are."""
    found, touches = contacts.penalty.pressure.copy(), contacts.evaluate(x)
    problem, total = contacts.line.problem, contacts.line.distribution.sum
    for i, (obstacle, touch) in enumerate(zip(problem.machine.obstacles, touches, strict=True)):
        pressure = touch.fields.pressure.ravel()
        lengths = np.broadcast_to(touch.weights, touch.fields.pressure.shape).ravel()
        if problem.rod.closed and obstacle in problem.machine.pulleys:
            # With this one the gaps cancel over the wrap, so that a belt keeps its stretch.
            load, weighted = total(np.array([pressure @ lengths, pressure**1.5 @ lengths]))
            found[i] = (weighted / load) ** 2 if load else found[i]
        else:
            # The median, which the peak at an edge does not move. From a histogram, as no rank has the whole rod.
            edges = found[i] * 2.0 ** np.linspace(-12, 12, 24 * 64 + 1)
            below = np.cumsum(total(np.histogram(pressure.clip(0, edges[-1]), edges, weights=lengths)[0]))
            middle = np.searchsorted(below, below[-1] / 2)
            found[i] = np.sqrt(edges[middle] * edges[middle + 1]) if below[-1] else found[i]
    return found
