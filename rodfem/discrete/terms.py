"""Terms of the residual with their Jacobians, built and compiled once per process and structure."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

import ufl

from rodfem.algebra import Array
from rodfem.discrete.assembly import Assembler, Kernel, Piece, compile_kernel
from rodfem.errors import InputError
from rodfem.forms.fields import Fields
from rodfem.model.loads import Load
from rodfem.model.values import Quantity


class CompiledTerm:
    """A weighted form `F(z, z_t, z_tt)` and `a0 ∂F/∂z + a1 ∂F/∂z_t + a2 ∂F/∂z_tt`, or a bilinear form alone."""

    def __init__(self, form: Any, fields: Fields) -> None:
        self.form, self.fields = fields.constant("weight") * form, fields

    def reads(self, name: str) -> bool:
        return any(symbol is self.fields.symbols.get(name) for symbol in self.form.coefficients())

    @cached_property
    def residual(self) -> Kernel | None:
        return compile_kernel(self.form, self.fields) if len(self.form.arguments()) == 1 else None

    @cached_property
    def jacobian(self) -> Kernel | None:
        fields, form = self.fields, self.form
        if len(form.arguments()) == 2:
            return compile_kernel(form, fields)
        unknowns = (fields.z, fields.z_t, fields.z_tt)
        parts = [
            ufl.derivative(fields.constant("a", 3)[i] * form if fields.dynamic else form, z, fields.trial)
            for i, z in enumerate(unknowns[: 3 if fields.dynamic else 1])
            if z in form.coefficients()
        ]
        return compile_kernel(sum(parts[1:], parts[0]), fields) if parts else None


@cache
def built_in(effect: Callable[[Any], Any], fields: Fields) -> CompiledTerm:
    return CompiledTerm(effect(fields), fields)


_loads: dict[Any, CompiledTerm] = {}


def of_load(load: Load, fields: Fields, rotary: bool) -> tuple[CompiledTerm, dict[str, Quantity]]:
    """The term of a load, and its values by the names of their symbols.

    The expression identifies the term, not the class: a number that a load writes into its UFL then
    costs a compilation, but is never stale.
    """
    fields.values, fields.rotary = [], rotary
    try:
        form = -ufl.as_ufl(load.virtual_work(fields)) * fields.dx
        arguments = form.arguments()
    except InputError as error:
        raise InputError(f"{load}: {error}") from error
    except Exception as error:
        raise InputError(f"{load} did not give a UFL form: {error!r}") from error
    if arguments != (fields.test,):
        raise InputError(f"{load} does no virtual work: give it a force, a moment or an energy")
    key = (fields, form.signature(), form.coefficients(), tuple(form.constants()))
    if key not in _loads:
        _loads[key] = CompiledTerm(form, fields)
    return _loads[key], {f"value {i} {value.size}": value for i, value in enumerate(fields.values)}


class Term:
    """A compiled term with its data, on one group of blocks. With no piece it belongs to other ranks."""

    def __init__(self, compiled: CompiledTerm, piece: Piece | None, group: int, data: Mapping[str, Any]) -> None:
        self.group = group
        self._assemblers = [
            Assembler(kernel, piece, data) if kernel and piece else None
            for kernel in (compiled.residual, compiled.jacobian)
        ]

    def update(self, data: Mapping[str, Any]) -> None:
        for assembler in self._assemblers:
            if assembler:
                assembler.update(data)

    @property
    def residual(self) -> Assembler | None:
        return self._assemblers[0]

    def assembles(self, rank: int) -> bool:
        """Whether this rank has a part of the term's residual (1) or Jacobian (2)."""
        return self._assemblers[rank - 1] is not None

    def add(self, blocks: Array, inputs: Mapping[str, Any]) -> None:
        """Add the residual to blocks of vectors, or the Jacobian to blocks of matrices."""
        if assembler := self._assemblers[blocks.ndim - 2]:
            assembler.add(blocks, inputs)
