"""The derivatives of the roots of `Q(λ) = K + λ C + λ² M`. All is collective."""

from contextlib import closing

import numpy as np

from rodfem.algebra import Array
from rodfem.core.system import System
from rodfem.core.task import Task
from rodfem.errors import SolveError
from rodfem.linalg.chain import BlockMatrix
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.roots import SAME_ROOT, Roots


def residual_forces(system: System, x: Array, roots: Roots) -> Array:
    """`Q(λ) v` for some roots and their vectors, with the matrices of another state."""
    forces = np.zeros_like(roots.vectors)
    for power, factors in enumerate(np.eye(3)):
        matrix = system.linearised(x, a=factors)
        for force, root, vector in zip(forces, roots.values, roots.vectors, strict=True):
            force += root**power * matrix.multiply(vector)
    return system.distribution.add_shares(forces.T).T


def root_rates(task: Task, pencil: Pencil, x: Array, roots: Roots, count: int, force_rates: Array) -> Array:
    """Those of the first roots. It solves `Q v' + λ' (∂Q/∂λ) v = −Q' v`, bordered by all the modes of a repeated one.

    Args:
        force_rates: `Q' v` for each root.
    """
    assert pencil.M is not None
    system = task.system
    rows, columns = pencil.gauges()
    K, C, M = (system.linearised(x, a=factors).values.copy() for factors in np.eye(3))
    shifted = BlockMatrix(system.unknowns.groups, complex)
    rates = np.zeros(len(roots), complex)
    done = np.zeros(len(roots), bool)
    for first, root in enumerate(roots.values[:count]):
        if done[first]:
            continue
        same = np.flatnonzero(np.abs(roots.values - root) <= SAME_ROOT * abs(root))
        vectors = roots.vectors[same]
        slopes = [pencil.times(pencil.C, vector) + 2 * root * pencil.times(pencil.M, vector) for vector in vectors]
        shifted.values[:] = K + root * C + root**2 * M

        with closing(task.linear_solver(shifted, len(rows) + len(same))) as solver:
            border_rows = np.vstack([rows, vectors.conj() * pencil.metric])
            border_columns = np.vstack([columns, slopes])
            solver.set_border(slice(None), border_rows, border_columns)
            solver.factorise(checked=False)
            loads = (np.append(-force_rates[i], np.zeros(solver.borders)) for i in same)
            coupling = [solver.solve(load)[-len(same) :] for load in loads]
        if not np.isfinite(coupling).all():
            raise SolveError(f"the eigenvalue {root:.6g} is where two modes meet, and has no derivative")

        split = np.linalg.eigvals(coupling)
        rates[same] = split[np.lexsort((split.real, split.imag))]
        done[same] = True
    return rates[:count]
