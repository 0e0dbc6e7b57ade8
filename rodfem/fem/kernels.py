"""Compiled forms, and their data as they read it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import ModuleType

import numpy as np
import ufl

from rodfem.algebra import Array
from rodfem.errors import InputError
from rodfem.fem import fused
from rodfem.fem.compiling import compile_form
from rodfem.forms.fields import Fields

UNKNOWNS = ("z", "z_t", "z_tt")


@dataclass(frozen=True)
class Kernel:
    """A compiled form, with the name and size of each coefficient and constant that it reads."""

    address: int
    points: int
    at_points: set[str]
    coefficients: tuple[tuple[str, int], ...]
    constants: tuple[tuple[str, int], ...]
    module: ModuleType  # keeps the code loaded


def compile_kernel(form: ufl.Form, fields: Fields) -> Kernel | None:
    """Compile a form, or load it from the cache on disk. Returns None if it vanishes. Not collective."""
    names = {symbol: name for name, symbol in fields.symbols.items()}
    if any(symbol not in names for symbol in (*form.coefficients(), *form.constants())):
        raise InputError("a load uses a function or constant of its own; pass numbers through rod.value")
    compiled, module = compile_form(form)
    if compiled.form_integral_offsets[1] == 0:
        return None
    used = [form.coefficients()[compiled.original_coefficient_positions[i]] for i in range(compiled.num_coefficients)]
    return Kernel(
        address=int(module.ffi.cast("uintptr_t", compiled.form_integrals[0].tabulate_tensor_float64)),
        points=fields.degree,
        at_points=fields.at_points,
        coefficients=tuple((names[symbol], symbol.ufl_element().dim) for symbol in used),
        constants=tuple((names[symbol], int(np.prod(symbol.ufl_shape))) for symbol in form.constants()),
        module=module,
    )


class Packed:
    """The data of a kernel on some blocks. Arrays are given indexed (component, block, Gauss point).

    Attributes:
        rows: One for each block.
        orders: How many of the unknowns and their rates it needs.
    """

    def __init__(self, kernel: Kernel, blocks: int, data: Mapping[str, Array | float]) -> None:
        self._kernel = kernel
        self.columns, width = _spans(kernel.coefficients)
        self._places, count = _spans(kernel.constants)
        self.rows = np.zeros((blocks, width))
        self._constants = np.zeros(count)
        orders_read = [order for order, name in enumerate(UNKNOWNS) if name in self.columns]
        self.orders = 1 + max(orders_read, default=0)

        # The fused kernel fills in the weight, the factors `a` and the unknowns.
        self._views = {
            name: self._constants[span] for name, span in self._places.items() if name not in ("weight", "a")
        }
        for name, span in self.columns.items():
            if name in kernel.at_points:
                self._views[name] = self.rows[:, span].reshape(blocks, kernel.points, -1).transpose(2, 0, 1)
            elif name not in UNKNOWNS:
                self._views[name] = self.rows[:, span]
        for name, view in self._views.items():
            view[...] = data[name]

    def update(self, data: Mapping[str, Array | float]) -> None:
        for name, numbers in data.items():
            if name in self._views:
                self._views[name][...] = numbers

    def job(self, term: int, rows: Array) -> list[int]:
        """For the fused kernel, with its own `rows` or with copies of them."""
        job = [0] * fused.JOB_SIZE
        job[fused.TERM] = term
        job[fused.KERNEL] = self._kernel.address
        job[fused.DATA] = rows.ctypes.data
        job[fused.COLUMNS] = rows.shape[-1]
        job[fused.CONSTANTS] = self._constants.ctypes.data
        job[fused.CONSTANT_COUNT] = len(self._constants)
        for order, name in enumerate(UNKNOWNS):
            job[fused.FIRST_ORDER + order] = self.columns[name].start if name in self.columns else -1
        job[fused.WEIGHT] = self._places["weight"].start
        job[fused.FACTOR] = self._places["a"].start if "a" in self._places else -1
        return job


@cache
def _spans(sizes: tuple[tuple[str, int], ...]) -> tuple[dict[str, slice], int]:
    """Where each of some named runs stands, and the length of them all."""
    spans = {}
    start = 0
    for name, size in sizes:
        spans[name] = slice(start, start + size)
        start += size
    return spans, start
