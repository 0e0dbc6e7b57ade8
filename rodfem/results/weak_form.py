"""The weak form of a state on a DOLFINx mesh, for users who go on with DOLFINx themselves."""

from collections.abc import Callable, Mapping
from typing import Any

import dolfinx
import numpy as np
import ufl

from rodfem.discrete.effects import CELLS
from rodfem.discrete.solution import Solution
from rodfem.errors import InputError
from rodfem.forms.contact import rule_metadata
from rodfem.forms.fields import DOMAIN, CellFields, Fields


class WeakForm:
    """Creating it is collective.

    Attributes:
        space: The mixed function space of all unknowns along the rod.
        z, z_t, z_tt: The unknowns and their rates, as functions in it.
        terms: The UFL form of each effect along the rod, by its name or its load.
        residual: Their sum. It leaves out what acts at points, so its rows there are the forces of those.
    """

    def __init__(self, solution: Solution, mesh: Any) -> None:
        self.mesh, states = mesh, (solution.x, *solution.rates)
        self._cells = np.array(mesh.topology.original_cell_index, dtype=int) - solution.mesh.first
        with solution.revived(dynamic=bool(solution.rates)) as (system, _):
            self._fields = system.cell_fields
            self._data, ids = dict(system.data), system.space.groups[CELLS][0][self._cells]
            self.space = dolfinx.fem.functionspace(mesh, self._fields.z.ufl_element())
            self._unknowns = {name: dolfinx.fem.Function(self.space, name=name) for name in ("z", "z_t", "z_tt")}
            for function, x in zip(self._unknowns.values(), states, strict=False):
                function.x.array[self.space.dofmap.list] = x[ids]
            self.z, self.z_t, self.z_tt = self._unknowns.values()
            self.terms: dict[Any, Any] = {}
            for term in system.terms:
                if term in system.located:
                    term.update(system.located[term].read(solution.x, slopes=True))
                if isinstance(term.compiled.fields, CellFields):
                    form = self._bound(term.compiled.form, term.compiled.fields, {**term.data, "weight": 1.0})
                    key = system.sources.get(term) or term.compiled.name
                    self.terms[key] = self.terms[key] + form if key in self.terms else form
        self.residual = sum(self.terms.values())

    def expression(self, of: Callable[[Fields], Any]) -> Any:
        """What a function makes of the fields that a load is given, as a UFL expression on the mesh."""
        self._fields.values = []
        expression = ufl.as_ufl(of(self._fields))
        if self._fields.values:
            raise InputError("an expression of a state takes plain numbers, and not rod.value")
        return self._replaced(expression, self._fields, self._data)

    def _bound(self, form: Any, fields: Fields, data: Mapping[str, Any]) -> Any:
        (integral,) = ufl.algorithms.expand_derivatives(form).integrals()
        # FFCx names a rule by three digits of a hash, and on x86 those of Basix's two clash at degree 4.
        at_nodes = integral.metadata()["quadrature_rule"] == "GLL"
        rule = rule_metadata(fields.degree, 0) if at_nodes else integral.metadata()
        return self._replaced(integral.integrand(), fields, data) * ufl.Measure("dx", self.mesh, metadata=rule)

    def _replaced(self, expression: Any, fields: Fields, data: Mapping[str, Any]) -> Any:
        symbols = {
            fields.test: ufl.TestFunction(self.space),
            ufl.SpatialCoordinate(DOMAIN): ufl.SpatialCoordinate(self.mesh),
        }
        used = set(ufl.corealg.traversal.traverse_unique_terminals(expression))
        for name, symbol in fields.symbols.items():
            if symbol in used:
                symbols[symbol] = (
                    self._unknowns[name] if name in self._unknowns else self._filled(name, symbol, fields, data[name])
                )
        return ufl.replace(expression, symbols)

    def _filled(self, name: str, symbol: Any, fields: Fields, numbers: Any) -> Any:
        if isinstance(symbol, ufl.Constant):
            return dolfinx.fem.Constant(self.mesh, np.reshape(np.array(numbers, dtype=float), symbol.ufl_shape))
        function = dolfinx.fem.Function(dolfinx.fem.functionspace(self.mesh, symbol.ufl_element()), name=name)
        dofs, size = function.function_space.dofmap.list, int(np.prod(symbol.ufl_shape))
        if name in fields.at_points:
            numbers = np.broadcast_to(numbers, (size, *dofs.shape))[:, self._cells].transpose(1, 2, 0)
        function.x.array.reshape(-1, size)[dofs] = numbers
        return function
