"""Small motions about a steady state."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rodfem.adaptive.modes import FoundModes
from rodfem.adaptive.verdict import growing_roots
from rodfem.algebra import Array, conjugate, dot, product, vector_part
from rodfem.errors import InputError, on_every_rank
from rodfem.fem.profile import Profile
from rodfem.fem.space import Space
from rodfem.fixed import Fixed
from rodfem.io import animation
from rodfem.queries.places import Places, arclengths
from rodfem.results.state import State
from rodfem.values.checks import real, whole

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation

PURE_TWIST = 1e-6  # displacement over length, for each radian, that is no more than the error of a mode


class Modes(Fixed):
    """Mode `i` moves the rod by the real part of `shape(i, s) exp(eigenvalues[i] t)`.

    Attributes:
        eigenvalues: One of each conjugate pair, by rising frequency. A real one has the frequency zero.
        neutral: The motions that meet no stiffness, in words. They are not listed, and do not count as growth.
        error: An estimate of the largest relative error that the mesh leaves in the eigenvalues.
        state: The steady state, on a finer mesh if the modes needed one.
    """

    def __init__(self, given: State, found: FoundModes) -> None:
        """The verdict is that of the state as it was `given`, since the mesh of the modes depends on which they are."""
        self._judged = given
        self.state = given if found.solution is given.solution else State(found.solution)
        self.roots = found.roots
        self.eigenvalues = found.eigenvalues
        self.neutral = found.neutral
        self.error = found.error

        self._vectors: list[Array] = []
        self._profiles: list[Profile] = []
        space = found.space
        for vector, (P, dP) in zip(found.roots.vectors, found.turnings, strict=False):
            r = space.get(vector, "r")
            factor = _normalising(space, r, _spin(P, dP))
            self._vectors.append(factor * vector)
            fields = {"P": P, "r": factor * r, "dP": factor * dP}
            self._profiles.append(Profile(space.rod, space.mesh, np.zeros(3), fields))

        if given.problem.comm.size > 1:  # scripts print these on one rank, which must not wait for the others
            self.growing  # noqa: B018

    @property
    def stable(self) -> bool:
        """Whether no motion grows, listed or not. For a rod without mass, whether it is statically stable."""
        return self._judged.stable

    @cached_property
    def growing(self) -> Array:
        """All eigenvalues with a positive real part, also beyond the listed ones."""
        return np.zeros(0, complex) if self.stable else growing_roots(self._judged.solution)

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

    def shape(self, i: int, s: Places) -> Array:
        """The complex displacement. Its phase changes along the rod where the mode travels. Collective.

        The largest at a node has the size 1; in a mode that only twists, the largest rotation has.
        """
        return np.moveaxis(self._fields(i, s, "r")[0], 0, -1)

    def rotation(self, i: int, s: Places) -> Array:
        """The complex rotation vector that goes with `shape`, in the fixed frame. Collective."""
        return np.moveaxis(_spin(*self._fields(i, s, "P", "dP")), 0, -1)

    def excite(self, i: int, amplitude: float) -> State:
        """The state moved along `amplitude × shape(i, s)`, with that mode's velocity, to `simulate` from."""
        vector = real(amplitude, "amplitude") * self._vectors[self._number(i)]
        velocity = self.eigenvalues[i] * vector
        acceleration = self.eigenvalues[i] * velocity
        solution = self.state.solution
        return State(replace(solution, x=solution.x + vector.real, rates=(velocity.real, acceleration.real)))

    def animate(self, i: int, path: str | os.PathLike[str] | None = None) -> FuncAnimation:
        """One period of a mode as a Matplotlib animation, which is also written to a `.gif` path. Collective."""
        ratio = self.damping_ratios[self._number(i)].round(6) + 0  # the sum turns -0 into 0
        title = f"mode {i}: frequency {self.frequencies[i]:.5g}, damping ratio {ratio:.3g}"
        return animation.animate_mode(self.state, lambda s: (self.shape(i, s), self.rotation(i, s)), title, path)

    def _number(self, i: int) -> int:
        with on_every_rank(self.state.problem.comm):
            if not len(self):
                raise InputError("there are no modes: the model has no mass, or all its modes are damped too much")
            return whole(i, "the number of a mode", -len(self), len(self) - 1)

    def _fields(self, i: int, s: Places, *names: str) -> list[Array]:
        return self._profiles[self._number(i)].at(arclengths(self.state.solution, s), names)

    def __repr__(self) -> str:
        return f"<Modes of frequencies {self.frequencies}>"


def _spin(P: Array, dP: Array) -> Array:
    return 2 * vector_part(product(dP, conjugate(P))) / dot(P, P)


def _normalising(space: Space, displacements: Array, rotations: Array) -> complex:
    """The factor that gives the largest motion at a node the size 1, and makes its largest component real."""
    peaks = []
    for motion in (displacements, rotations):
        nodes = motion.reshape(3, -1).T
        mine = nodes[np.linalg.norm(nodes, axis=1).argmax()] if len(nodes) else np.zeros(3)
        peaks.append(max(space.mesh.comm.allgather(mine), key=np.linalg.norm))
    moved, turned = peaks
    only_twists = np.linalg.norm(moved) < PURE_TWIST * space.rod.length * np.linalg.norm(turned)
    peak = turned if only_twists else moved
    return complex(np.exp(-1j * np.angle(peak[np.abs(peak).argmax()])) / np.linalg.norm(peak))
