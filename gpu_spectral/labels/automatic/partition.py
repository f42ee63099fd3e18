"""Contracting a graph by a labelling, scoring the result, and smoothing its boundaries."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...backends import Array
from ...numerics.indexing import label_totals
from ...numerics.scaling import power_of_two_scale
from ...operators.base import Affinity
from ...operators.laplacian import Laplacian

# How much of the cut is judged cluster by cluster, which a splinter cannot hide from.
_BY_CLUSTER = 0.4
# Below this log share of a chance cut, clusters are parted by real gaps, and their sizes say less.
_REAL_GAP = -7.5
_GAP_BONUS = 0.4
_LIGHT_SHARE, _LIGHT_HANDICAP = 0.1, 50  # of an average cluster's volume; times its cut
_SIZEABLE_ROWS, _LIGHTEST_LINK = 20, 1 / 64
_MOST_LINKS = 32  # a dense graph's "one link" is this share of a degree
_BLOCK_ENTRIES = 2**25
MIXED = 0.2  # with more of the weight between clusters, a graph is a noisy network
_LAZINESS = 0.25  # a walk that never rests would swing between the sides of a bipartite graph


@dataclass(frozen=True)
class Contraction:
    """A graph between clusters, on the host."""

    links: np.ndarray  # (k, k) symmetric weights, in units of the graph's mean link
    sizes: np.ndarray  # (k,) rows

    def joined(self, groups: np.ndarray) -> "Contraction":
        members = np.eye(groups.max() + 1)[groups]
        return Contraction(members.T @ self.links @ members, self.sizes @ members)

    @property
    def is_mixed(self) -> bool:
        return bool(self.links.trace() < (1 - MIXED) * self.links.sum())

    def score(self, is_wary: bool = False) -> float:
        """balance · (what a row's cluster says of its neighbour's) − log(cut / chance cut).

        The cut alone would shave off splinters, and the information alone would force equal
        sizes. One link is added to the cut, which keeps a split between components finite.
        Where light nodes are known to dangle, `is_wary` holds a light cluster's cut against it.
        """
        volumes, k = self.links.sum(axis=1), len(self.sizes)
        if np.count_nonzero(volumes) < 2 or not self.sizes.all():
            return -np.inf
        total, cuts = volumes.sum(), np.maximum(volumes - self.links.diagonal(), 0)
        if is_wary:
            cuts = cuts * np.where(volumes < _LIGHT_SHARE * total / k, _LIGHT_HANDICAP, 1)
        cuts = cuts + (1.0 if is_wary else self._lightest_link(volumes)) / k
        chance = max(volumes @ (total - volumes) / total, 1e-300)
        overall = np.log(cuts.sum() / chance)
        by_cluster = np.log((cuts / self.sizes).sum() * self.sizes.sum() / total / (k - 1))
        leak = (1 - _BY_CLUSTER) * overall + _BY_CLUSTER * by_cluster
        leak -= _GAP_BONUS * min(overall - _REAL_GAP, 0) ** 2
        certainty = np.clip(2 - _entropy(self.links) / max(_entropy(volumes), 1e-300), 0, 1)
        return float(balance(k) * certainty * _entropy(self.sizes) - leak)

    def _lightest_link(self, volumes: np.ndarray) -> float:
        """One link of the sparsest sizeable cluster, beside which a mean link would be a bridge."""
        is_sizeable = self.sizes >= _SIZEABLE_ROWS
        degrees = volumes[is_sizeable] / self.sizes[is_sizeable]
        share = degrees.min(initial=np.inf) * self.sizes.sum() / volumes.sum()
        return float(np.clip(share, _LIGHTEST_LINK, 1))


def balance(k: int) -> float:
    """The worth of a nat against a factor of e in the cut.

    More clusters offer more ways to trade a splinter for a merge, so it rises with k.
    """
    return min(max(1.7 + math.log(k), 3.0), 5.0)


def _entropy(amounts: np.ndarray) -> float:
    shares = amounts[amounts > 0] / amounts.sum()
    return float(-shares @ np.log(shares))


class Walk:
    """The random walk on a Laplacian's graph, with no regularisation, in float32."""

    def __init__(self, laplacian: Laplacian, finest: Affinity | None = None) -> None:
        """If the graph was coarsened from `finest`, cuts are still counted in that one's links."""
        graph, self.backend = laplacian.affinity, laplacian.backend
        xp = self.backend.xp
        volumes = graph.degrees + graph.loops if laplacian.self_loops else graph.degrees
        gain = power_of_two_scale(float(volumes.max()))
        volumes = xp.maximum(volumes * gain, 1e-60)
        self.roots = xp.sqrt(volumes).astype("float32")
        self.graph = graph.scaled(1 / xp.sqrt(volumes), "float32", gain)
        self.loops = self.graph.loops.astype("float32") if laplacian.self_loops else None
        weights = laplacian.node_weights
        self.rows = xp.ones(graph.size, "float32") if weights is None else weights
        finest = finest or graph
        self.link_count = finest.size * min(max(finest.cost, 1), _MOST_LINKS)
        self.link = float(volumes.sum()) / self.link_count

    def _members(self, labels: Array, first: int, count: int) -> Array:
        """Indicators of `count` clusters, times the roots of the degrees."""
        xp = self.backend.xp
        block, inside = xp.zeros((len(labels), count), "float32"), labels - first
        values = self.roots * ((inside >= 0) & (inside < count))
        block.reshape(-1)[xp.arange(len(labels)) * count + xp.clip(inside, 0, count - 1)] = values
        return block

    def contract(self, labels: Array, count: int) -> Contraction:
        backend, step, parts = self.backend, max(8, _BLOCK_ENTRIES // len(labels)), []
        for first in range(0, count, step):
            members = self._members(labels, first, _padded(min(step, count - first)))
            flows = self.graph.multiply(members, diagonal=self.loops)
            flows *= self.roots[:, None]
            parts.append(
                backend.blocks.segment_sums(labels, flows, count)[:, : count - first][:, :step]
            )
        parts.append(label_totals(backend, labels, self.rows, count)[:, None])
        table = backend.to_host(backend.xp.concatenate(parts, axis=1))
        links = np.maximum(table[:, :-1] + table[:, :-1].T, 0) / (2 * self.link)
        return Contraction(links, table[:, -1])

    def smooth(self, labels: Array, count: int, rounds: int, is_mixed: bool = False) -> Array:
        """Give each node the cluster in which a short walk from it most often ends.

        Where many links cross, that would feed the largest clusters. There the walk is shorter,
        and a node takes the cluster whose own walks, set against chance, are most like its own.
        """
        step, width = partial(self.graph.multiply, diagonal=self.loops), _padded(count)
        for _ in range(rounds):
            reach = step(self._members(labels, 0, width))
            for _ in range(1 if is_mixed else 2):
                reach = step(reach, scale=1 - _LAZINESS, shift=_LAZINESS)
            reach = self._likelihoods(labels, reach, count) if is_mixed else reach[:, :count]
            labels = self._keeping_all(labels, reach.argmax(axis=1), count)
        return labels

    def _likelihoods(self, labels: Array, reach: Array, count: int) -> Array:
        """Log-likelihoods under a degree-corrected block model, damped for rare pairs."""
        backend = self.backend
        reach *= self.roots[:, None]
        flows = backend.to_host(backend.blocks.segment_sums(labels, reach, count))
        chance = np.outer(flows.sum(axis=1), flows.sum(axis=0)) / flows.sum()
        lifts = np.maximum(flows, 0) / np.maximum(chance, 1e-300)
        return backend.blocks.combine([reach], np.log1p(lifts).T.copy())

    def _keeping_all(self, labels: Array, moved: Array, count: int) -> Array:
        """`moved`, except that a cluster which it would empty keeps its nodes."""
        backend, xp, moved = self.backend, self.backend.xp, moved.astype("int32")
        survives = label_totals(backend, moved, self.rows, count) > 0
        moved = xp.where(survives[labels], moved, labels)
        return xp.where(label_totals(backend, moved, self.rows, count).all(), moved, labels)


def _padded(columns: int) -> int:
    """Products are fastest on whole vectors of 8."""
    return columns + -columns % 8
