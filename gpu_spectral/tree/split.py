"""Cutting every node of one level of the tree in two."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..backends import Array
from ..numerics.indexing import inverse_permutation
from ..numerics.segments import Segments, ratio
from ..operators.base import Affinity
from ..operators.sweep import Sweep, conductances, sweep
from . import outliers
from .components import Components
from .hierarchy import LEAST_LEAK
from .second_vectors import Solving, second_vectors

CRITERIA = ("ncut", "conductance")

_REFINING_STEPS = 3
_SOLID_SHARE = 0.25  # a side is debris unless more of its core than this is not light
_CLOSE_COSTS = 1.5
_LAST_RESORT = 4  # more than any two costs of a cut differ by


@dataclass(frozen=True)
class Cuts:
    order: Array  # int32; each segment's left side and then its right, both in the graph's order
    left_sizes: np.ndarray
    conductances: np.ndarray
    gaps: np.ndarray  # of `Layout`, for a cut between its places, and otherwise zero
    within: np.ndarray  # (segments, 2): the weight inside each side, loops included


class _Candidate(NamedTuple):
    is_right: Array
    costs: Array  # by segment
    facts: Array  # (5, segments): the left size, conductance, gap, and each side's inner weight


def split(
    graph: Affinity,
    components: Components,
    groups: Array | None,
    solving: Solving,
    criterion: str,
    evenly: bool,
) -> Cuts:
    """Between components where there are several, and otherwise by the second eigenvector.

    Under "ncut", a stray is cut off once the rest has no cut as good, and light nodes once it has
    none at all. `evenly` leaves a quarter of the rows on each side, unless a component has more.
    `groups` are any `remote_groups`, which may be cut off although they are light.
    """
    backend, segments = graph.backend, components.segments
    level = _Level(graph, components, criterion, evenly)
    is_connected = backend.to_host(components.is_connected)
    vector = level.solve(is_connected, outliers.trapped_nodes(graph, level.is_light), solving)
    best = level.cut(vector)
    if criterion == "ncut" and is_connected.any():
        # Leaving out every light node can tear a sparse graph, so that is only a second try.
        is_caught = outliers.is_caught(graph, vector, level.is_light, segments)
        if (again := backend.to_host(is_caught)).any():
            is_outlier = level.is_light & segments.spread(is_caught)
            freed = level.cut(level.solve(again, is_outlier, solving))
            best = level.choose(is_caught & (freed.costs < best.costs), freed, best)
        refined = level.cut(level.leanings(best.is_right))
        best = level.choose(refined.costs < best.costs, refined, best)
        if groups is not None:
            best = level.try_groups(groups, best)
        if bool((is_promoted := components.promote_strays(best.costs)).any()):
            best = level.choose(is_promoted, level.cut(vector), best)
    left_sizes, ratios, gaps, *within = backend.to_host(best.facts)
    order = _left_sides_first(segments, best.is_right, best.facts[0].astype("int64"))
    return Cuts(order, left_sizes.astype("int64"), ratios, gaps, np.maximum(np.stack(within, 1), 0))


def _left_sides_first(segments: Segments, is_right: Array, left_sizes: Array) -> Array:
    """Each side keeps the graph's order, in which linked nodes are close in memory."""
    xp, firsts = segments.backend.xp, segments.starts[:-1]
    rights = xp.cumsum(is_right)
    rights -= segments.spread(rights[firsts] - is_right[firsts])
    on_right = segments.spread(firsts + left_sizes - 1) + rights
    places = xp.where(is_right, on_right, xp.arange(len(rights)) - rights)
    return inverse_permutation(segments.backend, places)


class _Level:
    def __init__(
        self, graph: Affinity, components: Components, criterion: str, evenly: bool
    ) -> None:
        self.graph, self.components, self.segments = graph, components, components.segments
        self.criterion, self.evenly = criterion, evenly
        self.xp, self.volumes = graph.backend.xp, graph.degrees + graph.loops
        self.is_light = self.xp.zeros(graph.size, bool)
        if criterion == "ncut" and not evenly:
            is_solved = components.is_core & self.segments.spread(components.is_connected)
            self.is_light = outliers.light_nodes(
                graph, components.counts * is_solved, self.segments
            )
        sizes = self.segments.spread(self.xp.diff(self.segments.starts))
        self.unevenness = self.xp.abs(2 * (self.segments.offsets + 1) - sizes) / sizes

    def solve(self, wanted: np.ndarray, is_outlier: Array, solving: Solving) -> Array:
        """`second_vectors` without the outliers, which then follow their links."""
        graph, segments, vector = self.graph, self.segments, self.xp.zeros(self.graph.size)
        if not wanted.any():
            return vector
        rows, counts = slice(None), self.components.counts * self.components.is_core
        if 2 * segments.sizes[wanted].sum() < graph.size:
            segments, rows = segments.select(wanted)
            graph, wanted = graph.separate(rows, segments), wanted[wanted]
        is_outlier, counts = is_outlier[rows], counts[rows]
        if bool(is_outlier.any()):
            rest = graph.scaled((~is_outlier).astype("float64"), graph.dtype)
            found = second_vectors(rest, counts * ~is_outlier, segments, wanted, solving)
            vector[rows] = outliers.placed(graph, found, is_outlier)
        else:
            vector[rows] = second_vectors(graph, counts, segments, wanted, solving)
        return vector

    def choose(self, is_first: Array, first: _Candidate, second: _Candidate) -> _Candidate:
        where = self.xp.where
        return _Candidate(
            where(self.segments.spread(is_first), first.is_right, second.is_right),
            where(is_first, first.costs, second.costs),
            where(is_first, first.facts, second.facts),
        )

    def try_groups(self, groups: Array, best: _Candidate) -> _Candidate:
        """Cut remote groups from a larger rest where that is better. No eigenvector shows them."""
        segments, xp, is_grouped = self.segments, self.xp, groups > 0
        members = segments.count(is_grouped)
        is_tried = (members > 0) & (2 * members < xp.diff(segments.starts))
        if not bool(is_tried.any()):
            return best
        is_light = self.is_light & ~is_grouped
        apart = self.cut(outliers.placed(self.graph, groups, is_light), is_light)
        return self.choose(is_tried & (apart.costs < best.costs), apart, best)

    def cut(self, vector: Array, is_light: Array | None = None) -> _Candidate:
        """The best cut of each segment, along the vector in those that are connected."""
        segments, xp, is_connected = self.segments, self.xp, self.components.is_connected
        order, may_cut, gaps = self.components.arrange(vector)
        swept = sweep(self.graph, order, self.volumes, segments)
        by_vector, (plain, costs) = segments.spread(is_connected), self._sweep_costs(swept, order)
        costs = xp.where(by_vector, costs, self._component_costs(swept, gaps))
        if not self.evenly:
            is_light = self.is_light if is_light is None else is_light
            costs += _LAST_RESORT * (self._leaves_debris(order, is_light) & (gaps == 0))
        costs = xp.where(may_cut, costs, xp.inf)
        last = segments.least_positions(costs)
        if self.criterion == "ncut" and not self.evenly:
            # The least leak falls with a side's rows, which must not pad a small cluster.
            is_close = costs <= _CLOSE_COSTS * segments.spread(costs[last])
            exact = segments.least_positions(xp.where(is_close, plain, xp.inf))
            last = xp.where(is_connected, exact, last)
        cuts = swept.cuts[last] * is_connected
        facts = (
            last + 1 - segments.starts[:-1],
            conductances(swept.costs[last]) * is_connected,
            gaps[last],
            swept.before[last] - cuts,
            swept.after[last] - cuts,
        )
        is_right = inverse_permutation(segments.backend, order) > segments.spread(last)
        return _Candidate(is_right, costs[last], xp.stack(facts))

    def _leaves_debris(self, order: Array, is_light: Array) -> Array:
        """Whether either side of each cut has no core, or hardly any but light nodes."""
        segments, worth = self.segments, self.xp.where(is_light, -_SOLID_SHARE, 1 - _SOLID_SHARE)
        worth = (worth * self.components.is_core)[order]
        before = segments.sums_through(worth)
        return (before <= 0) | (before >= segments.spread(segments.totals(worth)))

    def _sweep_costs(self, swept: Sweep, order: Array) -> tuple[Array, Array]:
        """The criterion as it stands, and with the least leak that each side is scored at."""
        xp, segments = self.xp, self.segments
        plain = costs = swept.costs
        if self.criterion == "ncut":  # halved, so that it is at most 1 as a conductance is
            counts, is_defined = (
                self.components.counts[order],
                xp.minimum(swept.before, swept.after) > 0,
            )
            before, total = segments.sums_through(counts), segments.spread(segments.totals(counts))
            left, right = ratio(xp, swept.cuts, swept.before), ratio(xp, swept.cuts, swept.after)
            plain = xp.where(is_defined, (left + right) / 2, costs)
            left = xp.maximum(left, LEAST_LEAK / before)
            right = xp.maximum(right, ratio(xp, LEAST_LEAK, total - before))
            costs = xp.where(is_defined, (left + right) / 2, costs)
        if self.evenly:  # above any other cost, but finite in case no even cut is allowed
            costs = xp.where(self.unevenness > 0.5, 2 + self.unevenness, costs)
        return plain, costs

    def _component_costs(self, swept: Sweep, gaps: Array) -> Array:
        """The widest gap, or else halves of the volume, which keep the tree shallow."""
        xp = self.xp
        share = ratio(xp, xp.minimum(swept.before, swept.after), swept.before + swept.after)
        costs = xp.where(gaps > 0, -1 - gaps, xp.where(share > 0, -share, self.unevenness))
        return self.unevenness if self.evenly else costs

    def leanings(self, is_right: Array) -> Array:
        """How strongly each node links to the right side, after a few rounds of changing sides.

        One eigenvector lays many clusters along a line, where they overlap, and a threshold
        slices those near it. These rounds of kernel 2-means put a sliced cluster together again.
        """
        xp, graph, segments, volumes = self.xp, self.graph, self.segments, self.volumes
        total = segments.totals(volumes)
        for _ in range(_REFINING_STEPS):
            share = ratio(xp, segments.totals(volumes * is_right), total)
            sides = (is_right - segments.spread(share)).astype(graph.dtype)
            pulls = graph.multiply(sides[:, None])[:, 0].astype("float64") * self.components.is_core
            leanings = ratio(xp, pulls, xp.where(self.is_light, graph.degrees, volumes))
            right = ratio(xp, segments.totals(pulls * is_right), share * total)
            left = ratio(xp, segments.totals(pulls * ~is_right), (1 - share) * total)
            is_right = leanings > segments.spread((left + right) / 2)
        return leanings
