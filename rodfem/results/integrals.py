"""Integrals over a whole rod. All are collective."""

from collections.abc import Callable

import numpy as np

from rodfem.algebra import Array, cross, dot, rotate
from rodfem.discrete.profile import Profile
from rodfem.forms.fields import gauss_rule


def integrate(profile: Profile, density: Callable[..., Array], *names: str) -> Array:
    """By the Gauss rule of the forms, in which the discrete balance laws hold."""
    mesh, (points, weights) = profile.mesh, gauss_rule(profile.mesh.degree)
    cells = np.repeat(np.arange(mesh.first, mesh.last), len(points))
    values = density(*profile.in_cells(mesh.points(points).ravel(), cells, names))
    return mesh.comm.allreduce(values @ np.outer(np.diff(mesh.local), weights).ravel())


def momenta(profile: Profile) -> Array:
    def density(r: Array, q: Array, rhoA: Array, V: Array, J: Array, Omega: Array) -> Array:
        return np.vstack([rhoA * V, cross(r, rhoA * V) + rotate(q, J * Omega)])

    return integrate(profile, density, "r", "q", "rhoA", "V", "J", "Omega")


def energy_densities(stored: Array, dissipation: Array, rhoA: Array, V: Array, J: Array, Omega: Array) -> Array:
    """Stored energy, kinetic energy and the rate of viscous dissipation."""
    return np.vstack([stored, (rhoA * dot(V, V) + dot(Omega, J * Omega)) / 2, dissipation])


ENERGY_FIELDS = ("stored", "dissipation", "rhoA", "V", "J", "Omega")
