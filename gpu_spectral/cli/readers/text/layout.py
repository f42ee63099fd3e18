"""Works out where a text table's header and first row are."""

import re
from collections import Counter
from dataclasses import dataclass

from ...errors import InputError
from ..cells import is_missing, is_number
from .header import (
    commented_names,
    could_name,
    has_numbered_columns,
    lead,
    names_endpoints,
)
from .records import Record, usual_width
from .separator import best_split, refuse_lone_column


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str] | None
    width: int
    start: int  # how many lines lie above the first row
    titles: int  # how many of them are neither the header, blank nor comments
    cells: list[str]  # a sample


def find_layout(lines: list[str], separator: str | None, header: bool | None) -> Layout:
    is_guess = separator is None
    separator, rows = best_split(lines, separator)
    filled = [row for row in rows if row.filled]
    width = usual_width(filled)
    body = [row for row in filled if len(row.cells) == width]
    numeric = [column for column in range(width) if _is_numeric(body[len(body) > 1 :], column)]
    rowlike = (row for row in body if (lead(row.cells, numeric) > 0 if numeric else row.filled > 1))
    first = next(rowlike, body[0])
    above = [row for row in filled if row.line < first.line]

    if header is False:
        named = []
    elif not numeric:
        uses = Counter(cell for row in filled for cell in row.cells)
        named = [row for row in filled[:10] if names_endpoints(row.cells)]
        named = [row for row in named if uses[row.cells[0]] == 1]
    else:
        named = [row for row in above if could_name(row, body, numeric)]
        if not named and has_numbered_columns(first, body[1:], numeric):
            named = [first]
    if header and not named:
        named = [body[0]]

    # Blank lines set a title apart. Below the last of them, the fullest row has the names.
    if named:
        block = _block_start(rows, named[-1])
        # A tie goes to the lower, unless that could be a row with one stray word.
        named = [row for row in named if row.line >= block]
        top = max(named[:: -1 if len(numeric) > 1 else 1], key=_distinct_cells)
        titles = sum(row.line < top.line for row in filled)
        return _layout(separator, _padded(top, body, width), body, top.end, titles)

    block = _block_start(rows, first)
    start = min(row.line for row in body if row.line >= block)
    for row in above:
        if row.line < start and numeric and 2 * sum(map(is_number, row.cells)) > row.filled:
            raise InputError(
                f"line {row.line + 1} has {len(row.cells)} fields, but the rows below have "
                f"{width}. Complete it, or start it with # if it is not a row"
            )
    if is_guess and separator == "," and width == 2:
        refuse_lone_column(above, first, body)
    names = None if header is False else commented_names(lines[:start], separator, width)
    return _layout(separator, names, body, start, sum(row.line < start for row in filled))


def _layout(
    separator: str, names: list[str] | None, body: list[Record], start: int, titles: int
) -> Layout:
    if names and re.match(r"[#%]\w", names[0]):
        names = [names[0][1:], *names[1:]]
    cells = [cell for row in body if row.line >= start for cell in row.cells]
    return Layout(separator, names, len(body[0].cells), start, titles, cells)


def _is_numeric(rows: list[Record], column: int) -> bool:
    cells = [row.cells[column] for row in rows if not is_missing(row.cells[column])]
    return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)


def _padded(header: Record, body: list[Record], width: int) -> list[str]:
    if len(header.cells) >= width:
        return header.cells[:width]
    return ["", *header.cells] if any(row.cells[-1] for row in body) else [*header.cells, ""]


def _distinct_cells(row: Record) -> int:
    return len(set(filter(None, row.cells)))


def _block_start(rows: list[Record], row: Record) -> int:
    return max(
        (blank.end for blank in rows if blank.line < row.line and not blank.filled), default=0
    )
