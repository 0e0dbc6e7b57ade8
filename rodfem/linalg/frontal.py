"""Frontal LU factorisation of a chain of dense blocks, with threshold pivoting, real or complex.

The blocks are added in order to a small dense front. An unknown is eliminated once its last block has
passed, if a pivot for it is large enough against its whole column; else it waits in the front. That
waiting is what carries the undetermined tension of a straight inextensible piece on to where it is
determined. Unknowns that are marked as kept stay in the front, which ends as their Schur complement.
"""

import numpy as np

from rodfem.algebra import Array
from rodfem.jit import compiled_loop

THRESHOLD = 0.9  # with less, the entries grow from cell to cell where a stiff term holds each of them
ROW, COLUMN, LOWER_END, UPPER_END = range(4)  # what is recorded for each pivot
PIVOT_FIELDS = 4
GOES_ON, SINGULAR, FULL = range(3)
NEVER = np.iinfo(np.int32).max
SPARSE_ROW = 3  # a pivot's row is applied by its nonzero entries alone if fewer than one in so many are


@compiled_loop()
def lifetimes(ids: Array, blocks: Array, kept: Array) -> tuple[Array, int]:
    """The last block of each unknown, and the most unknowns that are between first and last at one time."""
    last = np.full(len(kept), -1, np.int32)
    seen = np.zeros(len(kept), np.bool_)
    for b in range(len(blocks)):
        for unknown in ids[blocks[b, 0] : blocks[b, 0] + blocks[b, 1]]:
            last[unknown] = NEVER if kept[unknown] else b

    alive = widest = 0
    for b in range(len(blocks)):
        leaving = 0
        for unknown in ids[blocks[b, 0] : blocks[b, 0] + blocks[b, 1]]:
            if not seen[unknown]:
                alive += 1
            if last[unknown] == b:
                leaving += 1
            seen[unknown] = True
        widest = max(widest, alive)
        alive = max(0, alive - leaving)
    return last, widest


@compiled_loop(error_model="numpy", fastmath={"contract"})
def factorise(
    ids: Array,
    arrivals: Array,
    blocks: Array,
    values: Array,
    last: Array,
    border_rows: Array,
    border_columns: Array,
    weights: Array,
    front: Array,
    rows: Array,
    columns: Array,
    pivots: Array,
    inverses: Array,
    entries: Array,
    indices: Array,
    places_of: Array,
    counts: Array,
    first: int,
    stop: int,
) -> int:
    """Add the blocks from `first`, which is -1 at the start, to `stop`. Returns `GOES_ON`, `SINGULAR` or `FULL`.

    Args:
        arrivals: The `ids` of each block in the order in which they enter the front. The last are eliminated first.
        blocks: For each block, its start in `ids`, its size and its start in `values`.
        border_rows, border_columns: Dense rows and columns of the last unknowns.
        weights: Factors that make the rows comparable in the choice of pivots.
        front, rows, columns: The zeroed front, and the unknowns of its rows and columns.
        pivots, inverses, entries, indices: The factors; `entries` and `indices` hold L and U as two rows.
        places_of: The row and the column of each unknown in the front, or -1.
        counts: The size of the front, and the numbers of pivots and of entries in L and in U so far.
    """
    size = len(last)
    width = len(front)
    borders = len(border_rows)
    row_of, column_of = places_of[0], places_of[1]
    lower, upper = entries[0], entries[1]
    lower_index, upper_index = indices[0], indices[1]

    waiting_weight = np.zeros(width)
    ready_weight = np.zeros(width)
    pivot_row = np.zeros(width, front.dtype)
    places = np.zeros(width, np.uint32)
    n, done, lower_end, upper_end = counts[0], counts[1], counts[2], counts[3]
    status = GOES_ON

    for b in range(first, stop):
        # New unknowns enter the front. Those of the borders do so first, as block -1.
        if b >= 0:
            block = ids[blocks[b, 0] : blocks[b, 0] + blocks[b, 1]]
            arriving = arrivals[blocks[b, 0] : blocks[b, 0] + blocks[b, 1]]
        else:
            block = np.arange(size - borders, size).astype(ids.dtype)
            arriving = block
        for unknown in arriving:
            if row_of[unknown] < 0:
                row_of[unknown] = column_of[unknown] = n
                rows[n] = columns[n] = unknown
                for k in range(borders):
                    front[row_of[size - borders + k] if b >= 0 else k, n] += border_rows[k, unknown]
                    front[n, column_of[size - borders + k] if b >= 0 else k] += border_columns[k, unknown]
                n += 1
        if b < 0:
            continue

        # Add the block's entries.
        m = len(block)
        for j in range(m):
            places[j] = column_of[block[j]]
        for i in range(m):
            target = front[row_of[block[i]]]
            source = values[blocks[b, 2] + i * m :]
            for j in range(m):
                target[places[j]] += source[j]

        # A row is ready once its last block has passed. Products with that truth keep this loop free of branches.
        waiting = 0
        for i in range(n):
            ready = last[rows[i]] <= b
            waiting += not ready
            weight = weights[rows[i]]
            ready_weight[i] = weight * ready
            waiting_weight[i] = weight * (not ready)
        if max(lower_end, upper_end) + n * n > len(lower):
            return FULL

        # Sweep the columns from the last to the first for pivots, again and again. If a sweep finds none and too
        # many unknowns are left, the best of the refused pivots is forced.
        j = n
        progress = False
        forced = False
        best_ratio = 0.0
        best_column = -1
        while n > waiting:
            j -= 1
            if j < 0:
                # By rank, no more unknowns need to wait for a pivot than there are rows still incomplete.
                forced = not progress
                if forced and (n <= 2 * waiting or best_column < 0):
                    break
                j = best_column if forced else n - 1
                progress = False
                best_ratio = 0.0
                best_column = -1
            if last[columns[j]] > b:
                continue

            # The largest entry of the column in a ready row, and its rival in a row that waits.
            i = -1
            largest = 0.0
            rival = 0.0
            for k in range(n):
                magnitude = abs(front[k, j].real) + abs(front[k, j].imag)
                rival = max(rival, magnitude * waiting_weight[k])
                if magnitude * ready_weight[k] > largest:
                    i = k
                    largest = magnitude * ready_weight[k]
            if i < 0:
                continue
            if largest < THRESHOLD * rival and not forced:
                if largest > best_ratio * rival:
                    best_ratio = largest / rival
                    best_column = j
                continue

            # The last row and column take the places of the pivot's, so that the front stays compact.
            n -= 1
            pivots[done, ROW], pivots[done, COLUMN] = rows[i], columns[j]
            inverse = inverses[done] = 1 / front[i, j]
            target, source = front[i], front[n]
            for k in range(n + 1):
                pivot_row[k] = target[k]
                target[k] = source[k]
            source[: n + 1] = 0
            pivot_row[j] = pivot_row[n]
            rows[i], columns[j] = rows[n], columns[n]
            row_of[rows[i]], column_of[columns[j]] = i, j
            ready_weight[i], waiting_weight[i] = ready_weight[n], waiting_weight[n]

            # Record the row of U. A zero is overwritten by the next entry, which spares a branch.
            filled = 0
            for k in range(n):
                entry, column = pivot_row[k], columns[k]
                upper[upper_end + filled] = entry
                upper_index[upper_end + filled] = column
                places[filled] = k
                filled += entry != 0

            # Record the column of L, and update the other rows.
            for r in range(n):
                factor = front[r, j]
                front[r, j] = front[r, n]
                front[r, n] = 0
                if factor != 0:
                    factor *= inverse
                    lower[lower_end], lower_index[lower_end] = factor, rows[r]
                    lower_end += 1
                    if SPARSE_ROW * filled < n:
                        for k in range(filled):
                            front[r, places[k]] -= factor * pivot_row[places[k]]
                    else:
                        for k in range(n):
                            front[r, k] -= factor * pivot_row[k]
            upper_end += filled
            pivots[done, LOWER_END], pivots[done, UPPER_END] = lower_end, upper_end
            done += 1
            progress = True
            forced = False
        if n > 2 * waiting:
            status = SINGULAR
            break
    counts[0], counts[1], counts[2], counts[3] = n, done, lower_end, upper_end
    return status


@compiled_loop(fastmath={"contract"})
def forward(pivots: Array, entries: Array, indices: Array, rhs: Array) -> None:
    """Apply the row operations to `rhs`."""
    start = np.uint64(0)
    for p in range(len(pivots)):
        value = rhs[pivots[p, ROW]]
        end = np.uint64(pivots[p, LOWER_END])
        for k in range(start, end):
            rhs[indices[0, k]] -= entries[0, k] * value
        start = end


@compiled_loop(fastmath={"contract", "reassoc"})
def backward(pivots: Array, entries: Array, indices: Array, inverses: Array, rhs: Array, x: Array) -> None:
    """Find the eliminated unknowns in `x` from those that were left in the front."""
    for p in range(len(pivots) - 1, -1, -1):
        total = rhs[pivots[p, ROW]]
        start = np.uint64(pivots[p - 1, UPPER_END] if p else 0)
        end = np.uint64(pivots[p, UPPER_END])
        for k in range(start, end):
            total -= entries[1, k] * x[indices[1, k]]
        x[pivots[p, COLUMN]] = total * inverses[p]


@compiled_loop(fastmath={"contract", "reassoc"})
def add_product(ids: Array, blocks: Array, values: Array, x: Array, y: Array) -> None:
    """Add the product of the blocks with `x` to `y`."""
    gathered = np.empty(blocks[:, 1].max() if len(blocks) else 0, x.dtype)
    for b in range(len(blocks)):
        m = blocks[b, 1]
        block = ids[blocks[b, 0] :]
        for j in range(m):
            gathered[j] = x[block[j]]
        for i in range(m):
            row = values[blocks[b, 2] + i * m :]
            total = y[block[i]]
            for j in range(m):
                total += row[j] * gathered[j]
            y[block[i]] = total
