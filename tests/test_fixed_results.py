"""A finished result does not change with the objects and the variables that it was made from."""

import sys
from dataclasses import dataclass
from functools import partial
from types import ModuleType, SimpleNamespace

import dolfinx
import numpy as np
import pytest
from cases import ORIGIN, X, Y, Z, cantilever
from mpi4py import MPI

import rodfem as rf

pull = 2.0
settings = sys.modules["settings_of_a_user"] = ModuleType("settings_of_a_user")


def from_a_global(_):
    return pull


class Spring(rf.Load):
    at = "end"
    size = 2.0

    def force(self, rod):
        return rod.value((self.size, 0, 0))


@dataclass
class Data:
    size: float = 2.0

    def value(self, _):
        return self.size


@dataclass(slots=True)
class Slotted:
    size: float = 2.0


def tension(function):
    return rf.Force("end", (function, 0, 0))


def ways():
    """Pairs of a pull of 2 at the end, and what the user does to make it 9."""
    size, table, entries, data, slotted = 2.0, np.array([2.0]), {"size": [2.0]}, Data(), Slotted()
    names, spring, moved = SimpleNamespace(size=2.0), Spring(), Spring()

    def rebind():
        nonlocal size
        size = 9.0

    class Stronger(Spring):
        factor = 1

        def force(self, rod):
            return self.factor * super().force(rod)

    class Reading(Spring):
        def force(self, rod):
            return rod.value((size, 0, 0))

    return {
        "closure": (tension(lambda t: size), rebind),
        "global of a helper": (tension(lambda t: from_a_global(t)), lambda: globals().update(pull=9.0)),
        "array": (tension(rf.along(lambda s: table[0])), lambda: table.fill(9)),
        "default": (tension(lambda t, table=table: table[0]), lambda: table.fill(9)),
        "partial": (tension(partial(np.interp, xp=[0], fp=table)), lambda: table.fill(9)),
        "field": (tension(rf.field(lambda x: size + 0 * x[0])), rebind),
        "nested": (tension(lambda t: entries["size"][0]), lambda: entries["size"].insert(0, 9.0)),
        "method": (tension(data.value), lambda: setattr(data, "size", 9.0)),
        "slots": (tension(lambda t: slotted.size), lambda: setattr(slotted, "size", 9.0)),
        "namespace": (tension(lambda t: names.size), lambda: setattr(names, "size", 9.0)),
        "module": (tension(lambda t: settings.size), lambda: setattr(settings, "size", 9.0)),
        "attribute": (spring, lambda: setattr(spring, "size", 9.0)),
        "class attribute": (Stronger(), lambda: setattr(Stronger, "factor", 4.5)),
        "variable of a method": (Reading(), rebind),
        "place": (moved, lambda: vars(moved).update(size=9.0, at=1 - 1e-6)),
    }


def string(load):
    rod = rf.Rod(rf.line(ORIGIN, X), rf.Section(EI=0.1, GJ=1, rhoA=1))
    return rf.Problem(rod, None, [rf.Pin(0), rf.Pin(1, slides=X)], [load], plane=Z)


def frequencies(tension, count):
    k = np.pi * np.arange(1, count + 1)
    return np.sqrt(tension * k**2 + 0.1 * k**4)


@pytest.mark.parametrize("way", ways())
def test_a_result_keeps_what_it_has_read(way):
    globals()["pull"] = settings.size = 2.0
    load, change = ways()[way]
    state = rf.steady(problem := string(load))
    history = rf.simulate(problem, 0.01, 1e-3)
    change()
    assert rf.steady(problem).tension(0.5) == pytest.approx(9)
    modes = rf.modes(state, 8)
    assert len(modes.state.vertices) > len(state.vertices)
    assert modes.frequencies == pytest.approx(frequencies(2, 8), rel=1e-6)
    assert history.state(0.005).tension(0.5) == pytest.approx(2)


def test_a_run_from_a_state_keeps_its_variables_and_names_one_that_has_changed():
    amplitude = 2.0
    state = rf.steady(string(tension(lambda t: 1 + amplitude * t)))
    assert rf.simulate(state, 1, 1e-3).state(1).tension(0.5) == pytest.approx(3)
    amplitude = 9.0
    with pytest.warns(UserWarning, match="amplitude has changed"):
        assert rf.simulate(state, 1, 1e-3).state(1).tension(0.5) == pytest.approx(3)


def test_a_result_keeps_the_values_of_a_dolfinx_function():
    box = dolfinx.mesh.create_box(MPI.COMM_WORLD, [(-1, -1, -1), (2, 1, 1)], (2, 2, 2))
    function = dolfinx.fem.Function(dolfinx.fem.functionspace(box, ("Lagrange", 1)))
    problem, states = string(tension(rf.field(function))), {}
    for size in (2, 9):
        function.x.array[:] = size
        states[size] = rf.steady(problem)
    function.x.array[:] = 0
    for size in (2, 9, 2):
        assert rf.modes(states[size], 2).frequencies == pytest.approx(frequencies(size, 2), rel=1e-6)


def test_energy_and_momentum_count_bodies_and_fluids():
    rod = rf.Rod(rf.line(ORIGIN, 2 * X), rf.Section(EI=1, GJ=1, rhoA=1), cells=4)
    spinning = rf.Problem(rod, loads=[rf.Body(1, 5, inertia=0.3), rf.InternalFlow(2, 0)], plane=Z)
    history = rf.simulate(spinning, 0.1, velocity=lambda s: (0, 4 + 0.5 * (s - 1), 0), angular_velocity=0.5 * Z)
    state, mass, inertia = history.state(0.1), 2 + 4 + 5, 6 * 2**2 / 12 + 0.3
    assert state.momentum().force == pytest.approx(4 * mass * Y, abs=1e-6)
    assert state.momentum().moment == pytest.approx((4 * mass + 0.5 * inertia) * Z, abs=1e-6)
    assert state.energy().kinetic == pytest.approx((16 * mass + 0.25 * inertia) / 2)
    assert history.energy().kinetic[-1] == pytest.approx(state.energy().kinetic)

    pipe = rf.steady(rf.Problem(rod, 0.1, [rf.Clamp(0)], [rf.InternalFlow(2, 0.4), rf.Body("end", 3)], plane=Z))
    assert pipe.momentum().force == pytest.approx(2 * (0.1 + 2 * 0.5) * X)
    assert pipe.energy().kinetic == pytest.approx(0.1**2 + 2 * 0.5**2)


def test_results_cannot_be_changed():
    load = rf.Parameter(0.1)
    state = rf.steady(cantilever(load * Y, section=rf.Section(EI=1, GJ=1, rhoA=1), plane=Z))
    modes, path, history = rf.modes(state, 2), rf.campbell(state, load, [0.1, 0.2], 2), rf.simulate(state, 0.1)
    arrays = [
        (modes, "eigenvalues"),
        (path, "values"),
        (path, "stable"),
        (history, "times"),
        (history.energy(), "work"),
    ]
    for result, name in [*arrays, (state, "length"), (state, "stable"), (modes, "error"), (history, "stopped")]:
        with pytest.raises(AttributeError):
            setattr(result, name, 0)
    for result, name in arrays:
        before = getattr(result, name).tolist()
        getattr(result, name)[:] = 7 * (name != "stable")
        assert getattr(result, name).tolist() == before
    path.states.clear()
    assert len(path.states) == 2


def test_a_result_tells_how_it_was_found():
    state = rf.steady(problem := cantilever(10 * Y, plane=Z))
    assert [stage.name for stage in state.statistics.stages] == ["load stepping"]
    assert sum(stage.iterations for stage in state.statistics.stages) == state.statistics.iterations > 3
    assert [stage.name for stage in rf.steady(problem, state).statistics.stages] == ["releasing the guess"]
