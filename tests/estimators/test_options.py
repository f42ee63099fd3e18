"""Every value of every option, through both estimators and on both backends."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

import gpu_spectral as gs
from gpu_spectral.affinity.kinds import KINDS
from gpu_spectral.eigen import SOLVERS
from gpu_spectral.neighbors import METRICS
from gpu_spectral.neighbors.search import METHODS
from gpu_spectral.operators.laplacian import KINDS as LAPLACIANS

pytestmark = pytest.mark.filterwarnings("error", "ignore:The graph is not fully connected")

# Non-negative, and apart in both direction and position, so that every kernel can tell them.
TRUTH = np.arange(75) % 3
X = np.eye(3)[TRUTH] + 0.15 * np.random.default_rng(0).random((75, 3))
PAIRWISE = {
    "precomputed": rbf_kernel(X),
    "precomputed_nearest_neighbors": kneighbors_graph(X, 30, mode="distance", include_self=True),
}
NEEDS = {"epsilon": {"epsilon": 0.5}, "landmarks": {"n_landmarks": 20}}

OPTIONS = [
    *({"affinity": name, **NEEDS.get(name, {})} for name in KINDS if name != "additive_chi2"),
    *({"affinity": "rbf", "laplacian": name} for name in LAPLACIANS),
    *({"affinity": "rbf", "gamma": 1.0, "eigen_solver": name} for name in (*SOLVERS, None)),
    *({"metric": name} for name in (*METRICS, "precomputed")),
    *({"neighbors": name} for name in METHODS),
    {"gamma": 2.0},
    {"epsilon": 0.5},
    {"affinity": "rbf", "epsilon": 0.5},
    {"affinity": "poly", "degree": 2, "coef0": 0.5, "gamma": 3.0},
    {"n_neighbors": 30},
    {"self_loops": True},
    {"gamma": 2.0, "regularization": 1.0},
    {"gamma": 2.0, "eigen_solver": "lanczos", "eigen_tol": 0},
    {"n_jobs": -1},
    {"random_state": np.random.default_rng(0)},
    {"random_state": np.random.RandomState(0)},
]
each_option = pytest.mark.parametrize(
    "options", OPTIONS, ids=lambda options: ",".join(map(str, options.values())).partition("(")[0]
)


def input_for(options):
    if options.get("metric") == "precomputed":
        return pairwise_distances(X)
    return PAIRWISE.get(options.get("affinity"), X)


def nudged(data):
    return data + 1e-6 if data is X else data


@each_option
def test_clustering(device, options):
    data = input_for(options)
    model = gs.SpectralClustering(3, **{"random_state": 0, "device": device, **options}).fit(data)
    assert model.report_.device.startswith(device)
    assert ari(model.labels_, TRUTH) == 1
    np.testing.assert_array_equal(model.predict(nudged(data)), model.labels_)


@each_option
def test_embedding(device, options):
    data = input_for(options)
    model = gs.SpectralEmbedding(**{"random_state": 0, "device": device, **options}).fit(data)
    assert model.report_.device.startswith(device)
    nearest = KNeighborsClassifier(1).fit(model.embedding_[:15], TRUTH[:15])
    assert nearest.score(model.embedding_, TRUTH) == 1
    assert nearest.score(model.transform(nudged(data)), TRUTH) == 1


def test_a_function_of_two_rows(device):
    def overlap(left, right, power):
        return np.minimum(left, right).sum() ** power

    model = gs.SpectralClustering(3, affinity=overlap, kernel_params={"power": 2}, device=device)
    assert ari(model.fit_predict(X), TRUTH) == 1
    assert model.affinity_matrix_[0, 1] == pytest.approx(overlap(X[0], X[1], 2))


def test_a_function_of_the_whole_input(device):
    model = gs.SpectralEmbedding(affinity=rbf_kernel, device=device).fit(X)
    named = gs.SpectralEmbedding(affinity="rbf", device=device).fit(X)
    np.testing.assert_allclose(model.transform(X + 0.1), named.transform(X + 0.1), atol=1e-6)


@pytest.mark.parametrize("name", ["n_clusters", "gamma", "n_jobs"])
def test_an_integer_past_any_float_is_refused_by_name(name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        gs.SpectralClustering(**{name: 10**400}).fit(np.eye(20))


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
def test_a_graph_passed_as_features_is_pointed_out(device, storage):
    half = np.random.default_rng(0).random((30, 30))
    with pytest.warns(UserWarning, match="affinity='precomputed'") as caught:
        gs.SpectralClustering(2, device=device).fit(storage(half + half.T))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        gs.SpectralClustering(2, device=device).fit(storage(half))
