"""All kinds by their names."""

from collections.abc import Callable

from campaign.draw import Draw
from campaign.model import Model

type Kind = Callable[[Draw, Model], None]

KINDS: dict[str, Kind] = {}


def kind(function: Kind) -> Kind:
    """Add a kind. Its problems must have one answer by the rule of `steady`, or say that they have none."""
    KINDS[function.__name__] = function
    return function
