"""The worked examples of docs/textbook.md."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score as ari

import gpu_spectral as gs
from gpu_spectral.labels.classical.rules import RULES
from gpu_spectral.operators.laplacian import KINDS
from tests.point_gallery import disk_in_ring, two_disks

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")


@pytest.mark.parametrize("kind", KINDS)
def test_two_disks_unmix_to_their_indicators(device, kind):
    X, truth = two_disks()
    W = gs.affinity_graph(X, "epsilon", epsilon=1.0, device=device)
    values, vectors = gs.laplacian_eigenpairs(W, 3, kind, device=device)
    assert values[1] == 0 < values[2]
    mixed = vectors[:, :2] @ np.random.default_rng(0).normal(size=(2, 2))
    memberships = gs.unmix(mixed, device=device)
    expected = np.eye(2)[truth]
    if kind == "symmetric":  # a component's pivot is its node of greatest degree
        expected *= np.sqrt(W.sum(axis=1))[:, None]
        expected /= expected.max(axis=0)
    np.testing.assert_allclose(memberships[:, np.argsort(-memberships[0])], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("epsilon", "sizes"), [(1.5, [50, 100]), (1.0, [50, 100]), (0.8, [2, 50, 98])]
)
def test_iris_falls_into_its_components(device, epsilon, sizes):
    X, species = load_iris(return_X_y=True)
    options = {"epsilon": epsilon, "laplacian": "random_walk", "assign_labels": "lu"}
    model = gs.SpectralClustering(len(sizes), device=device, **options).fit(X)
    assert model.report_.components == len(sizes)
    assert sorted(np.bincount(model.labels_)) == sizes
    np.testing.assert_array_equal(model.labels_ == model.labels_[0], species == 0)


@pytest.mark.parametrize("rule", RULES)
def test_a_disk_inside_a_ring(device, rule):
    X, truth = disk_in_ring()
    options = {"epsilon": 0.5, "laplacian": "random_walk", "assign_labels": rule}
    model = gs.SpectralClustering(2, affinity="rbf", device=device, random_state=0, **options)
    assert ari(model.fit_predict(X), truth) == 1
    assert model.report_.components == 1
