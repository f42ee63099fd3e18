"""A smaller graph whose nodes are patches of another's, with the same cuts between them."""

from dataclasses import dataclass

import numpy as np

from ..backends import Array, Csr
from ..numerics import sparse
from ..numerics.indexing import label_totals
from ..numerics.segments import Segments
from ..operators.base import Affinity
from ..operators.sparse import SparseGraph
from .hierarchy import LEAST_LEAK

_STRENGTH = 0.25


@dataclass(frozen=True)
class Patches:
    graph: SparseGraph  # float64; the weight inside a patch is its loop
    segments: Segments
    of_node: Array
    counts: Array  # float64: the rows that each patch stands for

    @classmethod
    def of(cls, graph: Affinity, links: Csr, counts: Array, segments: Segments) -> "Patches":
        """`links` is the graph's stored matrix, which joins no two segments."""
        backend, xp, graphs = graph.backend, graph.backend.xp, graph.backend.graphs
        root_of_node = graphs.aggregate(links, _STRENGTH)
        is_root = root_of_node == xp.arange(graph.size, dtype="int32")
        numbers = xp.cumsum(is_root, dtype="int32")
        ends = backend.to_host(numbers[segments.starts[1:] - 1]).astype("int64")
        of_node, count = (numbers - 1)[root_of_node], int(ends[-1])

        members = sparse.selection(backend, of_node, count, links.dtype)
        factors = graphs.transpose(members), graphs.matmul(links, members)
        matrix = graphs.matmul(*(sparse.with_dtype(factor, "float64") for factor in factors))
        coarse = SparseGraph.of(backend, matrix)
        counts = label_totals(backend, of_node, counts, count)
        loops = coarse.loops + label_totals(backend, of_node, graph.loops, count)
        # A tiny group that is barely linked must not look better than it will score as a cluster.
        coarse.loops = xp.minimum(loops, coarse.degrees * xp.maximum(counts / LEAST_LEAK - 1, 0))
        return cls(coarse, Segments(backend, np.diff(ends, prepend=0)), of_node, counts)
