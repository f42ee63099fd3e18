"""A graph that the user supplies as a matrix."""

import warnings
from dataclasses import dataclass

import numpy as np

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.indexing import number_roots, sample_rows
from ...numerics.scaling import value_range
from ...numerics.tables import as_table
from ...operators.base import Affinity
from ...operators.dense import DenseGraph
from ...operators.sparse import SparseGraph
from ..recipe import Built, Extension, GraphOptions, Samples, SparseExtension

# A dense matrix with fewer non-zeros than this share is faster as a sparse one.
_SPARSE_DENSITY = 0.1
# Kernel matrices are often asymmetric by this little, which is not worth a note.
_LAST_BITS = 1e-4
_PROBED_NODES, _LEAST_TELLING_NODES = 48, 6
_GREATEST_VOLUME = 1e307

ASYMMETRY_NOTE = "The graph was asymmetric, so it was symmetrised as (W + Wᵀ) / 2."


def adopt_graph(backend: Backend, matrix: Array | Csr) -> tuple[Affinity, bool]:
    """The matrix as an operator, and whether it had to be averaged with its transpose."""
    _require_graph(backend, matrix)
    if not isinstance(matrix, Csr):
        if int(backend.xp.count_nonzero(matrix)) > _SPARSE_DENSITY * matrix.size:
            return _adopt_dense(backend, matrix)
        matrix = sparse.from_dense(backend, matrix)
    if backend.graphs.is_symmetric(matrix):
        return SparseGraph.of(backend, matrix), False
    return SparseGraph.of(backend, backend.graphs.symmetrize(matrix)), True


def components_of(backend: Backend, matrix: Array | Csr) -> tuple[int, Array]:
    _require_graph(backend, matrix)
    if isinstance(matrix, Csr):
        return number_roots(backend, backend.graphs.components(matrix))
    return number_roots(backend, backend.graphs.dense_components(matrix))


def warn_if_pairwise(backend: Backend, features: Array | Csr) -> None:
    """Features are square and symmetric only by mistake."""
    if features.shape[0] != features.shape[1] or features.shape[0] < _LEAST_TELLING_NODES:
        return
    if isinstance(features, Csr):
        is_symmetric = backend.graphs.is_symmetric(features)
    else:
        rows, columns = features[:_LEAST_TELLING_NODES], features[:, :_LEAST_TELLING_NODES].T
        is_symmetric = bool((abs(rows - columns) <= _LAST_BITS * abs(rows)).all())
    if is_symmetric:
        warnings.warn(
            "X is square and symmetric, but its rows were taken as features. If it is a graph, "
            "pass affinity='precomputed'; if it holds distances, metric='precomputed'.",
            stacklevel=6,
        )


def _require_graph(backend: Backend, matrix: Array | Csr) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A precomputed graph must be square, but its shape is {matrix.shape}. If these are "
            "features, pass them with an affinity that builds the graph. If they are edges, make "
            "a matrix of them with scipy.sparse.coo_array((weights, (sources, targets)))."
        )
    _require_weights(backend, matrix)


def _require_weights(backend: Backend, matrix: Array | Csr) -> None:
    least, most = value_range(backend, matrix.data if isinstance(matrix, Csr) else matrix)
    if least < 0:
        raise ValueError(
            f"The graph has negative weights (the least is {least:.3g}). Negative values in data "
            "cannot be affinities: clip them at zero, or map them to non-negative similarities."
        )
    if most * matrix.shape[1] ** 2 > _GREATEST_VOLUME:
        raise ValueError(
            f"The graph's largest weight is {most:.3g}, too large to add up. Divide the weights "
            "by it, or make it zero if it stands for no edge."
        )


def _adopt_dense(backend: Backend, matrix: Array) -> tuple[Affinity, bool]:
    backend.require_bytes(
        2 * matrix.nbytes,
        f"A dense graph of {len(matrix):,} nodes",
        "Pass a sparse matrix instead.",
    )
    averaged, differs = backend.graphs.dense_symmetrize(matrix, _LAST_BITS)
    return DenseGraph.of(backend, averaged), differs


@dataclass
class GivenLinks(Extension):
    """New rows come as their weights to the fitted rows."""

    backend: Backend
    row_of_node: Array

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend = self.backend
        _require_weights(backend, data)
        by_row = backend.xp.zeros((data.shape[1], block.shape[1]), "float64")
        by_row[self.row_of_node] = block
        if isinstance(data, Csr):
            return backend.graphs.multiply(sparse.with_dtype(data, "float64"), by_row)
        return backend.blocks.matmul(data.astype("float64", copy=False), by_row)


@dataclass
class SparseGivenLinks(SparseExtension):
    """`GivenLinks` for a graph that came as a sparse matrix."""

    backend: Backend
    row_of_node: Array

    def links(self, data: Array | Csr) -> Csr:
        _require_weights(self.backend, data)
        return node_columns(self.backend, as_table(self.backend, data), self.row_of_node)


def node_columns(backend: Backend, matrix: Csr, row_of_node: Array) -> Csr:
    """From a column for each row of the fit to a float64 column for each node."""
    xp, size = backend.xp, len(row_of_node)
    node_of_row = xp.full(matrix.shape[1], -1, "int32")
    node_of_row[row_of_node] = xp.arange(size, dtype="int32")
    nodes, values = node_of_row[matrix.indices], matrix.data.astype("float64", copy=False)
    renumbered = Csr(matrix.indptr, nodes, values, (matrix.shape[0], size))
    return sparse.keep_entries(backend, renumbered, nodes >= 0)


def build_precomputed(samples: Samples, options: GraphOptions) -> Built:
    graph, was_asymmetric = adopt_graph(samples.backend, samples.data)
    if _holds_distances(graph):
        warnings.warn(
            "The precomputed affinity looks like a distance matrix: its diagonal is zero, and "
            "rows that are alike have small entries. Affinities are large for similar rows. For "
            "distances, pass metric='precomputed' and leave affinity as 'auto'.",
            stacklevel=2,
        )
    if len(samples) < graph.size:
        graph = graph.restrict(samples.rows)
    notes = (ASYMMETRY_NOTE,) * was_asymmetric
    links = SparseGivenLinks if isinstance(samples.data, Csr) else GivenLinks
    return Built(graph, links(samples.backend, samples.rows), notes=notes)


def _holds_distances(graph: Affinity) -> bool:
    """Whether a full matrix with no diagonal is larger between rows that differ more."""
    if graph.size < 6 or graph.cost < 0.8 * graph.size or bool(graph.loops.any()):
        return False
    nodes = sample_rows(graph.backend, graph.size, _PROBED_NODES, seed=0)
    probe = graph.backend.to_host(graph.restrict(nodes).to_dense()).astype("float64")
    left, right = np.triu_indices(len(probe), 1)
    entries, pairs = probe[left, right], np.arange(len(left))
    if np.count_nonzero(entries) < 0.8 * len(entries):
        return False
    gaps = np.abs(probe[left] - probe[right]) / entries.max()
    gaps[pairs, left] = gaps[pairs, right] = 0
    entries, unlike = entries / entries.max(), gaps.mean(axis=1)
    covariance = np.mean((entries - entries.mean()) * (unlike - unlike.mean()))
    return bool(covariance > 0.5 * entries.std() * unlike.std() + 1e-12)
