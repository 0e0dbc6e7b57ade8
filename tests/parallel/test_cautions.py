"""`steady` warns on every rank of a rod that passes through itself, or that should have buckled."""

import warnings

import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, cantilever

import rodfem as rf
from rodfem.errors import BucklingWarning, CrossingWarning

WIRE = rf.Section.circle(0.01, E=1e9)
FLAT, UPRIGHT = rf.Section.rectangle(0.06, 0.02, E=1e9), rf.Section.rectangle(0.02, 0.06, E=1e9)


def drawn(curve, section=WIRE):
    return rf.Problem(rf.Rod(curve, section, "drawn"), supports=[rf.Clamp(0)])


def spring(pitch, section=WIRE):
    """Its axis is along d2."""
    rise = pitch / (2 * np.pi)
    return drawn(rf.Curve.from_curvature(np.array([0, 0.4, rise]) / (0.4**2 + rise**2), 10), section)


def bridge(height):
    return drawn(rf.polyline([ORIGIN, X, X + Y, (0.5, 1, height), (0.5, -1, height)]))


def rolled(turns, radius):
    section = rf.Section.circle(radius, E=4 / (np.pi * radius**4))
    rod = rf.Rod(rf.line(ORIGIN, X), section)
    return rf.Problem(rod, supports=[rf.Clamp(0)], loads=[rf.Moment(1, 2 * np.pi * turns * Z)], plane=Z)


CROSSING = {
    "more than a turn": lambda: rolled(1.05, 5e-3),
    "hair": lambda: rolled(1.3, 1e-5),
    "low bridge": lambda: bridge(0.015),
    "spring": lambda: spring(0.016),
    "flat spring": lambda: spring(0.016, FLAT),
    "upright spring": lambda: spring(0.045, UPRIGHT),
}
CLEAR = {
    "ends meet": lambda: rolled(1, 5e-3),
    "bridge": lambda: bridge(0.02),
    "spring": lambda: spring(0.02),
    "flat spring": lambda: spring(0.02, FLAT),
    "upright spring": lambda: spring(0.06, UPRIGHT),
    "sharp corner": lambda: drawn(rf.polyline([ORIGIN, X, 0.1 * Y])),
    "triangle": lambda: drawn(rf.polyline([ORIGIN, X, Y, ORIGIN])),
    "fat ring": lambda: drawn(rf.circle(0.02)),
}


@pytest.mark.parametrize("name", CROSSING)
def test_a_rod_that_passes_through_itself_warns(name):
    with pytest.warns(CrossingWarning) as said:
        rf.steady(CROSSING[name]())
    assert [warning.filename for warning in said] == [__file__]


@pytest.mark.parametrize("name", CLEAR)
def test_a_rod_that_only_touches_itself_does_not(name):
    with warnings.catch_warnings(action="error"):
        rf.steady(CLEAR[name]())


def test_the_warning_names_the_places():
    with pytest.warns(CrossingWarning, match=r"s = 0\.5 and s = 3\.5"):
        rf.steady(bridge(0))


def test_every_rank_hears_of_buckling():
    with pytest.warns(BucklingWarning):
        rf.steady(cantilever(-300 * X))
