"""Rows that one process can reach, read a checked block at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ..backends import Array, Backend, Csr, home_of, moved
from ..numerics import sparse
from ..numerics.scaling import value_range, widened_if_tiny, working_type
from ..progress import advance

# Large enough to hide the cost of a call, and small enough to stay near the cache.
BLOCK_ROWS = 2**17
BLOCK_VALUES = 2**24


@dataclass(frozen=True)
class Block:
    data: Array | Csr  # finite, float32 or float64
    weights: Array | None  # float64
    size: float  # the largest absolute value in `data`


@dataclass(frozen=True)
class Part:
    """A whole array, a mapped file, or one chunk of a Dask collection. It is never changed."""

    home: Backend
    data: Array | Csr
    weights: Array | None = None  # on the host or on any GPU
    number: int | None = None  # among a Dask collection's chunks

    def __len__(self) -> int:
        return self.data.shape[0]

    @property
    def width(self) -> int:
        """The values in a row. A sparse one counts for more, as it may be made dense."""
        data, columns = self.data, self.data.shape[1]
        return min(columns, 32 + 16 * data.nnz // len(self)) if isinstance(data, Csr) else columns

    def blocks(self, backend: Backend) -> Iterator[Block]:
        step = max(1, min(BLOCK_ROWS, BLOCK_VALUES // self.width))
        spans = list(pairwise([*range(0, len(self), step), len(self)]))
        for (first, end), data in zip(spans, self._pieces(backend, spans), strict=True):
            size = self._finite_size(backend, data, first)
            yield Block(
                widened_if_tiny(backend, data, size), self._weights(backend, first, end), size
            )
            advance(end / len(self))

    def map(
        self,
        backend: Backend,
        function: Callable[[Array | Csr], Array],
        out: Array,
        out_home: Backend,
    ) -> Array:
        """Fill `out`, which has a row for each of these, with a function of each block."""
        first = 0
        for block in self.blocks(backend):
            values = moved(function(block.data), backend, out_home)
            with out_home.activate():
                out[first : first + len(values)] = values
            first += len(values)
        return out

    def _pieces(self, backend: Backend, spans: list[tuple[int, int]]) -> Iterator[Array | Csr]:
        data, home, dtype = self.data, self.home, working_type(self.data.dtype)
        if home.name == "cpu" and not isinstance(data, Csr):
            yield from backend.upload((data[first:end] for first, end in spans), dtype)
            return
        for first, end in spans:
            with home.activate():
                piece = row_range(data, first, end)
            piece = moved(piece, home, backend)
            if isinstance(piece, Csr):
                yield sparse.with_dtype(piece, dtype)
            else:
                yield backend.to_device(piece, dtype)

    def _place(self, row: int, first: int, end: int) -> str:
        if self.number is not None:
            return f"chunk {self.number}, at its row {row}"
        return f"the chunk of rows {first} to {end - 1}, at row {row}"

    def _finite_size(self, backend: Backend, data: Array | Csr, first: int) -> float:
        values = data.data if isinstance(data, Csr) else data
        low, high = value_range(backend, values)
        if math.isfinite(low) and math.isfinite(high):
            return max(-low, high)
        xp, cause = backend.xp, "NaN" if math.isnan(low) else "infinity"
        bad = int((xp.isnan(values) if cause == "NaN" else xp.isinf(values)).reshape(-1).argmax())
        if isinstance(data, Csr):
            row, column = int(sparse.entry_rows(backend, data)[bad]), int(data.indices[bad])
        else:
            row, column = divmod(bad, data.shape[1])
        raise ValueError(
            f"Input X contains {cause} in {self._place(first + row, first, first + data.shape[0])}"
            f", column {column}. Drop those rows or fill the values in."
        )

    def _weights(self, backend: Backend, first: int, end: int) -> Array | None:
        if self.weights is None:
            return None
        home = home_of(self.weights)
        with home.activate():
            weights = self.weights[first:end]
        weights = backend.to_device(moved(weights, home, backend), "float64")
        least, most = value_range(backend, weights)
        if not (least >= 0 and math.isfinite(most)):
            row = int((~backend.xp.isfinite(weights) | (weights < 0)).argmax())
            raise ValueError(
                f"sample_weight must be finite and not negative, but it is {float(weights[row])} "
                f"in {self._place(first + row, first, end)}."
            )
        return weights


def stacked(backend: Backend, pieces: list[Any]) -> Array | Csr:
    xp = backend.xp
    if not isinstance(pieces[0], Csr):
        return xp.concatenate(pieces)
    lengths = xp.concatenate([xp.zeros(1, "int64"), *(xp.diff(piece.indptr) for piece in pieces)])
    indices = xp.concatenate([piece.indices for piece in pieces])
    values = xp.concatenate([piece.data for piece in pieces])
    return Csr(xp.cumsum(lengths), indices, values, (len(lengths) - 1, pieces[0].shape[1]))


def row_range(data: Array | Csr, first: int, end: int) -> Array | Csr:
    if not isinstance(data, Csr):
        return data[first:end]
    indptr = data.indptr[first : end + 1]
    low, high = int(indptr[0]), int(indptr[-1])
    shape = len(indptr) - 1, data.shape[1]
    return Csr(indptr - low, data.indices[low:high], data.data[low:high], shape)
