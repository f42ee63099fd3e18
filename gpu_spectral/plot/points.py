"""Scatter plots, of a sample when there are too many rows to tell apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes

from .inputs import host, host_labels
from .style import MOST_NUMBERS, axes, colours, count_of, write_number

_MOST_POINTS = 40_000
_MOST_VALUES = 2**23
_LEAST_OF_A_CLUSTER = 100
_NUMBER_SIZE = 0.033  # as a share of the axes


def clusters(
    X: Any, labels: Any, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Rows coloured and numbered by cluster.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, d)
        More than two columns are shown by their first two principal components.
    labels : array of shape (n,)
        Rows labelled -1 are grey. Rows with missing values are not drawn.
    names : sequence of d strings, optional
        The columns' names. A data frame brings its own.
    """
    if names is None and hasattr(X, "columns"):
        names = [str(name) for name in X.columns]
    points = _matrix(X)
    everyone = host_labels(labels, points.shape[0])
    sample, shown = _sample(points, everyone)
    ax = axes(ax, _title(count_of("cluster", everyone), len(shown), len(everyone)))
    if sample.shape[1] > 2:
        sample, names = _principal_components(sample), ["component 1", "component 2"]
    _scatter(ax, sample.toarray() if sp.issparse(sample) else sample, shown, names or [])
    return ax


def embedding(E: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows of a spectral embedding.

    Parameters
    ----------
    E : array of shape (n, k)
        Constant columns are skipped.
    labels : array of shape (n,), optional
        Two eigenvectors cannot keep many clusters apart. So given labels and more than two
        vectors, the plot is the linear view that best spreads the clusters around a circle.
    """
    vectors = _matrix(E)
    rows = vectors.shape[0]
    everyone = np.zeros(rows, np.int32) if labels is None else host_labels(labels, rows)
    sample, shown = _sample(vectors, everyone)
    varied = np.flatnonzero(np.ptp(sample, axis=0) > 1e-4 * np.abs(sample).max(axis=0))
    varied = varied if len(varied) else np.arange(1)
    ax = axes(ax, _title("Spectral embedding", len(shown), rows))
    if len(varied) > 2 and len(np.unique(shown)) > 2:
        _scatter(ax, _around_circle(sample[:, varied], shown), shown, [])
        ax.set_xlabel(f"{len(varied)} vectors, projected to spread the clusters")
        ax.set(xticks=[], yticks=[])
    else:
        names = [f"vector {column + 1}" for column in varied[:2]]
        _scatter(ax, sample[:, varied[:2]], shown, names)
    return ax


def _matrix(data: Any) -> Any:
    matrix = host(data)
    if matrix.ndim not in (1, 2) or not matrix.shape[0]:
        raise ValueError(f"expected rows of numbers, but got shape {matrix.shape}")
    return matrix.reshape(matrix.shape[0], -1)


def _title(subject: str, shown: int, rows: int) -> str:
    return subject if shown == rows else f"{subject} ({shown:,} of {rows:,} rows)"


def _sample(points: Any, labels: np.ndarray) -> tuple[Any, np.ndarray]:
    """Rows in random order, so that no cluster covers another, with small clusters kept."""
    rng = np.random.default_rng(0)
    width = 1 if sp.issparse(points) else points.shape[1]
    budget = min(_MOST_POINTS, max(2000, _MOST_VALUES // width))
    sizes = np.maximum(np.bincount(labels + 1), 1)
    least = min(_LEAST_OF_A_CLUSTER, budget / len(sizes))
    chance = np.maximum(budget / len(labels), least / sizes).astype(np.float32)
    rows = np.flatnonzero(rng.random(len(labels), np.float32) < chance[labels + 1])
    sample, labels = points[rows].astype(np.float64), labels[rows]
    order = rng.permutation(np.flatnonzero(np.isfinite(sample @ np.ones(sample.shape[1]))))
    if not len(order):
        raise ValueError("every row has a missing value, so there is nothing to draw")
    return sample[order], labels[order]


def _principal_components(points: Any) -> np.ndarray:
    from sklearn.decomposition import PCA

    if points.shape[0] < 3:
        return points[:, :2]
    solver = "arpack" if sp.issparse(points) else "auto"
    with np.errstate(invalid="ignore"):  # equal rows have no variance to share out
        return PCA(2, svd_solver=solver, random_state=0).fit_transform(points)


def _around_circle(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Least squares sends each cluster towards its own point of a circle."""
    _, cluster, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    angles = 2 * np.pi * cluster / len(sizes)
    targets = np.column_stack([np.sin(angles), np.cos(angles)])
    basis = np.column_stack([vectors / np.abs(vectors).max(axis=0), np.ones(len(vectors))])
    weights = sizes[cluster, None] ** -0.5
    return basis @ np.linalg.lstsq(basis * weights, targets * weights)[0]


def _scatter(ax: Axes, points: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    if points.shape[1] == 1:
        points = np.column_stack([points, np.random.default_rng(0).random(len(points))])
        ax.set_yticks([])
        names = [*(names or [""]), "(spread at random)"]
    size = np.clip(12_000 / len(points), 1.2, 22)
    across, up = points.T
    ax.scatter(across, up, size, colours(labels), linewidths=0, alpha=0.85, rasterized=True)
    if names:
        ax.set_xlabel(names[0][:60], parse_math=False)
        ax.set_ylabel(names[1][:60], parse_math=False)
    _number_clusters(ax, points, labels)


def _number_clusters(ax: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """The larger clusters come first, and a number that would cover another is left out."""
    present, sizes = np.unique(labels[labels >= 0], return_counts=True)
    if not 1 < len(present) <= MOST_NUMBERS:
        return
    ax.margins(0.08)
    spread = np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny)
    taken = np.empty((0, 2))
    for label in present[np.argsort(-sizes, kind="stable")]:
        # On a member, since the middle of a ring lies outside it.
        members = points[labels == label]
        away = (members - np.median(members, axis=0)) / spread
        place = members[np.argmin((away**2).sum(axis=1))]
        if not (np.abs(taken - place) < _NUMBER_SIZE * spread).all(axis=1).any():
            taken = np.vstack([taken, place])
            is_dot = np.abs(away).mean() < 0.01  # which its number would hide
            write_number(ax, place[0], place[1], label, len(present), lift=8 * is_dot)
