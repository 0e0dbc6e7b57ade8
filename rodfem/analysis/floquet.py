"""Stability under a periodic speed or load."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.modes import adapted_modes, resolving
from rodfem.analysis.simulate import prepare
from rodfem.core.scales import Scales
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.fem.profile import lagrange
from rodfem.linalg.solver import option_prefix
from rodfem.parts.rod.waves import Waves
from rodfem.parts.symmetries import Symmetries
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import Roots
from rodfem.solvers.eigen.selection import Selection
from rodfem.solvers.eigen.spectrum import RESOLVED, check_start, quiet
from rodfem.solvers.progress import progress_bar
from rodfem.solvers.time.integrator import Integrator
from rodfem.solvers.time.reduced import Reduced, advanced
from rodfem.solvers.time.step import NODES, Step
from rodfem.values.checks import real, whole
from rodfem.values.readings import reading

GROWTH = 1e-6  # in a period; less is the error of the steps
FEWEST, GUARDS, MOST = 5, 7, 100  # modes for each plane of bending: examined, added above those, and in all
RADIANS = 1.2  # of the fastest examined mode in a step, which leaves it an error of about 1e-7
LARGEST_TURN = 0.05  # of a section within the period, since the modes do not turn with it
SAMPLES = 1024  # of a period, for its harmonics


@dataclass(frozen=True)
class Floquet:
    """`multipliers` are the factors by which small motions grow in a period, largest modulus first."""

    multipliers: Array

    @property
    def stable(self) -> bool:
        return bool(abs(self.multipliers[0]) <= 1 + GROWTH)


def floquet(state: State, period: float, count: int = 6) -> Floquet:
    """The multipliers of the motion that starts from a steady state, and that must return to it. Collective.

    They are the `count` largest of all the modes that can resonate, with both of each conjugate pair. Of equal
    moduli the lower mode comes first.
    """
    check_start(state, "floquet")
    with on_every_rank(state.problem.comm):
        period, count = real(period, "period", "positive"), whole(count, "count", 1)
        if state.problem.changes_length:
            raise InputError("floquet needs a rod of constant length")
    planes = 1 if state.problem.plane is not None else 2
    fewest = max(count, FEWEST * planes)
    if state.problem.rod.cells is None:
        state = adapted_modes(state, Selection(fewest), 1e-6).state
    horizon = _horizon(state, period, planes)
    if state.problem.rod.cells is None:
        state = resolving(state, horizon, 1e-7, MOST)
    with _pencil_of(state) as (pencil, prefix), progress_bar(state.problem.comm, "floquet") as bar:
        roots, examined = _modes_up_to(pencil, horizon, fewest, planes)
        resolved = pencil.system.distribution.sum(pencil.errors(roots).sum(axis=1)) < RESOLVED
        examined &= resolved | (np.arange(len(roots)) < (count + 1) // 2)
        reduced = Reduced(pencil.system, pencil, state.solution.x, pencil.completed(roots))
        motions = np.eye(2 * len(reduced)).reshape(2, len(reduced), -1)
        longest = RADIANS / np.abs(roots.values[examined]).max()

        def advance(step: Step, matrices: Array) -> None:
            motions[:] = advanced(matrices, step.end - step.start, motions)
            bar(step.end / period)

        _through_a_period(state, period, longest, reduced, prefix, advance)
    monodromy = motions.reshape(2 * len(reduced), -1)
    if not np.isfinite(monodromy).all():
        raise SolveError("the perturbed motions did not stay finite")
    multipliers = _multipliers(monodromy, reduced.amounts, roots.values, examined)
    return Floquet(state.problem.comm.bcast(multipliers[:count]))


@contextmanager
def _pencil_of(state: State) -> Iterator[tuple[Pencil, str]]:
    with state.solution.revived(dynamic=True) as (system, _), option_prefix(None) as prefix, quiet() as stack:
        x = state.solution.x
        scales = Scales(system, x)
        pencil = stack.enter_context(closing(Pencil(system, scales, prefix)))
        pencil.linearise(x, Symmetries(system, scales).find(x))
        yield pencil, prefix


def _horizon(state: State, period: float, planes: int) -> float:
    """The highest frequency that the drive can make resonate, or the mean loads flutter.

    Two modes resonate where their frequencies add up to a harmonic of the drive, or more weakly to a sum of those.
    """
    with _pencil_of(state) as (pencil, prefix):
        roots = pencil.roots(3 * planes).lowest(3 * planes)
        reduced = Reduced(pencil.system, pencil, state.solution.x, pencil.completed(roots)) if roots else None
        if not reduced:
            raise InputError("floquet needs a model with mass")
        flutter = np.hypot(Waves(pencil.system, state.solution.x).horizon, abs(roots.values[0]))
        times = period * (np.arange(SAMPLES) + 0.5) / SAMPLES
        samples: list[Array] = []

        def sample(step: Step, matrices: Array) -> None:
            fractions = (times[len(samples) : np.searchsorted(times, step.end)] - step.start) / (step.end - step.start)
            samples.extend(np.tensordot(lagrange(NODES[1:], fractions), matrices, 1))

        _through_a_period(state, period, np.inf, reduced, prefix, sample)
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
    state: State, period: float, longest: float, reduced: Reduced, prefix: str, visit: Callable[[Step, Array], None]
) -> None:
    """Visit the steps of the periodic motion, each with the reduced matrices at its stages."""
    readings = state.solution.readings.copy()
    with reading(readings):
        system, x, w = prepare(state, period)
        base = Integrator(system, readings, x, w, period, 1e-7)
        base.check_period(period)
        base.longest = longest
        turn, quaternions = 0.0, system.space.index["P"]
        while base.time < period:
            step = base.advance()
            turn = max(turn, 2 * np.abs(step.x[:, quaternions] - x[quaternions]).max(initial=0))
            visit(step, reduced.matrices(base.radau, step, prefix))
        if base.sizes.of((base.x - x)[None])[0] > 1e-4 or system.distribution.max(turn) > LARGEST_TURN:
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
