"""Many blocks solved at once, against a dense solve of each."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import eigh_tridiagonal

import gpu_spectral as gs
from gpu_spectral.backends import CPU
from gpu_spectral.numerics.segments import Segments
from gpu_spectral.operators.gram import GramGraph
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


def rough(backend, graph, sizes):
    segments, solving = (
        Segments(backend, np.array(sizes)),
        Solving("auto", 0.1, 0, graph.size, True),
    )
    wanted, counts = np.ones(len(sizes), bool), backend.xp.ones(graph.size)
    vector = backend.to_host(second_vectors(graph, counts, segments, wanted, solving))
    return np.split(vector, segments.bounds[1:-1]), solving


@pytest.mark.parametrize("is_table", [False, True])
def test_a_coarse_start_finds_the_slope_of_a_long_chain(backend, is_table):
    sizes = [40, 600, 3000]
    if is_table:  # each row shares its weight between two of a line of columns
        factors = []
        for size in sizes:
            places = np.linspace(0, size // 10, size)[:, None]
            factors.append(np.maximum(1 - abs(places - np.arange(size // 10 + 1)), 0))
        table = sp.block_diag([sp.csr_array(factor) for factor in factors])
        graph = GramGraph.of(backend, on_device(backend, table))
    else:
        graph = SparseGraph.of(backend, on_device(backend, sp.block_diag(list(map(path, sizes)))))
    vectors, solving = rough(backend, graph, sizes)
    assert solving.products < 500  # Lanczos alone needs thousands
    for vector in vectors:
        assert abs(np.corrcoef(vector, np.cos(np.linspace(0, np.pi, len(vector))))[0, 1]) > 0.98


def test_coarsening_does_not_hide_a_small_cluster():
    line = np.random.default_rng(0).random((20_000, 2)) * [3, 1]
    W = sp.block_diag(
        [gs.affinity_graph(line, affinity="nearest_neighbors"), np.ones((60, 60))]
    ).tolil()
    W[0, -1] = W[-1, 0] = 1e-3
    labels = gs.DivisiveClustering(2, affinity="precomputed", random_state=0).fit(W.tocsr()).labels_
    np.testing.assert_array_equal(labels == labels[-1], np.arange(20_060) >= 20_000)
