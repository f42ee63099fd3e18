"""What a graph's components decide before any eigenvector is found."""

from dataclasses import dataclass, field

import numpy as np

from ...backends import Array, Backend, Csr, Norm
from ...neighbors import NeighborIndex, fit_space
from ...neighbors.density import densified
from ...numerics import sparse
from ...numerics.indexing import label_totals, sample_rows
from ...operators.base import Affinity

# A component is a fragment below this share of both an average cluster and the largest component.
_FRAGMENT_SHARE = 0.1
_MOST_JOINED = 1024  # components whose gaps are measured; any smaller ones count as fragments
_SAMPLE_NODES = 4096


@dataclass(frozen=True)
class Positions:
    """Where the components lie: one node of each, in their order, and then a sample of all."""

    points: Array = field(repr=False)
    nodes: Array = field(repr=False)
    norm: Norm

    @classmethod
    def of(cls, graph: Affinity, data: Array | Csr, row_of_node: Array, metric: str) -> "Positions":
        backend, xp = graph.backend, graph.backend.xp
        count, components = graph.components
        firsts = xp.full(count, graph.size, "int32")
        xp.minimum.at(firsts, components, xp.arange(graph.size, dtype="int32"))
        nodes = xp.concatenate([firsts, sample_rows(backend, graph.size, _SAMPLE_NODES, 0)])
        rows = row_of_node[nodes]
        data = sparse.rows_of(backend, data, rows)
        space = fit_space(backend, metric, data := densified(backend, data))
        return cls(space.points(backend, data), nodes, space.norm)


@dataclass(frozen=True)
class Structure:
    """The components by falling size. The first `real` are clustered; the rest are fragments."""

    backend: Backend
    component_of_node: Array  # in the graph's own numbering
    rank_of_component: Array
    sizes: Array  # rows, by rank
    real: int
    positions: Positions | None

    @classmethod
    def of(
        cls, graph: Affinity, weights: Array | None, k: int, positions: Positions | None
    ) -> "Structure":
        backend, xp = graph.backend, graph.backend.xp
        count, components = graph.components
        ones = xp.ones(graph.size, "float32")
        sizes = label_totals(backend, components, ones if weights is None else weights, count)
        order = xp.argsort(-sizes, kind="stable")
        sizes, real = sizes[order], 1
        if count > 1:
            is_large = sizes >= _FRAGMENT_SHARE * xp.minimum(sizes.sum() / k, sizes[0])
            nodes = xp.cumsum(label_totals(backend, components, ones, count)[order], axis=0)
            large, too_few = backend.to_host(xp.stack([is_large.sum(), (nodes < k).sum()]))
            real = min(max(min(int(large), max(_MOST_JOINED, k)), int(too_few) + 1), count)
        return cls(backend, components, xp.argsort(order).astype("int32"), sizes, real, positions)

    @property
    def fragments(self) -> int:
        return len(self.sizes) - self.real

    @property
    def ranks(self) -> Array:
        """The rank of each node's component."""
        return self.rank_of_component[self.component_of_node]

    def core(self) -> Array | None:
        """The nodes of the real components, or None if that is all of them."""
        if not self.fragments:
            return None
        return self.backend.xp.flatnonzero(self.ranks < self.real).astype("int32")

    def over_core(self, by_rank: np.ndarray) -> Array:
        """A label for each real component, as one for each of their nodes."""
        ranks, core = self.ranks, self.core()
        return self.backend.to_device(by_rank, "int32")[ranks if core is None else ranks[core]]

    def join_evenly(self, k: int) -> Array:
        """A label for each node of the real components, of which there are k or more."""
        return self.over_core(_fill_evenly(self.backend.to_host(self.sizes[: self.real]), k))

    def complete(self, labels: Array, k: int, promoted: int, weights: Array | None) -> Array:
        """Labels for all nodes, from those of the core. The `promoted` fragments come last.

        Any other fragment joins the cluster nearest to it. Where nodes have no positions it joins
        the smallest, so that the main clusters stay free of nodes that nothing ties to them.
        """
        backend, xp, core = self.backend, self.backend.xp, self.core()
        if core is None:
            return labels
        ranks, placed = self.ranks, self.real + promoted
        result = (ranks - placed + k).astype("int32")
        result[core] = labels
        if placed == len(self.sizes):
            return result
        if self.positions is None:
            rows = xp.ones(len(core), "float32") if weights is None else weights[core]
            homes = label_totals(backend, labels, rows, k - promoted).argmin().astype("int32")
        else:
            points, nodes = self.positions.points, self.positions.nodes
            known = xp.flatnonzero(ranks[nodes] < placed)
            index = NeighborIndex(backend, points[known], self.positions.norm)
            nearest = index.query(points[: len(self.sizes)], 1)[1][:, 0]
            homes = result[nodes[known[nearest]]][self.component_of_node]
        return xp.where(ranks < placed, result, homes)


def _fill_evenly(sizes: np.ndarray, k: int) -> np.ndarray:
    """Put each of the falling sizes in the group that is smallest so far."""
    totals, groups = np.zeros(k), np.empty(len(sizes), int)
    for place, size in enumerate(sizes):
        groups[place] = totals.argmin()
        totals[groups[place]] += size
    return groups
