"""Steps in which the sections spin far about the centreline, as those of a guess must to find their twist.

A linear step would bend the rod by the square of the spin, and in a curved rod that swamps the stiffness of torsion.
"""

from collections.abc import Callable

from rodfem.algebra import E3, Array, about_d3, conjugate, product, pure, rotate, unrotate, vector
from rodfem.fem.profile import at_sample_points
from rodfem.fem.space import Space


def spun(space: Space, moved: Callable[[Array, Array], Array], x: Array, change: Array) -> Array:
    """`moved(x, change)`, with the spin taken out of the change and applied as a finite rotation. Collective."""
    P, M, references = space.get(x, "P"), space.get(x, "M"), space.node_references
    axes = rotate(references, E3)
    angles = 2 * (product(conjugate(P), space.get(change, "P"))[1:] * axes).sum(axis=0)
    at_gauss_points = at_sample_points(angles[None])[0, :, 2:]

    rest = change.copy()
    space.put(rest, "P", space.get(change, "P") - product(P, pure(axes * angles / 2)))
    space.put(rest, "M", space.get(change, "M") - at_gauss_points * vector(M[1], -M[0], 0 * M[2]))
    x = moved(x, rest)

    turn = product(product(references, about_d3(angles)), conjugate(references))
    space.put(x, "P", product(space.get(x, "P"), turn))
    space.put(x, "M", unrotate(about_d3(at_gauss_points), space.get(x, "M")))
    own = x[: space.size]
    own[:] = space.distribution.from_owned(own[space.distribution.owned])
    return x
