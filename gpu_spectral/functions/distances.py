"""Distances and neighbours."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..boundary.inputs import opened
from ..boundary.options import COUNT, check_option, check_options, seed_of
from ..neighbors import distance_matrix, nearest_rows


def pairwise_distances(
    X: Any, Y: Any = None, metric: str = "euclidean", *, device: str = "auto"
) -> Any:
    """The distance from each row of X to each row of Y.

    Parameters
    ----------
    X : array or sparse matrix of shape (m, d)
    Y : array or sparse matrix of shape (n, d), optional
        X itself by default.
    metric : {"euclidean", "sqeuclidean", "cosine", "manhattan"}
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Returns
    -------
    distances : array of shape (m, n)
        Computed from differences, so they stay accurate far from the origin.
    """
    check_options(metric=metric, device=device)
    with opened(X, device) as given:
        backend, other, destination = given.backend, given, given.destination
        if Y is not None:
            with opened(Y, backend, name="Y") as other:
                dtype = np.promote_types(destination.dtype, other.destination.dtype)
                destination = replace(destination, dtype=dtype)
        left, right, dtype = given.data, other.data, destination.dtype
        if left.shape[1] != right.shape[1]:
            raise ValueError(
                f"X has {left.shape[1]} columns and Y has {right.shape[1]}; they must match."
            )
        size = max(given.size, other.size)
        distances = distance_matrix(backend, metric, left, right, size, dtype)
        return destination.deliver(distances, backend)


def nearest_neighbors(
    X: Any,
    n_neighbors: int = 10,
    *,
    metric: str = "euclidean",
    neighbors: str = "exact",
    device: str = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """Each row's nearest other rows. A row is never its own neighbour.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
    n_neighbors : int
        Less than n.
    metric : {"euclidean", "sqeuclidean", "cosine", "manhattan"}
    neighbors : {"exact", "auto", "approximate"}
        An approximate search finds at least 99% of the neighbours, measured on a sample.
        Wide sparse rows are always searched exactly.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    random_state : int, RandomState, Generator or None
        Seeds an approximate search.
    n_jobs : int, optional
        CPU threads; all by default.

    Returns
    -------
    distances : array of shape (n, n_neighbors)
        Ascending. In an exact search, equal distances go to the lower row.
    indices : int32 array of shape (n, n_neighbors)
    """
    check_option("n_neighbors", n_neighbors, COUNT)
    check_options(metric=metric, neighbors=neighbors, device=device)
    check_options(random_state=random_state, n_jobs=n_jobs)
    with opened(X, device, n_jobs) as given:
        backend, rows, k = given.backend, given.data.shape[0], int(n_neighbors)
        if k >= rows:
            raise ValueError(f"n_neighbors={k} must be less than the number of rows, {rows}.")
        search = k, neighbors, seed_of(random_state)
        distances, indices = nearest_rows(backend, metric, given.data, given.size, *search)
        return given.deliver(distances), given.deliver(indices)
