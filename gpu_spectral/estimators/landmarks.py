"""Deciding that a fit goes through landmarks, and reading its results by row."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..affinity.kinds import kind_of
from ..affinity.landmarks.fit import DEFAULT_LINKS, fit_landmarks
from ..affinity.landmarks.graph import LandmarkGraph
from ..affinity.recipe import GraphOptions
from ..backends import CPU, Array, Backend, Csr, DType
from ..boundary.inputs import Destination, backend_for, stored_values
from ..labels.automatic.candidates import vectors_to_search
from ..labels.new_rows.landmarks import row_rule
from ..progress import Stages
from ..streaming.dask_source import is_dask
from ..streaming.source import LocalSource, Source

# What a fit on the neighbour graph needs for a row, beyond copies of the data.
_BYTES_PER_ROW = 400
_BYTES_PER_VECTOR = 4 * 12  # the solver's blocks
_DATA_COPIES = 2
_MOST_GRAPH_ROWS = 2**31 - 1


def landmark_reason(X: Any, parameters: dict[str, Any]) -> str | None:
    """Why "auto" takes landmarks: "" if they were asked for, and None for any other graph."""
    names = "affinity", "metric", "gamma", "epsilon", "n_landmarks"
    name, kind = kind_of(GraphOptions(**{name: parameters[name] for name in names}))
    if name == "landmarks":
        return ""
    if is_dask(X):
        if name == "auto" and not kind.is_pairwise:
            return "affinity='auto' chose landmarks because the input is a Dask collection."
        graph = "metric='precomputed'" if name == "auto" else f"affinity={name!r}"
        raise ValueError(
            f"A Dask collection is clustered through landmarks, and {graph} needs all the rows in "
            "one process. Leave affinity, gamma, epsilon and metric='precomputed' unset, or pass "
            "X.compute()."
        )
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if name != "auto" or kind.is_pairwise or len(shape) != 2:
        return None
    if shape[0] > _MOST_GRAPH_ROWS:
        return f"affinity='auto' chose landmarks because there are over {_MOST_GRAPH_ROWS:,} rows."
    values = stored_values(X)
    width = getattr(getattr(X, "dtype", None), "itemsize", 8)
    by_row = _BYTES_PER_ROW + _BYTES_PER_VECTOR * (
        vectors_to_search(vectors_wanted(parameters)) + 8
    )
    needed = shape[0] * by_row + _DATA_COPIES * values * max(width, 4)
    if needed < 2**24:
        return None
    backend = backend_for(parameters["device"], X, X)
    if needed <= (free := backend.free_bytes()):
        return None
    return (
        f"affinity='auto' chose landmarks because a neighbour graph needs about "
        f"{needed / 2**20:,.0f} MiB, and {backend.name} has {free / 2**20:,.0f} MiB free."
    )


def vectors_wanted(parameters: dict[str, Any]) -> int:
    counts = (parameters.get(name) for name in ("n_clusters", "max_clusters", "n_components"))
    return max((int(count) for count in counts if isinstance(count, Integral)), default=20)


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def build_landmark_graph(source: Source, options: GraphOptions, stages: Stages) -> LandmarkGraph:
    """Rows that are in memory anyway keep their links, and so are searched only once."""
    keep = isinstance(source, LocalSource) and not _is_mapped(source.part.data)
    if keep:
        links = source.shape[0] * (options.n_neighbors or DEFAULT_LINKS)
        keep = 12 * links < source.backend.free_bytes() / 4
    source.is_fitted = True
    return LandmarkGraph.of(fit_landmarks(source, options, keep, stages), source)


def from_landmarks(graph: LandmarkGraph, rows: Source | None, values: Array, dtype: DType) -> Any:
    """Rows' labels or coordinates, from the landmarks'. None stands for the fitted rows."""
    if rows is not None and rows.is_fitted:
        rows = None
    if values.ndim == 1:
        return graph.by_row(rows, row_rule(graph, values), values, "int32")
    dtype = dtype if rows is None else Destination.of(CPU, rows.dtype).dtype
    return graph.coordinates(rows, values, dtype)


@dataclass(frozen=True)
class ModelMethod:
    """A fitted model's `predict` or `transform`, as a function of a chunk's blocks."""

    call: Callable[[Any], Any]

    def on(self, backend: Backend) -> "ModelMethod":
        return self

    def __call__(self, data: Array | Csr) -> Array:
        return self.call(CPU.export_sparse(data) if isinstance(data, Csr) else data)
