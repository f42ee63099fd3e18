"""Opening an input that is read a block at a time, without reading it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..backends import CPU, Array, Backend, Csr, choose_backend, cuda, home_of
from ..streaming.dask_source import DaskSource, Worker, is_dask
from ..streaming.parts import Part
from ..streaming.source import LocalSource, Source
from .conversion import as_array
from .inputs import Destination, Input, backend_for


def _adopt(data: Any) -> tuple[Backend, Array | Csr]:
    """Like `as_array`, but a NumPy array is never converted whole and may have any length."""
    is_plain = type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "biuf"
    if is_plain and data.ndim == 2 and data.size:
        return CPU, np.asarray(data)
    return as_array(data, "X")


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
        backend = backend_for(device, X, data)
        source = LocalSource(backend, Part(home, data, _weights(sample_weight, data.shape[0])))
    with backend.activate(n_jobs):
        yield Input(backend, source, math.nan, Destination.of(home, source.dtype))
