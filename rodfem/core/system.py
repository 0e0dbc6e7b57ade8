"""The residual and the Jacobian of some components."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property

from rodfem.algebra import Array
from rodfem.core.component import Component, Resolution
from rodfem.core.context import Context
from rodfem.core.scales import Scales
from rodfem.core.structure import Signal, Structure, Symmetries, Waves
from rodfem.core.term import Assembly, Term
from rodfem.core.unknowns import Unknowns
from rodfem.errors import on_every_rank
from rodfem.linalg.chain import BlockMatrix, Refill

STIFFNESS = (1.0, 0.0, 0.0)  # the factors `a` of a Jacobian that is that of the unknowns alone


class System(ABC):
    """`F(z, z_t, z_tt)`, the sum of the terms of its components, in a context.

    Vectors hold this rank's unknowns, with the shared ones complete. Methods are collective unless they say otherwise.

    Attributes:
        smooth, variational: Whether all components are.
    """

    def __init__(self, unknowns: Unknowns, structure: Structure, others: Sequence[Component], context: Context) -> None:
        self.unknowns = unknowns
        self.distribution = unknowns.distribution
        self.comm = unknowns.distribution.comm
        self.structure = structure
        self.components = (structure, *others)
        self._context = context

        self.variational = all(component.variational for component in self.components)
        self.terms: list[Term] = []
        self._collect_terms()

    @abstractmethod
    def assembly_of(self, terms: Sequence[Term]) -> Assembly:
        """Not collective."""

    @abstractmethod
    def scales(self, x: Array, imposed: float = 0.0) -> Scales:
        """Args:
        imposed: A force that supports will impose, and that the state does not show yet.
        """

    @abstractmethod
    def symmetries(self, scales: Scales) -> Symmetries: ...

    @abstractmethod
    def waves(self, x: Array) -> Waves: ...

    @abstractmethod
    def signals(self, x: Array) -> Collection[Signal]:
        """The functions of time that this rank reads."""

    @abstractmethod
    def at_time(self, time: float) -> AbstractContextManager[None]:
        """Meanwhile the terms read their `at_state` data for that time. Not collective."""

    @abstractmethod
    def jump_to(self, context: Context) -> None:
        """`set` the context just after a jump, or refuse one that no motion can follow."""

    @abstractmethod
    def check_steady(self) -> None:
        """Raise if there can be no steady state in the present context."""

    @property
    def context(self) -> Context:
        return self._context

    def set(self, context: Context) -> None:
        with on_every_rank(self.comm):
            self.apply(context)

    def apply(self, context: Context) -> None:
        """`set` the context, for a caller that will itself raise any error on every rank. Not collective."""
        before = self._context
        self._context = context
        for component in self.components:
            component.apply(before, context)
        if context.settings is not before.settings:
            self._collect_terms()

    def _collect_terms(self) -> None:
        terms = [term for component in self.components for term in component.terms]
        self.smooth = all(component.smooth for component in self.components)
        if terms != self.terms:
            self.terms = terms
            self.assembly = self.assembly_of(terms)
            self.state_readers = {term: term.at_state for term in terms if term.at_state}

    @property
    def mass(self) -> float:
        return sum(component.mass for component in self.components)

    def imposed_motion(self) -> tuple[float, float]:
        shifts, turns = zip(*(component.imposed_motion() for component in self.components), strict=True)
        return max(shifts), max(turns)

    def safe_fraction(self, x: Array, step: Array) -> float:
        return min(component.safe_fraction(x, step) for component in self.components)

    def switch(self, x: Array, w: Array) -> bool:
        changes = [component.switch(x, w) for component in self.components]
        if any(changes):
            self._collect_terms()
        return any(changes)

    def overshoot(self, x: Array, w: Array, duration: float) -> float:
        return max(component.overshoot(x, w, duration) for component in self.components)

    def resolution(self) -> Resolution:
        lengths, speeds, velocities = zip(*(component.resolution() for component in self.components), strict=True)
        return Resolution(max(lengths), max(speeds), min(velocities))

    def read_state(self, x: Array, slopes: bool, only: Collection[Term] | None = None) -> None:
        for term, read in self.state_readers.items():
            if only is None or term in only:
                term.update(read(x, slopes))

    def residual(self, *states: Array, factor: float = 1.0, only: Collection[Term] | None = None) -> Array:
        """At the unknowns and their rates, with the ramped terms times a `factor`; or that of `only` some terms."""
        self.read_state(states[0], False, only)
        return self.distribution.add_shares(self.assembly.vector(states, factor, only))

    @cached_property
    def matrix(self) -> BlockMatrix:
        return BlockMatrix(self.unknowns.groups)

    def jacobian(
        self, *states: Array, factor: float = 1.0, a: Sequence[float] = STIFFNESS, only: Collection[Term] | None = None
    ) -> BlockMatrix:
        """`a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`, in `matrix`."""
        self.read_state(states[0], True, only)
        self.matrix.values.fill(0)
        self.assembly.add_jacobian(self.matrix, states, a, factor, only)
        return self.matrix

    def jacobian_by_runs(self, matrix: BlockMatrix, x: Array, factor: float, viscosity: float) -> Refill:
        """What fills a matrix that holds one run of its first group at a time. That is not collective."""
        self.read_state(x, True)
        assemblies = [(self.assembly, STIFFNESS)]
        if viscosity:
            assemblies.append((self._relaxation, (viscosity, 0.0, 0.0)))

        def fill() -> Iterator[int]:
            matrix.values.fill(0)
            runs = [assembly.add_jacobian_by_runs(matrix, x, a, factor) for assembly, a in assemblies]
            for done, *_ in zip(*runs, strict=True):
                yield done
                if done < len(matrix.groups[0]):
                    matrix.blocks[0].fill(0)

        return fill

    def linearised(self, x: Array, a: Sequence[float] = STIFFNESS) -> BlockMatrix:
        """The Jacobian for small motions about a steady state."""
        if self.smooth:
            return self.jacobian(x, a=a)
        with ExitStack() as stack:
            held = [term for component in self.components for term in stack.enter_context(component.at_rest())]
            matrix = self.jacobian(x, a=a)
            if held:
                self.assembly.add_jacobian(matrix, [x], (0.0, a[0] - a[1], 0.0), only=held)
        return matrix

    def add_relaxation(self, x: Array, viscosity: float) -> None:
        """Add the structure's viscous metric, times a `viscosity`, to `matrix`."""
        self._relaxation.add_jacobian(self.matrix, [x], (viscosity, 0.0, 0.0))

    @cached_property
    def _relaxation(self) -> Assembly:
        with on_every_rank(self.comm):
            return self.assembly_of(self.structure.relaxation)
