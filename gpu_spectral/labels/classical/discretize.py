"""The rotation of the eigenvectors that is nearest to a partition (Yu and Shi, 2003)."""

import numpy as np

from ...backends import Array, Backend
from ...numerics.columns import reduce_columns
from ...numerics.kmeans import use_every_label
from ...numerics.scaling import unit_rows
from ...progress import advance
from .kmeans import useful_starts
from .pivots import polar_factor

_MOST_STEPS = 30
_TOLERANCE = 1e-6  # on the mean cosine between a row and its cluster's axis


def discretize_labels(
    backend: Backend, rows: Array, weights: Array | None, k: int, n_init: int, seed: int
) -> Array:
    """The best of up to `n_init` starts. They end once two have reached the same best value."""
    xp = backend.xp
    shares = xp.ones(len(rows)) if weights is None else weights / weights.max()
    shares = shares / shares.sum()
    lengths = xp.sqrt(reduce_columns(backend, "sum", rows * (rows * shares[:, None])))
    rows = unit_rows(backend, rows / xp.where(lengths > 0, lengths, 1)).astype("float32")
    weighted = rows * shares.astype("float32")[:, None]

    best_value, best_axes, starts = -np.inf, np.empty(0), useful_starts(n_init, k)
    for start, row in enumerate(np.random.default_rng(seed).integers(len(rows), size=starts)):
        value, axes = _rotate(backend, rows, weighted, _spread_rows(backend, rows, int(row), k))
        if abs(value - best_value) <= _TOLERANCE:
            break
        if value > best_value:
            best_value, best_axes = value, axes
        advance((start + 1) / starts)
    labels, distances = backend.centers.nearest(rows, backend.to_device(best_axes, "float32"))
    return use_every_label(backend, labels, distances, k)


def _spread_rows(backend: Backend, rows: Array, first: int, k: int) -> Array:
    """k rows, each as nearly orthogonal as can be to those before it."""
    xp = backend.xp
    # Nodes outside the solved components have zero rows, which are orthogonal to everything.
    overlap = xp.where((rows != 0).any(axis=1), 0, xp.inf).astype("float32")
    chosen = [rows[((xp.arange(len(rows)) != first) + overlap).argmin().reshape(1)]]
    for _ in range(1, k):
        overlap += xp.abs(backend.blocks.matmul(rows, chosen[-1].reshape(-1, 1))[:, 0])
        chosen.append(rows[overlap.argmin().reshape(1)])
    return xp.concatenate(chosen)


def _rotate(
    backend: Backend, rows: Array, weighted: Array, axes: Array
) -> tuple[float, np.ndarray]:
    """Alternate between the partition and the orthonormal axes that fit it best."""
    value = -np.inf
    for _ in range(_MOST_STEPS):
        # Among axes of unit length, the nearest has the largest dot product.
        labels, _ = backend.centers.nearest(rows, backend.to_device(axes, "float32"))
        sums = backend.to_host(backend.blocks.segment_sums(labels, weighted, len(axes)))
        axes = polar_factor(sums)
        before, value = value, float((sums * axes).sum())
        if value - before <= _TOLERANCE / 10:
            break
    return value, axes
