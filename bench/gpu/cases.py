"""The GPU benchmarks' cases, with their targets on one H100 and the checks of their answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench import workloads
from bench.workloads import NEIGHBORS

SEED = 1
SMALL_ROWS = 800  # enough to warm a peer up, and few enough to emulate


@dataclass(frozen=True)
class Case:
    generator: Callable
    rows: int
    k: int  # clusters, or the columns of an embedding
    target_seconds: float
    least_score: float
    graph: dict = field(default_factory=NEIGHBORS.copy)
    is_embedding: bool = False
    target_gb: float = math.inf
    target_ratio: float = 5.0  # against the faster plain pipeline

    def fit(self, X, **options):
        """The result, where the input is, and the report."""
        options = {**self.graph, "random_state": 0, **options}
        if self.is_embedding:
            model = gs.SpectralEmbedding(self.k, **options).fit(X)
            return model.embedding_, model.report_
        model = gs.SpectralClustering(self.k, assign_labels="kmeans", **options).fit(X)
        return model.labels_, model.report_

    def score(self, truth, result):
        """The ARI of labels. For an embedding, the least share of a column that groups explain."""
        if not self.is_embedding:
            return float(adjusted_rand_score(truth, result))
        columns = result.astype(np.float64) - result.mean(axis=0, dtype=np.float64)
        sizes = np.bincount(truth)
        between = [(np.bincount(truth, column) ** 2 / sizes).sum() for column in columns.T]
        return float((between / (columns**2).sum(axis=0)).min())


def _table(rows, seed):
    return workloads.item_attributes(rows, rows * 84 // 58, seed=seed)


_WIDE = partial(workloads.embeddings, dim=784, k=10)

CASES = {
    "embed-50k": Case(_WIDE, 50_000, 2, 0.025, 0.8, NEIGHBORS | {"n_neighbors": 15}, True),
    "wide-70k": Case(_WIDE, 70_000, 10, 0.06, 0.95),
    "blobs-1m": Case(workloads.touching_blobs, 10**6, 8, 0.4, 0.9),
    "embeddings-1m": Case(workloads.embeddings, 10**6, 20, 1.0, 0.95),
    "blobs-10m": Case(workloads.touching_blobs, 10**7, 8, 4.0, 0.9),
    "planted-10m": Case(workloads.planted_graph, 10**7, 16, 1.0, 0.99, {"affinity": "precomputed"}),
    "gaussian-100k": Case(
        workloads.touching_blobs,
        *(100_000, 8, 1.0, 0.9, {"affinity": "rbf", "gamma": 0.5}),
        target_gb=1.0,
        target_ratio=1.0,
    ),
    "table": Case(_table, 58_000, 20, 0.05, 0.95, {"affinity": "linear"}),
}
