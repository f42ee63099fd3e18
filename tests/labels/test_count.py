"""Choosing the number of clusters."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_digits, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph

from gpu_spectral.backends import get_backend
from gpu_spectral.labels.automatic import coarse
from gpu_spectral.labels.automatic.communities import _gaussian_misfit
from tests.labels.cases import (
    agreement,
    beside,
    clique,
    communities,
    fit,
    from_edges,
    groups,
    laplacian_on,
    rings,
)

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


def chosen(data, **parameters):
    return fit(data, "auto", **parameters).n_clusters_


def chosen_for_graph(graph):
    return chosen(graph, affinity="precomputed")


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors"])
def test_choosing_k(device, affinity):
    points, truth = groups([70, 50, 40, 30], 12, gap=12)
    model = fit(points, "auto", device, affinity=affinity, max_clusters=8)
    assert model.n_clusters_ == 4
    assert agreement(truth, model.labels_) == 1
    assert list(model.cluster_scores_) == list(range(1, 9))
    assert max(model.cluster_scores_, key=model.cluster_scores_.get) == 4


def test_choosing_one_cluster(device):
    model = fit(groups([160], 32)[0], "auto", device, max_clusters=6)
    assert model.n_clusters_ == 1
    assert not model.labels_.any()


@pytest.mark.parametrize("affinity", ["auto", "nearest_neighbors"])
@pytest.mark.parametrize("rows", [300, 1500])
@pytest.mark.parametrize("columns", [2, 3, 10])
def test_a_single_cloud_is_one_cluster(affinity, rows, columns):
    rng = np.random.default_rng(rows)
    for points in rng.normal(size=(rows, columns)), rng.random((rows, columns)):
        assert fit(points, "auto", affinity=affinity).n_clusters_ == 1


@pytest.mark.parametrize(
    ("data", "affinity"),
    [
        (rings(800), "auto"),
        (make_moons(500, noise=0.07, random_state=0), "auto"),
        (groups([150] * 6, gap=6), "auto"),
        (groups([5, 6, 5], gap=30), "auto"),
        (communities([100] * 7, inside=6, outside=3), "precomputed"),
        (communities([500], inside=6), "precomputed"),
    ],
)
def test_choosing_k_for_other_shapes(data, affinity):
    assert fit(data[0], "auto", affinity=affinity).n_clusters_ == data[1].max() + 1


def test_max_clusters_bounds_the_choice():
    model = fit(groups([40] * 6, gap=30)[0], "auto", max_clusters=4)
    assert model.n_clusters_ == len(set(model.labels_)) == 4
    assert any("max_clusters=4 was reached" in note for note in model.report_.notes)
    with pytest.warns(UserWarning, match="max_clusters=4 had no effect"):
        fit(groups([40] * 2)[0], 2, max_clusters=4)


def test_a_limit_above_the_answer_does_not_change_it():
    points = load_digits().data
    answer = chosen(points)
    assert 9 <= answer <= 13
    assert [chosen(points, max_clusters=answer + spare) for spare in (0, 2, 8)] == [answer] * 3


def test_a_limit_below_the_only_evidence_is_reached():
    assert chosen(communities([60] * 12, 6, 3)[0], affinity="precomputed", max_clusters=3) == 3


@pytest.mark.parametrize("rows", [20, 40, 80, 400])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_small_clouds_and_lines_seldom_show_clusters(rows, columns):
    rng = np.random.default_rng([rows, columns])
    clouds = [draw(size=(rows, columns)) for draw in [rng.normal, rng.random] * 6]
    assert sum(chosen(points) > 1 for points in clouds) <= 1 + (rows < 40)


@pytest.mark.parametrize("sizes", [[25, 25], [15, 15, 15], [60, 30, 20, 40], [300, 500]])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_small_clusters_and_those_on_a_line_are_found(sizes, columns):
    answers = [chosen(groups(sizes, columns, 8, seed)[0]) for seed in range(4)]
    assert min(answers) > 1 and answers.count(len(sizes)) >= 3


@pytest.mark.parametrize(("k", "columns", "gap"), [(3, 5, 6), (7, 2, 5)])
def test_the_gap_after_each_clusters_lowest_waves_is_no_evidence(k, columns, gap):
    """Large round clusters have one equal eigenvalue for each dimension, and then a gap."""
    assert chosen(groups([4000] * k, columns, gap)[0]) == k


def test_a_wide_kernel_shows_no_clusters_in_its_faint_vectors():
    assert chosen(groups([400])[0], gamma=0.25) == 1


@pytest.mark.parametrize("nodes", [100, 300, 1500])
@pytest.mark.parametrize("degree", [3, 6])
def test_a_random_graph_is_one_cluster_despite_its_isolated_nodes(nodes, degree):
    ends = np.random.default_rng(0).integers(nodes, size=(2, nodes * degree // 2))
    assert chosen_for_graph(from_edges(*ends, nodes)) == 1


@pytest.mark.parametrize("topics", [1, 4])
def test_short_documents_are_counted_by_their_topics_and_not_their_words(topics):
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, 5001)
    rows = np.repeat(np.arange(3000), np.maximum(rng.poisson(5, 3000), 1))
    words = rng.choice(5000, len(rows), p=chances / chances.sum())
    words = (words + 1000 * (rows % topics)) % 5000
    table = TfidfTransformer().fit_transform(sp.csr_matrix((np.ones(len(rows)), (rows, words))))
    assert chosen(table, affinity="cosine") == topics


def test_a_random_tree_and_the_given_graph_of_a_cloud_are_one_cluster():
    rng, later = np.random.default_rng(0), np.arange(1, 2000)
    assert chosen_for_graph(from_edges(later, rng.integers(later), 2000)) == 1
    for points in rng.random((1500, 2)), rng.normal(size=(1500, 3)):
        links = kneighbors_graph(points, 10)
        assert chosen_for_graph(links + links.T) == 1


@pytest.mark.parametrize(
    ("sizes", "inside", "outside"), [([400] * 5, 3, 3), ([150] * 16, 3, 3), ([20, 20], 3, 0.6)]
)
def test_noisy_communities_are_counted(sizes, inside, outside):
    assert chosen_for_graph(communities(sizes, inside, outside)[0]) == len(sizes)


def test_a_splinter_does_not_hide_noisy_communities(device):
    graph, truth = communities([120] * 4, inside=4, outside=3)
    model = fit(beside(graph, clique(15)), "auto", device, affinity="precomputed", max_clusters=8)
    assert model.n_clusters_ == 5
    assert agreement(np.r_[truth, [4] * 15], model.labels_) > 0.9


def test_communities_that_are_long_and_thin_are_not_one_cluster():
    """No vectors are flat on a strip of points, but the links between strips are long jumps."""
    rng = np.random.default_rng(0)
    strips = [kneighbors_graph(rng.random((500, 3)) * [4, 1, 1], 8) for _ in range(6)]
    graph = beside(*strips) + from_edges(*rng.integers(3000, size=(2, 700)), 3000)
    assert 5 <= chosen_for_graph(graph + graph.T) <= 8


def test_the_misfit_of_gaussian_vectors():
    """The mean maxima of two and three normals are 1/√π and 3/(2√π)."""
    expected = 1 - 2 / np.pi, 1 - 27 / (16 * np.pi)
    np.testing.assert_allclose(_gaussian_misfit(np.array([2, 3])), expected, rtol=1e-3)


@pytest.fixture
def early_coarsening(monkeypatch):
    monkeypatch.setattr(coarse, "_MANY_NODES", 0)
    monkeypatch.setattr(coarse, "_LEAST_PATCHES", 0)


def test_coarsening_keeps_the_share_of_weight_in_each_component(backend, early_coarsening):
    rng = np.random.default_rng(0)
    parts = [kneighbors_graph(rng.random((rows, 2)), 8) for rows in (300, 100)]
    graph = beside(*[part + part.T + sp.eye_array(part.shape[0]) for part in parts])
    with backend.activate():
        small = coarse.coarsened(laplacian_on(backend, graph, loops=True))
        arrays = small.affinity.components[1], small.volumes, small.node_weights
        components, volumes, rows = (backend.to_host(array) for array in arrays)
    assert len(rows) < 100
    np.testing.assert_array_equal(np.bincount(components, rows), [300, 100])
    np.testing.assert_allclose(np.bincount(components, volumes) / volumes.sum(), [0.75, 0.25])


@pytest.mark.parametrize("sizes", [[12_000], [5000, 4000, 2000, 1000]])
def test_counting_on_patches(sizes, early_coarsening):
    points, truth = groups(sizes, 2, 6)
    model = fit(points, "auto", max_clusters=10)
    assert model.n_clusters_ == len(sizes)
    assert agreement(truth, model.labels_) > 0.98


def test_a_noisy_network_is_not_coarsened(early_coarsening):
    laplacian = laplacian_on(get_backend("cpu"), communities([4000] * 5, 3, 2)[0])
    assert coarse.coarsened(laplacian) is laplacian
