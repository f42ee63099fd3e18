"""What a level's connected components decide before any eigenvector is found."""

from ..backends import Array
from ..numerics.indexing import label_totals
from ..numerics.segments import Segments, ratio
from ..operators.base import Affinity
from .hierarchy import LEAST_LEAK
from .layout import Layout

_STRAY_SHARE = 0.1  # a component with less of the largest one's rows is a stray
# A stray with this share of the largest component's rows, or this many nodes, may be a cluster.
_CLUSTER_SHARE, _CLUSTER_NODES = 0.01, 20


class Components:
    """The core is what a cut may part. A segment counts as connected if its core is, in one place.

    Nodes of no volume are outside the core, and so are strays if `holds_strays`. They follow
    their anchors in place of being cut off: a cut near the root would make a cluster of each.
    """

    def __init__(
        self,
        graph: Affinity,
        weights: Array,
        layout: Layout | None,
        segments: Segments,
        holds_strays: bool,
    ) -> None:
        """`weights` are multiples of the whole graph's mean."""
        self.backend, xp, volumes = graph.backend, graph.backend.xp, graph.degrees + graph.loops
        self.layout, self.segments, self.roots = layout, segments, graph.component_roots()
        self.counts, self.is_core = xp.maximum(weights, 1), volumes > 0
        if holds_strays:
            is_stray, self._stray_costs = self._strays(weights * self.is_core)
            self.is_core &= ~is_stray
        self._own = xp.arange(graph.size, dtype="int32")
        self.is_connected = segments.count(self.is_core & (self.roots == self._own)) == 1
        self.is_connected &= segments.totals(graph.degrees * self.is_core) > 0
        shares = ratio(xp, self._totals(volumes), segments.spread(segments.totals(volumes)))
        self._keys = xp.where(volumes > 0, -shares / 2, -0.75)  # heaviest first, in each place
        if layout is not None:
            self._keys += layout.places
            first_places = segments.spread(layout.places[segments.starts[:-1]])
            self.is_connected &= segments.count(layout.places != first_places) == 0

    def _totals(self, values: Array) -> Array:
        return label_totals(self.backend, self.roots, values, len(values))[self.roots]

    def _strays(self, weights: Array) -> tuple[Array, Array]:
        """Which nodes are in strays, and what cutting off their stray counts as in a sweep."""
        segments, held, nodes = self.segments, self._totals(weights), self._totals(self.counts)
        largest = segments.spread(held[segments.least_positions(-held)])
        is_stray = (held > 0) & (held < _STRAY_SHARE * largest)
        may_leave = is_stray & ((held >= _CLUSTER_SHARE * largest) | (nodes >= _CLUSTER_NODES))
        xp = self.backend.xp
        return is_stray, xp.where(may_leave, LEAST_LEAK / 2 / nodes, xp.inf)

    def promote_strays(self, costs: Array) -> Array:
        """Take the strays that beat these cuts into the core, and return their segments."""
        is_better = self._stray_costs < self.segments.spread(costs * self.is_connected)
        is_promoted = self.segments.count(is_better) > 0
        self.is_core |= is_better
        self.is_connected &= ~is_promoted
        return is_promoted

    def arrange(self, vector: Array) -> tuple[Array, Array, Array]:
        """An int32 order: along the vector in connected segments, and by component in the others.

        With it come whether a cut may fall after each position, and the layout's gap there.
        """
        segments, layout, xp = self.segments, self.layout, self.backend.xp
        by_vector = segments.spread(self.is_connected)
        keys = xp.where(by_vector, vector, self._keys)
        # No cut may part a group: a component, or in a connected segment a node and its followers.
        groups = xp.where(by_vector & self.is_core, self._own, self.roots)
        if layout is not None:
            leaders = self._leaders(layout.anchors)
            keys, groups = keys[leaders], groups[leaders]
        order = segments.argsort(keys, groups)
        groups, may_cut, gaps = groups[order], xp.zeros(len(order), bool), xp.zeros(len(order))
        may_cut[:-1] = groups[:-1] != groups[1:]
        may_cut[segments.starts[1:] - 1] = False
        if layout is not None:
            places = layout.places[order]
            gaps[:-1] = layout.gaps[places[:-1]] * (places[:-1] != places[1:])
        return order, may_cut, gaps

    def _leaders(self, anchors: Array) -> Array:
        """Each node's anchor if it can follow that, and otherwise itself."""
        segments, is_core = self.segments, self.is_core
        follows = ~is_core & is_core[anchors] & (segments.numbers[anchors] == segments.numbers)
        follows &= segments.spread(segments.count(is_core) > 1)
        return self.backend.xp.where(follows, anchors, self._own)
