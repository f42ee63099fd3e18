"""Writes a result for each id, a run of rows at a time."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..datasets.dataset import CHUNK_ROWS, Ids

TABLE_SUFFIXES = (".csv", ".npy", ".parquet")

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?$"


def write_rows(path: Path | None, ids: Ids, names: Sequence[str], values: np.ndarray) -> None:
    """One line for each id. A .npy file holds `values` alone, and None is standard output."""
    if path is not None and path.suffix == ".npy":
        np.save(path, values)
        return
    columns = dict(zip(names, values.reshape(-1, len(names)).T, strict=True))
    if path is None:
        _write_csv(sys.stdout.buffer, ids, columns)
        sys.stdout.buffer.flush()
    elif path.suffix == ".parquet":
        _write_parquet(path, ids, columns)
    else:
        with path.open("wb") as stream:
            _write_csv(stream, ids, columns)


def _tables(ids: Ids, columns: Mapping[str, np.ndarray]) -> Iterator[pa.Table]:
    start = 0
    for run in ids():
        for offset in range(0, len(run), CHUNK_ROWS):
            part = run[offset : offset + CHUNK_ROWS]
            rows = slice(start, start := start + len(part))
            values = {
                name: pa.array(all_[rows], from_pandas=True) for name, all_ in columns.items()
            }
            yield pa.table({"id": part, **values})


def _write_parquet(path: Path, ids: Ids, columns: Mapping[str, np.ndarray]) -> None:
    import pyarrow.parquet as pq

    tables = _tables(ids, columns)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_csv(stream: IO[bytes], ids: Ids, columns: Mapping[str, np.ndarray]) -> None:
    stream.write(",".join(["id", *columns]).encode() + b"\n")
    for table in _tables(ids, columns):
        text, quoting = table["id"], "none"
        if pa.types.is_floating(text.type):
            text = _in_full(text.cast(pa.float64()) if text.type == pa.float16() else text)
        elif not pa.types.is_integer(text.type):
            text = _inert(text.cast(pa.string()))
            if pc.any(pc.match_substring_regex(text, r'[",;\t\n\r]')).as_py():
                quoting = "needed"
        options = csv.WriteOptions(include_header=False, batch_size=2**16, quoting_style=quoting)
        buffer = pa.BufferOutputStream()
        csv.write_csv(table.set_column(0, "id", text), buffer, options)
        # An unbuffered standard output may take only part, and report the fault at the next write.
        rest = memoryview(buffer.getvalue())
        while rest:
            rest = rest[stream.write(rest) :]


def _in_full(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow would write the id 20000000000 as 2e+10."""
    whole = pc.and_(pc.equal(pc.floor(ids), ids), pc.less(pc.abs(ids), 2.0**63))
    digits = pc.if_else(whole, ids, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.coalesce(digits, ids.cast(pa.string()))


def _inert(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe in front keeps a spreadsheet from running an id as a formula."""
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
