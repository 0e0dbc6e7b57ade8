"""Stability under a periodic speed or load."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from rodfem.adaptive.modes import PetscOptions, adapted_modes, resolving
from rodfem.adaptive.preparation import prepare
from rodfem.adaptive.steady import USUAL_TOL
from rodfem.algebra import Array
from rodfem.analysis.arguments import check_start
from rodfem.analysis.progress import progress_bar
from rodfem.core.log import Log
from rodfem.core.task import Task
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.fixed import Fixed
from rodfem.linalg.options import Options
from rodfem.parts.solution import Solution
from rodfem.polynomials import lagrange
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.spectrum import RESOLVED
from rodfem.solvers.time.integrator import Integrator
from rodfem.solvers.time.reduced import Reduced, advanced
from rodfem.solvers.time.step import NODES, Step
from rodfem.values.checks import real, whole
from rodfem.values.readings import reading

GROWTH = 1e-6  # in a period; less is the error of the steps
FEWEST, GUARDS, MOST = 5, 7, 100  # modes for each plane of bending: examined, added above those, and in all
RADIANS = 1.2  # of the fastest examined mode in a step, which leaves it an error of about 1e-7
LARGEST_TURN = 0.05  # of a section within the period, since the modes do not turn with it
TOLERANCE = 1e-7  # of the periodic motion, and of the waves that can resonate: a tenth of that growth
RETURNED = 1e-4  # of the length: the most by which the motion may miss its start
SAMPLES = 1024  # of a period, for its harmonics


@dataclass(frozen=True)
class Floquet(Fixed):
    """`multipliers` are the factors by which small motions grow in a period, largest modulus first."""

    multipliers: Array

    @property
    def stable(self) -> bool:
        return bool(abs(self.multipliers[0]) <= 1 + GROWTH)


def floquet(state: State, period: float, count: int = 6, petsc_options: Mapping[str, Any] | None = None) -> Floquet:
    """The multipliers of the motion that starts from a steady state, and that must return to it. Collective.

    They are the `count` largest of all the modes that can resonate, with both of each conjugate pair. Of equal
    moduli the lower mode comes first.

    Args:
        petsc_options: Options of the EPS that finds the modes, and of the KSP of all linear solves.
    """
    check_start(state, "floquet")
    with on_every_rank(state.problem.comm):
        period, count = real(period, "period", "positive"), whole(count, "count", 1)
        if state.problem.changes_length:
            raise InputError("floquet needs a rod of constant length")
    planes = 1 if state.problem.plane is not None else 2
    fewest = max(count, FEWEST * planes)
    solution = state.solution
    if solution.adapts:
        solution = adapted_modes(solution, Selection(fewest), USUAL_TOL, petsc_options).solution
    horizon = _horizon(solution, period, planes, petsc_options)
    if solution.adapts:
        solution = resolving(solution, horizon, TOLERANCE, MOST)

    with _pencil_of(solution, petsc_options) as (pencil, options), progress_bar(state.problem.comm, "floquet") as bar:
        roots, examined = _modes_up_to(pencil, horizon, fewest, planes)
        resolved = pencil.system.distribution.sum(pencil.errors(roots).sum(axis=1)) < RESOLVED
        examined &= resolved | (np.arange(len(roots)) < (count + 1) // 2)
        reduced = Reduced(pencil.system, pencil, solution.x, pencil.completed(roots))
        motions = np.eye(2 * len(reduced)).reshape(2, len(reduced), -1)
        longest = RADIANS / np.abs(roots.values[examined]).max()

        def advance(step: Step, matrices: Array) -> None:
            motions[:] = advanced(matrices, step.end - step.start, motions)
            bar(step.end / period)

        _through_a_period(solution, period, longest, reduced, options, advance)
    monodromy = motions.reshape(2 * len(reduced), -1)
    if not np.isfinite(monodromy).all():
        raise SolveError("the perturbed motions did not stay finite")
    multipliers = _multipliers(monodromy, reduced.amounts, roots.values, examined)
    return Floquet(state.problem.comm.bcast(multipliers[:count]))


@contextmanager
def _pencil_of(solution: Solution, petsc_options: PetscOptions) -> Iterator[tuple[Pencil, Options]]:
    with solution.task(petsc_options) as task, closing(Pencil(task)) as pencil:
        pencil.linearise(solution.x, task.symmetries.find(solution.x))
        yield pencil, task.options


def _horizon(solution: Solution, period: float, planes: int, petsc_options: PetscOptions) -> float:
    """The highest frequency that the drive can make resonate, or the mean loads flutter.

    Two modes resonate where their frequencies add up to a harmonic of the drive, or more weakly to a sum of those.
    """
    with _pencil_of(solution, petsc_options) as (pencil, options):
        roots = pencil.roots(3 * planes).lowest(3 * planes)
        reduced = Reduced(pencil.system, pencil, solution.x, pencil.completed(roots)) if roots else None
        if not reduced:
            raise InputError("floquet needs a model with mass")
        flutter = np.hypot(pencil.system.waves(solution.x).horizon, abs(roots.values[0]))
        times = period * (np.arange(SAMPLES) + 0.5) / SAMPLES
        samples: list[Array] = []

        def sample(step: Step, matrices: Array) -> None:
            fractions = (times[len(samples) : np.searchsorted(times, step.end)] - step.start) / (step.end - step.start)
            samples.extend(np.tensordot(lagrange(NODES[1:], fractions), matrices, 1))

        _through_a_period(solution, period, np.inf, reduced, options, sample)
    # For each harmonic, the depth to which it modulates the stiffness, the damping or the mass.
    frequencies = np.sqrt(np.abs(np.diagonal(np.array(samples)[:, 0], axis1=1, axis2=2)).max(axis=0))
    sizes = np.outer(frequencies, frequencies) ** np.array([1, 0.5, 0])[:, None, None]
    depths = (2 * np.abs(np.fft.rfft(samples, axis=0)[1:]) / (SAMPLES * sizes)).max(axis=(1, 2, 3))
    deepest, harmonics = depths.max(), 1 + np.arange(len(depths))
    if deepest < 1e-3 * GROWTH:
        return flutter
    main = harmonics[depths.argmax()]
    # The harmonics of a jump never end, so of those far above the main one only the strong ones count.
    strong = depths >= deepest * np.where(harmonics <= 12 * main, 0.01, 0.1)
    # A resonance of the order `n` is about `(depth / 2)^n` wide. Those of less than 1e-4 are left out.
    order = np.log(1e-4) / np.log(min(deepest, 1) / 2)
    return max(flutter, 1.1 * max(harmonics[strong].max(), main * order / 2) * 2 * np.pi / period)


def _modes_up_to(pencil: Pencil, horizon: float, fewest: int, planes: int) -> tuple[Roots, Array]:
    """With some more above them, which only serve as shapes; and which are not those."""
    guards = GUARDS * planes
    wanted, most = fewest + guards, max(fewest, MOST * planes) + guards
    while True:
        roots = pencil.roots(wanted)
        examined = max(fewest, int((np.abs(roots.values) <= horizon).sum()))
        needed = min(examined + guards, most)
        if roots.complete or len(roots) < wanted or needed <= wanted:
            break
        wanted = min(max(needed, 3 * wanted // 2), most)
    examined = len(roots.lowest(min(examined, most - guards)))
    roots = pencil.with_divergent(roots.lowest(needed))
    return roots, (np.arange(len(roots)) < examined) | roots.growing


def _through_a_period(
    solution: Solution,
    period: float,
    longest: float,
    reduced: Reduced,
    options: Options,
    visit: Callable[[Step, Array], None],
) -> None:
    """Visit the steps of the periodic motion, each with the reduced matrices at its stages."""
    with reading(solution.readings.copy()), ExitStack() as stack:
        system, x, w = prepare(solution, period, USUAL_TOL)
        task = Task(system, system.scales(x), options, Log())
        base = stack.enter_context(closing(Integrator(task, x, w, period, TOLERANCE)))
        base.check_period(period)
        base.longest = longest
        turn, quaternions = 0.0, system.space.index["P"]
        while base.time < period:
            step = base.advance()
            turn = max(turn, 2 * np.abs(step.x[:, quaternions] - x[quaternions]).max(initial=0))
            visit(step, reduced.matrices(base.radau, step))
        if base.sizes.of((base.x - x)[None])[0] > RETURNED or system.distribution.max(turn) > LARGEST_TURN:
            raise InputError(
                "the rod does not return to this state in one period, or bends and turns on the way: floquet "
                "takes a load or a speed that leaves the shape as it is, such as one along a straight rod"
            )


def _multipliers(monodromy: Array, amounts: Array, roots: Array, examined: Array) -> Array:
    """Those whose motions are mostly of an examined mode, in their order.

    Args:
        amounts: Of the reduced shapes in each mode, as columns.
    """
    multipliers, motions = np.linalg.eig(monodromy)
    # In a metric like the energy, as far as the examined modes go.
    rate = np.abs(roots[examined]).max()
    motions[len(amounts) :] /= rate
    pairs = np.flatnonzero(roots.imag)
    numbers = np.append(np.arange(len(roots)), pairs)
    modal = np.vstack([amounts, amounts * roots / rate])
    modal = np.hstack([modal, modal[:, pairs].conj()]) / np.linalg.norm(modal, axis=0)[numbers]
    shares = np.abs(np.linalg.lstsq(modal, motions, rcond=1e-10)[0]) ** 2
    # The real and imaginary parts of the modes span more motions than the modes themselves. Those are no modes.
    outside = np.linalg.norm(motions - modal @ np.linalg.lstsq(modal, motions, rcond=1e-10)[0], axis=0)
    leading = numbers[shares.argmax(axis=0)]
    counted = examined[leading] & (outside < 0.5 * np.linalg.norm(motions, axis=0))
    growth = np.log(np.maximum(np.abs(multipliers), 1e-300))
    levels = np.where(growth > GROWTH, growth.round(9), growth.round(5))
    order = np.lexsort((-multipliers.imag, leading, -levels))
    return multipliers[order[counted[order]]].astype(complex)
