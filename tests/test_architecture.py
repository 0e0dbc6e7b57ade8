"""The direction of imports, and that a new part needs no change to a solver."""

import ast
import graphlib
import re
from pathlib import Path

import numpy as np
import pytest
from cases import X, Y, Z, span

import rodfem as rf
from rodfem.algebra import dot
from rodfem.core.unknowns import Kind, Role, Unit
from rodfem.fem.terms import built_in
from rodfem.parts import registry
from rodfem.parts.part import Part
from rodfem.parts.sites import Effect

PACKAGE = Path(rf.__file__).parent
BASE = {"algebra", "carrying", "errors", "fixed", "jit", "polynomials", "requirements"}
GENERAL = ["linalg", "core", "solvers"]
LAYERS = ["linalg", "core", "solvers", "values", "forms", "model", "fem", "parts", "adaptive", "queries", "io"]
LAYERS += ["results", "analysis"]
FILES = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
del FILES["__init__"]


def imports(module):
    """Those of the package, also the ones inside functions and those for type checkers."""
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    assert "rodfem" not in names, f"{module} imports the whole package"
    return {name.removeprefix("rodfem.") for name in names if name.startswith("rodfem.")} & FILES.keys()


def layer(module):
    top = module.partition(".")[0]
    return -1 if top in BASE else LAYERS.index(top)


def test_no_import_runs_in_a_circle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in FILES}).static_order()
    assert set(order) == FILES.keys()


def test_imports_lead_downwards():
    assert [(module, used) for module in FILES for used in imports(module) if layer(used) > layer(module)] == []


def test_the_core_and_the_solvers_know_no_rod():
    general = [
        path for module, path in FILES.items() if module.partition(".")[0] in GENERAL and path.stem != "__init__"
    ]
    words = re.compile(r'\b(rod|pulley|obstacle|friction|penalty|spring)\b|\.space\b|\["[rPnM]"\]')
    assert len(general) > 40
    assert [(path.name, found[0]) for path in general if (found := words.search(path.read_text()))] == []


class Sled(rf.Load):
    """A mass of 2 that slides along y, and is tied to every point of the rod by springs of 30 in all."""


def sled(rod):
    (place,), (acceleration,), (virtual,) = (rod.stored("sled", z) for z in (rod.z, rod.z_tt, rod.test))
    stretch = place - dot(rod.r, Y)
    return (30 * stretch * (virtual - dot(rod.dr, Y)) + (2 * acceleration - 1e-3) * virtual) * rod.dx


class Sleds(Part):
    name = "sled"

    def __init__(self, line, items):
        super().__init__(line, items)
        cells = self.sites.cells
        self.bound.append(cells.bind(built_in(sled, cells.fields(self.sites.dynamic)), Effect.OWN))

    @staticmethod
    def takes(item):
        return isinstance(item, Sled)

    @staticmethod
    def scalars(problem):
        return [Kind(Role.POSITION, Unit.LENGTH, measure=1)]


def test_a_part_with_an_unknown_of_its_own_works_in_the_analyses(monkeypatch):
    """The rod is a rigid lever with the inertia 1/3 on a hinge, under a spring of 5 at its end."""
    monkeypatch.setattr(registry, "PARTS", [Sleds, *registry.PARTS])
    monkeypatch.setattr(Sled, "virtual_work", lambda self, rod: rod.dr[0])  # so that it has a form to be surveyed
    problem = span(rf.Section(EI=1e8, GJ=1e8, rhoA=1), [rf.Pin(0)], [Sled(), rf.Spring(1, 5 * Y)], plane=Z)
    stiffness, mass = np.array([[5 + 10, -15], [-15, 30]]), np.diag([1 / 3, 2])
    state = rf.steady(problem)
    assert state.position(1) - X == pytest.approx(np.linalg.solve(stiffness, [0, 1e-3])[0] * Y, abs=1e-8)
    modes = rf.modes(state, 2)
    assert modes.frequencies**2 == pytest.approx(np.sort(np.linalg.eigvals(np.linalg.solve(mass, stiffness))), 1e-5)
    half_period = np.pi / modes.frequencies[0]
    swung = rf.simulate(modes.excite(0, 1e-4), half_period).state(half_period)
    assert swung.position(1)[1] - state.position(1)[1] == pytest.approx(-1e-4, rel=1e-4)
