"""Each kind of graph through the public interface, against SciPy and scikit-learn."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering as Reference
from sklearn.datasets import load_iris, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity, pairwise_kernels, rbf_kernel
from sklearn.neighbors import kneighbors_graph

import gpu_spectral as gs
from gpu_spectral.affinity.graph import build_graph
from gpu_spectral.affinity.kernels import holding, linear
from gpu_spectral.affinity.recipe import GraphOptions
from gpu_spectral.backends import CPU
from gpu_spectral.backends.protocol.pairs import PairRule
from gpu_spectral.operators.sparse import SparseGraph
from gpu_spectral.operators.tiled import Tiling

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine"]


def hold_as(form, monkeypatch):
    """Hold small graphs as large ones are."""
    if form != "stored":
        monkeypatch.setattr(holding, "_SMALL_ROWS", 0)
        monkeypatch.setattr(holding, "_BYTES_PER_VALUE", 10**6 if form == "table" else 0)
        monkeypatch.setattr(holding, "_TABLE_BYTES", 0)


@pytest.fixture(params=["stored", "table", "tiled"])
def storage(request, monkeypatch):
    hold_as(request.param, monkeypatch)
    return request.param


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def distances(left, right, metric):
    return cdist(dense(left), dense(right), "cityblock" if metric == "manhattan" else metric)


def points(rows=45, columns=3):
    return np.random.default_rng(0).normal(size=(rows, columns))


def wide_table():
    rng = np.random.default_rng(0)
    table = np.zeros((40, 200))
    table[:, 0] = rng.uniform(1, 2, 40)
    table[np.arange(40)[:, None], rng.integers(1, 20, (40, 3))] = rng.uniform(size=(40, 3))
    return sp.csr_array(table)


def blobs(rows=90):
    return make_blobs(rows, centers=[[4, 4], [-4, 4], [-4, -4]], cluster_std=0.6, random_state=0)


def graph_of(backend, data, **options):
    size = float(np.abs(data).max())
    return build_graph(backend, backend.to_device(data), size, GraphOptions(**options))


def test_iris_has_its_known_edges_and_components(device):
    iris = load_iris().data
    graph = gs.affinity_graph(iris, epsilon=1.0, device=device)
    assert graph.nnz == 5406
    for epsilon, sizes in (1.5, [50, 100]), (0.8, [2, 50, 98]):
        graph = gs.affinity_graph(iris, epsilon=epsilon, device=device)
        np.testing.assert_array_equal(dense(graph), cdist(iris, iris) < epsilon)
        assert sorted(np.bincount(gs.connected_components(graph)[1])) == sizes


@pytest.mark.parametrize("offset", [0.0, 2.0**40])
def test_epsilon_is_strict(device, offset):
    grid = np.indices((12, 12)).reshape(2, -1).T + offset
    for epsilon in 5.0, np.nextafter(5, 6), np.sqrt(2), 100.0:
        graph = gs.affinity_graph(grid, epsilon=epsilon, device=device)
        np.testing.assert_array_equal(dense(graph), cdist(grid, grid) < epsilon)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("make", [points, lambda: points(70, 40), wide_table])
def test_epsilon_under_each_metric(device, metric, make):
    data = make()
    apart = distances(data, data, metric)
    epsilon = 1.0001 * np.quantile(apart, 0.3)
    graph = gs.affinity_graph(data, "epsilon", epsilon=epsilon, metric=metric, device=device)
    np.testing.assert_array_equal(dense(graph), apart < epsilon)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_too_many_edges_are_counted_and_refused(device, metric, monkeypatch):
    data = points(400, 2)
    count = np.count_nonzero(cdist(data, data) < 4)
    backend = gs.backends.get_backend(device)
    monkeypatch.setattr(type(backend), "free_bytes", lambda _: 2**21)
    data = cdist(data, data) if metric == "precomputed" else data
    with pytest.raises(MemoryError, match=f"{count:,} .* Lower epsilon"):
        gs.affinity_graph(data, epsilon=4.0, metric=metric, device=device)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("make", [points, wide_table])
def test_gaussian_under_each_metric(device, storage, metric, make):
    data = make()
    graph = gs.affinity_graph(data, "rbf", epsilon=1.5, metric=metric, device=device)
    expected = np.exp(-(distances(data, data, metric) ** 2) / 4.5)
    np.testing.assert_allclose(dense(graph), expected, 1e-12, 1e-15)


@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2"])
@pytest.mark.parametrize("make", [lambda: np.abs(points()), wide_table])
def test_named_kernels_equal_scikit_learns(device, storage, name, make):
    data = make()
    graph = gs.affinity_graph(data, name, gamma=0.3, device=device)
    np.testing.assert_allclose(graph, pairwise_kernels(dense(data), metric=name, gamma=0.3), 1e-12)


@pytest.mark.parametrize(
    "name", ["rbf", "laplacian", "poly", "sigmoid", "chi2", "linear", "cosine"]
)
def test_many_float32_columns_far_from_the_origin(device, storage, name, monkeypatch):
    monkeypatch.setattr(holding, "_BRIEF_WORK", 0)
    monkeypatch.setattr(linear, "_FEW_ROWS", 256 * (storage == "stored"))
    data = (points(40, 70) + 1000).astype("float32")
    gammas = {"rbf": 0.02, "laplacian": 0.02, "poly": 1e-8, "sigmoid": 1e-8, "chi2": 20.0}
    options = {"gamma": gammas[name]} if name in gammas else {}
    expected = pairwise_kernels(data.astype("float64"), metric=name, **options)
    graph = gs.affinity_graph(data, name, **options, device=device)
    np.testing.assert_allclose(graph, expected, 5e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_chi2_ignores_the_unit_and_empty_bins(device, storage, unit):
    data = np.maximum(points(), 0)
    graph = gs.affinity_graph(data * unit, "chi2", gamma=0.3 / unit, device=device)
    np.testing.assert_allclose(graph, pairwise_kernels(data, metric="chi2", gamma=0.3), 1e-12)
    with pytest.raises(ValueError, match="Negative values in data"):
        gs.affinity_graph(points(), "chi2", device=device)


def test_signed_sparse_rows_keep_their_negative_dot_products(device, storage):
    data = wide_table() * (-1) ** np.arange(40)[:, None]
    graph = gs.affinity_graph(data, "poly", degree=2, device=device)
    np.testing.assert_allclose(graph, (dense(data @ data.T) + 1) ** 2, 1e-12, 1e-14)
    with pytest.raises(ValueError, match="negative weights"):
        gs.affinity_graph(data, "poly", device=device)


@pytest.mark.parametrize("name", ["linear", "cosine"])
@pytest.mark.parametrize("rows", [60, 300])
def test_dense_rows_cluster_as_their_sparse_copy_does(device, name, rows):
    rng = np.random.default_rng(0)
    data = rng.random((rows + 9, 18)) + 3 * (np.arange(18) % 3 == np.arange(rows + 9)[:, None] % 3)
    model = gs.SpectralClustering(3, affinity=name, assign_labels="cluster_qr", device=device)
    values = model.fit(sp.csr_array(data[:rows])).eigenvalues_
    np.testing.assert_allclose(model.fit(data[:rows]).eigenvalues_, values, 1e-4, 1e-12)
    for form in np.asarray, sp.csr_array:
        labels = np.r_[model.labels_, pickle.loads(pickle.dumps(model)).predict(form(data[rows:]))]
        assert adjusted_rand_score(np.arange(rows + 9) % 3, labels) == 1


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [(20_000, 16, False), (20_000, 128, True), (3000, 16, True), (70_000, 784, False)],
)
def test_a_table_is_made_where_it_spares_enough_for_its_memory(
    rows, columns, expected, monkeypatch
):
    monkeypatch.setattr(type(CPU), "free_bytes", lambda _: 2**40)
    tiling = Tiling(CPU, PairRule("sqeuclidean", 1.0), np.broadcast_to(1.0, (rows, columns)))
    assert holding.is_worth_tabulating(tiling, np.float32) == expected


@pytest.mark.parametrize("name", ["rbf", "chi2", "poly"])
def test_a_table_is_neither_pickled_nor_needed(name, monkeypatch):
    data = np.abs(points(1500, 16)) + 2 * (np.arange(16) % 3 == np.arange(1500)[:, None] % 3)
    model = gs.SpectralEmbedding(2, affinity=name, gamma=0.1, device="cpu").fit(data)
    stored, values = pickle.dumps(model), model.eigenvalues_
    assert len(stored) < 3 * data.nbytes
    np.testing.assert_array_equal(pickle.loads(stored).affinity_matrix_, model.affinity_matrix_)
    monkeypatch.setattr(type(CPU), "free_bytes", lambda _: 2**22)  # half of the table
    np.testing.assert_allclose(model.fit(data).eigenvalues_, values, 1e-4, 1e-12)
    with pytest.raises(MemoryError, match="Writing out the graph"):
        _ = model.affinity_matrix_


@pytest.mark.parametrize("degree", [0, 1, 2.5, 4])
def test_polynomial_degrees(device, storage, degree):
    data = points()
    graph = gs.affinity_graph(data, "poly", degree=degree, coef0=30, device=device)
    np.testing.assert_allclose(graph, (data @ data.T + 30) ** degree, 1e-12)


@pytest.mark.parametrize("make", [points, lambda: wide_table() * (-1) ** np.arange(40)[:, None]])
def test_signed_cosine_is_clipped(device, storage, make):
    data = make()
    graph = gs.affinity_graph(data, "cosine", device=device)
    np.testing.assert_allclose(dense(graph), np.maximum(cosine_similarity(data), 0), atol=1e-14)


@pytest.mark.parametrize("name", ["poly", "sigmoid", "additive_chi2"])
def test_negative_weights_are_refused(device, storage, name):
    data = np.abs(points()) if name == "additive_chi2" else points()
    with pytest.raises(ValueError, match=f"{name}.* negative weights"):
        gs.affinity_graph(data, name, device=device)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1e7}, "gamma=.* no edges"),
        ({"affinity": "rbf", "epsilon": 1e-4}, "epsilon=.* no edges"),
        ({"affinity": "rbf", "epsilon": 1e-200}, "epsilon=.* no edges"),
        ({"epsilon": 1e-4}, "epsilon=.* no edges.* closest"),
        ({"affinity": "epsilon"}, "needs epsilon"),
        ({"gamma": 1.0, "epsilon": 1.0}, "only one"),
        ({"affinity": "rbf", "gamma": 1.0, "epsilon": 1.0}, "only one"),
        ({"affinity": "poly", "degree": 2.5}, "NaN"),
        ({"affinity": lambda x, y: 0}, "no edges"),
        ({"affinity": lambda x, y: np.nan}, "NaN"),
        ({"affinity": "poly", "metric": "precomputed"}, "cannot use"),
        ({"metric": "precomputed", "gamma": 1.0}, "square"),
        ({"affinity": "precomputed"}, "square"),
    ],
)
def test_bad_settings_name_their_cause(device, storage, options, message):
    with pytest.raises(ValueError, match=message):
        gs.affinity_graph(points(), **options, device=device)


def test_an_option_that_is_not_read_is_named():
    with pytest.warns(UserWarning, match="n_neighbors=5 had no effect with affinity='rbf'"):
        gs.affinity_graph(points(), gamma=1.0, n_neighbors=5)


def test_gamma_of_zero_links_everything(device, storage):
    np.testing.assert_array_equal(gs.affinity_graph(points(), gamma=0.0, device=device), 1)


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_the_width_from_the_data_ignores_its_unit(storage, unit):
    data, truth = make_circles(200, factor=0.3, noise=0.04, random_state=0)
    model = gs.SpectralClustering(2, affinity="rbf", assign_labels="kmeans")
    assert adjusted_rand_score(truth, model.fit_predict(data * unit)) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("form", ["table", "tiled"])
def test_a_narrow_gaussian_is_sparse_and_keeps_its_outliers(backend, form, dtype, monkeypatch):
    hold_as(form, monkeypatch)
    data = np.random.default_rng(0).uniform(0, 40, (400, 2)).astype(dtype)
    data[0] = -9, -9
    graph = graph_of(backend, data, gamma=1.0)
    assert isinstance(graph.unweighted, SparseGraph)
    assert graph.unweighted.matrix.nnz < 400 * 60
    found = dense(gs.affinity_graph(data.astype("float64"), gamma=1.0, device=backend.name))
    expected = np.exp(-cdist(data, data, "sqeuclidean"))
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(found, expected, atol=1e-15)
    np.fill_diagonal(expected, 0)
    degrees = backend.to_host(graph.affinity.degrees[graph.node_of_row])
    assert degrees[0] < 1e-60
    # A table rounds the exponents, and the outlier's are in the hundreds.
    tolerance = (200 if form == "table" else 8) * np.finfo(dtype).eps
    np.testing.assert_allclose(degrees, expected.sum(axis=1), max(1e-12, tolerance))


def test_a_large_full_graph_is_an_operator():
    data = points(4200, 4)
    data[1] = data[0]
    graph, block = gs.affinity_graph(data, gamma=0.2), points(4200, 2)
    assert isinstance(graph, LinearOperator)
    np.testing.assert_allclose((graph @ block)[:50], rbf_kernel(data[:50], data, 0.2) @ block, 1e-9)


def test_a_tiled_fit_holds_no_square_array(emulator, monkeypatch):
    hold_as("tiled", monkeypatch)
    data, truth = blobs(480)
    model = gs.SpectralClustering(3, gamma=0.05, assign_labels="kmeans", n_init=1, device="cuda")
    assert adjusted_rand_score(truth, model.fit_predict(data)) == 1
    assert emulator.counts.peak_bytes < 4 * 480**2
    assert sum(emulator.counts.waits.values()) <= 100


@pytest.mark.parametrize("weighted", [False, True])
def test_tiled_eigenvalues_match_dense_ones(weighted):
    data, _ = blobs(1200)
    weights = np.random.default_rng(0).integers(1, 9, 1200) if weighted else np.ones(1200)
    model = gs.SpectralClustering(4, gamma=0.1, assign_labels="kmeans", eigen_tol=1e-4)
    model.fit(data, sample_weight=weights)
    matrix = weights[:, None] * rbf_kernel(data, gamma=0.1) * weights
    np.fill_diagonal(matrix, 0)
    scale = matrix.sum(axis=1) ** -0.5
    expected = 1 - np.linalg.eigvalsh(scale[:, None] * matrix * scale)[::-1][:4]
    np.testing.assert_allclose(model.eigenvalues_, expected, 1e-5, 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_function_of_two_rows(device, form):
    def overlap(x, y, floor):
        return np.minimum(dense(x), dense(y)).sum() + floor

    data = np.abs(points(12))
    graph = gs.affinity_graph(form(data), overlap, kernel_params={"floor": 2}, device=device)
    np.testing.assert_allclose(graph, np.minimum(data[:, None], data).sum(axis=2) + 2)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_function_of_all_rows_sees_them_as_given(device, form):
    data, seen = points(30), []
    data[1] = data[0]

    def kernel(rows):
        seen.append(rows)
        return form(rbf_kernel(rows, gamma=0.5))

    model = gs.SpectralEmbedding(affinity=kernel, device=device).fit(data)
    np.testing.assert_array_equal(seen[0], data)
    np.testing.assert_allclose(dense(model.affinity_matrix_), rbf_kernel(data, gamma=0.5))
    assert np.corrcoef(model.transform(data + 1e-6)[:, 0], model.embedding_[:, 0])[0, 1] > 0.9
    with pytest.raises(ValueError, match="square matrix"):
        gs.SpectralEmbedding(affinity=lambda rows: rows, device=device).fit(data)


@pytest.mark.parametrize("layout", ["dense", "with self", "without self"])
def test_precomputed_neighbors_equal_scikit_learns(device, layout):
    data, options = points(), {"affinity": "precomputed_nearest_neighbors", "n_neighbors": 6}
    given = cdist(data, data)
    if layout != "dense":
        given = kneighbors_graph(data, 9, mode="distance", include_self=layout == "with self")
    expected = Reference(2, **options).fit(given).affinity_matrix_
    found = gs.affinity_graph(given, **options, device=device)
    np.testing.assert_array_equal(dense(found), dense(expected))


def test_too_few_stored_distances_are_refused(device):
    given = kneighbors_graph(points(), 4, mode="distance")
    with pytest.raises(ValueError, match=r"10 neighbours .* only 4"):
        gs.affinity_graph(given, "precomputed_nearest_neighbors", device=device)
    with pytest.raises(ValueError, match="negative"):
        gs.affinity_graph(-given, gamma=1.0, metric="precomputed", device=device)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"affinity": "nearest_neighbors"},
        {"affinity": "self_tuning"},
        {"affinity": "auto"},
        {"affinity": "rbf"},
        {"epsilon": 1.2},
    ],
    ids=str,
)
def test_a_distance_matrix_gives_the_graph_of_its_points(device, form, options):
    data = points()
    found = gs.affinity_graph(
        form(cdist(data, data)), metric="precomputed", **options, device=device
    )
    np.testing.assert_allclose(dense(found), dense(gs.affinity_graph(data, **options)), 1e-5, 1e-12)


def test_a_distance_stored_one_way_counts_both_ways(device):
    data = points()
    data[1] = data[0]  # a stored zero
    given = kneighbors_graph(data, 5, mode="distance")
    is_known = dense(kneighbors_graph(data, 5)) + np.eye(45)
    is_known = is_known + is_known.T > 0
    found = gs.affinity_graph(given, gamma=0.5, metric="precomputed", device=device)
    np.testing.assert_allclose(dense(found), rbf_kernel(data, gamma=0.5) * is_known)
    found = gs.affinity_graph(given, epsilon=1.0, metric="precomputed", device=device)
    np.testing.assert_array_equal(dense(found), (cdist(data, data) < 1) & is_known)


@pytest.mark.parametrize("options", [{"gamma": 0.1}, {"epsilon": 3.0}], ids=str)
def test_asymmetric_distances_are_reported(device, options):
    data, _ = blobs(45)
    given = cdist(data, data)
    given[0] *= 9
    model = gs.SpectralClustering(3, metric="precomputed", **options, device=device).fit(given)
    graph = dense(model.affinity_matrix_)
    np.testing.assert_array_equal(graph, graph.T)
    assert any("symmetrised" in note for note in model.report_.notes)


@pytest.mark.parametrize("data", [points(60, 2), make_blobs(60, 50, random_state=0)[0], blobs()[0]])
def test_distances_passed_as_affinities_are_noticed(device, data):
    apart = cdist(data, data)
    for given in apart, apart**2:
        with pytest.warns(UserWarning, match="distance matrix"):
            gs.affinity_graph(given, "precomputed", device=device)
    hollow = 1 - np.eye(len(data))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for width in 0.3, 1, 10, np.inf:
            given = hollow * np.exp(-((apart / apart.mean() / width) ** 2))
            gs.affinity_graph(given, "precomputed", device=device)


@pytest.mark.parametrize(
    "options",
    [
        {"epsilon": 2.5},
        {"gamma": 0.5},
        {"gamma": 0.5, "metric": "manhattan"},
        {"affinity": "laplacian", "gamma": 1.0},
        {"affinity": "cosine"},
    ],
    ids=str,
)
def test_new_rows_join_their_cluster_however_far_out(device, storage, options):
    data, truth = blobs()
    model = gs.SpectralClustering(3, **options, assign_labels="cluster_qr", device=device)
    labels = model.fit_predict(data)
    assert adjusted_rand_score(truth, labels) == 1
    centres = np.array([data[labels == label].mean(axis=0) for label in range(3)])
    new = np.vstack([centres * scale for scale in (1, 100, 1e7)])
    for fitted in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(fitted.predict(new), np.tile(np.arange(3), 3))


@pytest.mark.parametrize("name", ["rbf", "poly", "chi2"])
def test_new_rows_are_weighed_by_the_kernel(backend, storage, name):
    data, new = np.abs(points()), np.abs(points(70)[30:]) * 1.5
    graph = graph_of(backend, data, affinity=name, gamma=0.4)
    block = np.random.default_rng(1).uniform(size=(45, 2))
    found = backend.to_host(graph.average(backend.to_device(new), backend.to_device(block)))
    weights = pairwise_kernels(new, data, name, gamma=0.4)
    expected = weights @ block[backend.to_host(graph.node_of_row)] / weights.sum(axis=1)[:, None]
    np.testing.assert_allclose(found, expected, 1e-10)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"metric": "precomputed"},
        {"metric": "precomputed", "gamma": 0.5},
        {"metric": "precomputed", "epsilon": 2.5},
        {"affinity": "precomputed_nearest_neighbors"},
        {"affinity": "precomputed"},
    ],
    ids=str,
)
def test_new_rows_of_a_matrix_and_rows_of_no_weight(device, form, options):
    data, truth = blobs(75)
    matrix = rbf_kernel if options.get("affinity") == "precomputed" else cdist
    model = gs.SpectralClustering(3, **options, assign_labels="cluster_qr", device=device)
    model.fit(form(matrix(data[:60], data[:60])), sample_weight=np.arange(60) % 7 > 0)
    predicted = model.predict(form(matrix(data[60:], data[:60])))
    assert adjusted_rand_score(truth, np.r_[model.labels_, predicted]) == 1
