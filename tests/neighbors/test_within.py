"""The pairs within a radius, by the tree and by dot products, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import gpu_spectral as gs
from gpu_spectral.affinity import rulers
from gpu_spectral.backends import CPU
from gpu_spectral.neighbors import NeighborIndex, within

CHANGES = {
    "plain": lambda X: X,
    "ties": np.rint,
    "ties that round": lambda X: np.rint(X) / 10,
    "epoch": lambda X: X + 1e12,
    "apart": lambda X: X + 1e3 * (np.arange(len(X)) % 2)[:, None],
    "far apart": lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
    "outlier": lambda X: np.vstack([X, X[:1] * 1e25]),
    "tiny": lambda X: X * 1e-120,
}


@pytest.fixture(params=["tree", "scan"])
def way(request, backend, monkeypatch):
    monkeypatch.setattr(rulers, "scan_pays", lambda *_: request.param == "scan")
    monkeypatch.setattr(within, "_LEAST_TILE_ROWS", 40)
    monkeypatch.setattr(backend, "brief_work", 5e6)  # tiles of 40 × 50


@pytest.mark.parametrize("name", CHANGES)
def test_pairs_at_the_radius_fall_as_in_scipy(device, way, name):
    X = np.unique(CHANGES[name](np.random.default_rng(0).normal(size=(130, 9))), axis=0)
    apart = cdist(X, X)
    radius = np.sort(apart, axis=None)[2000]
    for epsilon in radius, np.nextafter(radius, np.inf):
        graph = gs.affinity_graph(X, epsilon=epsilon, device=device)
        assert_array_equal(graph.toarray(), apart < epsilon)


@pytest.mark.parametrize("radius", [1e-100, 7.0, 1e25, 1e300])
def test_rows_that_are_not_among_the_points(backend, way, radius):
    X, Y = np.split(np.random.default_rng(1).normal(size=(160, 33)), [70])
    Y[0], Y[1] = X[5], Y[1] * 1e20
    ruler = rulers.feature_ruler(backend, backend.to_device(X), "euclidean", np.abs(X).max())
    found = backend.export_sparse(ruler.within(backend.to_device(Y), radius))
    found = found if backend is CPU else found.get()
    assert_array_equal(found.toarray(), cdist(Y, X) < radius)


def test_float64_products_spare_the_differences_of_distant_groups(monkeypatch):
    X = CHANGES["apart"](np.random.default_rng(0).normal(size=(400, 300)))
    measure, measured = CPU.pairs.squared_distances, []
    monkeypatch.setattr(
        CPU.pairs, "squared_distances", lambda *a: measured.append(len(a[2])) or measure(*a)
    )
    assert_array_equal(gs.affinity_graph(X, epsilon=23.0).toarray(), cdist(X, X) < 23)
    assert measured and sum(measured) < 10


def test_the_tree_is_kept_for_rows_that_it_can_tell_apart():
    rng = np.random.default_rng(0)
    noise, plane = rng.normal(size=(6000, 30)), rng.normal(size=(6000, 2)) @ rng.random((2, 30))
    with CPU.activate():
        assert within.scan_pays(NeighborIndex(CPU, noise, "sqeuclidean"), noise, 25.0)
        assert not within.scan_pays(NeighborIndex(CPU, plane, "sqeuclidean"), plane, 0.1)


def test_a_scan_stops_when_the_pairs_no_longer_fit(monkeypatch):
    monkeypatch.setattr(type(CPU), "free_bytes", lambda _: 2**21)
    with pytest.raises(MemoryError, match=r"at least \d+,\d{3} ordered .* Lower epsilon"):
        gs.affinity_graph(np.random.default_rng(0).normal(size=(1500, 300)), epsilon=1e3)
