"""Cutting every node of one level of the tree in two."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends import Array
from ..numerics.indexing import label_totals
from ..numerics.segments import Segments
from ..operators.base import Affinity
from ..operators.sweep import Sweep, conductances, sweep
from .hierarchy import LEAST_LEAK
from .second_vectors import Solving, second_vectors

CRITERIA = ("ncut", "conductance")

_REFINING_STEPS = 3
_STRAY_SHARE = 0.1  # a component with less of the largest one's rows is a stray
# A stray with this share of the largest component's rows, or this many nodes, may be a cluster.
_CLUSTER_SHARE, _CLUSTER_NODES = 0.01, 20


@dataclass(frozen=True)
class Cuts:
    order: Array  # int32; it keeps each segment in place, with its left side first
    left_sizes: np.ndarray
    conductances: np.ndarray
    within: np.ndarray  # (segments, 2): the weight inside each side, loops included


class _Candidate(NamedTuple):
    order: Array
    costs: Array  # by segment
    facts: Array  # (4, segments): the left size, the conductance, and each side's inner weight


def split(
    graph: Affinity,
    weights: Array,
    anchors: Array | None,
    segments: Segments,
    solving: Solving,
    criterion: str,
    evenly: bool,
) -> Cuts:
    """Between components where there are several, and otherwise by the second eigenvector.

    Nodes of no volume, and strays under "ncut", follow their anchors in place of being cut off: a
    cut near the root would make a cluster of each. A stray is cut off once the rest has no cut as
    good. `evenly` leaves a quarter of the rows on each side, unless a component has more.
    """
    backend = graph.backend
    level = _Level(graph, weights, anchors, segments, criterion, evenly)
    is_connected = backend.to_host(level.is_connected)
    vector = second_vectors(graph, level.is_core, segments, is_connected, solving)
    best = level.cut(vector)
    if criterion == "ncut" and is_connected.any():
        refined = level.cut(level.leanings(best.order, best.facts[0]))
        best = level.choose(refined.costs < best.costs, refined, best)
        if bool((is_promoted := level.promote_strays(best.costs)).any()):
            best = level.choose(is_promoted, level.cut(vector), best)
    left_sizes, ratios, *within = backend.to_host(best.facts)
    return Cuts(best.order, left_sizes.astype("int64"), ratios, np.maximum(np.stack(within, 1), 0))


class _Level:
    def __init__(
        self,
        graph: Affinity,
        weights: Array,
        anchors: Array | None,
        segments: Segments,
        criterion: str,
        evenly: bool,
    ) -> None:
        self.graph, self.segments, self.criterion, self.evenly = graph, segments, criterion, evenly
        backend, xp = graph.backend, graph.backend.xp
        self.xp, self.volumes, self.roots = xp, graph.degrees + graph.loops, graph.component_roots()
        by_root = label_totals(backend, self.roots, self.volumes, graph.size)
        self.anchors, self.is_core = anchors, self.volumes > 0
        if criterion == "ncut":
            is_stray, self.stray_costs = self._strays(weights * self.is_core)
            self.is_core &= ~is_stray
        self.is_connected = segments.totals((self.is_core & (by_root > 0)).astype("float32")) == 1
        self.is_connected &= segments.totals(graph.degrees * self.is_core) > 0
        self.heaviest_first = xp.where(self.volumes > 0, -by_root[self.roots], -xp.inf)
        sizes = segments.spread(xp.diff(segments.starts))
        self.unevenness = xp.abs(2 * (segments.offsets + 1) - sizes) / sizes

    def _strays(self, weights: Array) -> tuple[Array, Array]:
        """Which nodes are in strays, and what cutting off their stray counts as in a sweep."""
        backend, xp, segments, roots = self.graph.backend, self.xp, self.segments, self.roots
        held = label_totals(backend, roots, weights, len(roots))[roots]
        nodes = label_totals(backend, roots, xp.ones(len(roots)), len(roots))[roots]
        largest = segments.spread(held[segments.least_positions(-held)])
        is_stray = (held > 0) & (held < _STRAY_SHARE * largest)
        may_leave = is_stray & ((held >= _CLUSTER_SHARE * largest) | (nodes >= _CLUSTER_NODES))
        return is_stray, xp.where(may_leave, LEAST_LEAK / 2 / nodes, xp.inf)

    def promote_strays(self, costs: Array) -> Array:
        """Count the strays that beat these cuts as components, and return their segments."""
        segments = self.segments
        is_better = self.stray_costs < segments.spread(costs * self.is_connected)
        is_promoted = segments.totals(is_better.astype("float32")) > 0
        self.is_core |= is_better
        self.is_connected &= ~is_promoted
        return is_promoted

    def choose(self, is_first: Array, first: _Candidate, second: _Candidate) -> _Candidate:
        where = self.xp.where
        return _Candidate(
            where(self.segments.spread(is_first), first.order, second.order),
            where(is_first, first.costs, second.costs),
            where(is_first, first.facts, second.facts),
        )

    def _leaders(self, anchors: Array) -> Array:
        """Each node's anchor if it can follow that, and otherwise itself."""
        segments, is_core = self.segments, self.is_core
        follows = ~is_core & is_core[anchors] & (segments.numbers[anchors] == segments.numbers)
        follows &= segments.spread(segments.totals(is_core.astype("float32")) > 1)
        return self.xp.where(follows, anchors, self.xp.arange(len(anchors), dtype="int32"))

    def cut(self, vector: Array) -> _Candidate:
        """The best cut along the vector in each connected segment."""
        segments, xp = self.segments, self.xp
        by_vector = segments.spread(self.is_connected)
        keys = xp.where(by_vector, vector, self.heaviest_first)
        # No cut may part a group: a component, or in a connected segment a node and its followers.
        groups = xp.where(by_vector & self.is_core, xp.arange(len(keys), dtype="int32"), self.roots)
        if self.anchors is not None:
            leaders = self._leaders(self.anchors)
            keys, groups = keys[leaders], groups[leaders]
        order = xp.lexsort(xp.stack([groups, keys, segments.numbers])).astype("int32")
        swept, groups = sweep(self.graph, order, self.volumes, segments), groups[order]
        is_gap = xp.isfinite(swept.costs)
        is_gap[:-1] &= groups[:-1] != groups[1:]
        costs = xp.where(by_vector, self._sweep_costs(swept), self._component_costs(swept))
        costs = xp.where(is_gap, costs, xp.inf)
        last = segments.least_positions(costs)
        cuts = swept.cuts[last] * self.is_connected
        facts = (
            last + 1 - segments.starts[:-1],
            conductances(swept.costs[last]) * self.is_connected,
            swept.before[last] - cuts,
            swept.after[last] - cuts,
        )
        return _Candidate(order, costs[last], xp.stack(facts))

    def _sweep_costs(self, swept: Sweep) -> Array:
        xp, costs = self.xp, swept.costs
        if self.criterion == "ncut":  # halved, so that it is at most 1 as a conductance is
            halved = (costs + self._ratio(swept.cuts, xp.maximum(swept.before, swept.after))) / 2
            costs = xp.where(xp.minimum(swept.before, swept.after) > 0, halved, costs)
        if self.evenly:  # above any other cost, but finite in case no even cut is allowed
            costs = xp.where(self.unevenness > 0.5, 2 + self.unevenness, costs)
        return costs

    def _component_costs(self, swept: Sweep) -> Array:
        """The gap between components that best halves the volume keeps the tree shallow."""
        xp = self.xp
        share = self._ratio(xp.minimum(swept.before, swept.after), swept.before + swept.after)
        return self.unevenness if self.evenly else xp.where(share > 0, -share, self.unevenness)

    def _ratio(self, part: Array, whole: Array) -> Array:
        return part / self.xp.where(whole > 0, whole, self.xp.inf)

    def leanings(self, order: Array, left_sizes: Array) -> Array:
        """How strongly each node links to the right side, after a few rounds of changing sides.

        One eigenvector lays many clusters along a line, where they overlap, and a threshold
        slices those near it. These rounds of kernel 2-means put a sliced cluster together again.
        """
        graph, segments, volumes = self.graph, self.segments, self.volumes
        is_right = self.xp.empty(graph.size, bool)
        is_right[order] = segments.offsets >= segments.spread(left_sizes)
        total = segments.totals(volumes)
        for _ in range(_REFINING_STEPS):
            share = self._ratio(segments.totals(volumes * is_right), total)
            sides = (is_right - segments.spread(share)).astype(graph.dtype)
            pulls = graph.multiply(sides[:, None])[:, 0].astype("float64") * self.is_core
            leanings = self._ratio(pulls, volumes)
            right = self._ratio(segments.totals(pulls * is_right), share * total)
            left = self._ratio(segments.totals(pulls * ~is_right), (1 - share) * total)
            is_right = leanings > segments.spread((left + right) / 2)
        return leanings
