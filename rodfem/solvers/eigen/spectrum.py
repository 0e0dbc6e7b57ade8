"""The verdict on the stability of a steady state, on one mesh."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.core.structure import NeutralMotions, Waves
from rodfem.core.task import Task
from rodfem.solvers.eigen.conservation import Symmetry, probe
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import GROWTH, Roots

LOWEST_STATIC = 6
FEWEST_EXAMINED = 8  # modes for each plane of bending, however near the horizon is
MOST_EXAMINED = 120  # the horizon of what is limp lies beyond any number of modes
CROWD = 24  # of buckling shapes, each of which may be a double root; among more, single ones are not told apart
RESOLVED = 0.02  # the estimated error of a mode with about two nodes to each half wave
WAVE_ERROR = 1e-4  # what a mesh of our own choice may leave in the highest modes that are examined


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
        self._system, self.scales = task.system, task.scales
        self.dynamic, self.static = Pencil(task), Pencil(task, static=True)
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
        system, waves = self._system, self._system.waves(x)
        self.dynamic.linearise(x, neutral)
        lowest = self._lowest_static(x, neutral)
        symmetry = probe(self.static, self.dynamic, system.distribution, self.scales.noise)
        static = self._with_negative(lowest, x, waves)
        buckled = int((static.growing & (static.values.imag == 0)).sum())
        crowded = buckled >= 2 * CROWD or (buckled > 0 and waves.buckles > CROWD)
        # An energy that is kept and positive bounds all motion. One that is not needs gyroscopic forces to do so.
        settled = symmetry.symmetric and symmetry.lossless and not (buckled and symmetry.gyroscopic)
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
        top = self._system.structure.stiffest_buckle(scales, scales.force * max(1, scales.sizes(x)[1]))
        crowded = waves.buckles > CROWD
        roots = self.static.with_divergent(lowest, top, 1 if crowded else 2 * CROWD)
        kept = roots.growing | (np.arange(len(roots)) < len(roots.lowest(LOWEST_STATIC)))
        if roots.growing.any() and not crowded:
            kept[roots.growing] = self._total(self.static.errors(roots.select(roots.growing))) < RESOLVED
        return roots.select(kept)

    def _divergent(self, buckled: int, symmetry: Symmetry, waves: Waves) -> int:
        """How many real roots must grow. Those of shapes that have no mass are infinite, and no search finds them."""
        system = self._system
        massless = not system.structure.mass
        if not symmetry.gyroscopic and (symmetry.symmetric or massless):
            return buckled
        if massless and waves.buckles > 0.25:  # it buckles between its bodies, whatever those do
            return buckled
        # Other forces can hold an even number, but not an odd one. That rule is one of virtual works.
        return buckled % 2 if system.variational else 0

    def _search(self, count: int, horizon: float, buckled: int, all_growing: bool) -> tuple[Roots, Roots]:
        """The smallest roots of the motion, and those of them that could grow."""
        pencil, wanted = self.dynamic, max(count, self._wanted)
        while True:
            roots = pencil.roots(wanted)
            exhausted = roots.complete or len(roots) < wanted
            roots = roots if exhausted else roots.lowest(wanted)
            needed = self._needed(roots, horizon, buckled, all_growing)
            if exhausted or needed < len(roots):
                break
            wanted = min(max(needed + 2, 2 * wanted * (needed == len(roots))), MOST_EXAMINED + 2)
            if wanted <= len(roots):
                break
        self._wanted = needed + 2
        examined = roots.lowest(needed)
        if examined.growing.any():
            self._deepest = max(self._deepest, int(examined.growing.argmax()) + 2)
        if pencil.limit < horizon and len(examined) == len(roots):
            examined = self._beyond_the_limit(examined, horizon)
        if buckled or pencil.limit < horizon:
            examined = pencil.with_divergent(examined, most=2 * CROWD)
        return roots.lowest(max(count, needed) + 1).joined(examined), examined

    def _needed(self, roots: Roots, horizon: float, buckled: int, all_growing: bool) -> int:
        """How many roots to examine, as far as these show."""
        sizes, growing = np.abs(roots.values), np.flatnonzero(roots.growing)
        # A foundation lifts all frequencies alike, and so the horizon with them.
        within = int((sizes <= np.hypot(horizon, sizes[:1].sum())).sum())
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
        frequency = 1.6 * self.dynamic.limit
        for _ in range(8):
            center, radius = (0.35 + 1j) * frequency, 0.6 * frequency
            found = self.dynamic.around(center, 4, radius)[0]
            roots = roots.joined(found.select(np.abs(found.values - center) < radius))
            if 1.5 * frequency > horizon:
                break
            frequency *= 2.8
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
    return bool(last - middle > GROWTH * abs(values[-1]) and last + 8 * (last - middle) > 0)
