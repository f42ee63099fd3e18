import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gpu_spectral as gs
from gpu_spectral.backends import CPU
from gpu_spectral.neighbors import NeighborIndex, find_neighbors

METRICS = ["euclidean", "sqeuclidean", "cosine", "manhattan"]


def reference(X, Y, metric):
    return cdist(X.astype(float), Y.astype(float), metric.replace("manhattan", "cityblock"))


def brute_force(X, k, metric="euclidean"):
    distances = reference(X, X, metric)
    np.fill_diagonal(distances, np.inf)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, rows, axis=1), rows


def low_rank_groups(n, columns, seed=0):
    rng = np.random.default_rng(seed)
    bases = rng.normal(size=(6, 8, columns))
    points = np.einsum("ij,ijk->ik", rng.normal(size=(n, 8)), bases[rng.integers(6, size=n)])
    return (points + 0.3 * rng.normal(size=(n, columns))).astype(np.float32)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pairwise_distances(device, metric, dtype):
    X, Y = np.split(np.random.default_rng(0).normal(size=(98, 19)).astype(dtype), [65])
    found = gs.pairwise_distances(X, Y, metric, device=device)
    assert found.dtype == dtype
    assert_allclose(found, reference(X, Y, metric), rtol=200 * np.finfo(dtype).eps)
    assert not gs.pairwise_distances(X, metric=metric, device=device).diagonal().any()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("columns", [2, 40])
def test_neighbors_are_exact(device, metric, columns):
    X = np.random.default_rng(1).normal(size=(257, columns))
    distances, rows = gs.nearest_neighbors(X, 7, metric=metric, device=device)
    expected, expected_rows = brute_force(X, 7, metric)
    assert_array_equal(rows, expected_rows)
    assert_allclose(distances, expected, rtol=1e-7, atol=1e-15)


@pytest.mark.parametrize("columns", [1, 3, 40])
def test_ties_and_copies_go_to_the_lower_row(device, columns):
    rng = np.random.default_rng(2)
    X = rng.integers(2, size=(60, columns), dtype=np.uint8)[rng.integers(60, size=200)]
    X[100:] = X[0]
    assert_array_equal(gs.nearest_neighbors(X, 9, device=device)[1], brute_force(X, 9)[1])


@pytest.mark.parametrize("columns", [2, 50])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e12,
        lambda X: (X * 10 + 5e6).astype(np.float32),
        lambda X: (X * 1e30).astype(np.float32),
        lambda X: (X * 1e-30).astype(np.float32),
        lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
        lambda X: np.vstack([X, X[:1] * 1e20]),
    ],
    ids=["epoch", "map", "huge", "tiny", "far groups", "outlier"],
)
def test_awkward_magnitudes(device, columns, change):
    X = change(np.random.default_rng(3).normal(size=(120, columns)))
    assert_allclose(gs.nearest_neighbors(X, 5, device=device)[0], brute_force(X, 5)[0], rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("types", [("uint8", "uint8"), ("float32", "float64")])
def test_float64_distances_between_narrow_rows_are_accurate(device, metric, types):
    X, Y = map(np.ndarray.astype, np.random.default_rng(0).integers(200, size=(2, 9, 19)), types)
    expected = reference(X.astype("float64"), Y.astype("float64"), metric)
    assert_allclose(gs.pairwise_distances(X, Y, metric, device=device), expected, rtol=1e-13)


def test_zero_rows_are_at_cosine_distance_one(device):
    X = np.array([[1.0, 0], [0, 0], [1, 1], [-1, 0]])
    assert_allclose(gs.pairwise_distances(X, metric="cosine", device=device)[1], [1, 0, 1, 1])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(2, 150), st.integers(1, 45), st.integers(1, 149), st.sampled_from(METRICS))
def test_any_shape(n, columns, k, metric):
    X, k = np.random.default_rng(n).normal(size=(n, columns)).astype(np.float32), min(k, n - 1)
    distances, rows = gs.nearest_neighbors(X, k, metric=metric)
    assert_allclose(distances, brute_force(X, k, metric)[0], rtol=1e-5, atol=1e-6)
    assert (rows != np.arange(n)[:, None]).all()


@pytest.mark.parametrize("columns", [3, 12, 40])
@pytest.mark.parametrize("reach", [1, 1e4])
def test_queries_that_are_not_among_the_points(columns, reach):
    X, Y = np.split(low_rank_groups(2500, columns), [2400])
    with CPU.activate():
        distances, _ = NeighborIndex(CPU, X, "sqeuclidean").query(Y * reach, 4)
    assert_allclose(distances, np.sort(reference(Y * reach, X, "sqeuclidean"))[:, :4], rtol=1e-6)


def test_approximate_recall_is_reached_and_honestly_reported(backend):
    X = low_rank_groups(5000 if backend is CPU else 800, 40)
    index = NeighborIndex(backend, backend.to_device(X), "sqeuclidean")
    found, _ = find_neighbors(index, 10, "approximate")
    limits = brute_force(X[backend.to_host(found.order)], 10, "sqeuclidean")[0][:, -1:]
    recall = (backend.to_host(found.distances) <= limits * (1 + 1e-9)).mean()
    assert found.method == "approximate"
    assert recall >= 0.99
    assert abs(found.recall - recall) < 0.004


def test_approximate_neighbors_come_back_in_the_input_order():
    X = low_rank_groups(2000, 40)
    distances, rows = gs.nearest_neighbors(X, 5, neighbors="approximate")
    assert (rows == brute_force(X, 5)[1]).mean() > 0.98
    assert_allclose(distances, np.linalg.norm(X[:, None] - X[rows], axis=2), rtol=1e-5)


def test_data_with_no_structure_is_searched_exactly(monkeypatch):
    monkeypatch.setattr(CPU, "brief_work", 0)
    X = np.random.default_rng(4).normal(size=(4000, 64)).astype(np.float32)
    with CPU.activate():
        assert find_neighbors(NeighborIndex(CPU, X, "sqeuclidean"), 10)[0].method == "exact"
