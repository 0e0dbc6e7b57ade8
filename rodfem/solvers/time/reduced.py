"""The equations of small motions about a motion in time, projected on the modes of its first state."""

from contextlib import closing

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.linalg.chain import BlockMatrix
from rodfem.linalg.solver import LinearSolver
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.time.radau import Radau
from rodfem.solvers.time.step import RATES, STAGES, Step

INDEPENDENT = 1e-5  # a shape that adds less than this to the others would add mostly their rounding errors


class Reduced:
    """`M q'' + C q' + K q = 0` for the amounts `q` of fixed shapes. All methods are collective.

    The same shapes serve as virtual motions. So where the system keeps its energy but for the periodic drive, the
    reduced equations do too, and no multiplier leaves the unit circle by the mere lack of further shapes.

    Args:
        modes: With all their unknowns, as rows.
    """

    def __init__(self, system: System, pencil: Pencil, x: Array, modes: Array) -> None:
        self._system = system
        self._pencil = pencil
        dot = system.distribution.dot
        mass = system.jacobian(x, a=(0, 0, 1))

        # The shapes are orthonormal combinations, in the mass, of the real and imaginary parts of the modes.
        whole = np.vstack([modes, pencil.free])
        parts = np.vstack([whole.real, whole.imag])
        overlaps = dot(system.structure.virtual_motions(parts, x), self._times(mass, parts))
        norms = np.tile(np.sqrt(np.abs(np.diag(overlaps)).reshape(2, -1).sum(axis=0)), 2)
        norms[norms == 0] = np.inf
        # Ranks must agree to the last digit, which their own LAPACKs need not.
        strengths, combinations = system.comm.bcast(np.linalg.eigh(overlaps / np.outer(norms, norms)))
        kept = strengths > INDEPENDENT**2
        self._shapes = (combinations[:, kept] / np.sqrt(strengths[kept])).T / norms @ parts

        self._tests = system.structure.virtual_motions(self._shapes, x)
        self.amounts = dot(self._tests, self._times(mass, modes))  # of each mode, as columns
        self._stiffness = system.linearised(x).values.copy()

    def __len__(self) -> int:
        return len(self._shapes)

    def matrices(self, radau: Radau, step: Step) -> Array:
        """`K`, `C` and `M` at the stages of a step, indexed (stage, order, row, column)."""
        system = radau.system
        rates = RATES / (step.end - step.start)
        accelerations = rates @ (step.speeds[1:] - step.speeds[0])
        second_rates = rates @ (step.w[1:] - step.w[0])

        found = np.empty((STAGES, 3, len(self), len(self)))
        with closing(radau.task.linear_solver(system.matrix, len(self._pencil.held))) as inverse:
            for stage in range(STAGES):
                radau.set_time(step.times[stage + 1], step.transported[stage + 1], accelerations[stage])
                states = step.x[stage + 1], step.w[stage + 1], second_rates[stage]
                for order, factors in enumerate(np.eye(3)):
                    found[stage, order] = self._projected(system.jacobian(*states, a=factors), self._shapes)
                yielding = self._yielding(system, inverse, states, found[stage])
                if accelerations.any():
                    # An accelerating flow has a skew stiffness. It belongs to the Coriolis forces, and does not yield.
                    yielding = (yielding + yielding.T) / 2
                found[stage, 0] -= yielding
        return found

    def _yielding(self, system: System, inverse: LinearSolver, states: tuple[Array, ...], projected: Array) -> Array:
        """What the stiffness loses as all other shapes give way to its change. Those without mass are not small."""
        shift = self._pencil.shift
        change = BlockMatrix(system.unknowns.groups)
        change.values[:] = system.jacobian(*states).values - self._stiffness
        system.jacobian(*states, a=(1, 0, shift**2))
        inverse.set_border(slice(None), *self._pencil.gauges())
        inverse.factorise()

        loads = self._times(change, self._shapes)
        returned = self._projected(change, np.array([inverse.solve(load) for load in loads]))
        direct = system.distribution.dot(self._tests, loads)
        now = projected[0] + shift**2 * projected[2]
        first = now - direct
        # The inverse of the flexibility of the whole system under the forces that first held these shapes.
        return now - first @ np.linalg.solve(first - direct + returned, first)

    def _projected(self, matrix: BlockMatrix, vectors: Array) -> Array:
        return self._system.distribution.dot(self._tests, self._times(matrix, vectors))

    def _times(self, matrix: BlockMatrix, vectors: Array) -> Array:
        shares = np.array([matrix.multiply(vector) for vector in vectors])
        return self._system.distribution.add_shares(shares.T).T


def advanced(matrices: Array, length: float, motions: Array) -> Array:
    """Motions after a Radau step, which are indexed (amount or rate, shape, motion)."""
    rates = RATES / length
    size = motions.shape[1]
    K, C, M = matrices.transpose(1, 0, 2, 3)
    # The unknowns are the changes of the amounts up to each stage.
    blocks = [np.einsum("ij,ikl->ikjl", *pair) for pair in ((np.eye(STAGES), K), (rates, C), (rates @ rates, M))]
    loads = rates.sum(axis=1)[:, None, None] * (M @ motions[1]) - K @ motions[0]
    changes = np.linalg.solve(np.sum(blocks, axis=0).reshape(STAGES * size, -1), loads.reshape(STAGES * size, -1))
    changes = changes.reshape(STAGES, size, -1)
    return np.array([motions[0] + changes[-1], np.tensordot(rates[-1], changes, 1)])
