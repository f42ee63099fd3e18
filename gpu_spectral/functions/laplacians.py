"""A given graph's components, Laplacian and eigenpairs."""

from typing import Any

import numpy as np

from ..affinity.export import laplacian_matrix
from ..affinity.given.weights import adopt_graph, components_of
from ..backends import Csr
from ..boundary.inputs import opened
from ..boundary.options import check_options, seed_of
from ..eigen import Spectrum, lowest_eigenpairs
from ..numerics import sparse
from ..operators.laplacian import Laplacian


def connected_components(W: Any, *, device: str = "auto") -> tuple[int, Any]:
    """The connected components of a graph, edges taken both ways.

    Parameters
    ----------
    W : array or sparse matrix of shape (n, n)
        Non-negative weights. A stored zero is not an edge.
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Returns
    -------
    count : int
    labels : int32 array of shape (n,)
        Numbered in order of first appearance.
    """
    check_options(device=device)
    with opened(W, device, name="W", any_order=True) as given:
        count, labels = components_of(given.backend, given.data)
        return count, given.deliver(labels)


def laplacian(W: Any, kind: str = "symmetric", *, device: str = "auto") -> Any:
    """A graph's Laplacian. W's diagonal counts towards the degrees D.

    Parameters
    ----------
    W : array or sparse matrix of shape (n, n)
        Non-negative weights, averaged with their transpose if they are asymmetric.
    kind : {"symmetric", "random_walk", "unnormalized"}
        I − D^-½ W D^-½, I − D⁻¹ W, or D − W. A node of degree zero has a zero row.
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Returns
    -------
    L : array or CSR matrix of shape (n, n)
        Sparse if W is.
    """
    check_options(kind=kind, device=device)
    with opened(W, device, name="W", any_order=True) as given:
        matrix = laplacian_matrix(adopt_graph(given.backend, given.in_output_type())[0], kind)
        if isinstance(matrix, Csr) and not isinstance(given.data, Csr):
            matrix = sparse.to_dense(given.backend, matrix)
        return given.deliver(matrix)


def laplacian_eigenpairs(
    W: Any,
    k: int,
    kind: str = "symmetric",
    *,
    eigen_solver: str | None = "auto",
    eigen_tol: float | str = "auto",
    device: str = "auto",
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> tuple[Any, Any]:
    """The k lowest eigenpairs of `laplacian(W, kind)`, with every copy of a repeated eigenvalue.

    Parameters
    ----------
    W : array or sparse matrix of shape (n, n)
    k : int
        At most n.
    kind : {"symmetric", "random_walk", "unnormalized"}
    eigen_solver : {"auto", "lanczos", "amg", "lobpcg", "power", "dense"}
    eigen_tol : float or "auto"
        The bound on each residual over its gap to the next eigenvalue. "auto" is 1e-4 for
        float32 weights and otherwise 1e-7. A `ConvergenceWarning` says if it was not reached.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    random_state : int, RandomState, Generator or None
    n_jobs : int, optional
        CPU threads; all by default.

    Returns
    -------
    values : array of shape (k,)
        Ascending.
    vectors : array of shape (n, k)
        Orthonormal, except that those of "random_walk" satisfy Vᵀ·D·V = I.
    """
    check_options(k=k, kind=kind, eigen_solver=eigen_solver, eigen_tol=eigen_tol, device=device)
    check_options(random_state=random_state, n_jobs=n_jobs)
    with opened(W, device, n_jobs, name="W") as given:
        graph, _ = adopt_graph(given.backend, given.data)
        if k > graph.size:
            raise ValueError(f"k={k} is more than the {graph.size} eigenpairs that W has.")
        if isinstance(eigen_tol, str):
            eigen_tol = 1e-4 if given.destination.dtype == np.float32 else 1e-7
        operator = Laplacian(graph, kind, self_loops=True)
        pairs = lowest_eigenpairs(
            operator, int(k), solver=eigen_solver, tolerance=eigen_tol, seed=seed_of(random_state)
        )
        values = given.deliver(given.backend.to_device(pairs.values))
        return values, given.deliver(Spectrum(operator, pairs).embedding())
