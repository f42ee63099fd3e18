"""float32 input so small that a GPU's own operations would read it as zeros."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs

X, TRUTH = make_blobs(90, centers=8 * np.eye(3) + 5, random_state=0)
WEIGHTS = np.exp(-cdist(X, X, "sqeuclidean") / 9)
CASES = {
    "cosine": (X, {"metric": "cosine"}),
    "rbf": (X, {"affinity": "rbf"}),
    "landmarks": (X, {"affinity": "landmarks"}),
    "landmarks by cosine": (sp.csr_array(X), {"affinity": "landmarks", "metric": "cosine"}),
    "distances": (cdist(X, X), {"metric": "precomputed"}),
    "dense graph": (WEIGHTS, {"affinity": "precomputed"}),
    "sparse graph": (sp.csr_array(WEIGHTS), {"affinity": "precomputed"}),
}


@pytest.mark.filterwarnings("ignore:The graph is not fully connected")
@pytest.mark.parametrize("name", CASES)
def test_subnormal_input_keeps_its_clusters(device, name):
    data, options = CASES[name]
    model = gs.SpectralClustering(3, device=device, random_state=0, **options)
    assert adjusted_rand_score(TRUTH, model.fit_predict((data * 1e-40).astype("float32"))) == 1
    assert adjusted_rand_score(TRUTH, model.predict((data * 1.01e-40).astype("float32"))) == 1
