"""predict, transform and sample_weight."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel

import gpu_spectral as gs
from gpu_spectral.labels.classical.rules import RULES
from gpu_spectral.labels.new_rows.voting import Tally
from gpu_spectral.operators.laplacian import KINDS
from tests.graph_gallery import communities
from tests.point_gallery import blobs

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")

X, TRUTH = blobs((50, 40, 30), gap=4.5)
NEW, _ = blobs((15, 15, 15), gap=4.5, seed=1)
GRAPHS = [{"affinity": "nearest_neighbors"}, {"gamma": 0.5}, {"epsilon": 2.5}]


def clustering(k=3, **options):
    return gs.SpectralClustering(k, **{"assign_labels": "kmeans", "random_state": 0, **options})


def test_neighbours_vote_by_their_weights(device):
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    model = clustering(7, affinity="nearest_neighbors", device=device).fit(X, sample_weight=weights)
    distances = pairwise_distances(NEW, X)
    links = distances <= np.sort(distances, axis=1)[:, 8:9]
    votes = (links * weights) @ np.eye(7)[model.labels_]
    np.testing.assert_array_equal(model.predict(NEW), votes.argmax(axis=1))
    np.testing.assert_array_equal(model.predict(X[::-1]), model.labels_[::-1])


def test_many_clusters_are_tallied_in_groups(backend):
    rng = np.random.default_rng(0)
    labels, links = (
        np.arange(150, dtype="int32") % 70,
        rng.random((20, 150)) * np.arange(20)[:, None],
    )
    tally = Tally(backend, backend.to_device(labels), 70, "float64")
    winners, is_linked = map(backend.to_host, tally(lambda block: backend.to_device(links) @ block))
    np.testing.assert_array_equal(winners, (links @ np.eye(70)[labels]).argmax(axis=1))
    np.testing.assert_array_equal(is_linked, np.arange(20) > 0)


@pytest.mark.parametrize(
    "model",
    [
        *(
            clustering(gamma=0.01, assign_labels=rule)
            for rule in ("auto", *RULES)
            if rule != "fiedler"
        ),
        clustering(gamma=0.01, laplacian="symmetric"),
        clustering(affinity="cosine"),
        clustering(epsilon=7.0),
        gs.DivisiveClustering(3, gamma=0.01, random_state=0),
    ],
    ids=lambda model: "".join(repr(model).split()),
)
def test_wide_links_do_not_draw_rows_to_the_largest_cluster(device, model):
    rows, new = (np.c_[blobs((130, 40, 20), 6, seed)[0] + 10, np.full(190, 20)] for seed in (0, 1))
    model = clone(model).set_params(device=device).fit(rows)
    nearest = pairwise_distances(new, rows).argmin(axis=1)
    assert np.mean(model.predict(new) == model.labels_[nearest]) > 0.9
    assert np.mean(model.predict(rows + 1e-6) == model.labels_) > 0.93


def test_predict_does_not_allocate_a_column_for_each_cluster(emulator):
    model = clustering(60, affinity="nearest_neighbors", assign_labels="lu", device="cuda").fit(X)
    emulator.reset_counts()
    held = emulator.counts.peak_bytes
    model.predict(NEW[:1])
    assert emulator.counts.peak_bytes - held < 4 * 60 * len(X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_row_with_no_links(device, container):
    W = sp.block_diag([communities(1, size)[0] for size in (10, 30, 20)], format="csr")
    new = np.zeros((2, 60))
    new[1, 3] = 1e-3
    model = clustering(affinity="precomputed", device=device).fit(W)
    with pytest.warns(match="1 of 2 rows have no link.*largest cluster"):
        np.testing.assert_array_equal(model.predict(container(new)), model.labels_[[10, 3]])
    model = gs.SpectralEmbedding(affinity="precomputed", device=device).fit(W)
    with pytest.warns(match="1 of 2 rows have no link.*origin"):
        placed = model.transform(container(new))
    np.testing.assert_allclose(placed, [[0, 0], model.embedding_[3]], atol=1e-9)


@pytest.mark.parametrize("options", GRAPHS)
def test_a_far_row_joins_the_nearest_cluster(device, options):
    model = clustering(device=device, **options).fit(X)
    center = X[TRUTH == 2].mean(axis=0)
    assert model.predict(100 * center[None])[0] == np.bincount(model.labels_[TRUTH == 2]).argmax()


@pytest.mark.parametrize("self_loops", [False, True])
def test_transform_is_the_nystrom_formula(device, self_loops):
    W, links = rbf_kernel(X, gamma=0.5) - (not self_loops) * np.eye(len(X)), rbf_kernel(NEW, X)
    model = gs.SpectralEmbedding(affinity="precomputed", self_loops=self_loops, device=device)
    E = model.fit_transform(W.clip(0))
    expected = links @ E / links.sum(axis=1, keepdims=True) / (1 - model.eigenvalues_)
    np.testing.assert_allclose(model.transform(links), expected, atol=1e-10)
    np.testing.assert_allclose(model.transform(W.clip(0)), E, atol=1e-10)


@pytest.mark.parametrize(
    ("kind", "options"), [*product(KINDS, GRAPHS), ("random_walk", {"gamma": 0.001})]
)
def test_a_row_beside_a_fitted_one_lands_beside_it(device, kind, options):
    model = gs.SpectralEmbedding(laplacian=kind, device=device, random_state=0, **options).fit(X)
    np.testing.assert_array_equal(model.transform(X), model.embedding_)
    error = np.linalg.norm(model.transform(X + 1e-6) - model.embedding_)
    assert error < 0.2 * np.linalg.norm(model.embedding_)


@pytest.mark.parametrize("rule", RULES)
def test_weights_act_as_repeated_rows(device, rule):
    weights = np.random.default_rng(1).integers(4, size=len(X))
    options = {"affinity": "nearest_neighbors", "assign_labels": rule, "device": device}
    weighted = clustering(**options).fit(X, sample_weight=weights)
    repeated = clustering(**options).fit(np.repeat(X, weights, axis=0))
    np.testing.assert_array_equal(np.repeat(weighted.labels_, weights), repeated.labels_)
    np.testing.assert_array_equal(weighted.labels_[weights == 0], repeated.predict(X[weights == 0]))


@pytest.mark.parametrize("rule", RULES)
def test_light_rows_are_where_the_cut_goes(device, rule):
    weights = np.where(np.isin(np.arange(12), [3, 4]), 1, 30)
    model = clustering(2, gamma=1.0, assign_labels=rule, device=device)
    assert ari(model.fit_predict(np.arange(12.0)[:, None]), np.arange(12) < 6) == 1
    labels = model.fit_predict(np.arange(12.0)[:, None], sample_weight=weights)
    assert ari(labels[weights > 1], np.arange(10) < 3) == 1


def test_vanishing_weights_count_as_zero():
    model, is_kept = clustering(affinity="nearest_neighbors"), X[:, 1] > -2
    expected = model.fit_predict(X, sample_weight=is_kept)
    np.testing.assert_array_equal(model.fit_predict(X, sample_weight=is_kept + 1e-200), expected)


def test_weights_act_as_repeated_rows_in_an_embedding(device):
    weights = np.random.default_rng(2).integers(4, size=len(X))
    model = gs.SpectralEmbedding(device=device, random_state=0)
    weighted = model.fit_transform(X, sample_weight=weights)
    repeated = model.fit(np.repeat(X, weights, axis=0)).transform(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-99, 1 / 120, 1e99])
def test_the_unit_of_the_weights_changes_no_label(scale):
    weights = np.random.default_rng(3).uniform(0.5, 2, len(X))
    model = clustering(affinity="nearest_neighbors")
    expected = model.fit_predict(X, sample_weight=weights)
    assert ari(model.fit_predict(X, sample_weight=weights * scale), expected) == 1


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.ones(5), "shape"),
        (-np.ones(120), "negative"),
        (np.zeros(120), "zero for every row"),
        (np.full(120, 1e200), "too extreme"),
        (np.full(120, 1e-200), "too extreme"),
        (np.r_[np.nan, np.ones(119)], "NaN"),
        (np.r_[1, 1, np.zeros(118)], "2 distinct rows"),
    ],
)
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        clustering().fit(X, sample_weight=weights)
