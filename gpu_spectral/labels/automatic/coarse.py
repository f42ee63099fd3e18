"""A smaller graph with the same clusters, on which to count them."""

from dataclasses import replace

from ...numerics import sparse
from ...numerics.indexing import label_totals, number_roots
from ...numerics.scaling import power_of_two_scale
from ...operators.laplacian import Laplacian
from ...operators.sparse import SparseGraph

_MANY_NODES = 50_000
_LEAST_PATCHES = 2000
# Where links do not close into local circles, few fall together, and patches straddle clusters.
_MOST_LINKS_LEFT = 0.5
_STRENGTH = 0.25  # a patch does not reach over fainter links, which is where clusters part


def coarsened(laplacian: Laplacian) -> Laplacian:
    """The Laplacian between patches of linked nodes, or the same one if it is small or noisy.

    Links inside a patch become its loop, so every cut between patches keeps its conductance.
    """
    backend, xp, graph = laplacian.backend, laplacian.backend.xp, laplacian.affinity
    if graph.size <= _MANY_NODES or graph.stored() is None:
        return laplacian
    ones, gain = xp.ones(graph.size), power_of_two_scale(float(laplacian.volumes.max()))
    graph, graphs = graph.scaled(ones, graph.dtype, gain), backend.graphs
    matrix = graph.stored()
    assert matrix is not None
    count, patches = number_roots(backend, graphs.aggregate(matrix, _STRENGTH))
    if count < _LEAST_PATCHES:
        return laplacian
    members = sparse.selection(backend, patches, count, matrix.dtype)
    between = graphs.matmul(graphs.transpose(members), graphs.matmul(matrix, members))
    if between.nnz > _MOST_LINKS_LEFT * matrix.nnz:
        return laplacian
    coarse = SparseGraph.of(backend, between)
    if laplacian.self_loops:
        coarse.loops += label_totals(backend, patches, graph.loops, count)
    rows = ones if laplacian.node_weights is None else laplacian.node_weights
    return replace(
        laplacian,
        affinity=coarse,
        self_loops=True,
        regularization=laplacian.regularization * gain * graph.size / count,
        node_weights=label_totals(backend, patches, rows, count),
    )
