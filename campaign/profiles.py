"""Functions of one coordinate as users write them, with the breaks that rodfem is left to find."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import rodfem as rf
from campaign.draw import Draw
from campaign.units import Units

NARROWEST = 1.5e-4  # of the length; rodfem finds features down to 1e-4 of it


@dataclass(frozen=True)
class Profile:
    """A function of a coordinate in metres, for numbers and arrays. It is smooth and slow between its `breaks`."""

    function: Callable[[Any], Any]
    breaks: tuple[float, ...] = ()

    def __call__(self, x: Any) -> Any:
        return self.function(x)

    def times(self, factor: float) -> Profile:
        return Profile(lambda x: factor * self(x), self.breaks)

    def along(self, units: Units, factor: Any) -> Any:
        """The profile times a number or a vector, as a function of arclength for rodfem."""
        return rf.along(lambda s: factor * float(self(s / units.length)))


def steps(places: Any, values: Any) -> Profile:
    """One more value than places."""
    places, values = np.array(places), np.array(values)
    return Profile(lambda x: values[places.searchsorted(x)], tuple(places))


def table(places: Any, values: Any) -> Profile:
    places, values = np.array(places), np.array(values)
    return Profile(lambda x: np.interp(x, places, values), tuple(places))


def patch(middle: float, width: float) -> Profile:
    """Its integral is 1."""
    return steps([middle - width / 2, middle + width / 2], [0, 1 / width, 0])


def gaussian(middle: float, width: float) -> Profile:
    """Its integral is 1."""
    breaks = middle + width * np.arange(-6, 6.5, 0.5)
    return Profile(lambda x: np.exp(-(((x - middle) / width) ** 2)) / (width * np.sqrt(np.pi)), tuple(breaks))


def uneven(draw: Draw, length: float) -> Profile:
    """How a load is spread over a length: a patch, a bell, a spike, a table or a wave. Its integral is about 1."""
    middle, width = length * draw.uniform(0.2, 0.8), length * draw.log(NARROWEST, 0.3)
    match draw.choice("patch", "bell", "spike", "table", "wave"):
        case "patch":
            return patch(middle, width)
        case "bell":
            return gaussian(middle, width)
        case "spike":
            return table([middle - width / 2, middle, middle + width / 2], [0, 2 / width, 0])
        case "table":
            places = draw.places(draw.whole(3, 25), length)
            return table(places, [draw.uniform(0, 2) / length for _ in places])
        case _:
            wavenumber = draw.log(3, 100) / length
            return Profile(lambda x: (1 + np.sin(wavenumber * x)) / length)
