"""The default and the self-tuning graphs, against their formulas."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.neighbors import kneighbors_graph

import gpu_spectral as gs
from tests.labels.cases import agreement, fit, groups, topics


def ranked(points, metric="euclidean"):
    distances = cdist(points, points, metric)
    np.fill_diagonal(distances, np.inf)
    return distances, distances.argsort(axis=1)


def off_diagonal(graph):
    dense = graph.toarray()
    return dense - np.diag(dense.diagonal())


@pytest.mark.parametrize("depth", [3, 8])
def test_overlaps_are_jaccard_indices(backend, depth):
    lists = ranked(groups([60], 5)[0])[1][:, :8]
    circles = [{row, *lists[row, :depth]} for row in range(60)]
    shared = np.array([[max(len(circles[i] & circles[j]), 1) for j in lists[i]] for i in range(60)])
    with backend.activate():
        found = backend.to_host(backend.lists.overlaps(backend.to_device(lists, "int32"), depth))
    np.testing.assert_allclose(found, shared / (2 * depth + 2 - shared), rtol=1e-6)


@pytest.mark.parametrize(("metric", "k"), [("euclidean", 10), ("cityblock", 4)])
def test_self_tuning_graph(device, metric, k):
    points, _ = groups([40, 30], 3, gap=4)
    distances, order = ranked(points, metric)
    widths = np.sort(distances, axis=1)[:, 6]
    weights = np.exp(-(distances**2) / np.outer(widths, widths)) * (order.argsort(axis=1) < k)
    graph = gs.affinity_graph(points, "self_tuning", metric=metric, n_neighbors=k, device=device)
    np.testing.assert_allclose(off_diagonal(graph), (weights + weights.T) / 2, atol=1e-6)


def test_default_graph(device):
    points, _ = groups([70, 50], 3, gap=4)
    distances, order = ranked(points)
    widths = np.sqrt((np.sort(distances, axis=1)[:, :10] ** 2).mean(axis=1))
    is_listed = order.argsort(axis=1) < 20
    circles = is_listed + np.eye(120)
    overlaps = circles @ circles.T / (42 - circles @ circles.T)
    strengths = np.clip(np.sort(widths)[24] / widths, 1 / 8, 1)
    weights = np.exp(-(distances**2) / np.outer(widths, widths)) + 1e-6
    weights *= is_listed * overlaps**0.25 * np.outer(strengths, strengths)
    graph = gs.affinity_graph(points, "auto", device=device)
    np.testing.assert_allclose(off_diagonal(graph), (weights + weights.T) / 2, atol=1e-6)


def test_evenly_sampled_spirals_are_not_bridged(device):
    truth, turns = np.arange(300) % 3, np.linspace(3, 9, 300)
    angles = turns + truth * 2 * np.pi / 3
    points = turns[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    assert agreement(truth, fit(points, 3, device).labels_) == 1


def test_columns_in_mixed_units_are_put_on_one_scale(device):
    points, truth = load_wine(return_X_y=True)
    model = fit(points, 3, device)
    assert agreement(truth, model.labels_) > 0.75
    assert "different units" in model.report_.notes[0]
    assert agreement(model.labels_, model.predict(points * 1.0001)) > 0.9


def test_mixed_units_can_be_kept_and_scale_exactly():
    points, truth = load_wine(return_X_y=True)
    assert agreement(truth, fit(points, 3, metric="l2").labels_) < 0.5
    np.testing.assert_array_equal(fit(points * 2.0**-77, 6).labels_, fit(points, 6).labels_)


def test_small_columns_of_noise_stay_small():
    points, truth = groups([100] * 3)
    points = np.c_[points, np.random.default_rng(1).normal(0, 1e-3, (300, 30))]
    model = fit(points, 3)
    assert agreement(truth, model.labels_) == 1
    assert not model.report_.notes


def test_sparse_counts_are_compared_by_cosine(device):
    table, truth = topics()
    model = fit(sp.vstack([table[:120], sp.csr_array((1, 3000))], format="csr"), 3, device)
    assert model.report_.details["metric"] == "cosine"
    assert model.affinity_matrix_[[120]].sum() == 0
    assert agreement(truth, np.r_[model.labels_[:120], model.predict(table[120:])]) == 1


def test_a_large_table_is_not_searched(monkeypatch):
    monkeypatch.setattr("gpu_spectral.affinity.local.auto._MOST_TABLE_WORK", 1000)
    table, truth = topics()
    model = fit(table, 3)
    assert "n_neighbors" not in model.report_.details
    assert agreement(truth, model.labels_) == 1
    assert fit(table, 3, n_neighbors=12).report_.details["n_neighbors"] == 12


def test_given_distances_make_the_same_graph():
    points, _ = groups([60, 60], gap=4)
    given = gs.affinity_graph(cdist(points, points), "auto", metric="precomputed")
    np.testing.assert_allclose(
        given.toarray(), gs.affinity_graph(points, "auto").toarray(), atol=1e-6
    )


@pytest.mark.parametrize(("has_self", "others"), [(False, 15), (True, 14)])
def test_sparse_distances_give_the_neighbours_that_they_have(device, has_self, others):
    points, truth = groups([60, 60])
    distances = kneighbors_graph(points, 15, mode="distance", include_self=has_self)
    model = fit(distances, 2, device, metric="precomputed")
    assert model.report_.details["n_neighbors"] == others
    assert agreement(truth, model.labels_) == 1


def test_a_new_row_at_an_overflowing_distance_has_finite_links():
    points = groups([40, 40], gap=4)[0].astype("float32")
    model = gs.SpectralEmbedding(affinity="self_tuning", random_state=0).fit(points)
    assert np.isfinite(model.transform(points[:3].astype("float64") * 1e300)).all()
