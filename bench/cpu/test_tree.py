"""The divisive tree's accuracy on documents and on a generated table, and its growth in time.

pytest bench/cpu/test_tree.py --data FOLDER --benchmark-disable
"""

from functools import partial

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench import workloads
from bench.cpu.fits import measure
from bench.scores import accuracy

pytestmark = pytest.mark.filterwarnings("ignore:The graph is not fully connected")

DOCUMENTS = [
    "20newsgroups",
    "bbc",
    "classic3",
    "classic4",
    "cluto_fbis",
    "cluto_tr11",
    "cluto_tr45",
    "reuters_r8",
]
SEEDS = 5


def mean_scores(estimator, X, y, seed):
    runs = [estimator(random_state=seed + run).fit(X).labels_ for run in range(SEEDS)]
    scores = {"accuracy": accuracy, "ari": adjusted_rand_score}
    return {name: float(np.mean([score(y, run) for run in runs])) for name, score in scores.items()}


def compare(X, y, affinity, seed, **others):
    tree = partial(gs.DivisiveClustering, len(set(y)), affinity=affinity, device="cpu")
    estimators = {"tree": tree, "published": partial(tree, criterion="conductance"), **others}
    return {name: mean_scores(estimator, X, y, seed) for name, estimator in estimators.items()}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_documents(name, data_folder, seed, benchmark, record):
    counts, y = workloads.load(data_folder, "documents", name)
    X = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    kmeans = {"kmeans": partial(KMeans, len(set(y)), n_init=10)}
    figures = benchmark.pedantic(compare, (X, y, "cosine", seed), kmeans, rounds=1)
    record(rows=len(y), k=len(set(y)), **figures)
    assert name != "classic3" or figures["tree"]["accuracy"] >= 0.95


def test_item_attributes(seed, benchmark, record):
    A, y = workloads.item_attributes(seed=seed)
    figures = benchmark.pedantic(compare, (A, y, "linear", seed), rounds=1)
    record(**figures)
    assert figures["tree"]["ari"] >= 0.85


@pytest.mark.parametrize("n_clusters", [20, None])
def test_ten_times_the_rows(n_clusters, seed, benchmark, record):
    options = {"estimator": gs.DivisiveClustering, "affinity": "linear", "n_clusters": n_clusters}

    def seconds():
        tables = (workloads.item_attributes(rows, seed=seed) for rows in (58_000, 580_000))
        return [measure(*table, **options)["seconds"] for table in tables]

    small, large = benchmark.pedantic(seconds, rounds=1)
    record(small=small, large=large, ratio=large / small)
