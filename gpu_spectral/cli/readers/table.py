"""Named columns from any file, before anyone has decided what they are for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ..errors import InputError, quote

# The columns at some positions, a run of rows at a time.
Batches = Callable[[Sequence[int]], Iterator[list[pa.ChunkedArray]]]


@dataclass
class Table:
    """`head` is all of a text file, and the first rows of a file that streams."""

    names: list[str]  # "" where the file gives none
    head: list[pa.ChunkedArray]
    rows: int
    stream: Batches | None = None
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    decimal: str | None = "."  # None if no cell settles what a comma in a number means
    has_header: bool | None = True  # None if none was found, and the user did not say
    index: Sequence[int] = ()  # the columns that the file itself marks as the rows' names
    notes: list[str] = field(default_factory=list)

    def batches(self, positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
        if self.stream is None:
            return iter([[self.head[position] for position in positions]])
        return self.stream(positions)

    def column(self, position: int) -> pa.ChunkedArray:
        chunks = [chunk for (column,) in self.batches([position]) for chunk in column.chunks]
        return pa.chunked_array(chunks)

    def title(self, position: int) -> str:
        return self.names[position] or f"column {position + 1}"

    def require_single_values(self, position: int, role: str) -> None:
        if pa.types.is_nested(self.head[position].type):
            title = quote(self.title(position))
            raise InputError(f"{title} holds several values in a cell, so it cannot give {role}")


def as_column(values: np.ndarray) -> pa.ChunkedArray:
    """A NumPy array of any type as a column. Further axes make each cell a list."""
    kind = values.dtype.kind
    if kind in "cV":
        raise InputError(f"a column holds {values.dtype.name} values. Save real numbers or text")
    if values.ndim > 1:
        rows = values.reshape(len(values), -1)
        cells = as_column(rows.ravel()).combine_chunks()
        return pa.chunked_array([pa.FixedSizeListArray.from_arrays(cells, rows.shape[1])])
    if kind in "SUOMm":
        return pa.chunked_array([pa.array(as_text(values).tolist(), pa.large_string())])
    is_usual = kind != "f" or values.itemsize in (4, 8)
    native = values.astype(values.dtype.newbyteorder("=") if is_usual else np.float64)
    return pa.chunked_array([pa.array(native, from_pandas=True)])


def as_text(values: np.ndarray) -> np.ndarray:
    """Bytes, dates, and MATLAB's cells and padded character rows become ordinary strings."""
    if values.dtype.kind == "O":
        values = np.array([str(value) if np.size(value) else "" for value in values])
    elif values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    text = values.astype(str)
    codes = text.view(f"{text.dtype.byteorder}u4")  # any numbers, even those of no character
    codes[(codes > 0x10FFFF) | (codes >> 11 == 0xD800 >> 11)] = ord("\ufffd")
    return np.char.strip(text)


def as_table(names: list[str], columns: list[np.ndarray]) -> Table:
    if not all(column.ndim and column.size for column in columns):
        raise InputError("the array has no rows to cluster")
    head = [as_column(column) for column in columns]
    return Table(list(names), head, len(columns[0]), has_header=any(names))
