"""The landmark graph against its dense definition, and the estimators on it."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import gpu_spectral as gs
from gpu_spectral.affinity.landmarks.choice import STEPS, Landmarks, choose_landmarks
from gpu_spectral.backends import CPU
from gpu_spectral.boundary.inputs import opened
from gpu_spectral.streaming import parts
from tests.point_gallery import blobs

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


def model(k=3, device="cpu", **options):
    options = {"affinity": "landmarks", "random_state": 0, **options}
    return gs.SpectralClustering(k, device=device, **options)


def dense_links(landmarks, X):
    backend = landmarks.backend
    with backend.activate():
        Z = landmarks.links(backend.to_device(X))
        arrays = [backend.to_host(part) for part in (Z.data, Z.indices, Z.indptr)]
    return sp.csr_array(tuple(arrays), shape=Z.shape).toarray().astype(float)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_rows_link_to_their_nearest_landmarks(backend, metric):
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(60, 3)), rng.normal(size=(20, 3))
    Z = dense_links(Landmarks(backend, backend.to_device(centers), metric, 5.0, 4), X)
    order = cdist(X, centers, metric.replace("manhattan", "cityblock")).argsort(axis=1)
    ranked = np.take_along_axis(Z, order, axis=1)
    assert (ranked[:, :4] > 0).all() and (ranked[:, 4:] == 0).all()
    assert (np.diff(ranked) <= 0).all() and (ranked[:, 0] > ranked[:, 3]).all()
    assert (Z.sum(axis=1) == 1).all() and (Z * STEPS % 1 == 0).all()


def test_equally_distant_landmarks_share_equally():
    square = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
    Z = dense_links(Landmarks(CPU, square, "euclidean", 1.0, 2), np.zeros((1, 2)))
    assert sorted(Z[0]) == [0, 0, 0.5, 0.5]


def test_landmarks_fit_the_sample_and_each_has_rows():
    X = np.random.default_rng(0).standard_t(2, size=(3000, 2))
    rows = choose_landmarks(CPU, X, 200, 5, "euclidean", np.abs(X).max()).rows
    distances = cdist(X, rows, "sqeuclidean")
    assert 100 < len(rows) <= 200 and np.bincount(distances.argmin(axis=1)).min() >= 3
    assert np.median(distances.min(axis=1)) < 0.05


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("outlier", [1, 1e19])
def test_landmarks_in_many_columns_are_near_their_rows_and_each_has_some(backend, metric, outlier):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(260, 2)) + 1) @ rng.normal(size=(2, 270)) + rng.normal(
        size=(260, 270)
    ) / 50
    X[70] *= outlier
    X = X.astype(np.float32)
    found = choose_landmarks(backend, backend.to_device(X), 64, 5, metric, float(np.abs(X).max()))
    name = metric.replace("manhattan", "cityblock")
    distances = cdist(X, backend.to_host(found.rows), name)
    assert len(np.unique(distances.argmin(axis=1))) == len(found) > 32
    unplaced = cdist(X[len(found) :], X[: len(found)], name)
    assert np.median(distances.min(axis=1)) < 0.8 * np.median(unplaced.min(axis=1))


def test_small_groups_outside_the_main_directions_are_found():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), [1000, 1000, 15, 15])
    X = np.zeros((len(y), 300))
    X[:, :100] = rng.normal(size=(len(y), 100)) * np.where(y < 2, 1, 0.5)[:, None]
    X[y == 1, 0] += 12
    X[y == 2, 200] = X[y == 3, 250] = 11
    assert adjusted_rand_score(y, model(4).fit_predict(X)) == 1


def test_long_rows_that_all_point_one_way_are_one_landmark():
    X = np.outer(np.arange(1.0, 200), np.ones(300))
    assert len(choose_landmarks(CPU, X, 64, 5, "cosine", 200.0)) == 1


def test_sparse_landmarks_are_as_long_as_their_rows():
    A = normalize(sp.random_array((600, 400), density=0.02, format="csr", random_state=0)) * 7
    with opened(A[A.sum(axis=1) > 0], "cpu") as given:
        rows = choose_landmarks(CPU, given.data, 30, 5, "euclidean", given.size).rows
    assert rows.nnz > 5 * 8 * 30
    np.testing.assert_allclose(np.linalg.norm(CPU.export_sparse(rows).toarray(), axis=1), 7)


def test_a_tiny_distant_cluster_is_found():
    X, y = blobs((100_000, 10_000, 40), gap=20.0)
    assert adjusted_rand_score(y, model().fit_predict(X)) == 1


@pytest.mark.parametrize("laplacian", ["random_walk", "symmetric", "unnormalized"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_eigenpairs_are_those_of_the_dense_graph(device, laplacian, is_weighted):
    if device == "cuda" and (laplacian, is_weighted) != ("random_walk", True):
        pytest.skip("The device makes no difference to this case")
    X, _ = blobs((70, 70, 70), gap=3.0)
    w = np.random.default_rng(0).uniform(0.1, 3, len(X)) if is_weighted else np.ones(len(X))
    fitted = model(3, device, n_landmarks=25, laplacian=laplacian, assign_labels="kmeans")
    fitted.fit(X, sample_weight=w if is_weighted else None)
    Z = dense_links(fitted._fit_graph.extension, X)
    W = Z / (w @ Z) @ Z.T
    np.testing.assert_allclose(fitted.affinity_matrix_, W, atol=1e-9)
    values = np.linalg.eigvalsh(np.eye(len(X)) - np.sqrt(w)[:, None] * W * np.sqrt(w))[:3]
    np.testing.assert_allclose(fitted.eigenvalues_, values, atol=1e-8)
    U = fitted.embedding_
    np.testing.assert_allclose(W @ (w[:, None] * U), U * (1 - values), atol=1e-7)
    np.testing.assert_allclose(U.T @ (w[:, None] * U), np.eye(3), atol=1e-7)


def test_affinity_graph_and_the_tree_take_the_same_graph():
    X, y = blobs((150, 150, 150), gap=7.0)
    W = gs.affinity_graph(X, n_landmarks=30, random_state=0)
    np.testing.assert_allclose(W, model(n_landmarks=30).fit(X).affinity_matrix_, atol=1e-12)
    tree = gs.DivisiveClustering(3, affinity="landmarks", random_state=0).fit(X)
    assert adjusted_rand_score(y, tree.labels_) > 0.95
    assert adjusted_rand_score(y, tree.predict(X + 0.01)) > 0.95


@pytest.mark.parametrize("rule", ["auto", "kmeans", "cluster_qr", "discretize", "lu", "fiedler"])
def test_every_rule_separates_rings(rule):
    X, y = make_circles(6000, noise=0.07, factor=0.4, random_state=0)
    fitted = model(2, assign_labels=rule).fit(X)
    assert adjusted_rand_score(y, fitted.labels_) > 0.99
    assert fitted.labels_.dtype == np.int32 and fitted.report_.rows == len(X)
    np.testing.assert_array_equal(fitted.predict(X), fitted.labels_)


def test_a_row_takes_the_label_with_most_weight(device):
    X, _ = blobs((100, 100, 100), gap=2.0)
    fitted = model(3, device, n_landmarks=24, assign_labels="kmeans").fit(X)
    graph = fitted._fit_graph
    members = np.eye(3)[graph.backend.to_host(fitted._fit_labels)]
    Z = dense_links(graph.extension, X)
    np.testing.assert_array_equal(fitted.labels_, (Z @ members).argmax(axis=1))
    assert ((Z @ members).max(axis=1) < 1).sum() > 30


def test_order_and_blocks_change_no_bit(monkeypatch):
    X, _ = blobs((900, 900, 900), gap=3.0)
    rng = np.random.default_rng(0)
    w, order = rng.lognormal(size=len(X)), rng.permutation(len(X))
    first = model(n_landmarks=60).fit(X, sample_weight=w)
    monkeypatch.setattr(parts, "BLOCK_ROWS", 173)
    second = model(n_landmarks=60).fit(X[order], sample_weight=w[order])
    np.testing.assert_array_equal(second.eigenvalues_, first.eigenvalues_)
    np.testing.assert_array_equal(second.labels_, first.labels_[order])


def test_weights_are_repeats():
    X, _ = blobs((400, 400, 400), gap=3.0)
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted, repeated = model().fit(X, sample_weight=counts), model().fit(X.repeat(counts, 0))
    np.testing.assert_array_equal(weighted.eigenvalues_, repeated.eigenvalues_)
    np.testing.assert_array_equal(weighted.labels_.repeat(counts), repeated.labels_)


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_unit_of_the_weights_does_not_matter(scale):
    X, _ = blobs((200, 200, 200), gap=4.0)
    plain, scaled = model().fit(X), model().fit(X, sample_weight=scale)
    np.testing.assert_allclose(scaled.eigenvalues_, plain.eigenvalues_, atol=1e-6)
    assert adjusted_rand_score(plain.labels_, scaled.labels_) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-150,
        lambda X: X * 1e150,
        lambda X: (X * 10).astype(np.int16),
        lambda X: X.astype(">f4"),
        lambda X: X.tolist(),
        lambda X: np.pad(X, ((0, 0), (0, 60))),
        sp.csr_array,
    ],
)
def test_other_forms_of_the_rows(change):
    X, y = blobs((300, 300, 300), gap=8.0)
    assert adjusted_rand_score(y, model().fit_predict(change(X))) > 0.99


def test_wide_sparse_rows_stay_sparse(device):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    columns = np.sort(rng.random((240, 30)).argsort(axis=1)[:, :12]) + 10**8 * y[:, None]
    A = sp.csr_array((np.ones(240 * 12), columns.ravel(), np.arange(241) * 12), (240, 10**9))
    fitted = model(3, device, metric="cosine", n_landmarks=30, assign_labels="kmeans").fit(A)
    assert adjusted_rand_score(y, fitted.labels_) == 1
    np.testing.assert_array_equal(fitted.predict(A[:9]), fitted.labels_[:9])


@pytest.mark.parametrize("rows", [1, 2, 3, 7])
def test_as_many_clusters_as_distinct_rows(rows):
    X = np.arange(rows)[:, None].repeat(5, axis=0) ** 2.0
    labels = model(rows).fit_predict(X)
    assert adjusted_rand_score(X[:, 0], labels) == 1


@pytest.mark.parametrize("rule", ["auto", "kmeans"])
def test_every_label_reaches_a_row(rule):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(rng.integers(5, 40), 2))
        k, w = int(rng.integers(2, len(X))), rng.lognormal(sigma=4, size=len(X))
        assert len(set(model(k, assign_labels=rule).fit_predict(X, sample_weight=w))) == k


@pytest.mark.parametrize("options", [{}, {"n_landmarks": 210}])
def test_dropping_outliers_leaves_enough_landmarks(options):
    X = np.random.default_rng(0).standard_t(1, size=(700, 2))
    assert len(set(model(200, assign_labels="kmeans", **options).fit_predict(X))) == 200


def test_a_new_row_whose_distances_overflow_has_a_place():
    fitted = gs.SpectralEmbedding(n_landmarks=20).fit(blobs()[0].astype("float32"))
    assert np.isfinite(fitted.transform([[1e300, 0.0]])).all()


def test_embedding_and_transform_agree():
    X, y = blobs((300, 300, 300), gap=4.0)
    fitted = gs.SpectralEmbedding(n_landmarks=50, random_state=0).fit(X.astype("float32"))
    assert fitted.report_.graph == "landmarks" and fitted.embedding_.dtype == np.float32
    np.testing.assert_array_equal(fitted.transform(X.astype("float32")), fitted.embedding_)
    means = [fitted.embedding_[y == label].mean(axis=0) for label in range(3)]
    assert (cdist(fitted.embedding_, means).argmin(axis=1) == y).mean() > 0.95


def test_choosing_k_and_relabelling():
    X, y = blobs((1500,) * 4, gap=7.0)
    fitted = model("auto").fit(X)
    assert fitted.n_clusters_ == 4 and adjusted_rand_score(y, fitted.labels_) > 0.99
    labels = fitted.relabel(2)
    assert labels.shape == y.shape and len(set(labels)) == 2
    assert model("auto").fit(np.random.default_rng(0).normal(size=(20_000, 2))).n_clusters_ == 1


@pytest.mark.parametrize("again", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_keep_everything(again):
    X, _ = blobs((200, 200, 200))
    fitted = model().fit(X)
    other, rows = again(fitted), X.copy()
    X[:] = 0
    np.testing.assert_array_equal(other.predict(rows), fitted.labels_)
    np.testing.assert_array_equal(other.embedding_, fitted.embedding_)
    assert len(np.unique(fitted.embedding_, axis=0)) > 100


@pytest.mark.parametrize(
    ("options", "weights", "error", "message"),
    [
        ({"n_landmarks": 2}, None, ValueError, "more than the 2 landmarks"),
        ({"n_neighbors": 1}, None, ValueError, "n_neighbors is the number"),
        ({"metric": "precomputed"}, None, ValueError, "holds distances"),
        ({}, np.zeros(120), ValueError, "zero for every row"),
        ({}, np.ones(7), ValueError, r"shape \(120,\)"),
        ({}, 5.0 - np.arange(120), ValueError, "it is -1.0 in .* row 6"),
        ({}, 1e200, ValueError, "add up to"),
    ],
)
def test_refusals(options, weights, error, message):
    with pytest.raises(error, match=message):
        model(**options).fit(blobs()[0], sample_weight=weights)


@pytest.mark.parametrize("fill", [9.97e36, -3.4e38])
def test_a_fill_value_that_drowns_the_distances_is_refused(fill):
    with pytest.raises(ValueError, match="lost to rounding"):
        model().fit(np.r_[blobs()[0], [[fill, 0]]])


def test_too_many_landmarks_are_refused_before_any_pass():
    X = np.broadcast_to(np.nan, (10**10, 2))
    with pytest.raises(MemoryError, match="Lower n_landmarks"):
        model(n_landmarks=10**9).fit(X)


def test_lowered_and_unused_options_are_reported():
    with pytest.warns(UserWarning, match="neighbors='exact' had no effect"):
        fitted = model(n_landmarks=500, neighbors="exact").fit(blobs()[0])
    assert "n_landmarks was lowered from 500 to the 120 distinct rows." in fitted.report_.notes
