"""Growing the tree a level at a time (Cheng, Kannan, Vempala and Wang, 2006)."""

import heapq
import math

import numpy as np

from .. import progress
from ..backends import Array
from ..numerics.segments import Segments
from ..operators.base import Affinity
from .components import Components
from .hierarchy import NODE, Tree, gains
from .layout import Layout
from .remote import remote_groups
from .second_vectors import Solving
from .split import split

# Past this many times log₂ n levels, cuts must be fairly even, which bounds the depth.
_FREE_DEPTH = 4


def divide(
    graph: Affinity,
    weights: Array | None,
    layout: Layout | None,
    solving: Solving,
    leaves: int | None,
    objective: str,
    criterion: str,
) -> Tree:
    """The whole tree, or the one with `leaves` leaves that best-first growth would give.

    A level is cut all at once. It leaves out the nodes that best-first growth cannot reach.
    """
    backend, xp, size = graph.backend, graph.backend.xp, graph.size
    volumes = graph.degrees + graph.loops
    weights = xp.ones(size) if weights is None else weights
    leaves = None if leaves is None or leaves >= size else leaves
    nodes = np.zeros(1, NODE)
    nodes["size"], nodes["weight"] = size, float(weights.sum())
    shares = weights * (size / float(nodes["weight"][0]))
    nodes["within"] = nodes["volume"] = float(volumes.sum())

    order = xp.arange(size, dtype="int32")
    places = order.copy()  # where in `order` the level's rows are
    level, segments = np.flatnonzero(nodes["size"] > 1), Segments(backend, np.array([size]))
    groups = remote_groups(graph, shares, segments) if criterion == "ncut" else None
    while len(level):
        depth = int(nodes["depth"][level[0]])
        members, evenly = order[places], depth >= _FREE_DEPTH * math.log2(size)
        # Rows that move as one could leave no even cut.
        local = None if layout is None or evenly else layout.among(backend, members)
        components = Components(graph, shares[members], local, segments, criterion == "ncut")
        remote = None if groups is None else groups[members]
        cuts = split(graph, components, remote, solving, criterion, evenly)
        order[places] = members = members[cuts.order]

        children = np.zeros(2 * len(level), NODE)
        children["size"][::2] = cuts.left_sizes
        children["size"][1::2] = segments.sizes - cuts.left_sizes
        children["first"] = np.repeat(nodes["first"][level], 2)
        children["first"][1::2] += cuts.left_sizes
        children["depth"], children["within"] = depth + 1, cuts.within.ravel()
        per_row = (nodes["clearance"][level] + cuts.gaps) / segments.sizes
        children["clearance"] = np.repeat(per_row, 2) * children["size"]
        sides = Segments(backend, children["size"].copy())
        totals = xp.stack([sides.totals(volumes[members]), sides.totals(weights[members])])
        children["volume"], children["weight"] = backend.to_host(totals)
        nodes["left"][level] = len(nodes) + 2 * np.arange(len(level))
        nodes["conductance"][level] = cuts.conductances
        numbers, nodes = len(nodes) + np.arange(len(children)), np.concatenate([nodes, children])

        goes_on = children["size"] > 1
        if leaves is not None:  # the children of the very last split are never looked at
            goes_on &= np.repeat(np.isin(level, _best_first(nodes, objective, leaves - 2)), 2)
        level = numbers[goes_on]
        if len(level):
            segments, rows = sides.select(goes_on)
            graph, places = graph.separate(cuts.order[rows], segments), places[rows]
        progress.advance(math.log(len(nodes)) / math.log(4 * (leaves or size)))
    if leaves is not None:
        nodes = _pruned(nodes, _best_first(nodes, objective, leaves - 1))
    return Tree(backend, order, nodes)


def _best_first(nodes: np.ndarray, objective: str, count: int) -> list[int]:
    """The first `count` of the known splits, always taking the greatest gain that is in reach.

    Splits that become known later can only push these back.
    """
    gained, left = gains(nodes, objective).tolist(), nodes["left"].tolist()
    taken: list[int] = []
    reachable = [(0.0, 0)]
    while reachable and len(taken) < count:
        taken.append(node := heapq.heappop(reachable)[1])
        for child in left[node], left[node] + 1:
            if left[child]:
                heapq.heappush(reachable, (-gained[child], child))
    return taken


def _pruned(nodes: np.ndarray, splits: list[int]) -> np.ndarray:
    left = np.zeros(len(nodes), "int64")
    left[splits] = nodes["left"][splits]
    kept = np.sort(np.r_[0, left[splits], left[splits] + 1])
    pruned = nodes[kept]
    pruned["left"] = np.searchsorted(kept, left[kept])
    return pruned
