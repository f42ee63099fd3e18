"""Parquet files and folders of them, read a run of rows at a time."""

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, reading
from .table import Table

BATCH_BYTES = 2**25
_LEAST_ROWS = 256


def read_parquet(path: Path, name: str) -> Table:
    parts = _parts(path)
    footers = [pq.read_metadata(part) for part in parts]
    schema = footers[0].schema.to_arrow_schema()
    for part, footer in zip(parts, footers, strict=True):
        if footer.schema.to_arrow_schema().names != schema.names:
            raise InputError(f"{part.name!r} has other columns than {parts[0].name!r}")
    types = _common_types(footers)
    rows = sum(footer.num_rows for footer in footers)
    if not rows:
        raise InputError("the file has no rows")
    filled = next(part for part, footer in zip(parts, footers, strict=True) if footer.num_rows)
    batch_rows = max(_LEAST_ROWS, BATCH_BYTES // _row_bytes(filled))

    names, levels = list(schema.names), _index_levels(footers[0])
    stored = [names.index(level) for level in levels if level in names]
    if ranges := _ranges(footers):
        stored = [len(names)]
        names.append(str(levels[0]["name"] or "__index_level_0__"))

    def stream(positions: Sequence[int]) -> Iterator[list[pa.ChunkedArray]]:
        wanted = [names[at] for at in positions if at < len(schema)]
        for number, part in enumerate(parts):
            rest = ranges[number] if ranges else range(0)
            with reading(name, "Parquet"), _open(part) as reader:
                for batch in reader.iter_batches(batch_rows, columns=wanted):
                    batch.validate(full=True)  # the reader lets broken text through
                    run, rest = rest[: len(batch)], rest[len(batch) :]
                    yield [
                        _decoded(batch.column(names[at])).cast(types[names[at]])
                        if at < len(schema)
                        else pa.chunked_array([np.arange(run.start, run.stop, run.step)])
                        for at in positions
                    ]

    head = _head(stream(range(len(names))), batch_rows)
    return Table(names, head, rows, None if len(head[0]) == rows else stream, index=stored)


def _index_levels(footer: pq.FileMetaData) -> list[Any]:
    return (footer.schema.to_arrow_schema().pandas_metadata or {}).get("index_columns", [])


def _ranges(footers: list[pq.FileMetaData]) -> list[range]:
    """Each part's ids, if pandas stored an evenly spaced index as its ends and not as a column."""
    ranges, is_default = [], True
    for footer in footers:
        level = next(iter(_index_levels(footer)), None)
        if not isinstance(level, dict):
            return []
        ranges.append(ids := range(level["start"], level["stop"], level["step"]))
        if len(ids) != footer.num_rows:
            return []
        is_default &= ids == range(len(ids)) and not level["name"]
    return [] if is_default else ranges


def _parts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]

    def order(part: Path) -> str:
        """part.2 comes before part.10."""
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(part))

    parts = sorted(filter(Path.is_file, path.rglob("*.parquet")), key=order)
    if not parts:
        raise InputError(f"{str(path)!r} is a folder with no .parquet files in it")
    return parts


def _common_types(footers: list[pq.FileMetaData]) -> dict[str, pa.DataType]:
    """A column may be empty in one part, or hold narrower numbers."""
    schemas = [
        pa.schema((field.name, _decoded(pa.nulls(0, field.type)).type) for field in stored)
        for stored in (footer.schema.to_arrow_schema() for footer in footers)
    ]
    if len(set(schemas[0].names)) < len(schemas[0]):
        raise InputError("several columns have the same name. Give each its own")
    try:
        common = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"the parts disagree on their columns' types: {error}") from error
    return {field.name: field.type for field in common}


def _open(part: Path) -> pq.ParquetFile:
    """With a buffer, Arrow reads a page at a time and not a whole row group."""
    return pq.ParquetFile(part, buffer_size=2**16, pre_buffer=False)


def _row_bytes(part: Path) -> int:
    with _open(part) as reader:
        batch = next(reader.iter_batches(_LEAST_ROWS))
    return max(8 * batch.num_columns, batch.nbytes // batch.num_rows)


def _decoded(column: pa.Array) -> pa.ChunkedArray:
    """In a type that Arrow's functions take. UUIDs and bytes become text."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _decoded(column.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name != "arrow.uuid":
            return _decoded(column.storage)
        column = _spelled(column.storage, lambda value: str(uuid.UUID(bytes=value)))
    elif types.is_fixed_size_binary(kind):
        column = _spelled(column, bytes.hex)
    elif types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
        column = _spelled(column, lambda value: value.decode(errors="backslashreplace"))
    elif types.is_string_view(kind):
        column = column.cast(pa.large_string())
    return pa.chunked_array([column])


def _spelled(column: pa.Array, spell: Callable[[bytes], str]) -> pa.Array:
    cells = [None if value is None else spell(value) for value in column.to_pylist()]
    return pa.array(cells, pa.large_string())


def _head(batches: Iterator[list[pa.ChunkedArray]], rows: int) -> list[pa.ChunkedArray]:
    taken = []
    for batch in batches:
        taken.append(batch)
        if (rows := rows - len(batch[0])) <= 0:
            break
    return [
        pa.chunked_array([part.chunk(0) for part in parts]) for parts in zip(*taken, strict=True)
    ]
