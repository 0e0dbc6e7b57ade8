"""Boundary layers: where a taut rod is held or loaded, it bends within `√(EI/T)`."""

import numpy as np

from rodfem.algebra import E3, Array, dot, rotate
from rodfem.fem.mesh import Layers
from rodfem.fem.profile import Profile
from rodfem.fem.stations import Stations
from rodfem.model.rod import Rod

THICKEST = 1 / 32  # of the length; an even mesh resolves thicker layers as well as a graded one
SURELY_STIFF = 5  # the `T L²/EI` below which no layer is that thin, not even at a free end
END_STEP = 1e-3  # of the length: that over which the growth of the tension from an end is measured
THINNEST = 1e-11  # of the length; a thinner layer is meshed as if it had this thickness
COMPRESSED = -0.99  # the cosine from the tangent to the force below which the rod is pushed, and has no layer
ROUNDING_OFFSET = 0.01  # in log2 of the tautness: it shifts the border between two steps of thickness
SHARP_SHARE = 0.6  # the weight in the mesh of a layer in which the tangent turns
MILD_SHARE = 0.25  # that of one in which only the curvature changes
FULL_SHARE_HALVINGS = 3  # a layer has its full weight once it is so many halvings thinner than the thickest


def expected_layers(rod: Rod, stations: Stations, tension: float, bending: float) -> Layers:
    """From a rough tension, before the rod is solved. `bending` is `EI/L²`."""
    sides = _sides(rod, stations)
    return _layers(rod, stations, sides, np.full(len(sides), tension / bending))


def found_layers(stations: Stations, profile: Profile) -> Layers:
    """From a solution. The flow takes `ρA v²` from the tension that shapes the rod. Collective."""
    if _most_tautness(profile) < SURELY_STIFF:
        return {}
    rod = profile.rod
    sides = _sides(rod, stations)
    s = np.array([np.nextafter(place, side * np.inf) for place, side in sides])
    n, q, stretch, flux, C_M = profile.at(s, ["n", "q", "stretch", "momentum flux", "C_M"])
    effective = n - flux * rotate(q, stretch)

    # Within its layer the rod turns towards the force, so the whole force counts and not its axial part.
    size = np.sqrt(dot(effective, effective))
    compressed = dot(effective, rotate(q, E3)) < COMPRESSED * size
    tautness = np.where(compressed, 0, size) * C_M[:2].max(axis=0) * rod.length**2

    if not rod.closed:
        # A free end has no tension. It grows from there by w per length, which gives a layer of ∛(EI/w).
        ends = [i for i, (place, _) in enumerate(sides) if place in (0, rod.length)]
        inwards = np.array([sides[i][1] for i in ends]) * rod.length
        (inside,) = profile.at(s[ends] + END_STEP * inwards, ["n"])
        growth = np.linalg.norm(inside - n[:, ends], axis=0) / END_STEP
        # The stiffness is taken further in, since a sharp tip has none.
        (compliance,) = profile.at(s[ends] + THICKEST * inwards, ["C_M"])
        heaviness = growth * compliance[:2].max(axis=0) * rod.length**2
        tautness[ends] = np.maximum(tautness[ends], heaviness ** (2 / 3))
    return _layers(rod, stations, sides, tautness)


def _most_tautness(profile: Profile) -> float:
    """A cheap bound on `T L²/EI`. Collective."""
    force, flux, compliance = (np.abs(profile.fields[name]).max(initial=0) for name in ("n", "momentum flux", "C_M"))
    return float(profile.mesh.comm.allreduce((force + flux) * compliance, max)) * profile.rod.length**2


def _sides(rod: Rod, stations: Stations) -> list[tuple[float, int]]:
    """Where layers can be: each place, with 1 for the side after it or −1 for that before it."""
    places = stations.corners.tolist()
    smooth_seam = rod.closed and 0.0 not in stations.s and not rod.curve.joints
    sides = [(s, 1) for s in places[:-1]] + [(s, -1) for s in places[1:]]
    without_layer = (0, rod.length) if smooth_seam else stations.alongs.tips
    return [(s, side) for s, side in sides if s not in without_layer]


def _layers(rod: Rod, stations: Stations, sides: list[tuple[float, int]], tautness: Array) -> Layers:
    """`tautness` is `T L²/EI`. Thicknesses come in steps, so that rounding does not move the mesh."""
    clamped = {hold.s for hold in stations.holds if hold.axes.any()}
    layers = {}
    for (s, side), value in zip(sides, tautness.tolist(), strict=True):
        steps = round(np.log2(max(value, 1.0)) + ROUNDING_OFFSET)
        thickness = 2 ** (-steps / 2)
        if thickness < THICKEST:
            # At a pin or a free end only the curvature jumps, and not the tangent.
            mild = not rod.closed and s in (0, rod.length) and s not in clamped
            full_share = MILD_SHARE if mild else SHARP_SHARE
            share = full_share * min(1, np.log2(THICKEST / thickness) / FULL_SHARE_HALVINGS)
            layers[s, side] = (max(thickness, THINNEST) * rod.length, share)
    return layers
