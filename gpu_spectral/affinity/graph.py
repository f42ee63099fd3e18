"""From the input's rows to a graph, and back again."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..backends import Array, Backend, Csr
from ..numerics.distinct import RowIndex, distinct_rows
from ..numerics.indexing import inverse_permutation, label_totals
from ..numerics.scaling import value_range
from ..numerics.sparse import entry_rows
from ..operators.base import Affinity
from ..operators.sparse import SparseGraph
from .kinds import kind_of
from .recipe import Built, Extension, GraphOptions, Samples, SparseExtension


@dataclass(eq=False)
class Graph:
    """A graph whose nodes are the input's distinct rows of positive weight, in any order."""

    kind: str
    unweighted: Affinity
    weights: Array | None = field(repr=False)  # float64 by node; None if all are 1
    node_of_row: Array = field(repr=False)  # int32; -1 for a row whose copies all have no weight
    extension: Extension | SparseExtension | None = field(repr=False)
    row_index: RowIndex | None = field(repr=False)  # None if the rows are not features
    node_of_distinct: Array = field(repr=False)  # by the numbers of `row_index`
    has_unplaced_rows: bool
    facts: dict[str, Any]
    notes: tuple[str, ...]

    keeps_loops = False  # whether its Laplacian counts the loops whatever the user chose

    @property
    def backend(self) -> Backend:
        return self.unweighted.backend

    @property
    def row_count(self) -> int:
        return len(self.node_of_row)

    def over_rows(self) -> "Graph":
        """The same graph, with nodes that are rows of the input."""
        return self

    @cached_property
    def affinity(self) -> Affinity:
        """The graph to solve: each Wᵢⱼ multiplied by wᵢ·wⱼ."""
        if self.weights is None:
            return self.unweighted
        least, most = value_range(self.backend, self.weights)
        dtype = self.unweighted.dtype if least >= 1 and most < 2**24 else "float64"
        return self.unweighted.scaled(self.weights, dtype)

    def fitted_nodes(self, data: Array | Csr) -> Array:
        """The node of each row that was in the fit, and -1 for the others."""
        xp = self.backend.xp
        if self.row_index is None:
            return xp.full(data.shape[0], -1, "int32")
        distinct = self.row_index.find(self.backend, data)
        return xp.where(distinct < 0, distinct, self.node_of_distinct[distinct])

    def links(self, data: Array | Csr) -> Csr | None:
        """The float64 weights from new rows to the nodes, if they are sparse."""
        if not isinstance(self.extension, SparseExtension):
            return None
        links = self.extension.links(data)
        factors = 1.0 if self.weights is None else self.weights[links.indices]
        return replace(links, data=links.data.astype("float64") * factors)

    def average(self, data: Array | Csr, block: Array) -> Array:
        """For each new row, the mean of the block over its neighbours; zero if it has none."""
        backend, xp = self.backend, self.backend.xp
        if (links := self.links(data)) is not None:
            rows = entry_rows(backend, links)
            totals = label_totals(backend, rows, links.data, links.shape[0])
            shares = (links.data / xp.where(totals > 0, totals, 1)[rows]).astype(block.dtype)
            return backend.graphs.multiply(replace(links, data=shares), block)
        if not isinstance(self.extension, Extension):
            raise ValueError(f"A graph of kind {self.kind!r} cannot be extended to new rows.")
        block = xp.concatenate([block, xp.ones((len(block), 1), block.dtype)], axis=1)
        if self.weights is not None:
            block *= (self.weights / self.weights.max()).astype(block.dtype)[:, None]
        sums = self.extension.multiply(data, block)
        return sums[:, :-1] / xp.where(sums[:, -1:] > 0, sums[:, -1:], 1)


def build_graph(
    backend: Backend,
    data: Array | Csr,
    size: float,
    options: GraphOptions,
    sample_weight: Array | None = None,
) -> Graph:
    """`size` is the largest absolute value in the data, and weights are float64."""
    xp, rows = backend.xp, data.shape[0]
    name, kind = kind_of(options)
    row_index, weights = None, sample_weight
    chosen = distinct_of_row = xp.arange(rows, dtype="int32")
    # Equal rows of a full distance matrix are copies of one point; those of a graph are not.
    has_all_distances = "metric" in kind.uses and not isinstance(data, Csr)
    if not kind.is_pairwise or (has_all_distances and name != "precomputed_nearest_neighbors"):
        distinct = distinct_rows(backend, data, size)
        row_index = None if kind.is_pairwise else distinct.index
        if not kind.is_pairwise or len(distinct.rows) < rows:
            chosen, distinct_of_row = distinct.rows, distinct.group_of_row
        if weights is not None or len(chosen) < rows:
            weights = xp.ones(rows) if weights is None else weights
            weights = label_totals(backend, distinct_of_row, weights, len(chosen))
    kept = xp.arange(len(chosen), dtype="int32")
    node_of_distinct = xp.full(len(chosen), -1, "int32")
    if sample_weight is not None and weights is not None:
        kept = xp.flatnonzero(weights)
        chosen, weights = chosen[kept], weights[kept]
        weights = None if bool((weights == 1).all()) else weights

    samples = Samples(backend, data, chosen, weights, size)
    built = kind.build(samples, options) if len(samples) > 1 else _single_node(backend)
    if built.order is None:
        node_of_distinct[kept] = xp.arange(len(kept), dtype="int32")
    else:
        node_of_distinct[kept] = inverse_permutation(backend, built.order)
        weights = None if weights is None else weights[built.order]
    return Graph(
        kind=name,
        unweighted=built.affinity,
        weights=weights,
        node_of_row=node_of_distinct[distinct_of_row],
        extension=built.extension,
        row_index=row_index,
        node_of_distinct=node_of_distinct,
        has_unplaced_rows=len(kept) < len(node_of_distinct),
        facts=built.facts,
        notes=built.notes,
    )


@dataclass
class _OnlyNode(Extension):
    backend: Backend

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        return self.backend.xp.ones((data.shape[0], 1), block.dtype) * block


def _single_node(backend: Backend) -> Built:
    xp = backend.xp
    empty = Csr(xp.zeros(2, "int64"), xp.empty(0, "int32"), xp.empty(0, "float32"), (1, 1))
    return Built(SparseGraph(backend, empty, xp.ones(1)), _OnlyNode(backend))
