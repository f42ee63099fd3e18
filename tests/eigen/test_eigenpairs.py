import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

import gpu_spectral as gs
from gpu_spectral.eigen import power
from tests import graph_gallery as gallery

KINDS = ["unnormalized", "symmetric", "random_walk"]
SOLVERS = ["lanczos", "amg", "lobpcg", "power", "dense"]


def check_pairs(W, k, kind="symmetric", expected=None, rtol=1e-6, **options):
    values, vectors = gs.laplacian_eigenpairs(W, k, kind, **options)
    L = gallery.dense_laplacian(W, kind)
    size = np.abs(L).max()
    expected = gallery.dense_eigenvalues(W, kind, k) if expected is None else expected
    assert_allclose(values, expected, rtol=rtol, atol=1e-12 * size)
    lengths = np.linalg.norm(vectors, axis=0)
    assert (np.linalg.norm(L @ vectors - vectors * values, axis=0) <= 1e-4 * size * lengths).all()
    degrees = np.asarray(W.sum(axis=1)).ravel()
    mass = np.where(degrees > 0, degrees, 1)[:, None] if kind == "random_walk" else 1
    assert_allclose(vectors.T @ (mass * vectors), np.eye(k), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_matches_dense_float64(device, solver, kind):
    W = gallery.communities(4, 70)[0] + sp.eye_array(280) * 0.5
    k = 4 if solver == "power" else 6
    check_pairs(W, k, kind, eigen_solver=solver, device=device, eigen_tol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "lanczos", "lobpcg", "amg"])
def test_every_copy_of_a_repeated_eigenvalue_is_found(solver):
    waves = np.cos(2 * np.pi * np.arange(24) / 24)
    expected = np.sort(1 - (waves[:, None] + waves).ravel() / 2)[:13]
    check_pairs(gallery.torus(24), 13, expected=expected, eigen_solver=solver)


@pytest.mark.parametrize("solver", ["auto", "lanczos", "lobpcg", "amg"])
def test_a_hypercube_whose_coarse_graphs_lack_whole_eigenvectors(solver):
    corners = np.arange(2**9)
    W = sp.csr_array(1.0 * (np.bitwise_count(corners[:, None] ^ corners) == 1))
    expected = np.sort(np.bitwise_count(corners))[:12] * 2 / 9
    check_pairs(W, 12, expected=expected, eigen_solver=solver)


def test_a_tiny_eigenvalue_in_a_component_that_coarsens_to_one_node(device):
    dumbbell = np.kron(np.eye(2), 1 - np.eye(8))
    dumbbell[0, 8] = dumbbell[8, 0] = 1e-4
    W = sp.block_diag([gallery.path(1200), dumbbell], format="csr")
    values, _ = gs.laplacian_eigenpairs(W, 5, eigen_solver="amg", device=device)
    assert_allclose(values, gallery.dense_eigenvalues(W, "symmetric", 5), rtol=1e-3, atol=1e-10)


# Each seed has a tiny eigenvalue that a coarse graph can lose in a way of its own.
@pytest.mark.parametrize("seed", [6, 9, 10, 24, 27, 44, 48])
def test_outliers_tiny_eigenvalues_survive_coarsening(seed):
    rng = np.random.default_rng(seed)
    columns, gamma, k = rng.integers(1, 4), rng.choice([2, 8, 20]), int(rng.integers(4, 14))
    points = rng.standard_t(rng.choice([3, 5]), (1200, columns))
    W = np.exp(-gamma * cdist(points, points, "sqeuclidean")) - np.eye(1200)
    W *= (1e-12 * np.minimum.outer(W.sum(axis=1), W.sum(axis=1)) < W) & (np.exp(-500) < W)
    kind = "symmetric" if seed % 4 else "unnormalized"
    values, _ = gs.laplacian_eigenpairs(
        sp.csr_array(W), k, kind, eigen_solver="amg", eigen_tol=1e-2
    )
    expected = np.linalg.eigvalsh(csgraph.laplacian(W, normed=kind == "symmetric"))
    assert_allclose(values, expected[:k], atol=0.02 * expected[k] + 1e-12)


@pytest.mark.parametrize("k", [3, 12, 15, 20])
def test_components_are_deflated(device, k):
    parts = [gallery.ring(30)] * 10 + [sp.csr_array((2, 2))]
    check_pairs(sp.block_diag(parts, format="csr"), k, device=device, eigen_tol=1e-5)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tiny_eigenvalues_of_a_long_path(solver, dtype):
    n = 2000
    values, _ = gs.laplacian_eigenpairs(gallery.path(n).astype(dtype), 3, eigen_solver=solver)
    assert values.dtype == dtype
    assert_allclose(values, 1 - np.cos(np.pi * np.arange(3) / (n - 1)), rtol=1e-5)


@pytest.mark.parametrize("solver", ["lanczos", "lobpcg", "power", "amg"])
@pytest.mark.parametrize("name", ["clique", "equal cliques", "star", "bipartite", "low rank"])
def test_breakdown(solver, name):
    factor = np.random.default_rng(0).random((300, 3))
    W = {
        "clique": np.ones((300, 300)),
        "equal cliques": np.kron(np.eye(3), np.ones((100, 100))) + 1e-3,
        "star": gallery.from_edges(np.zeros(299, int), np.arange(1, 300), 300),
        "bipartite": np.kron([[0, 1], [1, 0]], np.ones((150, 150))),
        "low rank": factor @ factor.T,
    }[name]
    check_pairs(W, 5, eigen_solver=solver)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sharpness", [0, 3])
def test_uneven_weights(kind, sharpness):
    check_pairs(gallery.planar(900, sharpness=sharpness), 7, kind, rtol=1e-4)


@pytest.mark.parametrize("bridge", [1e-4, 1e-7, 1e-10])
def test_nearly_disconnected_graph(bridge):
    W = gallery.communities(6, 100, outside=0)[0]
    joins = np.arange(5) * 100
    W = W + gallery.from_edges(joins, joins + 100, 600, bridge * np.arange(1.0, 6))
    check_pairs(W, 3, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("exponent", [-301, -77, 131, 300])
def test_scaling_the_weights_by_a_power_of_two_changes_nothing(kind, exponent):
    W = gallery.planar(400)
    values, vectors = gs.laplacian_eigenpairs(W, 4, kind, eigen_tol=1e-3)
    scaled, others = gs.laplacian_eigenpairs(W * 2.0**exponent, 4, kind, eigen_tol=1e-3)
    assert_array_equal(scaled, values * (2.0**exponent if kind == "unnormalized" else 1))
    assert_allclose(others * (2 ** (exponent / 2) if kind == "random_walk" else 1), vectors, 1e-6)


@pytest.mark.parametrize("n", [1, 2, 3, 9, 17])
@pytest.mark.parametrize("solver", SOLVERS)
def test_tiny_graphs(n, solver):
    half = np.random.default_rng(n).random((n, n))
    for k in {1, min(2, n), n}:
        check_pairs(half + half.T, k, eigen_solver=solver)


def test_zero_tolerance_reaches_machine_precision():
    W = gallery.planar(600)
    values, vectors = gs.laplacian_eigenpairs(W, 5, eigen_tol=0)
    assert (
        np.abs(gallery.dense_laplacian(W, "symmetric") @ vectors - vectors * values).max() < 1e-12
    )


@pytest.mark.parametrize("weight", [1e-30, 1e-200])
def test_a_faint_node_follows_its_neighbour(weight):
    W = sp.block_diag([gallery.communities(2, 200)[0], sp.csr_array((1, 1))], format="lil")
    W[400, 7] = W[7, 400] = weight
    values, vectors = gs.laplacian_eigenpairs(W, 2, "random_walk", eigen_tol=1e-2)
    assert_allclose(vectors[400], vectors[7] / (1 - values), rtol=1e-3)


def test_not_converging_is_never_silent(monkeypatch):
    monkeypatch.setattr(power, "_MOST_PRODUCTS", 20)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        gs.laplacian_eigenpairs(gallery.path(500), 2, eigen_solver="power")


def test_the_solver_is_chosen_from_the_graph_and_its_work_does_not_grow():
    def report(W):
        options = {"affinity": "precomputed", "assign_labels": "kmeans", "random_state": 0}
        return gs.SpectralClustering(4, **options).fit(W).report_

    small, large = report(gallery.planar(6_000)), report(gallery.planar(60_000))
    assert small.solver == large.solver == "amg"
    assert large.products <= small.products + 6 < 40
    assert report(gallery.communities(4, 2000)[0]).solver == "lanczos"


@pytest.mark.parametrize("name", ["torus", "groups", "hub"])
def test_a_wide_block_that_forgets_its_basis(name):
    W = {
        "torus": gallery.torus(32),
        "groups": gallery.communities(90, 12, outside=1)[0],
        "hub": gallery.planar(1000)
        + gallery.from_edges(np.zeros(999, int), np.arange(1, 1000), 1000),
    }[name]
    check_pairs(W, 70, rtol=1e-4, eigen_solver="lanczos", eigen_tol=1e-4)


def solved(W, k=6, **options):
    options |= {"affinity": "precomputed", "assign_labels": "kmeans", "random_state": 0}
    return gs.SpectralClustering(k, **options).fit(W)


def test_a_full_graph_with_a_run_of_tiny_eigenvalues_is_not_iterated_on_for_long():
    points = 4 * np.random.default_rng(0).normal(size=(400, 6))
    W = np.exp(-cdist(points, points, "sqeuclidean")) - np.eye(400)
    model = solved(W)
    assert model.report_.converged
    assert model.report_.products < 400
    assert_allclose(model.eigenvalues_, gallery.dense_eigenvalues(W, "symmetric", 6), atol=1e-12)


def test_degrees_of_many_sizes_take_few_products():
    points = np.abs(np.random.default_rng(0).standard_cauchy((600, 8)))
    W = (1 + points @ points.T / 100) ** 2
    model = solved(W, laplacian="unnormalized", eigen_solver="lobpcg")
    assert model.report_.products < 200
    assert_allclose(
        model.eigenvalues_[1:], gallery.dense_eigenvalues(W, "unnormalized", 6)[1:], 1e-3
    )


@pytest.mark.parametrize("seed", [31, 41])
def test_no_light_node_loses_its_eigenvalue(seed):
    points = np.random.default_rng(seed).standard_t(3, (700, 2 + seed % 3))
    distances = cdist(points, points, "cityblock")
    W = np.exp(-[25, 15, 10, 18][seed % 4] / np.median(distances) * distances) - np.eye(700)
    W = sp.csr_array(W * (1e-4 * np.minimum.outer(W.max(axis=1), W.max(axis=1)) < W))
    values, _ = gs.laplacian_eigenpairs(W, 8, "unnormalized", eigen_tol=1e-2)
    expected = gallery.dense_eigenvalues(W, "unnormalized", 9)
    assert_allclose(values, expected[:8], atol=0.02 * expected[8] + 1e-12)


def test_a_low_rank_graph_takes_few_products():
    rows = 5 + np.random.default_rng(0).random((2000, 20)) * np.linspace(1, 2, 20)
    model = gs.SpectralClustering(6, affinity="linear", assign_labels="kmeans").fit(rows)
    W = rows @ rows.T
    np.fill_diagonal(W, 0)
    assert model.report_.products < 30
    assert_allclose(model.eigenvalues_, gallery.dense_eigenvalues(W, "symmetric", 6), atol=1e-6)


def test_multilevel_on_the_device(device):
    check_pairs(
        gallery.planar(700), 4, rtol=1e-3, eigen_solver="amg", eigen_tol=1e-4, device=device
    )
