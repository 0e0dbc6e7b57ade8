"""Continuation of a steady state in a parameter, with its stability."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.modes import adapted_modes, on_its_mesh
from rodfem.analysis.steady import moved
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import InputError, SolveError, on_every_rank, warn_if_unresolved
from rodfem.fem.estimate import cell_errors
from rodfem.fem.mesh import Mesh
from rodfem.fem.refinement import MOST_ATTEMPTS, Attempt, until_resolved
from rodfem.linalg.solver import option_prefix
from rodfem.parts.admissible import check_steady
from rodfem.parts.rod.waves import Waves
from rodfem.results.path import Event, Path
from rodfem.results.state import State
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.spectrum import CROWD, LOWEST_STATIC, Pencils, Spectrum, check_start, quiet
from rodfem.solvers.eigen.tracking import Tracks
from rodfem.solvers.paths.arclength import Branch, Point, Varied, check_parameter
from rodfem.solvers.paths.events import Found, Step
from rodfem.solvers.progress import progress_bar
from rodfem.values.checks import choice, direction, real, whole
from rodfem.values.expressions import Parameter

KINDS = ("fold", "divergence", "flutter", "restabilisation")
LONGEST_STEP, SHORTEST_STEP = 0.05, 1e-11
TINY_STEP = 1e-5  # of the size of the parameter: whatever happens in such a step, happens at once
MOST_STEPS, MOST_ROOTS = 2000, 48
FARTHEST_BACK = 4  # times the way from the start to the goal
RESCALED = 10  # the change of the forces after which the solvers take new scales
AHEAD = 1.5  # a mesh that has become too coarse on the way is made for waves so many times shorter


class _TooCoarse(Exception):
    """The waves that could grow have become too short for the mesh."""

    def __init__(self, excess: Array) -> None:
        self.excess = excess


def follow(
    state: State,
    parameter: Parameter,
    to: float,
    stop: str | None = None,
    count: int = 6,
    switch: Any = False,
    tol: float = 1e-6,
    petsc_options: Mapping[str, Any] | None = None,
) -> Path:
    """Follow a state, through folds, until the parameter has the value `to`. Collective.

    The parameter starts at the value that it has in the state, and its own `value` is left alone.

    Args:
        stop: The kind of event to end at: `"fold"`, `"divergence"`, `"flutter"` or `"restabilisation"`.
        count: How many of the modes that are lowest at the start to track.
        switch: True leaves along the buckled branch at the first divergence; a vector also says to which side.
        tol: For a rod with no `cells`, the error that the mesh may leave in the states and the tracked modes.

    Raises:
        SolveError: If the path does not reach `to`. Its `path`, like that of a `KeyboardInterrupt`, has all
            that was found.
    """
    check_start(state, "follow")
    with on_every_rank(state.problem.comm):
        start, to, count = check_parameter(state, parameter), real(to, "to"), whole(count, "count", 1)
        tol = real(tol, "tol", "positive")
        choice(stop, "stop", (*KINDS, None))
        is_flag = isinstance(switch, int | np.bool_ | None)
        side = (np.zeros(3) if switch else None) if is_flag else direction(switch, "switch")
    if state.problem.rod.cells is not None:
        path = _follow(state, parameter, start, to, count, stop, side, petsc_options)[0]
        warn_if_unresolved(path.states[-1].error, "the end of the path")
        return path
    # One mesh serves the whole path, so that the curve is smooth. It is refined for all that the path met.
    state = adapted_modes(state, Selection(count), tol).state

    def attempt(finer: Mesh | None) -> Attempt:
        first = moved(state, finer) if finer else state
        mesh = first.solution.mesh
        try:
            path, critical = _follow(first, parameter, start, to, count, stop, side, petsc_options)
        except _TooCoarse as coarse:
            order = 2 * mesh.degree
            return Attempt(None, mesh, coarse.excess * AHEAD**order, order, lambda: "shorter waves could grow")
        return judged(path, count, tol, critical)

    return until_resolved(attempt, 2 * MOST_ATTEMPTS)


def judged(path: Path, count: int, tol: float, critical: list[Array]) -> Attempt:
    """How far the mesh of a path is too coarse for its states, its last modes and the `critical` ones."""
    mesh = path.states[-1].solution.mesh
    errors = [cell_errors(sample.profile)[0] + tol * sample.excess_missed(tol) for sample in path.samples]
    for shares in (*critical, *on_its_mesh(path.states[-1], Selection(count))[1]):
        if mesh.comm.allreduce(shares.sum()) > tol / 5:
            # The errors of eigenvalues fall at twice the order, and so need fewer new cells.
            errors.append(tol * (5 * mesh.cells * shares / tol) ** ((mesh.degree + 1) / (2 * mesh.degree)))
    excess = np.max(errors, axis=0) / tol
    return Attempt(path, mesh, excess, mesh.degree + 1, lambda: f"the error is about {path.error:.1g}")


def _follow(
    state: State,
    parameter: Parameter,
    start: float,
    to: float,
    count: int,
    stop: str | None,
    side: Array | None,
    petsc_options: Any,
) -> tuple[Path, list[Array]]:
    """The path, and for the critical mode of each event the share of its error in each cell."""
    with (
        state.solution.revived(dynamic=True) as (system, readings),
        option_prefix(petsc_options) as prefix,
        quiet() as stack,
    ):
        varied = Varied(system, readings, parameter, to - start or 1.0)
        walk = _Walk(system, varied, state, count, float(to != start), prefix, stack)
        try:
            walk.run(stop, side)
        except KeyboardInterrupt as interrupt:
            interrupt.path = walk.path(parameter)  # type: ignore[attr-defined]
            raise
        except SolveError as error:
            failure = SolveError(f"follow ended at {parameter.name} = {walk.values[-1]:.8g}, short of {to:g}: {error}")
            failure.path = walk.path(parameter)
            raise failure from error
        return walk.path(parameter), walk.critical_errors


class _Walk:
    """The parameter runs from 0 to `goal`, which is 1 unless there is nowhere to go."""

    def __init__(
        self, system: System, varied: Varied, state: State, count: int, goal: float, prefix: str, stack: ExitStack
    ) -> None:
        x, self._system, self._varied, self._goal = state.solution.x, system, varied, goal
        varied.set(goal)  # which refuses a goal that has no meaning
        varied.set(0.0)
        self._prefix, self._statistics, self._solvers = prefix, Statistics(), stack.enter_context(ExitStack())
        self._statistics.unknowns = system.distribution.total_count
        self._take_scales(Scales(system, x), x)
        self._travelled = 0.0
        self._bar = stack.enter_context(progress_bar(system.problem.comm, "follow"))
        self._count = max(count + 2, 8)  # the lowest modes also set the length of the steps
        self._point = self._branch.point(np.append(x, 0.0), self._branch.along_parameter, 0.1) or _singular_start()
        self._first = self._spectrum = self._examine(self._point)
        self._check_mesh(self._spectrum)
        self._tracks = Tracks(self._spectrum.dynamic, count)
        self.states, self.values, self._stable = [state], [varied.start], [not self._spectrum.instabilities]
        self._events: list[Event] = []
        self.critical_errors: list[Array] = []

    def path(self, parameter: Parameter) -> Path:
        return Path(parameter, self.states, self.values, self._tracks.rows, self._stable, self._events)

    def run(self, stop: str | None, side: Array | None) -> None:
        length = LONGEST_STEP / 8
        while self._point.z[-1] != self._goal:
            if len(self.states) > MOST_STEPS or self._point.z[-1] < -FARTHEST_BACK:
                raise SolveError("the branch has turned back, and does not return")
            point, spectrum, length, comfortable = self._advance(length)
            self._check_mesh(spectrum)
            ends = [(self._point, self._spectrum), (point, spectrum)]
            stable = self._stable[-1]
            for found in Step(self._branch, self._pencils, ends).events():
                state = self._state(found.z)
                value = self._varied.value(found.z[-1])
                self._events.append(
                    Event(found.kind, value, found.frequency, state, found.stable, len(self.states) - 1)
                )
                if found.errors is not None:
                    self.critical_errors.append(found.errors)
                switching = side is not None and found.kind == "divergence"
                if found.kind == stop or switching:
                    at_event = Point(found.z, point.tangent)
                    self._accept(at_event, self._examine(at_event), state, stable)
                if found.kind == stop:
                    return
                if switching and side is not None:
                    point, length = self._leave(found, side), LONGEST_STEP / 8
                    self._accept(point, self._examine(point))
                    self._events[-1] = replace(self._events[-1], stable=self._stable[-1])
                    side = None
                    break
                stable = found.stable
            else:
                length = min(comfortable, max(comfortable / 100, length * self._warning(spectrum)))
                self._accept(point, spectrum)
            factor = self._branch.measure_at(self._point)
            length, self._travelled = min(LONGEST_STEP, factor * length), factor * self._travelled

    def _advance(self, length: float) -> tuple[Point, Spectrum, float, float]:
        """The next point, its spectrum, the length of the step, and the length that the branch allows after it."""
        branch, (z, tangent), reason = (
            self._branch,
            (self._point.z, self._point.tangent),
            "the branch cannot be followed",
        )
        length = min(length, 0.3 / branch.scales.sizes(tangent[:-1])[0])
        while length > SHORTEST_STEP:
            if last := z[-1] + 1.2 * length * tangent[-1] >= self._goal:
                length = (self._goal - z[-1]) / tangent[-1]
            guess, normal = branch.gauged.newton.moved(z, length * tangent), tangent
            if last:
                guess[-1], normal = self._goal, branch.along_parameter
            try:
                point = branch.point(
                    guess, normal, max(0.3 * branch.scales.sizes(guess[:-1] - z[:-1])[0], 0.3 * length)
                )
                if point:
                    check_steady(self._system)
            except InputError as error:  # a step may overshoot into values that have no meaning
                point, reason = None, str(error)
            if point and last:
                point.z[-1] = self._goal
            if point and point.z[-1] <= self._goal and (turn := branch.distance(point.tangent, tangent)) < 0.4:
                tiny = length < TINY_STEP * branch.size(point.z)
                if tiny or not self._leaps(point):
                    spectrum = self._examine(point)
                    change = _change(self._first, self._spectrum, spectrum)
                    # The way so far is a measure of the steps too, and unlike the goal it cannot be far too long.
                    strict, measured = _largest_change(self._spectrum, spectrum), 0.2 * self._travelled
                    gentle = strict < 0.3 or length < 1.5 * measured
                    if tiny or (change < 0.3 and gentle and not _many_cross(self._spectrum, spectrum)):
                        growth = min(0.2 / (turn + 1e-9), max(0.12 / (change + 1e-9), 0.5))
                        longest = min(LONGEST_STEP, max(measured, 0.1 * length / (strict + 1e-9)))
                        self._travelled += length
                        return point, spectrum, length, min(longest, length * growth)
            length /= 3
        raise SolveError(reason)

    def _leaps(self, point: Point) -> bool:
        """Whether the step lets many more shapes buckle, or many fewer, which the smallest roots need not show."""
        self._varied.set(point.z[-1])
        fewer, more = sorted((self._spectrum.waves.buckles, Waves(self._system, point.z[:-1]).buckles))
        return fewer <= CROWD and more > 1.5 * fewer + 2

    def _examine(self, point: Point) -> Spectrum:
        self._varied.set(point.z[-1])
        return self._pencils.spectrum(point.z[:-1], self._branch.gauged.neutral, self._count)

    def _check_mesh(self, spectrum: Spectrum) -> None:
        if self._system.problem.rod.cells is None and not spectrum.crowded:
            excess = spectrum.excess()
            if self._system.distribution.max(excess.max(initial=0)) > 1:
                raise _TooCoarse(excess)

    def _warning(self, spectrum: Spectrum) -> float:
        """In lengths of the last step, how far the next may go without passing over a narrow window.

        That is twice the way to the nearest zero of anything whose sign matters, by extrapolation: it passes a
        simple zero, and lands in the middle of two that are close together.
        """
        reach = 2.0
        if spectrum.crowded:
            return reach
        watched = [(self._pencils.static, self._spectrum.static, spectrum.static)]
        if spectrum.may_flutter:
            watched.append((self._pencils.dynamic, self._spectrum.dynamic, spectrum.dynamic))
        for pencil, before, after in watched:
            successors = pencil.successors(before, after)
            old, new = before.values[successors >= 0], after.values[successors[successors >= 0]]
            levels = [(old.real, new.real, 1e-5 * np.abs(new))]
            if after is spectrum.dynamic:
                # For two frequencies that meet and may flutter, the level is the square of their difference.
                old_gap, new_gap = ((np.subtract.outer(values, values) ** 2).real.ravel() for values in (old, new))
                levels.append((old_gap, new_gap, 1e-10 * np.abs(np.outer(new, new)).ravel()))
            for was, now, noise in levels:
                closing = (was * now > 0) & (np.abs(now) > noise) & (np.abs(was) > np.abs(now))
                reach = min(reach, (2 * now[closing] / (was - now)[closing]).min(initial=2))
        return reach

    def _accept(self, point: Point, spectrum: Spectrum, state: State | None = None, stable: bool | None = None) -> None:
        self._tracks.extend(
            spectrum.dynamic, self._pencils.dynamic.successors(self._spectrum.dynamic, spectrum.dynamic)
        )
        self.states.append(state or self._state(point.z))
        self.values.append(self._varied.value(point.z[-1]))
        self._stable.append(not spectrum.instabilities if stable is None else stable)
        self._point, self._spectrum = point, spectrum
        self._statistics.steps += 1
        self._count = max(self._count, min(self._tracks.needed + 2, MOST_ROOTS))
        self._varied.set(point.z[-1])
        regauged, rescaled = self._branch.gauged.regauge(point.z[:-1]), self._rescale(point.z[:-1])
        if regauged or rescaled:
            self._spectrum = self._examine(point)
            self._tracks.renumber(self._pencils.dynamic.successors(spectrum.dynamic, self._spectrum.dynamic))
        if rescaled:
            self._first = self._spectrum
        self._bar(point.z[-1])

    def _rescale(self, x: Array) -> bool:
        scales = Scales(self._system, x)
        if 1 / RESCALED < scales.force / self._pencils.scales.force < RESCALED:
            return False
        span = self._branch.span
        self._take_scales(scales, x)
        self._branch.span = span
        return True

    def _take_scales(self, scales: Scales, x: Array) -> None:
        """Those of the present state, since those of a far goal would lose it in rounding."""
        self._solvers.close()
        self._branch = Branch(self._system, scales, self._varied, x, self._prefix, self._statistics)
        self._solvers.callback(self._branch.gauged.close)
        self._pencils = self._solvers.enter_context(closing(Pencils(self._system, scales, self._prefix)))

    def _state(self, z: Array) -> State:
        return self._varied.state(self._system.space.normalise(z[:-1].copy()), z[-1], self._statistics)

    def _leave(self, found: Found, side: Array) -> Point:
        """A first point on the branch that crosses this one."""
        branch, space = self._branch, self._system.space
        assert found.shapes is not None
        uniform = np.zeros(space.size)
        space.put(uniform, "r", side[:, None, None])
        weighted, dot = found.shapes * branch.gauged.symmetries.metric, self._system.distribution.dot
        amounts = np.linalg.lstsq(dot(weighted, found.shapes), dot(weighted, uniform), rcond=1e-10)[0]
        mode = np.append(amounts @ found.shapes if side.any() else found.shapes[0], 0)
        if branch.dot(mode, mode) ** 0.5 * branch.scales.length < 1e-6 and side.any():
            raise InputError(f"the buckling mode does not move the rod towards {side.tolist()}: use switch=True")
        mode /= branch.dot(mode, mode) ** 0.5
        room = min(LONGEST_STEP * branch.span, self._goal - found.z[-1]) / 4
        for size in 0.02 / 4.0 ** np.arange(7):
            guess = found.z + size * mode
            self._varied.set(guess[-1])
            branch.gauged.regauge(space.normalise(guess[:-1].copy()), afresh=True)
            with suppress(InputError):
                point = branch.point(guess, mode, size)
                if point and abs(point.z[-1] - found.z[-1]) < room:
                    return point
        raise SolveError("no buckled branch was found at the divergence")


def _change(first: Spectrum, before: Spectrum, after: Spectrum) -> float:
    """How much the sizes of the roots have changed in a step, over the largest, which may be at the start."""
    change = 0.0
    for count, *three in zip((9, LOWEST_STATIC), first.both, before.both, after.both, strict=True):
        lowest = [roots.select(slice(count)) for roots in three]
        start, old, new = (np.repeat(np.abs(roots.values), 1 + (roots.values.imag > 0)) for roots in lowest)
        old, new = old[: len(new)], new[: len(old)]
        if len(old):
            change = max(change, 2 * np.median(np.abs(new - old)) / max(*old, *new, *start / 2))
    return change


def _largest_change(before: Spectrum, after: Spectrum) -> float:
    """The same for the one of the very lowest roots that has changed the most, over its own size."""
    change = 0.0
    for earlier, later in zip(before.both, after.both, strict=True):
        count = min(len(earlier), len(later), 3)
        old, new = np.abs(earlier.values[:count]), np.abs(later.values[:count])
        sizes = np.maximum(old, new)
        change = max(change, (np.abs(new - old) / np.maximum(sizes, 0.01 * sizes.max(initial=0))).max(initial=0))
    return change


def _many_cross(before: Spectrum, after: Spectrum) -> bool:
    """Whether more has happened than one event of a double root explains."""
    turns = not (before.instabilities and after.instabilities)
    if turns and abs(after.instabilities - before.instabilities) > 4:
        return True
    static = abs(int(after.static.growing.sum()) - int(before.static.growing.sum()))
    return static > 2 and not (before.crowded or after.crowded)


def _singular_start() -> Point:
    raise SolveError("follow cannot start at a fold or a bifurcation: start from a state before it")
