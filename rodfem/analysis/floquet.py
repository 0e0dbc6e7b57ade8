"""Stability under a periodic speed or load."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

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

NEUTRAL_GROWTH = 1e-6  # in a period; less is the error of the steps
FEWEST_MODES = 5  # that are examined, for each plane of bending
MOST_MODES = 100  # likewise
GUARD_MODES = 7  # for each plane, above the examined ones; they only serve as shapes
PROBE_MODES = 3  # for each plane, in which the harmonics of the drive are measured
STEP_RADIANS = 1.2  # of the fastest examined mode in a step, which leaves it an error of about 1e-7
LARGEST_TURN = 0.05  # of a section within the period, since the modes do not turn with it
MOTION_TOL = 1e-7  # of the periodic motion, and of the waves that can resonate: a tenth of the neutral growth
LARGEST_MISS = 1e-4  # of the length: the most by which the motion may miss its start
PERIOD_SAMPLES = 1024  # for the harmonics of the drive

# The depth of a harmonic is the part by which it modulates the stiffness, the damping or the mass.
NEGLIGIBLE_DEPTH = 1e-3 * NEUTRAL_GROWTH  # too little for a resonance to show
NEAR_HARMONICS = 12  # times the deepest harmonic; those above count as far
STRONG_IF_NEAR = 0.01  # of the largest depth: that from which a near harmonic counts
STRONG_IF_FAR = 0.1  # the harmonics of a jump never end, so a far one needs more
NARROWEST_RESONANCE = 1e-4  # the relative width below which one is left out
HORIZON_MARGIN = 1.1  # over the highest frequency that can resonate

MODAL_RCOND = 1e-10  # modes that are dependent to this degree count as one in a fit
MOST_OUTSIDE = 0.5  # the part of a motion that may lie outside the span of the modes
GROWING_DIGITS = 9  # growths that agree to so many decimals are sorted by their modes
DECAYING_DIGITS = 5  # the same for motions that do not grow
TINY = 1e-300  # keeps the logarithm of a multiplier finite


@dataclass(frozen=True)
class Floquet(Fixed):
    """`multipliers` are the factors by which small motions grow in a period, largest modulus first."""

    multipliers: Array

    @property
    def stable(self) -> bool:
        return bool(abs(self.multipliers[0]) <= 1 + NEUTRAL_GROWTH)


def floquet(state: State, period: float, count: int = 6, petsc_options: PetscOptions = None) -> Floquet:
    """The multipliers of the motion that starts from a steady state, and that must return to it. Collective.

    They are the `count` largest of all the modes that can resonate, with both of each conjugate pair. Of equal
    moduli the lower mode comes first.

    Args:
        petsc_options: Options of the EPS that finds the modes, and of the KSP of all linear solves.
    """
    check_start(state, "floquet")
    with on_every_rank(state.problem.comm):
        period = real(period, "period", "positive")
        count = whole(count, "count", 1)
        if state.problem.changes_length:
            raise InputError("floquet needs a rod of constant length")

    planes = 1 if state.problem.plane is not None else 2
    fewest = max(count, FEWEST_MODES * planes)
    solution = state.solution
    if solution.adapts:
        solution = adapted_modes(solution, Selection(fewest), USUAL_TOL, petsc_options).solution
    horizon = _horizon(solution, period, planes, petsc_options)
    if solution.adapts:
        solution = resolving(solution, horizon, MOTION_TOL, MOST_MODES)

    with _pencil_of(solution, petsc_options) as (pencil, options), progress_bar(state.problem.comm, "floquet") as bar:
        roots, examined = _modes_up_to(pencil, horizon, fewest, planes)
        resolved = pencil.system.distribution.sum(pencil.errors(roots).sum(axis=1)) < RESOLVED
        lowest = np.arange(len(roots)) < (count + 1) // 2  # each root gives two multipliers
        examined &= resolved | lowest

        reduced = Reduced(pencil.system, pencil, solution.x, pencil.completed(roots))
        motions = np.eye(2 * len(reduced)).reshape(2, len(reduced), -1)
        longest = STEP_RADIANS / np.abs(roots.values[examined]).max()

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
        roots = pencil.roots(PROBE_MODES * planes).lowest(PROBE_MODES * planes)
        reduced = Reduced(pencil.system, pencil, solution.x, pencil.completed(roots)) if roots else None
        if not reduced:
            raise InputError("floquet needs a model with mass")
        flutter = np.hypot(pencil.system.waves(solution.x).horizon, abs(roots.values[0]))
        times = period * (np.arange(PERIOD_SAMPLES) + 0.5) / PERIOD_SAMPLES
        samples: list[Array] = []

        def sample(step: Step, matrices: Array) -> None:
            in_step = times[len(samples) : np.searchsorted(times, step.end)]
            fractions = (in_step - step.start) / (step.end - step.start)
            samples.extend(np.tensordot(lagrange(NODES[1:], fractions), matrices, 1))

        _through_a_period(solution, period, np.inf, reduced, options, sample)

    depths = _harmonic_depths(np.array(samples))
    if depths.max() < NEGLIGIBLE_DEPTH:
        return flutter
    return max(flutter, HORIZON_MARGIN * _highest_harmonic(depths) * 2 * np.pi / period)


def _harmonic_depths(samples: Array) -> Array:
    """From the first harmonic up. The samples are the reduced stiffness, damping and mass at even times."""
    stiffnesses = np.diagonal(samples[:, 0], axis1=1, axis2=2)
    frequencies = np.sqrt(np.abs(stiffnesses).max(axis=0))
    sizes = np.outer(frequencies, frequencies) ** np.array([1, 0.5, 0])[:, None, None]
    spectrum = np.abs(np.fft.rfft(samples, axis=0)[1:])
    return (2 * spectrum / (PERIOD_SAMPLES * sizes)).max(axis=(1, 2, 3))


def _highest_harmonic(depths: Array) -> float:
    """The highest multiple of the drive's frequency at which a mode can resonate."""
    deepest = depths.max()
    harmonics = 1 + np.arange(len(depths))
    main = harmonics[depths.argmax()]
    strong = depths >= deepest * np.where(harmonics <= NEAR_HARMONICS * main, STRONG_IF_NEAR, STRONG_IF_FAR)

    # A resonance of the order `n` is about `(depth / 2)^n` wide.
    order = np.log(NARROWEST_RESONANCE) / np.log(min(deepest, 1) / 2)
    return max(harmonics[strong].max(), main * order / 2)


def _modes_up_to(pencil: Pencil, horizon: float, fewest: int, planes: int) -> tuple[Roots, Array]:
    """The modes up to the horizon with the guards above them, and a mask of those that are to be examined."""
    guards = GUARD_MODES * planes
    wanted = fewest + guards
    most = max(fewest, MOST_MODES * planes) + guards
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
        base = stack.enter_context(closing(Integrator(task, x, w, period, MOTION_TOL)))
        base.check_period(period)
        base.longest = longest

        quaternions = system.space.index["P"]
        turn = 0.0
        while base.time < period:
            step = base.advance()
            turn = max(turn, 2 * np.abs(step.x[:, quaternions] - x[quaternions]).max(initial=0))
            visit(step, reduced.matrices(base.radau, step))

        miss = base.sizes.of((base.x - x)[None])[0]
        if miss > LARGEST_MISS or system.distribution.max(turn) > LARGEST_TURN:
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
    leading, is_modal = _leading_modes(motions, amounts, roots, np.abs(roots[examined]).max())
    counted = examined[leading] & is_modal

    growth = np.log(np.maximum(np.abs(multipliers), TINY))
    levels = np.where(growth > NEUTRAL_GROWTH, growth.round(GROWING_DIGITS), growth.round(DECAYING_DIGITS))
    order = np.lexsort((-multipliers.imag, leading, -levels))
    return multipliers[order[counted[order]]].astype(complex)


def _leading_modes(motions: Array, amounts: Array, roots: Array, rate: float) -> tuple[Array, Array]:
    """For each column of `motions`, the mode that has the largest share in it, and whether it is made of modes at all.

    Args:
        rate: Velocities are divided by it, in place, which gives a metric like the energy.
    """
    motions[len(amounts) :] /= rate
    pairs = np.flatnonzero(roots.imag)
    numbers = np.append(np.arange(len(roots)), pairs)
    modal = np.vstack([amounts, amounts * roots / rate])
    modal = np.hstack([modal, modal[:, pairs].conj()]) / np.linalg.norm(modal, axis=0)[numbers]

    fit = np.linalg.lstsq(modal, motions, rcond=MODAL_RCOND)[0]
    shares = np.abs(fit) ** 2
    # The real and imaginary parts of the modes span more motions than the modes themselves. Those are no modes.
    outside = np.linalg.norm(motions - modal @ fit, axis=0)
    return numbers[shares.argmax(axis=0)], outside < MOST_OUTSIDE * np.linalg.norm(motions, axis=0)
