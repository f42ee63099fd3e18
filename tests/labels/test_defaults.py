"""The automatic labels: invariances, sizes, structure and regularisation."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris, make_moons

import gpu_spectral as gs
from gpu_spectral.labels import spectra
from gpu_spectral.labels.automatic.merging import merge_pieces
from gpu_spectral.labels.automatic.partition import Walk
from tests.labels.cases import (
    agreement,
    beside,
    clique,
    communities,
    fit,
    groups,
    laplacian_on,
    path,
    with_attached,
)

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


@pytest.mark.parametrize("loops", [False, True])
def test_contraction_sums_the_weights_between_clusters(backend, loops, monkeypatch):
    monkeypatch.setattr("gpu_spectral.labels.automatic.partition._BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    dense = rng.random((50, 50)) * (rng.random((50, 50)) < 0.2)
    dense, labels = dense + dense.T, rng.permutation(50) % 11
    with backend.activate():
        walk = Walk(laplacian_on(backend, sp.csr_array(dense), loops))
        found = walk.contract(backend.to_device(labels, "int32"), 11)
    members = np.eye(11)[labels]
    expected = members.T @ (dense if loops else dense - np.diag(dense.diagonal())) @ members
    np.testing.assert_allclose(found.links / found.links.sum(), expected / expected.sum(), 1e-5)
    np.testing.assert_array_equal(found.sizes, np.bincount(labels))


@pytest.mark.parametrize("is_mixed", [False, True])
def test_smoothing_repairs_wrong_labels(backend, is_mixed):
    graph, truth = communities([40] * 3, outside=1)
    noisy = np.where(np.arange(120) % 5 == 0, (truth + 1) % 3, truth)
    with backend.activate():
        walk = Walk(laplacian_on(backend, graph))
        labels = walk.smooth(backend.to_device(noisy, "int32"), 3, 2, is_mixed)
        np.testing.assert_array_equal(backend.to_host(labels), truth)


@pytest.mark.parametrize("seed", range(5))
def test_merging_finds_the_best_grouping_of_clear_pieces(seed):
    rng, homes = np.random.default_rng(seed), np.arange(7) % 3
    links = rng.random((7, 7)) * np.where(homes[:, None] == homes, 300, 20)
    links, sizes = links + links.T, rng.uniform(1, 3, 7)

    def cost(grouping):
        shares = np.bincount(grouping, sizes) / sizes.sum()
        return np.log(links[grouping[:, None] != grouping].sum() + 1) + 3 * shares @ np.log(shares)

    groupings = (np.array(g) for g in itertools.product(range(3), repeat=7) if len(set(g)) == 3)
    assert cost(merge_pieces(links, sizes, 3, 3.0)) == pytest.approx(min(map(cost, groupings)))


@pytest.mark.parametrize("factor", [2.0**-301, 2.0, 2.0**40])
@pytest.mark.parametrize("columns", [2, 12])
def test_a_power_of_two_leaves_the_labels_of_shapeless_points(factor, columns):
    points, _ = groups([400], columns)
    np.testing.assert_array_equal(fit(points * factor, 5).labels_, fit(points, 5).labels_)


@pytest.mark.parametrize("factor", [2.0**-301, 2.0, 2.0**40])
def test_a_power_of_two_leaves_the_labels_of_a_shapeless_graph(factor):
    graph = with_attached(communities([400], inside=3)[0], path(6), 3)
    before, after = (fit(W, 4, affinity="precomputed").labels_ for W in (graph, graph * factor))
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize(
    "data", [make_moons(600, noise=0.08, random_state=0), groups([200] * 4, 8, 7)]
)
def test_scale_shift_and_order_do_not_matter(data):
    points, k = data[0], data[1].max() + 1
    labels, order = fit(points, k).labels_, np.random.default_rng(0).permutation(len(points))
    assert agreement(data[1], labels) > 0.98
    assert agreement(labels, fit(points * 0.0137 - 950, k).labels_) >= 0.99
    np.testing.assert_array_equal(fit(points[order], k).labels_, labels[order])


@pytest.mark.parametrize("sizes", [[1000, 30], [2000, 100], [1500, 60, 60], [800, 400, 100, 25]])
@pytest.mark.parametrize(("columns", "gap"), [(2, 7), (10, 7), (2, 40), (10, 40)])
def test_unequal_clusters_stay_unequal(sizes, columns, gap):
    points, truth = groups(sizes, columns, gap)
    assert agreement(truth, fit(points, len(sizes)).labels_) > 0.97


@pytest.mark.parametrize(
    ("sizes", "columns", "gap"),
    [([12_000, 12], 2, 20), ([10_000, 200, 30], 10, 9), ([20_000, 200, 25], 2, 12)],
)
def test_sizes_a_thousandfold_apart(sizes, columns, gap):
    points, truth = groups(sizes, columns, gap)
    assert agreement(truth, fit(points, len(sizes)).labels_) > 0.99


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("sizes", "gap"), [([3000, 60], 7), ([20_000, 100], 8)])
def test_a_small_cluster_that_a_few_faint_links_attach(sizes, gap, seed):
    points, truth = groups(sizes, 2, gap, seed)
    assert agreement(truth, fit(points, 2).labels_) > 0.95


@pytest.mark.parametrize("sizes", [[3000, 30, 15], [2000, 1000, 40, 20]])
@pytest.mark.parametrize(("columns", "gap"), [(2, 30), (10, 30), (50, 14)])
def test_a_fragment_may_hold_two_clusters(sizes, columns, gap):
    """The last group has too few rows to fill its lists, so it links to the one before."""
    points, truth = groups(sizes, columns, gap)
    model = fit(points, len(sizes))
    assert agreement(truth, model.labels_) == 1
    assert agreement(truth, model.predict(points + 1e-3)) == 1
    assert agreement(truth, model.relabel(len(sizes))) == 1


@pytest.mark.parametrize("seed", [2, 6, 7, 9])
def test_small_clusters_that_are_linked_as_strongly_as_a_large_ones_halves(seed):
    points, truth = groups([5000, 100, 30], 2, 8, seed)
    assert agreement(truth, fit(points, 3).labels_) > 0.95


@pytest.mark.parametrize("seed", [1, 2, 8])
def test_a_tenth_of_a_few_rows_is_no_stray(seed):
    points, truth = groups([26, 4], 2, 8, seed)
    assert agreement(truth, fit(points, 2).labels_) == 1


def test_the_largest_of_much_debris_take_no_clusters():
    graph, truth = communities([300] * 12, inside=4, outside=1)
    debris = [clique(size) for size in [14, 12, 10, 9, 9, 8, 8, 7]]
    labels = fit(beside(graph, *debris), 3, affinity="precomputed").labels_
    assert np.bincount(labels[: len(truth)], minlength=3).min() > 200


def test_a_far_group_yields_to_clear_large_clusters():
    points, truth = groups([1000, 1000], gap=7)
    points = np.vstack([points, groups([12])[0] + [40, -40]])
    assert agreement(truth, fit(points, 2).labels_) > 0.99


def test_unequal_communities_stay_unequal():
    graph, truth = communities([1500, 200, 60], outside=1)
    assert agreement(truth, fit(graph, 3, affinity="precomputed").labels_) > 0.98


def test_extra_vectors_find_what_k_vectors_miss(device):
    """A long thin cluster is cheaper to halve than two round ones are to part."""
    rng = np.random.default_rng(0)
    line = np.c_[np.linspace(0, 60, 200), np.full(200, 20)] + rng.normal(0, 0.1, (200, 2))
    points, truth = groups([100, 100], gap=5)
    points, truth = np.vstack([points, line]), np.r_[truth, [2] * 200]
    assert agreement(truth, fit(points, 3, device).labels_) > 0.95


def test_no_splinter_of_iris():
    points, truth = load_iris(return_X_y=True)
    for seed in range(3):
        labels = gs.SpectralClustering(3, random_state=seed).fit_predict(points)
        assert agreement(truth, labels) > 0.7


def test_a_clear_gap_spares_the_extra_vectors():
    model = fit(communities([500] * 4)[0], 4, affinity="precomputed")
    assert len(model.report_.eigenvalues) == 4
    assert "clear gap" in model.report_.labels


@pytest.mark.parametrize("cap", [1, 2, 5])
def test_n_components_caps_the_vectors(cap):
    model = fit(groups([500])[0], 4, n_components=cap)
    assert len(model.report_.eigenvalues) == cap
    assert len(set(model.labels_)) == 4


@pytest.mark.parametrize("k", [1, 2, 7, 11, 12])
@pytest.mark.parametrize(
    "graph", [clique(12), path(12), beside(*[clique(2)] * 6), beside(clique(9), sp.eye_array(3))]
)
def test_every_label_is_used(graph, k):
    assert set(fit(graph, k, affinity="precomputed").labels_) == set(range(k))


@pytest.mark.parametrize("parameters", [{}, {"epsilon": 3.0}, {"affinity": "nearest_neighbors"}])
def test_the_nearest_components_are_joined(device, parameters):
    points, parts = groups([40, 30, 25, 50, 35], gap=0)
    points[:, 0] += np.array([0, 30, 200, 230, 500])[parts]
    model = fit(points, 3, device, **parameters)
    assert agreement(np.array([0, 0, 1, 1, 2])[parts], model.labels_) == 1
    assert "5 components were joined into 3, nearest first." in model.report_.notes


def test_a_fragment_of_points_joins_the_nearest_cluster(device):
    points, truth = groups([80, 50, 60], gap=20)
    strays = points[[0, 80, 130]] + [8, -8]
    model = fit(np.vstack([points, strays]), 3, device, epsilon=3.0)
    assert agreement(np.r_[truth, 0, 1, 2], model.labels_) == 1


def test_only_the_automatic_rule_regularises():
    graph, truth = communities([200] * 3, outside=1.5)
    graph = with_attached(graph, path(8), 30)
    automatic = fit(graph, 3, affinity="precomputed")
    assert agreement(truth, automatic.labels_) > 0.99
    assert any("regularization=" in note for note in automatic.report_.notes)
    plain = gs.laplacian_eigenpairs(graph, 3)[0]
    for choice in {"assign_labels": "kmeans"}, {"regularization": None}:
        model = fit(graph, 3, affinity="precomputed", **choice)
        np.testing.assert_allclose(model.eigenvalues_, plain, rtol=1e-2, atol=1e-8)


@pytest.mark.parametrize("rule", ["auto", "kmeans"])
def test_a_given_regularization_is_added_to_the_degrees(rule):
    graph = communities([40] * 3)[0].toarray()
    roots = np.sqrt(graph.sum(axis=1) + 2.5)
    expected = np.linalg.eigvalsh(np.eye(120) - graph / np.outer(roots, roots))[:3]
    model = fit(graph, 3, affinity="precomputed", regularization=2.5, assign_labels=rule)
    np.testing.assert_allclose(model.eigenvalues_, expected, rtol=1e-4)


@pytest.mark.parametrize("rule", ["auto", "kmeans", "cluster_qr"])
def test_relabel_reuses_the_fit(rule, monkeypatch):
    points, parts = groups([100] * 4, gap=0)
    points[:, 0] += np.array([0, 5.5, 40, 45.5])[parts]
    model = pickle.loads(pickle.dumps(fit(points, 3, assign_labels=rule)))
    before = model.labels_.copy()
    assert agreement(parts, model.relabel(4)) > 0.95
    monkeypatch.setattr(spectra, "lowest_eigenpairs", None)
    assert agreement(parts // 2, model.relabel(2)) == 1
    np.testing.assert_array_equal(model.relabel(3), before)
    np.testing.assert_array_equal(model.labels_, before)
    with pytest.raises(ValueError, match="more than the 400 nodes"):
        model.relabel(401)


def test_relabel_places_rows_of_no_weight(device):
    points, truth = groups([40] * 3)
    model = fit(points, 2, device, sample_weight=np.arange(120) % 10 > 0)
    assert agreement(truth, model.relabel(3)) == 1
