"""Solves with `K + σ C + σ² M`, for a real or a complex shift `σ`."""

import numpy as np
from petsc4py import PETSc

from rodfem.algebra import Array
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.linalg.chain import BlockMatrix, ChainSolver
from rodfem.linalg.solver import Operator


class Inverse:
    """Of a matrix of the system's pattern, with some motions held. All methods are collective.

    A real matrix goes through a KSP. PETSc cannot hold a complex one, so that goes to the chain solver itself.
    """

    def __init__(self, system: System, scales: Scales, prefix: str, matrix: BlockMatrix, gauges: int) -> None:
        self.matrix, self.gauges = matrix, gauges
        weights = scales.weights.copy()
        for name in ("point_force", "point_moment"):  # their equations are of the resultants themselves
            weights[system.space.index[name]] = 1 / scales.units[system.space.index[name]]
        self._operator = operator = Operator(matrix, system.distribution, gauges, scales.units, weights)
        self._chain = None
        if np.iscomplexobj(matrix.values):
            self._chain = ChainSolver(operator.matrix, operator.distribution, operator.weights)
        else:
            ksp = PETSc.KSP().create(system.problem.comm)
            ksp.setOptionsPrefix(prefix)
            operator.prepare(ksp)
            ksp.setFromOptions()
            operator.create_matrix()

    def factorise(self, rows: Array, columns: Array) -> None:
        """The present values of the matrix, bordered by these gauges."""
        if self.gauges:
            self._operator.set_border(slice(None), rows, columns)
        if self._chain:
            self._chain.factorise()
        else:
            self._operator.refresh()

    def solve(self, force: Array) -> Array:
        if np.iscomplexobj(force) and not self._chain:
            return self.solve(force.real) + 1j * self.solve(force.imag)
        solver = self._chain or self._operator
        if not self.gauges:
            return solver.solve(force)
        return solver.solve(np.append(force, np.zeros(self.gauges)))[: len(force)]

    def close(self) -> None:
        self._operator.destroy()
