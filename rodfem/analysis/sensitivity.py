"""Derivatives of a state and of its eigenvalues with respect to a parameter."""

from contextlib import closing
from typing import overload

import numpy as np

from rodfem.analysis.arguments import check_parameter
from rodfem.errors import SolveError, on_every_rank
from rodfem.parts.solution import Solution
from rodfem.results.modes import Modes
from rodfem.results.sensitivity import ModeSensitivity, StateSensitivity
from rodfem.results.state import State
from rodfem.solvers.eigen.derivatives import residual_forces, root_rates
from rodfem.solvers.eigen.pencil import Pencil
from rodfem.solvers.nonlinear.gauged import Gauged
from rodfem.solvers.paths.varied import Varied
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

    with state.solution.task(dynamic=result is not state) as task, closing(Gauged(task, state.solution.x)) as gauged:
        x = state.solution.x
        system = task.system
        varied = Varied(system, parameter, value, abs(value) or 1.0)
        gauged.newton.linearise(x, 1.0)
        rate = -gauged.newton.solve_linear(varied.derivative(x))
        pace = task.scales.sizes(rate).max()
        if not np.isfinite(pace):
            raise SolveError("the state is at a fold or a bifurcation, where it has no derivative")

        # The results are differences along the tangent, which need no further solves.
        amounts = varied.around(1 / max(1, pace))
        width = (amounts[1] - amounts[0]) * varied.unit
        if isinstance(result, State):
            sides = []
            for amount in amounts:
                varied.set(amount)
                sides.append(State(Solution.of(system, task.log, x + amount * rate)))
            return StateSensitivity(sides[0], sides[1], width)

        forces = []
        for amount in amounts:
            varied.set(amount)
            forces.append(residual_forces(system, x + amount * rate, result.roots))
        varied.set(0.0)
        with closing(Pencil(task)) as pencil:
            pencil.linearise(x, gauged.neutral)
            force_rates = (forces[1] - forces[0]) / width
            return ModeSensitivity(root_rates(task, pencil, x, result.roots, len(result), force_rates))
