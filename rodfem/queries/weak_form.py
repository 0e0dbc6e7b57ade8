"""The weak form of a state on a DOLFINx mesh, for users who go on with DOLFINx themselves."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import zip_longest
from typing import Any
from weakref import ref

import dolfinx
import numpy as np
import ufl
from ufl.core.expr import Expr

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fem.space import CELLS
from rodfem.forms.contact import rule_metadata
from rodfem.forms.fields import DOMAIN, Fields
from rodfem.parts.solution import Solution
from rodfem.queries.functions import dolfinx_mesh, dolfinx_space
from rodfem.queries.sharing import Holder, shared


class WeakForm(Holder["_Forms"]):
    """Creating it is collective.

    Attributes:
        mesh: That of the state's functions.
        space: The mixed function space of all unknowns along the rod.
        z, z_t, z_tt: The unknowns and their rates, as functions in it.
        terms: The UFL form of each effect along the rod, by its name or its load.
        residual: Their sum. It leaves out what acts at points, so its rows there are the forces of those.
    """

    mesh = property(lambda self: self._held().mesh)
    space = property(lambda self: self._held().space)
    z = property(lambda self: self._held().unknowns["z"])
    z_t = property(lambda self: self._held().unknowns["z_t"])
    z_tt = property(lambda self: self._held().unknowns["z_tt"])
    terms = property(lambda self: self._held().terms)
    residual = property(lambda self: self._held().residual)

    def __init__(self, solution: Solution, mesh: dolfinx.mesh.Mesh) -> None:
        self._solution = solution
        self._identity = object()
        self._given_mesh = ref(mesh)
        super().__init__(solution.mesh.comm)

    def _make(self) -> "_Forms":
        solution = self._solution
        mesh = self._given_mesh()
        if any(self._comm.allgather(mesh is None)):
            mesh = dolfinx_mesh(solution.mesh.stretched(solution.flow.growth))
        return _Forms(solution, mesh, self._identity)

    def expression(self, of: Callable[[Fields], Expr | float]) -> Expr:
        """What a function makes of the fields that a load is given, as a UFL expression on the mesh."""
        return self._held().expression(of)


class _Forms:
    """Args:
    identity: Forms that are made again with the same one have the same unknowns, if a user still has those.
    """

    def __init__(self, solution: Solution, mesh: dolfinx.mesh.Mesh, identity: object) -> None:
        self.mesh = mesh
        self._chain = solution.mesh
        self._cells = np.array(mesh.topology.original_cell_index, dtype=int) - solution.mesh.first
        with solution.revived(dynamic=bool(solution.rates)) as system:
            self._fields = system.sites.cells.fields(system.sites.dynamic)
            self._data = dict(system.line.data)
            ids = system.space.groups[CELLS][0][self._cells]
            self.space = dolfinx_space(self._chain, mesh, self._fields.z.ufl_element())

            def unknown(name: str, x: Array | None) -> dolfinx.fem.Function:
                function = dolfinx.fem.Function(self.space, name=name)
                if x is not None:
                    function.x.array[self.space.dofmap.list] = x[ids]
                return function

            self.unknowns = {
                name: shared(self._chain.comm, (identity, id(mesh), name), partial(unknown, name, x))
                for name, x in zip_longest(("z", "z_t", "z_tt"), (solution.x, *solution.rates))
            }

            self.terms: dict[object, ufl.Form] = {}
            system.read_state(solution.x, slopes=True)
            for term in system.sites.cells.terms:
                if term in system.terms:
                    form = self._bound(term.compiled.form, term.compiled.fields, {**term.data, "weight": 1.0})
                    key = term.source or term.compiled.name
                    self.terms[key] = self.terms[key] + form if key in self.terms else form
        self.residual = sum(self.terms.values())

    def expression(self, of: Callable[[Fields], Expr | float]) -> Expr:
        self._fields.values = []
        expression = ufl.as_ufl(of(self._fields))
        if self._fields.values:
            raise InputError("an expression of a state takes plain numbers, and not rod.value")
        return self._replaced(expression, self._fields, self._data)

    def _bound(self, form: ufl.Form, fields: Fields, data: Mapping[str, Any]) -> ufl.Form:
        (integral,) = ufl.algorithms.expand_derivatives(form).integrals()
        # FFCx names a rule by three digits of a hash, and on x86 those of Basix's two clash at degree 4.
        at_nodes = integral.metadata()["quadrature_rule"] == "GLL"
        rule = rule_metadata(fields.degree, 0) if at_nodes else integral.metadata()
        return self._replaced(integral.integrand(), fields, data) * ufl.Measure("dx", self.mesh, metadata=rule)

    def _replaced(self, expression: Expr, fields: Fields, data: Mapping[str, Any]) -> Expr:
        symbols = {
            fields.test: ufl.TestFunction(self.space),
            ufl.SpatialCoordinate(DOMAIN): ufl.SpatialCoordinate(self.mesh),
        }
        used = set(ufl.corealg.traversal.traverse_unique_terminals(expression))
        for name, symbol in fields.symbols.items():
            if symbol not in used:
                continue
            if name in self.unknowns:
                symbols[symbol] = self.unknowns[name]
            else:
                symbols[symbol] = self._filled(name, symbol, fields, data[name])
        return ufl.replace(expression, symbols)

    def _filled(self, name: str, symbol: Expr, fields: Fields, numbers: Array | float) -> Expr:
        if isinstance(symbol, ufl.Constant):
            return dolfinx.fem.Constant(self.mesh, np.reshape(np.array(numbers, dtype=float), symbol.ufl_shape))
        function = dolfinx.fem.Function(dolfinx_space(self._chain, self.mesh, symbol.ufl_element()), name=name)
        dofs = function.function_space.dofmap.list
        size = int(np.prod(symbol.ufl_shape))
        if name in fields.at_points:
            numbers = np.broadcast_to(numbers, (size, *dofs.shape))[:, self._cells].transpose(1, 2, 0)
        function.x.array.reshape(-1, size)[dofs] = numbers
        return function
