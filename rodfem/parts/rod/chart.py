"""Coordinates in which the frames of a rod, and the forces that go with them, take good steps."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rodfem.algebra import E3, Array, about_d3, conjugate, product, pure, rotate, unrotate, vector
from rodfem.core.chart import Chart
from rodfem.fem.space import Space
from rodfem.parts.rod.loops import linearise_forces, turn, turn_forces, turns_since
from rodfem.polynomials import at_sample_points, gauss_rule, lagrange, lobatto_rule


class RodChart(Chart):
    """In a limp rod in space, a step changes the forces in the components of their sections, so that they follow those.

    Only torsion fixes the spin of the frames. In such a rod, the tension times any angle between the force and the axis
    of its section swamps that. A linear step leaves such an angle, of second order. A step in the components of the
    section leaves none.

    Args:
        limp: Whether the loads are far larger than the stiffness against bending or torsion.
    """

    def __init__(self, space: Space, limp: bool) -> None:
        self._space = space
        self._following = limp and not space.planar
        if self._following:
            frames = np.ascontiguousarray(space.index["P"].transpose(1, 2, 0), np.uint32)
            forces = np.ascontiguousarray(space.index["n"].transpose(1, 2, 0), np.uint32)
            basis = lagrange(lobatto_rule(space.degree)[0], gauss_rule(space.degree)[0])
            self._layout = frames, forces, basis
            self._forces = forces.ravel()

    def normalise(self, x: Array) -> Array:
        return self._space.normalise(x)

    def _converted(self, loop: Callable[..., None], vectors: Array, argument: Array | float) -> Array:
        if self._following:
            vectors = vectors.copy()
            loop(np.atleast_2d(vectors), argument, *self._layout)
        return vectors

    def to_local(self, states: Array) -> Array:
        return self._converted(turn_forces, states, -1.0)

    def to_global(self, states: Array) -> Array:
        return self._converted(turn_forces, states, 1.0)

    def local_changes(self, changes: Array, reference: Array) -> Array:
        return self._converted(linearise_forces, changes, reference)

    def moved(self, x: Array, change: Array) -> Array:
        return self.normalise(self.to_global(self.to_local(x) + self.local_changes(change, x)))

    def moved_far(self, x: Array, change: Array) -> Array:
        """The spin about the centreline is taken out of the change, and applied as a finite rotation.

        A linear step would bend the rod by the square of the spin, which in a curved rod swamps its torsion.
        """
        space = self._space
        if space.planar:
            return self.moved(x, change)

        P, M = space.get(x, "P"), space.get(x, "M")
        references = space.node_references
        axes = rotate(references, E3)
        angles = 2 * (product(conjugate(P), space.get(change, "P"))[1:] * axes).sum(axis=0)
        at_gauss_points = at_sample_points(angles[None])[0, :, 2:]

        rest = change.copy()
        space.put(rest, "P", space.get(change, "P") - product(P, pure(axes * angles / 2)))
        space.put(rest, "M", space.get(change, "M") - at_gauss_points * vector(M[1], -M[0], 0 * M[2]))
        x = self.moved(x, rest)

        spin = product(product(references, about_d3(angles)), conjugate(references))
        space.put(x, "P", product(space.get(x, "P"), spin))
        space.put(x, "M", unrotate(about_d3(at_gauss_points), space.get(x, "M")))
        own = x[: space.size]
        own[:] = space.distribution.from_owned(own[space.distribution.owned])
        return x

    @cached_property
    def _nodes(self) -> Array:
        """The unknowns of each quaternion."""
        quaternions = self._space.index["P"].reshape(len(self._space.index["P"]), -1).T
        return quaternions[np.unique(quaternions[:, 0], return_index=True)[1]].astype(np.uint32)

    def corrections(self, solve: Callable[[Array], Array], residuals: Array, reference: Array, states: Array) -> Array:
        """The Jacobian is taken to turn with each section. A taut rod is far stiffer against tilting one than
        against spinning it, and the slightest mixture of the two would keep the iteration from converging."""
        turns = turns_since(reference, states, self._nodes)
        residuals = residuals.copy()
        turn(residuals, turns, self._nodes, -1.0)
        corrections = self.local_changes(solve(residuals), reference)
        turn(corrections, turns, self._nodes, 1.0)

        if self._following:
            corrected = self.to_global(self.to_local(states) - corrections)
            corrections[:, self._forces] = (states - corrected)[:, self._forces]
        return corrections
