"""Generators of clustered points and graphs for the tests of the defaults."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from gpu_spectral.backends import Csr
from gpu_spectral.operators.laplacian import Laplacian
from gpu_spectral.operators.sparse import SparseGraph


def groups(sizes, columns=2, gap=10.0, seed=0):
    """Unit Gaussians `gap` apart along the diagonal."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(truth), columns))
    return noise + truth[:, None] * gap / np.sqrt(columns), truth


def rings(rows, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 2
    angles = rng.uniform(0, 2 * np.pi, rows)
    points = np.c_[np.cos(angles), np.sin(angles)] * (1 + 2 * truth[:, None])
    return points + rng.normal(0, 0.1, points.shape), truth


def from_edges(first, second, nodes):
    edges = sp.csr_array((np.ones(len(first)), (first, second)), shape=(nodes, nodes))
    return sp.csr_array(sp.triu(edges + edges.T, 1) + sp.tril(edges + edges.T, -1)).sign()


def path(nodes, closed=False):
    first = np.arange(nodes if closed else nodes - 1)
    return from_edges(first, (first + 1) % nodes, nodes)


def clique(nodes):
    return sp.csr_array(1 - np.eye(nodes))


def communities(sizes, inside=8, outside=0.5, seed=0):
    """Each node starts `inside` edges in its community, and `outside` on average anywhere."""
    rng, sizes = np.random.default_rng(seed), np.asarray(sizes)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    first = np.repeat(np.arange(len(truth)), inside)
    second = (np.cumsum(sizes) - sizes)[truth[first]] + rng.integers(sizes[truth[first]])
    stray = rng.integers(len(truth), size=(2, int(outside * len(truth))))
    return from_edges(np.r_[first, stray[0]], np.r_[second, stray[1]], len(truth)), truth


def beside(*graphs):
    return sp.csr_array(sp.block_diag(graphs, format="csr"))


def with_attached(graph, part, count):
    """`count` copies of a small graph, each hanging by one edge from a node of the graph."""
    nodes, whole = graph.shape[0], beside(graph, *[part] * count)
    hosts, firsts = np.arange(count) * nodes // count, nodes + np.arange(count) * part.shape[0]
    return whole + from_edges(hosts, firsts, whole.shape[0])


def topics(rows=150, k=3, seed=0):
    """Word counts of documents whose lengths differ thirtyfold."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % k
    owner = np.repeat(np.arange(rows), rng.choice([15, 60, 450], rows))
    on_topic = rng.random(len(owner)) < 0.7
    words = np.where(
        on_topic,
        40 * truth[owner] + rng.integers(40, size=len(owner)),
        rng.integers(3000, size=len(owner)),
    )
    return sp.csr_array((np.ones(len(owner)), (owner, words)), shape=(rows, 3000)), truth


def laplacian_on(backend, graph, loops=False):
    parts = (graph.indptr, "int64"), (graph.indices, "int32"), (graph.data, "float64")
    matrix = Csr(*(backend.to_device(*part) for part in parts), graph.shape)
    return Laplacian(SparseGraph.of(backend, matrix), self_loops=loops)


def fit(data, k, device="cpu", sample_weight=None, **parameters):
    model = gs.SpectralClustering(k, device=device, random_state=0, **parameters)
    return model.fit(data, sample_weight=sample_weight)


def agreement(truth, labels):
    """The adjusted Rand index on the leading rows, for which there is a truth."""
    return adjusted_rand_score(truth, labels[: len(truth)])
