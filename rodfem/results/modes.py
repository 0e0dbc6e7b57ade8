"""Small motions about a steady state."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rodfem.algebra import Array, conjugate, dot, product, vector_part
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.profile import Profile
from rodfem.fem.space import Space
from rodfem.io import animation
from rodfem.results.state import State
from rodfem.values.checks import real, whole


class Modes:
    """Mode `i` moves the rod by the real part of `shape(i, s) exp(eigenvalues[i] t)`.

    Attributes:
        eigenvalues: One of each conjugate pair, by rising frequency. A real one has the frequency zero.
        neutral: The motions that meet no stiffness, in words. They are not listed, and do not count as growth.
        error: An estimate of the largest relative error that the mesh leaves in the eigenvalues.
        state: The steady state, on a finer mesh if the modes needed one.
    """

    error = 0.0

    def __init__(self, state: State, space: Space, roots: tuple[Array, Array], count: int, neutral: list[str]) -> None:
        self.state, self._judged, self.neutral = state, state, neutral
        # These go on past the count to the end of a repeated root, which a sensitivity needs whole.
        self.all_eigenvalues, self.all_vectors = roots
        self.eigenvalues = self.all_eigenvalues[:count].copy()
        x = state.solution.x
        self._vectors = [_normalised(space, x, vector) for vector in self.all_vectors[:count]]
        fields = [{"P": space.get(x, "P"), "r": space.get(v, "r"), "dP": space.get(v, "P")} for v in self._vectors]
        self._profiles = [Profile(space.rod, space.mesh, np.zeros(3), nodal) for nodal in fields]

    def take_verdict_from(self, state: State) -> None:
        """That of the state as it was given, since the mesh of these modes depends on which were asked for."""
        self._judged = state
        if state.problem.comm.size > 1:  # scripts print these on one rank, which must not wait for the others
            self.growing  # noqa: B018

    @property
    def stable(self) -> bool:
        """Whether no motion grows, listed or not. For a rod without mass, whether it is statically stable."""
        return self._judged.stable

    @cached_property
    def growing(self) -> Array:
        """All eigenvalues with a positive real part, also beyond the listed ones."""
        from rodfem.adaptive.verdict import growing_roots  # analyses import the results, so this one waits until now

        return growing_roots(self._judged)

    def __len__(self) -> int:
        return len(self.eigenvalues)

    @property
    def frequencies(self) -> Array:
        """Circular frequencies."""
        return self.eigenvalues.imag.copy()

    @property
    def damping_ratios(self) -> Array:
        """`−Re λ / |λ|`, negative for a growing mode."""
        return -self.eigenvalues.real / np.abs(self.eigenvalues)

    def shape(self, i: int, s: Any) -> Array:
        """The complex displacement. Its phase changes along the rod where the mode travels. Collective.

        The largest at a node has the size 1; in a mode that only twists, the largest rotation has.
        """
        return np.moveaxis(self._fields(i, s, "r")[0], 0, -1)

    def rotation(self, i: int, s: Any) -> Array:
        """The complex rotation vector that goes with `shape`, in the fixed frame. Collective."""
        return np.moveaxis(_spin(*self._fields(i, s, "P", "dP")), 0, -1)

    def excite(self, i: int, amplitude: float) -> State:
        """The state moved along `amplitude × shape(i, s)`, with that mode's velocity, to `simulate` from."""
        vector = real(amplitude, "amplitude") * self._vectors[self._number(i)]
        solution, rate = self.state.solution, self.eigenvalues[i] * vector
        moved = replace(solution, x=solution.x + vector.real, rates=(rate.real, (self.eigenvalues[i] * rate).real))
        return State(moved, self.state.statistics)

    def animate(self, i: int, path: str | os.PathLike[str] | None = None) -> Any:
        """One period of a mode as a Matplotlib animation, which is also written to a `.gif` path. Collective."""
        return animation.animate_mode(self, i, path)

    def _number(self, i: int) -> int:
        with on_every_rank(self.state.problem.comm):
            if not len(self):
                raise InputError("there are no modes: the model has no mass, or all its modes are damped too much")
            return whole(i, "the number of a mode", -len(self), len(self) - 1)

    def _fields(self, i: int, s: Any, *names: str) -> list[Array]:
        return self._profiles[self._number(i)].at(self.state.arclengths(s), names)

    def __repr__(self) -> str:
        return f"<Modes of frequencies {self.frequencies}>"


def _spin(P: Array, dP: Array) -> Array:
    return 2 * vector_part(product(dP, conjugate(P))) / dot(P, P)


def _normalised(space: Space, x: Array, vector: Array) -> Array:
    peaks = []
    for motion in (space.get(vector, "r"), _spin(space.get(x, "P"), space.get(vector, "P"))):
        nodes = motion.reshape(3, -1).T
        mine = nodes[np.linalg.norm(nodes, axis=1).argmax()] if len(nodes) else np.zeros(3)
        peaks.append(max(space.mesh.comm.allgather(mine), key=np.linalg.norm))
    twists = np.linalg.norm(peaks[0]) < 1e-6 * space.rod.length * np.linalg.norm(peaks[1])
    peak = peaks[int(twists)]
    return vector * np.exp(-1j * np.angle(peak[np.abs(peak).argmax()])) / np.linalg.norm(peak)
