"""Deciding that a fit goes through landmarks, and opening its input without reading it."""

import math
import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..affinity.kinds import kind_of
from ..affinity.landmarks.fit import DEFAULT_LINKS, fit_landmarks
from ..affinity.landmarks.graph import LandmarkGraph
from ..affinity.recipe import GraphOptions
from ..backends import CPU, Array, Backend, Csr, DType, choose_backend, cuda, home_of
from ..labels.automatic.candidates import vectors_to_search
from ..labels.new_rows.landmarks import row_rule
from ..progress import Stages
from ..streaming.dask_source import DaskSource, Worker, is_dask
from ..streaming.parts import Part
from ..streaming.source import LocalSource, Source
from .inputs import Destination, Input, as_array

# What a fit on the neighbour graph needs for a row, beyond copies of the data.
_BYTES_PER_ROW = 400
_BYTES_PER_VECTOR = 4 * 12  # the solver's blocks
_DATA_COPIES = 2
_MOST_GRAPH_ROWS = 2**31 - 1
_ROW_WORK = 20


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
    values = _stored_values(X)
    width = getattr(getattr(X, "dtype", None), "itemsize", 8)
    by_row = _BYTES_PER_ROW + _BYTES_PER_VECTOR * (
        vectors_to_search(vectors_wanted(parameters)) + 8
    )
    needed = shape[0] * by_row + _DATA_COPIES * values * max(width, 4)
    if needed < 2**24:
        return None
    backend = choose_backend(parameters["device"], X, values + _ROW_WORK * shape[0])
    if needed <= (free := backend.free_bytes()):
        return None
    return (
        f"affinity='auto' chose landmarks because a neighbour graph needs about "
        f"{needed / 2**20:,.0f} MiB, and {backend.name} has {free / 2**20:,.0f} MiB free."
    )


def vectors_wanted(parameters: dict[str, Any]) -> int:
    counts = (parameters.get(name) for name in ("n_clusters", "max_clusters", "n_components"))
    return max((int(count) for count in counts if isinstance(count, Integral)), default=20)


def _stored_values(data: Any) -> int:
    return int(data.nnz) if hasattr(type(data), "nnz") else math.prod(data.shape)


def _adopt(data: Any) -> tuple[Backend, Array | Csr]:
    """Like `as_array`, but a NumPy array is never converted whole and may have any length."""
    is_plain = type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "biuf"
    if is_plain and data.ndim == 2 and data.size:
        return CPU, np.asarray(data)
    return as_array(data, "X")


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def _weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        return np.broadcast_to(np.float64(sample_weight), rows)  # type: ignore[arg-type]
    is_host = home_of(sample_weight) is CPU
    weights = np.asarray(sample_weight) if is_host else cuda.adopt(sample_weight)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight must have shape ({rows},), one value a row, not {weights.shape}."
        )
    return weights


def _dask_worker(X: Any, device: str, n_jobs: int | None) -> Worker:
    """Check what is known of a collection before any of it is computed."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError("X must be a 2-D Dask array or a Dask data frame, with a row a sample.")
    names = tuple(map(str, X.columns)) if hasattr(X, "columns") else None
    columns = X.shape[1] if names is None else len(names)
    if not columns >= 1:
        raise ValueError(
            f"X must have a known number of columns, at least 1; it has {columns}. "
            "X.compute_chunk_sizes() finds an unknown one."
        )
    if names is not None:
        dtype = as_array(X._meta_nonempty, "X")[1].dtype
    elif (dtype := X.dtype).kind not in "biuf":
        raise ValueError(f"X must hold real numbers, but its type is {dtype}.")
    return Worker(device, n_jobs, int(columns), names, dtype, _adopt)


@contextmanager
def streamed(
    X: Any, device: str | Backend, n_jobs: int | None, sample_weight: Any = None, workers: str = ""
) -> Iterator[Input]:
    """`opened`, with a `Source` as the data. `workers` is the device that Dask's workers take."""
    source: Source
    home: Backend
    if is_dask(X):
        worker, home = _dask_worker(X, workers, n_jobs), CPU
        backend = choose_backend(device, None, math.inf) if isinstance(device, str) else device
        source = DaskSource(backend, worker, X, sample_weight)
    else:
        home, data = _adopt(X)
        work = _stored_values(data) + _ROW_WORK * data.shape[0]
        backend = choose_backend(device, X, work) if isinstance(device, str) else device
        source = LocalSource(backend, Part(home, data, _weights(sample_weight, data.shape[0])))
    with backend.activate(n_jobs):
        yield Input(backend, source, math.nan, Destination.of(home, source.dtype))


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
