"""The benchmarks' inputs. Each function returns (data, true labels)."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

NEIGHBORS = {"affinity": "nearest_neighbors", "n_neighbors": 10}


def load(root, kind, name):
    """A stored set: kind is points, shapes, documents or graphs. Label -1 is not scored."""
    stored = np.load(Path(root) / kind / f"{name}.npz")
    if "X" in stored:
        return stored["X"], stored["y"]
    parts = stored["data"].astype(np.float64), stored["indices"], stored["indptr"]
    return sp.csr_array(parts, shape=tuple(stored["shape"])), stored["y"]


def touching_blobs(n, seed=0):
    """Eight overlapping 2-D Gaussians: a connected graph with eigenvalues near 10 / n."""
    rng = np.random.default_rng(seed)
    grid = np.array([(i, j) for i in range(4) for j in range(2)])
    centres = grid * 5.0 + rng.normal(size=(8, 2)) * 0.2
    labels = rng.integers(8, size=n)
    return (centres[labels] + rng.normal(size=(n, 2))).astype(np.float32), labels


def embeddings(n, dim=128, k=20, seed=0):
    """Like learned embeddings: k touching groups, each spread over its own 12 directions."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    points = rng.standard_normal((n, dim), dtype=np.float32) * 0.5
    for group in range(k):
        rows = np.flatnonzero(labels == group)
        spread = rng.normal(size=(12, dim)) / np.sqrt(12)
        points[rows] += 0.05 * rng.normal(size=dim) + rng.normal(size=(len(rows), 12)) @ spread
    return points, labels


def planted_graph(n, k=16, seed=0):
    """k equal communities (k divides n), mean degree 20, a quarter of the edges at random."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(n) % k
    members = np.argsort(labels, kind="stable").reshape(k, -1)
    source = np.repeat(np.arange(n), 10)
    inside = rng.random(len(source)) < 0.75
    partner = members[labels[source], rng.integers(n // k, size=len(source))]
    target = np.where(inside, partner, rng.integers(n, size=len(source)))
    keep = source != target
    edges = source[keep].astype(np.int32), target[keep].astype(np.int32)
    graph = sp.csr_array((np.ones(keep.sum(), np.float32), edges), shape=(n, n))
    return graph + graph.T, labels


def item_attributes(n=58_000, m=84_000, k=20, seed=0):
    """A binary item-by-attribute table: 20 to 100 attributes a row, half from its topic."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    rows = np.repeat(np.arange(n, dtype=np.int32), rng.integers(20, 101, size=n))
    zipf = 1 / (np.arange(m) + 100.0)
    rank = rng.choice(m, size=len(rows), p=zipf / zipf.sum())
    vocabularies = np.array([rng.permutation(m) for _ in range(k)])
    on_topic = rng.random(len(rows)) < 0.5
    columns = np.where(on_topic, vocabularies[labels[rows], rank], rng.integers(m, size=len(rows)))
    entries = rows, columns.astype(np.int32)
    table = sp.csr_array((np.ones(len(rows), np.float32), entries), shape=(n, m))
    table.data[:] = 1
    return table, labels
