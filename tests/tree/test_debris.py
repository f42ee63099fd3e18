"""Real clusters win over outliers and over the pieces of a shattered graph."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")

CENTERS = np.array([[0, 0], [5, 0], [0, 5]])
OUTLIERS = {
    "single": [[12, 0], [-7, -3], [3, 13]],
    "groups": [[12, 0], [12.2, 0], [-7, -3], [-7, -3.3], [-7.2, -3], [3, 13]],
    "heavy tails": 8 * np.random.default_rng(0).standard_cauchy((15, 2)),
}


def labels(X, k, device="cpu", **options):
    return gs.DivisiveClustering(k, device=device, random_state=0, **options).fit(X).labels_


@pytest.mark.parametrize("name", OUTLIERS)
@pytest.mark.parametrize("options", [{}, {"affinity": "rbf"}, {"gamma": 0.1}, {"gamma": 8}])
def test_outliers_take_no_cluster(name, options):
    X, truth = make_blobs(300, centers=CENTERS, random_state=0)
    assert adjusted_rand_score(truth, labels(np.r_[X, OUTLIERS[name]], 3, **options)[:300]) > 0.9


@pytest.mark.parametrize("gamma", [0.1, 1])
def test_outliers_join_the_nearest_cluster(device, gamma):
    X = np.r_[make_blobs(150, centers=CENTERS, random_state=0)[0], CENTERS, OUTLIERS["groups"]]
    found = labels(X, 3, device, gamma=gamma)[150:]
    assert len(set(found[:3])) == 3
    np.testing.assert_array_equal(found[3:], found[[1, 1, 0, 0, 0, 2]])


@pytest.mark.parametrize("options", [{"affinity": "rbf"}, {"gamma": 1}])
@pytest.mark.parametrize(("rows", "columns"), [(40, 2), (15, 5)])
def test_a_remote_group_is_a_cluster_although_its_rows_are_light(device, options, rows, columns):
    X = np.random.default_rng(0).normal(size=(600 + rows, columns))
    X[600:] = 2 * X[600:] + 16 * np.eye(columns)[0]
    assert adjusted_rand_score(np.arange(len(X)) < 600, labels(X, 2, device, **options)) == 1


def test_a_far_row_with_many_copies_is_a_cluster():
    X = np.r_[np.random.default_rng(0).normal(size=(300, 2)), [[8, 0]] * 100]
    assert adjusted_rand_score(np.arange(400) < 300, labels(X, 2, gamma=0.5)) == 1


@pytest.mark.parametrize("epsilon", [0.04, 0.05, 0.07])
def test_shattered_rings_part_at_the_gap_between_them(device, epsilon):
    X, truth = make_circles(1000, noise=0.05, factor=0.5, random_state=0)
    assert adjusted_rand_score(truth, labels(X, 2, device, epsilon=epsilon)) > 0.95


def test_components_are_joined_nearest_first_whatever_their_sizes():
    centers = [[0, 0], [4, 0], [20, 0], [30, 0], [60, 0]]
    X, truth = make_blobs([200, 200, 40, 40, 40], centers=centers, cluster_std=0.2, random_state=0)
    model = gs.DivisiveClustering(4, epsilon=1.0, random_state=0).fit(X)
    for k, joined in (4, [0, 0, 1, 2, 3]), (3, [0, 0, 1, 1, 2]), (2, [0, 0, 0, 0, 1]):
        assert adjusted_rand_score(np.array(joined)[truth], model.cut(k)) == 1


def test_a_background_of_unlinked_rows_takes_no_cluster():
    X, truth = make_blobs(1500, centers=CENTERS, random_state=0)
    X = np.r_[X, np.random.default_rng(0).uniform(-25, 30, (500, 2))]
    assert adjusted_rand_score(truth, labels(X, 3, epsilon=0.6)[:1500]) > 0.9
