"""How closely labels agree: with scikit-learn's, and between `predict` and a fit.

pytest bench/cpu/test_agreement.py --data FOLDER --benchmark-disable
"""

import numpy as np
import pytest
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

import gpu_spectral as gs
from bench import workloads

GRAPHS = {
    "neighbors": {"affinity": "nearest_neighbors", "n_neighbors": 15},
    "rbf": {"affinity": "rbf", "gamma": 0.5},
    "laplacian": {"affinity": "laplacian", "gamma": 1.0},
}
SETTINGS = {
    "defaults": {},
    "neighbors": {"affinity": "nearest_neighbors", "assign_labels": "kmeans"},
}
TRIALS = 10


@pytest.mark.parametrize("rule", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_with_scikit_learn(benchmark, record, seed, graph, rule):
    """Six unit Gaussians on a grid, 5.5 apart."""
    centers = 5.5 * np.indices((2, 3)).reshape(2, -1).T

    def agreement(trial):
        X = make_blobs(1500, centers=centers, random_state=trial)[0]
        options = {"assign_labels": rule, "random_state": trial, **GRAPHS[graph]}
        ours = gs.SpectralClustering(6, **options).fit(X)
        assert ours.report_.components == 1
        return ari(ours.labels_, cluster.SpectralClustering(6, **options).fit_predict(X))

    scores = benchmark.pedantic(lambda: [agreement(seed + trial) for trial in range(TRIALS)])
    record(least_ari=f"{min(scores):.4f}")
    assert min(scores) >= 0.99


@pytest.mark.filterwarnings("ignore:The graph is not fully connected")
@pytest.mark.parametrize("setting", SETTINGS)
def test_predict_on_pendigits(benchmark, record, data_folder, seed, setting):
    """Two fits each leave out a different fifth, and are compared on the rows that they share."""
    X, _ = workloads.load(data_folder, "points", "pendigits")

    def agreements(trial):
        first, second, shared = np.split(
            np.random.default_rng(trial).permutation(len(X)), [len(X) // 5, 2 * len(X) // 5]
        )
        whole, one, other = (
            gs.SpectralClustering(10, random_state=trial, **SETTINGS[setting]).fit(rows)
            for rows in (X, X[np.r_[shared, second]], X[np.r_[shared, first]])
        )
        return (
            ari(one.predict(X[first]), whole.labels_[first]),
            ari(one.labels_[: len(shared)], other.labels_[: len(shared)]),
        )

    scores = benchmark.pedantic(lambda: [agreements(seed + trial) for trial in range(TRIALS)])
    predicted, refitted = np.mean(scores, axis=0)
    record(predict_with_whole_fit=float(predicted), two_samples=float(refitted))
    assert predicted >= refitted - 0.05
