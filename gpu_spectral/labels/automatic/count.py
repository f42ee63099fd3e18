"""The evidence for each number of clusters.

Each kind is scaled so that 1 is more than unclustered data shows. A gap in the spectrum finds
compact clusters, and a bottleneck finds long ones. Networks and noisy data show neither, but
their eigenvectors may still be nearly constant on clusters.
"""

import numpy as np
from scipy.linalg import qr

from ...eigen import Spectrum
from ...numerics.indexing import sample_rows
from ..spectra import relative_values
from .candidates import diffusion_labels
from .partition import Walk

_SPARE_VECTORS = 14
_ROWS_PER_PIECE = 8
_LEAST_VECTORS = 8
_LEAST_CLUSTER_NODES = 5  # on average, unless the clusters are components
_GAP_THRESHOLD = 0.35
# It takes a narrower neck to show that there are clusters at all than to show one more.
_FIRST_NECK_THRESHOLD, _NECK_THRESHOLD = 0.9, 0.7
_LATER_NECKS, _LATER_SHARE = 8, 0.7
_DRAWS = 3  # of pieces, as a neck depends on where they happen to fall
_PIECE_WIDTH = 0.1
# Clusters drawn on a shapeless cloud explain less than this much of its vectors, and less again
# the faster the graph mixes.
_CHANCE_FLATNESS, _MOST_ALLOWANCE = 0.94, 0.16
_FEW_NODES = 200  # so few mix fast whatever their shape
_SAMPLE_NODES = 2048
_LLOYD_STEPS = 4
# Evidence past this is all equally sure, so that clear groups of clear clusters yield the clusters.
_SURE = 3.0


def vectors_to_count(most: int, nodes: int, components: int) -> int:
    affordable = max(nodes // _ROWS_PER_PIECE, _LEAST_VECTORS, components + 2)
    return min(most + _SPARE_VECTORS, affordable, nodes)


def count_scores(spectrum: Spectrum, walk: Walk, most: int, seed: int) -> np.ndarray:
    """Entry k − 1 is the score of k clusters. One cluster scores 1, and the highest wins."""
    from .merging import bottlenecks  # Numba is slow to import

    rates, scores = relative_values(spectrum), np.zeros(most)
    count, scores[0] = len(rates), 1
    credible = max(2, spectrum.laplacian.size // _LEAST_CLUSTER_NODES)
    if len(ks := np.arange(2, min(most, credible, count - 1) + 1)) == 0:
        return scores
    draws = [_piece_links(spectrum, walk, seed + draw) for draw in range(_DRAWS)]

    # No cut is resolved below one link. A path's ratio is (k / (k − 1))², and no shape's is more.
    rates = rates + 0.3 / max(draws[0].sum(), 1.0)
    gaps = (np.log(rates[ks] / rates[ks - 1]) / 2 - np.log(ks / (ks - 1))) * ks**0.25
    gaps = np.maximum(gaps / _GAP_THRESHOLD, 0)
    # The vectors did not split a piece, so any cut inside it has about this share of its weight.
    width = _PIECE_WIDTH * np.sqrt(rates[-1])
    necks = np.mean([bottlenecks(x, x.diagonal() * width + 1e-9)[ks] for x in draws], axis=0)
    # A thin curve is narrow by chance again and again, so a neck is set against the next few.
    later = [np.median(necks[k - 1 : k - 1 + _LATER_NECKS]) for k in ks[:-1]]
    necks -= _LATER_SHARE * np.maximum([*later, 0], 0)
    evidence = np.maximum(gaps, necks / _FIRST_NECK_THRESHOLD)
    if evidence.max() > 1:
        evidence = np.maximum(gaps, necks / _NECK_THRESHOLD)
    else:
        # A cluster of a few nodes explains its vectors for no better reason than that.
        ks = ks[ks * _ROWS_PER_PIECE <= spectrum.laplacian.size]
        allowance = rates[1] * (2 if spectrum.laplacian.size > _FEW_NODES else 1)
        chance = _CHANCE_FLATNESS - min(allowance, _MOST_ALLOWANCE)
        unexplained = np.maximum(1 - _flatness(spectrum, ks, seed), 1e-9)
        evidence = np.maximum(evidence[: len(ks)], (1 - chance) / unexplained)
    scores[ks - 1] = np.where(evidence > 1, np.minimum(evidence, _SURE) * np.sqrt(ks), evidence)
    return scores


def _piece_links(spectrum: Spectrum, walk: Walk, seed: int) -> np.ndarray:
    """The weights between as many pieces of the graph as there are vectors."""
    count = len(spectrum.pairs.values)
    pieces = diffusion_labels(spectrum, count, count, count - 1, 1.0, 1, seed)
    return walk.contract(walk.smooth(pieces, count, 2), count).links


def _flatness(spectrum: Spectrum, ks: np.ndarray, seed: int) -> np.ndarray:
    """For each k, the share of vectors 2 to k that k clusters explain, on a sample of nodes."""
    backend, laplacian = spectrum.backend, spectrum.laplacian
    nodes = sample_rows(backend, laplacian.size, max(_SAMPLE_NODES, 16 * len(ks)), seed)
    sample = backend.to_host(spectrum.pairs.vectors[nodes]).astype("float64")
    roots, shares = np.linalg.norm(sample[:, : max(laplacian.nullity, 1)], axis=1), []
    for k in ks:
        vectors = sample[:, :k]
        centers = _directions(vectors[qr(vectors.T, pivoting=True, mode="r")[1][:k]])
        directions = _directions(vectors)
        for _ in range(_LLOYD_STEPS):
            members = np.eye(k)[(directions @ centers.T).argmax(axis=1)]
            centers = _directions(members.T @ directions)
        basis = _directions(members.T * roots)
        shares.append((k * ((basis @ vectors) ** 2).sum() / (vectors**2).sum() - 1) / (k - 1))
    return np.array(shares)


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
