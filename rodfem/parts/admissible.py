"""Refuses problems that have no steady state, or no single one, and names the cause."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from rodfem.algebra import Array, unrotate
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.stations import Hold
from rodfem.model.section import is_isotropic
from rodfem.parts.line import Line
from rodfem.polynomials import gauss_rule

OFF_PLANE = 1e-7  # in radians, or over the length
TAUT = 1e-12  # relative slack that rounding could have made
NEARLY_TAUT = 1e-6  # a drawing this near to its length is neither stretched nor slack
CURVATURE_OFF_PLANE = 1e-5  # of the natural curvature, in radians over the length
NATURALLY_STRAIGHT = 1e-9  # radians over the length; less natural curvature is none
SEAM_MISMATCH = 1e-7  # the sine that measures how far the sections of a loop miss each other
SECTION_VARIATION = 1e-12  # relative; a section that varies less is uniform
CURVATURE_VARIATION = 1e-9  # the same for the natural curvature
HALF_TURNS_PER_DEGREE = 0.9  # the most by which the drawing may turn in a cell
HALF_TURNS_PER_CELL = 2.01  # and at any degree: a whole turn, and a little
DEEPEST_SUPPORT = 1e-6  # of the length: how far a fixed support may lie inside an obstacle
PARALLEL_SLIDES = 1e-9  # the directions in which two supports slide count as one if they differ by less
POSITION_ROUNDING = 1e-15  # of a coordinate, which matters far from the origin


def check_steady(line: Line) -> float:
    """Raise on every rank, or return the tension that the supports impose by stretching. Collective."""
    extremes = _extremes(line)
    with on_every_rank(line.problem.comm):
        if line.flow.speeds.any():
            _check_flow(line, extremes)
        _check_wave_speed(line, extremes)
        if line.problem.machine:
            _check_machine(line, extensible=extremes["C_N"][1, 2] > 0)
    return check_model(line, line.flow.speeds.any())


def check_model(line: Line, flows: bool) -> float:
    """The part of `check_steady` that holds for any motion."""
    with on_every_rank(line.problem.comm):
        if not line.problem.is_polygon:  # which keeps only the corners of its drawing
            _check_resolution(line)
        if line.problem.plane is not None:
            _check_plane(line, line.problem.plane)
        if flows and line.space.layout.framed:
            _check_joints(line)
    return _check_spans(line)


def check_travel(line: Line) -> None:
    """A belt that pulleys drive must be the same all along, since only its nominal travel is known. Collective."""
    if line.problem.machine.driven:
        _check_uniform(line, _extremes(line), "the pulleys drive the belt, and")


def _check_joints(line: Line) -> None:
    rod = line.rod
    moving = "material moves along the rod, and"
    if rod.curve.kinks:
        raise InputError(
            f"{moving} the kink at s = {rod.curve.kinks[0]:g} would travel with it, which has no steady state and "
            "which the mesh cannot follow. Draw a smooth curve, or set no speed"
        )

    curved = np.abs(line.data["u0"][:2]).max(initial=0) * rod.length > NATURALLY_STRAIGHT
    if not curved and is_isotropic(line.data):
        return  # such sections match at any angle
    period = 2 * np.pi if curved else np.pi
    if rod.closed and abs(np.sin(np.pi * rod.seam_angle / period)) > SEAM_MISMATCH:
        raise InputError(
            f"{moving} the sections do not match where the loop closes, so that joint would travel. "
            f"Make the twist a multiple of {'2π' if curved else 'π'}, or set no speed"
        )


def _extremes(line: Line) -> dict[str, Array]:
    """The least and the largest value of each component of each property, along the whole rod."""
    extremes = {}
    for name in ("C_N", "C_M", "rhoA", "J", "u0"):
        values = line.data[name]
        # The least is minus the largest of the negatives, so that one reduction gives both.
        largest = line.distribution.max(np.array([-values, values]).max(axis=(2, 3), initial=-np.inf))
        extremes[name] = np.array([-largest[0], largest[1]])
    return extremes


def _check_resolution(line: Line) -> None:
    rod, mesh = line.rod, line.space.mesh
    rate = np.linalg.norm(rod.curvature(line.space.gauss_points), axis=0)
    turning = (rate @ gauss_rule(mesh.degree)[1] * np.diff(mesh.local)).max(initial=0)
    if turning > min(HALF_TURNS_PER_DEGREE * mesh.degree, HALF_TURNS_PER_CELL) * np.pi:
        raise InputError(
            f"the drawn rod turns by {turning:.3g} radians within one cell of degree {mesh.degree}: "
            f"give it about {int(np.ceil(2 * mesh.cells * turning / mesh.degree))} cells or more"
        )


def _check_flow(line: Line, extremes: dict[str, Array]) -> None:
    inlet, outlet = line.flow.speeds
    if inlet != outlet:
        raise InputError(f"there is no steady state: speeds of {inlet:g} in and {outlet:g} out change the length")
    _check_uniform(line, extremes, "there is no steady state, since material moves along the rod and")


def _check_uniform(line: Line, extremes: dict[str, Array], moving: str) -> None:
    for name, what in {"C_N": "EA or GA", "C_M": "EI or GJ", "rhoA": "rhoA", "J": "rhoI"}.items():
        least, most = extremes[name]
        if (most - least > SECTION_VARIATION * most).any():
            raise InputError(
                f"{moving} its section varies along it ({what}), so the variation would travel. "
                "Make the section uniform, or set no speed"
            )
    least, most = extremes["u0"] * line.rod.length
    if (most - least).max() > CURVATURE_VARIATION * max(1, np.abs(most).max()):
        raise InputError(
            f"{moving} its natural curvature varies along it, so the variation would travel with it. "
            'Use natural="straight" or constant curvatures, or set no speed'
        )


def _check_wave_speed(line: Line, extremes: dict[str, Array]) -> None:
    heaviest = extremes["rhoA"][1, 0]
    compliance = extremes["C_N"][1, 2]
    flux = line.flow.carried(heaviest, line.flow.speeds[0], 2)
    if flux * compliance >= 1:
        raise InputError(
            f"there is no steady state: the momentum flux rhoA v² = {flux:g} reaches EA = {1 / compliance:g}, so the "
            "rod would stretch without bound. Keep the speed below that of axial waves"
        )


def _check_machine(line: Line, extensible: bool) -> None:
    machine, rod = line.problem.machine, line.rod
    if machine.driven and not machine.drivers:
        raise InputError("torques alone do not set the steady speed of a belt: give one pulley its omega")

    least_stretch = 1 - TAUT if rod.curve.taut else 1 + NEARLY_TAUT
    taut = rod.curve.stretch > least_stretch
    if rod.closed and taut and len(machine.pulleys) > 1 and not (extensible or machine.shifts):
        raise InputError("nothing sets the tension of an inextensible belt: give it a finite EA, or a tensioner")

    for hold, obstacle in product(line.stations.holds, machine.obstacles):
        fixed = not (len(hold.support.free_directions) or obstacle.tensioner)
        if fixed and (depth := obstacle.depth_of(hold.position)) > DEEPEST_SUPPORT * rod.length:
            raise InputError(f"{hold.support} cannot be met: it holds the rod {depth:.3g} deep inside {obstacle}")


def _check_plane(line: Line, normal: Array) -> None:
    rod, space = line.rod, line.space
    if space.layout.framed:
        _check_frames_in_plane(line, normal)
    elif np.abs((rod.curve.position(space.nodes).T - space.origin) @ normal).max(initial=0) > OFF_PLANE * rod.length:
        raise InputError("a plane problem must be drawn in a plane whose normal is `plane`")
    for hold in line.stations.holds:
        offset = (hold.position - space.origin) @ normal / rod.length
        if max(abs(offset), np.linalg.norm(np.cross(hold.rotation, normal))) > OFF_PLANE:
            raise InputError(f"{hold.support} cannot be met: its position or rotation leaves the plane of the problem")


def _check_frames_in_plane(line: Line, normal: Array) -> None:
    rod, space, data = line.rod, line.space, line.data
    axis = space.embedding["M"][:, 0]  # the normal, in the components of the sections
    off_in_references = np.abs(unrotate(data["Q0"], normal).T - axis).max(initial=abs(axis[2]))
    off_in_drawing = np.abs(unrotate(rod.frames(space.gauss_points), normal).T - axis).max(initial=0)
    if off_in_references > OFF_PLANE or off_in_drawing > OFF_PLANE:
        raise InputError("a plane problem must be drawn without twist, in a plane whose normal is `plane`")
    if not is_isotropic(data) and np.abs(axis[:2]).min() > OFF_PLANE:
        raise InputError("in a plane problem, d1 must lie in the plane or along its normal")
    if np.abs(np.cross(data["u0"].T, axis)).max(initial=0) * rod.length > CURVATURE_OFF_PLANE:
        raise InputError("in a plane problem, the natural curvature must be about the normal of the plane")


def _check_spans(line: Line) -> float:
    """Compare the distance between supports with the length of rod between them. Gives the largest tension."""
    rod, mesh = line.rod, line.space.mesh
    holds = line.stations.holds
    if len(holds) < 2:
        return 0.0

    # The axial compliance from the start to each support, and to the end.
    per_cell = line.data["C_N"][2].mean(axis=1) * np.diff(mesh.local)
    running = np.interp([*(hold.s for hold in holds), rod.length], mesh.local, np.append(0, np.cumsum(per_cell)))
    *compliance, total = line.distribution.sum(running)

    tension = 0.0
    for i, first in enumerate(holds):
        last = i + len(holds) if rod.closed else len(holds)
        for j in range(i + 1, last):
            lap, second = divmod(j, len(holds))
            length = holds[second].s - first.s + lap * rod.length
            give = compliance[second] - compliance[i] + lap * total
            span = _distance(first, holds[second])
            if give > 0:
                tension = max(tension, (span - length) / give)
            else:
                _check_inextensible_span(first, holds[second], span, length)
            if not len(holds[second].support.free_directions):
                break  # a span past a fixed support is no tighter than its parts
    return tension


def starts_taut(line: Line) -> bool:
    """Whether the drawing holds an inextensible span straight, so that its tension starts undetermined."""
    if line.compliance():
        return False
    drawn = [replace(hold, position=hold.start_position) for hold in line.stations.holds]
    return any(_distance(a, b) > (b.s - a.s) * (1 - NEARLY_TAUT) for a, b in pairwise(drawn))


def _distance(first: Hold, second: Hold) -> float:
    """The least distance between the places that two supports allow."""
    free = np.vstack([hold.support.free_directions for hold in (first, second)]).T
    chord = second.position - first.position
    if free.size:
        chord = chord - free @ np.linalg.lstsq(free, chord, rcond=PARALLEL_SLIDES)[0]
    return float(np.linalg.norm(chord))


def _check_inextensible_span(first: Hold, second: Hold, span: float, length: float) -> None:
    rounding = TAUT * length + POSITION_ROUNDING * np.abs(first.position).max()
    if span > length + rounding:
        raise InputError(
            f"{first.support} and {second.support} cannot be met: they are {span:.10g} apart, and the inextensible "
            f"rod between them is {length:.10g} long. Move them closer, lengthen the rod, or give it a finite EA"
        )
    if span >= length - rounding:
        raise InputError(
            f"the tension between {first.support} and {second.support} is not determined, since the rod is "
            "inextensible and is held straight. Give it a finite EA, or let one support slide along the rod "
            "(slides=...) and pull there with a Force"
        )
