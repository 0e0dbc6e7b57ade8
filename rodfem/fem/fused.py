"""The one kernel that DOLFINx is given. In each cell it calls the kernels of all terms, which FFCx has compiled.

On a small mesh a call from Python costs more than a kernel, and on a large one DOLFINx would clear and add a block for
each. One form for the sum of the terms would spare that too, but each new sum would have to be compiled.

What to call stands in a plan of integers, which DOLFINx passes on as the constants of the form.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from rodfem.jit import compiled_callback

# The entries of a plan: the addresses of its arrays, and then their sizes.
IDS, STATES, WEIGHTS, FACTORS, JOBS, BOUNDS, BLOCKS, WIDTH, COPIES, UNKNOWNS, TERMS, JOB_COUNT, SHARED = range(13)
PLAN_SIZE = 13
# The entries of a job. The last five are places in its data and in its constants, or -1.
TERM, KERNEL, DATA, COLUMNS, CONSTANTS, CONSTANT_COUNT = range(6)
FIRST_ORDER = 6  # the first of three, one for each order
WEIGHT = 9
FACTOR = 10
JOB_SIZE = 11
ORDERS = 3  # the unknowns and their two rates
BYTES_PER_NUMBER = 8


@intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], target.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@intrinsic
def _call(context: Any, kernel: Any, entries: Any, data: Any, constants: Any, coordinates: Any) -> Any:
    """A kernel of a cell reads none of its further arguments, of which DOLFINx 0.9 has two and later ones three."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = target.get_value_type(types.voidptr)
        function = builder.inttoptr(arguments[0], ir.FunctionType(ir.VoidType(), [pointer] * 7).as_pointer())
        builder.call(function, [*arguments[1:], *[pointer(None)] * 3])
        return target.get_dummy_value()

    return types.none(types.int64, types.voidptr, types.voidptr, types.voidptr, types.voidptr), generate


def _all_terms(entries: Any, number: Any, constants: Any, coordinates: Any, entity: Any, permutation: Any) -> None:
    plan = carray(constants, PLAN_SIZE, np.int64)
    copy, block = divmod(int(carray(number, 1, np.float64)[0]), plan[BLOCKS])
    ids = carray(_pointer(plan[IDS]), (plan[BLOCKS], plan[WIDTH]), np.int32)[block]
    states = carray(_pointer(plan[STATES]), (ORDERS, plan[COPIES], plan[UNKNOWNS]), np.float64)
    weights = carray(_pointer(plan[WEIGHTS]), plan[TERMS], np.float64)
    factors = carray(_pointer(plan[FACTORS]), ORDERS, np.float64)
    jobs = carray(_pointer(plan[JOBS]), (plan[JOB_COUNT], JOB_SIZE), np.int64)
    bounds = carray(_pointer(plan[BOUNDS]), plan[BLOCKS] + 1, np.int64)

    if plan[SHARED]:  # all cells share their terms, which have a row of data for each
        first = 0
        last = len(jobs)
        row = copy * plan[BLOCKS] + block
    else:  # a point has its own terms
        first = bounds[block]
        last = bounds[block + 1]
        row = copy

    for job in jobs[first:last]:
        weight = weights[job[TERM]]
        if job[FACTOR] < 0:  # it has no rates
            weight *= factors[0]
        if weight == 0:
            continue
        own_constants = carray(_pointer(job[CONSTANTS]), job[CONSTANT_COUNT], np.float64)
        own_constants[job[WEIGHT]] = weight
        address = job[DATA] + BYTES_PER_NUMBER * row * job[COLUMNS]
        data = carray(_pointer(address), job[COLUMNS], np.float64)
        for order in range(ORDERS):
            if job[FACTOR] >= 0:
                own_constants[job[FACTOR] + order] = factors[order]
            start = job[FIRST_ORDER + order]
            if start >= 0:
                for i in range(len(ids)):
                    data[start + i] = states[order, copy, ids[i]]
        _call(job[KERNEL], entries, _pointer(address), _pointer(job[CONSTANTS]), coordinates)


@cache
def fused_kernel() -> Any:
    return compiled_callback(types.void(*[types.voidptr] * 6), _all_terms)
