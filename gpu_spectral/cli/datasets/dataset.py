"""What a command works on, whichever file it came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

CHUNK_ROWS = 2**20

Ids = Callable[[], Iterator[pa.ChunkedArray]]


@dataclass
class Dataset:
    matrix: Any  # the complete rows, dense, memory-mapped or sparse; or a graph
    ids: Ids  # of every row, in input order, a run at a time
    is_graph: bool = False
    complete: np.ndarray | None = None  # which rows are in the matrix, if not all
    names: list[str] | None = None  # of the matrix's columns
    truth: np.ndarray | None = None  # a class number for each row of the matrix, -1 if unknown
    facts: dict[str, str] = field(default_factory=dict)  # for the summary

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0] if self.complete is None else len(self.complete))

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"column {column + 1}"

    def per_row(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Results for the matrix's rows, with `fill` for the rows that had missing values."""
        if self.complete is None:
            return values
        spread = np.full((self.rows, *values.shape[1:]), fill, values.dtype)
        spread[self.complete] = values
        return spread


def numbered(rows: int, first: int = 0) -> Ids:
    def ids() -> Iterator[pa.ChunkedArray]:
        for start in range(first, first + rows, CHUNK_ROWS):
            yield pa.chunked_array([np.arange(start, min(start + CHUNK_ROWS, first + rows))])

    return ids


def given(column: pa.ChunkedArray | pa.Array | np.ndarray) -> Ids:
    whole = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    return lambda: iter([whole])
