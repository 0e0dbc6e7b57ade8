"""All that a residual depends on besides its unknowns."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

NOTHING: Mapping[Any, Any] = MappingProxyType({})


class Context(NamedTuple):
    """It cannot be changed. A solver makes another, and gives it to `System.set`.

    Attributes:
        parameters: Values that take the place of the user's own.
        accelerations: The rates of the speeds that are prescribed.
        transported: The amounts that those speeds have added up to, as `Transport` defines them.
        progress: The part of their way that the supports have gone, to where the user wants them.
        give: A compliance that is added to constraints which would else be redundant.
        step: The length of the time step that is being taken, or zero.
        settings: Those of each component that has any, by its name.
    """

    time: float = 0.0
    parameters: Mapping[Hashable, float] = NOTHING
    accelerations: tuple[float, ...] = ()
    transported: tuple[float, ...] = ()
    progress: float = 1.0
    give: float = 0.0
    step: float = 0.0
    settings: Mapping[str, Any] = NOTHING
