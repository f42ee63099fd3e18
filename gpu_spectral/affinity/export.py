"""Graphs and Laplacians as ordinary matrices over the input's rows."""

from dataclasses import replace

from ..backends import Array, Csr
from ..numerics import sparse
from ..numerics.indexing import inverse_permutation, label_totals
from ..operators.base import Affinity
from ..operators.dense import DenseGraph
from .graph import Graph

# An implicit graph is written out only up to this many entries, and repeated rows may multiply
# a stored one only this much.
_SMALL_ENTRIES = 2**24
_GREATEST_GROWTH = 8


def matrix_over_rows(graph: Graph) -> Array | Csr | None:
    """W with a row for each input row, weights left out. None if it is too large to store."""
    affinity, backend, xp = graph.unweighted, graph.backend, graph.backend.xp
    rows, placed = len(graph.node_of_row), graph.node_of_row >= 0
    nodes = xp.maximum(graph.node_of_row, 0)
    if (stored := affinity.stored()) is None:
        held = affinity.size**2 if isinstance(affinity, DenseGraph) else 0
        if rows * rows > max(_SMALL_ENTRIES, _GREATEST_GROWTH * held):
            return None
        backend.require_bytes(
            (1 + graph.has_unplaced_rows) * rows * rows * affinity.dtype.itemsize,
            f"Writing out the graph over {rows:,} rows",
            "Fit on fewer rows to see it.",
        )
        dense = affinity.matrix if isinstance(affinity, DenseGraph) else affinity.to_dense()
        dense = backend.pairs.take_square(dense, affinity.loops.astype(dense.dtype), nodes)
        return dense * (placed[:, None] & placed) if graph.has_unplaced_rows else dense

    stored = sparse.with_diagonal(backend, stored, affinity.loops)
    if rows == affinity.size:  # each row is a node of its own
        taken = sparse.take_rows(backend, stored, nodes)
        return replace(taken, indices=inverse_permutation(backend, nodes)[taken.indices])
    copies = label_totals(backend, nodes, placed.astype("float32"), affinity.size)
    entries = (copies[sparse.entry_rows(backend, stored)] * copies[stored.indices]).sum()
    if float(entries) > max(_SMALL_ENTRIES, _GREATEST_GROWTH * stored.nnz):
        return None
    pick = sparse.from_lists(backend, nodes, placed.astype(stored.dtype), affinity.size)
    pick = sparse.keep_entries(backend, pick, placed)
    matmul = backend.graphs.matmul
    return matmul(matmul(pick, stored), backend.graphs.transpose(pick))


def product_over_rows(graph: Graph, block: Array) -> Array:
    """`matrix_over_rows` times a block, without forming it."""
    affinity, backend = graph.unweighted, graph.backend
    placed, nodes = (graph.node_of_row >= 0)[:, None], backend.xp.maximum(graph.node_of_row, 0)
    by_node = backend.blocks.segment_sums(nodes, block * placed, affinity.size)
    loops = affinity.loops.astype(affinity.dtype)
    return affinity.multiply(by_node.astype(affinity.dtype), diagonal=loops)[nodes] * placed


def laplacian_matrix(affinity: Affinity, kind: str) -> Array | Csr:
    """The Laplacian of a stored graph, loops counted. A node of degree zero has a zero row.

    A dense graph's own matrix is overwritten with it.
    """
    backend, xp = affinity.backend, affinity.backend.xp
    volumes = affinity.degrees + affinity.loops
    mass = xp.ones(affinity.size) if kind == "unnormalized" else xp.where(volumes > 0, volumes, 1)
    columns = 1 / xp.sqrt(mass) if kind == "symmetric" else xp.ones(affinity.size)
    rows = columns if kind == "symmetric" else 1 / mass
    diagonal = affinity.degrees / mass
    if (stored := affinity.stored()) is not None:
        links = backend.graphs.scale(stored, -rows, columns, stored.dtype)
        return sparse.with_diagonal(backend, links, diagonal)
    assert isinstance(affinity, DenseGraph)
    dense = affinity.matrix
    if kind != "unnormalized":
        dense *= rows[:, None]
    if kind == "symmetric":
        dense *= columns
    xp.subtract(0.0, dense, out=dense)  # negating would leave negative zeros
    dense[xp.arange(len(dense)), xp.arange(len(dense))] = diagonal
    return dense
