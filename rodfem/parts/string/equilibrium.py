"""The ways to the steady state of a string. All is collective."""

from collections.abc import Iterator
from contextlib import contextmanager

from rodfem.algebra import Array, dot
from rodfem.core.task import Task
from rodfem.errors import InputError, SolveError
from rodfem.parts.line import Line, Origin, Start
from rodfem.parts.sites import Effect
from rodfem.parts.string.slackness import check_not_collapsed, check_taut, has_fold
from rodfem.parts.string.slopes import slopes_at
from rodfem.polynomials import gauss_rule
from rodfem.solvers.nonlinear import equilibrium
from rodfem.solvers.nonlinear.equilibrium import Equilibrium


def find_equilibrium(line: Line, task: Task, start: Start) -> Equilibrium:
    """A flow takes `ρA v²` from the tension that shapes the string.

    Where little is left, the iteration may wrinkle it. Solving for what is left prevents that, since it cannot then be
    negative. But a string that outruns its waves needs it to be, so both ways are tried.
    """
    if not line.flow.all_speeds.any():
        return _solved(line, task, start)

    ways = [_with_true_tension, _by_effective_tension]
    if start.origin is Origin.DRAWING or (start.origin is Origin.SOLUTION and _is_mostly_taut(line, start.x)):
        ways.reverse()
    errors: dict[object, Exception] = {}
    for way in ways:
        try:
            return way(line, task, start)
        except (InputError, SolveError) as error:
            errors[way] = error
    raise errors[_with_true_tension]


def _is_mostly_taut(line: Line, x: Array) -> bool:
    slopes = slopes_at(line.space, x, gauss_rule(line.space.degree)[0])
    tensions = dot(line.space.get(_with_flux(line, x, -1), "n"), slopes)
    return bool(line.distribution.sum(tensions.sum()) > 0)


def _solved(line: Line, task: Task, start: Start) -> Equilibrium:
    x, tolerance = start.x, start.tolerance
    if start.origin is Origin.CURVE:
        return equilibrium.from_shape(task, x, tolerance)
    if start.origin is Origin.DRAWING:
        found = equilibrium.by_creeping(task, x, tolerance, in_place=False, finished=True)
        check_taut(line, found.x)
        check_not_collapsed(line, found.x)
        return found
    if has_fold(line, x):  # which makes a path as rough as the mesh
        return Equilibrium(equilibrium.by_creeping(task, x, tolerance, in_place=True, finished=True).x)
    return equilibrium.from_solution(task, x, tolerance, judged=start.buckled)


def _with_true_tension(line: Line, task: Task, start: Start) -> Equilibrium:
    found = _solved(line, task, start)
    if has_fold(line, found.x):  # a piece that runs backwards, and outruns its waves, solves the equations too
        raise SolveError("no steady state of the string was found but a wrinkled one: give a guess near its shape")
    return found


def _by_effective_tension(line: Line, task: Task, start: Start) -> Equilibrium:
    x = _with_flux(line, start.x, -1) if start.origin is Origin.SOLUTION else start.x
    with _without_flux(line):
        x, buckled = _solved(line, task, start._replace(x=x))
    check_taut(line, x)
    # The flux stretches it a little more.
    return Equilibrium(
        equilibrium.from_solution(task, _with_flux(line, x, 1), start.tolerance, judged=False).x, buckled
    )


def _with_flux(line: Line, x: Array, sign: int) -> Array:
    """With the flux of momentum added to the force, or taken from it."""
    space, x = line.space, x.copy()
    flux = line.flow.carried(line.data["rhoA"], line.data["c"], 2)
    space.put(x, "n", space.get(x, "n") + sign * flux * slopes_at(space, x, gauss_rule(space.degree)[0]))
    return x


@contextmanager
def _without_flux(line: Line) -> Iterator[None]:
    """Meanwhile the inertia along the string sees no speed. Drag, and the flux through its ends, still do."""
    speeds = {term: term.data["c"] for term in line.sites.cells.terms if term.effect is Effect.INERTIA}
    for term in speeds:
        term.update({"c": 0.0})
    try:
        yield
    finally:
        for term, speed in speeds.items():
            term.update({"c": speed})
