"""The chunks of a Dask array or data frame as parts. Dask schedules and retries every task."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import CPU, Array, Backend, Csr, DType, choose_backend
from .parts import Part
from .source import Portable, RowFunction, Source, Summary

_FAN_IN = 8


def is_dask(data: Any) -> bool:
    dask = sys.modules.get("dask")
    return dask is not None and dask.is_dask_collection(data)


@dataclass(frozen=True)
class Worker:
    """What a task needs to open a chunk, in whichever process it runs."""

    device: str
    n_jobs: int | None
    columns: int
    names: tuple[str, ...] | None  # of a data frame's columns
    dtype: DType
    adopt: Callable[[Any], tuple[Backend, Array | Csr]]  # a chunk's device, and its array

    def open(self, number: int, chunk: Any, weights: Any = None) -> tuple[Backend, Part]:
        rows = chunk.shape[0]
        if tuple(chunk.shape[1:]) != (self.columns,):
            raise ValueError(
                f"Chunk {number} of X has shape {chunk.shape}, but X has {self.columns} columns."
            )
        if self.names is not None and (names := tuple(map(str, chunk.columns))) != self.names:
            raise ValueError(
                f"Chunk {number} of X has the columns {names}, but X has {self.names}. "
                "Give every chunk the same columns, in the same order."
            )
        if weights is not None and weights.shape != (rows,):
            raise ValueError(
                f"Chunk {number} of X has {rows} rows, but that of sample_weight has shape "
                f"{weights.shape}. Take both from one collection, so that they split alike."
            )
        if hasattr(weights, "to_numpy"):
            weights = weights.to_numpy("float64", na_value=np.nan)
        try:
            home, data = self.adopt(chunk) if rows else (CPU, np.empty(chunk.shape, self.dtype))
        except ValueError as error:
            raise ValueError(f"In chunk {number}: {error}") from error
        return choose_backend(self.device, chunk, math.inf), Part(home, data, weights, number)


def _summarize[S: Summary](
    worker: Worker, task: Callable[..., S], number: int, chunk: Any, weights: Any, *shared: Portable
) -> S:
    backend, part = worker.open(number, chunk, weights)
    with backend.activate(worker.n_jobs):
        return task(backend, part, *(value.on(backend) for value in shared)).on(CPU)


def _merge[S: Summary](*summaries: S) -> S:
    return type(summaries[0]).merged(summaries)


def _apply(
    worker: Worker, function: RowFunction, number: int, chunk: Any, like: np.ndarray
) -> np.ndarray:
    backend, part = worker.open(number, chunk)
    out = np.empty((len(part), *like.shape[1:]), like.dtype)
    with backend.activate(worker.n_jobs):
        return part.map(backend, function.on(backend), out, CPU)


def _whole(value: Any) -> Any:
    """One node of the task graph, which Dask sends to each worker once and does not take apart."""
    import dask

    return dask.delayed(_Sealed(value).open)()


class _Sealed:
    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


class DaskSource(Source):
    def __init__(self, backend: Backend, worker: Worker, data: Any, weights: Any = None) -> None:
        """`weights` is a Dask collection, a host vector or a number."""
        self.backend, self._worker = backend, worker
        self.columns, self.dtype = worker.columns, worker.dtype
        self.width = self.columns
        self._chunks, self.lengths = _split(data)
        self._weights = self._split_weights(weights)

    def fold[S: Summary](self, tasks: Mapping[int, Callable[..., S]], *shared: Portable) -> S:
        from dask import delayed

        worker, sent = _whole(self._worker), [_whole(value.on(CPU)) for value in shared]
        results = [
            delayed(_summarize)(worker, task, i, self._chunks[i], self._weights[i], *sent)
            for i, task in tasks.items()
        ]
        while len(results) > 1:
            groups = range(0, len(results), _FAN_IN)
            results = [delayed(_merge)(*results[first : first + _FAN_IN]) for first in groups]
        return results[0].compute().on(self.backend)

    def map(self, function: RowFunction, row_shape: tuple[int, ...], dtype: DType) -> Any:
        import dask.array as da
        from dask import delayed
        from dask.highlevelgraph import HighLevelGraph

        worker, sent = _whole(self._worker), _whole(function.on(CPU))
        like = np.empty((0, *row_shape), dtype)
        pieces = [
            delayed(_apply)(worker, sent, number, chunk, like)
            for number, chunk in enumerate(self._chunks)
        ]
        name = f"spectral-{pieces[0].key}"
        layer = {(name, i, *[0] * len(row_shape)): piece.key for i, piece in enumerate(pieces)}
        lengths = tuple(np.nan if length is None else length for length in self.lengths)
        graph = HighLevelGraph.from_collections(name, layer, dependencies=pieces)
        return da.Array(graph, name, (lengths, *((size,) for size in row_shape)), meta=like)

    def _split_weights(self, weights: Any) -> Sequence[Any]:
        import dask
        import dask.array as da

        if weights is None:
            return [None] * len(self._chunks)
        if np.isscalar(weights):
            return [dask.delayed(np.full)(chunk.shape[0], weights) for chunk in self._chunks]
        weights = (
            weights if is_dask(weights) else da.from_array(np.asarray(weights), -1, name=False)
        )
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must have one value a row, not {weights.ndim} axes.")
        chunks, lengths = _split(weights)
        if None in lengths:
            if len(chunks) != len(self._chunks):
                raise ValueError(
                    f"X has {len(self._chunks)} chunks and sample_weight has {len(chunks)}, of "
                    "unknown sizes. Take both from one collection, so that they split alike."
                )
            return chunks
        if None in self.lengths:
            self.lengths = list(dask.compute(*(chunk.shape[0] for chunk in self._chunks)))
        if weights.shape != (rows := sum(filter(None, self.lengths)),):
            raise ValueError(
                f"sample_weight must have shape ({rows},), one value a row, not {weights.shape}."
            )
        return _split(weights.rechunk((tuple(self.lengths),)))[0]


def _split(data: Any) -> tuple[list[Any], list[int | None]]:
    """A collection's chunks of whole rows as `Delayed` objects, and their lengths if known."""
    if not hasattr(type(data), "chunks"):
        # Optimising pushes filters into the reader, but may also fuse the user's partitions.
        chunks = data.to_delayed()
        if len(chunks) != data.npartitions:
            chunks = data.to_delayed(optimize_graph=False)
        return chunks, [None] * len(chunks)
    if data.ndim == 2 and data.numblocks[1] > 1:
        data = data.rechunk({1: -1})
    lengths = [None if math.isnan(length) else int(length) for length in data.chunks[0]]
    return list(data.to_delayed().ravel()), lengths
