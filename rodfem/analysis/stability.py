"""The spectrum of a steady state, with the verdict on its stability."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.neutral import NeutralMotions
from rodfem.analysis.pencil import Pencil, Roots
from rodfem.analysis.scales import Scales
from rodfem.discrete.system import System
from rodfem.errors import InputError
from rodfem.model.checks import instance
from rodfem.results.state import State


@dataclass
class Spectrum:
    """The smallest roots of the motion, and those of the stiffness alone if they are needed.

    A rod without mass of its own buckles with no root passing through zero, so its static roots decide that.
    """

    dynamic: Roots
    static: Roots | None
    massless: bool

    @property
    def both(self) -> tuple[Roots, Roots]:
        assert self.static is not None
        return self.dynamic, self.static

    @property
    def instabilities(self) -> int:
        """The number of growing roots, with both of each conjugate pair."""
        growing = self.dynamic.values[self.dynamic.growing]
        real = self.static.values[self.static.growing] if self.massless and self.static else growing
        return int(2 * (growing.imag > 0).sum() + (real.imag == 0).sum())


class Pencils:
    """The two eigenproblems of a system, kept from one state to the next. All methods are collective."""

    def __init__(self, system: System, scales: Scales, prefix: str, stack: ExitStack) -> None:
        self._system = system
        self._new = lambda static: stack.enter_context(closing(Pencil(system, scales, prefix, static)))
        self.dynamic: Pencil = self._new(False)
        self._static: Pencil | None = None

    @property
    def static(self) -> Pencil:
        self._static = self._static or self._new(True)
        return self._static

    @property
    def massless(self) -> bool:
        system = self._system
        return not system.distribution.max(system.data["rhoA"].max(initial=0) + system.flow.fluid_mass)

    def spectrum(self, x: Array, neutral: NeutralMotions, count: int | None) -> Spectrum:
        """With a search for divergent roots beyond the smallest."""

        def roots(pencil: Pencil, count: int | None) -> Roots:
            pencil.linearise(x, neutral)
            return pencil.with_divergent(pencil.roots(count))

        massless = self.massless
        static = roots(self.static, 6) if massless else None
        return Spectrum(roots(self.dynamic, count), static, massless)


def check_start(state: State, analysis: str) -> None:
    instance(state, f"the first argument of {analysis}", State, "a State, such as rf.steady(problem)")
    if state.solution.rates:
        raise InputError(f"{analysis} needs a steady state, and this one is in motion")
    if state.acceleration:
        raise InputError(f"{analysis} needs a state that lasts, and this one has an acceleration")


@contextmanager
def quiet() -> Iterator[ExitStack]:
    """A stack for solvers to close with. Steps that are not finite are refused where they arise."""
    with np.errstate(all="ignore"), ExitStack() as stack:
        yield stack
