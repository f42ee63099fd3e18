"""Spectral embedding as a scikit-learn transformer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..affinity.recipe import GraphOptions
from ..backends import Array, Csr
from ..boundary.inputs import Input
from ..boundary.options import COUNT, NON_NEGATIVE, NONE, check_option
from ..eigen import Spectrum, lowest_eigenpairs
from ..eigen.embedding import Nystrom, row_scales, spread_components
from ..operators.laplacian import Laplacian
from .base import GraphEstimator

# Coordinates are the result here, so they need more digits than labels do.
_TOLERANCES = {"float32": 1e-3, "float64": 1e-4}


class SpectralEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GraphEstimator):
    """Map rows, or the nodes of a graph, to the lowest eigenvectors of a graph Laplacian.

    Parameters
    ----------
    n_components : int, default=2
        The columns of the result.
    affinity : str or callable, default="auto"
        Any graph of `SpectralClustering`. Here "auto" is scikit-learn's "nearest_neighbors",
        unless `gamma`, `epsilon` or `n_landmarks` implies another graph. A callable takes the
        whole of X and returns the n × n weights.
    gamma : float, optional
        The kernel's coefficient. For "rbf" with no `epsilon`, the default is 1 / n_features.
    random_state : int, RandomState, Generator or None
        Seeds the solver's start and an approximate search.
    eigen_solver : {"auto", "lanczos", "amg", "lobpcg", "power", "dense", "arpack"} or None
        None and "arpack" mean "auto".
    eigen_tol : float or "auto", default="auto"
        The bound on each residual over its gap to the next eigenvalue. "auto" is 1e-4, or 1e-3
        for float32 input, and 0 is as accurate as float64 allows.
    n_neighbors : int, optional
        For "nearest_neighbors", the default is a tenth of the distinct rows and at least 5.
        Past 5,000 rows it falls so as to keep 2.5 million links, down to 15.
    n_jobs : int, optional
        CPU threads; all by default.
    device : {"auto", "cpu", "cuda", "cuda:N"}, default="auto"
    metric : {"euclidean", "sqeuclidean", "cosine", "manhattan", "precomputed"}
    neighbors : {"auto", "exact", "approximate"}, default="auto"
    epsilon : float, optional
        The radius of the "epsilon" graph, or the width of "rbf".
    degree, coef0, kernel_params
        For scikit-learn's other kernels.
    n_landmarks : int, optional
        For the "landmarks" graph.
    self_loops : bool, default=False
        Whether the graph's diagonal counts towards the degrees.
    laplacian : {"random_walk", "symmetric", "unnormalized"}, default="random_walk"
        "random_walk" gives scikit-learn's scaling, Vᵀ·D·V = I. The others are orthonormal.
    regularization : float, optional
        Added to every degree.
    drop_first : bool, default=True
        Whether to leave out the first eigenvector, which says nothing about the rows.
    verbose : bool, default=False
        Show a progress bar for each stage.

    Attributes
    ----------
    embedding_ : array of shape (n_samples, n_components)
        Each column has its largest entry positive.
    eigenvalues_ : array of shape (n_components,)
        One for each column.
    affinity_matrix_ : array, sparse matrix or LinearOperator of shape (n_samples, n_samples)
    n_neighbors_ : int
        The value used, for a graph of neighbours.
    gamma_ : float
        The value used, for a kernel that has one.
    report_ : Report
    n_features_in_ : int
    feature_names_in_ : array of str
        For a data frame with named columns.
    """

    _streams = True

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: str | Callable[..., Any] = "auto",
        gamma: float | None = None,
        random_state: Any = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
        device: str = "auto",
        metric: str = "euclidean",
        neighbors: str = "auto",
        epsilon: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        self_loops: bool = False,
        laplacian: str = "random_walk",
        regularization: float | None = None,
        drop_first: bool = True,
        verbose: bool | int = False,
    ) -> None:
        self.n_components = n_components
        self.affinity = affinity
        self.gamma = gamma
        self.random_state = random_state
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs
        self.device = device
        self.metric = metric
        self.neighbors = neighbors
        self.epsilon = epsilon
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.self_loops = self_loops
        self.laplacian = laplacian
        self.regularization = regularization
        self.drop_first = drop_first
        self.verbose = verbose

    def _check_parameters(self, parameters: dict[str, Any]) -> None:
        check_option("n_components", self.n_components, COUNT)
        check_option("regularization", self.regularization, NON_NEGATIVE, NONE)
        super()._check_parameters(parameters)

    def _check_rows(self, rows: int, what: str) -> None:
        if (needed := int(self.n_components) + int(self.drop_first)) > rows:
            raise ValueError(
                f"n_components={self.n_components} needs {needed} {what}, but there are only "
                f"{rows} (n_samples={rows}). Ask for fewer components."
            )

    def _graph_options(self, parameters: dict[str, Any], seed: int) -> GraphOptions:
        options = super()._graph_options(parameters, seed)
        if self.gamma is None and self.epsilon is None:
            if self.affinity == "auto" and self.n_landmarks is None:
                options = replace(options, affinity="nearest_neighbors")
            elif self.affinity == "rbf" and self.metric == "euclidean":
                options = replace(options, gamma=1 / self.n_features_in_)
        return replace(options, proportional_neighbors=True, matrix_callable=True)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Embed the rows of X, or the nodes of X if it is a precomputed graph.

        A row of weight w counts as w copies. One of weight 0 is placed as a new row would be.
        """
        with self._fitting(X, sample_weight) as fit:
            graph, first = fit.graph, int(self.drop_first)
            tau = self.regularization or 0.0
            tolerance = _TOLERANCES[fit.given.destination.dtype.name]
            fit.warn_if_disconnected(
                "Distances between them mean nothing"
                + ("." if tau else ", and each is a single point in the first columns.")
                + " More neighbours or a wider kernel would join them.",
            )
            with fit.stages("eigenpairs"):
                loops = self.self_loops or graph.keeps_loops
                laplacian = Laplacian(graph.affinity, self.laplacian, loops, tau, graph.weights)
                pairs = lowest_eigenpairs(
                    laplacian,
                    int(self.n_components) + first,
                    solver=self.eigen_solver,
                    tolerance=tolerance if isinstance(self.eigen_tol, str) else self.eigen_tol,
                    seed=fit.seed,
                )
                spectrum = Spectrum(laplacian, spread_components(laplacian, pairs))
                columns = fit.given.destination.within_range(spectrum.embedding()[:, first:])
                self._fit_coordinates = graph.backend.to_device(columns)
                self._fit_scales = row_scales(laplacian)
                self.embedding_ = self._coordinates(fit.given, graph.node_of_row)
            fit.report.add_spectrum(spectrum)
            self.eigenvalues_ = fit.given.deliver(graph.backend.to_device(pairs.values[first:]))
            for name in ("n_neighbors", "gamma"):
                if name in graph.facts:
                    setattr(self, f"{name}_", graph.facts[name])
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, and return `embedding_`."""
        return self.fit(X, sample_weight=sample_weight).embedding_

    def transform(self, X: Any) -> Any:
        """Place rows by the Nyström extension. A fitted row of features keeps its place.

        For a precomputed graph or distances, X has a column for each fitted row.
        """
        if self._goes_by_chunk(X):
            return self._by_chunk("transform", X, (self._n_features_out,))
        with self._new_rows(X) as given:
            return self._coordinates(given, self._fit_graph.fitted_nodes(given.data))

    def _coordinates(self, given: Input, nodes: Array) -> Any:
        return given.deliver(self._by_row(given.data, nodes, self._fit_coordinates, self._place))

    def _place(self, data: Array | Csr) -> Array:
        fitted = self._fit_graph, self._fit_coordinates, self._fit_scales
        return self._lazily("extension", lambda: Nystrom.of(*fitted)).place(data)

    @property
    def _n_features_out(self) -> int:
        return self._fit_coordinates.shape[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
