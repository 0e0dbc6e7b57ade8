"""Terms of the residual with their Jacobians, built and compiled once per process and structure."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import ufl

from rodfem.errors import InputError
from rodfem.fem.kernels import Kernel, compile_kernel
from rodfem.fem.mesh import DEFAULT_DEGREE
from rodfem.forms.fields import CellFields, Fields, PointFields, shared_fields
from rodfem.forms.layout import Layout
from rodfem.forms.stress import stress_of
from rodfem.model.loads import Load
from rodfem.values.checks import Immutable
from rodfem.values.quantity import Quantity


class CompiledTerm:
    """A weighted form `F(z, z_t, z_tt)` and `a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`, or a bilinear form alone."""

    def __init__(self, form: ufl.Form, fields: Fields, name: str = "load", differentiated: bool = True) -> None:
        self.form = fields.constant("weight") * form
        self.fields = fields
        self.name = name
        self._unweighted = form
        self._differentiated = differentiated

    def reads(self, name: str) -> bool:
        return any(symbol is self.fields.symbols.get(name) for symbol in self.form.coefficients())

    @cached_property
    def residual(self) -> Kernel | None:
        return compile_kernel(self.form, self.fields) if len(self.form.arguments()) == 1 else None

    @cached_property
    def stress(self) -> "CompiledTerm | None":
        """For a load along the rod, the term of its share in the resultants, if it has one."""
        assert isinstance(self.fields, CellFields)
        form = stress_of(self._unweighted, self.fields)
        return None if form is None else CompiledTerm(form, self.fields, differentiated=False)

    @cached_property
    def jacobian(self) -> Kernel | None:
        fields, form = self.fields, self.form
        if not self._differentiated:
            return None
        if len(form.arguments()) == 2:
            return compile_kernel(form, fields)

        unknowns = (fields.z, fields.z_t, fields.z_tt) if fields.dynamic else (fields.z,)
        parts = []
        for order, z in enumerate(unknowns):
            if z in form.coefficients():
                scaled = fields.constant("a", 3)[order] * form if fields.dynamic else form
                parts.append(ufl.derivative(scaled, z, fields.trial))
        if not parts:
            return None
        return compile_kernel(sum(parts[1:], parts[0]), fields)


@cache
def built_in(effect: Callable[[Any], ufl.Form], fields: Fields) -> CompiledTerm:
    return CompiledTerm(effect(fields), fields, effect.__name__)


_loads: dict[tuple[object, ...], CompiledTerm] = {}
_built_in_loads: dict[tuple[object, ...], tuple[CompiledTerm, dict[str, str]]] = {}


def of_load(load: Load, fields: Fields, rotary: bool) -> tuple[CompiledTerm, dict[str, Quantity]]:
    """The term of a load, and its values by the names of their symbols.

    The expression identifies the term, not the class: a number that a load writes into its UFL then
    costs a compilation, but is never stale.
    """
    if not _is_built_in(load):
        return _from_expression(load, fields, rotary)

    # A built-in load writes no numbers into its UFL, so its class and its options identify the term.
    own = {name: value for name, value in vars(load).items() if name != "at"}
    options = (value.spatial if isinstance(value, Quantity) else value for value in own.values())
    key = (type(load), fields, rotary, *options)
    if key not in _built_in_loads:
        compiled, values = _from_expression(load, fields, rotary)
        attributes = {id(value): name for name, value in own.items()}
        _built_in_loads[key] = compiled, {symbol: attributes[id(value)] for symbol, value in values.items()}
    compiled, names = _built_in_loads[key]
    return compiled, {symbol: own[name] for symbol, name in names.items()}


def values_of(load: Load) -> list[Quantity]:
    """Those of a user's own load are found from its form, since they need not be attributes."""
    if _is_built_in(load):
        return [value for value in vars(load).values() if isinstance(value, Quantity)]
    # Any fields that have everything will do to see what it asks for.
    fields: Fields
    if load.at is None:
        fields = shared_fields(CellFields, DEFAULT_DEGREE, Layout(planar=False), True)
    else:
        fields = shared_fields(PointFields, Layout(planar=False), True, False)
    fields.values = []
    fields.rotary = True
    _virtual_work(load, fields)
    return fields.values


def _is_built_in(load: Load) -> bool:
    return type(load).__module__.startswith("rodfem.") and isinstance(load, Immutable)


def _virtual_work(load: Load, fields: Fields) -> ufl.Form:
    try:
        return -ufl.as_ufl(load.virtual_work(fields)) * fields.dx
    except InputError as error:
        raise InputError(f"{load}: {error}") from error
    except Exception as error:
        raise InputError(f"{load} did not give a UFL form: {error!r}") from error


def _from_expression(load: Load, fields: Fields, rotary: bool) -> tuple[CompiledTerm, dict[str, Quantity]]:
    fields.values = []
    fields.rotary = rotary
    form = _virtual_work(load, fields)
    if form.arguments() != (fields.test,):
        raise InputError(f"{load} does no virtual work: give it a force, a moment or an energy")
    key = (fields, form.signature(), form.coefficients(), tuple(form.constants()))
    if key not in _loads:
        _loads[key] = CompiledTerm(form, fields)
    return _loads[key], {f"value {i} {value.size}": value for i, value in enumerate(fields.values)}
