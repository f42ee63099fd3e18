"""Many blocks solved at once, against a dense solve of each."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import eigh_tridiagonal

from gpu_spectral.backends import CPU
from gpu_spectral.numerics.segments import Segments
from gpu_spectral.operators.sparse import SparseGraph
from gpu_spectral.tree.second_vectors import Solving, second_vectors
from tests.graph_gallery import communities, dense_eigenvalues, path, ring
from tests.table_gallery import on_device


def solve(backend, blocks, solver, tolerance):
    graph = SparseGraph.of(backend, on_device(backend, sp.block_diag(blocks)))
    segments = Segments(backend, np.array([block.shape[0] for block in blocks]))
    solving, wanted = Solving(solver, tolerance, 0, graph.size), np.ones(len(blocks), bool)
    vector = second_vectors(graph, backend.xp.ones(graph.size), segments, wanted, solving)
    assert solving.converged
    return np.split(backend.to_host(vector), segments.bounds[1:-1]), solving


def rayleigh_quotient(W, vector):
    degrees = W.sum(axis=1)
    vector = vector - degrees @ vector / degrees.sum()
    return 1 - vector @ (W @ vector) / (degrees @ vector**2)


@pytest.mark.parametrize("solver", ["auto", "power", "lobpcg", "dense"])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-7])
def test_each_block_gets_its_own_second_vector(backend, solver, tolerance):
    clique, faint = sp.csr_array(np.ones((5, 5))), 1e-30 * communities(2, 15)[0]
    blocks = [path(2), ring(8), clique, faint, path(3), 1e20 * path(9)]
    for W, vector in zip(blocks, solve(backend, blocks, solver, tolerance)[0], strict=True):
        expected = dense_eigenvalues(W, "symmetric", 2)[1]
        assert rayleigh_quotient(W, vector) == pytest.approx(expected, rel=tolerance)


def test_long_paths_are_restarted_or_solved_alone():
    sizes = [4, 120, 1500, 5000]
    blocks = [path(size) for size in sizes]
    for W, size, vector in zip(blocks, sizes, solve(CPU, blocks, "auto", 1e-2)[0], strict=True):
        expected = 1 - np.cos(np.pi / (size - 1))
        assert rayleigh_quotient(W, vector) == pytest.approx(expected, rel=0.02)


def test_more_blocks_take_no_more_products():
    few, many = (solve(CPU, [path(6)] * count, "auto", 1e-2)[1] for count in (2, 2000))
    assert many.products == few.products <= 8


def test_lowest_tridiagonal(backend):
    rng = np.random.default_rng(0)
    diagonals, couplings = 0.5 + rng.random((10, 10)), 0.05 + rng.random((10, 10)) / 2
    couplings[np.arange(9), np.arange(9)] = 0
    found = backend.segments.lowest_tridiagonal(*map(backend.to_device, (diagonals, couplings)))
    values, vectors = map(backend.to_host, found)
    for i in range(10):
        expected, basis = eigh_tridiagonal(diagonals[: i + 1, i], -couplings[:i, i])
        assert values[i] == pytest.approx(expected[0], abs=1e-12)
        np.testing.assert_allclose(vectors[:, i], np.r_[abs(basis[:, 0]), [0] * (9 - i)], atol=1e-9)
