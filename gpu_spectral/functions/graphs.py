"""Building a graph with no estimator."""

from typing import Any

from ..affinity.graph import build_graph
from ..affinity.recipe import GraphOptions
from ..boundary.inputs import opened
from ..boundary.options import check_options, seed_of, warn_if_graph_ignores
from ..boundary.results import affinity_matrix


def affinity_graph(
    X: Any,
    affinity: Any = "auto",
    *,
    metric: str = "euclidean",
    n_neighbors: int | None = None,
    neighbors: str = "auto",
    gamma: float | None = None,
    epsilon: float | None = None,
    degree: float = 3,
    coef0: float = 1,
    kernel_params: dict[str, Any] | None = None,
    n_landmarks: int | None = None,
    device: str = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Any:
    """The graph that `SpectralClustering` would build, with its diagonal.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
        Features, or an n × n matrix if the affinity or the metric is precomputed.
    affinity : str or callable
        The kind of graph. A callable takes two rows and `kernel_params`.
    metric : {"euclidean", "sqeuclidean", "cosine", "manhattan", "precomputed"}
    n_neighbors, neighbors, gamma, epsilon, degree, coef0, kernel_params, n_landmarks
        As for `SpectralClustering`. A warning names any that this kind of graph does not read.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    random_state : int, RandomState, Generator or None
        Seeds an approximate search and the choice of landmarks.
    n_jobs : int, optional
        CPU threads; all by default.

    Returns
    -------
    W : CSR matrix, array or LinearOperator of shape (n, n)
        Symmetric and non-negative. A full graph too large to store is an operator: `W @ block`.
    """
    chosen: dict[str, Any] = {
        "affinity": affinity,
        "metric": metric,
        "n_neighbors": n_neighbors,
        "neighbors": neighbors,
        "gamma": gamma,
        "epsilon": epsilon,
        "degree": degree,
        "coef0": coef0,
        "kernel_params": kernel_params,
        "n_landmarks": n_landmarks,
    }
    check_options(**chosen, device=device, random_state=random_state, n_jobs=n_jobs)
    options = GraphOptions(**chosen, seed=seed_of(random_state))
    warn_if_graph_ignores(affinity_graph, chosen, options)
    with opened(X, device, n_jobs) as given:
        graph = build_graph(given.backend, given.data, given.size, options)
        return affinity_matrix(graph, given.destination)
