"""scikit-learn's two functions of a graph, and unmixing."""

from typing import Any

from ..backends import Csr
from ..boundary.inputs import opened
from ..boundary.options import check_options
from ..estimators.clustering import SpectralClustering
from ..estimators.embedding import SpectralEmbedding
from ..labels.classical.pivots import unmixed
from ..numerics import sparse


def spectral_clustering(
    affinity: Any,
    *,
    n_clusters: int | str = 8,
    n_components: int | None = None,
    eigen_solver: str | None = None,
    random_state: Any = None,
    n_init: int = 10,
    eigen_tol: float | str = "auto",
    assign_labels: str = "kmeans",
    verbose: bool | int = False,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Cluster the nodes of a graph.

    Parameters
    ----------
    affinity : array or sparse matrix of shape (n, n)
        Non-negative weights. The diagonal is not used.
    n_clusters, n_components, eigen_solver, random_state, n_init, eigen_tol, assign_labels, \
verbose, device, n_jobs
        As in `SpectralClustering`.

    Returns
    -------
    labels : int32 array of shape (n,)
    """
    model = SpectralClustering(
        n_clusters,
        affinity="precomputed",
        n_components=n_components,
        eigen_solver=eigen_solver,
        random_state=random_state,
        n_init=n_init,
        eigen_tol=eigen_tol,
        assign_labels=assign_labels,
        verbose=verbose,
        device=device,
        n_jobs=n_jobs,
    )
    return model.fit(affinity).labels_


def spectral_embedding(
    adjacency: Any,
    *,
    n_components: int = 8,
    eigen_solver: str | None = None,
    random_state: Any = None,
    eigen_tol: float | str = "auto",
    norm_laplacian: bool = True,
    drop_first: bool = True,
    device: str = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Map the nodes of a graph to the lowest eigenvectors of its Laplacian.

    Parameters
    ----------
    adjacency : array or sparse matrix of shape (n, n)
        Non-negative weights. The diagonal is not used.
    norm_laplacian : bool
        True takes the random-walk Laplacian, and False the unnormalised one.
    n_components, eigen_solver, random_state, eigen_tol, drop_first, device, n_jobs
        As in `SpectralEmbedding`.

    Returns
    -------
    embedding : array of shape (n, n_components)
    """
    check_options(norm_laplacian=norm_laplacian)
    model = SpectralEmbedding(
        n_components,
        affinity="precomputed",
        eigen_solver=eigen_solver,
        random_state=random_state,
        eigen_tol=eigen_tol,
        laplacian="random_walk" if norm_laplacian else "unnormalized",
        drop_first=drop_first,
        device=device,
        n_jobs=n_jobs,
    )
    return model.fit(adjacency).embedding_


def unmix(E: Any, *, device: str = "auto") -> Any:
    """Turn any basis of a graph's lowest eigenvectors into memberships of its clusters.

    Parameters
    ----------
    E : array of shape (n, k)
        Independent columns.
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Returns
    -------
    memberships : array of shape (n, k)
        E·M⁻¹, where M is the top k rows of P·E in the factorisation P·E = L·U with partial
        pivoting. If the graph has exactly k components, the columns are their indicators, scaled
        for the symmetric Laplacian by the root of each degree over the pivot's.
    """
    check_options(device=device)
    with opened(E, device, name="E") as given:
        backend, data = given.backend, given.data
        if data.shape[0] < data.shape[1]:
            raise ValueError(
                f"E has shape {data.shape}, but needs a row for each node and a column for each "
                "vector, so no fewer rows than columns. Transpose it."
            )
        rows = sparse.to_dense(backend, data) if isinstance(data, Csr) else data
        return given.deliver(unmixed(backend, rows))
