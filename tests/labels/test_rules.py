"""The classical label rules, against SciPy's factorisations and known partitions."""

from contextlib import nullcontext

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score as ari

import gpu_spectral as gs
from gpu_spectral.labels.classical.discretize import discretize_labels
from gpu_spectral.labels.classical.pivots import lu_axes, lu_pivots, qr_axes, qr_pivots
from gpu_spectral.labels.classical.rules import RULES
from gpu_spectral.operators.laplacian import KINDS
from tests.graph_gallery import communities, dense_laplacian, path, planar

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


def cluster(W, k, rule, device="cpu", **options):
    options = {"affinity": "precomputed", "random_state": 0, "device": device, **options}
    return gs.SpectralClustering(k, assign_labels=rule, **options).fit(W).labels_


@pytest.mark.parametrize("shape", [(50, 1), (6, 6), (200, 9), (60, 37)])
def test_pivots_are_lapacks(backend, shape):
    E = np.random.default_rng(0).normal(size=shape)
    k, rows = shape[1], backend.to_device(E)
    position = scipy.linalg.lu(E, p_indices=True)[0]
    np.testing.assert_array_equal(lu_pivots(backend, rows, k), E[np.argsort(position)[:k]])
    order = scipy.linalg.qr(E.T, pivoting=True)[2]
    np.testing.assert_array_equal(qr_pivots(backend, rows, k), E[order[:k]])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_unmix_is_the_inverse_of_the_top_rows(device, dtype):
    E = np.random.default_rng(1).normal(size=(80, 5)).astype(dtype)
    top = E[np.argsort(scipy.linalg.lu(E, p_indices=True)[0])[:5]].astype("float64")
    result = gs.unmix(E, device=device)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, E @ np.linalg.inv(top), atol=20 * np.finfo(dtype).eps)


def test_unmix_ignores_the_units_of_columns():
    E = np.random.default_rng(2).normal(size=(30, 3))
    np.testing.assert_allclose(gs.unmix(E * [1e-100, 1, 1e100]), gs.unmix(E), atol=1e-12)


def test_unmix_names_bad_input():
    E = np.random.default_rng(3).normal(size=(30, 2))
    for dependent in (E.sum(axis=1), np.zeros(30)):
        with pytest.raises(ValueError, match="linearly dependent"):
            gs.unmix(np.c_[E, dependent])
    with pytest.raises(ValueError, match="Transpose"):
        gs.unmix(E.T)


def test_pivoted_labels_follow_their_definitions(backend):
    E = np.linalg.qr(np.random.default_rng(4).normal(size=(100, 5)))[0]
    left, _, right = np.linalg.svd(E[scipy.linalg.qr(E.T, pivoting=True)[2][:5]].T)
    rotation = np.linalg.qr(np.random.default_rng(5).normal(size=(5, 5)))[0]
    for basis in (E, E @ rotation):
        rows = backend.to_device(basis)
        labels = backend.to_host(qr_axes(backend, rows, 5).labels(rows))
        np.testing.assert_array_equal(labels, np.abs(E @ left @ right).argmax(axis=1))
    rows = backend.to_device(E)
    labels = backend.to_host(lu_axes(backend, rows, 5).labels(rows))
    np.testing.assert_array_equal(labels, gs.unmix(E).argmax(axis=1))


def test_discretize_finds_a_hidden_rotation(backend):
    rng = np.random.default_rng(6)
    truth = rng.integers(7, size=300)
    rotation = np.linalg.qr(rng.normal(size=(7, 7)))[0]
    E = (np.eye(7)[truth] + 0.1 * rng.normal(size=(300, 7))) @ rotation
    labels = discretize_labels(backend, backend.to_device(E), None, 7, 10, 0)
    assert ari(truth, backend.to_host(labels)) == 1


def test_discretize_weighs_rows_as_copies(backend):
    angles = np.linspace(0, np.pi / 2, 40)
    E, weights = np.c_[np.cos(angles), np.sin(angles)], np.where(np.arange(40) < 15, 30, 1)

    def labels(rows, weights):
        weights = None if weights is None else backend.to_device(weights, "float64")
        found = discretize_labels(backend, backend.to_device(rows), weights, 2, 10, 0)
        return backend.to_host(found)

    repeated = labels(np.repeat(E, weights, axis=0), None)[np.cumsum(weights) - 1]
    assert ari(labels(E, weights), repeated) == 1
    assert ari(labels(E, None), repeated) < 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", RULES)
def test_clear_communities(device, rule, kind):
    W, truth = communities(2 if rule == "fiedler" else 4, 30, outside=0.15)
    labels = cluster(W, truth.max() + 1, rule, device, laplacian=kind)
    assert labels.dtype == np.int32
    assert ari(truth, labels) == 1


@pytest.mark.parametrize("n_components", [1, 2, 5, 9])
@pytest.mark.parametrize("rule", RULES)
def test_exactly_k_labels_from_any_number_of_vectors(device, rule, n_components):
    with (
        pytest.warns(match="had no effect")
        if (rule, n_components) == ("fiedler", 9)
        else nullcontext()
    ):
        labels = cluster(planar(60), 5, rule, device, n_components=n_components)
    assert sorted(set(labels)) == list(range(5))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("k", [1, 7])
def test_one_cluster_and_one_for_each_node(rule, k):
    assert sorted(set(cluster(path(7), k, rule))) == list(range(k))


@pytest.mark.filterwarnings("ignore:n_components=5 had no effect")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("k", "n_components"), [(3, None), (6, None), (3, 5)])
def test_components_stay_whole(device, rule, k, n_components):
    W = sp.block_diag([path(size) for size in (9, 4, 12, 5, 1, 7)], format="csr")
    whole = np.repeat(np.arange(6), (9, 4, 12, 5, 1, 7))
    labels = cluster(W, k, rule, device, n_components=n_components)
    assert len(set(labels)) == k
    assert len(set(zip(whole, labels, strict=True))) == 6


def least_conductance(W, vector):
    order, degrees = np.argsort(vector), W.sum(axis=1)

    def conductance(size):
        inside, outside = order[:size], order[size:]
        return W[np.ix_(inside, outside)].sum() / min(degrees[inside].sum(), degrees[outside].sum())

    return np.isin(np.arange(len(W)), order[: min(range(1, len(W)), key=conductance)])


def test_fiedler_follows_its_definition(device):
    W = planar(70, seed=3, sharpness=0.3).toarray()
    degrees = W.sum(axis=1)
    vectors = np.linalg.eigh(dense_laplacian(W, "symmetric"))[1] / np.sqrt(degrees)[:, None]
    expected = least_conductance(W, vectors[:, 1]).astype(int)
    assert ari(expected, cluster(W, 2, "fiedler", device)) == 1
    larger = np.flatnonzero(expected == np.bincount(expected, degrees).argmax())
    expected[larger[least_conductance(W[np.ix_(larger, larger)], vectors[larger, 2])]] = 2
    assert ari(expected, cluster(W, 3, "fiedler", device)) == 1


def test_fiedler_leaves_a_side_on_which_the_vector_is_flat(device):
    pair, truth = communities(2, 15, outside=0.1)
    W = sp.block_diag([communities(1, 60)[0], pair], format="csr")
    assert ari(np.r_[np.full(60, 2), truth], cluster(W, 3, "fiedler", device)) == 1


@pytest.mark.parametrize("rule", RULES)
def test_nothing_of_length_n_reaches_the_host(emulator, cupy, rule):
    from cupyx.scipy.sparse import csr_matrix

    W = csr_matrix(communities(3, 200, outside=0.1)[0])
    emulator.reset_counts()
    cluster(W, 3, rule, "cuda", eigen_solver="lobpcg")
    assert emulator.counts.largest_copy_to_host < 600


def test_rounding_in_a_constant_column_does_not_choose_the_pivot(device):
    rng = np.random.default_rng(0)
    exact = np.c_[np.ones(60), rng.normal(size=(60, 2))]
    rounded = exact * (1 + 1e-7 * rng.uniform(-1, 1, size=exact.shape))
    unmixed = [gs.unmix(rows, device=device) for rows in (exact, rounded)]
    np.testing.assert_allclose(*unmixed, atol=1e-5)
