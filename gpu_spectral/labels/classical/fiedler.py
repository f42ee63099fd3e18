"""Successive thresholds: each further eigenvector cuts one part in two."""

import numpy as np

from ...backends import Array
from ...eigen import Spectrum
from ...operators.laplacian import Laplacian
from ...operators.sweep import least_conductance_cut
from ...progress import advance

# A vector is flat on a part where its variance is under this share of its greatest on any part.
_FLAT = 0.1


def fiedler_labels(spectrum: Spectrum, k: int) -> Array:
    return split_parts(spectrum, spectrum.backend.xp.zeros(spectrum.laplacian.size, "int32"), 1, k)


def split_parts(spectrum: Spectrum, labels: Array, count: int, k: int) -> Array:
    """Cut `count` parts into k, the j-th cut by vector j + 1, or by the best when they run out.

    Each cut is in the part of greatest volume, passing over those on which the vector is flat:
    there its order is noise.
    """
    laplacian, pairs, xp = spectrum.laplacian, spectrum.pairs, spectrum.backend.xp
    if count < min(laplacian.nullity, k):  # cuts between components are free
        count = min(laplacian.nullity, k)
        labels = laplacian.null_vectors(count, "float64").argmax(axis=1).astype("int32")
    vectors = laplacian.walk_vectors(pairs.values, pairs.vectors)
    for new in range(count, k):
        candidates = vectors[:, new : new + 1] if new < vectors.shape[1] else vectors
        part, column = _next_cut(laplacian, labels, new, candidates)
        nodes = xp.flatnonzero(labels == part).astype("int32")
        graph = laplacian.affinity if new == 1 else laplacian.affinity.restrict(nodes)
        volumes = graph.degrees + laplacian.regularization + laplacian.self_loops * graph.loops
        is_low, _ = least_conductance_cut(graph, candidates[:, column][nodes], volumes)
        labels[nodes] = xp.where(is_low, part, new)
        advance(new / k)
    return labels


def _next_cut(laplacian: Laplacian, labels: Array, count: int, vectors: Array) -> tuple[int, int]:
    """The part to cut, and the column to cut it by."""
    backend, xp, mass = laplacian.backend, laplacian.backend.xp, laplacian.mass[:, None]
    moments = [xp.ones_like(mass), laplacian.volumes[:, None], mass, mass * vectors]
    moments.append(moments[-1] * vectors)
    sums = backend.to_host(backend.blocks.segment_sums(labels, xp.hstack(moments), count))
    sizes, volumes, masses = sums[:, :3].T
    first, second = np.split(sums[:, 3:], 2, axis=1)
    variances = np.maximum(second - first**2 / masses[:, None], 0)
    greatest = np.where(sizes > 1, variances.max(axis=1), -1)
    part = int(np.where(greatest >= _FLAT * greatest.max(), volumes, -1).argmax())
    return part, int(variances[part].argmax())
