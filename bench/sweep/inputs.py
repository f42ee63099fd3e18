"""Awkward rows that nothing was tuned on, and the form in which each kind of graph takes them."""

from functools import lru_cache, partial

import numpy as np
import scipy.sparse as sp

import gpu_spectral as gs

MOST_VALUES = 10**8
MOST_DENSE_ROWS = 20_000  # past this, the cost of all pairs is the job's own
ALL_PAIRS = ("rbf", "laplacian", "poly", "sigmoid", "chi2")
NON_NEGATIVE = ("poly", "sigmoid", "chi2", "linear", "cosine")


def groups(n, columns=5, k=6, dtype=np.float32):
    """Overlapping stretched groups in at most 10 directions, with a little noise in the rest."""
    rng, rank = np.random.default_rng(n), min(columns, 10)
    labels = rng.integers(k, size=n)
    latent = 3 * rng.normal(size=(k, rank))[labels]
    latent += rng.normal(size=(n, rank)) * rng.uniform(0.5, 1.5, size=(k, rank))[labels]
    if columns == rank:
        return latent.astype(dtype)
    mixing = rng.normal(size=(rank, columns)).astype(dtype)
    return latent.astype(dtype) @ mixing + rng.standard_normal((n, columns), dtype=dtype) / 4


def baskets(n):
    rng = np.random.default_rng(n)
    rows = np.repeat(np.arange(n, dtype=np.int32), 15)
    shift = rng.integers(6, size=n)[rows] * 3000 * (rng.random(len(rows)) < 0.7)
    columns = ((20_000 ** rng.random(len(rows))).astype(int) + shift).astype(np.int32)
    return sp.csr_array((np.ones(len(rows)), (rows, columns)), shape=(n, 40_000))


DATA = {
    "plain": groups,
    "duplicates": lambda n: groups(n)[np.random.default_rng(0).zipf(1.1, n) % n],
    "heavy tails": lambda n: np.random.default_rng(n).standard_cauchy((n, 8)),
    "1 column": partial(groups, columns=1),
    "4000 columns": partial(groups, columns=4000),
    "float64": partial(groups, columns=24, dtype=np.float64),
    "Fortran": lambda n: np.asfortranarray(groups(n, 64)),
    "sparse": baskets,
    "300 groups": partial(groups, columns=3, k=300),
}


def clusters_in(data):
    return 300 if data == "300 groups" else 6


def is_sensible(n, data, affinity=None, metric=None, eigen_solver=None, **_):
    """False where the job means nothing, or is quadratic by its definition and too large."""
    is_quadratic = affinity in ALL_PAIRS or eigen_solver == "dense"
    is_quadratic |= data == "sparse" and affinity not in ("linear", "cosine", "landmarks", "auto")
    return not (
        (data == "4000 columns" and n * 4000 > MOST_VALUES)
        or (data == "300 groups" and n < 3000)
        or (data == "1 column" and "cosine" in (metric, affinity))
        or (data == "sparse" and affinity == "chi2")
        or (is_quadratic and n > MOST_DENSE_ROWS)
        or (eigen_solver == "dense" and n > 2000)
    )


@lru_cache(maxsize=4)
def rows(data, n):
    return DATA[data](n)


@lru_cache(maxsize=4)
def _neighbors(data, n, metric):
    return gs.nearest_neighbors(rows(data, n), 10, metric=metric, neighbors="auto")


@lru_cache(maxsize=2)
def graph(data, n):
    """Float64, because SciPy's solvers are held to the accuracy of ours."""
    distances, indices = _neighbors(data, n, "euclidean")
    lists = _by_row(np.ones(distances.shape), indices)
    return sp.csr_array((lists + lists.T) / 2)


def _by_row(values, indices):
    indptr = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return sp.csr_array((values.ravel(), indices.ravel(), indptr), shape=(len(values),) * 2)


def prepared(data, n, affinity, metric="euclidean"):
    """The input for this kind of graph, and the parameters that a user would tune to it."""
    X = rows(data, n)
    if affinity == "precomputed":
        return graph(data, n), {}
    if affinity == "precomputed_nearest_neighbors":
        return _by_row(*_neighbors(data, n, "euclidean")), {"n_neighbors": 9}
    if affinity == "nearest_neighbors":
        return X, {"n_neighbors": 10}
    if affinity == "epsilon":
        reaches = _neighbors(data, n, metric)[0][:, -1]
        return X, {"epsilon": float(np.median(reaches[reaches > 0]))}
    X = abs(X) if affinity in NON_NEGATIVE else X
    if affinity not in ALL_PAIRS:
        return X, {}
    is_manhattan = affinity in ("laplacian", "chi2")
    typical = np.median(gs.pairwise_distances(X[:200], metric="l1" if is_manhattan else metric))
    return X, {"gamma": float(1 / typical if is_manhattan else 1 / typical**2)}
