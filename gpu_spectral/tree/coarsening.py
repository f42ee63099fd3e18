"""A much smaller graph whose smooth vectors carry over to a given one, segment by segment."""

from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend, Csr
from ..numerics import sparse
from ..numerics.indexing import inverse_permutation
from ..numerics.segments import Segments, ratio
from ..operators.base import Affinity
from ..operators.gram import GramGraph
from ..operators.sparse import SparseGraph
from .hierarchy import LEAST_LEAK

_STRENGTH = 0.25
# The graph among a table's columns pays if they are few, and so are the pairs of them in a row.
_LEAST_ROWS_PER_COLUMN, _MOST_PAIRS_PER_ROW = 4, 64


@dataclass(frozen=True)
class Coarse:
    graph: SparseGraph  # float64
    segments: Segments
    shares: Csr  # float64; each finer node's shares in the nodes here, which add up to 1
    counts: Array  # float64: the rows that each node stands for


def coarsened(graph: Affinity, counts: Array, segments: Segments) -> Coarse | None:
    """None unless the graph is sparse, or that of a tall table with short rows."""
    backend, xp = graph.backend, graph.backend.xp
    if (links := graph.stored()) is not None:
        shares, sizes = _patches(backend, links, segments)
        pulls = backend.graphs.matmul(links, sparse.with_dtype(shares, links.dtype))
        pulls, loops = sparse.with_dtype(pulls, "float64"), graph.loops
    elif isinstance(graph, GramGraph) and _has_few_columns(backend, graph.factor):
        # A walk from column to column by way of the rows has the eigenvalues of the rows' own.
        pulls, sizes = _columns(backend, graph.factor, segments)
        scales, ones = ratio(xp, 1.0, backend.tables.row_totals(pulls)), xp.ones(pulls.shape[1])
        shares, loops = backend.graphs.scale(pulls, scales, ones, "float64"), xp.zeros(graph.size)
    else:
        return None
    gather = backend.graphs.transpose(shares)
    coarse = SparseGraph.of(backend, backend.graphs.matmul(gather, pulls))
    counts, loops = (backend.tables.row_totals(gather, values) for values in (counts, loops))
    # A tiny group that is barely linked must not look better than it will score as a cluster.
    most = coarse.degrees * xp.maximum(counts / LEAST_LEAK - 1, 0)
    coarse.loops = xp.minimum(coarse.loops + loops, most)
    return Coarse(coarse, Segments(backend, sizes), shares, counts)


def _patches(backend: Backend, links: Csr, segments: Segments) -> tuple[Csr, np.ndarray]:
    """A 1 at each node's patch of neighbours, and the number of patches in each segment."""
    xp, roots = backend.xp, backend.graphs.aggregate(links, _STRENGTH)
    numbers = xp.cumsum(roots == xp.arange(len(roots), dtype="int32"), dtype="int32")
    ends = backend.to_host(numbers[segments.starts[1:] - 1]).astype("int64")
    members = sparse.selection(backend, (numbers - 1)[roots], int(ends[-1]), "float64")
    return members, np.diff(ends, prepend=0)


def _has_few_columns(backend: Backend, table: Csr) -> bool:
    rows, columns = table.shape
    if rows < _LEAST_ROWS_PER_COLUMN * columns:
        return False
    return int((backend.xp.diff(table.indptr) ** 2).sum()) <= _MOST_PAIRS_PER_ROW * rows


def _columns(backend: Backend, table: Csr, segments: Segments) -> tuple[Csr, np.ndarray]:
    """The table times its column sums, with the columns by segment, and their number in each.

    No column serves two segments. Each segment gets an unused one, so that none is empty.
    """
    xp, rows, by_column = backend.xp, table.shape[0], backend.graphs.transpose(table)
    users = xp.concatenate([by_column.indices, xp.zeros(1, "int32")])[by_column.indptr[:-1]]
    owners = xp.concatenate([segments.numbers[users], xp.arange(len(segments))])
    numbers = inverse_permutation(backend, xp.argsort(owners, kind="stable"))
    sums = backend.tables.row_totals(by_column)
    scaled = backend.graphs.scale(table, xp.ones(rows), sums, "float64")
    renumbered = Csr(table.indptr, numbers[table.indices], scaled.data, (rows, len(owners)))
    return renumbered, backend.to_host(xp.bincount(owners))
