"""Divisive spectral clustering as a scikit-learn estimator."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from ..backends import Array, Csr
from ..boundary.options import AUTO, COUNT, NONE, Form, check_option, check_options
from ..boundary.vectors import weights_on
from ..labels.new_rows.placement import Placer
from ..tree import (
    CRITERIA,
    OBJECTIVES,
    Layout,
    Solving,
    best_clusters,
    divide,
    most_correlated_clusters,
)
from ..tree.linkage import linkage
from ..tree.markers import LeafSums
from .base import GraphEstimator
from .fit import Fit

# By criterion. A cut that is refined afterwards needs only a rough vector.
_TOLERANCES = {"ncut": 1e-1, "conductance": 1e-2}
_LEAVES_PER_CLUSTER = 4
_MOST_AUTO_CLUSTERS = 50
_OBJECTIVE: Form = "'ncut' or 'kmeans'", lambda value: value in OBJECTIVES
_CRITERION: Form = "'ncut' or 'conductance'", lambda value: value in CRITERIA


class DivisiveClustering(ClusterMixin, GraphEstimator):
    """A hierarchy from recursive spectral cuts, and the best clusters among its nodes.

    Each node is cut along its second eigenvector, with the graph's diagonal kept
    (Cheng, Kannan, Vempala and Wang, 2006).

    Parameters
    ----------
    n_clusters : int, "auto" or None
        An integer k grows 4k leaves, best first, and picks the best k nodes of that tree. "auto"
        picks the nodes whose pairs of rows most exceed their chance weight. None builds the whole
        tree, in which each distinct row is a cluster; `cut` then gives any number.
    affinity : str or callable
        As in `SpectralClustering`. "linear" and "cosine" never form the graph of a non-negative
        table.
    objective : {"ncut", "kmeans"}
        What growth, the choice of k nodes and the heights go by: the normalised cut, or the
        k-means cost with the affinity as the dot product.
    criterion : {"ncut", "conductance"}
        Where each node is cut. "ncut" takes the threshold of least normalised cut, and then moves
        rows across if that lowers it. "conductance" is the published rule, the threshold of
        least conductance, which tends to halve a node even through a cluster.
    max_clusters : int, optional
        The most that "auto" may choose; 50 by default.
    eigen_solver : {"auto", "lanczos", "power", "amg", "lobpcg", "dense"}
        The first three solve a level's nodes together. The others solve each node that has a
        sixteenth of the rows, and leave the rest to Lanczos.
    eigen_tol : float or "auto"
        The bound on each residual, over its eigenvalue's distance from zero or the mean.
    device, metric, n_neighbors, neighbors, gamma, epsilon, degree, coef0, kernel_params, \\
    n_landmarks, random_state, n_jobs, verbose
        As in `SpectralClustering`.

    Attributes
    ----------
    labels_ : int32 array of shape (n,)
        Numbered from the tree's left to its right.
    n_clusters_, n_leaves_ : int
    linkage_ : array of shape (n - 1, 4)
        SciPy's format, always on the host. Rows of one leaf are joined at height 0.
    conductances_ : array of shape (n - 1,)
        Of the cut that each row of `linkage_` undoes; NaN inside a leaf.
    cluster_scores_ : dict
        With "auto", the best correlation score for each number of clusters.
    affinity_matrix_, report_
        As in `SpectralClustering`.
    """

    def __init__(
        self,
        n_clusters: int | str | None = 8,
        *,
        affinity: str | Callable[..., Any] = "auto",
        objective: str = "ncut",
        criterion: str = "ncut",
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
        eigen_solver: str | None = "auto",
        eigen_tol: float | str = "auto",
        max_clusters: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.objective = objective
        self.criterion = criterion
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
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.max_clusters = max_clusters
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self, parameters: dict[str, Any]) -> None:
        shared = dict(parameters)
        check_option("n_clusters", shared.pop("n_clusters"), COUNT, AUTO, NONE)
        check_option("objective", shared.pop("objective"), _OBJECTIVE)
        check_option("criterion", shared.pop("criterion"), _CRITERION)
        check_options(**shared)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Build the tree over the rows of X, or over the nodes of X if it is a graph."""
        with self._fitting(X, sample_weight) as fit:
            tiny = " Tiny ones stay with a larger one at first." * (self.criterion == "ncut")
            fit.warn_if_disconnected(f"The tree splits between them.{tiny}")
            most = self.n_clusters
            if isinstance(most, str):
                most = self.max_clusters or _MOST_AUTO_CLUSTERS
            else:
                self._warn_if_unused(fit, ["max_clusters"], f"n_clusters={most}")
            with fit.stages("divide"):
                self._divide(fit, None if most is None else _LEAVES_PER_CLUSTER * int(most))
            with fit.stages("merge"):
                self._merge(fit, self.n_leaves_ if most is None else int(most))
                self._place_rows(fit, sample_weight)
                self.labels_ = self._row_labels(self._fit_clusters)
        return self

    def _divide(self, fit: Fit, leaves: int | None) -> None:
        graph, report = fit.graph, fit.report
        is_auto = isinstance(self.eigen_tol, str)
        tolerance = _TOLERANCES[self.criterion] if is_auto else float(self.eigen_tol)
        may_coarsen = is_auto and self.criterion == "ncut" and self.eigen_solver in ("auto", None)
        solving = Solving(self.eigen_solver, tolerance, fit.seed, graph.affinity.size, may_coarsen)
        layout = None
        if report.components != 1 and (positions := fit.positions(self.metric)) is not None:
            clusters = _MOST_AUTO_CLUSTERS if leaves is None else leaves // _LEAVES_PER_CLUSTER
            layout = Layout.of(graph.affinity, graph.weights, positions, clusters)
        self._fit_objective = self.objective
        self._fit_tree = divide(
            graph.affinity, graph.weights, layout, solving, leaves, self.objective, self.criterion
        )
        self.n_leaves_ = self._fit_tree.leaf_count
        report.laplacian = "random_walk"
        report.solver = "lanczos" if solving.solver in ("auto", "arpack", None) else solving.solver
        report.products, report.converged = solving.products, solving.converged

    def _merge(self, fit: Fit, count: int) -> None:
        tree, by = self._fit_tree, self.objective
        if isinstance(self.n_clusters, str):
            self._fit_clusters, scores = most_correlated_clusters(tree, count)
            self.cluster_scores_, by = dict(enumerate(scores.tolist(), start=1)), "correlation"
            if len(self._fit_clusters) == count > 1:
                fit.report.notes.append(f"max_clusters={count} was reached; there may be more.")
        else:
            self._fit_clusters = best_clusters(tree, count, self.objective)
        self.n_clusters_ = len(self._fit_clusters)
        fit.report.labels = (
            f"{self.n_clusters_:,} nodes by {by}, of a tree with {tree.leaf_count:,} leaves "
            f"and depth {tree.nodes['depth'][-1]}"
        )

    def _place_rows(self, fit: Fit, sample_weight: Any) -> None:
        """Give each row a leaf, and keep what `top_features` needs of the data."""
        graph, data, backend = fit.graph, fit.given.data, fit.graph.backend
        leaf_of_row = self._extended(data, graph.node_of_row, self._fit_tree.leaves())
        self._fit_leaf_of_row, self._fit_sums = leaf_of_row, None
        if not self.__sklearn_tags__().input_tags.pairwise:
            weights = weights_on(backend, sample_weight, len(leaf_of_row))
            weights = backend.xp.ones(len(leaf_of_row)) if weights is None else weights
            self._fit_sums = LeafSums.of(backend, data, leaf_of_row, weights, self.n_leaves_)

    def _extended(self, data: Array | Csr, nodes: Array, clusters: np.ndarray) -> Array:
        graph, labels = self._fit_graph, self._fit_tree.labels(clusters)

        def place(new: Array | Csr) -> Array:
            make = partial(Placer.of, graph, labels, len(clusters))
            return self._lazily(f"placer {hash(clusters.tobytes())}", make)(new)

        return self._by_row(data, nodes, labels, place)

    def _clusters(self, n_clusters: int | None) -> np.ndarray:
        check_is_fitted(self)
        check_option("n_clusters", n_clusters, COUNT, NONE)
        if n_clusters is None:
            return self._fit_clusters
        if n_clusters > self.n_leaves_:
            is_whole = self.n_leaves_ == len(self._fit_tree.order)
            raise ValueError(
                f"Cannot cut {n_clusters:,} clusters from a tree with {self.n_leaves_:,} leaves. "
                + ("It cannot be divided further." if is_whole else "Fit with n_clusters=None.")
            )
        return best_clusters(self._fit_tree, int(n_clusters), self._fit_objective)

    def _row_labels(self, clusters: np.ndarray) -> Any:
        labels = self._fit_tree.leaf_labels(clusters)[self._fit_leaf_of_row]
        return self._fit_destination.deliver(labels, self._fit_graph.backend)

    def cut(self, n_clusters: int) -> Any:
        """Labels of the best `n_clusters` nodes of the fitted tree, up to `n_leaves_`."""
        clusters = self._clusters(n_clusters)
        with self._fit_graph.backend.activate(self.n_jobs):
            return self._row_labels(clusters)

    def predict(self, X: Any, n_clusters: int | None = None) -> Any:
        """The cluster that each row is most strongly linked to. A fitted row keeps its label.

        The clusters are those of `labels_`, or of `cut(n_clusters)`.
        """
        clusters = self._clusters(n_clusters)
        if self._goes_by_chunk(X):
            model = copy.copy(self)
            model._fit_clusters = clusters
            return model._by_chunk("predict", X, (), "int32")
        with self._new_rows(X) as given:
            nodes = self._fit_graph.fitted_nodes(given.data)
            return given.deliver(self._extended(given.data, nodes, clusters))

    def top_features(self, count: int = 10, n_clusters: int | None = None) -> list[np.ndarray]:
        """For each cluster, up to `count` columns whose mean there most exceeds that elsewhere.

        They are names if the input had names, and otherwise numbers. The clusters are those of
        `labels_`, or of `cut(n_clusters)`.
        """
        clusters = self._clusters(n_clusters)
        check_option("count", count, COUNT)
        if self._fit_sums is None:
            raise ValueError("This model was fitted on pairs of rows, so it has no features.")
        with self._fit_graph.backend.activate(self.n_jobs):
            labels = self._fit_tree.leaf_labels(clusters)
            columns = self._fit_sums.markers(labels, len(clusters), int(count))
        names = getattr(self, "feature_names_in_", None)
        return columns if names is None else [names[chosen] for chosen in columns]

    def _linkage(self) -> tuple[np.ndarray, np.ndarray]:
        def compute() -> tuple[np.ndarray, np.ndarray]:
            leaf_of_row = self._fit_graph.backend.to_host(self._fit_leaf_of_row)
            return linkage(self._fit_tree, leaf_of_row, self._fit_objective)

        return self._lazily("linkage", compute)

    @property
    def linkage_(self) -> np.ndarray:
        """The tree over the input's rows, for SciPy's `dendrogram` and `fcluster`."""
        return self._linkage()[0]

    @property
    def conductances_(self) -> np.ndarray:
        """The conductance of the cut that each row of `linkage_` undoes; NaN inside a leaf."""
        return self._linkage()[1]
