"""Stability under a periodic speed or load."""

from dataclasses import dataclass

import numpy as np

from rodfem.algebra import Array
from rodfem.analysis.integrator import Integrator
from rodfem.analysis.modes import modes, on_its_mesh
from rodfem.analysis.progress import progress_bar
from rodfem.analysis.simulate import prepare
from rodfem.analysis.stability import check_start
from rodfem.errors import InputError, SolveError, on_every_rank
from rodfem.model.checks import real, whole
from rodfem.model.values import reading
from rodfem.results.state import State

NUDGE = 1e-5  # the size of a perturbation, as a rotation or over the length


@dataclass(frozen=True)
class Floquet:
    """`multipliers` are the factors by which small motions grow in a period, largest modulus first."""

    multipliers: Array

    @property
    def stable(self) -> bool:
        return bool(np.abs(self.multipliers).max() <= 1 + 1e-6)


def floquet(state: State, period: float, count: int = 6) -> Floquet:
    """The multipliers of the motion that starts from a steady state, and that must return to it. Collective.

    They are those of the lowest modes, with both of each conjugate pair. Of equal moduli the lower mode comes first.
    """
    check_start(state, "floquet")
    with on_every_rank(state.problem.comm):
        period, count = real(period, "period", "positive"), whole(count, "count", 1)
        if state.problem.changes_length:
            raise InputError("floquet needs a rod of constant length")
    twice = 1 if state.problem.plane is not None else 2
    examined = max(count, 5 * twice)
    if state.problem.rod.cells is None:
        state = modes(state, examined).state
    found = on_its_mesh(state, examined + 7 * twice)[0]
    if not len(found):
        raise InputError("floquet needs a model with mass")
    readings = state.solution.readings.copy()
    with reading(readings), np.errstate(all="ignore"), progress_bar(state.problem.comm, "floquet") as bar:
        system, x, w = prepare(state, period)
        base = Integrator(system, readings, x, w, period, 1e-7)
        base.check_period(period)
        # The steps resolve the modes that are examined, and the periodic motion itself.
        base.longest = 1.5 / np.abs(found.eigenvalues[: (count + 1) // 2 + twice]).max()
        ends = []
        while base.time < period:
            ends.append(base.advance().end)
        if base.sizes.of((base.x - x)[None])[0] > 1e-4:
            raise InputError(
                "the rod does not return to this state in one period, so its motion is not periodic: floquet "
                "takes a load or a speed that leaves the shape as it is, such as one along a straight rod"
            )
        starts: list[Array] = []
        numbers: list[int] = []  # of the mode that each is of
        for number, (root, vector) in enumerate(zip(found.eigenvalues, found.all_vectors, strict=False)):
            pair = np.array([vector, root * vector]) * NUDGE / base.radau.scales.sizes(vector)[0]
            starts += [pair.real, pair.imag][: 1 + bool(root.imag)]
            numbers += [number] * (1 + bool(root.imag))
        images = []
        for nudge in starts:
            ahead, behind = (base.replay(x + sign * nudge[0], w + sign * nudge[1], ends) for sign in (1, -1))
            images.append((ahead - behind) / 2)
            bar(len(images) / len(starts))
        # Projected in the metric of the mass, in which the modes beyond these are nearly orthogonal to them.
        mass = system.jacobian(x, 0 * x, 0 * x, a=(0, 0, 1))
        rates = np.abs(found.eigenvalues)[numbers]
        tests = np.array([[system.distribution.add_shares(mass.multiply(part)) for part in nudge] for nudge in starts])
        tests[:, 1] /= rates[:, None] ** 2
        overlaps, mapped = (
            sum(system.distribution.dot(tests[:, order], np.array(vectors)[:, order]) for order in (0, 1))
            for vectors in (starts, images)
        )
    scaling = np.diag(overlaps) ** -0.5
    multipliers, shapes = np.linalg.eig(np.linalg.solve(overlaps, mapped))
    if not np.isfinite(multipliers).all():
        raise SolveError("the perturbed motions did not stay finite")
    leading = np.array(numbers)[np.abs(shapes / scaling[:, None]).argmax(axis=0)]
    order = np.lexsort((-multipliers.imag, leading, -np.log(np.abs(multipliers)).round(5)))
    return Floquet(multipliers[order[leading[order] < examined]][:count].astype(complex))
