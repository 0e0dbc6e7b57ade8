"""The types of what users pass in. The checks of `Quantity` and of `checks` enforce them."""

from collections.abc import Callable, Sequence

from rodfem.algebra import Array
from rodfem.values.expressions import Value

# These may vary. A `Value` is a `Parameter`, an `along`, a `field` or a formula of them. A bare function is of time.
type NumberLike = float | Value | Callable[[float], NumberLike]
type VectorLike = Sequence[NumberLike] | Array | Value | Callable[[float], VectorLike]

# "start", "end" or an unstretched arclength.
type Place = str | float | Value

# Plain numbers that cannot vary: one point or direction in space, and rows of points.
type Coordinates = Sequence[float] | Array
type PointRows = Sequence[Coordinates] | Array | zip
