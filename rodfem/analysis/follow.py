"""Continuation of a steady state in a parameter, with its stability."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.admissible import check_steady
from rodfem.analysis.continuation import Branch, Point, Varied, check_parameter
from rodfem.analysis.events import Found, Step
from rodfem.analysis.modes import FEWEST_EXAMINED, modes, on_its_mesh
from rodfem.analysis.pencil import Roots
from rodfem.analysis.progress import progress_bar
from rodfem.analysis.refining import Attempt, until_resolved
from rodfem.analysis.stability import Pencils, Spectrum, check_start, quiet
from rodfem.analysis.steady import moved
from rodfem.analysis.tracking import Tracks, match
from rodfem.discrete.estimate import cell_errors
from rodfem.discrete.linear import option_prefix
from rodfem.discrete.mesh import Mesh
from rodfem.discrete.system import System
from rodfem.errors import InputError, SolveError, on_every_rank, warn_if_unresolved
from rodfem.model.checks import choice, direction, real, whole
from rodfem.model.values import Parameter
from rodfem.results.path import Event, Path
from rodfem.results.state import State

KINDS = ("fold", "divergence", "flutter", "restabilisation")
LONGEST_STEP, SHORTEST_STEP = 0.05, 1e-9
MOST_STEPS, MOST_ROOTS = 2000, 48
FARTHEST_BACK = 4  # times the way from the start to the goal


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
        path = _follow(state, parameter, start, to, count, stop, side, petsc_options)
        warn_if_unresolved(path.states[-1].error, "the end of the path")
        return path
    # One mesh serves the whole path, so that the curve is smooth. It is refined for all that the path met.
    state = modes(state, count, tol).state

    def attempt(finer: Mesh | None) -> Attempt:
        first = moved(state, finer) if finer else state
        path, mesh = _follow(first, parameter, start, to, count, stop, side, petsc_options), first.solution.mesh
        errors = [cell_errors(sample.profile)[0] for sample in path.samples]
        errors.append(mesh.cells * on_its_mesh(path.states[-1], count)[1].max(axis=0, initial=0))
        return Attempt(
            path, mesh, np.max(errors, axis=0) / tol, mesh.degree + 1, lambda: f"the error is about {path.error:.1g}"
        )

    return until_resolved(attempt)


def _follow(
    state: State,
    parameter: Parameter,
    start: float,
    to: float,
    count: int,
    stop: str | None,
    side: Array | None,
    petsc_options: Any,
) -> Path:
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
        return walk.path(parameter)


class _Walk:
    """The parameter runs from 0 to `goal`, which is 1 unless there is nowhere to go."""

    def __init__(
        self, system: System, varied: Varied, state: State, count: int, goal: float, prefix: str, stack: ExitStack
    ) -> None:
        x, self._system, self._varied, self._goal = state.solution.x, system, varied, goal
        scales = varied.scales_up_to(goal, x)
        self._branch, self._pencils = (
            Branch(system, scales, varied, x, prefix, stack),
            Pencils(system, scales, prefix, stack),
        )
        self._bar = stack.enter_context(progress_bar(system.problem.comm, "follow"))
        self._counts = (max(count + 2, FEWEST_EXAMINED), 6)
        self._point = self._branch.point(np.append(x, 0.0), self._branch.along_parameter, 0.1) or _singular_start()
        spectrum = self._pencils.spectrum(x, self._branch.gauged.neutral, self._counts[0])
        self._hidden_instability = spectrum.instabilities > 0
        self._first = self._spectrum = self._examine(self._point)
        self._hidden_instability &= not self._spectrum.instabilities
        self._tracks = Tracks(self._spectrum.dynamic, count)
        self.states, self.values, self._stable = [state], [varied.start], [not spectrum.instabilities]
        self._events: list[Event] = []

    def path(self, parameter: Parameter) -> Path:
        return Path(parameter, self.states, self.values, self._tracks.rows, self._stable, self._events)

    def run(self, stop: str | None, side: Array | None) -> None:
        length = LONGEST_STEP / 8
        while self._point.z[-1] != self._goal:
            if len(self.states) > MOST_STEPS or self._point.z[-1] < -FARTHEST_BACK:
                raise SolveError("the branch has turned back, and does not return")
            point, spectrum, length, comfortable = self._advance(length)
            ends = [(self._point, self._spectrum), (point, spectrum)]
            for found in Step(self._branch, self._pencils, ends, self._counts).events():
                state = self._state(found.z)
                value = self._varied.value(found.z[-1])
                self._events.append(
                    Event(found.kind, value, found.frequency, state, found.stable, len(self.states) - 1)
                )
                switching = side is not None and found.kind == "divergence"
                if found.kind == stop or switching:
                    at_event = Point(found.z, point.tangent)
                    self._accept(at_event, self._examine(at_event), state, self._stable[-1])
                if found.kind == stop:
                    return
                if switching and side is not None:
                    point, length = self._leave(found, side), LONGEST_STEP / 8
                    self._accept(point, self._examine(point))
                    side = None
                    break
            else:
                length = min(comfortable, max(comfortable / 100, length * self._warning(spectrum)))
                self._accept(point, spectrum)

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
                spectrum = self._examine(point)
                change = _change(self._first, self._spectrum, spectrum)
                if change < 0.3 or length < 1e-5:
                    return (
                        point,
                        spectrum,
                        length,
                        min(LONGEST_STEP, length * min(0.2 / (turn + 1e-9), max(0.12 / (change + 1e-9), 0.5))),
                    )
            length /= 3
        raise SolveError(reason)

    def _examine(self, point: Point) -> Spectrum:
        self._varied.set(point.z[-1])
        roots = []
        for pencil, count in zip((self._pencils.dynamic, self._pencils.static), self._counts, strict=True):
            pencil.linearise(point.z[:-1], self._branch.gauged.neutral)
            found = pencil.roots(count)
            roots.append(found.select(slice(count + 1)))
        return Spectrum(roots[0], roots[1], self._pencils.massless)

    def _successors(self, before: Roots, after: Roots) -> Array:
        return match(before, after, self._pencils.dynamic.metric, self._system.distribution)[0]

    def _warning(self, spectrum: Spectrum) -> float:
        """In lengths of the last step, how far the next may go without passing over a narrow window.

        That is twice the way to the nearest zero of anything whose sign matters, by extrapolation: it passes a
        simple zero, and lands in the middle of two that are close together.
        """
        reach = 2.0
        for before, after in zip(self._spectrum.both, spectrum.both, strict=True):
            successors = self._successors(before, after)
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
        self._tracks.extend(spectrum.dynamic, self._successors(self._spectrum.dynamic, spectrum.dynamic))
        self.states.append(state or self._state(point.z))
        self.values.append(self._varied.value(point.z[-1]))
        if self._hidden_instability:
            neutral = self._branch.gauged.neutral
            self._hidden_instability = self._pencils.spectrum(point.z[:-1], neutral, self._counts[0]).instabilities > 0
        self._stable.append(not (spectrum.instabilities or self._hidden_instability) if stable is None else stable)
        self._point, self._spectrum = point, spectrum
        self._branch.statistics.steps += 1
        needed = (self._tracks.needed(spectrum.dynamic) + 2, int(spectrum.both[1].growing.sum()) + 4)
        counts = tuple(max(now, min(least, MOST_ROOTS)) for now, least in zip(self._counts, needed, strict=True))
        self._counts = (counts[0], counts[1])
        if self._branch.gauged.regauge(point.z[:-1]):
            self._spectrum.static = self._examine(point).static
        self._bar(point.z[-1])

    def _state(self, z: Array) -> State:
        return self._varied.state(self._system.space.normalise(z[:-1].copy()), z[-1], self._branch.statistics)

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
        for size in 0.02 / 4.0 ** np.arange(7):
            guess = found.z + size * mode
            self._varied.set(guess[-1])
            branch.gauged.regauge(space.normalise(guess[:-1].copy()), afresh=True)
            with suppress(InputError):
                point = branch.point(guess, mode, size)
                if point and abs(point.z[-1] - found.z[-1]) < min(LONGEST_STEP, self._goal - found.z[-1]) / 4:
                    return point
        raise SolveError("no buckled branch was found at the divergence")


def _change(first: Spectrum, before: Spectrum, after: Spectrum) -> float:
    """How much the sizes of the roots have changed in a step, over the largest, which may be at the start."""
    change = 0.0
    for three in zip(first.both, before.both, after.both, strict=True):
        start, old, new = (np.repeat(np.abs(roots.values), 1 + (roots.values.imag > 0)) for roots in three)
        old, new = old[: len(new)], new[: len(old)]
        if len(old):
            change = max(change, 2 * np.median(np.abs(new - old)) / max(*old, *new, *start / 2))
    return change


def _singular_start() -> Point:
    raise SolveError("follow cannot start at a fold or a bifurcation: start from a state before it")
