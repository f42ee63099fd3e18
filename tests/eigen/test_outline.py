"""The multilevel solver on tiled graphs, through their sparse outlines."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gpu_spectral as gs
from gpu_spectral.backends.protocol.pairs import PairRule
from gpu_spectral.eigen import lowest_eigenpairs
from gpu_spectral.operators.laplacian import Laplacian
from gpu_spectral.operators.tiled import TiledGraph, Tiling


@pytest.mark.parametrize("kind", ["symmetric", "unnormalized"])
@pytest.mark.parametrize("is_tabulated", [False, True])
def test_an_outline_leads_to_the_eigenvalues_of_the_full_graph(backend, is_tabulated, kind):
    rng = np.random.default_rng(0)
    points, weights = rng.uniform(0, 12, (300, 1)), rng.uniform(1, 2, 300)
    tiling = Tiling(backend, PairRule("sqeuclidean", 1.0), backend.to_device(points))
    pairs = tiling.tabulated(np.float64) if is_tabulated else tiling
    graph = TiledGraph.of(pairs, backend.xp.ones(300), "float64")
    graph = graph.scaled(backend.to_device(weights), "float64")
    found = lowest_eigenpairs(Laplacian(graph, kind), 4, solver="amg")
    matrix = np.outer(weights, weights) * 2 ** -cdist(points, points, "sqeuclidean")
    np.fill_diagonal(matrix, 0)
    degrees = matrix.sum(axis=1)
    scale = degrees**-0.5 if kind == "symmetric" else np.ones(300)
    expected = np.linalg.eigvalsh((np.diag(degrees) - matrix) * np.outer(scale, scale))[:4]
    assert found.solver == "amg"
    np.testing.assert_allclose(found.values, expected, 1e-3, 1e-10)


def test_faint_outliers_of_a_large_full_graph_take_few_products():
    data = np.random.default_rng(0).standard_t(3, (4500, 4))
    model = gs.SpectralClustering(12, gamma=6.0, assign_labels="kmeans", device="cpu")
    with pytest.warns(UserWarning, match="connected"):
        report = model.fit(data).report_
    assert report.converged and report.solver == "amg" and report.products < 300
