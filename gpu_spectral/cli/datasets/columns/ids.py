"""Recognises a column of ids, by its name or its values."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...readers.cells import words
from ...readers.numbers import Numbers, is_text, to_numbers
from ...readers.table import Table
from .selection import plain_name

_ID_WORDS = frozenset(["id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "objectid"])
_ROW_NAMES = re.compile(r"unnamed \d+( \d+)?|index( level \d+)?|idx|row ?(names?|num(ber)?)")
# These also name measurements, so they mark an id only if no value repeats.
_LIKELY_WORDS = frozenset(
    ["no", "nr", "number", "code", "key", "name", "row", "sample", "subject", "patient", "customer"]
)
_ENOUGH_ROWS = 8  # for a pattern in the values to be more than chance


def is_row_number(values: np.ndarray) -> bool:
    """Whether the values are consecutive whole numbers, in any order."""
    if values.ndim > 1 or len(values) < _ENOUGH_ROWS:
        return False
    low = float(values.min())
    if float(values.max()) - low != len(values) - 1 or low % 1:
        return False
    return bool(np.array_equal(np.sort(values), low + np.arange(len(values))))


def is_id_name(name: str) -> bool:
    parts = words(name)
    return bool(
        _ID_WORDS.intersection(parts[:1] + parts[-1:]) or _ROW_NAMES.fullmatch(" ".join(parts))
    )


def _is_distinct(column: pa.ChunkedArray) -> bool:
    if pa.types.is_nested(column.type):
        return False
    return all(pc.count_distinct(part).as_py() == len(part) for part in (column[:999], column))


def is_id(table: Table, position: int, numbers: Numbers | None, alone: bool) -> bool:
    column, name = table.head[position], table.names[position]
    if pa.types.is_nested(column.type):
        return False
    if position in table.index:
        return True
    if numbers is not None:
        values = numbers.values
        if any((np.floor(part) < part).any() for part in (values[:99], values)):
            return False
    parts = words(name)
    if is_id_name(name) or (position == 0 and table.has_header and not parts):
        return True
    if _LIKELY_WORDS.intersection(parts[-1:]) and _is_distinct(column):
        return True
    if numbers is None or alone:
        return False
    if len(values) < _ENOUGH_ROWS:
        counts = values[0] in (0, 1) and (np.diff(values) == 1).all()
        return position == 0 and not name and len(values) > 3 and bool(counts)
    if is_row_number(values) or _counts_rows_with_gaps(values):
        return True
    if is_text(column) and len(numbers.strays) == 0:
        padded = pc.match_substring_regex(column[:999], "^0[0-9]+$")
        if pc.any(padded).as_py() and _is_distinct(column):
            return True
    if position > 0 or len(values) < 2.5 * _ENOUGH_ROWS:
        return False
    # Row numbers with gaps, or record numbers ahead of the measurements in a file with no header.
    if (np.diff(values) > 0).all():
        return True
    return not name and values.min() >= 1000 and _is_distinct(column) and _has_fractions(table)


def _counts_rows_with_gaps(values: np.ndarray) -> bool:
    """Whether the values that are not missing are the rows' numbers."""
    rows = np.flatnonzero(~np.isnan(values))
    return len(rows) >= _ENOUGH_ROWS and not np.ptp(values[rows] - rows)


def _has_fractions(table: Table) -> bool:
    samples = [to_numbers(column[:99], table.decimal) for column in table.head[1:20]]
    return all(
        (np.floor(sample.values) < sample.values).any() for sample in samples if sample.count
    )


def best_id(table: Table, ids: list[int], text: list[int]) -> int | None:
    """The first id column with no repeats, a leading column of names, or the column `id`."""
    called_id = [place for place in ids if plain_name(table.names[place]) == "id"]
    if len(table.index) == 1 and (index := table.index[0]) in ids:
        # An index with no name is often just left over from filtering a frame.
        is_unnamed = table.names[index].startswith("__index_level_")
        return called_id[0] if called_id and is_unnamed else index
    leading = [
        place for place in text if place == 0 or (table.has_header and not table.names[place])
    ]
    distinct = (place for place in ids + leading if _is_distinct(table.head[place]))
    return called_id[0] if called_id else next(distinct, 0 if 0 in ids else None)
