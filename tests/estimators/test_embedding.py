"""SpectralEmbedding and spectral_embedding, against scikit-learn and dense algebra."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from sklearn import manifold
from sklearn.metrics.pairwise import rbf_kernel

import gpu_spectral as gs
from gpu_spectral.affinity.local.knn import default_neighbors
from gpu_spectral.affinity.recipe import GraphOptions
from gpu_spectral.eigen import SOLVERS
from gpu_spectral.operators.laplacian import KINDS
from tests.graph_gallery import dense_laplacian, path, planar
from tests.point_gallery import blobs

X, _ = blobs((50, 40, 30), gap=3.5)


def assert_close(found, expected, share):
    np.testing.assert_allclose(found, expected, atol=share * np.abs(expected).max(), rtol=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_neighbors": 20, "n_components": 4},
        {"affinity": "rbf"},
        {"affinity": "rbf", "gamma": 0.2},
        {"affinity": lambda rows: rbf_kernel(rows, gamma=0.3)},
    ],
)
def test_equals_scikit_learn(device, options):
    theirs = manifold.SpectralEmbedding(random_state=0, **options).fit(X)
    ours = gs.SpectralEmbedding(random_state=0, device=device, **options).fit(X)
    assert_close(ours.embedding_, theirs.embedding_, 1e-5)
    for name in ("n_neighbors_", "gamma_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)


@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("norm_laplacian", [True, False])
def test_function_equals_scikit_learn(device, norm_laplacian, drop_first):
    W, options = rbf_kernel(X), {"norm_laplacian": norm_laplacian, "drop_first": drop_first}
    expected = manifold.spectral_embedding(W, random_state=0, **options)
    assert_close(gs.spectral_embedding(W, device=device, **options), expected, 1e-6)


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name != "power"])
def test_the_default_tolerance_gives_accurate_coordinates(solver):
    W = planar(700)
    W.indices, W.indptr = W.indices.astype("int32"), W.indptr.astype("int32")
    expected = manifold.spectral_embedding(W, n_components=3, random_state=0)
    found = gs.spectral_embedding(W, n_components=3, eigen_solver=solver, random_state=0)
    assert_close(found, expected, 1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("self_loops", "tau"), [(False, None), (True, None), (False, 2.0)])
def test_columns_solve_the_stated_problem(device, kind, self_loops, tau):
    W = rbf_kernel(X[::2])
    options = {"laplacian": kind, "self_loops": self_loops, "regularization": tau}
    model = gs.SpectralEmbedding(3, affinity="precomputed", device=device, **options).fit(W)
    W = W if self_loops else W - np.eye(len(W))
    D = np.diag(W.sum(axis=1) + (tau or 0))
    values, vectors = scipy.linalg.eigh(D - W, None if kind == "unnormalized" else D)
    vectors = np.sqrt(D) @ vectors if kind == "symmetric" else vectors
    np.testing.assert_allclose(model.eigenvalues_, values[1:4], rtol=1e-8)
    assert_close(np.abs(model.embedding_), np.abs(vectors[:, 1:4]), 1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_components", [1, 7])
def test_each_component_has_a_place_of_its_own(device, kind, n_components):
    sizes = (9, 4, 12, 5, 7)
    W = sp.block_diag([path(size) for size in sizes], format="csr")
    model = gs.SpectralEmbedding(n_components, affinity="precomputed", laplacian=kind)
    with pytest.warns(match="not fully connected: it has 5 components"):
        E = model.set_params(device=device).fit_transform(W)
    np.testing.assert_allclose(dense_laplacian(W, kind) @ E, E * model.eigenvalues_, atol=1e-9)
    degrees = W.sum(axis=1)[:, None]
    walk = E / np.sqrt(degrees) if kind == "symmetric" else E
    mass = np.ones_like(degrees) if kind == "unnormalized" else degrees
    np.testing.assert_allclose(walk.T @ (mass * walk), np.eye(n_components), atol=1e-9)
    np.testing.assert_allclose(walk.T @ mass, 0, atol=1e-9)
    assert len(np.unique(walk[:, 0].round(9))) == len(sizes)


@pytest.mark.parametrize("kind", KINDS)
def test_repeated_rows_give_the_eigenvectors_of_the_whole_graph(device, kind):
    rows = np.repeat(X[::4], np.arange(30) % 3 + 1, axis=0)
    options = {"laplacian": kind, "self_loops": True, "device": device}
    merged = gs.SpectralEmbedding(gamma=0.5, **options).fit_transform(rows)
    whole = gs.SpectralEmbedding(affinity="precomputed", **options)
    assert_close(merged, whole.fit_transform(rbf_kernel(rows, gamma=0.5)), 1e-5)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(3, 3), (30, 5), (200, 20), (5_000, 500), (50_000, 50), (10**6, 15)],
)
def test_default_neighbours(rows, expected):
    assert default_neighbors(rows, GraphOptions(proportional_neighbors=True)) == expected


def test_a_nearly_isolated_row_stays_finite_in_float32(device):
    rows = np.float32([[0], [0.5], [1], [1.5], [16], [30.4]])
    for model in (gs.SpectralEmbedding(2), gs.SpectralClustering(3, assign_labels="lu")):
        embedding = model.set_params(gamma=1.0, device=device).fit(rows).embedding_
        assert 1e30 < np.abs(embedding).max() < np.inf


def test_a_graph_with_no_edges_places_its_own_rows(device):
    model = gs.SpectralEmbedding(1, affinity="precomputed", device=device)
    with pytest.warns(match="3 components"):
        model.fit(np.zeros((3, 3)))
    np.testing.assert_allclose(model.transform(np.eye(3)), model.embedding_, atol=1e-12)


def test_too_many_components():
    with pytest.raises(ValueError, match="needs 4 distinct rows"):
        gs.SpectralEmbedding(3).fit(np.repeat(X[:3], 5, axis=0))
    assert gs.SpectralEmbedding(3, drop_first=False).fit_transform(X[:3]).shape == (3, 3)
