"""Partitions drawn from more eigenvectors than clusters, and the choice among them."""

import math

import numpy as np

from ...backends import Array
from ...eigen import Spectrum
from ...numerics.indexing import sample_rows
from ...numerics.kmeans import kmeans, use_every_label
from ...numerics.scaling import unit_rows
from ..classical.kmeans import kmeans_labels, useful_starts
from .partition import Contraction, Walk, balance

# (vectors for each cluster, how far the first unwanted vector has decayed)
_DIFFUSIONS = ((2, 2.0), (3, 1.0), (2, 0.5))
# (vectors, pieces) for each cluster
_OVERSEGMENTATIONS = ((1.5, 1.5), (2, 2), (3, 3), (3, 4))
_MOST_EXTRA = 96  # vectors or pieces beyond k, which bounds the cost for a large k
_FINALISTS = 3
# With this many links a node, a step of the walk is dear and leaves little noise for the next.
_MANY_LINKS = 2048
_ROWS_PER_SMALL_CLUSTER = 200  # with fewer rows for each cluster, none is small enough to hide
_ROUNDS, _MIXED_ROUNDS = 2, 5
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CENTER = 2048, 48


def _with_extra(k: int, factor: float) -> int:
    return min(math.ceil(factor * k), k + _MOST_EXTRA) + 1


def vectors_to_search(k: int) -> int:
    """About three for each cluster, and as many as fill the solvers' blocks of 8."""
    width = 8 * round(_with_extra(k, 3) / 8)
    return max(width - max(1, width // 9) + 1, k + min(k, _MOST_EXTRA))


def diffusion_labels(
    spectrum: Spectrum, count: int, vectors: int, rank: int, decay: float, restarts: int, seed: int
) -> Array:
    """k-means on directions in a diffusion map, in which vector `rank` fades by e^`decay`."""
    backend, pairs, weights = spectrum.backend, spectrum.pairs, spectrum.laplacian.node_weights
    rates = pairs.values - pairs.values[0]
    fading = np.exp(-decay * rates[:vectors] / (rates[min(rank, len(rates) - 1)] or 1.0))
    # A vector that is known but not used gets no column.
    choice = np.eye(len(rates))[:, : len(fading)] * fading
    points = unit_rows(backend, backend.blocks.combine([pairs.vectors], choice))
    points = backend.to_device(points, "float32")
    size = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_CENTER * count
    if len(points) <= size:
        return kmeans(backend, points, count, weights=weights, restarts=restarts, seed=seed).labels
    rows = sample_rows(backend, len(points), size, seed)
    weights = None if weights is None else weights[rows]
    found = kmeans(backend, points[rows], count, weights=weights, restarts=restarts, seed=seed)
    labels, misfit = backend.centers.nearest(points, found.centers.astype("float32"))
    return use_every_label(backend, labels, misfit, count)


def best_partition(
    spectrum: Spectrum, walk: Walk, k: int, n_init: int, seed: int, known: list[Array]
) -> tuple[Array, Contraction]:
    """The best scoring of the `known` labellings and those that the spectrum suggests."""
    from .merging import merge_pieces  # Numba is slow to import

    backend, restarts = spectrum.backend, useful_starts(-(-n_init // len(_DIFFUSIONS)), k)
    whole = known + [
        diffusion_labels(spectrum, k, _with_extra(k, factor) - 1, k, decay, restarts, seed)
        for factor, decay in _DIFFUSIONS
    ]
    # Each candidate is a labelling into pieces, and the cluster of each piece.
    candidates = [
        (labels, np.arange(k, dtype="int32"), walk.contract(labels, k)) for labels in whole
    ]
    shapes = [(_with_extra(k, first), _with_extra(k, last)) for first, last in _OVERSEGMENTATIONS]
    for turn, (vectors, count) in enumerate(dict.fromkeys(shapes)):
        count = min(count, spectrum.laplacian.size)
        pieces = diffusion_labels(spectrum, count, vectors, vectors - 1, 1.0, 1, seed + turn)
        small = walk.contract(pieces, count)
        for weight, by_ratio in (1.0, False), (balance(k), False), (balance(k), True):
            groups = merge_pieces(small.links, small.sizes, k, weight, by_ratio)
            candidates.append((pieces, groups, small.joined(groups)))

    is_wary = spectrum.laplacian.regularization > 0
    if not is_wary and spectrum.laplacian.size > _ROWS_PER_SMALL_CLUSTER * k:
        # Directions hide a small cluster, which the walk's own coordinates put far out.
        count = max(len(spectrum.pairs.values), k)
        pieces = kmeans_labels(spectrum, count, 1, seed)
        small = walk.contract(pieces, count)
        groups = merge_pieces(small.links, small.sizes, k, 1e-3)  # by the cut alone
        candidates.append((pieces, groups, small.joined(groups)))
    # Equal sizes are taken for the same partition.
    distinct = {np.sort(entry[2].sizes).tobytes(): entry for entry in reversed(candidates)}
    ranked = sorted(distinct.values(), key=lambda entry: -entry[2].score(is_wary))
    finalists = []
    is_costly = walk.graph.cost > _MANY_LINKS
    for pieces, groups, rough in ranked[: 1 if is_costly else _FINALISTS]:
        rounds = _MIXED_ROUNDS if rough.is_mixed and not is_costly else _ROUNDS
        labels = walk.smooth(backend.to_device(groups)[pieces], k, rounds, rough.is_mixed)
        finalists.append((labels, walk.contract(labels, k)))
    return max(finalists, key=lambda entry: entry[1].score(is_wary))
