"""The forces and moments on the whole rod, summed without rodfem's integrals. The model must be in SI."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import rodfem as rf
from campaign.loads import Body, Fluid, Load, Sample
from campaign.model import Model, Z
from rodfem.algebra import Array

PANELS = 200  # at least, each with 8 Gauss points
REACTION_SHARE = 1e-3  # so that the pull of a taut line does not hide an error in its far smaller loads

# Rows of positions, and of the forces and the moments that act there.
type Actions = tuple[Array, Array, Array]


def imbalance(model: Model, state: rf.State) -> float:
    """What is left of the sum of all forces, or of all moments over the length, relative to the loads."""
    loads = _joined([*_loads(model, state), *_fluxes(model, state)])
    reactions = _joined(list(_reactions(model, state)))
    positions, forces, moments = _joined([loads, reactions])
    arms = positions - state.position("start")
    force = np.linalg.norm(forces.sum(axis=0))
    moment = np.linalg.norm((np.cross(arms, forces) + moments).sum(axis=0))
    size = _size(loads, model.length) + REACTION_SHARE * _size(reactions, model.length)
    # The force that bends the rod by a thousandth of a radian stands in where nothing acts from outside.
    size = max(size, 1e-3 * model.section.EI / model.length**2) if not loads[1].any() else size
    return float(np.max([force, moment / model.length]) / size)


def _loads(model: Model, state: rf.State) -> Iterator[Actions]:
    s, weights = _rule(model, state)
    wall = _sample(model, state, s)
    for load in model.loads:
        if load.at is not None:
            yield _actions(model, load, _sample(model, state, _place(model, load.at)), 1.0)
            continue
        yield _actions(model, load, wall, weights)
        for matter in model.loads if load.acts_on_mass else ():
            if isinstance(matter, Fluid):
                yield _actions(model, load, wall._replace(rhoA=np.full(len(s), matter.rhoA), J=0 * wall.J), weights)
            if isinstance(matter, Body):
                there = _sample(model, state, _place(model, matter.at))
                body = there._replace(rhoA=np.array([matter.mass]), J=_turned(matter.inertia[None], there.frame))
                yield _actions(model, load, body, 1.0)


def _fluxes(model: Model, state: rf.State) -> Iterator[Actions]:
    """The momentum that material and fluids bring in at the start, and take out at the end."""
    if model.curve.closed:
        return
    speed = model.speed or 0.0
    fluids = sum(load.rhoA * (speed + load.speed) ** 2 for load in model.loads if isinstance(load, Fluid))
    for at, inwards in ("start", 1), ("end", -1):
        end = _sample(model, state, _place(model, at))
        spin = speed * end.frame @ state.curvature(at)
        force = (end.rhoA * speed**2 + fluids) * end.slope
        yield end.position, inwards * force, inwards * speed * spin @ end.J[0]


def _reactions(model: Model, state: rf.State) -> Iterator[Actions]:
    for support in model.supports:
        force, moment = state.reaction(support)
        yield state.position(support.at)[None], force[None], moment[None]


def _rule(model: Model, state: rf.State) -> tuple[Array, Array]:
    """Gauss points and weights on panels that end wherever the loads or the solution break."""
    breaks = [np.linspace(0, model.length, PANELS + 1), state.vertices, model.section.breaks]
    breaks += [load.breaks(state) for load in model.loads]
    edges = np.unique(np.concatenate(breaks).clip(0, model.length))
    nodes, weights = np.polynomial.legendre.leggauss(8)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).reshape(-1, 1)


def _sample(model: Model, state: rf.State, s: Array) -> Sample:
    frame = state.frame(s)
    slope = np.einsum("nij,nj->ni", frame, state.strain(s) + Z)
    first, second = model.section.rhoI(s)
    J = _turned(np.column_stack([first, second, first + second]), frame)
    return Sample(s, state.position(s), frame, slope, model.section.rhoA(s), J)


def _turned(principal: Array, frame: Array) -> Array:
    return np.einsum("nik,nk,njk->nij", frame, principal, frame)


def _place(model: Model, at: Any) -> Array:
    return np.array([{"start": 0.0, "end": model.length}.get(at, at)])


def _actions(model: Model, load: Load, rod: Sample, weights: Any) -> Actions:
    everywhere = weights * np.ones_like(rod.position)
    return rod.position, everywhere * load.force(model, rod), everywhere * load.moment(model, rod)


def _joined(parts: list[Actions]) -> Actions:
    positions, forces, moments = (np.vstack([np.empty((0, 3)), *(part[i] for part in parts)]) for i in range(3))
    return positions, forces, moments


def _size(actions: Actions, length: float) -> float:
    _, forces, moments = actions
    return float(np.linalg.norm(forces, axis=1).sum() + np.linalg.norm(moments, axis=1).sum() / length)
