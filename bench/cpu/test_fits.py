"""Whole fits on the CPU, beside scikit-learn's fastest solver that gets the right answer.

pytest bench/cpu/test_fits.py --data FOLDER --benchmark-disable
"""

import tracemalloc
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench import workloads
from bench.cpu.fits import measure, ours
from bench.cpu.isolated import run_isolated
from bench.workloads import NEIGHBORS

ARI_SLACK = 0.02


@dataclass(frozen=True)
class Case:
    source: object  # a generator of seed, or the name of a public set of points
    k: int
    graph: dict = field(default_factory=NEIGHBORS.copy)
    solvers: tuple = ("lobpcg", "amg", "arpack")  # the likely fastest first, to cap the others
    least_ari: float = 0.0


def generated(generator, *arguments):
    return lambda seed: generator(*arguments, seed=seed)


CASES = {
    "mnist": Case("mnist", 10, least_ari=0.6),
    "embeddings": Case(generated(workloads.embeddings, 100_000), 20, least_ari=0.95),
    "blobs": Case(
        generated(workloads.touching_blobs, 10**6),
        8,
        solvers=("arpack", "amg", "lobpcg"),
        least_ari=0.9,
    ),
    "planted": Case(
        generated(workloads.planted_graph, 10**6), 16, {"affinity": "precomputed"}, least_ari=0.99
    ),
    "letter": Case("letter", 26, {"affinity": "rbf", "gamma": 0.02}, ("lobpcg", "arpack")),
    "shuttle": Case("shuttle", 7, solvers=("amg", "arpack", "lobpcg")),
    "pendigits": Case("pendigits", 10, solvers=("amg", "arpack", "lobpcg")),
    "table": Case(generated(workloads.item_attributes), 20, {"affinity": "linear"}, (), 0.95),
    "150-rows": Case(generated(workloads.touching_blobs, 150), 8, least_ari=0.5),
    "2000-rows": Case(generated(workloads.touching_blobs, 2000), 8, least_ari=0.8),
}


def scikit_learn(X, **parameters):
    return cluster.SpectralClustering(random_state=0, n_jobs=-1, **parameters).fit(X).labels_


def scipy_on_table(A, n_clusters):
    """ARPACK on A·(Aᵀ·v), then k-means: scikit-learn itself would form A·Aᵀ."""
    factors = 1 / np.sqrt(A @ (A.T @ np.ones(A.shape[0], A.dtype)))
    B = sp.csr_array(sp.diags_array(factors) @ A)
    operator = LinearOperator((A.shape[0],) * 2, lambda v: B @ (B.T @ v), dtype=A.dtype)
    vectors = eigsh(operator, n_clusters, which="LA", tol=1e-4)[1] * factors[:, None]
    return cluster.KMeans(n_clusters, n_init=10, random_state=0).fit(vectors).labels_


def load(case, request, seed):
    if callable(case.source):
        return case.source(seed)
    return workloads.load(request.getfixturevalue("data_folder"), "points", case.source)


def measure_peers(case, X, y, our_ari, cap):
    options = {"n_clusters": case.k, **case.graph}
    peers = {name: partial(scikit_learn, eigen_solver=name, **options) for name in case.solvers}
    figures = {}
    for name, peer in (peers or {"scipy": partial(scipy_on_table, n_clusters=case.k)}).items():
        if (run := run_isolated(peer, X, cap=cap)) is None:
            figures[name] = {"over_seconds": cap}
            continue
        ari = adjusted_rand_score(y, run.result)
        is_right = ari >= min(case.least_ari, our_ari - ARI_SLACK)
        figures[name] = {"seconds": run.seconds, "ari": ari, "peak_gb": run.peak_bytes / 1e9}
        figures[name]["right"] = is_right
        if is_right:  # a slower peer cannot change the ratio
            cap = min(cap, run.seconds + 2)
    return figures


@pytest.mark.parametrize("name", CASES)
def test_like_for_like(name, request, seed, benchmark, record):
    case = CASES[name]
    X, y = load(case, request, seed)
    options = {"n_clusters": case.k, **case.graph, "assign_labels": "kmeans"}
    figures = benchmark.pedantic(measure, (X, y), options, rounds=1)
    # All defaults, except that a graph or a table has to be named as one.
    named = case.graph if case.graph["affinity"] == "precomputed" else {}
    record(ours=figures, defaults=measure(X, y, n_clusters=case.k, **named))
    if name == "mnist":
        record(exact=measure(X, y, **options, neighbors="exact"))
    if name == "table":
        tree = partial(measure, X, y, estimator=gs.DivisiveClustering, affinity="linear")
        record(tree=tree(n_clusters=case.k), whole_tree=tree(n_clusters=None))
    assert figures["ari"] >= case.least_ari

    if cap := request.config.getoption("--peer-seconds"):
        peers = measure_peers(case, X, y, figures["ari"], cap)
        right = [peer for peer in peers.values() if peer.get("right")]
        best = min(right, key=lambda peer: peer["seconds"], default={"seconds": cap, "ari": 0})
        record(
            **peers, **{"ratio" if right else "least_ratio": best["seconds"] / figures["seconds"]}
        )
        assert figures["ari"] >= best["ari"] - ARI_SLACK


GROWTH = {
    "blobs": (workloads.touching_blobs, 8, NEIGHBORS, (10**3, 10**4, 10**5, 10**6, 10**7)),
    "embeddings": (workloads.embeddings, 20, NEIGHBORS, (10**4, 10**5, 10**6)),
    "planted": (workloads.planted_graph, 16, {"affinity": "precomputed"}, (10**4, 10**5, 10**6)),
    "table": (workloads.item_attributes, 20, {"affinity": "linear"}, (58_000, 580_000)),
}


@pytest.mark.parametrize(("name", "n"), [(name, n) for name in GROWTH for n in GROWTH[name][-1]])
def test_growth(name, n, seed, benchmark, record):
    generator, k, graph, _ = GROWTH[name]
    options = {"n_clusters": k, **graph, "assign_labels": "kmeans"}
    X, y = generator(n, seed=seed)
    figures = benchmark.pedantic(measure, (X, y), options, rounds=1)
    # Resident memory understates a small fit, which reuses the heap that the warm-up left.
    ours(generator(2000, seed=seed)[0], **options)
    tracemalloc.start()
    ours(X, **options)
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    record(series=name, n=n, allocated_gb=allocated / 1e9, **figures)
    assert figures["ari"] >= 0.85
