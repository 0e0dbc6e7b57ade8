"""The verdict on the stability of a steady state, on one mesh."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.structure import NeutralMotions, Waves
from rodfem.core.task import Task
from rodfem.solvers.eigen.conservation import Symmetry, probe
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import GROWTH, Roots

LOWEST_STATIC = 6  # how many of the smallest roots of the stiffness are always found
FEWEST_EXAMINED = 8  # modes for each plane of bending, however near the horizon is
MOST_EXAMINED = 120  # the horizon of what is limp lies beyond any number of modes
CROWD = 24  # of buckling shapes, each of which may be a double root; among more, single ones are not told apart
RESOLVED = 0.02  # the estimated error of a mode with about two nodes to each half wave
WAVE_ERROR = 1e-4  # what a mesh of our own choice may leave in the highest modes that are examined
SPARE_ROOTS = 2  # are sought beyond those that are needed, so that a search sees past the last of them
BUCKLES_BETWEEN_BODIES = 0.25  # half waves, beyond which a structure without mass counts as buckled
FADING_HORIZON = 8  # a decay fades if its present fall would take it to zero within so many more thirds of the roots

# The discs that are searched beyond the limit of a pencil. Each is at a frequency, and sizes are shares of that.
FIRST_DISC = 1.6  # its frequency over the limit
DISC_SPACING = 2.8  # the ratio of the frequencies of two neighbours
DISC_OFFSET = 0.35  # the real part of the centre
DISC_RADIUS = 0.6
DISC_REACH = 1.5  # up to which a disc counts as covering the imaginary axis
ROOTS_PER_DISC = 4
MOST_DISCS = 8


@dataclass
class Spectrum:
    """Attributes:
    dynamic: The smallest roots of the motion: those that were asked for, and those that were examined.
    static: The smallest roots of the stiffness alone, and all larger ones that grow.
    examined: The roots of the motion that the verdict rests on; none if the energy settles it.
    growing: Those of them that grow, by more than their own error.
    errors: For each of those, the share of its error in each of this rank's cells.
    instabilities: The number of growing roots, with both of each conjugate pair.
    may_flutter: False if the energy rules that out.
    crowded: Whether the stiffness is negative in so many shapes that they were not counted.
    """

    dynamic: Roots
    static: Roots
    examined: Roots
    growing: Roots
    errors: Array
    instabilities: int
    may_flutter: bool
    crowded: bool
    waves: Waves

    @property
    def both(self) -> tuple[Roots, Roots]:
        return self.dynamic, self.static

    def excess(self) -> Array:
        """For each of this rank's cells, how far it is too coarse for the waves that could grow. Collective."""
        return self.waves.excess(np.abs(self.examined.values).max(initial=0), WAVE_ERROR, MOST_EXAMINED)


class Pencils:
    """The two eigenproblems of a system, kept from one state to the next. All methods are collective."""

    def __init__(self, task: Task) -> None:
        self._system = task.system
        self.scales = task.scales
        self.dynamic = Pencil(task)
        self.static = Pencil(task, static=True)
        self._fewest = FEWEST_EXAMINED * task.system.structure.planes
        self._wanted = self._fewest + 1  # as many as the last search needed
        self._deepest = 0  # the most that it took to find a growing root, which must not drop out of view again

    def close(self) -> None:
        self.dynamic.close()
        self.static.close()

    def spectrum(self, x: Array, neutral: NeutralMotions, count: int = 0, all_growing: bool = False) -> Spectrum:
        """Args:
        count: How many of the smallest roots of the motion are wanted. The verdict does not depend on it.
        all_growing: Whether to seek the growing roots even where the verdict does not need them.
        """
        system = self._system
        waves = system.waves(x)
        self.dynamic.linearise(x, neutral)
        lowest = self._lowest_static(x, neutral)
        symmetry = probe(self.static, self.dynamic, system.distribution, self.scales.noise)
        static = self._with_negative(lowest, x, waves)
        buckled = int((static.growing & (static.values.imag == 0)).sum())
        crowded = buckled >= 2 * CROWD or (buckled > 0 and waves.buckles > CROWD)

        # If the energy is kept, a positive stiffness bounds all motion, and a negative one is unstable unless
        # gyroscopic forces hold it. Only the other cases need a search for growing roots.
        conservative = symmetry.symmetric and symmetry.lossless
        settled = conservative and not (buckled and symmetry.gyroscopic)
        searched = not (settled or crowded) or (all_growing and buckled > 0)
        dynamic = examined = Roots.none(system.unknowns.size)
        if searched:
            dynamic, examined = self._search(count, waves.horizon, buckled, all_growing)
        elif count:
            dynamic = self.dynamic.roots(count).lowest(count + 1)

        growing, errors = self._surely_growing(examined)
        oscillating = int((growing.values.imag > 0).sum())
        divergent = max(len(growing) - oscillating, self._divergent(buckled, symmetry, waves))
        instabilities = 2 * CROWD if crowded else 2 * oscillating + divergent
        return Spectrum(dynamic, static, examined, growing, errors, instabilities, searched, crowded, waves)

    def stiffness(self, x: Array, neutral: NeutralMotions) -> Roots:
        """The `static` roots of a spectrum alone."""
        return self._with_negative(self._lowest_static(x, neutral), x, self._system.waves(x))

    def _lowest_static(self, x: Array, neutral: NeutralMotions) -> Roots:
        self.static.linearise(x, neutral)
        roots = self.static.roots(LOWEST_STATIC)
        return roots if roots.complete else roots.lowest(LOWEST_STATIC)

    def _with_negative(self, lowest: Roots, x: Array, waves: Waves) -> Roots:
        """A stiff mode races through zero, and is then far beyond the smallest roots. So all sizes are searched."""
        scales = self.scales
        force = scales.force * max(1, scales.sizes(x)[1])
        top = self._system.structure.stiffest_buckle(scales, force)
        crowded = waves.buckles > CROWD
        roots = self.static.with_divergent(lowest, top, 1 if crowded else 2 * CROWD)

        among_lowest = np.arange(len(roots)) < len(roots.lowest(LOWEST_STATIC))
        kept = roots.growing | among_lowest
        if roots.growing.any() and not crowded:
            errors = self.static.errors(roots.select(roots.growing))
            kept[roots.growing] = self._total(errors) < RESOLVED
        return roots.select(kept)

    def _divergent(self, buckled: int, symmetry: Symmetry, waves: Waves) -> int:
        """How many real roots must grow. Those of shapes that have no mass are infinite, and no search finds them."""
        system = self._system
        massless = not system.structure.mass
        if not symmetry.gyroscopic and (symmetry.symmetric or massless):
            return buckled
        if massless and waves.buckles > BUCKLES_BETWEEN_BODIES:  # it buckles between its bodies, whatever those do
            return buckled
        # Other forces can hold an even number of buckled shapes, but not an odd one. That is only known where the
        # equations are virtual works.
        return buckled % 2 if system.variational else 0

    def _search(self, count: int, horizon: float, buckled: int, all_growing: bool) -> tuple[Roots, Roots]:
        """The smallest roots of the motion, and those of them that could grow."""
        pencil = self.dynamic
        wanted = max(count, self._wanted)
        while True:
            roots = pencil.roots(wanted)
            exhausted = roots.complete or len(roots) < wanted
            if not exhausted:
                roots = roots.lowest(wanted)
            needed = self._needed(roots, horizon, buckled, all_growing)
            if exhausted or needed < len(roots):
                break

            more = needed + SPARE_ROOTS
            if needed == len(roots):  # these roots do not show how many more are needed
                more = max(more, 2 * wanted)
            wanted = min(more, MOST_EXAMINED + SPARE_ROOTS)
            if wanted <= len(roots):
                break
        self._wanted = needed + SPARE_ROOTS

        examined = roots.lowest(needed)
        if examined.growing.any():
            self._deepest = max(self._deepest, int(examined.growing.argmax()) + SPARE_ROOTS)
        if pencil.limit < horizon and len(examined) == len(roots):
            examined = self._beyond_the_limit(examined, horizon)
        if buckled or pencil.limit < horizon:
            examined = pencil.with_divergent(examined, most=2 * CROWD)
        return roots.lowest(max(count, needed) + 1).joined(examined), examined

    def _needed(self, roots: Roots, horizon: float, buckled: int, all_growing: bool) -> int:
        """How many roots to examine, as far as these show."""
        sizes = np.abs(roots.values)
        growing = np.flatnonzero(roots.growing)
        lowest = sizes[0] if len(sizes) else 0.0
        # A foundation lifts all frequencies alike, so the horizon rises with the lowest one.
        within = int((sizes <= np.hypot(horizon, lowest)).sum())
        needed = max(within, self._fewest + 2 * buckled, self._deepest)
        if all_growing:
            for place in growing:  # where one grows, its neighbours may
                if place < needed:
                    needed = max(needed, place + 1 + self._fewest)

        # A follower load along the structure can feed all modes from some number on. The damping then fades towards it.
        while needed < min(len(roots), 2 * CROWD) and not (growing < needed).any() and _fades(roots.values[:needed]):
            needed += self._fewest // 2
        decided = not all_growing and (growing < min(needed, 2 * CROWD)).any()
        return int(min(needed, 2 * CROWD if decided else MOST_EXAMINED))

    def _beyond_the_limit(self, roots: Roots, horizon: float) -> Roots:
        """Discs along the imaginary axis, which keep clear of the overdamped roots of a viscous material."""
        frequency = FIRST_DISC * self.dynamic.limit
        for _ in range(MOST_DISCS):
            center = (DISC_OFFSET + 1j) * frequency
            radius = DISC_RADIUS * frequency
            found = self.dynamic.around(center, ROOTS_PER_DISC, radius)[0]
            roots = roots.joined(found.select(np.abs(found.values - center) < radius))
            if DISC_REACH * frequency > horizon:
                break
            frequency *= DISC_SPACING
        return roots

    def _surely_growing(self, roots: Roots) -> tuple[Roots, Array]:
        growing = roots.select(roots.growing)
        errors = self.dynamic.errors(growing)
        sure = self._total(errors) < np.minimum(RESOLVED, -growing.damping_ratios)
        return growing.select(sure), errors[sure]

    def _total(self, errors: Array) -> Array:
        return self._system.distribution.sum(errors.sum(axis=1))


def _fades(values: Array) -> bool:
    """Whether the least decay still falls by a ninth, from the middle third of these roots to the last."""
    _, middle, last = (part.real.max() for part in np.array_split(values, 3))
    rise = last - middle
    return bool(rise > GROWTH * abs(values[-1]) and last + FADING_HORIZON * rise > 0)
