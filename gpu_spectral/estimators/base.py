"""What the estimators share: input, the graph, the report and new rows."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ..affinity.given.weights import warn_if_pairwise
from ..affinity.graph import Graph, build_graph
from ..affinity.kinds import KINDS, kind_of
from ..affinity.landmarks.graph import LandmarkGraph
from ..affinity.recipe import GraphOptions
from ..backends import CPU, Array
from ..boundary.inputs import Input, opened
from ..boundary.options import check_options, seed_of, warn_if_graph_ignores, warn_if_unused
from ..boundary.results import affinity_matrix
from ..boundary.streams import streamed
from ..boundary.vectors import weights_on
from ..numerics import sparse
from ..progress import Stages
from ..streaming.dask_source import is_dask
from ..streaming.source import Source
from .fit import Fit
from .landmarks import (
    ModelMethod,
    build_landmark_graph,
    from_landmarks,
    landmark_reason,
    vectors_wanted,
)
from .report import Report
from .storage import Storable

_PARAMETER_NAMES: dict[type, list[str]] = {}


class GraphEstimator(Storable, BaseEstimator):
    """An estimator that builds a graph."""

    affinity: Any
    n_features_in_: int
    device: str
    n_jobs: int | None
    random_state: Any
    verbose: bool | int

    _streams = False  # whether it can work with landmarks as the graph's nodes

    def _parameters(self) -> dict[str, Any]:
        """`get_params` without its inspection of the class, which shows in a small fit's time."""
        names = _PARAMETER_NAMES.get(type(self))
        if names is None:
            names = _PARAMETER_NAMES[type(self)] = list(self.get_params(deep=False))
        return {name: getattr(self, name) for name in names}

    def _check_parameters(self, parameters: dict[str, Any]) -> None:
        check_options(**parameters)

    def _check_rows(self, rows: int, what: str) -> None:
        """Refuse too few rows, first for the input and then for its distinct rows."""
        if isinstance(k := getattr(self, "n_clusters", None), Integral):
            require_enough_rows(int(k), rows, what)

    def _graph_options(self, parameters: dict[str, Any], seed: int) -> GraphOptions:
        names = {field.name for field in fields(GraphOptions)} & parameters.keys()
        chosen = {name: parameters[name] for name in names}
        return GraphOptions(**chosen, vectors=vectors_wanted(parameters), seed=seed)

    @contextmanager
    def _fitting(self, X: Any, sample_weight: Any) -> Iterator[Fit]:
        """Set the fitted attributes inside. If the fit fails, the earlier ones are put back."""
        parameters = self._parameters()
        self._check_parameters(parameters)
        seed, earlier = seed_of(self.random_state), dict(vars(self))
        try:
            self.__dict__.clear()
            self.__dict__.update({name: earlier[name] for name in earlier if not _is_fitted(name)})
            reason = landmark_reason(X, parameters) if self._streams else None
            with (
                opened(X, self.device, self.n_jobs)
                if reason is None
                else streamed(X, self.device, self.n_jobs, sample_weight, workers=self.device)
            ) as given:
                self._note_features(X, given, reset=True)
                self._check_rows(given.data.shape[0], "rows")
                stages = Stages(given.backend.synchronize, bool(self.verbose))
                options = self._graph_options(parameters, seed)
                options = options if reason is None else replace(options, affinity="landmarks")
                notes = warn_if_graph_ignores(type(self), parameters, options, stacklevel=4)
                if reason is None:
                    graph = self._row_graph(given, sample_weight, options, stages)
                else:
                    graph = self._landmark_graph(given, options, stages)
                report = Report.of(graph, stages)
                report.notes += [reason, *notes] if reason else notes
                self._fit_graph, self._fit_destination = graph, given.destination
                self._fit_cache: dict[str, Any] = {}
                self.report_ = report
                yield Fit(given, graph, report, stages, seed, bool(reason) or graph.kind == "auto")
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(earlier)
            raise

    def _row_graph(
        self, given: Input, sample_weight: Any, options: GraphOptions, stages: Stages
    ) -> Graph:
        weights = weights_on(given.backend, sample_weight, given.data.shape[0])
        if not kind_of(options)[1].is_pairwise:
            warn_if_pairwise(given.backend, given.data)
        with stages("graph"):
            graph = build_graph(given.backend, given.data, given.size, options, weights)
        self._check_rows(graph.unweighted.size, "distinct rows of positive weight")
        return graph

    def _landmark_graph(self, given: Input, options: GraphOptions, stages: Stages) -> Graph:
        if options.n_landmarks is not None:
            self._check_rows(options.n_landmarks, "landmarks")
        graph = build_landmark_graph(cast(Source, given.data), options, stages)
        self._check_rows(graph.unweighted.size, "landmarks that the distinct rows give")
        return graph

    def _warn_if_unused(self, fit: Fit, names: Iterable[str], context: str) -> None:
        parameters = self._parameters()
        fit.report.notes += warn_if_unused(type(self), parameters, names, context, 3)

    def _note_features(self, X: Any, given: Input, reset: bool) -> None:
        # Only a data frame has names, and nothing else is worth scikit-learn's inspection.
        X = X._meta if is_dask(X) else X
        shaped = X if hasattr(X, "columns") else np.empty((0, given.data.shape[1]))
        if not reset or shaped is X:
            validate_data(self, shaped, reset=reset, skip_check_array=True)
        else:
            self.n_features_in_ = given.data.shape[1]

    @contextmanager
    def _new_rows(self, X: Any) -> Iterator[Input]:
        check_is_fitted(self)
        backend = self._fit_graph.backend
        with (
            streamed(X, backend, self.n_jobs, workers=self.device)
            if isinstance(self._fit_graph, LandmarkGraph)
            else opened(X, backend, self.n_jobs)
        ) as given:
            self._note_features(X, given, reset=False)
            yield given

    def _goes_by_chunk(self, X: Any) -> bool:
        """Whether a Dask collection meets a model that has no landmarks to send in its place."""
        check_is_fitted(self)
        return is_dask(X) and not isinstance(self._fit_graph, LandmarkGraph)

    def _by_chunk(self, method: str, X: Any, shape: tuple[int, ...], dtype: Any = None) -> Any:
        with streamed(X, CPU, None, workers="cpu") as given:
            self._note_features(X, given, reset=False)
            model = copy.copy(self)
            model.__dict__.pop("feature_names_in_", None)
            function = ModelMethod(getattr(model, method))
            return cast(Source, given.data).map(function, shape, dtype or given.destination.dtype)

    def _by_row(
        self, data: Any, nodes: Array, values: Array, extend: Callable[[Any], Array]
    ) -> Array:
        """Each row's node's value, with `extend` giving those of rows that have no node (-1)."""
        if isinstance(self._fit_graph, LandmarkGraph):
            return from_landmarks(self._fit_graph, data, values, self._fit_destination.dtype)
        backend = self._fit_graph.backend
        result = values[nodes]
        if len(rows := backend.xp.flatnonzero(nodes < 0)):
            if len(rows) < len(nodes):
                data = sparse.rows_of(backend, data, rows)
            result[rows] = extend(data)
        return result

    def _lazily(self, name: str, compute: Callable[[], Any]) -> Any:
        check_is_fitted(self)
        if name not in self._fit_cache:
            with self._fit_graph.backend.activate(self.n_jobs):
                self._fit_cache[name] = compute()
        return self._fit_cache[name]

    @property
    def affinity_matrix_(self) -> Any:
        """The graph over the input's rows; a `LinearOperator` if it is too large to store."""
        return self._lazily(
            "graph", lambda: affinity_matrix(self._fit_graph, self._fit_destination)
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "report_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        kind = KINDS.get(self.affinity) if isinstance(self.affinity, str) else None
        takes_distances = getattr(self, "metric", None) == "precomputed"
        tags.input_tags.pairwise = takes_distances or (kind is not None and kind.is_pairwise)
        return tags


def require_enough_rows(k: int, rows: int, what: str) -> None:
    if k > rows:
        samples = f" (n_samples={rows})" if what == "rows" else ""
        raise ValueError(
            f"n_clusters={k} is more than the {rows} {what}{samples}. Ask for fewer clusters."
        )


def _is_fitted(name: str) -> bool:
    return name.startswith("_fit_") or (name.endswith("_") and not name.startswith("_"))
