"""The chain solver against a dense solve, on any number of ranks."""

import numpy as np
import pytest
from mpi4py import MPI

from rodfem.linalg.chain import BlockMatrix, ChainSolver
from rodfem.linalg.distribution import Distribution

COMM = MPI.COMM_WORLD


def distribute(blocks, size, rows, columns):
    """This rank's run of the `(unknowns, values)` blocks, and the global numbers of its unknowns."""
    runs = np.array_split(np.arange(len(blocks)), COMM.size)
    border = np.arange(size - len(rows), size)
    held = [np.unique(np.concatenate([border, *(blocks[b][0] for b in run)])) for run in runs]
    interface = np.union1d(np.flatnonzero(np.bincount(np.concatenate(held)) > 1), border)
    mine, earlier = held[COMM.rank], np.concatenate([[], *held[: COMM.rank]])
    shared = np.flatnonzero(np.isin(mine, interface))
    slots, ghost = np.searchsorted(interface, mine[shared]), np.isin(mine[shared], earlier)
    groups = [(np.searchsorted(mine, blocks[b][0])[None], np.array([b])) for b in runs[COMM.rank]]
    matrix = BlockMatrix(groups, rows.dtype)
    for target, b in zip(matrix.blocks, runs[COMM.rank], strict=True):
        target[0] = blocks[b][1]
    owned = ~np.isin(mine, earlier)
    matrix.border_rows, matrix.border_columns = (np.ascontiguousarray(a[:, mine] * owned) for a in (rows, columns))
    return matrix, Distribution(COMM, len(mine), shared, slots, ghost, len(interface)), mine


def check(blocks, size, rows, columns):
    dense = np.zeros((size, size), rows.dtype)
    for ids, values in blocks:
        dense[np.ix_(ids, ids)] += values
    dense[size - len(rows) :] += rows
    dense[:, size - len(rows) :] += columns.T
    matrix, distribution, mine = distribute(blocks, size, rows, columns)
    solver, x = ChainSolver(matrix, distribution, np.ones(len(mine))), np.cos(np.arange(size))
    assert solver.factorise()
    rhs = (dense @ x)[mine]
    assert distribution.add_shares(matrix.multiply(x[mine])) == pytest.approx(rhs)
    assert solver.solve(rhs) == pytest.approx(x[mine], abs=1e-13 * np.linalg.cond(dense))


@pytest.mark.parametrize("kind", [float, complex])
@pytest.mark.parametrize("borders", [0, 3])
@pytest.mark.parametrize(("cells", "closed", "coupled"), [(2, False, False), (23, True, False), (23, True, True)])
def test_cells_of_any_size_with_borders_and_neighbour_terms(kind, borders, cells, closed, coupled):
    random = np.random.default_rng(1)

    def numbers(*shape):
        return random.normal(size=shape) + (1j * random.normal(size=shape) if kind is complex else 0)

    starts = np.append(0, np.cumsum(random.integers(3, 12, cells)))
    size = starts[-1] + 3 * (not closed)
    unknowns = [np.arange(starts[c], starts[c + 1] + 3) % size for c in range(cells)]
    if coupled:
        pairs = [np.union1d(unknowns[c], unknowns[(c + 1) % cells]) for c in range(cells)]
        unknowns = [ids for both in zip(unknowns, pairs, strict=True) for ids in both]
    # With no diagonal, nothing works without pivoting.
    blocks = [(ids, numbers(len(ids), len(ids)) * (1 - np.eye(len(ids)))) for ids in unknowns]
    check(blocks, size + borders, numbers(borders, size + borders), numbers(borders, size + borders))


def inextensible_bar(cells):
    """Displacements at the vertices, and between them tensions: no piece of it can be condensed."""
    link = np.array([[0.0, -1, 0], [-1, 0, 1], [0, 1, 0]])
    return [(2 * c + np.arange(3), link) for c in range(cells)], 2 * cells + 1


def test_tension_that_only_the_far_end_determines():
    blocks, size = inextensible_bar(40)
    check([*blocks, (np.array([size - 1]), np.ones((1, 1)))], size, np.zeros((0, size)), np.zeros((0, size)))


def test_singular_matrix_is_reported_on_every_rank():
    blocks, size = inextensible_bar(40)
    matrix, distribution, mine = distribute(blocks, size, np.zeros((0, size)), np.zeros((0, size)))
    assert not ChainSolver(matrix, distribution, np.ones(len(mine))).factorise()
