"""Spectral clustering as a scikit-learn estimator."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..affinity.landmarks.graph import LandmarkGraph
from ..backends import Array, Csr
from ..boundary.options import AUTO, COUNT, check_option, check_options
from ..labels.classical.rules import unused_options
from ..labels.labeler import MOST_CLUSTERS, Labeler
from ..labels.new_rows.placement import Placer
from ..labels.spectra import Solver, leading
from ..numerics.sparse import rows_of
from ..operators.laplacian import Laplacian
from ..progress import Stages
from .base import GraphEstimator, require_enough_rows
from .fit import Fit

_FEW_COLUMNS = 4  # points with more seldom leave a clear gap in the spectrum


class SpectralClustering(ClusterMixin, GraphEstimator):
    """Cluster rows, or the nodes of a graph, by the eigenvectors of a graph Laplacian.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        "auto" chooses a number from 1 to `max_clusters`.
    affinity : str or callable, default="auto"
        The graph: "self_tuning", "nearest_neighbors", "epsilon", "rbf", "linear", "cosine",
        "landmarks", "precomputed", "precomputed_nearest_neighbors" or a scikit-learn kernel.
        "auto" is a neighbour graph that needs no tuning; `gamma` alone implies "rbf", `epsilon`
        alone "epsilon", and `n_landmarks` alone "landmarks".
    assign_labels : {"auto", "kmeans", "discretize", "cluster_qr", "lu", "fiedler"}
        "auto" sets small components aside, and keeps the best of several partitions drawn from
        about 3 · n_clusters eigenvectors. Any other rule is the classical method.
    device : {"auto", "cpu", "cuda", "cuda:N"}
    metric : {"euclidean", "sqeuclidean", "cosine", "manhattan", "precomputed"}
    n_neighbors : int, optional
        Links for each row in a neighbour graph.
    neighbors : {"auto", "exact", "approximate"}
    gamma, epsilon, degree, coef0, kernel_params, n_landmarks
        Parameters of the graphs that have them.
    self_loops : bool, default=False
        Whether the diagonal of the graph counts in the degrees.
    laplacian : {"random_walk", "symmetric", "unnormalized"}
    regularization : float, "auto" or None, default="auto"
        A number added to every degree. "auto" adds one only if nodes of low degree capture
        eigenvectors, and never under a classical label rule.
    n_components : int, optional
        The eigenvectors that a classical rule uses, or the most that "auto" may use.
    eigen_solver : {"auto", "lanczos", "amg", "lobpcg", "power", "dense", "arpack"} or None
    eigen_tol : float or "auto"
        The largest residual of an eigenpair, over its gap to the first pair left out.
    max_clusters : int, optional
        The most that `n_clusters="auto"` may choose; 50 if not given.
    n_init : int, default=10
        Restarts of k-means or of "discretize".
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        CPU threads; all of them if not given.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    n_clusters_ : int
    cluster_scores_ : dict
        With `n_clusters="auto"`, the score of each number of clusters. The highest was chosen,
        and one cluster scores 1.
    eigenvalues_ : array of shape (n_clusters_,)
        The smallest eigenvalues of the operator that was solved.
    embedding_ : array of shape (n_samples, n_clusters_)
        Their eigenvectors. A classical rule has `n_components` of each, if that is given.
    affinity_matrix_ : sparse matrix, array or LinearOperator of shape (n_samples, n_samples)
    report_ : Report
        What the fit did, and how long it took.
    """

    _streams = True

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        affinity: str | Callable[..., Any] = "auto",
        assign_labels: str = "auto",
        device: str = "auto",
        metric: str = "euclidean",
        n_neighbors: int | None = None,
        neighbors: str = "auto",
        gamma: float | None = None,
        epsilon: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_landmarks: int | None = None,
        self_loops: bool = False,
        laplacian: str = "random_walk",
        regularization: float | str | None = "auto",
        n_components: int | None = None,
        eigen_solver: str | None = "auto",
        eigen_tol: float | str = "auto",
        max_clusters: int | None = None,
        n_init: int = 10,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.assign_labels = assign_labels
        self.device = device
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.neighbors = neighbors
        self.gamma = gamma
        self.epsilon = epsilon
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_landmarks = n_landmarks
        self.self_loops = self_loops
        self.laplacian = laplacian
        self.regularization = regularization
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self, parameters: dict[str, Any]) -> None:
        shared = dict(parameters)
        check_option("n_clusters", shared.pop("n_clusters"), COUNT, AUTO)
        check_options(**shared)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, or the nodes of X if it is a precomputed graph."""
        with self._fitting(X, sample_weight) as fit:
            graph, rule, earlier = fit.graph, self.assign_labels, None
            fit.warn_if_disconnected(
                "The large ones are kept apart where there are enough clusters, and each small "
                "one joins a cluster whole; report_ has the details."
                if rule == "auto"
                else "The largest ones take the clusters first, kept whole.",
            )
            self._fit_labeler = labeler = self._labeler(fit)
            if isinstance(self.n_clusters, str):
                most = min(self.max_clusters or MOST_CLUSTERS, graph.unweighted.size)
                k, scores, earlier = labeler.count(int(most), fit.stages)
                self.cluster_scores_ = dict(enumerate(scores.tolist(), start=1))
                if k == (self.max_clusters or MOST_CLUSTERS) > 1:
                    fit.report.notes.append(f"max_clusters={k} was reached; there may be more.")
            else:
                k = int(self.n_clusters)
                self._warn_if_unused(fit, ["max_clusters"], f"n_clusters={k}")
            unused = unused_options(rule, k, self.n_components)
            self._warn_if_unused(fit, unused, f"assign_labels={rule!r}")

            found = labeler.label(k, fit.stages, earlier if rule == "auto" else None)
            self._fit_solved, self._fit_labels, self.n_clusters_ = found.solved, found.labels, k
            self._fit_width = k if rule == "auto" else self.n_components or k
            self._fit_unplaced = None
            if graph.has_unplaced_rows:
                rows = graph.backend.xp.flatnonzero(graph.node_of_row < 0).astype("int32")
                self._fit_unplaced = rows, rows_of(graph.backend, fit.given.data, rows)
            with fit.stages("labels"):
                self.labels_ = self._by_fitted_row(found.labels, k)
            values = found.solved.spectrum.pairs.values[: self._fit_width]
            self.eigenvalues_ = fit.given.deliver(graph.backend.to_device(values))
            fit.report.add_spectrum(found.solved.spectrum)
            fit.report.labels = found.method
            fit.report.notes += found.notes
        return self

    def _labeler(self, fit: Fit) -> Labeler:
        graph, is_automatic = fit.graph, self.assign_labels == "auto"
        tau = 0.0 if isinstance(self.regularization, str) else self.regularization or 0.0
        loops = self.self_loops or graph.keeps_loops
        tolerance = None if isinstance(self.eigen_tol, str) else self.eigen_tol
        # The package's own graphs give every node its share of links, so none dangles.
        may_dangle = graph.kind not in ("auto", "landmarks", "nearest_neighbors")
        return Labeler(
            laplacian=Laplacian(graph.affinity, self.laplacian, loops, tau, graph.weights),
            rule=self.assign_labels,
            solver=Solver(self.eigen_solver, tolerance, fit.seed),
            may_regularize=is_automatic and may_dangle and self.regularization == "auto",
            is_gap_likely=graph.kind != "auto" or self.n_features_in_ <= _FEW_COLUMNS,
            n_components=self.n_components,
            n_init=self.n_init,
            columns=None if graph.kind == "precomputed" else self.n_features_in_,
            positions=fit.positions(self.metric)
            if is_automatic and fit.report.components > 1
            else None,
        )

    def _by_fitted_row(self, labels: Array, k: int) -> Any:
        graph = self._fit_graph
        if isinstance(graph, LandmarkGraph):
            by_row = self._by_row(None, graph.node_of_row, labels, self._place)
        else:
            by_row = labels[graph.node_of_row]
        if self._fit_unplaced is not None:
            rows, data = self._fit_unplaced
            is_fitted = labels is self._fit_labels
            by_row[rows] = self._place(data) if is_fitted else Placer.of(graph, labels, k)(data)
        return self._fit_destination.deliver(by_row, graph.backend)

    def relabel(self, n_clusters: int) -> Any:
        """Labels of the fitted rows for another number of clusters. The model is not changed.

        The graph and the eigenvectors are reused, and more vectors are found only if needed.
        """
        check_is_fitted(self)
        check_option("n_clusters", n_clusters, COUNT)
        backend, k = self._fit_graph.backend, int(n_clusters)
        require_enough_rows(k, self._fit_graph.unweighted.size, "nodes of the fitted graph")
        with backend.activate(self.n_jobs):
            labels = self._fit_labels
            if k != self.n_clusters_:
                stages = Stages(backend.synchronize, bool(self.verbose))
                labels = self._fit_labeler.label(k, stages, self._fit_solved).labels
            return self._by_fitted_row(labels, k)

    def predict(self, X: Any) -> Any:
        """The cluster that each row's links to the fit point to. A fitted row keeps its label."""
        if self._goes_by_chunk(X):
            return self._by_chunk("predict", X, (), "int32")
        with self._new_rows(X) as given:
            nodes = self._fit_graph.fitted_nodes(given.data)
            return given.deliver(self._by_row(given.data, nodes, self._fit_labels, self._place))

    def _place(self, data: Array | Csr) -> Array:
        def placer() -> Placer:
            solved = self._fit_solved
            spectrum = leading(solved.spectrum, self._fit_width) if solved.nodes is None else None
            return Placer.of(self._fit_graph, self._fit_labels, self.n_clusters_, spectrum)

        return self._lazily("placer", placer)(data)

    def _node_embedding(self) -> Array:
        vectors = leading(self._fit_solved.spectrum, self._fit_width).embedding()
        if (nodes := self._fit_solved.nodes) is None:
            return vectors
        graph = self._fit_graph
        padded = graph.backend.xp.zeros((graph.unweighted.size, vectors.shape[1]), vectors.dtype)
        padded[nodes] = vectors
        return padded

    @property
    def embedding_(self) -> Any:
        """The eigenvectors by row. It is zero for fragments and for rows of zero weight."""

        def by_row() -> Any:
            graph = self._fit_graph
            if isinstance(graph, LandmarkGraph):
                vectors, dtype = self._node_embedding(), self._fit_destination.dtype
                rows = graph.coordinates(None, vectors, dtype)
                return self._fit_destination.deliver(rows, graph.backend)
            rows = self._fit_destination.within_range(self._node_embedding())
            rows = rows[graph.node_of_row]
            rows *= (graph.node_of_row >= 0)[:, None]
            return self._fit_destination.deliver(rows, graph.backend)

        return self._lazily("embedding", by_row)
