"""Grouping the components of a graph of points by where they lie, which its weights do not say."""

__lazy_modules__ = ["scipy.cluster.hierarchy"]  # slow to import, and seldom needed

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cophenet, cut_tree, leaves_list, linkage
from scipy.spatial.distance import squareform

from ...backends import Array
from ...neighbors import NeighborIndex
from ...numerics.indexing import label_totals
from .structure import Positions, Structure

_SAMPLE_NODES = 1024
_PLACE_SHARE = 0.1  # of an average cluster's rows
# Small components alone make a place if it lies this many times their own gaps from the rest.
_CLEAR_GAP = 2
_SHATTERED = 0.05  # of the rows; with more in fragments, those count in finding the places
DEBRIS_SHARE = 0.5  # of the rows of the cluster that a place would displace


@dataclass(frozen=True)
class Places:
    """Groups of components, in a row whose widest gaps single linkage would cut."""

    of_node: Array
    gaps: np.ndarray  # after each place
    between_real: np.ndarray  # the distances between the real components

    @classmethod
    def of(cls, structure: Structure, positions: Positions, clusters: int) -> "Places":
        backend, real = structure.backend, structure.real
        distances, nearest = _sampled(structure, positions)
        rows = label_totals(backend, nearest, structure.sizes, len(distances))
        places, gaps = _places(distances, backend.to_host(rows * (clusters / rows.sum())), real)
        of_node = backend.to_device(places, "int32")[nearest][structure.ranks]
        return cls(of_node, gaps, distances[:real, :real])


def join_by_position(structure: Structure, k: int) -> Array | None:
    """A label for every node, if there are points whose components lie in k places or more."""
    backend, sizes, positions = structure.backend, structure.sizes, structure.positions
    if positions is None or k == 1:
        return None
    is_shattered = float(sizes[structure.real :].sum() / sizes.sum()) > _SHATTERED
    if structure.real <= k and not is_shattered:
        return None
    places = Places.of(structure, positions, k)
    if is_shattered and len(places.gaps) >= k:
        cuts = np.sort(np.argsort(-places.gaps[:-1], kind="stable")[: k - 1])
        groups = np.searchsorted(cuts, np.arange(len(places.gaps)))
        labels = backend.to_device(groups, "int32")[places.of_node]
        # A little debris does not push two large components into one cluster.
        if structure.real < k or least_rows(structure, labels, k) >= DEBRIS_SHARE * sizes[k - 1]:
            return labels
    if structure.real <= k:
        return None
    merges = linkage(squareform(places.between_real, checks=False), "single")
    return structure.complete(structure.over_core(cut_tree(merges, k)[:, 0]), k, 0, None)


def least_rows(structure: Structure, labels: Array, k: int) -> float:
    """Of the smallest of k clusters that are made of whole components."""
    by_rank = structure.backend.xp.empty(len(structure.sizes), "int32")
    by_rank[structure.ranks] = labels
    return float(label_totals(structure.backend, by_rank, structure.sizes, k).min())


def _sampled(structure: Structure, positions: Positions) -> tuple[np.ndarray, Array]:
    """The distances between a sample of the components, and the nearest of them to each one.

    Both go by rank, and the sample starts with all the real components.
    """
    backend, xp, count = structure.backend, structure.backend.xp, len(structure.sizes)
    ranks, slots = structure.ranks[positions.nodes], xp.arange(len(positions.nodes))
    stride = -(-(len(slots) - count) // _SAMPLE_NODES)
    chosen = xp.flatnonzero(xp.where(slots < count, ranks < structure.real, slots % stride == 0))
    points = positions.points[chosen]
    present, numbers = xp.unique(ranks[chosen], return_inverse=True)
    numbers, gaps = numbers.astype("int32"), xp.full((len(present), len(present)), xp.inf)
    distances = backend.search.pairwise(points, points, positions.norm).astype("float64")
    # CuPy's minimum.at rounds float64 to float32. Distances are in the order of their bits.
    xp.minimum.at(gaps.view("int64"), (numbers[:, None], numbers), distances.view("int64"))
    closest = NeighborIndex(backend, points, positions.norm).query(positions.points[:count], 1)[1]
    nearest = xp.empty(count, "int32")
    nearest[structure.rank_of_component] = numbers[closest[:, 0]]
    nearest[present] = xp.arange(len(present), dtype="int32")
    return backend.to_host(gaps), nearest


def _places(distances: np.ndarray, shares: np.ndarray, real: int) -> tuple[np.ndarray, np.ndarray]:
    """Each component's place, and the gaps: single linkage that splits off no debris.

    `shares` are of an average cluster. Small components bridge the gaps between the others.
    """
    count = len(shares)
    if count == 1:
        return np.zeros(1, "int64"), np.zeros(1)
    merges = linkage(squareform(distances, checks=False), "single")
    # A group is a run of the row of leaves. `needs` is the gap from which it may stand apart.
    row, marks = leaves_list(merges), np.full(count, -1)
    firsts, sizes, held = np.argsort(row).tolist(), [1] * count, shares.tolist()
    is_real, is_split = [number < real for number in range(count)], [False] * count
    needs = [0.0 if share >= _PLACE_SHARE else np.inf for share in held]
    for *pair, height, size in merges.tolist():
        left, right = map(int, pair)
        is_apart = max(needs[left], needs[right]) <= height
        for side in (left, right) if is_apart else ():
            if not is_split[side]:
                marks[row[firsts[side] : firsts[side] + sizes[side]]] = firsts[side]
        firsts.append(firsts[left])
        sizes.append(int(size))
        held.append(held[left] + held[right])
        is_real.append(is_real[left] or is_real[right])
        is_split.append(is_apart or is_split[left] or is_split[right])
        own = _CLEAR_GAP * height * (not is_real[-1]) if held[-1] >= _PLACE_SHARE else np.inf
        needs.append(min(needs[left], needs[right], own))
    if len(marked := np.flatnonzero(marks >= 0)):
        unmarked = np.flatnonzero(marks < 0)
        marks[unmarked] = marks[marked[distances[np.ix_(unmarked, marked)].argmin(axis=1)]]
    starts, places = np.unique(marks, return_inverse=True)
    return places, np.r_[squareform(cophenet(merges))[row[starts[:-1]], row[starts[1:]]], 0]
