"""Finds an edge list's source, target and weight."""

import numpy as np
import pyarrow.compute as pc

from ...errors import InputError, counted, quote
from ...readers.cells import words
from ...readers.numbers import is_text, numeric_column
from ...readers.table import Table
from ...readers.text.header import SOURCE_WORDS, TARGET_WORDS
from ..columns.ids import is_row_number
from ..columns.selection import Selection, find_columns

_WEIGHT_WORDS = frozenset(["weight", "weights", "w", "value", "count", "strength", "similarity"])
_NOT_WEIGHT_WORDS = frozenset(["time", "timestamp", "date", "year", "id", "type", "label", "key"])
_DISTANCE_WORDS = frozenset(["distance", "dist", "length", "cost"])
_MOST_UNNAMED = 6  # columns of an edge list: nodes, weight, time and the like


def edge_columns(table: Table, selection: Selection) -> tuple[int, int, int | None]:
    ignored = find_columns(selection.ignore, table.names, "--ignore")
    if selection.columns:
        chosen = find_columns(selection.columns, table.names, "--columns")
        chosen = [position for position in chosen if position not in ignored]
        if len(chosen) not in (2, 3):
            raise InputError("--columns names an edge list's source, target and optional weight")
        return chosen[0], chosen[1], chosen[2] if len(chosen) == 3 else None

    named = {
        position: set(words(name))
        for position, (name, column) in enumerate(zip(table.names, table.head, strict=True))
        if position not in ignored and [position] != table.index
        if not (is_text(column) and pc.all(pc.equal(column, "")).as_py())
    }

    def claim(vocabulary: frozenset[str]) -> int | None:
        found = next((position for position in named if named[position] & vocabulary), None)
        named.pop(-1 if found is None else found, None)
        return found

    if len(named) > 2 and 0 in named and table.has_header and named[0] <= {"id", "index", "edge"}:
        numbers = numeric_column(table.head[0], table.decimal)
        counts_rows = numbers is not None and is_row_number(numbers.values)
        if not named[0] or "edge" in named[0] or counts_rows:
            del named[0]
    if len(named) < 2:
        raise InputError("an edge list needs two columns: the nodes at each end of an edge")
    weight = claim(_WEIGHT_WORDS) if len(named) > 2 else None
    everything = set().union(*named.values())
    ends = []
    if everything & SOURCE_WORDS and everything & TARGET_WORDS:
        ends = [end for end in (claim(SOURCE_WORDS), claim(TARGET_WORDS)) if end is not None]
    elif not table.has_header and len(named) > 2:
        _refuse_unclear(table, list(named))
    ends += list(named)[: 2 - len(ends)]
    if weight is None:
        weight = _unnamed_weight(table, {at: name for at, name in named.items() if at not in ends})
    return ends[0], ends[1], weight


def _refuse_unclear(table: Table, positions: list[int]) -> None:
    """With no header, the first two columns are the nodes unless the lines show otherwise."""
    if len(positions) > (_MOST_UNNAMED if table.rows > 1 else 3):
        raise InputError(
            f"{counted(table.rows, 'row')} of {len(positions):,} columns: neither an edge list nor "
            "a square matrix. Leave out --graph, or name the nodes' columns, as in --columns 1,2"
        )
    first, middle, last = (set(table.head[at][:9999].to_pylist()) for at in positions[:3])
    found = (numeric_column(table.head[at], ".") for at in positions[:3])
    is_worded = [numbers is None or not numbers.count for numbers in found]
    has_link = is_worded[1] and len(middle) ** 2 < len(first) + len(last)  # 1 -> 2
    is_triple = first & last and not first & middle and (is_worded[2] or has_link)  # A binds B
    is_tagged = len(first) == 1 and is_worded[0] and middle & last  # e 1 2, as in DIMACS
    if is_triple or is_tagged:
        example = "1,3" if is_triple else "2,3"
        raise InputError(f"say which two columns hold the nodes, as in --columns {example}")


def _unnamed_weight(table: Table, others: dict[int, set[str]]) -> int | None:
    """The first other column of numbers that is not a time or a category."""
    for position, name in others.items():
        numbers = numeric_column(table.head[position], table.decimal)
        if numbers is None or not numbers.count or name & _NOT_WEIGHT_WORDS:
            continue
        if name & _DISTANCE_WORDS:
            raise InputError(
                f"{quote(table.title(position))} seems to hold distances, but a weight is larger "
                "for closer nodes. Drop it with --ignore, or name it third in --columns to use it"
            )
        if name or np.nanmin(numbers.values) < 3e8:  # larger ones are Unix times
            return position
    return None
