"""Kinds of input on which spectral clustering is known to fail silently."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from tests.labels.cases import (
    agreement,
    beside,
    clique,
    communities,
    fit,
    from_edges,
    groups,
    path,
    rings,
    with_attached,
)

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


def fit_graph(graph, k, device="cpu", **parameters):
    return fit(graph, k, device, affinity="precomputed", **parameters)


@pytest.mark.parametrize("unit", [1e-150, 1e-6, 1e4, 1e150])
def test_any_unit(device, unit):
    points, truth = groups([40] * 3)
    assert agreement(truth, fit(points * unit, 3, device).labels_) == 1


@pytest.mark.parametrize(
    ("columns", "unit", "offset", "dtype"), [(2, 10, 6e6, "float32"), (1, 100, 2e12, "float64")]
)
@pytest.mark.parametrize("gamma", [None, 0.5])
def test_far_from_the_origin(device, columns, unit, offset, dtype, gamma):
    points, truth = groups([40] * 3, columns, gap=13)
    model = fit((points * unit + offset).astype(dtype), 3, device, gamma=gamma and gamma / unit**2)
    assert agreement(truth, model.labels_) == 1


@pytest.mark.parametrize("unit", [1e-300, 1e-40, 1e40, 1e300])
def test_weights_of_any_scale(unit):
    graph, truth = communities([60] * 3)
    graph = with_attached(graph, path(8), 4)
    assert agreement(truth, fit_graph(graph * unit, 3).labels_) == 1


def with_strays(points, count, size, distance, seed=0):
    rng = np.random.default_rng(seed)
    angles = np.repeat(np.arange(count) * 2 * np.pi / count + 0.1, size)
    strays = points.mean(axis=0) + distance * np.c_[np.cos(angles), np.sin(angles)]
    return np.vstack([points, strays + rng.normal(0, 0.1, strays.shape)])


@pytest.mark.parametrize("gamma", [None, 0.5])
def test_stray_rows_take_no_cluster(device, gamma):
    points, truth = groups([50] * 3, gap=9)
    assert agreement(truth, fit(with_strays(points, 3, 2, 19), 3, device, gamma=gamma).labels_) == 1


@pytest.mark.parametrize("gamma", [None, 0.5])
@pytest.mark.parametrize(
    ("count", "size", "distance"), [(2, 2, 17), (12, 3, 16), (40, 2, 14), (30, 1, 1e6)]
)
def test_strays_of_any_number_and_distance(gamma, count, size, distance):
    points, truth = groups([200] * 3, gap=7)
    labels = fit(with_strays(points, count, size, distance), 3, gamma=gamma).labels_
    assert agreement(truth, labels) > 0.98


@pytest.mark.parametrize("gamma", [None, 2.0])
def test_strays_around_long_clusters(gamma):
    points, truth = rings(600)
    assert agreement(truth, fit(with_strays(points, 8, 2, 6), 2, gamma=gamma).labels_) == 1


def test_dangling_chains_take_no_cluster(device):
    graph, truth = communities([60] * 3, outside=1)
    assert agreement(truth, fit_graph(with_attached(graph, path(8), 5), 3, device).labels_) > 0.97


@pytest.mark.parametrize(("part", "count"), [(path(5), 60), (path(25), 2), (clique(5), 20)])
def test_dangling_parts_of_any_number(part, count):
    graph, truth = communities([300] * 3, outside=1.5)
    model = fit_graph(with_attached(graph, part, count), 3)
    assert agreement(truth, model.labels_) > 0.99


def test_isolated_nodes_take_no_cluster(device):
    graph, truth = communities([50, 40, 60])
    model = fit_graph(beside(graph, sp.csr_array((9, 9))), 3, device)
    assert agreement(truth, model.labels_) == 1
    assert set(model.labels_[150:]) == {model.labels_[50]}
    assert np.isfinite(model.embedding_).all()
    assert "9 small components were each put in the smallest cluster." in model.report_.notes


@pytest.mark.parametrize("parts", [[clique(2)] * 40, [clique(20)] * 2, [path(12), clique(3)]])
def test_fragments_take_no_cluster(parts):
    graph, truth = communities([400] * 3, outside=1)
    assert agreement(truth, fit_graph(beside(graph, *parts), 3).labels_) == 1


def test_as_many_components_as_clusters(device):
    graph = beside(*[path(15, closed=True)] * 24)
    assert agreement(np.arange(360) // 15, fit_graph(graph, 24, device).labels_) == 1
    values, _ = gs.laplacian_eigenpairs(graph, 24, device=device)
    np.testing.assert_allclose(values, 0, atol=1e-8)


def test_more_components_than_clusters(device):
    graph, parts = communities([20] * 9, outside=0)
    labels = fit_graph(graph, 3, device).labels_
    assert len(set(zip(parts, labels, strict=True))) == 9
    assert list(np.bincount(labels)) == [60] * 3


@pytest.mark.parametrize("bridge", [1e-3, 1e-12, 1e-200])
def test_nearly_disconnected(bridge):
    graph, truth = communities([150, 100, 50, 120], outside=0)
    links = from_edges(np.array([0, 150, 250]), np.array([151, 251, 301]), 420)
    assert agreement(truth, fit_graph(graph + bridge * links, 4).labels_) == 1


def test_bipartite(device):
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    table = sp.csr_array(rng.random((60, 60)) < np.where(truth[:, None] == truth, 0.5, 0.02))
    graph = sp.block_array([[None, table], [table.T, None]], format="csr").astype(float)
    assert agreement(np.r_[truth, truth], fit_graph(graph, 3, device).labels_) == 1


def test_repeated_eigenvalues_of_a_torus(device):
    side = 18
    ring, one = path(side, closed=True), sp.eye_array(side)
    torus = (sp.kron(ring, one) + sp.kron(one, ring)).tocsr()
    waves = np.cos(2 * np.pi * np.arange(side) / side)
    expected = np.sort(1 - (waves[:, None] + waves).ravel() / 2)[:5]
    model = fit_graph(torus, 5, device)
    np.testing.assert_allclose(model.eigenvalues_, expected, rtol=1e-3, atol=1e-8)
    assert np.bincount(model.labels_).min() > side**2 / 10


@pytest.mark.parametrize("nodes", [501, 4000])
def test_long_path_is_cut_in_the_middle(nodes):
    model = fit_graph(path(nodes), 2)
    assert agreement(np.arange(nodes) * 2 // nodes, model.labels_) > 0.95
    np.testing.assert_allclose(model.eigenvalues_[1], 1 - np.cos(np.pi / (nodes - 1)), rtol=1e-3)


def test_large_sparse_graph_needs_few_products():
    graph, truth = communities([4000] * 4, outside=1)
    model = fit_graph(graph, 4)
    assert agreement(truth, model.labels_) > 0.999
    assert model.report_.products < 60


def test_gaussian_graph_is_not_formed():
    points, truth = groups([8000] * 3)
    fit(points[::4], 3, gamma=0.5)  # compiles
    tracemalloc.start()
    try:
        labels, peak = fit(points, 3, gamma=0.5).labels_, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert agreement(truth, labels) == 1
    assert peak < len(points) ** 2  # a quarter of the float32 matrix


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors", "self_tuning"])
def test_more_copies_than_neighbours(device, affinity):
    points, truth = groups([25] * 3)
    labels = fit(np.repeat(points, 30, axis=0), 3, device, affinity=affinity).labels_
    assert agreement(np.repeat(truth, 30), labels) == 1


@pytest.mark.parametrize("sizes", [[1, 1], [2, 1], [2, 2], [3, 3], [2, 2, 2], [4, 3, 5], [3] * 8])
def test_fewer_rows_than_neighbours(sizes):
    points, truth = groups(sizes, gap=20)
    assert agreement(truth, fit(points, len(sizes)).labels_) == 1


def test_three_nodes(device):
    graph = np.array([[0, 0.2, 7], [0.2, 0, 0.1], [7, 0.1, 0]])
    assert agreement([0, 1, 0], fit_graph(graph, 2, device).labels_) == 1


def test_one_directional_edges_with_wide_indices(device):
    graph, truth = communities([50] * 3)
    graph = sp.csr_array(sp.tril(graph))
    graph.indices, graph.indptr = graph.indices.astype("int64"), graph.indptr.astype("int64")
    assert agreement(truth, fit_graph(graph, 3, device).labels_) == 1


def test_cosine_of_centred_embeddings(device):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [100, 30, 15])
    points = rng.normal(size=(3, 48))[truth] + rng.normal(0, 0.6, (145, 48))
    labels = fit(points - points.mean(axis=0), 3, device, affinity="cosine").labels_
    assert agreement(truth, labels) == 1


@pytest.mark.parametrize("gamma", [None, 4.0])
def test_new_rows(device, gamma):
    points, truth = rings(400)
    model = fit(points[:300], 2, device, gamma=gamma)
    assert agreement(truth, np.r_[model.labels_, model.predict(points[300:])]) == 1
    np.testing.assert_array_equal(model.predict(points[:300]), model.labels_)


def test_weights_act_as_repeats(device):
    points, weights = np.arange(13.0)[:, None], np.r_[[20] * 8, 1, 1, 20, 20, 20]
    labels = fit(points, 2, device, weights, gamma=1.0).labels_
    assert agreement([0] * 9 + [1] * 4, labels) == 1
    repeated = fit(np.repeat(points, weights, axis=0), 2, device, gamma=1.0).labels_
    np.testing.assert_array_equal(repeated, np.repeat(labels, weights))


@pytest.mark.parametrize(
    ("data", "parameters", "word"),
    [
        (groups([30] * 3, 10)[0] * 300, {"gamma": 1.0}, "gamma"),
        (np.repeat(np.eye(2), 30, axis=0), {}, "distinct"),
        (np.corrcoef(groups([20, 20], 8, gap=0)[0]), {"affinity": "precomputed"}, "negative"),
        (np.where(np.eye(40, 2), np.nan, groups([20, 20])[0]), {}, "NaN"),
    ],
)
def test_hopeless_input_names_its_cause(device, data, parameters, word):
    with pytest.raises(ValueError, match=word):
        fit(data, 3, device, **parameters)


def test_distances_given_as_a_graph(device):
    points, _ = groups([20] * 3)
    with pytest.warns(UserWarning, match="distance"):
        fit_graph(cdist(points, points), 3, device)


@pytest.mark.parametrize("epsilon", [0.04, 0.05])
def test_rings_that_a_small_epsilon_shatters_are_put_together_by_position(device, epsilon):
    X, rings = make_circles(1000, noise=0.05, factor=0.5, random_state=0)
    with pytest.warns(UserWarning, match="not fully connected"):
        model = gs.SpectralClustering(2, epsilon=epsilon, device=device, random_state=0).fit(X)
    assert adjusted_rand_score(rings, model.labels_) > 0.95


@pytest.mark.parametrize(("third", "epsilon"), [(5, 0.3), (12, 0.45)])
def test_a_patch_of_unlinked_rows_does_not_join_two_clusters(device, third, epsilon):
    X, truth = make_blobs(1500, centers=[[0, 0], [5, 0], [0, third]], random_state=1)
    X = np.r_[X, np.random.default_rng(1).uniform(20, 40, (120, 2))]
    with pytest.warns(UserWarning, match="not fully connected"):
        model = gs.SpectralClustering(3, epsilon=epsilon, device=device, random_state=0).fit(X)
    assert adjusted_rand_score(truth, model.labels_[:1500]) > 0.9
