"""The evidence for clusters in noisy graphs, whose spectra show no gap and whose cuts no neck.

Eigenvalues that stand out of a random graph's bulk will not do, since any cloud of points has
them. Both measures here are of how the vectors differ from the smooth waves of a cloud, and
from the Gaussian noise of a random graph. Each is scaled so that 1 is more than those show.
"""

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtr

from ...backends import Array
from ...eigen import Spectrum
from ...numerics.indexing import sample_rows
from ...operators.gram import GramGraph
from ..spectra import relative_values

_SAMPLE_NODES, _SAMPLE_LINKS = 2048, 8192
_GIANT_SHARE, _SAME_DIRECTION = 0.9, 0.9
_LLOYD_STEPS = 4
# Of the misfit of Gaussian vectors, a cloud's have at least the first share, and the second too
# if none of them is an overtone and the walk mixes fast.
_ANY_CLOUD, _WIDE_CLOUD = 0.25, 0.42
_FAST_DECAY = 0.15
_BULK_VECTORS, _LEVEL = 32, 1.5
_FAINTEST_VECTOR = 0.1  # what a step keeps of it, beside the second vector
# A cluster that so few nodes leave at each step may lie between chance gaps among the points.
_CHANCE_CROSSINGS = 5
_NETWORK_NODES, _NETWORK_CROSSINGS = 500, 0.5  # a smaller given graph is seldom one of points
_LEAST_FLAT_NODES, _LEAST_JUMP_NODES = 8, 50  # for each cluster
_CHANCE_JUMPS, _CHANCE_JUMP_NODES = 0.7, 100
_APART = 0.3  # the distance between most pairs of nodes, unless the vectors sit on a few
_SURE = 3.0


def preferring(evidence: np.ndarray, preference: np.ndarray) -> np.ndarray:
    """Strong evidence is all equally sure, so clear groups of clear clusters yield the clusters."""
    return np.where(evidence > 1, np.minimum(evidence, _SURE) * preference, evidence)


def community_scores(
    spectrum: Spectrum, ks: np.ndarray, known: int, is_given: bool, seed: int
) -> np.ndarray:
    """A score for each k, if the `known` clusters are one giant and perhaps some splinters."""
    backend, size = spectrum.backend, spectrum.laplacian.size
    nodes = sample_rows(backend, size, max(_SAMPLE_NODES, 16 * len(ks)), seed)
    sample = backend.to_host(spectrum.pairs.vectors[nodes]).astype("float64")
    directions, scores = _directions(sample[:, :known]), np.zeros(len(ks))
    axis = _directions(np.median(directions, axis=0)[None])[0]
    is_giant, is_open = directions @ axis > _SAME_DIRECTION, ks > known
    if is_giant.mean() < _GIANT_SHARE or not is_open.any():
        return scores

    def own(rows: np.ndarray) -> np.ndarray:
        """The giant's constant vector, and those after the splinters'."""
        return np.c_[rows[:, :known] @ axis, rows[:, known:]]

    decays, parts = _decays(spectrum)[known:], ks[is_open] - known + 1
    sizes = size * is_giant.mean() / parts
    crossings = sizes * np.minimum(decays[parts - 2], 1)
    chance = _CHANCE_CROSSINGS * (min(size / _NETWORK_NODES, 1) if is_given else 1)
    trust = crossings / (crossings + max(chance, _NETWORK_CROSSINGS))
    graph = spectrum.laplacian.affinity
    if is_table := isinstance(graph, GramGraph):
        trust /= 1 + size / graph.factor.nnz  # short rows that share one column look like a cluster
    found = trust * _flatness(own(sample[is_giant]), decays, parts, sizes, is_table)
    found = preferring(found, parts**0.15)  # only a little, as flatness outlasts the right number
    if found.max() <= 1 and (links := _sample_links(spectrum, nodes, seed)) is not None:
        jumps = _jumps(own(sample[links[0]]), own(links[1]), parts, sizes)
        jumps *= trust * (crossings > _CHANCE_CROSSINGS)  # in a tree, every cut is one long link
        found = np.maximum(found, preferring(jumps, np.sqrt(parts)))
    scores[is_open] = found
    return scores


def _flatness(
    vectors: np.ndarray, decays: np.ndarray, ks: np.ndarray, sizes: np.ndarray, is_table: bool
) -> np.ndarray:
    """How much nearer to constant on k clusters the first k vectors are than a cloud's."""
    first, last = decays[0], decays[ks - 2]
    # A table's vectors are linear in its rows, so none is an overtone of another.
    width = (last if is_table else first) / (last + _FAST_DECAY)
    if len(decays) >= _BULK_VECTORS:  # nor is one among level vectors that a bulk of noise follows
        is_level = (last < _LEVEL * first) & (decays[-1] < _LEVEL * decays[ks - 1])
        width = np.where(is_level, 1, width)
    chance = _gaussian_misfit(ks) * (_ANY_CLOUD + _WIDE_CLOUD * width)
    is_judged = (sizes >= _LEAST_FLAT_NODES) & (np.exp(first - last) > _FAINTEST_VECTOR)
    evidence = np.zeros(len(ks))
    evidence[is_judged] = chance[is_judged] / [_misfit(vectors[:, :k]) for k in ks[is_judged]]
    return evidence


def _decays(spectrum: Spectrum) -> np.ndarray:
    """The log of what a step takes from each vector, beyond what regularisation takes from all."""
    laplacian = spectrum.laplacian
    mean = laplacian.mean_eigenvalue * laplacian.unit or 1.0
    lost = relative_values(spectrum) / max(1 - spectrum.pairs.values[0] / mean, 1e-9)
    return -np.log1p(-np.minimum(lost, 0.999))


def _misfit(vectors: np.ndarray) -> float:
    """The share of vectors 2 to k that k clusters leave unexplained."""
    k, directions = vectors.shape[1], _directions(vectors)
    centers = directions[qr(vectors.T, pivoting=True, mode="r")[1][:k]]
    for _ in range(_LLOYD_STEPS):
        members = np.eye(k)[(directions @ centers.T).argmax(axis=1)]
        centers = _directions(members.T @ directions)
    basis = _directions(members.T * np.abs(vectors[:, 0]))
    explained = ((basis @ vectors) ** 2).sum() / (vectors**2).sum()
    return max((1 - explained) * k / (k - 1), 1e-9)


def _gaussian_misfit(ks: np.ndarray) -> np.ndarray:
    """`_misfit` for a Gaussian in k − 1 dimensions, cut along the faces of a simplex."""
    x, step = np.linspace(0, 8, 200, retstep=True)
    tails = 1 - ndtr(x) ** ks[:, None] - ndtr(-x) ** ks[:, None]
    largest = (tails.sum(axis=1) - tails[:, 0] / 2) * step  # the mean maximum of k normals
    return 1 - ks * (largest / (ks - 1)) ** 2


def _sample_links(
    spectrum: Spectrum, nodes: Array, seed: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Links drawn by weight: the place of one end among the nodes, and the other's vectors."""
    backend, matrix = spectrum.backend, spectrum.laplacian.affinity.stored()
    if matrix is None:
        return None
    links = backend.tables.take_rows(matrix, nodes)
    if not (weights := backend.to_host(links.data).astype("float64")).any():
        return None
    chosen = np.random.default_rng(seed).choice(links.nnz, _SAMPLE_LINKS, p=weights / weights.sum())
    ends = spectrum.pairs.vectors[links.indices[backend.to_device(chosen)]]
    starts = np.searchsorted(backend.to_host(links.indptr), chosen, side="right") - 1
    return starts, backend.to_host(ends).astype("float64")


def _jumps(starts: np.ndarray, ends: np.ndarray, ks: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """How far the links fall into two kinds: most go nowhere, and a few go all the way across.

    In a cloud they are all short or all long. This finds communities that are uneven, nested or
    overlapping, on which no vectors are flat.
    """
    lengths = _cosine_distances(starts, ends, ks)
    mean, median = lengths.mean(axis=0) + 1e-9, np.median(lengths, axis=0) + 1e-9
    reach = (lengths * lengths).mean(axis=0) / mean
    # Tails that dangle from one large core have such links too, but leave most nodes together.
    is_spread = np.median(_cosine_distances(starts[::8], ends[1::8], ks), axis=0) > _APART
    is_judged = is_spread & (ks > 2) & (nodes >= _LEAST_JUMP_NODES)
    return is_judged * reach * (mean / median - 1) / (_CHANCE_JUMPS + _CHANCE_JUMP_NODES / nodes)


def _cosine_distances(left: np.ndarray, right: np.ndarray, ks: np.ndarray) -> np.ndarray:
    """Between each pair of rows, in their first k columns, for each k."""
    pairs = (left, right), (left, left), (right, right)
    dots, first, second = (np.cumsum(a * b, axis=1)[:, ks - 1] for a, b in pairs)
    return 1 - dots / np.sqrt(first * second + 1e-300)


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
