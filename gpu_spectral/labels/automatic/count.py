"""The evidence for each number of clusters.

Each kind is scaled so that 1 is more than unclustered data shows. A gap in the spectrum finds
compact clusters, and a bottleneck finds long ones. Networks and noisy data may show neither.
"""

import numpy as np

from ...eigen import Spectrum
from ..spectra import relative_values
from .candidates import diffusion_labels
from .communities import community_scores, preferring
from .partition import MIXED, Walk

_SPARE_VECTORS = 14
_ROWS_PER_PIECE = 8
_LEAST_VECTORS = 8
_LEAST_CLUSTER_NODES = 5  # on average, unless the clusters are components
_GAP_THRESHOLD = 0.35
_OVERTONE = 3  # it is 2 for a Gaussian or a box, 2.75 for a disc, and up to 3 for a sphere
# It takes a narrower neck to show that there are clusters at all than to show one more.
_FIRST_NECK_THRESHOLD, _NECK_THRESHOLD = 0.9, 0.7
_LATER_NECKS, _LATER_SHARE = 8, 0.7
_DRAWS = 3  # of pieces, as a neck depends on where they happen to fall
_PIECE_WIDTH = 0.1
# A line of n random points shows gaps of this over √n by chance, and d columns a d-th of that.
_CHANCE_GAP, _MOST_CHANCE_GAP = 26, 4.3
_CHANCE_COLUMNS = 3  # more columns need not mean more dimensions
_CHANCE_LINE_NECK = 3.5  # however many points there are, a line is thin somewhere


def vectors_to_count(most: int, nodes: int, components: int) -> int:
    affordable = max(nodes // _ROWS_PER_PIECE, _LEAST_VECTORS, components + 2)
    return min(most + _SPARE_VECTORS, affordable, nodes)


def count_scores(
    spectrum: Spectrum, walk: Walk, most: int, columns: int | None, seed: int
) -> np.ndarray:
    """Entry k − 1 is the score of k clusters. One cluster scores 1, and the highest wins.

    `columns` is the number that the points have, or None for a given graph.
    """
    rates, scores = relative_values(spectrum), np.zeros(most)
    count, scores[0] = len(rates), 1
    credible = max(2, spectrum.laplacian.size // _LEAST_CLUSTER_NODES)
    if len(ks := np.arange(2, min(most, credible, count - 1) + 1)) == 0:
        return scores
    rates = rates + 0.3 / walk.link_count  # no cut is resolved below one link
    gaps, necks = _gaps(rates, ks), np.zeros(len(ks))
    if rates[1] < MIXED:  # no cut is thinner than the second eigenvalue
        necks = _necks(spectrum, walk, ks, rates[-1], seed)
    chance = _chance_gap(spectrum.laplacian.size, columns)
    gaps /= chance
    necks /= max(chance, _CHANCE_LINE_NECK) if columns == 1 else chance
    evidence = np.maximum(gaps, necks / _FIRST_NECK_THRESHOLD)
    if evidence.max() > 1:
        evidence = np.maximum(gaps, necks / _NECK_THRESHOLD)
    scores[ks - 1] = preferring(evidence, np.sqrt(ks))
    if columns != 1:  # a line has no room for noise
        known = max(int(scores.argmax()) + 1, spectrum.laplacian.nullity)
        further = community_scores(spectrum, ks, known, columns is None, seed)
        scores[ks - 1] = np.maximum(scores[ks - 1], further * scores.max())
    return scores


def _chance_gap(nodes: int, columns: int | None) -> float:
    """How many times the usual evidence it takes, as few points leave gaps by chance."""
    if columns is None:
        return 1.0
    chance = _CHANCE_GAP / min(columns, _CHANCE_COLUMNS) / np.sqrt(nodes)
    return float(np.clip(chance, 1, _MOST_CHANCE_GAP))


def _gaps(rates: np.ndarray, ks: np.ndarray) -> np.ndarray:
    # A path's ratio is (k / (k − 1))².
    gaps = (np.log(rates[ks] / rates[ks - 1]) / 2 - np.log(ks / (ks - 1))) * ks**0.25
    gaps, lowest = np.maximum(gaps / _GAP_THRESHOLD, 0), rates[1]
    # A round cloud has one lowest wave for each dimension, and then none up to its overtones.
    for place, k in enumerate(ks):
        if rates[k] < _OVERTONE * lowest:
            gaps[place] = 0
        elif gaps[place] > 1:
            lowest = rates[k]
    return gaps


def _necks(spectrum: Spectrum, walk: Walk, ks: np.ndarray, rate: float, seed: int) -> np.ndarray:
    from .merging import bottlenecks  # Numba is slow to import

    draws = [_piece_links(spectrum, walk, seed + draw) for draw in range(_DRAWS)]
    # The vectors did not split a piece, so any cut inside it has about this share of its weight.
    width = _PIECE_WIDTH * np.sqrt(rate)
    necks = np.mean([bottlenecks(x, x.diagonal() * width + 1e-9)[ks] for x in draws], axis=0)
    # A thin curve is narrow by chance again and again, so a neck is set against the next few.
    later = [np.median(necks[k - 1 : k - 1 + _LATER_NECKS]) for k in ks[:-1]]
    return necks - _LATER_SHARE * np.maximum([*later, 0], 0)


def _piece_links(spectrum: Spectrum, walk: Walk, seed: int) -> np.ndarray:
    """The weights between as many pieces of the graph as there are vectors."""
    count = len(spectrum.pairs.values)
    pieces = diffusion_labels(spectrum, count, count, count - 1, 1.0, 1, seed)
    return walk.contract(walk.smooth(pieces, count, 2), count).links
