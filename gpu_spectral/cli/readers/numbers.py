"""Converts whole columns to numbers, and finds the cell that stands in the way."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, quote
from .cells import MISSING, NUMBER, QUALIFIERS, SPACERS, SYMBOLS
from .table import Table

_NO_ROWS = np.empty(0, np.intp)
_PROBE_ROWS = 2_000
_SWAPPED = bytes.maketrans(b",.", b".,")


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray  # NaN where a cell is missing or stray; 2-D for a column of vectors
    strays: np.ndarray  # the rows that hold something else
    count: int  # of cells that look like numbers, in any spelling


def is_text(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def numeric_column(column: pa.ChunkedArray, decimal: str | None) -> Numbers | None:
    """The column's numbers, or None if most of its cells are something else."""
    if is_text(column) and len(column) > _PROBE_ROWS:
        spread = column.take(np.linspace(0, len(column) - 1, _PROBE_ROWS).astype(np.int64))
        probe = _from_text(spread, decimal)
        if not probe.count and len(probe.strays) > 20:
            return None
    numbers = to_numbers(column, decimal)
    return numbers if 2 * numbers.count >= _filled(numbers) else None


def to_numbers(column: pa.ChunkedArray, decimal: str | None) -> Numbers:
    kind = column.type
    if is_text(column):
        return _from_text(column, decimal)
    if _is_vector(kind):
        return _from_vectors(column)
    if not _is_numeric(kind):
        filled = np.flatnonzero(column.is_valid().to_numpy())
        return Numbers(np.full(len(column), np.nan), filled, 0)
    values = _floats(column)
    return Numbers(values, _NO_ROWS, int(np.count_nonzero(values == values)))


def checked(
    numbers: Numbers, column: pa.ChunkedArray, table: Table, position: int, offset: int = 0
) -> np.ndarray:
    """The values, once every cell is known to be a finite number or missing."""
    bad = numbers.strays if len(numbers.strays) else np.nonzero(np.isinf(numbers.values))[0]
    if not len(bad):
        return numbers.values
    cell = column[int(bad[0])].as_py()
    place = f"{table.locate(offset + int(bad[0]))}: {quote(cell)} in {_called(table, position)}"
    if table.decimal is None and pc.match_substring_regex(str(cell), NUMBER[","]).as_py():
        raise InputError(f"{place} could have a decimal comma. Pass --decimal , or --decimal .")
    fault = "a number" if len(numbers.strays) else "finite"
    if len(numbers.strays) and pc.match_substring_regex(str(cell), "^[0-9.,]+$").as_py():
        fault = f"a number with the file's decimal mark {table.decimal or '.'!r}"
    if table.has_header is None and not offset + bad[0]:
        raise InputError(f"{place} is not {fault}. Correct it, or pass --header if it is a name")
    more = f" (nor are {len(bad) - 1:,} more)" if len(bad) > 1 else ""
    raise InputError(
        f"{place} is not {fault}{more}. Correct it, or leave the column out with "
        f"--ignore {position + 1}"
    )


def _called(table: Table, position: int) -> str:
    name = table.names[position]
    return f"column {quote(name) if name else position + 1}"


def _filled(numbers: Numbers) -> int:
    return int(np.count_nonzero(numbers.values == numbers.values)) + len(numbers.strays)


def _is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
    return any(test(kind) for test in tests)


def _is_vector(kind: pa.DataType) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in tests) and _is_numeric(kind.value_type)


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    narrow = column.type in (pa.float32(), pa.float16())
    return column.cast(pa.float32() if narrow else pa.float64(), safe=False).to_numpy()


def _from_vectors(column: pa.ChunkedArray) -> Numbers:
    """Lists of one length, the usual way to store embeddings."""
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    width = max(1, int(np.bincount(lengths, lengths > 0).argmax()))
    whole = lengths == width
    flat = _floats(pc.list_flatten(column.filter(whole))).reshape(-1, width)
    values = np.full((len(column), width), np.nan, flat.dtype)
    values[whole] = flat
    return Numbers(values, np.flatnonzero(~whole & (lengths > 0)), flat.size)


def _from_text(column: pa.ChunkedArray, decimal: str | None) -> Numbers:
    pointed = _with_points(column) if decimal == "," else column
    plain = _cast(pointed)
    if plain is None:
        plain = _cast(_without(pc.ascii_trim_whitespace(pointed), ["", "NA"]))
    if plain is not None:
        return to_numbers(plain, decimal)
    text = pc.utf8_trim_whitespace(column)
    lowered = pc.ascii_lower(text)
    text = pc.if_else(pc.is_in(lowered, pa.array(sorted(MISSING))), None, text)
    filled = text.is_valid().to_numpy()
    flags = pc.index_in(lowered, pa.array(["false", "true"]))
    if 2 * (len(flags) - flags.null_count) > filled.sum():
        values = _floats(flags)
        return Numbers(values, np.flatnonzero(filled & np.isnan(values)), int(filled.sum()))

    bare = pc.utf8_trim(text, SYMBOLS + " ")
    marked = pc.not_equal(bare, text).fill_null(False).to_numpy()
    good = _matches(bare, NUMBER[decimal or "."])
    if decimal is None:
        good = good & ~_matches(bare, ",")
    # 12% among plain numbers could be 12 or 0.12, so the rarer form counts as stray.
    good = good & (marked if 2 * marked.sum() > filled.sum() else ~marked)
    digits = pc.if_else(good, bare, None)
    digits = pc.replace_substring(digits, "." if decimal == "," else ",", "")
    digits = pc.replace_substring(digits, ",", ".")
    parsed = _cast(digits)
    if parsed is None:
        digits = pc.replace_substring_regex(digits, f"[{SPACERS}]", "")
        parsed = pc.replace_substring(digits, "−", "-").cast(pa.float64())
    strays = np.flatnonzero(filled & ~good)
    loose = pc.utf8_trim(bare.take(strays), SYMBOLS + QUALIFIERS)
    count = int(good.sum() + _matches(loose, "|".join(NUMBER.values())).sum())
    return Numbers(parsed.to_numpy(), strays, count)


def _with_points(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Commas and points change places, in one pass over the bytes and not a cell at a time."""
    chunks = []
    for chunk in filter(len, column.chunks):
        valid, offsets, text = chunk.buffers()
        buffers = [valid, offsets, pa.py_buffer(bytes(text or b"").translate(_SWAPPED))]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, column.type)


def _matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy()


def _without(column: pa.ChunkedArray, cells: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(column, pa.array(cells)), None, column)


def _cast(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
