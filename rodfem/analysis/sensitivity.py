"""Derivatives of a state and of its eigenvalues with respect to a parameter."""

from typing import overload

import numpy as np

from rodfem.algebra import Array
from rodfem.core.log import Statistics
from rodfem.core.scales import Scales
from rodfem.core.system import System
from rodfem.errors import SolveError, on_every_rank
from rodfem.linalg.chain import BlockMatrix, ChainSolver
from rodfem.linalg.solver import Operator, option_prefix
from rodfem.results.modes import Modes
from rodfem.results.sensitivity import ModeSensitivity, StateSensitivity
from rodfem.results.state import State
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.eigen.spectrum import quiet
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.paths.arclength import Varied, check_parameter
from rodfem.values.checks import instance
from rodfem.values.expressions import Parameter


@overload
def sensitivity(result: State, parameter: Parameter) -> StateSensitivity: ...
@overload
def sensitivity(result: Modes, parameter: Parameter) -> ModeSensitivity: ...
def sensitivity(result: State | Modes, parameter: Parameter) -> StateSensitivity | ModeSensitivity:
    """The derivative of a state, by one more linear solve, or of its modes, by one more for each. Collective."""
    instance(result, "the first argument of sensitivity", State | Modes, "a State or the result of rf.modes")
    state = result if isinstance(result, State) else result.state
    with on_every_rank(state.problem.comm):
        value = check_parameter(state, parameter)
    with (
        state.solution.revived(dynamic=result is not state) as (system, readings),
        option_prefix(None) as prefix,
        quiet() as stack,
    ):
        x, varied = state.solution.x, Varied(system, readings, parameter, abs(value) or 1.0)
        scales = Scales(system, x)
        gauged = Gauged(system, scales, x, prefix, Statistics())
        stack.callback(gauged.close)
        gauged.newton.linearise(x, 1.0)
        rate = -gauged.newton.solve_linear(varied.derivative(x))
        pace = scales.sizes(rate).max()
        if not np.isfinite(pace):
            raise SolveError("the state is at a fold or a bifurcation, where it has no derivative")
        # The results are differences along the tangent, which need no further solves.
        amounts = varied.around(1 / max(1, pace))
        width = (amounts[1] - amounts[0]) * varied.unit
        if isinstance(result, State):
            before, after = (varied.state(x + amount * rate, amount, state.statistics) for amount in amounts)
            return StateSensitivity(before, after, width)
        pencil = Pencil(system, scales, prefix)
        pencil.linearise(x, gauged.neutral)
        changes = np.zeros_like(result.all_vectors)
        for amount, sign in zip(amounts, (-1, 1), strict=True):
            varied.set(amount)
            for power, factors in enumerate(np.eye(3)):
                matrix = system.linearised(x + amount * rate, a=factors)
                for i, (root, vector) in enumerate(zip(result.all_eigenvalues, result.all_vectors, strict=True)):
                    changes[i] += sign * root**power * matrix.multiply(vector) / width
        varied.set(0.0)
        return ModeSensitivity(_rates(system, scales, pencil, x, result, changes))


def _rates(system: System, scales: Scales, pencil: Pencil, x: Array, modes: Modes, changes: Array) -> Array:
    """Solve `Q x' + λ' (∂Q/∂λ) x = −Q' x`, bordered by all the modes of a repeated root."""
    assert pencil.M is not None
    distribution, roots = system.distribution, modes.all_eigenvalues
    K, C, M = (system.linearised(x, a=factors).values.copy() for factors in np.eye(3))
    shifted = BlockMatrix(system.space.groups, complex)
    rates, done = np.zeros(len(roots), complex), np.zeros(len(roots), bool)
    for first, root in enumerate(roots[: len(modes.eigenvalues)]):
        if done[first]:
            continue
        same = np.flatnonzero(np.abs(roots - root) <= 1e-7 * abs(root))
        shifted.values[:] = K + root * C + root**2 * M
        vectors, (rows, columns) = modes.all_vectors[same], pencil.gauges()
        slopes = [distribution.add_shares(pencil.C.multiply(v) + 2 * root * pencil.M.multiply(v)) for v in vectors]
        operator = Operator(shifted, distribution, len(same) + len(rows), scales.units, scales.weights)
        operator.set_border(
            slice(None), np.vstack([rows, vectors.conj() * pencil.metric]), np.vstack([columns, slopes])
        )
        solver = ChainSolver(operator.matrix, operator.distribution, operator.weights)
        solver.factorise()
        padding = np.zeros(len(operator.rows))
        coupling = [solver.solve(np.append(-distribution.add_shares(changes[i]), padding))[-len(same) :] for i in same]
        if not np.isfinite(coupling).all():
            raise SolveError(f"the eigenvalue {root:.6g} is where two modes meet, and has no derivative")
        split = np.linalg.eigvals(coupling)
        rates[same], done[same] = split[np.lexsort((split.real, split.imag))], True
    return rates[: len(modes.eigenvalues)]
