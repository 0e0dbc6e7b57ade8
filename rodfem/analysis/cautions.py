"""Warnings about steady states that solve the equations, but that no real rod would take."""

import warnings
from pathlib import Path

from rodfem.errors import BucklingWarning, CrossingWarning
from rodfem.fem.profile import Profile
from rodfem.queries.crossing import find_crossing

_PACKAGE = f"{Path(__file__).parent.parent}/"


def warn_of_buckling() -> None:
    message = (
        "the rod has passed a buckling load, and has stayed on its branch because nothing pushes it to one side. "
        "For the buckled shape add a small side load, give a curve near it as the guess, or use "
        "rf.follow(..., switch=True). A guess near this state keeps it without a warning"
    )
    _warn(BucklingWarning(message))


def warn_if_crossing(profile: Profile) -> None:
    """Collective."""
    if places := find_crossing(profile):
        message = (
            f"the rod passes through itself, at s = {places[0]:.3g} and s = {places[1]:.3g}. "
            "Contact of a rod with itself is not modelled, so a real rod would take another shape"
        )
        _warn(CrossingWarning(message))


def _warn(warning: Warning) -> None:
    """At the user's line, also from inside another analysis. Every rank calls it, since a filter may raise it."""
    warnings.warn(warning, stacklevel=2, skip_file_prefixes=(_PACKAGE,))
