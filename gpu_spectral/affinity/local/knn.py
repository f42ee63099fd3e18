"""Graphs of nearest neighbours."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from ...backends import Array, Backend, Csr
from ...neighbors.finders import finder_of, searchable
from ...neighbors.search import Neighbors, require_room
from ...numerics import sparse
from ...operators.sparse import SparseGraph
from ..given.neighbors import search_distances
from ..recipe import Built, GraphOptions, Samples, SparseExtension

DEFAULT_NEIGHBORS = 10
_PROPORTIONAL_LINKS = 2_500_000  # a tenth of 5,000 rows for each of them


class NodeFinder(Protocol):
    """Finds the nodes nearest to new rows."""

    @property
    def backend(self) -> Backend: ...

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        """Values of the search's norm, and nodes."""


def search_samples(samples: Samples, options: GraphOptions, k: int) -> tuple[Neighbors, NodeFinder]:
    """Each sample's k nearest others, for 1 ≤ k < len(samples).

    Distances are squared, except under the Manhattan metric, and have an arbitrary unit.
    """
    backend = samples.backend
    require_room(backend, len(samples), k)
    if options.metric == "precomputed":
        distances, nodes, finder = search_distances(samples, k)
        return Neighbors(None, distances, nodes), finder
    data = searchable(backend, options.metric, samples.data, samples.size)
    rows = finder_of(backend, options.metric, data, samples.size, samples.rows)
    return rows.neighbors(k, options.neighbors, options.seed)


def search_facts(found: Neighbors) -> dict[str, Any]:
    return {"search": found.method, "recall": found.recall}


def graph_of_lists(backend: Backend, indices: Array, weights: Array) -> SparseGraph:
    """Each node's weights to its listed others, averaged with the transpose, and loops of 1."""
    lists = sparse.from_lists(backend, indices, weights, len(indices))
    return SparseGraph(backend, backend.graphs.symmetrize(lists), backend.xp.ones(len(indices)))


@dataclass
class NeighborExtension(SparseExtension):
    """A weight of 1 to each of the k nearest nodes."""

    finder: NodeFinder
    k: int
    size: int  # of the graph

    def links(self, data: Array | Csr) -> Csr:
        backend = self.finder.backend
        _, nodes = self.finder.nearest(data, self.k)
        return sparse.from_lists(backend, nodes, backend.xp.ones(nodes.shape, "float32"), self.size)


def default_neighbors(rows: int, options: GraphOptions) -> int:
    """scikit-learn's embedding takes a tenth of the rows, whose cost is capped here."""
    if not options.proportional_neighbors:
        return DEFAULT_NEIGHBORS
    return min(rows, max(5, rows // 10), max(15, _PROPORTIONAL_LINKS // rows))


def build_nearest_neighbors(samples: Samples, options: GraphOptions) -> Built:
    """scikit-learn's graph, in which a row counts as one of its own neighbours."""
    asked = options.n_neighbors or default_neighbors(len(samples), options)
    if asked == 1:
        raise ValueError(
            "n_neighbors=1 leaves the graph with no edges, because each row counts as its own "
            "nearest neighbour. Use 2 or more."
        )
    others = min(asked, len(samples)) - 1
    found, finder = search_samples(samples, options, others)
    order, indices, facts = found.order, found.indices, search_facts(found)
    del found
    backend = samples.backend
    graph = graph_of_lists(backend, indices, backend.xp.ones(indices.shape, "float32"))
    facts = {"n_neighbors": others + 1, **facts}
    built = Built(graph, NeighborExtension(finder, others, len(samples)), order, facts)
    if others + 1 < asked:
        note = f"n_neighbors was lowered from {asked} to the {len(samples)} distinct rows."
        return replace(built, notes=(note,))
    return built
